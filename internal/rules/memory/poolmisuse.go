package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var PoolMisuse = &engine.Rule{
	Name:    "pool-misuse",
	Message: "a sync.Pool is used in a way that allocates",
	Advice:  "keep pointers in the pool, and give {call} the pointer that Get returned",
	Manual: engine.Manual{
		Mechanism: "Put takes an interface, so a slice or a struct is copied to the heap on every Put, and so is a local whose address " +
			"is put. A pool that nothing is put back in runs New for every Get, and is slower than no pool.",
		Gain:          "3.6 times faster on a Get and a Put of a slice",
		Before:        "buf := pool.Get().([]byte)\ndefer pool.Put(buf)",
		After:         "buf := pool.Get().(*[]byte)\ndefer pool.Put(buf)",
		RewrittenWhen: "a pool of slices is private to one function, which gets from it once and puts back once.",
		WithheldWhen: []string{
			"other code uses the pool: New and every Get and Put have to change together",
			"nothing is put back: only a person knows when a value is free, and what must be reset in it",
		},
	},
	SharesState: true,
	Find:        findPoolMisuse,
}

const poolPut, poolGet = "(*sync.Pool).Put", "(*sync.Pool).Get"

func findPoolMisuse(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(poolPut) {
		call := c.Node().(*ast.CallExpr)
		if len(call.Args) != 1 || query.MethodOperand(call) == nil {
			continue
		}
		pool, arg := types.ExprString(query.MethodOperand(call)), ast.Unparen(call.Args[0])
		if t := f.TypeOf(arg); query.NeedsBox(t) {
			sites = append(sites, &engine.Site{
				Nodes: []ast.Node{call}, Mechanism: engine.Calling("runtime.convT"), Allocates: true,
				Message: fmt.Sprintf("%s.Put allocates, because a %s is not a pointer", pool, f.TypeLabel(t)),
				Advice:  fmt.Sprintf("keep *%s in %s, and put back the pointer that Get returned", f.TypeLabel(t), pool),
				Rewrite: func(r *engine.Rewriter) error { return poolPointers(r, c, nil) },
			})
		} else if address, ok := arg.(*ast.UnaryExpr); ok && address.Op == token.AND {
			if v := f.Variable(address.X); v != nil && query.Is[*types.Slice](v.Type().Underlying()) {
				sites = append(sites, &engine.Site{
					Nodes: []ast.Node{v.Def.Node()}, Mechanism: engine.NewObject, Allocates: true,
					Confirm: func(costs []evidence.Cost) bool { return engine.AllocatesAbout(costs, f.BytesOf(v.Type())) },
					Message: fmt.Sprintf("%s.Put(&%s) moves %[2]s to the heap each time", pool, v.Name()),
					Advice:  "in {function}, keep the pointer that Get returned, store the slice through it, and put that back",
					Rewrite: func(r *engine.Rewriter) error { return poolPointers(r, c, v) },
				})
			}
		}
	}
	for _, c := range f.Calls(poolGet) {
		if pool := query.MethodOperand(c.Node().(*ast.CallExpr)); pool != nil && neverRefilled(f, pool) {
			name := types.ExprString(pool)
			sites = append(sites, &engine.Site{
				Nodes: []ast.Node{c.Node()}, Lifts: true,
				Mechanism: engine.Calling("sync.(*Pool).Get"),
				Message:   fmt.Sprintf("nothing is ever put back in %s, so every Get makes a new value", name),
				Advice:    fmt.Sprintf("call %s.Put when the value is done with, or drop the pool", name),
				Rewrite:   engine.Refuse("only a person knows when the value is free, and what must be reset in it"),
			})
		}
	}
	return sites
}

// neverRefilled reports whether a pool is private to the package, which only ever gets from it.
func neverRefilled(f *query.Function, pool ast.Expr) bool {
	v := f.NamedBy(pool)
	if v == nil || v.Exported() || (v.Kind() != types.PackageVar && (!v.IsField() || v.Type().String() != "sync.Pool")) {
		return false
	}
	for _, use := range f.PackageUses(v) {
		sel, ok := use.Parent().Node().(*ast.SelectorExpr)
		if use.ParentEdgeKind() != edge.KeyValueExpr_Key && (!ok || sel.Sel.Name == "Put") {
			return false
		}
	}
	return true
}
