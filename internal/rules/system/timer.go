package system

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
)

var TimerPerCall = &engine.Rule{
	Name:    "timer-per-call",
	Message: "a new timer is made for every wait",
	Advice:  "in place of {call}, make one time.Timer, and Reset it",
	Manual: engine.Manual{
		Mechanism: "time.After allocates a timer and a channel each time that it is evaluated, also when another case of the select " +
			"is ready at once. Before Go 1.23 each also stays in memory until it fires. One timer can be Reset for every wait; since " +
			"Go 1.23 that needs no draining. Or the other cases can be tried first, in a select with a default, so that a timer " +
			"or a context is made only when there is something to wait for.",
		Gain:   "2.3 times faster on 100 items that are ready at once",
		Before: "for {\n\tselect {\n\tcase job := <-jobs:\n\t\trun(job)\n\tcase <-time.After(idle):\n\t\treturn\n\t}\n}",
		After:  "timer := time.NewTimer(idle)\nfor {\n\ttimer.Reset(idle)\n\tselect {\n\tcase job := <-jobs:\n\t\trun(job)\n\tcase <-timer.C:\n\t\treturn\n\t}\n}",
		RewrittenWhen: "time.After is a case of a select in a loop, with a duration that the loop does not change. Otherwise the other cases are " +
			"tried first, if the timer or the context is made only for the select.",
		WithheldWhen: []string{
			"another case calls a function or receives an operand, which would then run on the timer's time, or twice",
			"to share a timer: go.mod is older than 1.23, or the program sets asynctimerchan, so that a tick from before the Reset could still be received",
			"to try the other cases first: they are long or use the timer, or the duration may be zero and they do not all return",
		},
	},
	IdleBranches: true,
	Find:         findTimers,
}

func findTimers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls("time.After", "time.NewTimer", "time.Tick", "time.NewTicker", "context.WithTimeout") {
		call := c.Node().(*ast.CallExpr)
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: engine.Calling(f.Callee(call))}
		isContext, wait := f.Callee(call) == "context.WithTimeout", timedWaitOf(f, c)
		switch choice := query.SelectAround(c); {
		case wait != nil && wait.isTriedFirst():
			continue
		case len(f.WorkLoops(c)) > 0 && !isContext:
			s.Message = fmt.Sprintf("%s makes a new timer on every turn of the loop", f.Callee(call))
			s.Advice = fmt.Sprintf("make one time.Timer before the loop, and Reset(%s) it for each wait", types.ExprString(call.Args[0]))
			s.Rewrite = func(r *engine.Rewriter) error {
				// What cannot share a timer may still do without one.
				err := reuseTimer(r, c)
				if err != nil && wait != nil && tryBeforeTimer(r, wait) == nil {
					return nil
				}
				return err
			}
		case wait != nil || (choice != nil && len(choice.Body.List) > 1):
			s.Message = f.Callee(call) + " makes a timer on every call, also when another case is ready at once"
			s.Advice = "before {call}, try the other cases in a select with a default; or keep timers in a sync.Pool and Reset them"
			s.Rewrite = engine.Refuse("it is not a plain timeout of a select, so whet cannot see where the timer's use ends")
			if wait != nil {
				s.Rewrite = func(r *engine.Rewriter) error { return tryBeforeTimer(r, wait) }
			}
		default:
			continue
		}
		sites = append(sites, s)
	}
	return sites
}

func reuseTimer(r *engine.Rewriter, c query.Cursor) error {
	call, choice := r.CallTo(c.Node(), "time.After"), query.SelectAround(c)
	if call == nil || choice == nil || !query.Is[*ast.UnaryExpr](c.Parent().Node()) ||
		!query.Is[*ast.CommClause](c.Parent().Parent().Parent().Node()) {
		return engine.Withhold("it is not a plain time.After in a select, so whet cannot see where the timer's use ends")
	}
	if !r.Allows("go1.23") || keepsOldTimers(r.Function) {
		return engine.Withhold("with the timers of before go 1.23, a tick from before a Reset can still be received")
	}
	loop, stmt := query.WithLabels(query.LoopsAround(c)[0]), r.CursorOf(choice)
	if !query.InList(loop) || !query.InList(stmt) || query.HasGoto(c) {
		return engine.Withhold("a label or a goto leaves no place for the timer")
	}
	if r.CanHoist(call.Args[0], loop.Node()) != nil {
		return engine.Withhold("the duration %s can change while the loop runs", r.Text(call.Args[0]))
	}
	if slices.ContainsFunc(choice.Body.List, func(clause ast.Stmt) bool {
		comm := clause.(*ast.CommClause).Comm
		return comm != nil && evaluatesWithEffect(r.Function, comm, call)
	}) {
		return engine.Withhold("another case calls a function or receives an operand, which would then run on the timer's time")
	}
	timer, duration := r.Local("timer", "timeout"), r.Text(call.Args[0])
	r.Before(loop.Node(), timer+" := "+r.Pkg("time", loop.Node().Pos())+"NewTimer("+duration+")")
	r.Before(choice, timer+".Reset("+duration+")")
	r.Replace(call, timer+".C")
	return r.Done("reuse one timer")
}

// evaluatesWithEffect reports whether a case calls a function or receives an operand on entry to its select.
func evaluatesWithEffect(f *query.Function, comm ast.Stmt, except *ast.CallExpr) bool {
	return query.Has(comm, func(n ast.Node) bool {
		if query.IsReceive(n) {
			// The receive that the case waits for is not evaluated on entry to the select, and any other is.
			return query.Is[*ast.SendStmt](comm) || f.CursorOf(n).UnparenEnclosing().Parent().Node() != comm
		}
		return query.Is[*ast.CallExpr](n) && n != except && f.IsCallOrReceive(n) && f.CallTo(n, "(context.Context).Done") == nil
	})
}

// keepsOldTimers reports whether a go.mod or a //go:debug line of the program's own asks for them.
func keepsOldTimers(f *query.Function) bool {
	asks := func(path string) bool {
		content, _ := os.ReadFile(path) // a package with no go.mod asks for nothing
		return bytes.Contains(content, []byte("asynctimerchan"))
	}
	return slices.ContainsFunc(f.Package.Program.Graph.Packages, func(p *gotool.Package) bool {
		return p.Module != nil && p.Module.Main && (asks(p.Module.GoMod) || (p.Name == "main" && slices.ContainsFunc(p.Files(p.GoFiles), asks)))
	})
}
