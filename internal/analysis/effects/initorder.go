package effects

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/toolchain/source"
)

// InitializerMayRun reports whether the initializer of a package variable may run a function of its package.
//
// It goes by what the initializer refers to, as the language does when it orders initialization, and also
// looks through interface calls, which the language does not.
func InitializerMayRun(spec *ast.ValueSpec, fn *source.Func) bool {
	_, runs := mayRun(spec, fn.Package, referenceTo(fn))
	return runs
}

// InitializerNames is InitializerMayRun as the language sees it, without the calls through interfaces.
func InitializerNames(spec *ast.ValueSpec, fn *source.Func) bool {
	named, _ := mayRun(spec, fn.Package, referenceTo(fn))
	return named
}

// referenceTo returns what code has to name in order to run a function.
func referenceTo(fn *source.Func) types.Object {
	if fn.Stored != nil {
		return fn.Package.Info.Defs[fn.Stored.Variable]
	}
	return fn.Package.Info.Defs[fn.Decl.Name]
}

// independentPackages have constructors that neither read nor change the state of a program.
var independentPackages = []string{"errors", "reflect", "regexp", "strings"}

// InitializerStandsAlone reports whether an initializer does the same before and after any other: it names no
// package variable, and calls only builtins and constructors of the library.
func InitializerStandsAlone(spec *ast.ValueSpec, pkg *source.Package) bool {
	alone := true
	ast.Inspect(spec, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			v, ok := pkg.Info.Uses[n].(*types.Var)
			alone = alone && (!ok || v.IsField())
		case *ast.CallExpr:
			callee, fun := typeutil.Callee(pkg.Info, n), pkg.Info.Types[n.Fun]
			isIndependent := callee != nil && callee.Pkg() != nil && slices.Contains(independentPackages, callee.Pkg().Path())
			alone = alone && (fun.IsType() || fun.IsBuiltin() || isIndependent)
		}
		return !is[*ast.FuncLit](n)
	})
	return alone
}

// NeedsNoVariable reports whether an initializer can be the first to run: it leads to no variable of its package, not
// even through the functions that it names.
func NeedsNoVariable(initializer ast.Expr, pkg *source.Package) bool {
	r := &references{Package: pkg, objects: map[types.Object]bool{}}
	r.walk(initializer)
	for obj := range r.objects {
		if v, ok := obj.(*types.Var); ok && v.Kind() == types.PackageVar {
			return false
		}
	}
	return true
}

// mayRun reports whether some code leads to a function by the names in it, and whether it does so in any way.
func mayRun(start ast.Node, pkg *source.Package, target types.Object) (named, runs bool) {
	calls := false
	for n := range ast.Preorder(start) {
		calls = calls || is[*ast.CallExpr](n)
	}
	if !calls {
		return false, false
	}
	r := &references{Package: pkg, objects: map[types.Object]bool{}}
	r.walk(start)
	if r.objects[target] || !r.dynamic {
		return r.objects[target], r.objects[target]
	}
	for i := 0; i < len(r.named); i++ {
		for method := range types.NewMethodSet(types.NewPointer(r.named[i])).Methods() {
			r.add(method.Obj())
		}
	}
	return false, r.objects[target]
}

// references are what some code refers to within its package, directly or not.
type references struct {
	*source.Package
	objects map[types.Object]bool
	named   []*types.Named
	dynamic bool // it calls a method through an interface, or lets another package do so
}

func (r *references) walk(n ast.Node) {
	for n := range ast.Preorder(n) {
		switch n := n.(type) {
		case *ast.Ident:
			r.add(r.Info.Uses[n])
		case *ast.CallExpr:
			r.dynamic = r.dynamic || r.dispatches(n)
		}
	}
}

func (r *references) dispatches(call *ast.CallExpr) bool {
	sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if !ok {
		return false
	}
	callee, ok := r.Info.Uses[sel.Sel].(*types.Func)
	if !ok || callee.Pkg() != r.Types {
		return ok && !callsNoMethods(callee) && (isAbstract(callee) || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
			return !is[*types.Basic](types.Unalias(r.Info.TypeOf(arg)))
		}))
	}
	return isAbstract(callee)
}

// textPackages call a method of the program only through a parameter that is an interface.
var textPackages = []string{"bytes", "regexp", "strconv", "strings", "unicode", "unicode/utf8"}

// callsNoMethods reports whether a library function is sure to call no method of what it is given.
func callsNoMethods(fn *types.Func) bool {
	if fn.Pkg() == nil {
		return false
	}
	if fn.Pkg().Path() == "reflect" && fn.Signature().Recv() != nil {
		return describesType(fn)
	}
	if fn.Pkg().Path() == "reflect" {
		return slices.Contains([]string{"TypeOf", "PtrTo", "PointerTo", "SliceOf", "MapOf"}, fn.Name())
	}
	// A function that is passed may be a method of an interface.
	takesCode := slices.ContainsFunc(slices.Collect(fn.Signature().Params().Variables()), func(p *types.Var) bool { return isDynamic(p.Type()) })
	return slices.Contains(textPackages, fn.Pkg().Path()) && !takesCode
}

// isAbstract reports whether a call of a method may run any of the program's own.
func isAbstract(fn *types.Func) bool {
	return fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type()) && !describesType(fn)
}

func (r *references) add(obj types.Object) {
	if fn, ok := obj.(*types.Func); ok {
		r.dynamic = r.dynamic || isAbstract(fn)
		obj = fn.Origin()
	}
	if obj == nil || obj.Pkg() != r.Types || r.objects[obj] {
		return
	}
	r.objects[obj] = true
	if fn := r.Func(obj); fn != nil {
		r.walk(fn.Decl)
	} else if obj.Parent() == r.Types.Scope() {
		if named, ok := obj.Type().(*types.Named); ok && is[*types.TypeName](obj) {
			r.named = append(r.named, named)
		}
		// The declaration of a variable or a type names the types that it holds.
		if c, ok := r.Root.FindByPos(obj.Pos(), obj.Pos()+1); ok {
			r.walk(c.Parent().Node())
		}
	}
}
