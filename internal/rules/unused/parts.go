package unused

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds a look-up or a call with several results that is made first as a test, and then again for its value:
//
//	if _, ok := ages[name]; ok {    if age, ok := ages[name]; ok {
//		return ages[name]               return age

var lookingUp = engine.Calling("runtime.mapaccess", "internal/runtime/maps.")

func findTestThenUse(f *query.Function) (sites []*engine.Site) {
	for c := range f.Cursor.Preorder((*ast.AssignStmt)(nil)) {
		assign := c.Node().(*ast.AssignStmt)
		if assign.Tok != token.DEFINE || len(assign.Lhs) < 2 || len(assign.Rhs) != 1 {
			continue
		}
		test := assign.Rhs[0]
		call, isCall := test.(*ast.CallExpr)
		if !query.Is[*ast.IndexExpr](test) && (!isCall || f.CalleeName(call) == "") {
			continue
		}
		var seconds []query.Cursor
		// All in the scope of the statement's variables lies in its parent.
		for other := range c.Parent().Preorder((*ast.IndexExpr)(nil), (*ast.CallExpr)(nil)) {
			isRead := !query.IsWrite(other) && other.ParentEdgeKind() != edge.ExprStmt_X && !query.IsPostponed(other)
			if other.Node().Pos() > assign.End() && isRead && query.BodyOf(other) == query.BodyOf(c) && sameCode(f, test, other.Node()) {
				seconds = append(seconds, other)
			}
		}
		if len(seconds) > 0 {
			sites = append(sites, testThenUseSite(f, c, seconds))
		}
	}
	return sites
}

func testThenUseSite(f *query.Function, stmt query.Cursor, seconds []query.Cursor) *engine.Site {
	test := stmt.Node().(*ast.AssignStmt).Rhs[0]
	mechanism, text := working(f, test), query.ShortExpr(test)
	if query.Is[*ast.IndexExpr](test) {
		mechanism = engine.Either(mechanism, lookingUp)
	}
	return &engine.Site{
		Nodes: nodesOf(seconds), Mechanism: mechanism, Lifts: true,
		Confirm: func(costs []evidence.Cost) bool {
			repeats := slices.DeleteFunc(slices.Clone(seconds), func(c query.Cursor) bool { return !seemsRepeated(f, test, c.Node().(ast.Expr)) })
			return engine.CpuAtLeast(leastShare)(costsOn(f, costs, repeats))
		},
		Message: text + " is worked out once as a test, and again for its value",
		Advice:  fmt.Sprintf("keep the results on line %d", f.File.Line(test.Pos())),
		Facts:   []string{fmt.Sprintf("Line %d has worked it out already.", f.File.Line(test.Pos()))},
		Rewrite: func(r *engine.Rewriter) error { return keepResults(r, stmt, seconds) },
	}
}

// wantedResults returns the indexes of the results that the expression at c is there for, or nil if it passes them all on.
func wantedResults(f *query.Function, c query.Cursor) (indexes []int) {
	if !query.Is[*types.Tuple](f.TypeOf(c.Node().(ast.Expr))) {
		return []int{0}
	}
	if assign, ok := c.Parent().Node().(*ast.AssignStmt); ok {
		for i, left := range assign.Lhs {
			if types.ExprString(left) != "_" {
				indexes = append(indexes, i)
			}
		}
	}
	return indexes
}

// canKeepResult checks that one result of the statement at stmt can stand in for that of an equal expression.
func canKeepResult(f *query.Function, stmt, second query.Cursor, index int) error {
	assign := stmt.Node().(*ast.AssignStmt)
	t := f.TypeOf(assign.Rhs[0]).(*types.Tuple).At(index).Type()
	if query.Is[*ast.CallExpr](assign.Rhs[0]) && !effects.Interchangeable(t) {
		return fmt.Errorf("each call makes a %s of its own", f.TypeLabel(t))
	}
	if types.ExprString(assign.Lhs[index]) == "_" {
		return nil
	}
	v := f.Variable(assign.Lhs[index])
	if v == nil || !types.Identical(v.Type(), types.Default(t)) || !stillHolds(f, v, assign, second) {
		return fmt.Errorf("%s may hold something else by line %d", assign.Lhs[index], f.File.Line(second.Node().Pos()))
	}
	return nil
}

func keepResults(r *engine.Rewriter, stmt query.Cursor, seconds []query.Cursor) error {
	assign := stmt.Node().(*ast.AssignStmt)
	test := assign.Rhs[0]
	var refusal error
	seconds = slices.DeleteFunc(slices.Clone(seconds), func(second query.Cursor) bool {
		err := r.Analysis(test).SameInputs(test, second.Node().(ast.Expr))
		err = cmp.Or(err, r.Analysis(test).Between(test, second.Node()).EndsSoon())
		for _, index := range wantedResults(r.Function, second) {
			err = cmp.Or(err, canKeepResult(r.Function, stmt, second, index))
		}
		if len(wantedResults(r.Function, second)) == 0 || query.HasGoto(stmt) {
			err = cmp.Or(err, fmt.Errorf("line %d has no place for them", r.File.Line(second.Node().Pos())))
		}
		refusal = cmp.Or(refusal, err)
		return err != nil
	})
	if len(seconds) == 0 {
		return engine.Withhold("the first results cannot serve again, because %v", refusal)
	}
	names := map[int]string{}
	for _, second := range seconds {
		var targets, values []string
		for _, index := range wantedResults(r.Function, second) {
			if names[index] == "" {
				names[index] = nameResult(r, assign, index)
			}
			values = append(values, names[index])
			if later, ok := second.Parent().Node().(*ast.AssignStmt); ok && query.Is[*types.Tuple](r.TypeOf(second.Node().(ast.Expr))) {
				targets = append(targets, r.Text(later.Lhs[index]))
			}
		}
		if later, _ := second.Parent().Node().(*ast.AssignStmt); len(targets) > 0 {
			r.Replace(later, strings.Join(targets, ", ")+" "+later.Tok.String()+" "+strings.Join(values, ", "))
		} else {
			r.Replace(second.Node(), values[0])
		}
	}
	return r.Done("work out %s once", query.ShortExpr(test))
}

// nameResult returns the variable for one result of an assignment, and gives it one in place of a blank.
func nameResult(r *engine.Rewriter, assign *ast.AssignStmt, index int) string {
	name := types.ExprString(assign.Lhs[index])
	if name != "_" {
		return name
	}
	choices := []string{"entry", "value"}
	if call, ok := assign.Rhs[0].(*ast.CallExpr); ok {
		choices = r.ResultNames(call)
	}
	name = r.Local(choices...)
	r.Replace(assign.Lhs[index], name)
	return name
}
