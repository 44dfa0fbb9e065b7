package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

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

// narrow leaves those of a command's packages that have a workload, and that the change since ref touches.
func (a *app) narrow(cmd *cobra.Command, ref string, c *chosen, needsBase bool) error {
	ctx, program := cmd.Context(), runsProgram(cmd)
	here, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	if len(c.patterns) == 0 {
		c.patterns = []string{map[bool]string{true: ".", false: "./..."}[program]}
	}
	dir, patterns := project.Locate(here, c.patterns)
	a.progress.Step("finding what the change since %s touches", ref)
	b, err := openBranch(ctx, dir, ref)
	if err != nil {
		return err
	}
	if needsBase {
		c.sides = []string{map[bool]string{true: b.base.Short(), false: ref}[b.tip != b.base || strings.Contains(ref, "..")]}
	}
	touched, err := a.touched(cmd, b, dir, patterns)
	if err != nil {
		return err
	}
	changed := &result.Changed{Ref: ref, Base: b.base.ID, Files: len(b.Files) + len(b.Untracked), Packages: []string{}}
	var narrowed []string
	for _, p := range touched {
		if cmd.Name() == "compare" && !b.repo.HasGoFiles(ctx, b.base, p.Dir) {
			a.progress.Note("%s is new, so there is nothing to compare it with.", p.Path())
			continue
		}
		pattern := p.Path()
		if rel, ok := gotool.Within(dir, p.Dir); ok {
			pattern = strings.TrimSuffix("./"+filepath.ToSlash(rel), "/.")
		}
		changed.Packages, narrowed = append(changed.Packages, p.Path()), append(narrowed, pattern)
	}
	if a.settings.change.Changed = changed; !program || len(narrowed) == 0 { // a program keeps the folder that it is started in
		a.session.Dir, c.patterns = dir, narrowed
	}
	if len(narrowed) > 0 {
		a.progress.Note("The change since %s touches %s.", ref, few(changed.Packages))
	}
	return nil
}

func few(names []string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most:most], unit.Plural(len(names)-most, "more package"))
	}
	return unit.List(names)
}

func (a *app) touched(cmd *cobra.Command, b *branch, dir string, patterns []string) ([]*gotool.Package, error) {
	ctx, program := cmd.Context(), runsProgram(cmd)
	tool, err := gotool.Open(ctx, dir, buildFlagsOf(cmd))
	if err != nil {
		return nil, err
	}
	defer tool.Close()
	named, err := tool.Match(ctx, patterns)
	if err != nil {
		return nil, err
	}
	watched := named
	if a.settings.workload != nil { // the file chose the packages, so the user may not have in mind what it leaves out
		if all, err := tool.Match(ctx, []string{"./..."}); err == nil {
			watched = slices.Concat(named, all)
		}
	}
	reach, err := tool.Reach(ctx, watched, b.Change)
	if err != nil {
		return nil, err
	}
	kind, flag := "Benchmark", "bench"
	if isSet(cmd, "tests") {
		kind, flag = "Test", "tests"
	}
	text, _ := cmd.Flags().GetString(flag) // run has neither
	names, err := workload.ParsePattern(cmp.Or(text, "."))
	if err != nil {
		return nil, err
	}
	runnable := slices.DeleteFunc(slices.Clone(named), func(p *gotool.Package) bool {
		declared, complete := workload.Declared(p, kind)
		return (program && p.Name != "main") || (!program && complete && len(names.Matching(declared)) == 0)
	})
	// With nothing that could ever run, the command's own error is due, whatever has changed. Another workload is another matter too.
	if len(runnable) == 0 {
		return named, nil
	}
	for _, input := range a.workloadFiles(cmd) {
		if slices.ContainsFunc(b.Files, func(path string) bool { return fspath.Same(path, input) }) {
			return runnable, nil
		}
	}
	touched := slices.DeleteFunc(runnable, func(p *gotool.Package) bool { return !reach.Touches(p, !program) })
	if missed := reach.Missed(touched, !program); len(missed) > 0 {
		a.settings.change.Gaps = []result.Gap{{What: "the change to " + few(missed), Why: "is run by no workload that was named, so it was not measured", Remedy: "name its packages, as with ./..., or add a benchmark if its speed matters"}}
	}
	return touched, nil
}

// workloadFiles are the files that say what a workload does, apart from its source.
func (a *app) workloadFiles(cmd *cobra.Command) (paths []string) {
	if w := a.settings.workload; w != nil {
		paths = append(paths, a.settings.file.Path)
		names, _ := w.Stdin.Expanded() // Apply has read it
		for _, name := range names {
			paths = append(paths, config.Path(filepath.Dir(a.settings.file.Path), name))
		}
	}
	for _, name := range []string{"body-file", "targets", "csv"} {
		if dir, err := a.session.WorkDir(); err == nil && isSet(cmd, name) {
			paths = append(paths, fspath.Resolve(dir, cmd.Flags().Lookup(name).Value.String()))
		}
	}
	return paths
}

// buildFlagsOf reads what a command's buildFlags were set to.
func buildFlagsOf(cmd *cobra.Command) []string {
	b := buildFlags{named: map[string]*string{}}
	for _, f := range namedBuildFlags {
		b.named[f[0]] = new(cmd.Flags().Lookup(f[0]).Value.String())
	}
	b.other, _ = cmd.Flags().GetStringArray("build-flag") // it is registered with them
	return b.list()
}

// showIdle gives the result of a command that had nothing to run.
func (a *app) showIdle(cmd *cobra.Command, c *chosen) error {
	d := &result.Diagnosis{Benchmarks: []result.Benchmark{}, Findings: []result.Finding{}, Changed: a.settings.change.Changed}
	d.Gaps = append([]result.Gap{}, a.settings.change.Gaps...)
	sentence := "Nothing was run: the change since " + d.Changed.Ref + " touches no workload."
	if markdown, _ := cmd.Flags().GetBool("markdown"); markdown && cmd.Name() == "compare" {
		a.show(func(p *term.Printer) {
			p.Line("### whet\n\n%s", term.Markdown(sentence))
			for _, gap := range d.Gaps {
				p.Line("\n- %s", term.Markdown(gap.What+" "+gap.Why))
			}
		})
	} else if a.show(func(p *term.Printer) { p.Gaps(d.Gaps); p.Line("%s", sentence) }); a.json || a.publisher.prints() {
		a.progress.Note("%s", sentence)
	}
	if cmd.Name() == "compare" {
		sides := slices.Concat(c.sides, []string{"", ""})
		contrast := result.NewContrast(result.Side{Name: cmp.Or(sides[0], compare.WorkingTree)}, result.Side{Name: cmp.Or(sides[1], compare.WorkingTree)})
		contrast.Gaps = append(d.Gaps, result.Gap{What: "the change since " + d.Changed.Ref, Why: "touches no workload, so nothing was compared", Remedy: "leave out --changed to compare all"})
		return a.emit(contrast)
	}
	a.doc.Diagnosis = d
	return a.emit(a.doc)
}
