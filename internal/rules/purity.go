package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// valuePackages have functions that, given plain values, change nothing that their caller can see.
var valuePackages = []string{"fmt", "html", "math", "math/bits", "net/url", "path", "regexp", "strconv", "strings", "time", "unicode", "unicode/utf8"}

// valueReceivers are the standard types whose methods are such functions too.
var valueReceivers = []string{"*regexp.Regexp", "*strings.Replacer", "time.Duration", "time.Month", "time.Time", "time.Weekday"}

// deepestHelper is how many calls deep the rules look.
const deepestHelper = 3

// mayWrite reports whether evaluating the node itself could change a variable. Unlike
// hasEffect it looks into calls, so it does not say that a call can be repeated or dropped.
func (f *function) mayWrite(n ast.Node, depth int) bool {
	call, isCall := n.(*ast.CallExpr)
	if !f.hasEffect(n) || !isCall {
		return f.hasEffect(n)
	}
	callee := typeutil.StaticCallee(f.info, call)
	if callee == nil || callee.Pkg() == nil {
		return f.callee(call) != "panic"
	}
	if helper := f.Package.Func(callee); helper != nil {
		inner := newFunction(helper)
		return depth == deepestHelper || has(helper.Decl.Body, func(n ast.Node) bool { return inner.writesOutside(n) || inner.mayWrite(n, depth+1) })
	}
	if recv := callee.Signature().Recv(); recv != nil {
		kind := types.TypeString(recv.Type(), nil)
		ownBuilder := depth > 0 && kind == "*strings.Builder" && f.isLocalValue(call.Fun)
		if !ownBuilder && !slices.Contains(valueReceivers, kind) {
			return true
		}
	}
	return !slices.Contains(valuePackages, callee.Pkg().Path()) || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		t := types.Unalias(f.typeOf(arg)) // a defined type can have methods, which fmt would call
		return !is[*types.Basic](t) && !slices.Contains([]string{"[]string", "time.Time"}, t.String())
	})
}

// isLocalValue reports whether a method is called on a struct that is a variable of this function.
func (f *function) isLocalValue(method ast.Expr) bool {
	sel, ok := ast.Unparen(method).(*ast.SelectorExpr)
	return ok && f.variable(sel.X) != nil && types.TypeString(f.typeOf(sel.X), nil) == "strings.Builder"
}

// writesOutside reports whether a statement could change anything but the function's own variables.
func (f *function) writesOutside(n ast.Node) bool {
	foreign := func(e ast.Expr) bool { return e != nil && types.ExprString(e) != "_" && f.variable(e) == nil }
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Tok != token.DEFINE && slices.ContainsFunc(n.Lhs, foreign)
	case *ast.IncDecStmt:
		return foreign(n.X)
	case *ast.RangeStmt:
		over := f.typeOf(n.X).Underlying()
		return foreign(n.Key) || foreign(n.Value) || is[*types.Chan](over) || is[*types.Signature](over) || is[*types.Interface](over)
	case *ast.GoStmt, *ast.SendStmt, *ast.SelectStmt:
		return true
	}
	return false
}

// mayPanic reports whether evaluating the node itself could panic for some values.
func (f *function) mayPanic(n ast.Node, depth int) bool {
	switch n := n.(type) {
	case *ast.IndexExpr:
		return !is[*types.Map](f.typeOf(n.X).Underlying())
	case *ast.SliceExpr, *ast.StarExpr, *ast.TypeAssertExpr:
		return !f.info.Types[n.(ast.Expr)].IsType()
	case *ast.SelectorExpr:
		return f.info.Selections[n] != nil && f.info.Selections[n].Indirect()
	case *ast.BinaryExpr:
		return (n.Op == token.QUO || n.Op == token.REM) && !f.isConst(n.Y)
	case *ast.CallExpr:
		callee := typeutil.StaticCallee(f.info, n)
		if helper := f.Package.Func(callee); helper != nil {
			return depth == deepestHelper || has(helper.Decl.Body, func(n ast.Node) bool { return newFunction(helper).mayPanic(n, depth+1) })
		}
		standard := callee != nil && callee.Pkg() != nil && slices.Contains(valuePackages, callee.Pkg().Path())
		return !standard && f.hasEffect(n) && f.callee(n) != "append"
	}
	return false
}
