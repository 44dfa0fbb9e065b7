package instrument

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// home is a package that both versions have, and in which a generated file can register ops.
type home struct {
	path     string
	versions [2]*source.Package
	// required is set if it gets a generated file even without ops.
	required bool
	// linked has, for each version, the packages that it imports directly or indirectly.
	linked [2]map[string]bool
	// modules are those from which a generated file can import without a new requirement.
	modules map[string]bool

	testNames, testDecls map[string]bool // see readTests
}

// mostBetween bounds the packages of other modules that are read only to follow calls through them.
const mostBetween = 20

// findHomes lists the changed packages, and those that lead to them from the user's modules.
func (p *planner) findHomes() error {
	graph := p.Programs[change.New].Graph
	required, changedModules := map[string]bool{}, map[string]bool{}
	leads := map[string]bool{}
	for _, pkg := range p.Packages {
		leads[pkg.ImportPath], changedModules[pkg.Module.Path] = true, true
	}
	for _, f := range p.Funcs {
		leads[f.Package], required[f.Package] = true, true
	}
	for _, program := range p.options.Programs {
		required[program.Path()] = true
	}
	between := 0
	for _, pkg := range graph.Packages {
		path := pkg.ImportPath
		if pkg.Module == nil || pkg.ForTest != "" {
			continue
		}
		leads[path] = leads[path] || slices.ContainsFunc(pkg.Imports, func(path string) bool { return leads[path] })
		// The go command takes no overlay for a module in its cache. One that has changed was copied out.
		editable := pkg.Module.Main || changedModules[pkg.Module.Path] || required[path]
		switch {
		case !leads[path] && !required[path]:
			continue
		case !editable && between == mostBetween:
			continue
		case !editable:
			between++
		}
		var versions [2]*source.Package
		for side := range versions {
			var err error
			if versions[side], err = p.Load(side, path); err != nil {
				return err
			}
		}
		if editable && versions[change.Old] != nil && versions[change.New] != nil {
			h := newHome(versions)
			h.required = required[path]
			p.homes, p.byPath[path] = append(p.homes, h), h
		}
	}
	return nil
}

func newHome(versions [2]*source.Package) *home {
	now := versions[change.New]
	h := &home{path: now.Path(), versions: versions, modules: map[string]bool{now.Module.Path: true}}
	for side, pkg := range versions {
		h.linked[side] = map[string]bool{}
		addImports(pkg.Program.Graph, pkg.Package, h.linked[side])
	}
	// Before Go 1.17, a go.mod need not list a module that only its dependencies import.
	for _, path := range now.Imports {
		if imported := now.Program.Graph.Package(path); imported != nil && imported.Module != nil {
			h.modules[imported.Module.Path] = true
		}
	}
	return h
}

func addImports(graph *gotool.Graph, pkg *gotool.Package, found map[string]bool) {
	for _, path := range pkg.Imports {
		if imported := graph.Package(path); imported != nil && !found[path] {
			found[path] = true
			addImports(graph, imported, found)
		}
	}
}

// links reports whether either version imports a package, directly or indirectly.
func (h *home) links(path string) bool {
	return h.linked[change.Old][path] || h.linked[change.New][path]
}

// canImport reports whether the generated file may import a package. One that both versions
// already depend on brings no import cycle, and no initializer that did not run before.
func (h *home) canImport(path string) bool {
	if !h.linked[change.Old][path] || !h.linked[change.New][path] {
		return false
	}
	pkg := h.versions[change.New].Program.Graph.Package(path)
	internal := strings.LastIndex("/"+path+"/", "/internal/")
	switch {
	case pkg.Standard:
		return internal < 0 && !strings.HasPrefix(path, "vendor/")
	case pkg.Module == nil || !h.modules[pkg.Module.Path]:
		return false
	}
	return internal < 0 || strings.HasPrefix(h.path+"/", path[:internal])
}

// view returns one version of a package as the home's own code sees it, or nil.
func (h *home) view(side int, path string) *types.Package {
	if path == h.path {
		return h.versions[side].Types
	}
	pkg, err := h.versions[side].Import(path)
	if err != nil {
		return nil
	}
	return pkg
}

// ownTypes lists the package's defined types, apart from interfaces and generic types.
func (h *home) ownTypes() []*types.Named {
	var own []*types.Named
	scope := h.versions[change.New].Types.Scope()
	for _, name := range scope.Names() {
		named := namedType(scope.Lookup(name))
		if named != nil && named.TypeParams().Len() == 0 && !types.IsInterface(named) {
			own = append(own, named)
		}
	}
	return own
}

// shadows reports whether the package or its tests give a predeclared name another meaning.
func (h *home) shadows(name string) bool {
	for _, pkg := range h.versions {
		if pkg.Types.Scope().Lookup(name) != nil {
			return true
		}
	}
	h.readTests()
	return h.testDecls[name]
}

// testsName reports whether the package's own tests mention a name.
func (h *home) testsName(name string) bool {
	h.readTests()
	return h.testNames[name]
}

// readTests finds, once, the names that the package's own tests mention and those that they declare.
func (h *home) readTests() {
	if h.testNames != nil {
		return
	}
	h.testNames, h.testDecls = map[string]bool{}, map[string]bool{}
	for side, pkg := range h.versions {
		for _, path := range pkg.Files(pkg.TestGoFiles) {
			_, differs := pkg.Program.Files[path]
			if side == change.New && !differs && slices.Contains(h.versions[change.Old].Files(h.versions[change.Old].TestGoFiles), path) {
				continue
			}
			// The build of the tests tells of a file that cannot be parsed.
			if file, err := pkg.Program.Parse(path); err == nil {
				h.readTest(file.Syntax)
			}
		}
	}
}

func (h *home) readTest(file *ast.File) {
	ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
		id, ok := n.(*ast.Ident)
		if !ok {
			return true
		}
		h.testNames[id.Name] = true
		const topLevelSpec = 3 // beneath the file and a GenDecl
		declared := false
		switch parent := stack[len(stack)-1].(type) {
		case *ast.FuncDecl:
			declared = parent.Recv == nil
		case *ast.TypeSpec:
			declared = len(stack) == topLevelSpec && parent.Name == id
		case *ast.ValueSpec:
			declared = len(stack) == topLevelSpec && slices.Contains(parent.Names, id)
		}
		if declared {
			h.testDecls[id.Name] = true
		}
		return true
	})
}

// isStandard reports whether a type is predeclared or of the standard library.
func (p *planner) isStandard(named *types.Named) bool {
	if named.Obj().Pkg() == nil {
		return true
	}
	pkg := p.Programs[change.New].Graph.Package(named.Obj().Pkg().Path())
	return pkg == nil || pkg.Standard
}
