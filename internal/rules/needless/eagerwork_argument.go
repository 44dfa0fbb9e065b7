package needless

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file is eager-work's rewrite for a helper that does nothing unless one of its arguments says so:
//
//	must(n > 0, fmt.Sprint("size ", n))    if n <= 0 {
//	                                           must(false, fmt.Sprint("size ", n))
//	                                       }

// triggerOf returns the test without which a helper does nothing, or nil.
func triggerOf(helper *query.Function) *query.KnownCondition {
	list := helper.Decl.Body.List
	first, ok := list[0].(*ast.IfStmt)
	if !ok || first.Init != nil || first.Else != nil || helper.Decl.Type.Results.NumFields() > 0 {
		return nil
	}
	trigger := &query.KnownCondition{Test: ast.Unparen(first.Cond), Held: true}
	if len(list) > 1 {
		if len(first.Body.List) != 1 || !query.Is[*ast.ReturnStmt](first.Body.List[0]) {
			return nil
		}
		trigger.Held = false
	}
	if not, ok := trigger.Test.(*ast.UnaryExpr); ok && not.Op == token.NOT {
		trigger.Test, trigger.Held = not.X, !trigger.Held
	}
	return trigger
}

func testBeforeCall(r *engine.Rewriter, c query.Cursor, helper *query.Function) error {
	call, name, trigger := c.Node().(*ast.CallExpr), helper.Decl.Name.Name, triggerOf(helper)
	if trigger == nil || !query.Is[*ast.ExprStmt](c.Parent().Node()) || !query.InList(c.Parent()) {
		return engine.Withhold("the test is inside %s, which does something in any case", name)
	}
	tested, op := trigger.Test, token.ILLEGAL
	if comparison, ok := tested.(*ast.BinaryExpr); ok && helper.Info.Types[comparison.Y].IsNil() {
		tested, op = comparison.X, comparison.Op
	}
	signature := helper.OwnSignature()
	index := slices.Index(slices.Collect(signature.Params().Variables()), helper.Root(tested))
	if index < 0 || !query.Is[*ast.Ident](tested) || (signature.Variadic() && index == signature.Params().Len()-1) {
		return engine.Withhold("the test inside %s is of more than one argument", name)
	}
	if r.IsConst(call.Args[index]) {
		return engine.Withhold("the call is behind a test already")
	}
	// Each costly argument of the call is a site, and one test serves them all.
	key := "the call at " + strconv.Itoa(int(call.Pos()))
	if slices.Contains(r.Locals, key) {
		return nil
	}
	r.Locals = append(r.Locals, key)
	arg := call.Args[index]
	skipped := r.CodeOf(call).ExceptCalls(call).Except(arg)
	if err := skipped.CanDrop(); err != nil {
		return engine.Withhold("the arguments have to be worked out, because %v", err)
	}
	if err := skipped.Lacks(effects.Varies); err != nil {
		return engine.Withhold("the arguments cannot be worked out later, because %v", err)
	}
	// The tested argument now comes first.
	if err := r.CodeOf(arg).Preserves(skipped.Reads()); err != nil {
		return engine.Withhold("the test could change another argument: %v", err)
	}
	test := r.Text(arg)
	switch {
	case op == token.ILLEGAL:
		if !trigger.Held {
			test = r.Negation(arg, test)
		}
		r.ReplaceMoved(arg.Pos(), arg.End(), r.Builtin(strconv.FormatBool(trigger.Held), arg.Pos()))
	case !r.IsNamePath(arg) || !types.Identical(r.TypeOf(arg), helper.TypeOf(tested)):
		return engine.Withhold("the value that %s compares with nil has to be in a variable of the same type", name)
	case (op == token.EQL) == trigger.Held:
		test += " == nil"
	default:
		test += " != nil"
	}
	r.Before(c.Parent().Node(), "if "+test+" {")
	r.After(c.Parent().Node(), "}")
	return r.Done("build the arguments of %s only when it uses them", name)
}
