package system

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var CgoCall = &engine.Rule{
	Name:    "cgo-call",
	Message: "time goes to crossing into C and back",
	Advice:  "give each call into C in {function} more to do, or do the work in Go",
	Manual: engine.Manual{
		Mechanism: "A call into C tells the scheduler that the thread is leaving, switches stacks, and does it all in reverse on return. " +
			"That takes some tens of nanoseconds, many times a Go call, and a pointer argument is checked and moved to the heap. " +
			"whet reports a call only if a real part of its samples is in the runtime's side of the crossing.",
		Gain:          "57 times faster on 1,000 multiplications",
		Before:        "for _, x := range values {\n\ttotal += C.square(x)\n}",
		After:         "total := C.sum_squares(&values[0], C.int(len(values)))",
		RewrittenWhen: "never: it takes a new function in C, or in Go.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    findCgoCalls,
}

// crossing leaves out runtime.cgocall itself, on which the time in C is counted too.
var crossing = engine.Through("runtime.entersyscall", "runtime.reentersyscall", "runtime.exitsyscall", "runtime.cgoCheck")

func findCgoCalls(f *query.Function) []*engine.Site {
	if !slices.ContainsFunc(f.File.Syntax.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` }) {
		return nil
	}
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		sel, ok := c.Node().(*ast.CallExpr).Fun.(*ast.SelectorExpr)
		if !ok || f.Text(sel.X) != "C" {
			continue
		}
		name := sel.Sel.Name
		s := &engine.Site{
			Nodes: []ast.Node{c.Node()},
			// A conversion such as C.int(x) looks like a call, but has no such frame.
			Mechanism: func(beneath []stack.Frame) bool {
				return slices.ContainsFunc(beneath, func(f stack.Frame) bool {
					return strings.HasSuffix(f.Function, "._Cfunc_"+name) || strings.HasSuffix(f.Function, "._C2func_"+name)
				})
			},
			Confirm: func(costs []evidence.Cost) bool {
				return engine.PartOfCosts(costs, func(c evidence.Cost) bool { return crossing(c.Beneath) }) >= 0.3
			},
			Message: fmt.Sprintf("C.%s does so little that much of its time goes to crossing into C and back", name),
			Advice:  fmt.Sprintf("give C.%s more to do in each call, or write it in Go", name),
		}
		if len(f.WorkLoops(c)) > 0 {
			s.Advice = fmt.Sprintf("move the loop into C and cross once, or write C.%s in Go", name)
		}
		sites = append(sites, s)
	}
	return sites
}
