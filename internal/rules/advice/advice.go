// Package advice says what to try on a hot line that no rule explains.
//
// Each function is for one kind of cost. It names the call, variable or loop on the line, and returns ""
// if it finds nothing to name or if the code already does what it would ask for. Nothing here is
// proved, so none of it may decide a rewrite.
package advice

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Spot is a hot line.
type Spot struct {
	*query.Function
	line   int
	callee string // the symbol beneath the line, if there is one
}

// NewSpot returns a line of a function, whose cost lies beneath a symbol.
func NewSpot(fn *source.Func, line int, callee string) *Spot {
	return &Spot{query.NewFunction(fn), line, callee}
}

// all returns the nodes of a type beneath a root that pass a test, outermost first.
func all[T ast.Node](root ast.Node, passes func(T) bool) (found []T) {
	for n := range ast.Preorder(root) {
		if node, ok := n.(T); ok && passes(node) {
			found = append(found, node)
		}
	}
	return found
}

// onLine returns the outermost node of a type that starts on the line and passes a test.
func onLine[T ast.Node](s *Spot, passes func(T) bool) (node T, ok bool) {
	found := all(s.Decl.Body, func(n T) bool { return s.File.Line(n.Pos()) == s.line && passes(n) })
	if len(found) == 0 {
		return node, false
	}
	return found[0], true
}

func always[T ast.Node](T) bool { return true }

func (s *Spot) name() string { return s.Decl.Name.Name }

func text(e ast.Expr) string { return query.ShortExpr(e) }

func same(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }

// underlying returns the underlying type of an expression if it is a T.
func underlying[T types.Type](s *Spot, e ast.Expr) (t T, ok bool) {
	t, ok = s.TypeOf(e).Underlying().(T)
	return t, ok
}

func (s *Spot) isString(e ast.Expr) bool {
	basic, ok := underlying[*types.Basic](s, e)
	return ok && basic.Info()&types.IsString != 0
}

func (s *Spot) isMap(e ast.Expr) bool {
	_, ok := underlying[*types.Map](s, e)
	return ok
}

// isCallOf reports whether an expression calls a function or method with one of some names.
func isCallOf(e ast.Expr, names ...string) bool {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	return ok && slices.Contains(names, query.CalleeName(call))
}

// mentions reports whether the function has one of some identifiers.
func (s *Spot) mentions(names ...string) bool {
	return len(all(s.Decl, func(id *ast.Ident) bool { return slices.Contains(names, id.Name) })) > 0
}

// receiver returns what a method is called on, or nil.
func receiver(call *ast.CallExpr) ast.Expr {
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		return selector.X
	}
	return nil
}

// loop returns the innermost loop around the line, or nil.
func (s *Spot) loop() ast.Stmt {
	loops := all(s.Decl.Body, func(n ast.Stmt) bool {
		return (query.Is[*ast.ForStmt](n) || query.Is[*ast.RangeStmt](n)) && s.File.Covers(n, s.line)
	})
	if len(loops) == 0 {
		return nil
	}
	return loops[len(loops)-1]
}

func (s *Spot) theLoop() string {
	return fmt.Sprint("the loop on line ", s.File.Line(s.loop().Pos()))
}

// repeats reports whether most of the counted calls had the arguments of an earlier one.
func repeats(c *values.Call) bool {
	const fewestCalls, most = 10, 0.5
	return c != nil && c.N >= fewestCalls && c.Repeated >= most && len(c.Args) > 0
}

// OnOwnCode is for time in the function's own instructions.
func OnOwnCode(s *Spot) string {
	// A call of a small function can cost as much as its body.
	const manyCalls, fewLines = 1000, 30
	counted := s.Counted()
	isSmall := s.File.Line(s.Decl.End())-s.File.Line(s.Decl.Pos()) <= fewLines
	if counted != nil && counted.PerOp >= manyCalls && isSmall && s.loop() == nil {
		return fmt.Sprintf("%s does little in each call and is called %s: let its callers deal with a run of items in one call", s.name(), counted.Times())
	}
	if repeats(counted) && s.loop() != nil && s.Decl.Type.Results != nil && s.Decl.Recv == nil {
		return fmt.Sprintf("if the result of %s depends only on its arguments, keep it: %s of its calls repeat an earlier one's", s.name(), values.Percent(counted.Repeated))
	}
	return ""
}
