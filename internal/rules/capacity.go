package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// This file adds up, for missing-prealloc, the sizes of the statements that fill a slice.

// capacity bounds the items that all the statements of a fill append.
func (r *rewriter) capacity(fill *sliceFill) (bound, error) {
	items := func(n ast.Node) (int, error) {
		call := r.selfAppend(n)
		if call == nil || r.root(call.Args[0]) != fill.Var {
			return 0, nil
		}
		if call.Ellipsis.IsValid() {
			return 0, withhold("each step appends a whole slice, so the size of %s is not known beforehand", fill.Name())
		}
		return len(call.Args) - 1, nil
	}
	var loops []bound
	fewest, most := 0, 0
	for _, c := range fill.stmts {
		stmt := c
		for is[*ast.LabeledStmt](stmt.Node()) {
			stmt, _ = stmt.LastChild()
		}
		if !slices.ContainsFunc(fill.usesIn(c.Node()), isWrite) {
			continue
		}
		if is[*ast.ForStmt](stmt.Node()) || is[*ast.RangeStmt](stmt.Node()) {
			b, err := r.loopSize(stmt, items, fill.Type().Underlying().(*types.Slice).Elem())
			if err != nil {
				return b, err
			}
			late := c != fill.stmts[0] && (b.setup != "" || r.canHoist(b.uses[0], fill.stmts[0].Node()) != nil)
			if late || slices.ContainsFunc(b.uses, fill.readBy) {
				return b, withhold("the length of the loop is not known when %s gets its first item", fill.Name())
			}
			loops = append(loops, b)
			continue
		}
		low, high, err := r.count([]ast.Stmt{stmt.Node().(ast.Stmt)}, items)
		if err != nil {
			return bound{}, err
		}
		if len(own[*ast.BranchStmt](stmt)) > 0 {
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
			return sum, withhold("the size of %s is a sum with a number that could be negative", fill.Name())
		}
		terms, sum.uses = append(terms, b.text), append(sum.uses, b.uses...)
		sum.exact, sum.sparse, sum.setup = sum.exact && b.exact, sum.sparse || b.sparse, sum.setup+b.setup
	}
	if most > 0 {
		terms = append(terms, strconv.Itoa(most))
	}
	if sum.text = strings.Join(terms, "+"); most == 0 {
		sum.guard = sum.text + " > 0"
	}
	return sum, nil
}

// computableAt reports whether a size can be computed at the statement creation, and be what
// it would be at the later statement first in the same block.
func (f *function) computableAt(size bound, creation, first cursor) bool {
	start := creation.Node().Pos()
	// Nothing but plain declarations between them: no lock is taken, and no check returns early.
	adjacent := true
	for c, _ := creation.NextSibling(); c != first; c, _ = c.NextSibling() {
		_, _, op := single(c.Node())
		adjacent = adjacent && (op == token.DEFINE || is[*ast.DeclStmt](c.Node())) && f.isPure(c.Node())
	}
	// If creation sets a field, a panic in the size would come before that write instead of after it.
	left, _, op := single(creation.Node())
	visible := op == token.ASSIGN && (f.variable(left) == nil || f.variable(left).leaksAsResult(creation))
	return !slices.ContainsFunc(size.uses, func(e ast.Expr) bool {
		simple := f.variable(e) != nil && !f.same(e, left)
		if f.canHoist(e, creation.Node()) == nil {
			return !f.nothingReturns(creation, first)
		}
		return !adjacent || !f.meansSameAt(e, start) || (visible && !simple) || (op == token.ASSIGN && f.same(e, left))
	})
}

// nothingReturns reports whether no statement between two of a block leaves it. If one did, a
// path that allocated nothing would now allocate in full.
func (f *function) nothingReturns(from, to cursor) bool {
	for c, _ := from.NextSibling(); c != to; c, _ = c.NextSibling() {
		if len(own[*ast.ReturnStmt](c)) > 0 || f.jumpsOut(c) {
			return false
		}
	}
	return true
}
