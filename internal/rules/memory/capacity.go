package memory

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file adds up, for missing-prealloc, the sizes of the statements that fill a slice.

// capacity bounds the items that all the statements of a fill append.
func capacity(r *engine.Rewriter, fill *sliceFill) (bound, error) {
	items := func(n ast.Node) (int, error) {
		call := r.SelfAppend(n)
		if call == nil || r.Root(call.Args[0]) != fill.Var {
			return 0, nil
		}
		if call.Ellipsis.IsValid() {
			return 0, engine.Withhold("each step appends a whole slice, so the size of %s is not known beforehand", fill.Name())
		}
		return len(call.Args) - 1, nil
	}
	var loops []bound
	fewest, most := 0, 0
	for _, c := range fill.stmts {
		stmt := c
		for query.Is[*ast.LabeledStmt](stmt.Node()) {
			stmt, _ = stmt.LastChild()
		}
		if !slices.ContainsFunc(fill.UsesIn(c.Node()), query.IsWrite) {
			continue
		}
		if query.Is[*ast.ForStmt](stmt.Node()) || query.Is[*ast.RangeStmt](stmt.Node()) {
			b, err := loopSize(r, stmt, items, fill.Type().Underlying().(*types.Slice).Elem())
			if err != nil {
				return b, err
			}
			late := c != fill.stmts[0] && (b.setup != "" || r.CanHoist(b.uses[0], fill.stmts[0].Node()) != nil)
			if late || slices.ContainsFunc(b.uses, fill.ReadBy) {
				return b, engine.Withhold("the length of the loop is not known when %s gets its first item", fill.Name())
			}
			loops = append(loops, b)
			continue
		}
		low, high, err := count([]ast.Stmt{stmt.Node().(ast.Stmt)}, items)
		if err != nil {
			return bound{}, err
		}
		if len(query.Own[*ast.BranchStmt](stmt)) > 0 {
			low = 0
		}
		fewest, most = fewest+low, most+high
	}
	if len(loops) == 1 && most == 0 {
		return loops[0], nil
	}
	sum := bound{exact: fewest == most}
	var terms []string
	for _, b := range loops {
		if b.signed {
			return sum, engine.Withhold("the size of %s is a sum with a number that could be negative", fill.Name())
		}
		terms, sum.uses = append(terms, b.text), append(sum.uses, b.uses...)
		sum.exact, sum.sparse, sum.setup = sum.exact && b.exact, sum.sparse || b.sparse, sum.setup+b.setup
	}
	if most > 0 {
		terms = append(terms, strconv.Itoa(most))
	}
	sum.text = strings.Join(terms, "+")
	if most == 0 {
		sum.guard = sum.text + " > 0"
	}
	return sum, nil
}

// computableAt reports whether a size can be computed at the statement creation, and be what
// it would be at the later statement first in the same block.
func computableAt(f *query.Function, size bound, creation, first query.Cursor) bool {
	start := creation.Node().Pos()
	// Nothing but plain declarations between them: no lock is taken, and no check returns early.
	adjacent := true
	for c, _ := creation.NextSibling(); c != first; c, _ = c.NextSibling() {
		_, _, op := query.Single(c.Node())
		adjacent = adjacent && (op == token.DEFINE || query.Is[*ast.DeclStmt](c.Node())) && f.IsPure(c.Node())
	}
	// If creation sets a field, a panic in the size would come before that write instead of after it.
	left, _, op := query.Single(creation.Node())
	visible := op == token.ASSIGN && (f.Variable(left) == nil || f.Variable(left).LeaksAsResult(creation))
	return !slices.ContainsFunc(size.uses, func(e ast.Expr) bool {
		simple := f.Variable(e) != nil && !f.Same(e, left)
		if f.CanHoist(e, creation.Node()) == nil {
			return !nothingReturns(f, creation, first)
		}
		return !adjacent || !f.MeansSameAt(e, start) || (visible && !simple) || (op == token.ASSIGN && f.Same(e, left))
	})
}

// nothingReturns reports whether no statement between two of a block leaves it. If one did, a
// path that allocated nothing would now allocate in full.
func nothingReturns(f *query.Function, from, to query.Cursor) bool {
	for c, _ := from.NextSibling(); c != to; c, _ = c.NextSibling() {
		if len(query.Own[*ast.ReturnStmt](c)) > 0 || f.JumpsOut(c) {
			return false
		}
	}
	return true
}
