package remember

import (
	"cmp"
	"go/ast"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds the loops that search the description of a type, such as for the field that has a tag.

func searchSites(f *query.Function) (sites []*engine.Site) {
	for _, search := range searchesOf(f) {
		s := &engine.Site{Nodes: search.Tests(), Mechanism: engine.Anything, Allocates: true, Lifts: true}
		onlyIf(f, s, func() bool {
			describe(s, "the search", keysOfRest(f, &search.Rest))
			return checkSearch(f, search) == nil
		})
		s.Rewrite = func(r *engine.Rewriter) error {
			if err := checkSearch(f, search); err != nil {
				return err
			}
			return r.RememberSearch(search)
		}
		sites = append(sites, s)
	}
	return sites
}

func searchesOf(f *query.Function) (searches []*engine.Search) {
	isType := func(in engine.Input) bool { return query.IsReflectType(in.Type()) }
	for c := range f.Cursor.Preorder((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)) {
		if search := engine.SearchOf(f, c); search != nil && slices.ContainsFunc(search.Inputs, isType) && !guess.RunsOnce(f, c) {
			searches = append(searches, search)
		}
	}
	return searches
}

func checkSearch(f *query.Function, search *engine.Search) error {
	if err := cmp.Or(checkKeys(keysOfRest(f, &search.Rest), repetition{Call: f.Counted()}), search.CanRemember(f)); err != nil {
		return err
	}
	covers := func(steps *engine.Steps) bool {
		return steps.Stmts[0].Pos() <= search.Loop.Pos() && search.Loop.End() <= end(steps)
	}
	if isInRememberedRest(f, search.Loop.End()) || slices.ContainsFunc(rememberedSteps(f, stepsOf(f)), covers) {
		return errCovered
	}
	return nil
}

// isInRememberedSearch reports whether some code is among the tests of a search that can be remembered, and so will seldom run.
func isInRememberedSearch(f *query.Function, n ast.Node) bool {
	return slices.ContainsFunc(searchesOf(f), func(search *engine.Search) bool {
		return slices.ContainsFunc(search.Tests(), func(test ast.Node) bool { return query.Inside(n, test) }) && checkSearch(f, search) == nil
	})
}
