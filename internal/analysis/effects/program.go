package effects

import (
	"cmp"
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// These bound time and memory in a large program.
const (
	// sourceBudget is how many bytes of source one analysis may load for the functions that are called. Beyond it, those
	// of dependencies and of the library are Unknown, and beyond twice as much, so are the user's own.
	sourceBudget = 6 << 20
	// mostFuncs is how many graphs are kept. Questions come one function at a time, and a graph is far larger than a summary.
	mostFuncs = 32
)

// analysis holds all that has been worked out about one variant of a program.
type analysis struct {
	source    *source.Program
	units     map[*gotool.Package]*unit // nil for a package that cannot be analysed
	unitOf    map[*ssa.Program]*unit
	loaded    int     // bytes, counted against sourceBudget
	funcs     []*Func // those that were asked about last, the latest at the end
	summaries summaryCache
	models    map[*ssa.Function]*model
	effort    int // counted against mostEffort
	breaches  map[contractUse]*breach
	variables map[PackageVariable]variableState
	// withinBuild is set while contracts are checked only in the packages of the build.
	withinBuild bool
}

// unit is one package in SSA form. Each has an ssa.Program of its own, in which imported functions
// have no bodies, so that only the packages which a question leads to are ever loaded. Types from
// two units are never identical, which is why summaries hold names and no types.
type unit struct {
	*source.Package
	ssa *ssa.Package
	own bool // see isOwn

	slots      map[string]*slot // filled on first use
	index      *useIndex        // likewise
	exported   string           // see interfaceText
	setOutside map[string]bool  // the fields that files outside the build set
}

func analysisOf(program *source.Program) *analysis {
	a, ok := program.Memo.(*analysis)
	if !ok {
		a = &analysis{
			source: program, units: map[*gotool.Package]*unit{}, unitOf: map[*ssa.Program]*unit{},
			breaches: map[contractUse]*breach{}, variables: map[PackageVariable]variableState{},
			summaries: summaryCache{entries: map[summaryKey]*summaryEntry{}}, models: map[*ssa.Function]*model{},
		}
		program.Memo = a
	}
	return a
}

// unit returns a package in SSA form, or nil if it uses cgo or does not type-check.
func (a *analysis) unit(meta *gotool.Package) *unit {
	if u, done := a.units[meta]; done {
		return u
	}
	a.units[meta] = nil
	if len(meta.CgoFiles) > 0 {
		return nil
	}
	pkg, err := a.source.Check(meta)
	if err != nil || pkg.Err != nil {
		return nil
	}
	program := ssa.NewProgram(a.source.Fset, 0)
	for _, imported := range pkg.Types.Imports() {
		program.CreatePackage(imported, nil, nil, true)
	}
	var files []*ast.File
	for _, file := range pkg.Syntax {
		files = append(files, file.Syntax)
	}
	u := &unit{Package: pkg, own: a.isOwn(meta), ssa: program.CreatePackage(pkg.Types, files, pkg.Info, false)}
	// Debug references tie instructions to syntax. No question is asked about the library's own lines.
	u.ssa.SetDebugMode(!meta.Standard)
	u.ssa.Build()
	a.units[meta], a.unitOf[program] = u, u
	return u
}

// isOwn reports whether a package is the user's: it is in a main module, or in one that is replaced by a folder.
func (a *analysis) isOwn(meta *gotool.Package) bool {
	m := meta.Module
	return m != nil && (m.Main || (!m.Vendored && !a.source.Tool.Cached(m)))
}

// packageOf returns the package that declares a function which another unit refers to, or nil.
func (a *analysis) packageOf(fn *types.Func, from *unit) *gotool.Package {
	if fn.Pkg() == nil {
		return nil
	}
	path := fn.Pkg().Path()
	return a.source.Graph.Package(cmp.Or(from.ImportMap[path], path))
}

// body returns the declaration of an imported function, with its body, or nil.
func (a *analysis) body(fn *types.Func, meta *gotool.Package) *ssa.Function {
	_, tried := a.units[meta]
	budget := sourceBudget
	if a.isOwn(meta) {
		budget *= 2
	}
	if !tried && a.loaded > budget {
		return nil
	}
	u := a.unit(meta)
	if u == nil {
		return nil
	}
	if !tried {
		for _, file := range u.Syntax {
			a.loaded += len(file.Content)
		}
	}
	obj := u.Types.Scope().Lookup(fn.Name())
	if receiver := receiverName(fn); receiver != "" {
		named := u.Types.Scope().Lookup(receiver)
		if named == nil {
			return nil
		}
		obj, _, _ = types.LookupFieldOrMethod(named.Type(), true, u.Types, fn.Name())
	}
	declared, ok := obj.(*types.Func)
	if !ok {
		return nil
	}
	if body := u.ssa.Prog.FuncValue(declared.Origin()); body != nil && body.Blocks != nil {
		return body
	}
	return nil
}

// receiverName returns the name of the type that a method belongs to, or "" for a function.
func receiverName(fn *types.Func) string {
	recv := fn.Signature().Recv()
	if recv == nil {
		return ""
	}
	t := types.Unalias(recv.Type())
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	if named, ok := t.(*types.Named); ok {
		return named.Obj().Name()
	}
	return "?" // the method of an interface that has no name
}

// functions returns every function that the unit's source declares, closures included.
func (u *unit) functions() []*ssa.Function {
	all := []*ssa.Function{u.ssa.Func("init")}
	for c := range u.Root.Children() {
		for decl := range c.Children() {
			if fn := u.declared(decl.Node()); fn != nil {
				all = append(all, fn)
			}
		}
	}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].AnonFuncs...)
	}
	return all
}

// declared returns the function that a node declares, or nil if it declares none.
func (u *unit) declared(n ast.Node) *ssa.Function {
	decl, ok := n.(*ast.FuncDecl)
	if !ok {
		return nil
	}
	obj, ok := u.Info.Defs[decl.Name].(*types.Func)
	if !ok {
		return nil
	}
	if fn := u.Func(obj); fn == nil || fn.Stored == nil {
		return u.ssa.Prog.FuncValue(obj)
	}
	for _, anon := range u.ssa.Func("init").AnonFuncs {
		if literal, ok := anon.Syntax().(*ast.FuncLit); ok && literal.Body == decl.Body {
			return anon
		}
	}
	return nil
}
