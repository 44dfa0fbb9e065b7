package guarded

import (
	"go/ast"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// clearSites finds the calls of sync.Map.Clear, which allocates a new root also for a map that is empty.
func clearSites(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("(*sync.Map).Clear") {
		call := c.Node().(*ast.CallExpr)
		if query.Is[*ast.FuncLit](query.BodyOf(c).Node()) {
			continue // as in the rewrite
		}
		name := query.ShortExpr(query.MethodOperand(call))
		s := &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: engine.Calling("sync.(*Map).Clear"),
			Message: "clearing " + name + " allocates, also if it is empty", Advice: "clear it only if Range finds an entry",
			Rewrite: func(r *engine.Rewriter) error { return clearIfUsed(r, c) },
		}
		if counts := f.CountedCall(call); counts != nil {
			s.Facts = []string{name + " is cleared " + counts.Times() + "."}
		}
		sites = append(sites, s)
	}
	return sites
}

const clearHelper = `// NAME clears m. Clear allocates also for a map that is empty, and Range does not.
func NAME(m *sync.Map) {
m.Range(func(_, _ any) bool {
m.Clear()
return false
})
}`

func clearIfUsed(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	operand := query.MethodOperand(call)
	address, ok := map[string]string{"sync.Map": "&", "*sync.Map": ""}[r.TypeOf(operand).String()]
	if !ok {
		return engine.Withhold("the map is embedded in another type")
	}
	r.Replace(call, r.Helper(clearHelper, call.Pos(), "clearIfUsed")+"("+address, operand, ")")
	return r.Done("clear %s only if there is an entry", query.ShortExpr(operand))
}
