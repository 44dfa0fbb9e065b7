package needless

import (
	"fmt"
	"go/ast"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var DeferInLoop = &engine.Rule{
	Name:    "defer-in-loop",
	Message: "a defer in a loop makes a record on every turn",
	Advice:  "move the body of {loop} into a function of its own, or run {call} at the end of the turn",
	Manual: engine.Manual{
		Mechanism: "An ordinary defer is compiled inline and costs next to nothing. One in a loop needs a record and a closure on " +
			"the heap for every turn. None of the calls runs until the function returns, so files and locks are held until then.",
		Gain:          "9 times faster on 100 turns",
		Before:        "for _, job := range jobs {\n\tdefer job.Release()\n\tjob.Run()\n}",
		After:         "for _, job := range jobs {\n\tfunc() {\n\t\tdefer job.Release()\n\t\tjob.Run()\n\t}()\n}",
		RewrittenWhen: "never: the calls would run sooner, and in the opposite order.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    findLoopDefers,
}

func findLoopDefers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.DeferStmt)(nil)) {
		if loops := f.WorkLoops(c); len(loops) == 0 || f.EndsLoop(c, loops[len(loops)-1]) {
			continue
		}
		stmt := c.Node().(*ast.DeferStmt)
		callee := "the closure"
		if !query.Is[*ast.FuncLit](stmt.Call.Fun) {
			callee = query.ShortExpr(stmt.Call.Fun)
		}
		sites = append(sites, &engine.Site{
			Nodes: []ast.Node{&ast.Ident{NamePos: stmt.Pos(), Name: "defer"}}, Allocates: true,
			Mechanism: engine.Either(engine.Calling("runtime.deferproc"), engine.NewObject),
			Message:   fmt.Sprintf("deferring %s in a loop makes a record on every turn, and none runs until the function returns", callee),
			Advice:    fmt.Sprintf("if %s can run at the end of each turn, move the loop's body into a function of its own; if not, defer one loop over a slice", callee),
		})
	}
	return sites
}
