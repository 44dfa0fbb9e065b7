package effects

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file finds out whether a package variable, with all that it leads to, stays as initialization leaves it.

// variableState is what can happen to a package variable.
type variableState struct {
	unit *unit
	// assignable is set if it has a basic type, and any importer can assign it.
	assignable bool
	// changes, if not empty, is the rest of a sentence that says how it may change, at the line within.
	changes string
	within  token.Pos
	// setByInit is set if an init function writes to it, and not only its declaration.
	setByInit bool
}

// libraryTables are the standard packages whose exported variables are constants in all but name.
var libraryTables = []string{"unicode", "encoding/base32", "encoding/base64", "encoding/binary"}

// IsSettled reports whether a package variable, with all that it leads to, stays as initialization leaves it.
func (f *Func) IsSettled(v *types.Var) bool {
	if f.flow == nil {
		return false
	}
	state := f.analysis.stateOf(PackageVariable{v.Pkg().Path(), v.Name()})
	return !state.assignable && state.changes == ""
}

func (a *analysis) stateOf(v PackageVariable) variableState {
	state, done := a.variables[v]
	if !done {
		state = a.findState(v)
		a.variables[v] = state
	}
	return state
}

func (a *analysis) findState(v PackageVariable) variableState {
	if v == localZone {
		return variableState{changes: "any code can assign"}
	}
	unseen := variableState{changes: "is in a package that whet cannot analyse"}
	meta := a.source.Graph.Package(v.Path)
	if meta == nil {
		return unseen
	}
	if meta.Standard && slices.Contains(libraryTables, v.Path) {
		return variableState{}
	}
	u := a.unit(meta)
	if u == nil || u.ssa.Var(v.Name) == nil {
		return unseen
	}
	global := u.ssa.Var(v.Name)
	t := global.Object().Type()
	switch {
	case a.isSentinel(v):
		return variableState{}
	case u.slotName(global) == "" && hasInfo(t, types.IsBoolean|types.IsInteger|types.IsString):
		return variableState{assignable: true}
	}
	w := newReadersWalk(a)
	w.allowsInit = true
	w.protectVariable(global)
	found := w.finish()
	state := variableState{unit: u, setByInit: w.setByInit}
	if found != nil {
		state.changes, state.within = "may change: some code "+found.does, found.pos
	}
	return state
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

// isSentinel reports whether a package variable is an error of the library, or one that errors.New or
// fmt.Errorf makes in its declaration and that its package never sets again.
func (a *analysis) isSentinel(v PackageVariable) bool {
	meta := a.source.Graph.Package(v.Path)
	if meta == nil {
		return false
	}
	u := a.unit(meta)
	if u == nil || u.ssa.Var(v.Name) == nil || !isError(u.ssa.Var(v.Name).Object().Type()) {
		return false
	}
	writes := slices.DeleteFunc(slices.Clone(u.uses().variables[u.ssa.Var(v.Name)]), func(instr ssa.Instruction) bool { return is[*ssa.UnOp](instr) })
	if meta.Standard || len(writes) != 1 {
		return meta.Standard
	}
	store, ok := writes[0].(*ssa.Store)
	if !ok || store.Parent() != u.ssa.Func("init") || !is[*ssa.Call](store.Val) || u.assignedOutsideBuild(v.Name) {
		return false
	}
	callee := store.Val.(*ssa.Call).Call.StaticCallee()
	return callee != nil && (callee.String() == "errors.New" || callee.String() == "fmt.Errorf")
}

// protectVariable follows every use of a package variable.
func (w *readersWalk) protectVariable(global *ssa.Global) {
	u := w.analysis.unitOf[global.Pkg.Prog]
	switch {
	case u.slotName(global) == "", u.HasLinkname(global.Name()):
		w.stop(global.Pos(), "in another package can assign to it")
	case u.assignedOutsideBuild(global.Name()), u.namedForOtherSystems(global.Name()):
		w.stop(global.Pos(), "in a test, or in a file for another system, may assign to it")
	default:
		w.add(route{value: global, direct: true})
	}
}

// assignedOutsideBuild goes by name, because the files outside the build have no types.
func (u *unit) assignedOutsideBuild(name string) bool {
	if u.Standard {
		return false
	}
	for _, file := range u.Program.Siblings(u.Dir) {
		if slices.Contains(u.Syntax, file) || !strings.Contains(string(file.Content), name) {
			continue
		}
		for target := range assignedExpressions(file.Syntax) {
			if target != nil && startsWithName(target, name) {
				return true
			}
		}
	}
	return false
}

func startsWithName(e ast.Expr, name string) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e.Name == name
	case *ast.SelectorExpr:
		return startsWithName(e.X, name)
	case *ast.IndexExpr:
		return startsWithName(e.X, name)
	case *ast.StarExpr:
		return startsWithName(e.X, name)
	}
	return false
}

// runsOnlyInInit reports whether a function is part of its package's initialization, and cannot run later.
func (u *unit) runsOnlyInInit(fn *ssa.Function, depth int) bool {
	if fn == u.ssa.Func("init") || (fn.Parent() == nil && strings.HasPrefix(fn.Name(), "init#")) {
		return true
	}
	const deepest = 3
	calls, known := u.callsOf(fn)
	return known && len(calls) > 0 && depth < deepest && !slices.ContainsFunc(calls, func(call ssa.CallInstruction) bool {
		return !is[*ssa.Call](call) || !u.runsOnlyInInit(call.Parent(), depth+1)
	})
}

// protectOrigin finds where a value that initialization stores was made, and follows it from there: it must have no other use that writes.
func (w *readersWalk) protectOrigin(v ssa.Value) {
	if Immutable(v.Type()) || w.traced[v] {
		return
	}
	w.traced[v] = true
	switch v := v.(type) {
	case *ssa.Const, *ssa.Function:
	case *ssa.Global:
		w.protectVariable(v)
	case *ssa.Alloc, *ssa.MakeMap, *ssa.MakeSlice, *ssa.Convert:
		w.follow(route{value: v, direct: true})
	case *ssa.Slice, *ssa.MakeInterface, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.Phi, *ssa.UnOp, *ssa.FieldAddr, *ssa.IndexAddr,
		*ssa.Field, *ssa.Index, *ssa.Lookup, *ssa.Extract:
		for _, operand := range v.(ssa.Instruction).Operands(nil) {
			if *operand != nil {
				w.protectOrigin(*operand)
			}
		}
	case *ssa.Call:
		if !w.analysis.returnsOwnMemory(v) {
			w.stop(v.Pos(), "sets it to memory that may be shared")
		}
		for _, arg := range v.Call.Args {
			w.protectOrigin(arg)
		}
		w.follow(route{value: v, direct: true})
	default:
		w.stop(v.Pos(), "sets it to memory that may be shared")
	}
}

// returnsOwnMemory reports whether a call's results lead only to new memory that it does not keep, and to its arguments.
func (a *analysis) returnsOwnMemory(call *ssa.Call) bool {
	if call.Call.IsInvoke() {
		return describesType(call.Call.Method)
	}
	callee := call.Call.StaticCallee()
	if callee == nil || len(callee.FreeVars) > 0 {
		return is[*ssa.Builtin](call.Call.Value)
	}
	if m := a.modelOf(callee); m != nil && !m.fromSource {
		return !m.opaque
	}
	s := a.summaryOf(callee, nil)
	return s != nil && !slices.ContainsFunc(s.facts, func(f fact) bool {
		switch f.kind {
		case returnsFact, storesFact:
			return f.value.root == sharedRoot
		case exposesFact:
			return f.at.root < sharedRoot
		}
		return false
	})
}

// mayRunDuringInit reports whether the function may read a variable of its package before that is set. Go orders
// declarations by what they name, so only a call through an interface comes too early, or else any call if an init function sets it.
func (f *Func) mayRunDuringInit(v PackageVariable, setByInit bool) bool {
	outer := f.fn
	for outer.Parent() != nil {
		outer = outer.Parent()
	}
	var starts []ast.Node
	for _, initializer := range f.unit.Info.InitOrder {
		if !setByInit && slices.ContainsFunc(initializer.Lhs, func(set *types.Var) bool { return set.Name() == v.Name }) {
			break
		}
		starts = append(starts, initializer.Rhs)
	}
	for c := range f.unit.Root.Preorder((*ast.FuncDecl)(nil)) {
		if decl := c.Node().(*ast.FuncDecl); setByInit && decl.Recv == nil && decl.Name.Name == "init" && decl.Body != nil {
			starts = append(starts, decl.Body)
		}
	}
	return slices.ContainsFunc(starts, func(start ast.Node) bool {
		named, dispatched := mayRun(start, f.unit.Package, outer.Object())
		return (named && setByInit) || (dispatched && !named)
	})
}
