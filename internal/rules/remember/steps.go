package remember

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"
	"sync"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds the statements within a function that only compute from a few plain values: a loop that
// fills a table, or a text that is changed step by step.

// stepSites returns a site for each run of such statements. Of those that overlap, only the longest that can be remembered gets any cost.
func stepSites(f *query.Function, byType bool) (sites []*engine.Site) {
	all := stepsOf(f)
	chosen := sync.OnceValue(func() []*engine.Steps { return rememberedSteps(f, all) })
	for _, steps := range all {
		if slices.ContainsFunc(steps.Nodes(), func(n ast.Node) bool { return usesType(f, n) }) != byType {
			continue
		}
		isChosen := func() bool { return slices.Contains(chosen(), steps) && !isInRememberedSearch(f, steps.Stmts[0]) }
		s := &engine.Site{Nodes: steps.Nodes(), Mechanism: engine.Anything, Allocates: true, Lifts: true}
		onlyIf(f, s, func() bool {
			if !isChosen() {
				return false
			}
			describe(s, steps.Subject(), keysOfRest(f, &steps.Rest))
			return true
		})
		s.Rewrite = func(r *engine.Rewriter) error {
			if !isChosen() {
				return cmp.Or(checkSteps(f, steps), errCovered)
			}
			return r.RememberSteps(steps)
		}
		sites = append(sites, s)
	}
	return sites
}

// stepsOf returns the runs of statements that have plain inputs, and a loop or more than one piece of work. The longest come first.
func stepsOf(f *query.Function) (all []*engine.Steps) {
	const mostStatements, mostRuns = 10, 24
	isWorking := func(c query.Cursor) bool {
		return query.Has(c.Node(), func(n ast.Node) bool { return isWork(f, n, 0) })
	}
	for first := range f.Cursor.Preorder() {
		if !query.Is[ast.Stmt](first.Node()) || !query.InList(first) || guess.RunsOnce(f, first) || !startsSteps(f, first, isWorking(first)) {
			continue
		}
		var run []query.Cursor
		work := 0
		for c, ok := first, true; ok && len(run) < mostStatements; c, ok = c.NextSibling() {
			run = append(run, c)
			steps, err := engine.StepsOf(f, run)
			if err != nil || len(steps.Inputs) > mostKeys {
				break
			}
			if !isWorking(c) {
				continue
			}
			if work++; work > 1 || query.Is[*ast.ForStmt](c.Node()) || query.Is[*ast.RangeStmt](c.Node()) {
				steps.IsPattern = slices.ContainsFunc(steps.Nodes(), func(n ast.Node) bool { return usesRegexp(f, n) })
				all = append(all, steps)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *engine.Steps) int { return cmp.Compare(end(b)-b.Stmts[0].Pos(), end(a)-a.Stmts[0].Pos()) })
	return all[:min(len(all), mostRuns)]
}

// startsSteps reports whether a statement does work, or declares what later work may fill.
func startsSteps(f *query.Function, c query.Cursor, isWorking bool) bool {
	switch stmt := c.Node().(type) {
	case *ast.CaseClause, *ast.CommClause:
		return false
	case *ast.DeclStmt:
		return true
	case *ast.AssignStmt:
		return isWorking || f.IsConst(stmt.Rhs[0]) || !query.IsKeyType(f.TypeOf(stmt.Lhs[0]))
	}
	return isWorking
}

func end(s *engine.Steps) token.Pos { return s.Stmts[len(s.Stmts)-1].End() }

func checkSteps(f *query.Function, steps *engine.Steps) error {
	// Statements have no counts of their own. Those of the function show only whether its calls repeat.
	if err := checkKeys(keysOfRest(f, &steps.Rest), repetition{Call: f.Counted()}); err != nil {
		return err
	}
	return steps.CanRemember(f)
}

// rememberedSteps chooses runs that do not overlap each other, nor the rest of the function if that can be remembered.
func rememberedSteps(f *query.Function, all []*engine.Steps) (chosen []*engine.Steps) {
	for _, steps := range all {
		overlaps := func(other *engine.Steps) bool {
			return steps.Stmts[0].Pos() < end(other) && other.Stmts[0].Pos() < end(steps)
		}
		if !slices.ContainsFunc(chosen, overlaps) && checkSteps(f, steps) == nil && !isInRememberedRest(f, end(steps)) {
			chosen = append(chosen, steps)
		}
	}
	return chosen
}

// isInRememberedRest reports whether code that ends at a position lies in a part of the function that can be remembered, to its end.
func isInRememberedRest(f *query.Function, pos token.Pos) bool {
	rest := firstRemembered(f, restsOf(f))
	return (rest != nil && rest.Stmts[0].Pos() < pos) || isLeftToCallers(f)
}
