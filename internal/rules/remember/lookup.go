package remember

import (
	"fmt"
	"go/ast"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// lookupSites finds where a field or a method of a reflect.Value is looked up by name.
func lookupSites(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("(reflect.Value).FieldByName", "(reflect.Value).FieldByNameFunc", "(reflect.Value).MethodByName") {
		call := c.Node().(*ast.CallExpr)
		s := &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: engine.Enters(f.CalleeName(call)),
			Message: fmt.Sprintf("%s searches for every value what depends only on its type and the name", query.ShortExpr(call.Fun)),
			Advice:  "in place of {call}, keep the index for each reflect.Type and name, in a small cache that goroutines can share",
			Confirm: engine.CpuAtLeast(LeastShare),
			Rewrite: func(r *engine.Rewriter) error { return r.RememberLookup(call, nil, keepsMissing(f, call)) },
		}
		if f.CalleeName(call) == "FieldByNameFunc" {
			s.Rewrite = func(r *engine.Rewriter) error { return r.RememberFieldMatch(call, keepsMissing(f, call)) }
		} else if owner := holderOfField(f, ast.Unparen(call.Args[0])); owner != nil {
			s.Variants = append(s.Variants, func(r *engine.Rewriter) error { return r.RememberLookup(call, owner, true) })
		}
		sites = append(sites, s)
	}
	return sites
}

// keepsMissing reports whether a cache should keep that a name was not found, which is the slowest search for a field.
// The names in a request could fill the cache that way. Without them, the program's own types bound it.
func keepsMissing(f *query.Function, call *ast.CallExpr) bool {
	return !guess.FromInput(f, call.Args[0])
}
