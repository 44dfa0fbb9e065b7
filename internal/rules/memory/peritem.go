package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var AllocationPerItem = &engine.Rule{
	Name:    "allocation-per-item",
	Message: "every turn of the loop allocates an object",
	Advice:  "in {loop}, reuse one object, or allocate them all in one slice",
	Manual: engine.Manual{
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
			"the loop waits for long between its uses, and it is large or refers to other memory",
		},
	},
	Find: findPerItem,
}

func findPerItem(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.UnaryExpr)(nil)) {
		e := c.Node().(ast.Expr)
		address, _ := e.(*ast.UnaryExpr)
		made := f.CallTo(e, "make") != nil && query.Is[*types.Slice](f.TypeOf(e).Underlying())
		if !made && f.CallTo(e, "new") == nil &&
			(address == nil || address.Op != token.AND || !query.Is[*ast.CompositeLit](address.X)) {
			continue
		}
		loops := query.LoopsAround(c)
		if len(loops) == 0 {
			continue
		}
		s := &engine.Site{Nodes: []ast.Node{e}, Mechanism: engine.MakingObject, Allocates: true}
		kind, v := f.TypeLabel(f.TypeOf(e)), f.Holder(c)
		s.Confirm = func(costs []evidence.Cost) bool {
			if pointer, ok := f.TypeOf(e).(*types.Pointer); ok && f.BytesOf(pointer.Elem()) > 0 {
				return engine.AllocatesAbout(costs, f.BytesOf(pointer.Elem())) && engine.MeanAllocation(costs) < largeBuffer
			}
			size := engine.MeanAllocation(costs)
			return size > 0 && (size < largeBuffer || (v != nil && f.ValueOf(e).SeemsReusable()))
		}
		if v != nil && query.DeclaredIn(v, loops[0].Node()) && f.ValueOf(e).SeemsReusable() {
			s.Message = fmt.Sprintf("every turn of the loop allocates %s, a %s, and is done with it by the next", v.Name(), kind)
			s.Advice = fmt.Sprintf("make %s once, before the loop, and reset it on each turn", v.Name())
			s.Rewrite = func(r *engine.Rewriter) error { return reuseSlice(r, c, loops[0]) }
		} else if list := collectedIn(f, c, v, loops[0]); list != "" {
			s.Message = fmt.Sprintf("every element of %s is a %s with an allocation of its own", list, kind)
			s.Advice = "allocate one slice for them all before {loop}, and hand out its elements or parts"
			s.Rewrite = engine.Refuse("the objects are kept, and in one slice any of them would keep all the others alive")
		} else {
			continue
		}
		sites = append(sites, s)
	}
	return sites
}

// collectedIn names the slice that gets the object at c on every turn of a loop whose turns can be counted beforehand.
func collectedIn(f *query.Function, c query.Cursor, v *query.Variable, loop query.Cursor) string {
	switch loop := loop.Node().(type) {
	case *ast.ForStmt:
		if loop.Cond == nil || loop.Post == nil {
			return ""
		}
	case *ast.RangeStmt:
		if over := f.TypeOf(loop.X).Underlying(); query.Is[*types.Chan](over) || query.Is[*types.Signature](over) {
			return ""
		}
	}
	flows := []query.Cursor{c}
	if v != nil {
		flows = v.Uses
	}
	for _, use := range flows {
		stmt, list := use.Parent(), ast.Expr(nil)
		if call := f.CallTo(stmt.Node(), "append"); call != nil && use.ParentEdgeIndex() > 0 && !call.Ellipsis.IsValid() {
			stmt, list = stmt.Parent(), call.Args[0]
		} else if left, _, _ := query.Single(stmt.Node()); query.Is[*ast.IndexExpr](left) &&
			use.ParentEdgeKind() == edge.AssignStmt_Rhs {
			list = left.(*ast.IndexExpr).X
		}
		if list != nil && query.Is[*types.Slice](f.TypeOf(list).Underlying()) && stmt.Parent().Parent() == loop {
			return types.ExprString(list)
		}
	}
	return ""
}

func reuseSlice(r *engine.Rewriter, c, loop query.Cursor) error {
	call := r.CallTo(c.Node(), "make")
	if call == nil || len(call.Args) != 2 || !r.Allows("go1.21") {
		return engine.Withhold("whet reuses only a slice that is made with a length, and needs Go 1.21 to clear it")
	}
	v, err := r.FreshHolder(c, "slice")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(v.Uses, func(use query.Cursor) bool { return query.IsWrite(use) || r.IsAddressed(use) }) {
		return engine.Withhold("%s is also set elsewhere, so whet cannot tell which value it holds", v.Name())
	}
	if length := call.Args[1]; !cannotBeNegative(r.Function, length) || r.CanHoist(length, query.WithLabels(loop).Node()) != nil {
		return engine.Withhold("its length could vary, or be negative where the loop does not run")
	}
	if mayKeepMuch(r.Function, call) {
		if err := r.ValueOf(call).CanBeHeldThrough(r.CodeOf(loop.Node()), call); err != nil {
			return engine.Withhold("%s would stay in memory between the turns, while %v", v.Name(), err)
		}
	}
	if err := r.ReuseAcrossTurns(v, c.Parent(), loop, r.Builtin("clear", call.Pos())+"("+v.Name()+")"); err != nil {
		return err
	}
	r.Warn("%s is now allocated even if the loop does not get to it", v.Name())
	return r.Done("reuse %s on every turn of the loop", v.Name())
}

// mayKeepMuch reports whether a new slice is large, or its elements can refer to other memory. A slice of numbers
// whose length is that of another collection is about as large as what the loop keeps in any case.
func mayKeepMuch(f *query.Function, made *ast.CallExpr) bool {
	slice, ok := f.TypeOf(made).Underlying().(*types.Slice)
	if !ok || !query.HasInfo(slice.Elem(), types.IsNumeric|types.IsBoolean) {
		return true
	}
	const large = 16 << 10
	length, _ := f.ConstInt(made.Args[1])
	return length*f.BytesOf(slice.Elem()) >= large
}

// cannotBeNegative recognises a length, a constant, and a length plus a small constant.
func cannotBeNegative(f *query.Function, e ast.Expr) bool {
	if sum, ok := e.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return cannotBeNegative(f, sum.X) && cannotBeNegative(f, sum.Y)
	}
	n, constant := f.ConstInt(e)
	return (constant && n >= 0 && n < 1<<20) || f.CallTo(e, "len") != nil
}
