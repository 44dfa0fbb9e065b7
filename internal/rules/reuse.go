package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
)

// This file has what the rewrites share that make one object serve many uses.

// freshHolder returns the variable that a := statement declares for the call's result, if the call is all
// that it evaluates and the variable's memory is only lent out.
func (r *rewriter) freshHolder(call cursor, noun string) (*variable, error) {
	v := r.holder(call)
	assign, ok := call.Parent().Node().(*ast.AssignStmt)
	if v == nil || !ok || len(assign.Rhs) != 1 || !inList(call.Parent()) || !declaredIn(v, assign) {
		return nil, withhold("the %s is not given a variable by a := statement of its own, which the rewrite needs", noun)
	}
	if err := canReuse(r.valueOf(call.Node().(ast.Expr)), "the "+noun); err != nil {
		return nil, err
	}
	if hasGoto(call) {
		return nil, withhold("the function has a goto")
	}
	if mentions(call.Node(), v.Name()) {
		return nil, withhold("the name %s has two meanings in the statement", v.Name())
	}
	return v, nil
}

// loopToLeave returns the loop around v's declaration, with its labels, if v can be declared in front of it.
func (r *rewriter) loopToLeave(v *variable, loop cursor) (ast.Node, error) {
	loop = withLabels(loop)
	if !inList(loop) || hasGoto(loop) {
		return nil, withhold("there is no place for a declaration in front of the loop")
	}
	for c := range r.Cursor.Preorder((*ast.Ident)(nil)) {
		if id := c.Node().(*ast.Ident); id.Name == v.Name() && r.info.ObjectOf(id) != v.Var && c.ParentEdgeKind() != edge.SelectorExpr_Sel {
			return nil, withhold("the name %s has another meaning in the function", v.Name())
		}
	}
	return loop.Node(), nil
}

// declarePool adds a sync.Pool whose New function has the given body.
func (r *rewriter) declarePool(body string, names ...string) string {
	if err := r.safeDuringInit(); err != nil {
		r.fail("%v", err)
	}
	result := "interface{}"
	if r.allows("go1.18") {
		result = r.builtin("any", r.Decl.Pos())
	}
	value := fmt.Sprintf("%sPool{New: func() %s {%s}}", r.pkg("sync", r.Decl.Pos()), result, body)
	return r.declare(global{value: value}, nil, names...)
}

// takeFromPool is the code that borrows a value until the function returns.
func takeFromPool(name, pool, kind string) string {
	return fmt.Sprintf("%s := %s.Get().(%s)\ndefer %[2]s.Put(%[1]s)", name, pool, kind)
}

// constantOutside returns a constant as code that means the same at package level.
func (r *rewriter) constantOutside(e ast.Expr) string {
	if has(e, r.isLocal) {
		n, _ := r.constInt(e)
		return fmt.Sprint(n)
	}
	return r.text(e)
}

// leavesOnError reports whether the statement after `v, err := call` returns if there is an error, without using v.
func (r *rewriter) leavesOnError(stmt cursor, v *variable) bool {
	next, found := stmt.NextSibling()
	if !found {
		return false
	}
	check, ok := next.Node().(*ast.IfStmt)
	if !ok || check.Init != nil || len(check.Body.List) == 0 || len(v.usesIn(check.Body)) > 0 {
		return false
	}
	test, ok := check.Cond.(*ast.BinaryExpr)
	return ok && test.Op == token.NEQ && r.same(test.X, stmt.Node().(*ast.AssignStmt).Lhs[1]) && r.info.Types[test.Y].IsNil() &&
		!slices.ContainsFunc(own[*ast.BranchStmt](next), cursor.Valid) && is[*ast.ReturnStmt](check.Body.List[len(check.Body.List)-1])
}

// canReuse checks that one piece of memory can serve all uses of a value.
func canReuse(value effects.Value, subject string) error {
	if err := value.CanReuse(); err != nil {
		return withhold("%s cannot be reused, because %v", subject, err)
	}
	return nil
}

// reuseAcrossTurns declares v in front of a loop, and puts a reset in place of its declaration.
func (r *rewriter) reuseAcrossTurns(v *variable, stmt, loop cursor, reset string) error {
	front, err := r.loopToLeave(v, loop)
	if err != nil {
		return err
	}
	if !r.meansSameAt(stmt.Node(), front.Pos()) {
		return withhold("the declaration of %s names something that is declared in the loop", v.Name())
	}
	r.before(front, r.text(stmt.Node()))
	r.replace(stmt.Node(), reset)
	return nil
}
