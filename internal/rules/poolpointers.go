package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// poolPointers puts back the pointer that Get returned. addressed is the slice whose address was put, if the pool already holds pointers.
//
//	buf := pool.Get().([]byte)      pooled := pool.Get().(*[]byte); buf := *pooled
//	pool.Put(buf)                   *pooled = buf; pool.Put(pooled)
func (r *rewriter) poolPointers(put cursor, addressed *variable) error {
	call := put.Node().(*ast.CallExpr)
	pool := r.namedBy(methodOperand(call))
	get, made, err := r.soleGet(pool)
	if err != nil {
		return err
	}
	assertion, ok := get.Parent().Node().(*ast.TypeAssertExpr)
	if !ok || assertion.Type == nil || !types.Identical(r.typeOf(assertion), r.typeOf(call.Args[0])) || !types.Identical(r.typeOf(assertion), r.typeOf(made)) {
		return withhold("New, Get and Put do not plainly agree on one type")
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
	_, _, op := single(taken.Node())
	_, deferred := given.Node().(*ast.DeferStmt)
	if op != token.DEFINE || !inList(taken) || hasGoto(taken) || (addressed != nil && !is[*ast.StarExpr](value.Node())) ||
		given.Parent() != taken.Parent() || given.Node().Pos() < taken.Node().End() || (!deferred && !is[*ast.ExprStmt](given.Node())) {
		return withhold("the Get and the Put are not two statements of one block")
	}
	pooled, kind := r.local("pooled", "held"), r.text(assertion.Type)
	if addressed == nil {
		if !is[*types.Slice](r.typeOf(made).Underlying()) || r.callTo(made, "make") == nil {
			return withhold("New does not just make a slice")
		}
		kind = "*" + kind
		r.splice(made.Pos()-token.Pos(len("return ")), made.Pos(), "\nmade := ")
		r.splice(made.End(), made.End(), "\nreturn &made\n")
		r.before(given.Node(), fmt.Sprintf("*%s = %s", pooled, r.text(call.Args[0])))
		r.replace(call.Args[0], pooled)
	} else {
		later := addressed.usesBetween(given.Node().End(), r.Decl.End())
		others := slices.ContainsFunc(addressed.uses, func(use cursor) bool {
			return addressed.captured(use) || (r.isAddressed(use) && !inside(use.Node(), call))
		})
		if !declaredIn(addressed, taken.Node()) || others || (!deferred && len(later) > 0) {
			return withhold("%s is used after the Put, or shared with other code", addressed.Name())
		}
		back := fmt.Sprintf("*%s = %s\n%s(%[1]s)", pooled, addressed.Name(), r.text(call.Fun))
		if deferred {
			back = "func() {\n" + back + "\n}()"
		}
		r.replace(call, back)
	}
	r.before(taken.Node(), fmt.Sprintf("%s := %s.(%s)", pooled, r.text(get.Node()), kind))
	if value.ParentEdgeKind() != edge.SliceExpr_X {
		r.replace(value.Node(), "*"+pooled)
	} else {
		r.replace(value.Node(), "(*"+pooled+")")
	}
	return r.done("put the pointer that Get returned back in %s", pool.Name())
}

// soleGet returns the Get of a pool that nothing uses but that and one Put, and what its New returns: always a new value.
func (r *rewriter) soleGet(pool *types.Var) (get cursor, made ast.Expr, err error) {
	shared := withhold("the pool is not private to this function and this file, and all its users have to change together")
	if pool == nil || pool.Exported() || pool.Kind() != types.PackageVar {
		return get, nil, shared
	}
	gets := slices.DeleteFunc(r.calls(poolGet), func(c cursor) bool { return r.namedBy(methodOperand(c.Node().(*ast.CallExpr))) != pool })
	if len(gets) != 1 || len(r.packageUses(pool)) != 2 {
		return get, nil, shared
	}
	for n := range ast.Preorder(r.File.Syntax) {
		spec, ok := n.(*ast.ValueSpec)
		if !ok || len(spec.Names) != 1 || len(spec.Values) != 1 || r.info.Defs[spec.Names[0]] != pool {
			continue
		}
		for n := range ast.Preorder(spec.Values[0]) {
			if fn, ok := n.(*ast.FuncLit); ok {
				if made = r.freshResult(fn); made != nil {
					return gets[0], made, nil
				}
				return get, nil, withhold("New does more than make a slice")
			}
		}
	}
	return get, nil, shared
}

// freshResult returns the result of a function that is `return make(...)`, or `b := make(...); return &b`.
func (r *rewriter) freshResult(fn *ast.FuncLit) ast.Expr {
	body := fn.Body.List
	if len(body) == 0 || len(body) > 2 {
		return nil
	}
	ret, ok := body[len(body)-1].(*ast.ReturnStmt)
	if !ok || len(ret.Results) != 1 || ret.Results[0].Pos() != ret.Pos()+token.Pos(len("return ")) || mentions(fn, "made") {
		return nil
	}
	if len(body) == 1 && r.callTo(ret.Results[0], "make") != nil {
		return ret.Results[0]
	}
	left, right, op := single(body[0])
	if address, ok := ret.Results[0].(*ast.UnaryExpr); ok && op == token.DEFINE && r.callTo(right, "make") != nil && r.text(address) == "&"+r.text(left) {
		return address
	}
	return nil
}
