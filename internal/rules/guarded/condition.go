package guarded

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file puts a guard in front of one call, where the callee has other callers for which it would not do.

// skippable returns the code around a call that a test can skip: the call as a statement, or a condition that is
// the call or compares its result with a constant.
func skippable(f *query.Function, call query.Cursor) (c query.Cursor, ok bool) {
	c = call
	if compared, ok := call.Parent().Node().(*ast.BinaryExpr); ok && compared.Op.Precedence() == token.EQL.Precedence() &&
		(f.IsConst(compared.Y) || f.Info.Types[compared.Y].IsNil()) {
		c = call.Parent()
	}
	if c.ParentEdgeKind() == edge.ExprStmt_X {
		return c, query.InList(c.Parent()) && query.Is[*types.Tuple](f.TypeOf(c.Node().(ast.Expr)))
	}
	return c, query.IsPlain(f.TypeOf(c.Node().(ast.Expr)), types.Bool) && !query.IsPostponed(c)
}

// isTestedBefore reports whether the code at c has a guard already.
func isTestedBefore(f *query.Function, c query.Cursor) bool {
	var test ast.Expr
	switch parent := c.Parent().Node().(type) {
	case *ast.BinaryExpr:
		if parent.Y == c.Node() {
			test = parent.X
		}
	case *ast.ExprStmt:
		if around, ok := c.Parent().Parent().Parent().Node().(*ast.IfStmt); ok {
			test = around.Cond
		}
	}
	return test != nil && query.Has(test, func(n ast.Node) bool {
		compared, ok := n.(*ast.BinaryExpr)
		if !ok || !f.IsConst(compared.Y) {
			return false
		}
		tested := compared.X
		if length := f.CallTo(tested, "len"); length != nil {
			tested = length.Args[0]
		}
		return query.Has(c.Node(), func(n ast.Node) bool {
			arg, ok := n.(ast.Expr)
			return ok && f.Same(arg, tested)
		})
	})
}

// skipCondition puts a test in front of some skippable code. usual and other are the tests for the case that has the
// outcome, and for the rest.
func skipCondition(r *engine.Rewriter, c query.Cursor, subject ast.Expr, o *partial.Outcome, usual, other string) error {
	expr := c.Node().(ast.Expr)
	// The test reads the subject a moment sooner than the call did.
	if !r.OrderFree([]ast.Expr{subject}, query.WholeExpr(c)) || !r.OrderFree([]ast.Expr{subject}, expr) {
		return engine.Withhold("another call in the statement could change %s", types.ExprString(subject))
	}
	if c.ParentEdgeKind() == edge.ExprStmt_X {
		r.Replace(expr, "if "+other+" {\n", expr, "\n}")
		return nil
	}
	op, test := token.LAND, other+" && "
	if o.Results[0].Code == "true" {
		op, test = token.LOR, usual+" || "
	}
	if needsParentheses(c, op) {
		r.Replace(expr, "("+test, expr, ")")
	} else {
		r.Replace(expr, test, expr)
	}
	return nil
}

// needsParentheses reports whether an expression with a logical operator needs them in the place of c.
func needsParentheses(c query.Cursor, op token.Token) bool {
	outer, ok := c.Parent().Node().(*ast.BinaryExpr)
	return query.Is[*ast.UnaryExpr](c.Parent().Node()) || (ok && outer.Op != op)
}
