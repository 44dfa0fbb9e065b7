package guarded

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/partial"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file answers for an ASCII character without a search.

func isCharacter(t types.Type) bool {
	basic, ok := t.(*types.Basic)
	return ok && (basic.Name() == "rune" || basic.Name() == "byte")
}

func characterSites(f *query.Function) []*engine.Site {
	sites := characterFunctionSites(f)
	if len(sites) > 0 && f.Counted() != nil {
		return sites // it skips the calls too
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		if s := characterCallSite(f, c); s != nil {
			sites = append(sites, s)
		}
	}
	return sites
}

func characterFunctionSites(f *query.Function) []*engine.Site {
	for _, s := range parameters(f) {
		if !isCharacter(f.TypeOf(s.expr)) || f.OwnSignature().Results().Len() == 0 {
			continue
		}
		prove := func() (*guard, error) { return characterGuard(f, s) }
		if s.counts == nil {
			return []*engine.Site{uncounted(f.Decl.Body, prove)}
		}
		if s.counts.ASCII < usualShare {
			continue
		}
		if g, err := prove(); err == nil {
			return []*engine.Site{g.site(f, fmt.Sprintf("%s searches for %s, which is mostly ASCII", f.Decl.Name.Name, s.name()),
				"let {function} answer for the ASCII characters first, by their ranges",
				fmt.Sprintf("%s, and %s is ASCII %s of the time.", calledFact(f), s.name(), values.Percent(s.counts.ASCII)))}
		}
	}
	return nil
}

func characterGuard(f *query.Function, s subject) (*guard, error) {
	const mostCases = 3
	var outcomes []*partial.Outcome
	assumed, err := withFlags(f, s, func(q partial.Question) (err error) {
		outcomes, err = q.IfASCII()
		return err
	})
	if err != nil {
		return nil, engine.Withhold("whet cannot tell what %s returns for an ASCII letter, because %v", f.Decl.Name.Name, err)
	}
	if !outcomes[0].IsCostly() {
		return nil, errCheap
	}
	var cases []*partial.Outcome
	var tests []string
	covered := partial.ByteSet{}
	slices.SortStableFunc(outcomes[1:], func(a, b *partial.Outcome) int { return partial.Commonness(b.Bytes) - partial.Commonness(a.Bytes) })
	for i, o := range outcomes {
		bytes := o.Bytes
		// What is left of a range needs no more than that range's test.
		if together := bytes.Or(covered); together.And(printable) == printable {
			bytes = together
		}
		test, ok := insideTest(s.name(), bytes)
		if !ok && i == 0 {
			return nil, engine.Withhold("the characters that have the result of a letter are too scattered for a short test")
		}
		if ok && len(cases) < mostCases && isWorthACase(o.Bytes) {
			cases, tests = append(cases, o), append(tests, test)
			if bytes == o.Bytes {
				covered = covered.Or(testedPart(bytes))
			}
		}
	}
	if len(cases) == 0 {
		return nil, engine.Withhold("few ASCII characters have the same result")
	}
	return &guard{outcomes[0].Visited, func(r *engine.Rewriter) error {
		pos := s.position(f)
		needs, code := strings.TrimSuffix(notNil(cases...)+strings.TrimPrefix(assumed.tests(), " && "), " && "), "switch {\n"
		for i, o := range cases {
			code += fmt.Sprintf("case %s:\n%s\n", tests[i], returnStatement(r, o, pos))
		}
		code += "}"
		if len(cases) == 1 {
			test := tests[0]
			if needs != "" && !strings.Contains(test, "||") {
				test, needs = needs+" && "+test, ""
			}
			code = fmt.Sprintf("if %s {\n%s\n}", test, returnStatement(r, cases[0], pos))
		}
		if needs != "" {
			code = fmt.Sprintf("if %s {\n%s\n}", needs, code)
		}
		s.insert(r, "// Most characters are ASCII, and need no search.\n"+code)
		return r.Done("answer at once if %s is ASCII", s.name())
	}}, nil
}

// isWorthACase reports whether a set has at least as much of ordinary text as the signs of ASCII do.
func isWorthACase(set partial.ByteSet) bool {
	const least = 20
	return partial.Commonness(set.And(printable)) >= least
}

// characterCallSite is for a test of a character, such as a search in a table, that has one answer for ASCII.
func characterCallSite(f *query.Function, call query.Cursor) *engine.Site {
	expr := call.Node().(*ast.CallExpr)
	c, ok := skippable(f, call)
	i := slices.IndexFunc(expr.Args, func(arg ast.Expr) bool { return f.Variable(arg) != nil && isCharacter(f.TypeOf(arg)) })
	if !ok || i < 0 || c.ParentEdgeKind() == edge.ExprStmt_X || isTestedBefore(f, c) {
		return nil
	}
	name, counts := types.ExprString(expr.Args[i]), argumentCounts(f, expr, i)
	prove := func() (*guard, error) { return characterCallGuard(f, c, expr.Args[i]) }
	if f.Counted() == nil {
		return uncounted(expr, prove)
	}
	if counts == nil || counts.ASCII < usualShare {
		return nil
	}
	g, err := prove()
	if err != nil {
		return nil
	}
	callee := query.ShortExpr(expr.Fun)
	site := g.site(f, fmt.Sprintf("%s searches for %s, which is mostly ASCII", callee, name), fmt.Sprintf("call %s only if %s is not ASCII", callee, name),
		fmt.Sprintf("At this call of %s, %s is ASCII %s of the time.", callee, name, values.Percent(counts.ASCII)))
	site.Nodes, site.Mechanism, site.Allocates = []ast.Node{expr}, engine.Enters(f.CalleeName(expr)), false
	return site
}

func characterCallGuard(f *query.Function, c query.Cursor, character ast.Expr) (*guard, error) {
	name := types.ExprString(character)
	outcomes, err := partial.Question{Func: f.Func, Subject: character, Expr: c.Node().(ast.Expr)}.IfASCII()
	switch {
	case err != nil:
		return nil, engine.Withhold("whet cannot tell the answer for an ASCII letter, because %v", err)
	case outcomes[0].Bytes.And(printable) != printable:
		return nil, engine.Withhold("the answer differs among the printable characters of ASCII")
	case !outcomes[0].IsCostly():
		return nil, errCheap
	}
	return &guard{outcomes[0].Visited, func(r *engine.Rewriter) error {
		inside, outside := fmt.Sprintf("' ' <= %[1]s && %[1]s <= '~'", name), fmt.Sprintf("(%[1]s < ' ' || %[1]s > '~')", name)
		if err := skipCondition(r, c, character, outcomes[0], inside, outside); err != nil {
			return err
		}
		return r.Done("answer at once if %s is ASCII", name)
	}}, nil
}
