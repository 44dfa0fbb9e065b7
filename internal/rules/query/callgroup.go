package query

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/analysis/effects"
)

// CallGroup is all that a call through a function value or an interface can run, and all the code whose
// signature has to change with it. The compiler then checks that nothing was left out.
type CallGroup struct {
	// Name describes the members, as in "the methods named check".
	Name  string
	Funcs []*Function
	// Types are the other places that spell the signature: closures, function types and interfaces.
	Types []*ast.FuncType
	// Calls are those whose target is not known when they are compiled.
	Calls []Cursor
	// Fixed says why the signature cannot change, or is nil.
	Fixed error

	method    string
	signature *types.Signature
}

// largestGroup is the most members whose signature one patch may change.
const largestGroup = 40

// Has reports whether a call is one of the group's.
func (g *CallGroup) Has(call ast.Node) bool {
	return slices.ContainsFunc(g.Calls, func(c Cursor) bool { return c.Node() == call })
}

func (g *CallGroup) fix(format string, args ...any) {
	if g.Fixed == nil {
		g.Fixed = fmt.Errorf(format, args...)
	}
}

// CallGroupOf returns the group of a call of a function value, or of a private method of an interface. It is nil for other calls.
func (f *Function) CallGroupOf(call *ast.CallExpr) *CallGroup {
	signature, ok := f.TypeOf(call.Fun).Underlying().(*types.Signature)
	if !ok || f.Conversion(call) != nil || typeutil.StaticCallee(f.Info, call) != nil {
		return nil
	}
	g := &CallGroup{signature: signature, Name: "the functions of type " + f.TypeLabel(f.TypeOf(call.Fun))}
	switch callee := typeutil.Callee(f.Info, call).(type) {
	case *types.Builtin:
		return nil
	case *types.Func:
		if callee.Exported() || callee.Pkg() != f.Package.Types {
			return nil
		}
		g.method, g.Name = callee.Name(), "the methods named "+callee.Name()
		f.findMethods(g)
	default:
		f.findFunctionValues(g)
	}
	if len(g.Funcs)+len(g.Types) > largestGroup {
		g.fix("there are more than %d", largestGroup)
	}
	for _, member := range g.Funcs {
		if name := member.Decl.Name; name.IsExported() || f.Package.HasLinkname(name.Name) {
			g.fix("other packages can call %s", name)
		} else if f.neededOutsideBuild(name.Name) {
			g.fix("a test or a file for another system needs %s as it is", name)
		}
	}
	return g
}

// findMethods relies on the rule that only one package can declare or call a method with a private name.
func (f *Function) findMethods(g *CallGroup) {
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		method, ok := f.Info.ObjectOf(id).(*types.Func)
		if !ok || id.Name != g.method || method.Signature().Recv() == nil {
			continue
		}
		if !types.Identical(method.Signature(), g.signature) {
			g.fix("the one at %s has another signature", f.positionOf(id))
		}
		switch field, isField := c.Parent().Node().(*ast.Field); {
		case isField:
			g.Types = append(g.Types, field.Type.(*ast.FuncType))
		case f.Info.Defs[id] != nil && f.Package.Func(method) != nil:
			g.Funcs = append(g.Funcs, NewFunction(f.Package.Func(method)))
		case !CallAround(c).Valid():
			g.fix("%s uses one without calling it", f.positionOf(id))
		case types.IsInterface(method.Signature().Recv().Type()):
			g.Calls = append(g.Calls, CallAround(c))
		}
	}
}

// findFunctionValues takes every function value of the package with the signature to be a member, whichever variable holds it.
func (f *Function) findFunctionValues(g *CallGroup) {
	has := func(e ast.Expr) bool { return types.Identical(f.TypeOf(e).Underlying(), g.signature) }
	for c := range f.Package.Root.Preorder((*ast.FuncType)(nil), (*ast.CallExpr)(nil), (*ast.Ident)(nil)) {
		switch n := c.Node().(type) {
		case *ast.FuncType:
			isMethod := c.ParentEdgeKind() == edge.Field_Type && Is[*ast.InterfaceType](c.Parent().Parent().Parent().Node())
			if literal, ok := c.Parent().Node().(*ast.FuncLit); (ok && has(literal)) || (!ok && !isMethod && c.ParentEdgeKind() != edge.FuncDecl_Type && has(n)) {
				g.Types = append(g.Types, n)
			}
		case *ast.CallExpr:
			if has(n.Fun) && f.Conversion(n) == nil && f.Callee(n) == "" {
				g.Calls = append(g.Calls, c)
			}
		case *ast.Ident:
			f.noteFunctionValue(g, c, has)
		}
	}
	isCarrier := func(t types.Type) bool {
		return carries(t, g.signature, 0) || f.leadsToField(t, g.signature, map[types.Type]bool{})
	}
	for _, name := range f.Package.Types.Scope().Names() {
		if obj := f.Package.Types.Scope().Lookup(name); obj.Exported() && f.Package.Name != "main" && isCarrier(obj.Type()) {
			g.fix("importers can see their type through %s, by reflection if not by name", name)
		}
	}
	if boxed, known := effects.BoxedTypes(f.Package); !known || slices.ContainsFunc(boxed, isCarrier) {
		g.fix("some are kept in an interface")
	}
	for id, instance := range f.Info.Instances {
		isContainer := slices.Contains([]string{"slices", "maps"}, f.Info.Uses[id].Pkg().Path())
		if !isContainer && slices.ContainsFunc(slices.Collect(instance.TypeArgs.Types()), isCarrier) {
			g.fix("some are given to generic code, which may put them in an interface")
		}
	}
}

func (f *Function) noteFunctionValue(g *CallGroup, c Cursor, has func(ast.Expr) bool) {
	id := c.Node().(*ast.Ident)
	obj := f.Info.ObjectOf(id)
	if obj == nil {
		return
	}
	fn, isFunc := obj.(*types.Func)
	if carriesSignature(obj, g.signature) {
		isLocal := !isFunc && obj.Parent() != nil && obj.Pkg() != nil && obj.Parent() != obj.Pkg().Scope()
		if obj.Exported() && !isLocal {
			g.fix("other packages can supply or call one through %s", obj.Name())
		} else if f.Info.Defs[id] != nil && !isLocal && f.mentionedForOtherSystems(id.Name) {
			g.fix("a file for another system uses %s", id.Name)
		}
	}
	if !isFunc || f.Info.Uses[id] == nil || CallAround(c).Valid() || !has(calleeAround(c).Node().(ast.Expr)) {
		return
	}
	member := f.Package.Func(fn)
	switch {
	case member == nil:
		g.fix("one of them, %s, is not declared in this package", fn.Name())
	case fn.Signature().Recv() != nil && f.InterfaceNames(fn.Name()):
		g.fix("an interface needs the method %s as it is", fn.Name())
	case !slices.ContainsFunc(g.Funcs, func(known *Function) bool { return known.Decl == member.Decl }):
		g.Funcs = append(g.Funcs, NewFunction(member))
	}
}

// carriesSignature reports whether function values with a signature can be put into an object, or got from it, in one step.
// The fields and methods of a named type are objects of their own.
func carriesSignature(obj types.Object, signature *types.Signature) bool {
	if fn, ok := obj.(*types.Func); ok {
		return passes(fn.Signature(), signature, 0)
	}
	return obj.Type() != nil && carries(obj.Type(), signature, 0)
}

// carries is carriesSignature for a value of a type.
func carries(t types.Type, signature *types.Signature, depth int) bool {
	const deepest = 6 // a named type can be its own element
	isCarrier := func(part types.Type) bool { return depth < deepest && carries(part, signature, depth+1) }
	if named, ok := types.Unalias(t).(*types.Named); ok && slices.ContainsFunc(slices.Collect(named.TypeArgs().Types()), isCarrier) {
		return true
	}
	switch u := t.Underlying().(type) {
	case *types.Signature:
		return types.Identical(u, signature) || (depth < deepest && passes(u, signature, depth))
	case interface{ Elem() types.Type }:
		return isCarrier(u.Elem())
	}
	return false
}

// leadsToField reports whether reflection can get from a type to a field of the package's own that carries the signature.
func (f *Function) leadsToField(t types.Type, signature *types.Signature, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	var parts []types.Type
	if named, ok := types.Unalias(t).(*types.Named); ok {
		parts = slices.Collect(named.TypeArgs().Types())
		if named.Obj().Pkg() == f.Package.Types {
			parts = append(parts, named.Origin().Underlying())
			for method := range named.Origin().Methods() {
				if method.Exported() {
					parts = append(parts, method.Type())
				}
			}
		}
	}
	switch t := types.Unalias(t).(type) {
	case *types.Struct:
		for field := range t.Fields() {
			if carries(field.Type(), signature, 0) {
				return true
			}
			parts = append(parts, field.Type())
		}
	case *types.Signature:
		for _, v := range slices.Concat(slices.Collect(t.Params().Variables()), slices.Collect(t.Results().Variables())) {
			parts = append(parts, v.Type())
		}
	case *types.Map:
		parts = append(parts, t.Key(), t.Elem())
	case interface{ Elem() types.Type }:
		parts = append(parts, t.Elem())
	}
	return slices.ContainsFunc(parts, func(part types.Type) bool { return f.leadsToField(part, signature, seen) })
}

// passes reports whether a parameter or a result of a function carries the signature.
func passes(function, signature *types.Signature, depth int) bool {
	parts := slices.Concat(slices.Collect(function.Params().Variables()), slices.Collect(function.Results().Variables()))
	return slices.ContainsFunc(parts, func(v *types.Var) bool { return carries(v.Type(), signature, depth+1) })
}

func (f *Function) positionOf(n ast.Node) string {
	at := f.Package.Program.Fset.Position(n.Pos())
	return fmt.Sprintf("%s:%d", at.Filename[strings.LastIndexAny(at.Filename, `/\`)+1:], at.Line)
}

// calleeAround returns the whole expression that names a function, given its name: with its operand and its type arguments.
func calleeAround(name Cursor) Cursor {
	if name.ParentEdgeKind() == edge.SelectorExpr_Sel {
		name = name.Parent()
	}
	if kind := name.ParentEdgeKind(); kind == edge.IndexExpr_X || kind == edge.IndexListExpr_X {
		name = name.Parent()
	}
	return name.UnparenEnclosing()
}

// CallAround returns the call of the function whose name is at c. It is not valid if the function is not called there.
func CallAround(name Cursor) Cursor {
	if callee := calleeAround(name); callee.ParentEdgeKind() == edge.CallExpr_Fun {
		return callee.Parent()
	}
	return Cursor{}
}

// Mentioned returns the places in the package that use the function's name.
func (f *Function) Mentioned() (names []Cursor) {
	self := f.Info.Defs[f.Decl.Name]
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if used, ok := f.Info.Uses[c.Node().(*ast.Ident)].(*types.Func); ok && used.Origin() == self {
			names = append(names, c)
		}
	}
	return names
}

// HasUnseenCallers reports whether code that Mentioned does not return may use the function.
func (f *Function) HasUnseenCallers() bool {
	name := f.Decl.Name
	return name.IsExported() || f.Package.HasLinkname(name.Name) || f.MentionedOutsideBuild(name.Name) ||
		(f.Decl.Recv != nil && f.InterfaceNames(name.Name))
}

// InterfaceNames reports whether an interface in the package lists a method of this name.
func (f *Function) InterfaceNames(method string) bool {
	for c := range f.Package.Root.Preorder((*ast.InterfaceType)(nil)) {
		for _, field := range c.Node().(*ast.InterfaceType).Methods.List {
			if len(field.Names) > 0 && field.Names[0].Name == method {
				return true
			}
		}
	}
	return false
}

// outsideBuild returns the package's files that this build leaves out: the tests, or else those for other systems.
func (f *Function) outsideBuild(tests bool) (files []*ast.File) {
	for _, file := range f.Package.Program.Siblings(f.Package.Dir) {
		if !slices.Contains(f.Package.Syntax, file) && strings.HasSuffix(file.Path, "_test.go") == tests {
			files = append(files, file.Syntax)
		}
	}
	return files
}

func (f *Function) mentionedForOtherSystems(name string) bool {
	return slices.ContainsFunc(f.outsideBuild(false), func(file *ast.File) bool { return Mentions(file, name) })
}

// neededOutsideBuild reports whether a file outside the build depends on a function's signature. A test may name
// the function, as in a table of its own, since the proof compiles the tests.
func (f *Function) neededOutsideBuild(name string) bool {
	return f.mentionedForOtherSystems(name) || slices.ContainsFunc(f.outsideBuild(true), func(file *ast.File) bool {
		return Has(file, func(n ast.Node) bool {
			call, isCall := n.(*ast.CallExpr)
			decl, isDecl := n.(*ast.FuncDecl)
			return (isCall && CalledName(call) != nil && CalledName(call).Name == name) || (isDecl && decl.Name.Name == name)
		})
	})
}

// CalledName returns the name of the function or the method in a call, or nil if it has none.
func CalledName(call *ast.CallExpr) *ast.Ident {
	callee := ast.Unparen(call.Fun)
	switch instance := callee.(type) {
	case *ast.IndexExpr:
		callee = instance.X
	case *ast.IndexListExpr:
		callee = instance.X
	}
	if method, ok := callee.(*ast.SelectorExpr); ok {
		return method.Sel
	}
	name, _ := callee.(*ast.Ident)
	return name
}
