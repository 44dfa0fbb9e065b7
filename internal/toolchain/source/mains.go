package source

import (
	"go/ast"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

// Every program's functions are in a package called main, and most are in a main.go. So the name
// alone does not show that a profile is of a program in this checkout.

// mainPair is the folder of a profile's main package, and a main package of the checkout.
type mainPair struct {
	dir string
	pkg *gotool.Package
}

// unrelatedMains returns the pairs that are different programs, and not just different versions of one.
func (p *Program) unrelatedMains(extents stack.Extents) map[mainPair]bool {
	byDir := map[string][]stack.Extent{}
	for f, last := range extents {
		if pkg, _ := stack.Split(f.Name); pkg == "main" && strings.HasSuffix(f.File, ".go") {
			dir, _ := path.Split(strings.ReplaceAll(f.File, `\`, "/"))
			byDir[dir] = append(byDir[dir], stack.Extent{Function: f, Last: last})
		}
	}
	unrelated := map[mainPair]bool{}
	for dir, functions := range byDir {
		for _, pkg := range p.byName["main"] {
			unrelated[mainPair{dir, pkg}] = !p.isSameProgram(dir, functions, pkg)
		}
	}
	return unrelated
}

// isSameProgram reports whether a package declares most of some functions. If they are only those
// that any program has, the folder's name or their lines have to show it.
func (p *Program) isSameProgram(dir string, functions []stack.Extent, pkg *gotool.Package) bool {
	var declared []string
	for _, name := range pkg.Files(pkg.GoFiles, pkg.CgoFiles) {
		if file, err := p.Parse(name); err == nil {
			for _, decl := range file.FuncDecls() {
				declared = append(declared, DeclName(decl))
			}
		}
	}
	telling := map[string]bool{}
	for _, e := range functions {
		_, name := stack.Split(stack.Owner(e.Name))
		// A closure that was inlined has its callers' names in its own, as in main.handler.func1.
		outermost, _, _ := strings.Cut(name, ".")
		if outermost != "main" && outermost != "init" && outermost != "glob" {
			telling[name] = slices.Contains(declared, name) || slices.Contains(declared, outermost)
		}
	}
	found := 0
	for _, isDeclared := range telling {
		if isDeclared {
			found++
		}
	}
	switch {
	case len(telling) > 0 && 2*found != len(telling):
		return 2*found > len(telling)
	case path.Base(dir) == filepath.Base(pkg.Dir), path.Base(dir) == path.Base(pkg.ImportPath):
		return true
	}
	return !slices.ContainsFunc(functions, func(e stack.Extent) bool { return !p.fits(e, pkg) })
}

// fits is Agrees for a package's file of the same name. It also asks that a closure's line be in one.
func (p *Program) fits(e stack.Extent, pkg *gotool.Package) bool {
	place := Place{File: filepath.Join(pkg.Dir, path.Base(strings.ReplaceAll(e.File, `\`, "/"))), Package: pkg}
	file, err := p.Parse(place.File)
	if err != nil {
		return false
	}
	if !strings.Contains(strings.TrimPrefix(stack.Plain(e.Name), stack.Owner(e.Name)), ".func") || e.Last == 0 {
		return p.Agrees(e, place)
	}
	for n := range ast.Preorder(file.Syntax) {
		if _, isClosure := n.(*ast.FuncLit); isClosure && file.Covers(n, e.Last) {
			return true
		}
	}
	return false
}
