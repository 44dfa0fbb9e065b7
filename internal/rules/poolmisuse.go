package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/diagnose/evidence"
)

var poolMisuse = &Rule{
	Name:    "pool-misuse",
	Message: "a sync.Pool is used in a way that allocates",
	Advice:  "keep pointers in it, and put back the pointer that Get returned",
	Manual: Manual{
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
	find:        findPoolMisuse,
}

const poolPut, poolGet = "(*sync.Pool).Put", "(*sync.Pool).Get"

func findPoolMisuse(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(poolPut) {
		call := c.Node().(*ast.CallExpr)
		if len(call.Args) != 1 || methodOperand(call) == nil {
			continue
		}
		pool, arg := types.ExprString(methodOperand(call)), ast.Unparen(call.Args[0])
		if t := f.typeOf(arg); needsBox(t) {
			sites = append(sites, &site{
				nodes: []ast.Node{call}, mechanism: calling("runtime.convT"), allocates: true,
				message: fmt.Sprintf("%s.Put allocates, because a %s is not a pointer", pool, f.typeLabel(t)),
				advice:  fmt.Sprintf("keep *%s in %s, and put back the pointer that Get returned", f.typeLabel(t), pool),
				rewrite: func(r *rewriter) error { return r.poolPointers(c, nil) },
			})
		} else if address, ok := arg.(*ast.UnaryExpr); ok && address.Op == token.AND {
			if v := f.variable(address.X); v != nil && is[*types.Slice](v.Type().Underlying()) {
				sites = append(sites, &site{
					nodes: []ast.Node{v.def.Node()}, mechanism: newObject, allocates: true,
					confirm: func(costs []evidence.Cost) bool { return allocatesAbout(costs, f.bytesOf(v.Type())) },
					message: fmt.Sprintf("%s.Put(&%s) moves %[2]s to the heap each time", pool, v.Name()),
					advice:  "keep the pointer that Get returned, store the slice through it, and put that back",
					rewrite: func(r *rewriter) error { return r.poolPointers(c, v) },
				})
			}
		}
	}
	for _, c := range f.calls(poolGet) {
		if pool := methodOperand(c.Node().(*ast.CallExpr)); pool != nil && f.neverRefilled(pool) {
			name := types.ExprString(pool)
			sites = append(sites, &site{
				nodes: []ast.Node{c.Node()}, lifts: true,
				mechanism: calling("sync.(*Pool).Get"),
				message:   fmt.Sprintf("nothing is ever put back in %s, so every Get makes a new value", name),
				advice:    fmt.Sprintf("call %s.Put when the value is done with, or drop the pool", name),
				rewrite:   refuse("only a person knows when the value is free, and what must be reset in it"),
			})
		}
	}
	return sites
}

// namedBy returns the variable or field that e ends in, or nil.
func (f *function) namedBy(e ast.Expr) *types.Var {
	if sel, ok := ast.Unparen(e).(*ast.SelectorExpr); ok {
		e = sel.Sel
	}
	id, _ := ast.Unparen(e).(*ast.Ident)
	if v, ok := f.info.ObjectOf(id).(*types.Var); ok {
		return v.Origin()
	}
	return nil
}

// packageUses returns every expression in the package that names a variable or field.
func (f *function) packageUses(v *types.Var) (uses []cursor) {
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if used, ok := f.info.Uses[c.Node().(*ast.Ident)].(*types.Var); ok && used.Origin() == v {
			if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
				c = c.Parent()
			}
			uses = append(uses, c)
		}
	}
	return uses
}

// neverRefilled reports whether a pool is private to the package, which only ever gets from it.
func (f *function) neverRefilled(pool ast.Expr) bool {
	v := f.namedBy(pool)
	if v == nil || v.Exported() || (v.Kind() != types.PackageVar && (!v.IsField() || v.Type().String() != "sync.Pool")) {
		return false
	}
	for _, use := range f.packageUses(v) {
		sel, ok := use.Parent().Node().(*ast.SelectorExpr)
		if use.ParentEdgeKind() != edge.KeyValueExpr_Key && (!ok || sel.Sel.Name == "Put") {
			return false
		}
	}
	return true
}
