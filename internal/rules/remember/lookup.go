package remember

import (
	"fmt"
	"go/ast"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// lookupSites finds where a field or a method of a reflect.Value is looked up by name. Only what is found is
// stored, so the program's own types bound the cache, wherever the names come from.
func lookupSites(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("(reflect.Value).FieldByName", "(reflect.Value).MethodByName") {
		call := c.Node().(*ast.CallExpr)
		s := &engine.Site{
			Nodes: []ast.Node{call}, Mechanism: engine.Enters(f.CalleeName(call)),
			Message: fmt.Sprintf("%s searches for every value what depends only on its type and the name", query.ShortExpr(call.Fun)),
			Advice:  "keep the index for each reflect.Type and name, in a small cache that goroutines can share",
			Confirm: engine.CpuAtLeast(LeastShare),
			Rewrite: func(r *engine.Rewriter) error { return r.RememberLookup(call, nil) },
		}
		if owner := holderOfField(f, ast.Unparen(call.Args[0])); owner != nil {
			s.Variants = append(s.Variants, func(r *engine.Rewriter) error { return r.RememberLookup(call, owner) })
		}
		sites = append(sites, s)
	}
	return sites
}
