package memory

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
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

// findLargeObjects finds the large structs that are made for one call, such as a request's state, for buffer-not-pooled.
func findLargeObjects(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil), (*ast.UnaryExpr)(nil)) {
		e := c.Node().(ast.Expr)
		address, _ := e.(*ast.UnaryExpr)
		if f.CallTo(e, "new") == nil && (address == nil || address.Op != token.AND || !query.Is[*ast.CompositeLit](address.X)) {
			continue
		}
		pointer, ok := f.TypeOf(e).(*types.Pointer)
		if !ok || !query.Is[*types.Struct](pointer.Elem().Underlying()) || f.BytesOf(pointer.Elem()) < largeBuffer ||
			guess.RunsOnce(f, c) {
			continue
		}
		size, kind, user := f.BytesOf(pointer.Elem()), f.TypeLabel(pointer.Elem()), lastUser(f, c)
		if user == "" {
			continue
		}
		sites = append(sites, &engine.Site{
			Nodes: []ast.Node{e}, Mechanism: engine.MakingObject, Allocates: true,
			Message: fmt.Sprintf("a %s of %s is allocated for each call of %s, which then drops it", kind, unit.Bytes(float64(size)), user),
			Advice:  fmt.Sprintf("if nothing that %s calls keeps the %s, take it from a sync.Pool, reset every field, and put it back at the end; or make it smaller", user, kind),
			Confirm: func(costs []evidence.Cost) bool { return engine.AllocatesAbout(costs, size) },
			Rewrite: engine.Refuse("only you know that nothing keeps it, and what must be reset"),
		})
	}
	return sites
}

// lastUser names the function that works with the object at c and then seems to drop it: this one, or all that call it.
func lastUser(f *query.Function, c query.Cursor) string {
	v := f.Holder(c)
	if v != nil && onlyWorkedWith(f, v) {
		return f.Decl.Name.Name
	}
	result := f.LastResult()
	if result == nil || f.OriginOf(result) != c.Node() || f.Decl.Name.IsExported() {
		return ""
	}
	var users []string
	for use := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		if f.Info.Uses[use.Node().(*ast.Ident)] != f.Info.Defs[f.Decl.Name] {
			continue
		}
		if use.ParentEdgeKind() == edge.SelectorExpr_Sel {
			use = use.Parent()
		}
		caller := f.FunctionAround(use)
		if caller != nil && strings.HasSuffix(caller.File.Path, "_test.go") {
			continue
		}
		if caller == nil || use.ParentEdgeKind() != edge.CallExpr_Fun {
			return ""
		}
		if v := caller.Holder(use.Parent()); v == nil || !onlyWorkedWith(caller, v) {
			return ""
		}
		users = append(users, caller.Decl.Name.Name)
	}
	return unit.List(slices.Compact(users))
}

// onlyWorkedWith reports whether a function calls v's methods and lends it to others, and is not seen to keep it.
func onlyWorkedWith(f *query.Function, v *query.Variable) bool {
	return slices.ContainsFunc(v.Uses, f.Selects) && guess.MemoryBehind(f, v).SeemsDropped()
}
