package scope

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

// Request asks which of some packages a change touches.
type Request struct {
	Ref        string   // the change is all since the working tree left this git ref
	Patterns   []string // none for the program here, or for every package
	BuildFlags []string
	Program    bool   // the packages are to run as programs
	Tests      bool   // Names selects tests, not benchmarks
	Names      string // a pattern, as for go test
	// Inputs are the files that say what the workload does. A change to one touches all of it.
	Inputs []string
	// FromFile is set if whet.toml chose the packages, so that the user may not have in mind what it leaves out.
	FromFile bool
	// InBoth leaves out the packages that the change adds, which have no old version to compare with.
	InBoth bool
}

// Result is the packages that are left to run. There may be none.
type Result struct {
	project.Change
	Dir      string
	Patterns []string // as the go command needs them in Dir
	Base     string   // a ref for the version before the change
}

// branch is what has changed since the working tree left a ref.
type branch struct {
	repo      *git.Repo
	tip, base git.Commit
	gotool.Change
}

func openBranch(ctx context.Context, dir, ref string) (*branch, error) {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return nil, fault.From(err).Try("--changed needs git, and a checkout with its history")
	}
	b := &branch{repo: repo}
	// The three dots say what is done anyway.
	if b.tip, err = repo.Resolve(ctx, strings.TrimSuffix(strings.TrimSuffix(ref, "...HEAD"), "...")); err != nil {
		return nil, fault.New("--changed needs a git ref, and %q is not one here", ref).Try("%s", fault.From(err).Remedy)
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err == nil {
		b.base, err = repo.MergeBase(ctx, b.tip, head)
	}
	if err == nil {
		b.Files, b.Untracked, err = repo.Since(ctx, b.base)
	}
	return b, err
}

// Changed returns those of the packages that have a workload, and that the change touches.
func Changed(ctx context.Context, s *project.Session, req Request) (*Result, error) {
	here, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	if len(req.Patterns) == 0 {
		req.Patterns = []string{"./..."}
		if req.Program {
			req.Patterns = []string{"."}
		}
	}
	dir, patterns := project.Locate(here, req.Patterns)
	s.Progress.Step("finding what the change since %s touches", req.Ref)
	b, err := openBranch(ctx, dir, req.Ref)
	if err != nil {
		return nil, err
	}
	touched, gaps, err := req.touched(ctx, b, dir, patterns)
	if err != nil {
		return nil, err
	}
	changed := &result.Changed{Ref: req.Ref, Base: b.base.ID, Files: len(b.Files) + len(b.Untracked), Packages: []string{}}
	res := &Result{Change: project.Change{Changed: changed, Gaps: gaps}, Dir: dir, Base: req.Ref}
	if b.tip != b.base || strings.Contains(req.Ref, "..") {
		res.Base = b.base.Short()
	}
	for _, p := range touched {
		if req.InBoth && !b.repo.HasGoFiles(ctx, b.base, p.Dir) {
			s.Progress.Note("%s is new, so there is nothing to compare it with.", p.Path())
			continue
		}
		pattern := p.Path()
		if rel, ok := fspath.Within(dir, p.Dir); ok {
			pattern = strings.TrimSuffix("./"+filepath.ToSlash(rel), "/.")
		}
		changed.Packages = append(changed.Packages, p.Path())
		res.Patterns = append(res.Patterns, pattern)
	}
	if len(res.Patterns) > 0 {
		s.Progress.Note("The change since %s touches %s.", req.Ref, few(changed.Packages))
	}
	return res, nil
}

func few(names []string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most:most], unit.Plural(len(names)-most, "more package"))
	}
	return unit.List(names)
}

// touched returns the packages to run, and a gap for the changed code that none of them runs.
func (req *Request) touched(ctx context.Context, b *branch, dir string, patterns []string) ([]*gotool.Package, []result.Gap, error) {
	tool, err := gotool.Open(ctx, dir, req.BuildFlags)
	if err != nil {
		return nil, nil, err
	}
	defer tool.Close()
	named, err := tool.Match(ctx, patterns)
	if err != nil {
		return nil, nil, err
	}
	watched := named
	if req.FromFile {
		if all, err := tool.Match(ctx, []string{"./..."}); err == nil {
			watched = slices.Concat(named, all)
		}
	}
	reach, err := tool.Reach(ctx, watched, b.Change)
	if err != nil {
		return nil, nil, err
	}
	names, err := workload.ParsePattern(cmp.Or(req.Names, "."))
	if err != nil {
		return nil, nil, err
	}
	runnable := slices.DeleteFunc(slices.Clone(named), func(p *gotool.Package) bool { return !req.canRun(p, names) })
	if len(runnable) == 0 {
		return named, nil, nil // the job that follows says that nothing can run, whatever has changed
	}
	for _, input := range req.Inputs {
		if slices.ContainsFunc(b.Files, func(path string) bool { return fspath.Same(path, input) }) {
			return runnable, nil, nil
		}
	}
	touched := slices.DeleteFunc(runnable, func(p *gotool.Package) bool { return !reach.Touches(p, !req.Program) })
	missed := reach.Missed(touched, !req.Program)
	if len(missed) == 0 {
		return touched, nil, nil
	}
	return touched, []result.Gap{{
		What:   "the change to " + few(missed),
		Why:    "is run by no workload that was named, so it was not measured",
		Remedy: "name its packages, as with ./..., or add a benchmark if its speed matters",
	}}, nil
}

// canRun reports whether a package may have a workload of the kind that is wanted.
func (req *Request) canRun(p *gotool.Package, names workload.Pattern) bool {
	if req.Program {
		return p.Name == "main"
	}
	kind := "Benchmark"
	if req.Tests {
		kind = "Test"
	}
	declared, complete := workload.Declared(p, kind)
	return !complete || len(names.Matching(declared)) > 0
}
