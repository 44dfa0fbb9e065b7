package rules

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
)

// findLargeObjects finds the large structs that are made for one call, such as a request's state, for buffer-not-pooled.
func findLargeObjects(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.UnaryExpr)(nil)) {
		e := c.Node().(ast.Expr)
		address, _ := e.(*ast.UnaryExpr)
		if f.callTo(e, "new") == nil && (address == nil || address.Op != token.AND || !is[*ast.CompositeLit](address.X)) {
			continue
		}
		pointer, ok := f.typeOf(e).(*types.Pointer)
		if !ok || !is[*types.Struct](pointer.Elem().Underlying()) || f.bytesOf(pointer.Elem()) < largeBuffer || f.runsOnce(c) {
			continue
		}
		size, kind, user := f.bytesOf(pointer.Elem()), f.typeLabel(pointer.Elem()), f.lastUser(c)
		if user == "" {
			continue
		}
		sites = append(sites, &site{
			nodes: []ast.Node{e}, mechanism: makingObject, allocates: true,
			message: fmt.Sprintf("a %s of %s is allocated for each call of %s, which then drops it", kind, unit.Bytes(float64(size)), user),
			advice:  fmt.Sprintf("if nothing that %s calls keeps the %s, take it from a sync.Pool, reset every field, and put it back at the end; or make it smaller", user, kind),
			confirm: func(costs []evidence.Cost) bool { return allocatesAbout(costs, size) },
			rewrite: refuse("only you know that nothing keeps it, and what must be reset"),
		})
	}
	return sites
}

// lastUser names the function that works with the object at c and then seems to drop it: this one, or all that call it.
func (f *function) lastUser(c cursor) string {
	v := f.holder(c)
	if v != nil && f.onlyWorkedWith(v) {
		return f.Decl.Name.Name
	}
	result := f.lastResult()
	if result == nil || f.originOf(result) != c.Node() || f.Decl.Name.IsExported() {
		return ""
	}
	var users []string
	for use := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if f.info.Uses[use.Node().(*ast.Ident)] != f.info.Defs[f.Decl.Name] {
			continue
		}
		if use.ParentEdgeKind() == edge.SelectorExpr_Sel {
			use = use.Parent()
		}
		caller := f.functionAround(use)
		if caller != nil && strings.HasSuffix(caller.File.Path, "_test.go") {
			continue
		}
		if caller == nil || use.ParentEdgeKind() != edge.CallExpr_Fun {
			return ""
		}
		if v := caller.holder(use.Parent()); v == nil || !caller.onlyWorkedWith(v) {
			return ""
		}
		users = append(users, caller.Decl.Name.Name)
	}
	return unit.List(slices.Compact(users))
}

// onlyWorkedWith reports whether a function calls v's methods and lends it to others, and is not seen to keep it.
func (f *function) onlyWorkedWith(v *variable) bool {
	return slices.ContainsFunc(v.uses, f.selects) && f.memoryBehind(v).SeemsDropped()
}
