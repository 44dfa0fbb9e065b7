package engine

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/query"
)

// This file has what the rewrites share that make one object serve many uses.

// FreshHolder returns the variable that a := statement declares for the call's result, if the call is all
// that it evaluates and the variable's memory is only lent out.
func (r *Rewriter) FreshHolder(call query.Cursor, noun string) (*query.Variable, error) {
	v := r.Holder(call)
	assign, ok := call.Parent().Node().(*ast.AssignStmt)
	if v == nil || !ok || len(assign.Rhs) != 1 || !query.InList(call.Parent()) || !query.DeclaredIn(v, assign) {
		return nil, Withhold("the %s is not given a variable by a := statement of its own, which the rewrite needs", noun)
	}
	if err := CanReuse(r.ValueOf(call.Node().(ast.Expr)), "the "+noun); err != nil {
		return nil, err
	}
	if query.HasGoto(call) {
		return nil, Withhold("the function has a goto, whose jumps whet does not follow")
	}
	if query.Mentions(call.Node(), v.Name()) {
		return nil, Withhold("the name %s has two meanings in the statement", v.Name())
	}
	return v, nil
}

// LoopToLeave returns the loop around v's declaration, with its labels, if v can be declared in front of it.
func (r *Rewriter) LoopToLeave(v *query.Variable, loop query.Cursor) (ast.Node, error) {
	loop = query.WithLabels(loop)
	if !query.InList(loop) || query.HasGoto(loop) {
		return nil, Withhold("there is no place for a declaration in front of the loop")
	}
	for c := range r.Cursor.Preorder((*ast.Ident)(nil)) {
		if id := c.Node().(*ast.Ident); id.Name == v.Name() && r.Info.ObjectOf(id) != v.Var &&
			c.ParentEdgeKind() != edge.SelectorExpr_Sel {
			return nil, Withhold("the name %s has another meaning in the function", v.Name())
		}
	}
	return loop.Node(), nil
}

// DeclarePool adds a sync.Pool whose New function has the given body.
func (r *Rewriter) DeclarePool(body string, names ...string) string {
	if err := r.SafeDuringInit(); err != nil {
		r.Fail("%v", err)
	}
	result := "interface{}"
	if r.Allows("go1.18") {
		result = r.Builtin("any", r.Decl.Pos())
	}
	value := fmt.Sprintf("%sPool{New: func() %s {%s}}", r.Pkg("sync", r.Decl.Pos()), result, body)
	return r.Declare(Global{Value: value}, nil, names...)
}

// TakeFromPool returns the code that borrows a value in place of the one that a call makes. If loop is valid, the
// code goes in front of that loop, and otherwise in front of the call's statement.
//
// A deferred Put is the rule, since it runs on every path. Where that would hold the value through a long
// wait or a recursion, the value goes back right after its last use, and a path that leaves earlier drops it.
func (r *Rewriter) TakeFromPool(call query.Cursor, name, pool, kind string) (take string, loop query.Cursor, err error) {
	take, put := fmt.Sprintf("%s := %s.Get().(%s)", name, pool, kind), fmt.Sprintf("%s.Put(%s)", pool, name)
	made, start := call.Node().(ast.Expr), call.Parent()
	if loops := query.LoopsAround(call); len(loops) > 0 {
		loop = loops[len(loops)-1]
		start = loop
	}
	value := r.ValueOf(made)
	lasts := value.CanBeHeldThrough(value.From(start.Node()), made)
	if lasts == nil {
		return take + "\ndefer " + put, loop, nil
	}
	if r.putAfterLastUse(call.Parent(), made, value, put, token.NoPos) {
		return take, query.Cursor{}, nil
	}
	return "", loop, Withhold("it would stay in memory after its last use, while %v", lasts)
}

// GiveBack adds the call that ends the use of a value which a statement borrows. It is deferred, unless the statement
// is in a loop or that would hold the value through a long wait. The call comes after the uses given, also if
// the analysis does not see that they lead to the value.
func (r *Rewriter) GiveBack(stmt query.Cursor, value effects.Value, put string, uses ...query.Cursor) error {
	usedUntil := token.NoPos
	for _, use := range uses {
		usedUntil = max(usedUntil, use.Node().End())
	}
	lasts := errors.New("its loop goes on")
	if len(query.LoopsAround(stmt)) == 0 {
		lasts = value.CanBeHeldThrough(value.From(stmt.Node()), stmt.Node())
	}
	if lasts == nil {
		r.After(stmt.Node(), "defer "+put)
	} else if !r.putAfterLastUse(stmt, stmt.Node(), value, put, usedUntil) {
		return Withhold("it would stay in memory after its last use, while %v", lasts)
	}
	return nil
}

// putAfterLastUse adds a call behind the statement of the same block that last uses a value, and reports whether there is one.
func (r *Rewriter) putAfterLastUse(stmt query.Cursor, making ast.Node, value effects.Value, put string, usedUntil token.Pos) bool {
	for last, ok := stmt.NextSibling(); ok; last, ok = last.NextSibling() {
		held := value.In(&ast.BadStmt{From: stmt.Node().Pos(), To: last.Node().End()})
		if last.Node().End() < usedUntil || !value.IsUsedOnlyIn(held, making) {
			continue
		}
		if r.EndsByLeaving([]ast.Stmt{last.Node().(ast.Stmt)}) || value.CanBeHeldThrough(held, making) != nil {
			return false
		}
		r.After(last.Node(), put)
		return true
	}
	return false
}

// ConstantOutside returns a constant as code that means the same at package level.
func (r *Rewriter) ConstantOutside(e ast.Expr) string {
	if query.Has(e, r.IsLocal) {
		n, ok := r.PortableInt(e)
		if !ok {
			r.Fail("%s may have another value in another build, and cannot be named outside the function", query.ShortExpr(e))
		}
		return fmt.Sprint(n)
	}
	return r.Text(e)
}

// LeavesOnError reports whether the statement after `v, err := call` returns if there is an error, without using v.
func (r *Rewriter) LeavesOnError(stmt query.Cursor, v *query.Variable) bool {
	next, found := stmt.NextSibling()
	if !found {
		return false
	}
	check, ok := next.Node().(*ast.IfStmt)
	if !ok || check.Init != nil || len(check.Body.List) == 0 || len(v.UsesIn(check.Body)) > 0 {
		return false
	}
	test, ok := check.Cond.(*ast.BinaryExpr)
	return ok && test.Op == token.NEQ && r.Same(test.X, stmt.Node().(*ast.AssignStmt).Lhs[1]) && r.Info.Types[test.Y].IsNil() &&
		!slices.ContainsFunc(query.Own[*ast.BranchStmt](next), query.Cursor.Valid) &&
		query.Is[*ast.ReturnStmt](check.Body.List[len(check.Body.List)-1])
}

// CanReuse checks that one piece of memory can serve all uses of a value.
func CanReuse(value effects.Value, subject string) error {
	if err := value.CanReuse(); err != nil {
		return Withhold("%s cannot be reused, because %v", subject, err)
	}
	return nil
}

// ReuseAcrossTurns declares v in front of a loop, and puts a reset in place of its declaration.
func (r *Rewriter) ReuseAcrossTurns(v *query.Variable, stmt, loop query.Cursor, reset string) error {
	front, err := r.LoopToLeave(v, loop)
	if err != nil {
		return err
	}
	if !r.MeansSameAt(stmt.Node(), front.Pos()) {
		return Withhold("the declaration of %s names something that is declared in the loop", v.Name())
	}
	r.Before(front, r.Text(stmt.Node()))
	r.Replace(stmt.Node(), reset)
	return nil
}
