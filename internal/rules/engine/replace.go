package engine

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file replaces a call by one that does the same for less.

// ReplaceCopy replaces an expression that makes a new string by code whose result may be part of an old one.
// It stays a copy unless CanBorrow allows otherwise, and its operands may be read at another moment.
func (r *Rewriter) ReplaceCopy(old ast.Expr, parts ...any) {
	var operands []ast.Expr
	for _, part := range Join(parts...) {
		if e, ok := part.(ast.Expr); ok {
			operands = append(operands, e)
		}
	}
	if r.CanBorrow(old) && r.OrderFree(operands, query.WholeExpr(r.CursorOf(old))) {
		r.Replace(old, parts...)
		return
	}
	if !r.Allows("go1.18") {
		r.Fail("the result must stay a copy, and strings.Clone needs go 1.18 in go.mod")
	}
	r.Replace(old, r.Pkg("strings", old.Pos())+"Clone(", Join(parts...), ")")
}

// CanBorrow reports whether part of an old string can stand in for a new one. A string that lives long must
// be a copy, so that it does not keep a larger text in memory.
func (r *Rewriter) CanBorrow(made ast.Expr) bool {
	return r.ValueOf(made).IsShortLived(made) == nil && !seesUnsafeStrings(r.Function)
}

// TakeOutOfCall prepares for a rewrite after which an operand is no longer read by the call at c. Calls happen in
// the order in which they are written, and other reads need not, so it fails if the statement can change the operand.
func (r *Rewriter) TakeOutOfCall(c query.Cursor, operand ast.Expr) {
	if !r.OrderFree([]ast.Expr{operand}, query.WholeExpr(c)) {
		r.Fail("another call in the statement could change %s, and the rewrite could read it at a different moment", r.Brief(operand, "an operand"))
	}
}

// seesUnsafeStrings reports whether any package outside the standard library imports unsafe, by which a string can change.
func seesUnsafeStrings(f *query.Function) bool {
	return slices.ContainsFunc(f.Package.Program.Graph.Packages, func(p *gotool.Package) bool {
		return !p.Standard && slices.Contains(p.Imports, "unsafe")
	})
}

// MethodTwin returns the code for another method of a call's receiver. It fails the rewrite unless that is the
// method with the full name given, of the same value: a type that embeds the receiver may have one of its own.
func (r *Rewriter) MethodTwin(call *ast.CallExpr, twin string) string {
	receiver, name := query.MethodOperand(call), query.LastName(twin)
	if receiver == nil || !resolvesTo(r.Function, receiver, twin) ||
		!sameEmbedding(r.Function, receiver, query.LastName(r.Callee(call)), name) {
		r.Fail("the type of %s has a %s of its own, which need not do the same", r.Brief(receiver, "the receiver"), name)
	}
	return "." + name
}

// resolvesTo reports whether a method of e has the full name given. It has another if the type of e wraps
// the one that was meant, and declares that method itself.
func resolvesTo(f *query.Function, e ast.Expr, fullName string) bool {
	found, _, _ := types.LookupFieldOrMethod(f.TypeOf(e), true, f.Package.Types, query.LastName(fullName))
	method, ok := found.(*types.Func)
	return ok && method.FullName() == fullName
}

// sameEmbedding reports whether two methods of e belong to the same embedded field, or both to e itself.
func sameEmbedding(f *query.Function, e ast.Expr, one, other string) bool {
	_, first, _ := types.LookupFieldOrMethod(f.TypeOf(e), true, f.Package.Types, one)
	_, second, _ := types.LookupFieldOrMethod(f.TypeOf(e), true, f.Package.Types, other)
	return len(first) > 0 && len(second) > 0 && slices.Equal(first[:len(first)-1], second[:len(second)-1])
}

// ReplaceExpr puts new text in an expression's place, in parentheses if it needs them there.
func (r *Rewriter) ReplaceExpr(c query.Cursor, text string) {
	parsed, _ := parser.ParseExpr(text)
	if inner, ok := parsed.(*ast.BinaryExpr); ok {
		switch outer := c.Parent().Node().(type) {
		case *ast.BinaryExpr:
			logical := inner.Op == token.LAND || inner.Op == token.LOR
			if p, q := outer.Op.Precedence(), inner.Op.Precedence(); p > q || (p == q && !logical) {
				text = "(" + text + ")"
			}
		case *ast.UnaryExpr:
			text = "(" + text + ")"
		}
	}
	r.Replace(c.Node(), text)
}

// ReplaceTest is replaceExpr for a condition, given with its negation.
func (r *Rewriter) ReplaceTest(c query.Cursor, yes, no string) {
	if not, ok := c.UnparenEnclosing().Parent().Node().(*ast.UnaryExpr); ok && not.Op == token.NOT {
		c, yes = c.UnparenEnclosing().Parent(), no
	}
	r.ReplaceExpr(c, yes)
}
