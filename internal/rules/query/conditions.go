package query

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// IsShortCircuited reports whether c is the right operand of && or ||, which is not always worked out.
func IsShortCircuited(c Cursor) bool {
	both, ok := c.Parent().Node().(*ast.BinaryExpr)
	return ok && c.ParentEdgeKind() == edge.BinaryExpr_Y && (both.Op == token.LAND || both.Op == token.LOR)
}

// OutermostExpr returns the largest expression that c is part of.
func OutermostExpr(c Cursor) ast.Expr {
	for Is[ast.Expr](c.Parent().Node()) {
		c = c.Parent()
	}
	return c.Node().(ast.Expr)
}

var (
	oppositeEquality = map[token.Token]string{token.EQL: "!=", token.NEQ: "=="}
	oppositeOrder    = map[token.Token]string{token.LSS: ">=", token.GEQ: "<", token.GTR: "<=", token.LEQ: ">"}
)

// Negation spells the opposite of a test. The text is the test's own, or that with a call replaced by a name.
func (f *Function) Negation(test ast.Expr, text string) string {
	if not, ok := test.(*ast.UnaryExpr); ok && not.Op == token.NOT {
		return text[1:]
	}
	comparison, ok := test.(*ast.BinaryExpr)
	if !ok {
		return "!" + text
	}
	opposite := oppositeEquality[comparison.Op]
	if opposite == "" && HasInfo(f.TypeOf(comparison.X), types.IsInteger|types.IsString) { // NaN is neither below nor above
		opposite = oppositeOrder[comparison.Op]
	}
	// The operand that was not replaced shows where the operator is.
	head := f.Text(&ast.BadExpr{From: test.Pos(), To: comparison.Y.Pos()})
	tail := f.Text(&ast.BadExpr{From: comparison.X.End(), To: test.End()})
	if left, ok := strings.CutSuffix(text, tail); ok && opposite != "" {
		return left + " " + opposite + " " + f.Text(comparison.Y)
	}
	if right, ok := strings.CutPrefix(text, head); ok && opposite != "" {
		return f.Text(comparison.X) + " " + opposite + " " + right
	}
	return "!(" + text + ")"
}
