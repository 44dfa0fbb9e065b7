package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
)

var allocationPerItem = &Rule{
	Name:    "allocation-per-item",
	Message: "every turn of the loop allocates an object",
	Advice:  "reuse one object, or allocate them all in one slice",
	Manual: Manual{
		Mechanism: "An allocation has a fixed cost, whatever its size. If a loop is done with an object at the end of each turn, one " +
			"object can serve all turns. If it keeps them all, one slice can hold them, at the price that any one of them keeps the rest alive.",
		Gain:          "34 times faster on 100 slices of 16 integers",
		Before:        "for _, row := range rows {\n\tsums := make([]int, len(weights))\n\tscore(row, sums)\n}",
		After:         "sums := make([]int, len(weights))\nfor _, row := range rows {\n\tclear(sums)\n\tscore(row, sums)\n}",
		RewrittenWhen: "it is a slice of the same length on every turn, and nothing refers to it after the turn.",
		WithheldWhen: []string{
			"the objects are kept: in one slice they would live and die together",
			"the length varies, or could be negative where the loop does not run",
			"it is passed to code that may keep it",
		},
	},
	find: findPerItem,
}

func findPerItem(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.UnaryExpr)(nil)) {
		e := c.Node().(ast.Expr)
		address, _ := e.(*ast.UnaryExpr)
		made := f.callTo(e, "make") != nil && is[*types.Slice](f.typeOf(e).Underlying())
		if !made && f.callTo(e, "new") == nil && (address == nil || address.Op != token.AND || !is[*ast.CompositeLit](address.X)) {
			continue
		}
		loops := loopsAround(c)
		if len(loops) == 0 {
			continue
		}
		s := &site{nodes: []ast.Node{e}, mechanism: makingObject, allocates: true}
		kind, v := f.typeLabel(f.typeOf(e)), f.holder(c)
		s.confirm = func(costs []evidence.Cost) bool {
			if pointer, ok := f.typeOf(e).(*types.Pointer); ok && f.bytesOf(pointer.Elem()) > 0 {
				return allocatesAbout(costs, f.bytesOf(pointer.Elem())) && meanAllocation(costs) < largeBuffer
			}
			size := meanAllocation(costs)
			return size > 0 && (size < largeBuffer || (v != nil && f.valueOf(e).SeemsReusable()))
		}
		if v != nil && declaredIn(v, loops[0].Node()) && f.valueOf(e).SeemsReusable() {
			s.message = fmt.Sprintf("every turn of the loop allocates %s, a %s, and is done with it by the next", v.Name(), kind)
			s.advice = fmt.Sprintf("make %s once, before the loop, and reset it on each turn", v.Name())
			s.rewrite = func(r *rewriter) error { return r.reuseSlice(c, loops[0]) }
		} else if list := f.collectedIn(c, v, loops[0]); list != "" {
			s.message = fmt.Sprintf("every element of %s is a %s with an allocation of its own", list, kind)
			s.advice = "allocate one slice for them all before the loop, and hand out its elements or parts"
			s.rewrite = refuse("the objects are kept, and in one slice any of them would keep all the others alive")
		} else {
			continue
		}
		sites = append(sites, s)
	}
	return sites
}

// collectedIn names the slice that gets the object at c on every turn of a loop whose turns can be counted beforehand.
func (f *function) collectedIn(c cursor, v *variable, loop cursor) string {
	switch loop := loop.Node().(type) {
	case *ast.ForStmt:
		if loop.Cond == nil || loop.Post == nil {
			return ""
		}
	case *ast.RangeStmt:
		if over := f.typeOf(loop.X).Underlying(); is[*types.Chan](over) || is[*types.Signature](over) {
			return ""
		}
	}
	flows := []cursor{c}
	if v != nil {
		flows = v.uses
	}
	for _, use := range flows {
		stmt, list := use.Parent(), ast.Expr(nil)
		if call := f.callTo(stmt.Node(), "append"); call != nil && use.ParentEdgeIndex() > 0 && !call.Ellipsis.IsValid() {
			stmt, list = stmt.Parent(), call.Args[0]
		} else if left, _, _ := single(stmt.Node()); is[*ast.IndexExpr](left) && use.ParentEdgeKind() == edge.AssignStmt_Rhs {
			list = left.(*ast.IndexExpr).X
		}
		if list != nil && is[*types.Slice](f.typeOf(list).Underlying()) && stmt.Parent().Parent() == loop {
			return types.ExprString(list)
		}
	}
	return ""
}

func (r *rewriter) reuseSlice(c, loop cursor) error {
	call := r.callTo(c.Node(), "make")
	if call == nil || len(call.Args) != 2 || !r.allows("go1.21") {
		return withhold("whet reuses only a slice that is made with a length, and needs Go 1.21 to clear it")
	}
	v, err := r.freshHolder(c, "slice")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(v.uses, func(use cursor) bool { return isWrite(use) || r.isAddressed(use) }) {
		return withhold("%s is also set elsewhere", v.Name())
	}
	if length := call.Args[1]; !r.cannotBeNegative(length) || r.canHoist(length, withLabels(loop).Node()) != nil {
		return withhold("its length could vary, or be negative where the loop does not run")
	}
	if err := r.reuseAcrossTurns(v, c.Parent(), loop, r.builtin("clear", call.Pos())+"("+v.Name()+")"); err != nil {
		return err
	}
	r.warn("%s is now allocated even if the loop does not get to it", v.Name())
	return r.done("reuse %s on every turn of the loop", v.Name())
}

// cannotBeNegative recognises a length, a constant, and a length plus a small constant.
func (f *function) cannotBeNegative(e ast.Expr) bool {
	if sum, ok := e.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return f.cannotBeNegative(sum.X) && f.cannotBeNegative(sum.Y)
	}
	n, constant := f.constInt(e)
	return (constant && n >= 0 && n < 1<<20) || f.callTo(e, "len") != nil
}
