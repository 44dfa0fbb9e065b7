package system

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file tries the other cases of a select before a timer is made for it.
//
// A select chooses among the cases that are ready. A timer with time left is not, so a select without it makes the
// same choice if any case is ready. If none is, the old code runs.

// mostRepeatedLines is how many lines of cases the rewrite may write a second time.
const mostRepeatedLines = 12

// timedWait is a select, and the timer or the context that is made only for it.
type timedWait struct {
	choice  *ast.SelectStmt
	timeout *ast.CommClause
	// first is the statement that makes the timer, or the select itself for time.After.
	first    query.Cursor
	duration ast.Expr
	// parent is that of the context, if it is one.
	parent ast.Expr
	// locals are the timer, or the context and its cancel function.
	locals []*query.Variable
}

// timedWaitOf returns the wait that the call at c makes a timer or a context for, or nil.
func timedWaitOf(f *query.Function, c query.Cursor) *timedWait {
	call := c.Node().(*ast.CallExpr)
	w := &timedWait{duration: call.Args[len(call.Args)-1]}
	waitsFor := func(e ast.Expr) bool { return e == call }
	if f.CallTo(call, "time.Tick", "time.NewTicker") != nil {
		return nil
	}
	if f.Callee(call) == "time.After" {
		if w.choice = query.SelectAround(c); w.choice == nil {
			return nil
		}
		w.first = f.CursorOf(w.choice)
	} else {
		assign, ok := c.Parent().Node().(*ast.AssignStmt)
		if !ok || assign.Tok != token.DEFINE || len(assign.Rhs) != 1 || !query.InList(c.Parent()) {
			return nil
		}
		for _, name := range assign.Lhs {
			v := f.Variable(name)
			// A parameter can get the new context too, unless something else may read it later.
			if v == nil || (v.Def.Node() != name && (v.Kind() != types.ParamVar || f.Shared(v))) {
				return nil
			}
			w.locals = append(w.locals, v)
		}
		next, ok := c.Parent().NextSibling()
		if ok && query.Is[*ast.DeferStmt](next.Node()) && w.isCleanUp(f, next.Node().(*ast.DeferStmt).Call) {
			next, ok = next.NextSibling()
		}
		if !ok || !query.Is[*ast.SelectStmt](next.Node()) {
			return nil
		}
		w.first, w.choice = c.Parent(), next.Node().(*ast.SelectStmt)
		if len(call.Args) == 2 {
			w.parent = call.Args[0]
		}
		waitsFor = func(e ast.Expr) bool {
			if done := f.CallTo(e, "(context.Context).Done"); done != nil {
				e = done.Fun
			}
			channel, ok := e.(*ast.SelectorExpr)
			return ok && f.Root(channel.X) == w.locals[0].Var
		}
	}
	for _, stmt := range w.choice.Body.List {
		clause := stmt.(*ast.CommClause)
		if clause.Comm == nil {
			return nil
		}
		if only, ok := clause.Comm.(*ast.ExprStmt); ok && query.IsReceive(only.X) && waitsFor(only.X.(*ast.UnaryExpr).X) {
			w.timeout = clause
		}
	}
	if w.timeout == nil || len(w.choice.Body.List) < 2 {
		return nil
	}
	return w
}

// isCleanUp reports whether a call stops the timer or cancels the context.
func (w *timedWait) isCleanUp(f *query.Function, call *ast.CallExpr) bool {
	if len(w.locals) == 0 || f.Root(call.Fun) != w.locals[len(w.locals)-1].Var {
		return false
	}
	return len(w.locals) == 2 || f.CallTo(call, "(*time.Timer).Stop") != nil
}

// onlyCleansUp reports whether a statement is such a call, or is `if !timer.Stop() { <-timer.C }`.
func (w *timedWait) onlyCleansUp(f *query.Function, stmt ast.Stmt) bool {
	switch stmt := stmt.(type) {
	case *ast.ExprStmt:
		call, ok := stmt.X.(*ast.CallExpr)
		return ok && w.isCleanUp(f, call)
	case *ast.IfStmt:
		if len(w.locals) != 1 || stmt.Init != nil || stmt.Else != nil || len(stmt.Body.List) != 1 {
			return false
		}
		timer := w.locals[0].Name()
		if f.Lookup(timer, stmt.Pos()) != w.locals[0].Var {
			return false
		}
		return f.Text(stmt.Cond) == "!"+timer+".Stop()" && f.Text(stmt.Body.List[0]) == "<-"+timer+".C"
	}
	return false
}

// isTriedFirst reports whether the wait comes only after a select with a default.
func (w *timedWait) isTriedFirst() bool {
	hasDefault := func(n ast.Node) bool {
		clause, ok := n.(*ast.CommClause)
		return ok && clause.Comm == nil
	}
	before, ok := w.first.PrevSibling()
	return hasDefault(w.first.Parent().Node()) || (ok && query.Has(before.Node(), hasDefault))
}

// readyCases returns the text of the cases other than the timeout, and whether they all return.
func (w *timedWait) readyCases(r *engine.Rewriter) (text string, allReturn bool, err error) {
	allReturn = true
	for _, stmt := range w.choice.Body.List {
		clause := stmt.(*ast.CommClause)
		if clause == w.timeout {
			continue
		}
		if evaluatesWithEffect(r.Function, clause.Comm, nil) {
			return "", false, engine.Withhold("another case calls a function or receives an operand, which would then happen twice")
		}
		body := slices.DeleteFunc(slices.Clone(clause.Body), func(stmt ast.Stmt) bool { return w.onlyCleansUp(r.Function, stmt) })
		text += "case " + r.Text(clause.Comm) + ":\n"
		for i, part := range append([]ast.Stmt{clause.Comm}, body...) {
			if slices.ContainsFunc(w.locals, func(v *query.Variable) bool { return len(v.UsesIn(part)) > 0 }) {
				return "", false, engine.Withhold("another case uses the timer or the context")
			}
			if query.Has(part, func(n ast.Node) bool { return query.Is[*ast.LabeledStmt](n) }) {
				return "", false, engine.Withhold("another case has a label, which cannot be written twice")
			}
			if i > 0 {
				text += r.Text(part) + "\n"
			}
		}
		breaks := r.Jumps(r.CursorOf(w.choice), token.BREAK)
		allReturn = allReturn && !breaks && len(body) > 0 && query.Is[*ast.ReturnStmt](body[len(body)-1])
	}
	if strings.Count(text, "\n") > mostRepeatedLines {
		return "", false, engine.Withhold("the other cases are too long to be written twice")
	}
	return text, allReturn, nil
}

// timeLeft returns the test that the timeout is not ready from the start, or "" if that is known.
func (w *timedWait) timeLeft(r *engine.Rewriter) (string, error) {
	var tests []string
	if value := r.Info.Types[w.duration].Value; value != nil && constant.Sign(value) <= 0 {
		return "", engine.Withhold("the timeout is ready at once, so it competes with the other cases from the start")
	} else if value == nil || r.Package.VaryingConstant(w.duration) != nil {
		tests = append(tests, r.Text(w.duration)+" > 0")
	}
	operands := []ast.Expr{w.duration}
	if w.parent != nil && r.CallTo(w.parent, "context.Background", "context.TODO") == nil {
		tests, operands = append(tests, r.Text(w.parent)+".Err() == nil"), append(operands, w.parent)
	}
	if i := slices.IndexFunc(operands, func(e ast.Expr) bool { return r.HasCallOrReceive(e) }); i >= 0 {
		return "", engine.Withhold("%s would be worked out twice", query.ShortExpr(operands[i]))
	}
	return strings.Join(tests, " && "), nil
}

func tryBeforeTimer(r *engine.Rewriter, w *timedWait) error {
	if !query.InList(w.first) || query.HasGoto(w.first) {
		return engine.Withhold("a label or a goto leaves no place for another select")
	}
	cases, allReturn, err := w.readyCases(r)
	if err != nil {
		return err
	}
	test, err := w.timeLeft(r)
	if err != nil {
		return err
	}
	const why = "// A case that is ready at once needs no timer.\n"
	usedLater := slices.ContainsFunc(w.locals, func(v *query.Variable) bool { return len(v.UsesBetween(w.choice.End(), r.Decl.End())) > 0 })
	switch {
	case allReturn && test == "":
		r.Before(w.first.Node(), why+"select {\n"+cases+"default:\n}")
	case allReturn:
		r.Before(w.first.Node(), why+"if "+test+" {\nselect {\n"+cases+"default:\n}\n}")
	case test != "":
		return engine.Withhold("the time may be up from the start, and the other cases do not all return")
	case usedLater:
		return engine.Withhold("the timer or the context is used after the select")
	default:
		r.Before(w.first.Node(), why+"select {\n"+cases+"default:")
		r.After(w.choice, "}")
	}
	return r.Done("try the other cases before making a timer")
}
