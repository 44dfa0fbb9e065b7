package rules

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"slices"

	"whet.example/whet/internal/toolchain/gotool"
)

var timerPerCall = &Rule{
	Name:    "timer-per-call",
	Message: "a new timer is made for every wait",
	Advice:  "make one time.Timer, and Reset it",
	Manual: Manual{
		Mechanism: "time.After allocates a timer and a channel each time that it is evaluated, also when another case of the select " +
			"is ready at once. Before Go 1.23 each also stays in memory until it fires. One timer can be Reset for every wait; since " +
			"Go 1.23 that needs no draining.",
		Gain:          "2.3 times faster on 100 items that are ready at once",
		Before:        "for {\n\tselect {\n\tcase job := <-jobs:\n\t\trun(job)\n\tcase <-time.After(idle):\n\t\treturn\n\t}\n}",
		After:         "timer := time.NewTimer(idle)\nfor {\n\ttimer.Reset(idle)\n\tselect {\n\tcase job := <-jobs:\n\t\trun(job)\n\tcase <-timer.C:\n\t\treturn\n\t}\n}",
		RewrittenWhen: "time.After is a case of a select in a loop, with a duration that the loop does not change.",
		WithheldWhen: []string{
			"go.mod is older than 1.23, or the program sets asynctimerchan: a tick from before the Reset could still be received",
			"the select is not in a loop, so that the timer would have to outlive the call",
			"another case calls a function, which would then run on the timer's time",
		},
	},
	find: findTimers,
}

func findTimers(f *function) []*site {
	var sites []*site
	for _, c := range f.calls("time.After", "time.NewTimer", "time.Tick", "time.NewTicker") {
		call := c.Node().(*ast.CallExpr)
		s := &site{nodes: []ast.Node{call}, mechanism: calling(f.callee(call))}
		switch choice := selectAround(c); {
		case len(f.workLoops(c)) > 0:
			s.message = fmt.Sprintf("%s makes a new timer on every turn of the loop", f.callee(call))
			s.advice = fmt.Sprintf("make one time.Timer before the loop, and Reset(%s) it for each wait", types.ExprString(call.Args[0]))
			s.rewrite = func(r *rewriter) error { return r.reuseTimer(c) }
		case choice != nil && len(choice.Body.List) > 1:
			s.message = f.callee(call) + " makes a timer on every call, also when another case is ready at once"
			s.advice = "try the other cases first, in a select with a default, or keep timers in a sync.Pool and Reset them"
			s.rewrite = refuse("the select is not in a loop, so the timer would have to outlive the call")
		default:
			continue
		}
		sites = append(sites, s)
	}
	return sites
}

func (r *rewriter) reuseTimer(c cursor) error {
	call, choice := r.callTo(c.Node(), "time.After"), selectAround(c)
	if call == nil || choice == nil || !is[*ast.UnaryExpr](c.Parent().Node()) || !is[*ast.CommClause](c.Parent().Parent().Parent().Node()) {
		return withhold("it is not a plain time.After in a select, so whet cannot see where the timer's use ends")
	}
	if !r.allows("go1.23") || r.keepsOldTimers() {
		return withhold("with the timers of before go 1.23, a tick from before a Reset can still be received")
	}
	loop, stmt := withLabels(loopsAround(c)[0]), r.cursorOf(choice)
	if !inList(loop) || !inList(stmt) || hasGoto(c) {
		return withhold("a label or a goto leaves no place for the timer")
	}
	if r.canHoist(call.Args[0], loop.Node()) != nil {
		return withhold("the duration %s can change while the loop runs", r.text(call.Args[0]))
	}
	if slices.ContainsFunc(choice.Body.List, func(clause ast.Stmt) bool {
		comm := clause.(*ast.CommClause).Comm
		return comm != nil && has(comm, func(n ast.Node) bool {
			return is[*ast.CallExpr](n) && n != call && r.isCallOrReceive(n) && r.callTo(n, "(context.Context).Done") == nil
		})
	}) {
		return withhold("another case calls a function, which would then run on the timer's time")
	}
	timer, duration := r.local("timer", "timeout"), r.text(call.Args[0])
	r.before(loop.Node(), timer+" := "+r.pkg("time", loop.Node().Pos())+"NewTimer("+duration+")")
	r.before(choice, timer+".Reset("+duration+")")
	r.replace(call, timer+".C")
	return r.done("reuse one timer")
}

// keepsOldTimers reports whether a go.mod or a //go:debug line of the program's own asks for them.
func (f *function) keepsOldTimers() bool {
	asks := func(path string) bool {
		content, _ := os.ReadFile(path) // a package with no go.mod asks for nothing
		return bytes.Contains(content, []byte("asynctimerchan"))
	}
	return slices.ContainsFunc(f.Package.Program.Graph.Packages, func(p *gotool.Package) bool {
		return p.Module != nil && p.Module.Main && (asks(p.Module.GoMod) || (p.Name == "main" && slices.ContainsFunc(p.Files(p.GoFiles), asks)))
	})
}
