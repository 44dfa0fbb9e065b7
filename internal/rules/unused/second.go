package unused

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds a call that works out again what an earlier one in the function has.

// repetition is a call, and the later ones that are spelled alike and seem to get the same result.
type repetition struct {
	first   query.Cursor
	seconds []query.Cursor
}

func callAt(c query.Cursor) *ast.CallExpr { return c.Node().(*ast.CallExpr) }

func findSecondCalls(f *query.Function) (sites []*engine.Site) {
	var groups [][]query.Cursor
	byText := map[string][]int{}
	f.Cursor.Inspect([]ast.Node{(*ast.CallExpr)(nil)}, func(c query.Cursor) bool {
		if s := matchThenFind(f, c); s != nil {
			sites = append(sites, s)
		}
		if !yieldsOneValue(f, c) {
			return true
		}
		text := strings.Join(strings.Fields(f.Text(c.Node())), "")
		for _, i := range byText[text] {
			if query.BodyOf(groups[i][0]) == query.BodyOf(c) && sameCode(f, groups[i][0].Node(), c.Node()) {
				groups[i] = append(groups[i], c)
				return true
			}
		}
		byText[text], groups = append(byText[text], len(groups)), append(groups, []query.Cursor{c})
		return true
	})
	for i, calls := range groups {
		// A call that is repeated only as part of a larger one goes with that.
		isPart := slices.ContainsFunc(groups[:i], func(outer []query.Cursor) bool {
			return len(outer) == len(calls) && query.Inside(calls[0].Node(), outer[0].Node())
		})
		if len(calls) > 1 && !isPart {
			sites = append(sites, secondCallSite(f, calls))
		}
	}
	return sites
}

// yieldsOneValue reports whether the call at c runs a known function for its one result, and is more than a getter.
func yieldsOneValue(f *query.Function, c query.Cursor) bool {
	call := callAt(c)
	if f.CalleeName(call) == "" || query.Is[*types.Tuple](f.TypeOf(call)) || c.ParentEdgeKind() == edge.ExprStmt_X || query.IsPostponed(c) {
		return false
	}
	if query.Has(call, func(n ast.Node) bool { return query.Is[*ast.FuncLit](n) }) {
		return false
	}
	helper := f.CalledBy(call)
	if helper == nil {
		return !strings.HasPrefix(f.Callee(call), "(reflect.Value).")
	}
	return len(helper.Decl.Body.List) > 2 || query.Has(helper.Decl.Body, func(n ast.Node) bool {
		e, ok := n.(ast.Expr)
		return (ok && isCostly(helper, e)) || query.Is[*ast.ForStmt](n) || query.Is[*ast.RangeStmt](n)
	})
}

// sameCode reports whether two expressions are spelled alike, and their names mean the same.
func sameCode(f *query.Function, a, b ast.Node) bool {
	spell := func(root ast.Node) (parts []any) {
		for n := range ast.Preorder(root) {
			switch n := n.(type) {
			case *ast.Ident:
				parts = append(parts, f.Info.Uses[n])
			case *ast.BasicLit:
				parts = append(parts, n.Value)
			}
		}
		return parts
	}
	return types.ExprString(a.(ast.Expr)) == types.ExprString(b.(ast.Expr)) && slices.Equal(spell(a), spell(b))
}

// seemsRepeated reports whether a later call is likely to find the inputs of an earlier one. It trusts code that whet cannot see.
func seemsRepeated(f *query.Function, first, second ast.Expr) bool {
	analysis := f.Analysis(first)
	return analysis.Precedes(first, second) && guess.OnlyComputes(f, first) && f.CodeOf(first).LacksSeen(effects.Varies) == nil &&
		analysis.Between(first, second).Except(second).PreservesSeen(f.CodeOf(first).Reads()) == nil
}

// repetitionsAmong pairs each call with the earliest one that it repeats.
func repetitionsAmong(f *query.Function, calls []query.Cursor) (all []*repetition) {
	if !effects.SeemsImmutable(f.TypeOf(callAt(calls[0]))) {
		calls = slices.DeleteFunc(slices.Clone(calls), func(c query.Cursor) bool { return !f.ValueOf(callAt(c)).SeemsOnlyRead(c.Node()) })
	}
	for _, c := range calls {
		if i := slices.IndexFunc(all, func(r *repetition) bool { return seemsRepeated(f, callAt(r.first), callAt(c)) }); i >= 0 {
			all[i].seconds = append(all[i].seconds, c)
		} else {
			all = append(all, &repetition{first: c})
		}
	}
	return slices.DeleteFunc(all, func(r *repetition) bool { return len(r.seconds) == 0 })
}

// working matches the cost of the calls in an expression.
func working(f *query.Function, e ast.Expr) engine.Mechanism {
	var parts []engine.Mechanism
	for n := range ast.Preorder(e) {
		if inner, ok := n.(*ast.CallExpr); ok && f.CalleeName(inner) != "" {
			parts = append(parts, engine.Enters(f.CalleeName(inner)))
		}
	}
	return engine.Either(parts...)
}

func secondCallSite(f *query.Function, calls []query.Cursor) *engine.Site {
	var repetitions []*repetition
	isRepeated := lazily(f, func() bool {
		repetitions = repetitionsAmong(f, calls)
		return len(repetitions) > 0
	})
	text, isWork := query.ShortExpr(callAt(calls[0])), working(f, callAt(calls[0]))
	s := &engine.Site{
		Nodes: nodesOf(calls[1:]), Lifts: true,
		Mechanism: func(beneath []stack.Frame) bool { return isWork(beneath) && isRepeated() },
		Message:   text + " is worked out again, from the same inputs",
		Advice:    "keep the first result of {code} in a variable",
	}
	s.Confirm = func(costs []evidence.Cost) bool {
		var seconds []query.Cursor
		s.Facts = nil
		for _, each := range repetitions {
			seconds = append(seconds, each.seconds...)
			if len(costsOn(f, costs, each.seconds)) > 0 {
				s.Facts = append(s.Facts, fmt.Sprintf("Line %d has worked it out by the time that line %d does.",
					f.File.Line(each.first.Node().Pos()), f.File.Line(each.seconds[0].Node().Pos())))
			}
		}
		return engine.CpuAtLeast(leastShare)(costsOn(f, costs, seconds))
	}
	s.Rewrite = func(r *engine.Rewriter) error {
		if !isRepeated() {
			return engine.Withhold("the calls of %s need not get the same result", text)
		}
		var refusal error
		mended := false
		for _, each := range repetitions {
			err := each.reuse(r)
			refusal, mended = cmp.Or(refusal, err), mended || err == nil
		}
		if !mended {
			return refusal
		}
		return r.Done("work out %s once", text)
	}
	return s
}

// canReuse checks that the result of the first call can stand in for that of a later one.
func canReuse(f *query.Function, first, second *ast.CallExpr) error {
	analysis, t := f.Analysis(first), f.TypeOf(first)
	if err := analysis.SameInputs(first, second); err != nil {
		return err
	}
	if !analysis.IsInterchangeable(first, t) {
		if err := analysis.CanServeTwice(first, second); err != nil {
			return err
		}
	}
	if query.HasInfo(t, types.IsBoolean|types.IsNumeric) {
		return nil
	}
	if err := analysis.Between(first, second).EndsSoon(); err != nil {
		return fmt.Errorf("it would stay in memory while %w", err)
	}
	return nil
}

// reuse makes no edit if it fails.
func (p *repetition) reuse(r *engine.Rewriter) error {
	first := callAt(p.first)
	var refusal error
	seconds := slices.DeleteFunc(slices.Clone(p.seconds), func(c query.Cursor) bool {
		err := canReuse(r.Function, first, callAt(c))
		refusal = cmp.Or(refusal, err)
		return err != nil
	})
	if len(seconds) == 0 {
		return engine.Withhold("the first result cannot serve again, because %v", refusal)
	}
	name := holderFor(r.Function, p.first, seconds)
	if name == "" {
		place, err := engine.PlaceFor(r.Function, p.first, seconds)
		if err != nil {
			return err
		}
		name = r.Local(r.ResultNames(first)...)
		place.Declare(r, name+" := "+r.Text(first), name)
	}
	for _, c := range seconds {
		if left, _, op := query.Single(c.Parent().Node()); op == token.ASSIGN && types.ExprString(left) == name && query.InList(c.Parent()) {
			r.Remove(c.Parent().Node(), c.Parent().Node())
		} else {
			r.ReplaceMoved(c.Node().Pos(), c.Node().End(), name)
		}
	}
	return nil
}

// holderFor returns the variable that takes the result of the first call, if it still has that at each later one.
func holderFor(f *query.Function, first query.Cursor, seconds []query.Cursor) string {
	if assign, ok := first.Parent().Node().(*ast.AssignStmt); ok && assign.Tok != token.ASSIGN && assign.Tok != token.DEFINE {
		return ""
	}
	v := f.Holder(first)
	if v == nil || !types.Identical(v.Type(), f.TypeOf(callAt(first))) {
		return ""
	}
	if slices.ContainsFunc(seconds, func(second query.Cursor) bool { return !stillHolds(f, v, first.Parent().Node(), second) }) {
		return ""
	}
	return v.Name()
}

// stillHolds reports whether a variable can be named at c, and has there what a statement that always runs before gave it.
func stillHolds(f *query.Function, v *query.Variable, set ast.Node, c query.Cursor) bool {
	if !f.Private(v) || query.HasGoto(c) || f.Lookup(v.Name(), c.Node().Pos()) != v.Var {
		return false
	}
	// The test and the step of a loop are written before its body, and run after it.
	if loops := query.LoopsAround(f.CursorOf(set)); len(loops) > 0 && !query.Inside(set, query.LoopBlock(loops[0].Node())) {
		return false
	}
	end := query.WholeExpr(c).Pos()
	for _, loop := range query.LoopsAround(c) {
		if !query.Inside(set, query.LoopBlock(loop.Node())) {
			end = max(end, loop.Node().End())
		}
	}
	return end >= set.End() && !slices.ContainsFunc(v.UsesBetween(set.End(), end), f.IsWrittenInPlace)
}

// finders are the methods of a Regexp that return nil just if nothing matches.
var finders = regexp.MustCompile(`^\(\*regexp\.Regexp\)\.Find(All(String)?|(All)?(String)?(Index|Submatch|SubmatchIndex))$`)

// matchThenFind recognises a search by a pattern that has just been matched against the same text.
func matchThenFind(f *query.Function, c query.Cursor) *engine.Site {
	find := callAt(c)
	if !finders.MatchString(f.Callee(find)) {
		return nil
	}
	if strings.Contains(f.Callee(find), "All") {
		if limit, ok := f.PortableInt(find.Args[len(find.Args)-1]); !ok || limit == 0 {
			return nil
		}
	} else if len(find.Args) != 1 {
		return nil
	}
	for _, known := range f.ConditionsAt(c) {
		match := f.CallTo(known.Test, "(*regexp.Regexp).MatchString", "(*regexp.Regexp).Match")
		if match == nil || !known.Held || len(match.Args) != 1 || !sameCode(f, query.MethodOperand(match), query.MethodOperand(find)) {
			continue
		}
		// On each turn of a loop that only the search is in, it has to make a list of its own.
		first := f.CursorOf(match)
		if query.BodyOf(first) != query.BodyOf(c) || len(query.LoopsAround(first)) != len(query.LoopsAround(c)) || !searchesSameText(f, match, find) {
			continue
		}
		pattern := f.Brief(query.MethodOperand(find), "the pattern")
		return &engine.Site{
			Nodes: []ast.Node{find}, Mechanism: engine.Enters(f.CalleeName(find)),
			Confirm: func(costs []evidence.Cost) bool {
				return engine.CpuAtLeast(leastShare)(costs) && seemsRepeated(f, match, find)
			},
			Message: pattern + " runs twice over the same text: once to match, and once to find",
			Advice:  fmt.Sprintf("call only %s, which returns nil if nothing matches", f.CalleeName(find)),
			Facts:   []string{fmt.Sprintf("Line %d has matched it already.", f.File.Line(match.Pos()))},
			Rewrite: func(r *engine.Rewriter) error { return findOnce(r, first, c) },
		}
	}
	return nil
}

func searchesSameText(f *query.Function, match, find *ast.CallExpr) bool {
	text := func(e ast.Expr) ast.Expr {
		if operand, from, to := f.TextConversion(e); from == query.AsString && to == query.AsBytes {
			return operand
		}
		return e
	}
	return sameCode(f, text(match.Args[0]), text(find.Args[0]))
}

func findOnce(r *engine.Rewriter, first, second query.Cursor) error {
	match, find := callAt(first), callAt(second)
	if err := r.Analysis(match).SameInputs(match, find); err != nil {
		return engine.Withhold("the search need not find what was matched, because %v", err)
	}
	if err := r.Analysis(match).Between(match, find).EndsSoon(); err != nil {
		return engine.Withhold("what is found would stay in memory while %v", err)
	}
	if !r.MeansSameAt(find, match.Pos()) {
		return engine.Withhold("a name in the search means something else at the match")
	}
	place, err := engine.PlaceFor(r.Function, first, []query.Cursor{second})
	if err != nil {
		return err
	}
	var name string
	if v := r.Holder(second); v != nil && place.CanTake(r.Function, v, second) {
		name = v.Name()
		r.Remove(second.Parent().Node(), second.Parent().Node())
	} else {
		name = r.Local("match", "found")
		r.ReplaceMoved(find.Pos(), find.End(), name)
	}
	test := name + " != " + r.Builtin("nil", match.Pos())
	if not, ok := first.Parent().Node().(*ast.UnaryExpr); ok && not.Op == token.NOT {
		place.Replaced, test = not, name+" == nil"
	} else if first.ParentEdgeKind() == edge.ParenExpr_X && first.Parent().ParentEdgeKind() == edge.UnaryExpr_X {
		place.Replaced, test = first.Parent().Parent().Node(), name+" == nil"
	}
	place.Declare(r, name+" := "+r.Text(find), test)
	return r.Done("run %s once, to match and to find", r.Brief(query.MethodOperand(find), "the pattern"))
}
