package engine

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/query"
)

// This file moves work within a function: up in front of a loop, or down to where it is needed.

// MoveBeforeLoop evaluates a call once, in front of the outermost of the loops that allows it.
func (r *Rewriter) MoveBeforeLoop(c query.Cursor, loops []query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	if err := r.CanHoist(call, query.WithLabels(loops[0]).Node()); err != nil {
		if r.keepFromFirstUse(c, loops[0]) {
			return r.Done("work out %s once, where the loop first needs it", query.ShortExpr(call))
		}
		return Withhold("%s cannot move in front of the loop, where it would run even when no turn does: %v", query.ShortExpr(call.Fun), err)
	}
	for i, loop := range loops {
		if r.CanHoist(call, query.WithLabels(loop).Node()) != nil {
			loops = loops[:i]
			break
		}
	}
	front, err := FrontOf(loops[len(loops)-1])
	if err != nil {
		return err
	}
	results, isPair := r.TypeOf(call).(*types.Tuple)
	value := r.TypeOf(call)
	if isPair {
		if results.Len() != 2 || results.At(1).Type().String() != "error" || c.ParentEdgeKind() != edge.AssignStmt_Rhs ||
			!errorOnlyEnds(r.Function, c, front) {
			return Withhold("all turns would share one error, which the loop keeps")
		}
		value = results.At(0).Type()
	}
	if !r.Analysis(call).IsInterchangeable(call, value) && r.ValueOf(call).New().CanShare(call) != nil {
		return Withhold("each turn gets a value of its own, and may change or keep it")
	}
	if kind := c.ParentEdgeKind(); kind == edge.ExprStmt_X || kind == edge.GoStmt_Call || kind == edge.DeferStmt_Call {
		return Withhold("its result is not used, so it may be called for another effect")
	}
	if v := r.Holder(c); v != nil && !isPair && !slices.ContainsFunc(v.Uses, r.IsWrittenInPlace) && !r.Shared(v) &&
		effects.Immutable(value) {
		if stmt, _, alone := query.Declaration(v.Def); alone && stmt == c.Parent() {
			if _, err := r.LoopToLeave(v, loops[len(loops)-1]); err == nil && r.Lookup(v.Name(), front.Pos()) == nil {
				r.Move(stmt.Node(), front, r.Text(stmt.Node()))
				return r.Done("work out %s once, before the loop", v.Name())
			}
		}
	}
	names := r.Local(r.ResultNames(call)...)
	if isPair {
		names += ", " + r.Local(names+"Err")
	}
	r.Before(front, names+" := "+r.Text(call))
	r.ReplaceMoved(call.Pos(), call.End(), names)
	return r.Done("work out %s once, before the loop", query.ShortExpr(call))
}

// keepFromFirstUse keeps the result of a call that may panic for the later turns of a loop. The call first runs
// when it did before. It reports false, and makes no edit, if that is not safe.
func (r *Rewriter) keepFromFirstUse(c, loop query.Cursor) bool {
	call := c.Node().(*ast.CallExpr)
	code, value := r.CodeOf(call), r.TypeOf(call)
	front, err := FrontOf(loop)
	if err != nil || query.Is[*types.Tuple](value) || c.ParentEdgeKind() == edge.ExprStmt_X || query.IsPostponed(c) {
		return false
	}
	if !r.IsPure(call) || !r.MeansSameAt(call, front.Pos()) || r.CodeOf(front).Except(call).Preserves(code.Reads()) != nil {
		return false
	}
	if !r.Analysis(call).IsInterchangeable(call, value) && r.ValueOf(call).New().CanShare(call) != nil {
		return false
	}
	place, err := PlaceFor(r.Function, c, nil)
	if err != nil {
		return false
	}
	// The test of a loop runs at least once, just after the statement that starts the loop.
	if stmt, ok := loop.Node().(*ast.ForStmt); ok && place.kind == atTopOfLoop && place.stmt == loop {
		if stmt.Init != nil && r.CodeOf(stmt.Init).CanDrop() != nil {
			return false
		}
		name := r.Local(r.ResultNames(call)...)
		r.Before(front, name+" := "+r.Text(call))
		r.ReplaceMoved(call.Pos(), call.End(), name)
		return true
	}
	if (place.kind != beforeStatement && place.kind != inHeader) || !query.InList(place.stmt) {
		return false
	}
	name := r.Local(r.ResultNames(call)...)
	known := r.Local("have" + query.UpperFirst(name))
	r.Before(front, fmt.Sprintf("var %s %s\n%s := false", name, r.SpellType(value, front.Pos()), known))
	r.Before(place.stmt.Node(), fmt.Sprintf("if !%s {\n%s, %[1]s = %[3]s, true\n}", known, name, r.Text(call)))
	r.ReplaceMoved(call.Pos(), call.End(), name)
	return true
}

// SpellType returns the text of a type for new code at pos, and fails the rewrite if it cannot be named there.
func (r *Rewriter) SpellType(t types.Type, pos token.Pos) string {
	text := r.TypeLabel(t)
	if meant, err := types.Eval(r.Package.Program.Fset, r.Package.Types, pos, text); err != nil || !types.Identical(meant.Type, t) {
		r.Fail("the type %s cannot be named on line %d", text, r.File.Line(pos))
	}
	return text
}

// errorOnlyEnds reports whether the error of the call at c is dropped, compared with nil, or used on the way out of the loop.
func errorOnlyEnds(f *query.Function, c query.Cursor, loop ast.Node) bool {
	left := c.Parent().Node().(*ast.AssignStmt).Lhs[1]
	if types.ExprString(left) == "_" {
		return true
	}
	v := f.Variable(left)
	return v != nil && !f.Shared(v) && !slices.ContainsFunc(v.UsesIn(loop), func(use query.Cursor) bool {
		return !query.IsWrite(use) && !query.Is[*ast.BinaryExpr](use.Parent().Node()) && !f.EndsLoop(use, f.CursorOf(loop))
	})
}

// ResultNames proposes names for the result of a call, as in lowerQuery for strings.ToLower(query),
// elementName for normaliseElementName(tag), and urlString for url.String().
func (r *Rewriter) ResultNames(call *ast.CallExpr) (names []string) {
	f := r.Function
	verb := query.LowerFirst(strings.TrimPrefix(f.CalleeName(call), "To"))
	if m := verbAndNoun.FindStringSubmatch(verb); m != nil {
		names = append(names, query.LowerFirst(m[1]))
	}
	if receiver := query.MethodOperand(call); receiver != nil && len(call.Args) == 0 && f.NamedBy(receiver) != nil {
		return append(names, query.LowerFirst(f.NamedBy(receiver).Name())+query.UpperFirst(verb))
	}
	switch {
	case verb == "atoi" || strings.HasPrefix(verb, "parse"):
		verb = "parsed"
	case strings.HasPrefix(verb, "sprint"):
		verb = "formatted"
	case strings.HasPrefix(verb, "trim"):
		verb = "trimmed"
	}
	subject := "Value"
	for n := range ast.Preorder(call) {
		if id, ok := n.(*ast.Ident); ok && query.Is[*types.Var](f.Info.Uses[id]) {
			subject = query.UpperFirst(id.Name)
		}
	}
	return append(names, verb+subject)
}

// verbAndNoun matches the name of a function whose later words name its result.
var verbAndNoun = regexp.MustCompile(`^(?:get|make|new|build|compute|calc|calculate|find|lookup|resolve|extract|normali[sz]e)([A-Z]\w+)$`)

// Move deletes a statement, and puts code in front of another. The statement's comments go with it.
func (r *Rewriter) Move(stmt, to ast.Node, code string) {
	above, beside := r.Remove(stmt, stmt)
	r.Before(to, above+code+beside)
}

// Sink moves the declaration of v down to just before a later statement, or repeats it before each of several.
func (r *Rewriter) Sink(v *query.Variable, targets ...query.Cursor) error {
	stmt, value, _ := query.Declaration(v.Def)
	spec, _ := v.Def.Parent().Node().(*ast.ValueSpec)
	for _, target := range targets {
		if err := r.Analysis(value).CanSink(stmt.Node(), target.Node()); err != nil {
			return Withhold("%s cannot be built later, because %v", v.Name(), err)
		}
		to, scope := target.Node().Pos(), r.Info.Scopes[target.Parent().Node()]
		if !r.MeansSameAt(value, to) || (spec != nil && spec.Type != nil && !r.MeansSameAt(spec.Type, to)) ||
			(target.Parent() != stmt.Parent() && scope != nil && scope.Lookup(v.Name()) != nil) {
			return Withhold("a name in the declaration of %s means something else where it is used", v.Name())
		}
	}
	r.Move(stmt.Node(), targets[0].Node(), r.Text(stmt.Node()))
	for _, target := range targets[1:] {
		r.Before(target.Node(), r.Text(stmt.Node()))
	}
	return nil
}

// FrontOf returns a loop with its labels, if a declaration can go in front of it.
func FrontOf(loop query.Cursor) (ast.Node, error) {
	loop = query.WithLabels(loop)
	if !query.InList(loop) || query.HasGoto(loop) {
		return nil, Withhold("there is no place for a declaration in front of the loop")
	}
	return loop.Node(), nil
}
