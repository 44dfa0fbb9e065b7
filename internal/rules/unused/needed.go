package unused

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds a costly value that a cheap test makes needless most of the time:
//
//	costly(x) && strict            the test comes second
//	ok := costly(x); strict && ok  the value is worked out ahead of the test
//	s := costly(x); if c { s = t } the value is overwritten
//
// The code cannot show how often the test decides, so these are named only where the counts do.

// mostly is the share of runs in which the test has to make the value needless.
const mostly = 0.5

func findSeldomNeeded(f *query.Function) (sites []*engine.Site) {
	add := func(s *engine.Site) {
		if s != nil {
			sites = append(sites, s)
		}
	}
	for c := range f.Cursor.Preorder((*ast.BinaryExpr)(nil)) {
		add(costlyFirst(f, c))
	}
	for _, v := range f.DeclaredLocals() {
		if stmt, value, _ := query.Declaration(v.Def); value != nil && isCostly(f, value) && !f.Shared(v) && !query.HasGoto(stmt) {
			add(aheadOfTest(f, v, stmt, value))
			add(overwritten(f, v, stmt, value))
		}
	}
	return sites
}

// countedValue returns what the counts saw of a call's result, or of a parameter that keeps its value.
func countedValue(f *query.Function, e ast.Expr) *values.Value {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		if counted := f.CountedCall(call); counted != nil && len(counted.Results) == 1 {
			return counted.Results[0]
		}
		return nil
	}
	if value := f.InitialValue(e); value != nil && !query.Is[*types.Tuple](f.TypeOf(value)) {
		return countedValue(f, value)
	}
	params := f.OwnSignature().Params()
	for i := range params.Len() {
		if v := f.Variable(e); v != nil && v.Var == params.At(i) && f.Counted() != nil && i < len(f.Counted().Args) {
			return f.Counted().Args[i]
		}
	}
	return nil
}

// shareTrue returns the share of runs in which a test held, if the counts show it.
func shareTrue(f *query.Function, test ast.Expr) (share float64, known bool) {
	test = ast.Unparen(test)
	if not, ok := test.(*ast.UnaryExpr); ok && not.Op == token.NOT {
		share, known = shareTrue(f, not.X)
		return 1 - share, known
	}
	comparison, ok := test.(*ast.BinaryExpr)
	if !ok {
		if v := countedValue(f, test); v != nil {
			return v.True, true
		}
		return 0, false
	}
	subject, isZero := comparison.X, types.ExprString(comparison.Y) == `""`
	if length := f.CallTo(subject, "len"); length != nil {
		subject, isZero = length.Args[0], types.ExprString(comparison.Y) == "0"
	}
	switch v := countedValue(f, subject); {
	case v == nil:
		return 0, false
	case isZero:
		share = v.Empty
	case f.Info.Types[comparison.Y].IsNil():
		share = v.Nil
	default:
		return 0, false
	}
	if comparison.Op == token.NEQ || comparison.Op == token.GTR {
		return 1 - share, true
	}
	return share, comparison.Op == token.EQL
}

// shareDeciding returns the share of runs in which an operand settles && or || by itself, or 0.
func shareDeciding(f *query.Function, operand ast.Expr, op token.Token) float64 {
	share, known := shareTrue(f, operand)
	switch {
	case known && op == token.LAND:
		return 1 - share
	case known && op == token.LOR:
		return share
	}
	return 0
}

func seldomNeededSite(f *query.Function, value, test ast.Expr, share float64) *engine.Site {
	if share < mostly {
		return nil
	}
	return &engine.Site{
		Nodes: []ast.Node{value}, Mechanism: working(f, value), Lifts: true, Yields: true,
		Confirm: func(costs []evidence.Cost) bool {
			return engine.CpuAtLeast(leastShare)(costs) && guess.OnlyComputes(f, value)
		},
		Message: fmt.Sprintf("%s is worked out first, and %s mostly makes it needless", query.ShortExpr(value), query.ShortExpr(test)),
		Advice:  fmt.Sprintf("test %s first", query.ShortExpr(test)),
		Facts:   []string{fmt.Sprintf("%s makes it needless in %.0f%% of the counted runs.", query.ShortExpr(test), 100*share)},
	}
}

// canWait checks that a value need not be worked out at all, and is the same if that happens after a test.
func canWait(f *query.Function, value, test ast.Expr) error {
	code := f.CodeOf(value)
	if err := cmp.Or(code.CanDrop(), code.Lacks(effects.Varies), f.CodeOf(test).Preserves(code.Reads())); err != nil {
		return engine.Withhold("%s has to come first, because %v", query.ShortExpr(value), err)
	}
	return nil
}

func costlyFirst(f *query.Function, c query.Cursor) *engine.Site {
	both := c.Node().(*ast.BinaryExpr)
	costly, cheap := both.X, both.Y
	if inner, ok := costly.(*ast.BinaryExpr); ok && inner.Op == both.Op {
		costly = inner.Y
	}
	if !f.HasCallOrReceive(costly) || f.HasCallOrReceive(cheap) {
		return nil
	}
	s := seldomNeededSite(f, costly, cheap, shareDeciding(f, cheap, both.Op))
	if s == nil {
		return nil
	}
	s.Rewrite = func(r *engine.Rewriter) error {
		if err := canWait(r.Function, costly, cheap); err != nil {
			return err
		}
		// The test now runs also where the costly operand would have prevented it.
		if err := r.CanHoist(cheap, costly); err != nil {
			return engine.Withhold("%s cannot come first, because %v", query.ShortExpr(cheap), err)
		}
		r.ReplaceMoved(costly.Pos(), costly.End(), r.Text(cheap))
		r.ReplaceMoved(cheap.Pos(), cheap.End(), r.Text(costly))
		return r.Done("test %s first", query.ShortExpr(cheap))
	}
	return s
}

func aheadOfTest(f *query.Function, v *query.Variable, stmt query.Cursor, value ast.Expr) *engine.Site {
	if len(v.Uses) != 1 || !types.Identical(v.Type(), types.Default(f.TypeOf(value))) || len(query.LoopsAround(v.Uses[0])) != len(query.LoopsAround(stmt)) {
		return nil
	}
	use := v.Uses[0]
	operand := use
	for query.Is[ast.Expr](operand.Parent().Node()) && operand.ParentEdgeKind() != edge.CallExpr_Args && !query.IsShortCircuited(operand) {
		operand = operand.Parent()
	}
	if !query.IsShortCircuited(operand) {
		return nil
	}
	both := operand.Parent().Node().(*ast.BinaryExpr)
	s := seldomNeededSite(f, value, both.X, shareDeciding(f, both.X, both.Op))
	if s == nil {
		return nil
	}
	s.Rewrite = func(r *engine.Rewriter) error {
		if err := canWait(r.Function, value, query.OutermostExpr(use)); err != nil {
			return err
		}
		if err := r.Analysis(value).CanSink(stmt.Node(), use.Node()); err != nil || !r.MeansSameAt(value, use.Node().Pos()) {
			return engine.Withhold("%s could be another value where it is used", v.Name())
		}
		r.DropHolder(v)
		r.ReplaceExpr(use, r.Text(value))
		return r.Done("work out %s only if the test needs it", v.Name())
	}
	return s
}

func overwritten(f *query.Function, v *query.Variable, stmt query.Cursor, value ast.Expr) *engine.Site {
	next, ok := stmt.NextSibling()
	if !ok {
		return nil
	}
	choice, ok := next.Node().(*ast.IfStmt)
	if !ok || choice.Else != nil || len(choice.Body.List) != 1 || len(v.UsesIn(choice)) != 1 {
		return nil
	}
	if left, _, op := query.Single(choice.Body.List[0]); op != token.ASSIGN || !v.ReadBy(left) || !query.Is[*ast.Ident](left) {
		return nil
	}
	share, known := shareTrue(f, choice.Cond)
	s := seldomNeededSite(f, value, choice.Cond, share)
	if s == nil || !known {
		return nil
	}
	s.Rewrite = func(r *engine.Rewriter) error {
		if err := canWait(r.Function, value, choice.Cond); err != nil {
			return err
		}
		if choice.Init != nil && r.CodeOf(choice.Init).Preserves(r.CodeOf(value).Reads()) != nil || !r.MeansSameAt(value, choice.Body.Lbrace) {
			return engine.Withhold("%s could be another value after the test", query.ShortExpr(value))
		}
		r.ReplaceMoved(stmt.Node().Pos(), stmt.Node().End(), "var "+v.Name()+" "+r.SpellType(v.Type(), stmt.Node().Pos()))
		r.Splice(choice.End(), choice.End(), " else {\n"+v.Name()+" = "+r.Text(value)+"\n}")
		return r.Done("work out %s only if it is not overwritten", v.Name())
	}
	return s
}
