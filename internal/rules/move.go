package rules

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
)

// This file moves work within a function: up in front of a loop, or down to where it is needed.

// moveBeforeLoop evaluates a call once, in front of the outermost of the loops that allows it.
func (r *rewriter) moveBeforeLoop(c cursor, loops []cursor) error {
	call := c.Node().(*ast.CallExpr)
	if err := r.canHoist(call, withLabels(loops[0]).Node()); err != nil {
		return withhold("%s cannot move in front of the loop, where it would run even when no turn does: %v", shortExpr(call.Fun), err)
	}
	for i, loop := range loops {
		if r.canHoist(call, withLabels(loop).Node()) != nil {
			loops = loops[:i]
			break
		}
	}
	front, err := frontOf(loops[len(loops)-1])
	if err != nil {
		return err
	}
	results, isPair := r.typeOf(call).(*types.Tuple)
	value := r.typeOf(call)
	if isPair {
		if results.Len() != 2 || results.At(1).Type().String() != "error" || c.ParentEdgeKind() != edge.AssignStmt_Rhs || !r.errorOnlyEnds(c, front) {
			return withhold("all turns would share one error, which the loop keeps")
		}
		value = results.At(0).Type()
	}
	if !effects.Immutable(value) && r.valueOf(call).New().CanShare(call) != nil {
		return withhold("each turn gets a value of its own, and may change or keep it")
	}
	if kind := c.ParentEdgeKind(); kind == edge.ExprStmt_X || kind == edge.GoStmt_Call || kind == edge.DeferStmt_Call {
		return withhold("its result is not used")
	}
	if v := r.holder(c); v != nil && !isPair && !slices.ContainsFunc(v.uses, isWrite) && !r.shared(v) && effects.Immutable(value) && !is[*types.Array](value.Underlying()) {
		if stmt, _, alone := declaration(v.def); alone && stmt == c.Parent() {
			if _, err := r.loopToLeave(v, loops[len(loops)-1]); err == nil && r.lookup(v.Name(), front.Pos()) == nil {
				r.move(stmt.Node(), front, r.text(stmt.Node()))
				return r.done("work out %s once, before the loop", v.Name())
			}
		}
	}
	names := r.local(r.resultNames(call)...)
	if isPair {
		names += ", " + r.local(names+"Err")
	}
	r.before(front, names+" := "+r.text(call))
	r.replaceMoved(call.Pos(), call.End(), names)
	return r.done("work out %s once, before the loop", shortExpr(call))
}

// errorOnlyEnds reports whether the error of the call at c is dropped, compared with nil, or used on the way out of the loop.
func (f *function) errorOnlyEnds(c cursor, loop ast.Node) bool {
	left := c.Parent().Node().(*ast.AssignStmt).Lhs[1]
	if types.ExprString(left) == "_" {
		return true
	}
	v := f.variable(left)
	return v != nil && !f.shared(v) && !slices.ContainsFunc(v.usesIn(loop), func(use cursor) bool {
		return !isWrite(use) && !is[*ast.BinaryExpr](use.Parent().Node()) && !f.endsLoop(use, f.cursorOf(loop))
	})
}

// resultNames proposes names for the result of a call, as in lowerQuery for strings.ToLower(query).
func (f *function) resultNames(call *ast.CallExpr) []string {
	verb := lowerFirst(strings.TrimPrefix(f.calleeName(call), "To"))
	switch {
	case verb == "atoi" || strings.HasPrefix(verb, "parse"):
		verb = "parsed"
	case strings.HasPrefix(verb, "sprint"):
		verb = "formatted"
	case strings.HasPrefix(verb, "trim"):
		verb = "trimmed"
	}
	subject := "Value"
	for n := range ast.Preorder(call) {
		if id, ok := n.(*ast.Ident); ok && is[*types.Var](f.info.Uses[id]) {
			subject = upperFirst(id.Name)
		}
	}
	return []string{verb + subject}
}

// move deletes a statement, and puts code in front of another. The statement's comments go with it.
func (r *rewriter) move(stmt, to ast.Node, code string) {
	above, beside := r.remove(stmt, stmt)
	r.before(to, above+code+beside)
}

// sink moves the declaration of v down to just before a later statement.
func (r *rewriter) sink(v *variable, target cursor) error {
	stmt, value, _ := declaration(v.def)
	if err := r.analysis(value).CanSink(stmt.Node(), target.Node()); err != nil {
		return withhold("%s cannot be built later, because %v", v.Name(), err)
	}
	to, scope := target.Node().Pos(), r.info.Scopes[target.Parent().Node()]
	spec, _ := v.def.Parent().Node().(*ast.ValueSpec)
	if !r.meansSameAt(value, to) || (spec != nil && spec.Type != nil && !r.meansSameAt(spec.Type, to)) ||
		(target.Parent() != stmt.Parent() && scope != nil && scope.Lookup(v.Name()) != nil) {
		return withhold("a name in the declaration of %s means something else where it is used", v.Name())
	}
	r.move(stmt.Node(), target.Node(), r.text(stmt.Node()))
	return nil
}
