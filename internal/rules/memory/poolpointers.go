package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// poolPointers puts back the pointer that Get returned. addressed is the slice whose address was put, if the pool already holds pointers.
//
//	buf := pool.Get().([]byte)      pooled := pool.Get().(*[]byte); buf := *pooled
//	pool.Put(buf)                   *pooled = buf; pool.Put(pooled)
func poolPointers(r *engine.Rewriter, put query.Cursor, addressed *query.Variable) error {
	call := put.Node().(*ast.CallExpr)
	pool := r.NamedBy(query.MethodOperand(call))
	get, made, err := soleGet(r, pool)
	if err != nil {
		return err
	}
	assertion, ok := get.Parent().Node().(*ast.TypeAssertExpr)
	if !ok || assertion.Type == nil || !types.Identical(r.TypeOf(assertion), r.TypeOf(call.Args[0])) ||
		!types.Identical(r.TypeOf(assertion), r.TypeOf(made)) {
		return engine.Withhold("New, Get and Put do not plainly agree on one type")
	}
	// The value is taken first of all in its statement, so taking it in front of that changes no order.
	value := get.Parent()
	if addressed != nil {
		value = value.Parent()
	}
	first := value
	for first.ParentEdgeKind() == edge.SliceExpr_X || first.ParentEdgeKind() == edge.ParenExpr_X {
		first = first.Parent()
	}
	taken, given := first.Parent(), put.Parent()
	_, _, op := query.Single(taken.Node())
	_, deferred := given.Node().(*ast.DeferStmt)
	if op != token.DEFINE || !query.InList(taken) || query.HasGoto(taken) ||
		(addressed != nil && !query.Is[*ast.StarExpr](value.Node())) ||
		given.Parent() != taken.Parent() || given.Node().Pos() < taken.Node().End() ||
		(!deferred && !query.Is[*ast.ExprStmt](given.Node())) {
		return engine.Withhold("the Get and the Put are not two statements of one block")
	}
	pooled, kind := r.Local("pooled", "held"), r.Text(assertion.Type)
	if addressed == nil {
		if !query.Is[*types.Slice](r.TypeOf(made).Underlying()) || r.CallTo(made, "make") == nil {
			return engine.Withhold("New does not just make a slice")
		}
		kind = "*" + kind
		r.Splice(made.Pos()-token.Pos(len("return ")), made.Pos(), "\nmade := ")
		r.Splice(made.End(), made.End(), "\nreturn &made\n")
		r.Before(given.Node(), fmt.Sprintf("*%s = %s", pooled, r.Text(call.Args[0])))
		r.Replace(call.Args[0], pooled)
	} else {
		later := addressed.UsesBetween(given.Node().End(), r.Decl.End())
		others := slices.ContainsFunc(addressed.Uses, func(use query.Cursor) bool {
			return addressed.Captured(use) || (r.IsAddressed(use) && !query.Inside(use.Node(), call))
		})
		if !query.DeclaredIn(addressed, taken.Node()) || others || (!deferred && len(later) > 0) {
			return engine.Withhold("%s is used after the Put, or shared with other code", addressed.Name())
		}
		back := fmt.Sprintf("*%s = %s\n%s(%[1]s)", pooled, addressed.Name(), r.Text(call.Fun))
		if deferred {
			back = "func() {\n" + back + "\n}()"
		}
		r.Replace(call, back)
	}
	r.Before(taken.Node(), fmt.Sprintf("%s := %s.(%s)", pooled, r.Text(get.Node()), kind))
	if value.ParentEdgeKind() != edge.SliceExpr_X {
		r.Replace(value.Node(), "*"+pooled)
	} else {
		r.Replace(value.Node(), "(*"+pooled+")")
	}
	return r.Done("put the pointer that Get returned back in %s", pool.Name())
}

// soleGet returns the Get of a pool that nothing uses but that and one Put, and what its New returns: always a new value.
func soleGet(r *engine.Rewriter, pool *types.Var) (get query.Cursor, made ast.Expr, err error) {
	shared := engine.Withhold("the pool is not private to this function and this file, and all its users have to change together")
	if pool == nil || pool.Exported() || pool.Kind() != types.PackageVar {
		return get, nil, shared
	}
	gets := slices.DeleteFunc(r.Calls(poolGet), func(c query.Cursor) bool {
		return r.NamedBy(query.MethodOperand(c.Node().(*ast.CallExpr))) != pool
	})
	if len(gets) != 1 || len(r.PackageUses(pool)) != 2 || r.MentionedOutsideBuild(pool.Name()) {
		return get, nil, shared
	}
	for n := range ast.Preorder(r.File.Syntax) {
		spec, ok := n.(*ast.ValueSpec)
		if !ok || len(spec.Names) != 1 || len(spec.Values) != 1 || r.Info.Defs[spec.Names[0]] != pool {
			continue
		}
		for n := range ast.Preorder(spec.Values[0]) {
			if fn, ok := n.(*ast.FuncLit); ok {
				made = freshResult(r, fn)
				if made != nil {
					return gets[0], made, nil
				}
				return get, nil, engine.Withhold("New does more than make a slice")
			}
		}
	}
	return get, nil, shared
}

// freshResult returns the result of a function that is `return make(...)`, or `b := make(...); return &b`.
func freshResult(r *engine.Rewriter, fn *ast.FuncLit) ast.Expr {
	body := fn.Body.List
	if len(body) == 0 || len(body) > 2 {
		return nil
	}
	ret, ok := body[len(body)-1].(*ast.ReturnStmt)
	if !ok || len(ret.Results) != 1 || ret.Results[0].Pos() != ret.Pos()+token.Pos(len("return ")) || query.Mentions(fn, "made") {
		return nil
	}
	if len(body) == 1 && r.CallTo(ret.Results[0], "make") != nil {
		return ret.Results[0]
	}
	left, right, op := query.Single(body[0])
	if address, ok := ret.Results[0].(*ast.UnaryExpr); ok && op == token.DEFINE && r.CallTo(right, "make") != nil &&
		r.Text(address) == "&"+r.Text(left) {
		return address
	}
	return nil
}
