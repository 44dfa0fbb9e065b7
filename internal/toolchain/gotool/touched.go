package gotool

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fspath"
)

// Change is the files that an edit made, changed or removed, by their real paths.
type Change struct {
	Files []string
	// Untracked files count only as source or test data. The rest are more often some tool's output.
	Untracked []string
}

// Reach is what a change can have made slower.
type Reach struct {
	graph *Graph
	own   map[string]bool // by import path: the packages, and the test binaries, whose own files changed
	all   bool
}

var sourceEndings = strings.Fields(".go .s .S .sx .c .h .cc .cpp .cxx .hh .hpp .hxx .m .f .F .f90 .swig .swigcxx .syso .pgo")

// Reach finds what a change touches among some packages, their tests, and all that those import.
func (t *Tool) Reach(ctx context.Context, pkgs []*Package, c Change) (*Reach, error) {
	var paths []string
	for _, p := range pkgs {
		paths = append(paths, p.Path())
	}
	listed, err := t.list(ctx, []string{"-deps", "-test"}, paths)
	if err != nil {
		return nil, err
	}
	r := &Reach{graph: NewGraph(listed), own: map[string]bool{}}
	files := slices.Concat(c.Files, c.Untracked)
	data := slices.DeleteFunc(slices.Clone(c.Files), func(file string) bool { return slices.Contains(sourceEndings, filepath.Ext(file)) })
	// A test runs in its package's folder. Only a program runs in the folder that whet was started in.
	var workDirs []string
	if slices.ContainsFunc(pkgs, func(p *Package) bool { return p.Name == "main" }) {
		workDirs = []string{realPath(t.Dir)}
	}
	versions := []string{t.Env.GOMOD, t.Env.GOWORK}
	for _, p := range listed {
		if p.Standard || (p.Module != nil && t.Cached(p.Module)) {
			continue
		}
		if p.Module != nil && !slices.Contains(versions, p.Module.GoMod) {
			versions = append(versions, p.Module.GoMod)
		}
		dir := realPath(p.Dir)
		// A package that cannot be found may be one that the change removed.
		r.own[p.ImportPath] = p.Dir == "" && p.Error != nil
		for i, file := range files {
			if p.Dir != "" && p.owns(dir, file, i >= len(c.Files)) {
				r.own[p.ImportPath] = true
			}
		}
		if !r.own[p.ImportPath] && len(p.MayRead(dir, workDirs, data)) > 0 {
			r.own[p.ImportPath] = true
		}
	}
	r.all = slices.ContainsFunc(versions, func(path string) bool { return path != "" && slices.Contains(files, realPath(path)) })
	return r, nil
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// owns reports whether a changed file is the package's. Test files and data are only those of a test binary or a program.
func (p *Package) owns(dir, file string, untracked bool) bool {
	rel, beneath := fspath.Within(dir, file)
	if !beneath || rel == "." {
		_, inSubmodule := fspath.Within(file, dir)
		return inSubmodule
	}
	rel = filepath.ToSlash(rel)
	direct, isBinary := !strings.Contains(rel, "/"), p.Name == "main"
	switch {
	case slices.Contains(p.EmbedFiles, rel):
		return true
	case direct && strings.HasSuffix(rel, "_test.go"):
		return isBinary && strings.HasSuffix(p.ImportPath, ".test")
	case direct && slices.Contains(sourceEndings, filepath.Ext(rel)):
		return true
	case strings.HasPrefix(rel, "testdata/"):
		return isBinary
	case len(p.EmbedFiles) > 0 && filepath.Ext(rel) != ".go":
		if _, err := os.Lstat(file); err != nil {
			return true // it may have been embedded
		}
	}
	isProse := strings.HasPrefix(rel, ".") || strings.HasPrefix(rel, "LICEN") || strings.HasPrefix(rel, "README") || strings.HasSuffix(rel, ".md") || strings.HasPrefix(rel, "whet-")
	return direct && isBinary && !untracked && !isProse
}

// Touches reports whether the change reaches a package, or with tests its test binary.
func (r *Reach) Touches(p *Package, tests bool) bool {
	return r.all || slices.ContainsFunc(r.beneath(p, tests), func(path string) bool { return r.own[path] })
}

// beneath lists all that is built for a package.
func (r *Reach) beneath(p *Package, tests bool) []string {
	paths := []string{p.Path()}
	if tests {
		paths = append(paths, p.Path()+".test")
	}
	seen := map[string]bool{}
	for i := 0; i < len(paths); i++ {
		if next := r.graph.Package(paths[i]); next != nil && !next.Standard {
			for _, imported := range next.Imports {
				if !seen[imported] {
					seen[imported], paths = true, append(paths, imported)
				}
			}
		}
	}
	return paths
}

// Missed lists the packages whose own source changed, and that go into none of the chosen ones.
func (r *Reach) Missed(chosen []*Package, tests bool) (missed []string) {
	built := map[string]bool{}
	for _, p := range chosen {
		for _, path := range r.beneath(p, tests) {
			path, _, _ = strings.Cut(path, " ")
			built[path] = true
		}
	}
	for _, p := range r.graph.Packages {
		if r.own[p.ImportPath] && !built[p.ImportPath] && p.ForTest == "" && !strings.HasSuffix(p.ImportPath, ".test") {
			missed = append(missed, p.ImportPath)
		}
	}
	return missed
}
