package guarded

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file skips a loop that mostly has no turn together with the statements that prepare for it, in a function that has other work too.

// mostPreparations is how many statements before a loop are looked at, and mostSkipped how many are skipped in all.
const (
	mostPreparations = 4
	mostSkipped      = 10
)

func emptyLoopSites(f *query.Function) (sites []*engine.Site) {
	covered := token.NoPos
	for c := range f.Cursor.Preorder((*ast.RangeStmt)(nil)) {
		loop := c.Node().(*ast.RangeStmt)
		if loop.Pos() < covered || !query.InList(c) || !isFieldChain(f, loop.X) || !canBeEmpty(f.TypeOf(loop.X)) || query.HasGoto(c) {
			continue
		}
		prove, counts := func() (*guard, error) { return emptyLoopGuard(f, c) }, f.CountedLoop(loop)
		if f.Counted() == nil {
			sites = append(sites, uncounted(loop, prove))
		}
		if counts == nil || counts.Empty < oftenShare {
			continue
		}
		if g, err := prove(); err == nil {
			name := query.ShortExpr(loop.X)
			covered = slices.Max(g.visited)
			sites = append(sites, g.site(f, fmt.Sprintf("%s sets up for a loop over %s, which is mostly empty", f.Decl.Name.Name, name),
				fmt.Sprintf("do that only if %s is not empty", name),
				fmt.Sprintf("The loop over %s starts %s, and has nothing to do %s of the time.", name, counts.Times(), values.Percent(counts.Empty))))
		}
	}
	return sites
}

// withUsers returns the statements from first to loop, and on to the last that uses what any of them declares.
// It returns nil if they cannot be put in a block of their own.
func withUsers(f *query.Function, first, loop query.Cursor) (stmts []ast.Stmt) {
	end := loop.Node().End()
	for c, ok := first, true; ok && c.Node().Pos() < end; c, ok = c.NextSibling() {
		if len(stmts) == mostSkipped || f.JumpsOut(c) || query.Is[*ast.LabeledStmt](c.Node()) {
			return nil
		}
		stmts = append(stmts, c.Node().(ast.Stmt))
		for id := range c.Preorder((*ast.Ident)(nil)) {
			if declared := f.Info.Defs[id.Node().(*ast.Ident)]; declared != nil {
				if _, uses := f.References(declared); len(uses) > 0 {
					end = max(end, uses[len(uses)-1].Node().End())
				}
			}
		}
	}
	return stmts
}

// redeclares reports whether a statement has a := that assigns to an older variable, which in a new block it would hide.
func redeclares(f *query.Function, stmt ast.Stmt) bool {
	assign, ok := stmt.(*ast.AssignStmt)
	return ok && assign.Tok == token.DEFINE && slices.ContainsFunc(assign.Lhs, func(e ast.Expr) bool { return f.Info.Uses[e.(*ast.Ident)] != nil })
}

// isGuarded reports whether a loop is directly in an if statement that tests its length.
func isGuarded(f *query.Function, loop query.Cursor) bool {
	around, ok := loop.Parent().Parent().Node().(*ast.IfStmt)
	return ok && query.Has(around.Cond, func(n ast.Node) bool {
		tested, ok := n.(ast.Expr)
		return ok && f.Same(tested, loop.Node().(*ast.RangeStmt).X)
	})
}

func emptyLoopGuard(f *query.Function, loop query.Cursor) (*guard, error) {
	over := loop.Node().(*ast.RangeStmt).X
	var best *partial.Outcome
	var skipped []ast.Stmt
	first, ok := loop.PrevSibling()
	for n := 0; ok && n < mostPreparations && !isGuarded(f, loop); n++ {
		// With no branch before the loop, the old code is sure to read what the guard reads.
		if !query.Is[*ast.AssignStmt](first.Node()) && !query.Is[*ast.DeclStmt](first.Node()) || !f.MeansSameAt(over, first.Node().Pos()) {
			break
		}
		stmts := withUsers(f, first, loop)
		if stmts != nil && !slices.ContainsFunc(stmts, func(stmt ast.Stmt) bool { return redeclares(f, stmt) }) {
			o, err := partial.Question{Func: f.Func, Subject: over, Stmts: stmts}.IfEmpty()
			if err == nil && o.IsCostly() && (best == nil || o.Work > best.Work) {
				best, skipped = o, stmts
			}
		}
		first, ok = first.PrevSibling()
	}
	if best == nil {
		return nil, engine.Withhold("no costly statements around the loop serve only its turns")
	}
	return &guard{best.Visited, func(r *engine.Rewriter) error {
		r.Before(skipped[0], "if "+emptyTest(r, over, false, skipped[0].Pos())+" {")
		r.After(skipped[len(skipped)-1], "}")
		return r.Done("skip the work for %s if that is empty", query.ShortExpr(over))
	}}, nil
}
