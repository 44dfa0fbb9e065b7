package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/toolchain/gotool"
)

// This file replaces a call by one that does the same for less.

// replaceCopy replaces an expression that makes a new string by code whose result may be part of an old one.
// If the string outlives its use here, it stays a copy, so that it does not keep a larger text in memory.
func (r *rewriter) replaceCopy(old ast.Expr, parts ...any) {
	if r.valueOf(old).CanReuse() == nil && !r.seesUnsafeStrings() {
		r.replace(old, parts...)
		return
	}
	if !r.allows("go1.18") {
		r.fail("the result must stay a copy, and strings.Clone needs go 1.18 in go.mod")
	}
	r.replace(old, r.pkg("strings", old.Pos())+"Clone(", join(parts...), ")")
}

// seesUnsafeStrings reports whether any package outside the standard library imports unsafe, by which a string can change.
func (f *function) seesUnsafeStrings() bool {
	return slices.ContainsFunc(f.Package.Program.Graph.Packages, func(p *gotool.Package) bool {
		return !p.Standard && slices.Contains(p.Imports, "unsafe")
	})
}

// methodTwin returns the code for another method of a call's receiver. It fails the rewrite unless that is the
// method with the full name given, of the same value: a type that embeds the receiver may have one of its own.
func (r *rewriter) methodTwin(call *ast.CallExpr, twin string) string {
	receiver, name := methodOperand(call), lastName(twin)
	if receiver == nil || !r.resolvesTo(receiver, twin) || !r.sameEmbedding(receiver, lastName(r.callee(call)), name) {
		r.fail("the type of %s has a %s of its own, which need not do the same", r.brief(receiver, "the receiver"), name)
	}
	return "." + name
}

// resolvesTo reports whether a method of e has the full name given. It has another if the type of e wraps
// the one that was meant, and declares that method itself.
func (f *function) resolvesTo(e ast.Expr, fullName string) bool {
	found, _, _ := types.LookupFieldOrMethod(f.typeOf(e), true, f.Package.Types, lastName(fullName))
	method, ok := found.(*types.Func)
	return ok && method.FullName() == fullName
}

// sameEmbedding reports whether two methods of e belong to the same embedded field, or both to e itself.
func (f *function) sameEmbedding(e ast.Expr, one, other string) bool {
	_, first, _ := types.LookupFieldOrMethod(f.typeOf(e), true, f.Package.Types, one)
	_, second, _ := types.LookupFieldOrMethod(f.typeOf(e), true, f.Package.Types, other)
	return len(first) > 0 && len(second) > 0 && slices.Equal(first[:len(first)-1], second[:len(second)-1])
}

// replaceExpr puts new text in an expression's place, in parentheses if it needs them there.
func (r *rewriter) replaceExpr(c cursor, text string) {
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
	r.replace(c.Node(), text)
}

// replaceTest is replaceExpr for a condition, given with its negation.
func (r *rewriter) replaceTest(c cursor, yes, no string) {
	if not, ok := c.UnparenEnclosing().Parent().Node().(*ast.UnaryExpr); ok && not.Op == token.NOT {
		c, yes = c.UnparenEnclosing().Parent(), no
	}
	r.replaceExpr(c, yes)
}
