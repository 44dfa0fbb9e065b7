package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/optlog"
)

var BoundsCheck = &engine.Rule{
	Name:    "bounds-check",
	Message: "a tight loop checks neighbouring indexes one by one",
	Advice:  "in {loop}, take one slice of the elements that a turn needs, and index that by constants",
	Manual: engine.Manual{
		Mechanism: "Every index that the compiler cannot prove to be in range costs a comparison and a branch. That is seldom worth " +
			"a thought, so whet names it only where a hot loop calls nothing, and the compiler reports four or more checks on " +
			"neighbouring elements of one slice. Expect a small part of the loop's time back, and not all of it.",
		Gain:          "1.2 times faster on 32,000 bytes",
		Before:        "for i := 0; i < n; i += 4 {\n\tsum += b[i] ^ b[i+1] ^ b[i+2] ^ b[i+3]\n}",
		After:         "for i := 0; i < n; i += 4 {\n\tw := b[i : i+4 : len(b)]\n\tsum += w[0] ^ w[1] ^ w[2] ^ w[3]\n}",
		RewrittenWhen: "never: an earlier check changes which writes happen before a panic.",
		WithheldWhen:  []string{},
	},
	Advises:    true,
	Find:       findBoundsChecks,
	LeastShare: leastCheckedShare,
}

const (
	leastChecks       = 4
	leastCheckedShare = 0.1
	// mostNodesPerCheck keeps to loops in which the checks are a good part of the work.
	mostNodesPerCheck = 16
)

// neighbours are the indexes of one slice at constant distances from one variable.
type neighbours struct {
	list, base ast.Expr
	indexes    []ast.Node
	farthest   int64
}

func findBoundsChecks(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for loop := range f.Cursor.Preorder((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		body, size := query.LoopBlock(loop.Node()), 0
		if query.Has(body, func(n ast.Node) bool {
			size++
			return f.IsCallOrReceive(n) || query.Is[*ast.ForStmt](n) || query.Is[*ast.RangeStmt](n) || query.Is[*ast.IfStmt](n) || query.Is[*ast.CaseClause](n)
		}) {
			continue
		}
		groups := slices.DeleteFunc(neighboursIn(f, body), func(g *neighbours) bool {
			return len(g.indexes) < leastChecks || g.farthest < leastChecks-1
		})
		for _, g := range groups {
			if size <= mostNodesPerCheck*len(g.indexes)*len(groups) {
				sites = append(sites, boundsSite(f, g))
			}
		}
	}
	return sites
}

func neighboursIn(f *query.Function, body ast.Node) (groups []*neighbours) {
	for n := range ast.Preorder(body) {
		indexed, ok := n.(*ast.IndexExpr)
		if !ok || !query.Is[*types.Slice](f.TypeOf(indexed.X).Underlying()) || f.Root(indexed.X) == nil {
			continue
		}
		base, offset := indexed.Index, int64(0)
		if sum, ok := base.(*ast.BinaryExpr); ok && sum.Op == token.ADD && f.IsConst(sum.Y) {
			base = sum.X
			offset, _ = f.ConstInt(sum.Y)
		}
		if f.Variable(base) == nil {
			continue
		}
		i := slices.IndexFunc(groups, func(g *neighbours) bool { return f.Same(g.list, indexed.X) && f.Same(g.base, base) })
		if i < 0 {
			i, groups = len(groups), append(groups, &neighbours{list: indexed.X, base: base})
		}
		groups[i].indexes, groups[i].farthest = append(groups[i].indexes, indexed), max(groups[i].farthest, offset)
	}
	return groups
}

func boundsSite(f *query.Function, g *neighbours) *engine.Site {
	list, base := query.ShortExpr(g.list), query.ShortExpr(g.base)
	s := &engine.Site{
		Nodes: g.indexes, Mechanism: engine.OwnCode,
		Advice: fmt.Sprintf("take w := %s[%s : %[2]s+%d : len(%[1]s)] once per turn, and index w by constants; expect a small part of the loop's time back", list, base, g.farthest+1),
	}
	s.Confirm = func(costs []evidence.Cost) bool {
		if !engine.CpuAtLeast(leastCheckedShare)(costs) {
			return false
		}
		checks := 0
		for _, n := range g.indexes {
			bracket := n.(*ast.IndexExpr).Lbrack
			column := f.File.Token.PositionFor(bracket, false).Column
			if slices.ContainsFunc(f.Decisions(&ast.Ident{NamePos: bracket}, optlog.Bounds), func(d optlog.Decision) bool {
				return d.Column == column
			}) {
				checks++
			}
		}
		s.Message = fmt.Sprintf("each turn of a tight loop checks %d neighbouring indexes of %s one by one", checks, list)
		return checks >= leastChecks
	}
	return s
}
