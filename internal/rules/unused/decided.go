package unused

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// This file finds loops that go on after their answer is known. Such a loop sets one variable from outside, and:
//
//   - every write is of the same constant, as in found = true, or keeps it, as in found = found || match(x); or
//   - it counts or appends, and the code after it asks only whether there is any, or takes the first; or
//   - every write is under a test of the variable itself, as in if first < 0 && match(x) { first = i }.

// decision is such a loop.
type decision struct {
	loop   query.Cursor
	answer *query.Variable
	writes []query.Cursor // statements
	// open, if set, is a test that holds for as long as the answer is not known. If not, it is known after any write.
	open *query.KnownCondition
}

func findDecidedLoops(f *query.Function) (sites []*engine.Site) {
	f.Cursor.Inspect([]ast.Node{(*ast.ForStmt)(nil), (*ast.RangeStmt)(nil)}, func(loop query.Cursor) bool {
		d := decisionOf(f, loop)
		if d != nil {
			sites = append(sites, d.site(f))
		}
		return d == nil
	})
	return sites
}

func decisionOf(f *query.Function, loop query.Cursor) *decision {
	if len(query.Own[*ast.ReturnStmt](loop)) > 0 || f.JumpsOut(query.WithLabels(loop)) || query.HasGoto(loop) {
		return nil
	}
	d := &decision{loop: loop}
	for _, target := range f.AssignedIn(loop.Node()) {
		if start := f.StartOf(target); start != nil && query.DeclaredIn(start, loop.Node()) {
			continue
		}
		v, stmt := f.Variable(target), f.CursorOf(target).Parent()
		if v == nil || (d.answer != nil && v.Var != d.answer.Var) || !query.InList(stmt) || query.BodyOf(stmt) != query.BodyOf(loop) {
			return nil
		}
		d.answer, d.writes = v, append(d.writes, stmt)
	}
	if d.answer == nil || f.Shared(d.answer) || d.leavesAlready(f) {
		return nil
	}
	if d.setsOneConstant(f) || d.gathersForFirst(f) || d.keepsItsValue(f) || d.isGuardedByItself(f) {
		return d
	}
	return nil
}

// leavesAlready reports whether the loop ends after a write, or by a test of the answer.
func (d *decision) leavesAlready(f *query.Function) bool {
	if slices.ContainsFunc(d.writes, func(w query.Cursor) bool { return f.EndsLoop(w, d.loop) }) {
		return true
	}
	tests := query.LoopHeader(d.loop.Node())
	for _, jump := range query.Own[*ast.BranchStmt](d.loop) {
		if jump.Node().(*ast.BranchStmt).Tok == token.BREAK && f.Target(jump) == d.loop.Node() {
			for _, known := range f.ConditionsAt(jump) {
				tests = append(tests, known.Test)
			}
		}
	}
	return slices.ContainsFunc(tests, func(test ast.Node) bool { return len(d.answer.UsesIn(test)) > 0 })
}

func (d *decision) setsOneConstant(f *query.Function) bool {
	_, first, _ := query.Single(d.writes[0].Node())
	return !slices.ContainsFunc(d.writes, func(w query.Cursor) bool {
		_, value, op := query.Single(w.Node())
		return op != token.ASSIGN || !f.IsConst(value) || f.Text(value) != f.Text(first) || !f.MeansSameAt(value, first.Pos())
	})
}

// gathersForFirst recognises a count of which only "any" is asked, and a list of which only the first element is.
func (d *decision) gathersForFirst(f *query.Function) bool {
	v := d.answer
	if v.Kind() != types.LocalVar || !startsEmpty(f, v) {
		return false
	}
	isCount := types.Identical(v.Type(), types.Typ[types.Int]) // a narrower count could wrap around to zero
	for _, w := range d.writes {
		step, isStep := w.Node().(*ast.IncDecStmt)
		added := f.SelfAppend(w.Node())
		if (!isCount || !isStep || step.Tok != token.INC) && (added == nil || len(added.Args) < 2 || added.Ellipsis.IsValid()) {
			return false
		}
	}
	return !slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
		if query.Inside(use.Node(), d.loop.Node()) {
			return false
		}
		return query.IsWrite(use) || (isCount && !testsForZero(f, use)) || (!isCount && !needsOnlyFirst(f, use))
	})
}

// keepsItsValue recognises ok = ok && test, and found = found || test.
func (d *decision) keepsItsValue(f *query.Function) bool {
	left, right, op := query.Single(d.writes[0].Node())
	both, ok := right.(*ast.BinaryExpr)
	if !ok || op != token.ASSIGN || len(d.writes) > 1 || (both.Op != token.LAND && both.Op != token.LOR) {
		return false
	}
	if f.Same(both.X, left) || f.Same(both.Y, left) {
		d.open = &query.KnownCondition{Test: left, Held: both.Op == token.LAND}
	}
	return d.open != nil
}

func (d *decision) isGuardedByItself(f *query.Function) bool {
	for _, known := range f.ConditionsAt(d.writes[0]) {
		readsOthers := f.ReadsVar(known.Test, func(v *types.Var) bool { return v != d.answer.Var })
		if !query.Inside(known.Test, d.loop.Node()) || !d.answer.ReadBy(known.Test) || readsOthers || f.HasCallOrReceive(known.Test) {
			continue
		}
		// The new test runs on every turn, where the old one may not have.
		if other, _ := query.ComparedWith(d.answer.UsesIn(known.Test)[0]); other == nil || f.CursorOf(other).Parent().Node() != known.Test {
			continue
		}
		guardsAll := !slices.ContainsFunc(d.writes, func(w query.Cursor) bool { return !slices.Contains(f.ConditionsAt(w), known) })
		if guardsAll && f.MeansSameAt(known.Test, query.LoopBlock(d.loop.Node()).Lbrace) {
			d.open = &known
			return true
		}
	}
	return false
}

// canLeave checks that nothing but the answer would be missed if the later turns did not run.
func (d *decision) canLeave(f *query.Function) error {
	code := f.CodeOf(d.loop.Node())
	if ranging, ok := d.loop.Node().(*ast.RangeStmt); ok {
		if f.Trips(ranging) == nil {
			return fmt.Errorf("what line %d ranges over may see that the loop ends early", f.File.Line(ranging.Pos()))
		}
		code = code.Except(ranging.X) // it is worked out before the first turn in any case
	}
	if d.open != nil {
		return code.CanDrop()
	}
	for _, w := range d.writes {
		if added := f.SelfAppend(w.Node()); added != nil {
			code = code.ExceptCalls(added) // only the variable leads to the array
		}
	}
	return code.CanDropAfter(nodesOf(d.writes)...)
}

// neverDecides reports whether the counts show that the call which leads to a write never does.
func (d *decision) neverDecides(f *query.Function) bool {
	return slices.ContainsFunc(f.ConditionsAt(d.writes[0]), func(known query.KnownCondition) bool {
		call, ok := known.Test.(*ast.CallExpr)
		if !ok || len(d.writes) > 1 || f.CountedCall(call) == nil || len(f.CountedCall(call).Results) == 0 {
			return false
		}
		result := f.CountedCall(call).Results[0]
		return result != nil && ((known.Held && result.True == 0) || (!known.Held && result.True == 1))
	})
}

func (d *decision) site(f *query.Function) *engine.Site {
	name, line := d.answer.Name(), f.File.Line(d.writes[0].Node().Pos())
	seemsFault := lazily(f, func() bool {
		return !d.neverDecides(f) && (d.canLeave(f) == nil || guess.OnlyComputes(f, d.loop.Node()))
	})
	canLeave := lazily(f, func() bool { return d.canLeave(f) == nil })
	s := &engine.Site{
		Nodes: []ast.Node{d.loop.Node()}, Lifts: true, Yields: true,
		// With no rewrite here, the calls in the loop are left to the rules that may have one.
		Mechanism: func(beneath []stack.Frame) bool { return seemsFault() && (canLeave() || engine.OwnCode(beneath)) },
		Message:   fmt.Sprintf("the loop goes on after %s is known", name),
		Advice:    fmt.Sprintf("leave the loop once line %d has set %s", line, name),
		Facts:     []string{fmt.Sprintf("The loop sets only %s, and no later turn changes what is read of it.", name)},
		Confirm:   engine.CpuAtLeast(2 * leastShare),
		Rewrite:   d.leave,
	}
	if counted := f.CountedLoop(d.loop.Node().(ast.Stmt)); counted != nil && counted.Entries > 0 {
		s.Facts = append(s.Facts, fmt.Sprintf("It takes %d turns on average.", counted.Turns/counted.Entries))
	}
	return s
}

func (d *decision) leave(r *engine.Rewriter) error {
	if err := d.canLeave(r.Function); err != nil {
		return engine.Withhold("the later turns have to run, because %v", err)
	}
	if d.open != nil {
		body := query.LoopBlock(d.loop.Node())
		known := r.Text(d.open.Test)
		if d.open.Held {
			known = r.Negation(d.open.Test, known)
		}
		r.Before(body.List[0], "if "+known+" {\nbreak\n}")
		return r.Done("leave the loop once %s is known", d.answer.Name())
	}
	var label string
	var ended []query.Cursor
	for _, w := range d.writes {
		jump := "break"
		if d.isNested(w) {
			if label == "" {
				label = d.label(r)
			}
			jump += " " + label
		}
		// The jump ends the block, so that no code becomes unreachable.
		last, _ := w.Parent().LastChild()
		switch old, isJump := last.Node().(*ast.BranchStmt); {
		case slices.Contains(ended, last):
		case !isJump:
			r.After(last.Node(), jump)
		case old.Label == nil && old.Tok != token.FALLTHROUGH:
			r.Replace(old, jump)
		default:
			return engine.Withhold("line %d jumps elsewhere, so whet cannot end the loop there", r.File.Line(old.Pos()))
		}
		ended = append(ended, last)
	}
	return r.Done("leave the loop once %s is known", d.answer.Name())
}

// isNested reports whether a plain break after a statement would leave something else than the loop.
func (d *decision) isNested(stmt query.Cursor) bool {
	for c := range stmt.Enclosing((*ast.ForStmt)(nil), (*ast.RangeStmt)(nil), (*ast.SwitchStmt)(nil), (*ast.TypeSwitchStmt)(nil), (*ast.SelectStmt)(nil)) {
		return c != d.loop
	}
	return false
}

// label returns the loop's label, and gives it one if it has none.
func (d *decision) label(r *engine.Rewriter) string {
	if d.loop.ParentEdgeKind() == edge.LabeledStmt_Stmt {
		return d.loop.Parent().Node().(*ast.LabeledStmt).Label.Name
	}
	label := r.Local("search")
	r.Splice(d.loop.Node().Pos(), d.loop.Node().Pos(), label+":\n")
	return label
}
