package rules

import (
	"fmt"
	"go/ast"
	"go/types"
)

var finalizerPerObject = &Rule{
	Name:    "finalizer",
	Message: "every new object gets a finalizer",
	Advice:  "release it with an explicit Close",
	Manual: Manual{
		Mechanism: "runtime.SetFinalizer and runtime.AddCleanup take a lock and add a record to the object's span, which costs many " +
			"times the allocation. An object with a finalizer also outlives one more collection, and one goroutine runs them all.",
		Gain:          "11 times faster on 100 small objects",
		Before:        "h := &Handle{id: id}\nruntime.SetFinalizer(h, (*Handle).Close)",
		After:         "h := &Handle{id: id}\ndefer h.Close()",
		RewrittenWhen: "never: every user of the object has to release it.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    findFinalizers,
}

func findFinalizers(f *function) []*site {
	var sites []*site
	for _, c := range f.calls("runtime.SetFinalizer", "runtime.AddCleanup") {
		call := c.Node().(*ast.CallExpr)
		if len(call.Args) < 2 || f.info.Types[call.Args[1]].IsNil() {
			continue
		}
		sites = append(sites, &site{
			nodes: []ast.Node{call}, mechanism: calling("runtime.SetFinalizer", "runtime.AddCleanup"),
			message: fmt.Sprintf("%s is called for every %s", f.callee(call), f.typeLabel(f.typeOf(call.Args[0]))),
			advice:  fmt.Sprintf("release %s with an explicit Close, or register one long-lived owner of many such objects", types.ExprString(call.Args[0])),
		})
	}
	return sites
}
