package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
)

// Package is a package as go list describes it. File names are relative to Dir.
type Package struct {
	ImportPath string // of a test variant: "p [p.test]"
	Name       string
	Dir        string
	Export     string
	ForTest    string
	Standard   bool
	DepOnly    bool
	Module     *Module
	Error      *struct{ Err string }

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	CFiles, HFiles, SFiles, EmbedFiles           []string
	Imports, TestImports, XTestImports           []string
	ImportMap                                    map[string]string
}

const listFields = "-json=ImportPath,Name,Dir,Export,ForTest,Standard,DepOnly,Module,Error,GoFiles,CgoFiles," +
	"TestGoFiles,XTestGoFiles,CFiles,HFiles,SFiles,EmbedFiles,Imports,TestImports,XTestImports,ImportMap"

// Module is the module that provides a package.
type Module struct {
	Path      string
	Version   string
	Dir       string
	GoMod     string
	GoVersion string
	Main      bool
	Vendored  bool `json:"-"`
}

// Path is the import path, without the mark of a test variant.
func (p *Package) Path() string {
	path, _, _ := strings.Cut(p.ImportPath, " ")
	return path
}

// HasTests reports whether the package has test files.
func (p *Package) HasTests() bool { return len(p.TestGoFiles)+len(p.XTestGoFiles) > 0 }

// Files joins the package's folder to each name in the lists.
func (p *Package) Files(lists ...[]string) []string {
	paths := slices.Concat(lists...)
	for i, name := range paths {
		if !filepath.IsAbs(name) {
			paths[i] = filepath.Join(p.Dir, name)
		}
	}
	return paths
}

// Match lists the packages that the user's patterns name.
func (t *Tool) Match(ctx context.Context, patterns []string) ([]*Package, error) {
	inModule := t.Env.GOMOD != "" || t.Env.GOWORK != ""
	notModule := fault.New("%s is not in a Go module", t.Dir).
		Try("run whet in a folder that has a go.mod, or make one with `go mod init NAME`")
	if !inModule && slices.ContainsFunc(patterns, IsPath) {
		return nil, notModule
	}
	expanded, err := t.expand(ctx, patterns)
	if err != nil {
		return nil, err
	}
	pkgs, err := t.list(ctx, nil, expanded)
	if err != nil {
		return nil, err
	}
	for _, p := range pkgs {
		switch {
		case p.Error == nil || p.Name != "":
		case !inModule:
			return nil, notModule
		default:
			return nil, fault.New("cannot load %s", p.ImportPath).Quote(p.Error.Err).
				Try("name packages as for `go test`: ./api, ./... or an import path; add --tags if their files need one")
		}
	}
	if len(pkgs) == 0 {
		return nil, fault.New("no package matches %s", strings.Join(patterns, " ")).
			Try("name packages as for `go test`: ./api, ./... or an import path")
	}
	return pkgs, nil
}

// IsPath reports whether a package pattern names a folder and not an import path.
func IsPath(pattern string) bool { return strings.HasPrefix(pattern, ".") || filepath.IsAbs(pattern) }

// expand makes DIR/... cover the workspace's modules beneath DIR, which the go command refuses
// when DIR itself is in none of them.
func (t *Tool) expand(ctx context.Context, patterns []string) ([]string, error) {
	if t.Env.GOWORK == "" {
		return patterns, nil
	}
	roots, err := t.mainDirs(ctx)
	if err != nil {
		return nil, err
	}
	var expanded []string
	for _, pattern := range patterns {
		dir, all := strings.CutSuffix(pattern, "...")
		if !all || !IsPath(pattern) {
			expanded = append(expanded, pattern)
			continue
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(t.Dir, dir)
		}
		for _, root := range roots {
			if _, below := fspath.Within(dir, root); below {
				expanded = append(expanded, filepath.Join(root, "..."))
			} else if _, above := fspath.Within(root, dir); above {
				expanded = append(expanded, pattern)
			}
		}
	}
	if len(expanded) == 0 {
		return patterns, nil
	}
	return expanded, nil
}

// mainDirs lists the folders of the main module, or of every module in the workspace.
func (t *Tool) mainDirs(ctx context.Context) ([]string, error) {
	if t.Env.GOWORK == "" {
		return []string{filepath.Dir(t.Env.GOMOD)}, nil
	}
	out, res, err := t.run(ctx, "list", "-m", "-f={{.Dir}}")
	if err == nil && !res.OK() {
		err = fault.New("cannot read the workspace %s", t.Env.GOWORK).Quote(res.Output).Try("mend it until `go list -m` works")
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' || r == '\r' }), err
}

// Own lists every package of the user's own modules, and all that they import.
func (t *Tool) Own(ctx context.Context) ([]*Package, error) {
	dirs, err := t.mainDirs(ctx)
	if err != nil {
		return nil, err
	}
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "...")
	}
	return t.list(ctx, []string{"-deps"}, dirs)
}

func (t *Tool) list(ctx context.Context, flags, patterns []string) ([]*Package, error) {
	args := slices.Concat([]string{"list", "-e", fieldsFor(flags)}, flags, t.flags.rest, []string{"--"}, patterns)
	out, res, err := t.run(ctx, args...)
	if err != nil {
		return nil, err
	}
	var pkgs []*Package
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := new(Package)
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("reading go list's output: %w", err)
		}
		if m := p.Module; m != nil && m.Dir == "" && p.Dir != "" {
			m.Vendored = true
			m.Dir = strings.TrimSuffix(p.Dir, filepath.FromSlash(strings.TrimPrefix(p.Path(), m.Path)))
		}
		pkgs = append(pkgs, p)
	}
	if !res.OK() && !assignErrors(pkgs, res.Output) {
		return nil, fault.New("the go command cannot load your packages").Quote(res.Output).
			Try("mend what it reports, until `go list %s` works", strings.Join(patterns, " "))
	}
	return pkgs, nil
}

// assignErrors gives each package that has no export data its part of the go command's complaints,
// and reports whether any had one. Go 1.28 prints these and fails, where earlier releases put them
// in the listing. One broken package must not hide the others.
func assignErrors(pkgs []*Package, output string) (assigned bool) {
	for section := range strings.SplitSeq("\n"+output, "\n# ") {
		path, complaints, _ := strings.Cut(section, "\n")
		path, _, _ = strings.Cut(path, " ")
		for _, p := range pkgs {
			if p.Path() != path || p.Export != "" {
				continue
			}
			assigned = true
			if p.Error == nil {
				p.Error = &struct{ Err string }{"# " + path + "\n" + strings.TrimPrefix(complaints, "export: ")}
			}
		}
	}
	return assigned
}

// fieldsFor leaves Export out unless it is wanted, because asking for it compiles.
func fieldsFor(flags []string) string {
	if slices.Contains(flags, "-export") {
		return listFields
	}
	return strings.Replace(listFields, "Export,", "", 1)
}

// Graph is every package that goes into some packages' test binaries.
type Graph struct {
	Packages []*Package // dependencies first
	byPath   map[string]*Package
}

// NewGraph indexes packages, which come dependencies first.
func NewGraph(pkgs []*Package) *Graph {
	g := &Graph{Packages: pkgs, byPath: make(map[string]*Package, len(pkgs))}
	for _, p := range pkgs {
		g.byPath[p.ImportPath] = p
	}
	return g
}

// Package returns the package with this import path, or nil.
func (g *Graph) Package(importPath string) *Package { return g.byPath[importPath] }

// Imports reports whether any of the named packages is target or depends on it.
func (g *Graph) Imports(names []string, target string) bool {
	seen := map[string]bool{}
	var reaches func(string) bool
	reaches = func(name string) bool {
		if name == target {
			return true
		}
		p := g.byPath[name]
		if seen[name] || p == nil || p.Standard {
			return false
		}
		seen[name] = true
		return slices.ContainsFunc(p.Imports, reaches)
	}
	return slices.ContainsFunc(names, reaches)
}

// Graph lists the test builds of the packages, with their export data. It compiles what the
// build cache lacks, or from Go 1.28 on type-checks it.
func (t *Tool) Graph(ctx context.Context, importPaths []string) (*Graph, error) {
	return t.graph(ctx, nil, importPaths)
}

// GraphOf is Graph for a variant whose files may come and go, and import other packages.
func (t *Tool) GraphOf(ctx context.Context, files Files, patterns []string) (*Graph, error) {
	replaced, err := t.replacements()
	if err != nil {
		return nil, err
	}
	overlay, err := t.writeOverlay(files.With(replaced))
	if err != nil {
		return nil, err
	}
	g, err := t.graph(ctx, []string{"-overlay=" + overlay}, patterns)
	for _, p := range g.Packages {
		p.Dir = t.Logical(p.Dir)
		if p.Module != nil {
			p.Module.Dir = t.Logical(p.Module.Dir)
		}
	}
	return g, err
}

func (t *Tool) graph(ctx context.Context, flags, patterns []string) (*Graph, error) {
	pkgs, err := t.list(ctx, append(flags, "-deps", "-test", "-export"), patterns)
	// The generated main package of a test binary is of no interest.
	return NewGraph(slices.DeleteFunc(pkgs, func(p *Package) bool {
		return p.Name == "main" && strings.HasSuffix(p.ImportPath, ".test")
	})), err
}

// Plain is Graph without the tests.
func (t *Tool) Plain(ctx context.Context, importPaths []string) (*Graph, error) {
	pkgs, err := t.list(ctx, []string{"-deps", "-export"}, importPaths)
	return NewGraph(pkgs), err
}

// Standard returns a package of the standard library with its export data, or nil.
func (t *Tool) Standard(importPath string) *Package {
	// It is quick, and its callers, deep in the type checker, have no context.
	pkgs, err := t.list(context.Background(), []string{"-export"}, []string{importPath})
	if err != nil || len(pkgs) != 1 || !pkgs[0].Standard {
		return nil
	}
	return pkgs[0]
}

// Sources lists the files of the graph that can change: all but the standard library's and the
// module cache's. The files that choose the dependencies' versions stand for the latter.
func (t *Tool) Sources(g *Graph) []string {
	paths := []string{t.Env.GOMOD, t.Env.GOWORK}
	for _, p := range g.Packages {
		if p.Standard || p.Module == nil || t.Cached(p.Module) {
			continue
		}
		paths = append(paths, p.Module.GoMod)
		paths = append(paths, p.Files(p.GoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles)...)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" || path == os.DevNull })
}
