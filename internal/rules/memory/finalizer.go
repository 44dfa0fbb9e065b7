package memory

import (
	"fmt"
	"go/ast"
	"go/types"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var FinalizerPerObject = &engine.Rule{
	Name:    "finalizer",
	Message: "every new object gets a finalizer",
	Advice:  "in place of {call}, release the object with an explicit Close",
	Manual: engine.Manual{
		Mechanism: "runtime.SetFinalizer and runtime.AddCleanup take a lock and add a record to the object's span, which costs many " +
			"times the allocation. An object with a finalizer also outlives one more collection, and one goroutine runs them all.",
		Gain:          "11 times faster on 100 small objects",
		Before:        "h := &Handle{id: id}\nruntime.SetFinalizer(h, (*Handle).Close)",
		After:         "h := &Handle{id: id}\ndefer h.Close()",
		RewrittenWhen: "never: every user of the object has to release it.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    findFinalizers,
}

func findFinalizers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls("runtime.SetFinalizer", "runtime.AddCleanup") {
		call := c.Node().(*ast.CallExpr)
		if len(call.Args) < 2 || f.Info.Types[call.Args[1]].IsNil() {
			continue
		}
		sites = append(sites, &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: engine.Calling("runtime.SetFinalizer", "runtime.AddCleanup"),
			Message: fmt.Sprintf("%s is called for every %s", f.Callee(call), f.TypeLabel(f.TypeOf(call.Args[0]))),
			Advice:  fmt.Sprintf("release %s with an explicit Close, or register one long-lived owner of many such objects", types.ExprString(call.Args[0])),
		})
	}
	return sites
}
