package change

import (
	"go/ast"
	"go/types"
	"iter"

	"golang.org/x/tools/go/types/typeutil"
)

// This file tells the code that an initializer runs from the code that it only stores.

// executed yields the nodes of a part of a declaration, without the function literals that it only stores.
func (d *Decl) executed(node ast.Node) iter.Seq[ast.Node] {
	return func(yield func(ast.Node) bool) {
		more := true
		ast.Inspect(node, func(n ast.Node) bool {
			if n == nil || d.isStoredBody(n) {
				return false
			}
			more = more && yield(n)
			return more
		})
	}
}

// storedBodies has the bodies of the function literals that the declaration keeps for later, as in
// a table or a call of http.HandleFunc. Any other literal may run at once.
func (d *Decl) storedBodies() map[ast.Node]bool {
	if d.stored != nil {
		return d.stored
	}
	d.stored = map[ast.Node]bool{}
	for n := range ast.Preorder(d.Node) {
		if call, ok := n.(*ast.CallExpr); ok && d.Func != nil && callsValue(d.Info, call) {
			if v := rootOf(d.Info, call.Fun); v != nil && v.Kind() == types.LocalVar {
				return d.stored // it may call what it has just stored
			}
		}
	}
	for n := range ast.Preorder(d.Node) {
		for _, e := range storedBy(d, n) {
			if literal, ok := e.(*ast.FuncLit); ok {
				d.stored[literal.Body] = true
			}
		}
	}
	return d.stored
}

// callsValue reports whether a call is of a function that is held in a variable, a field or an element.
func callsValue(info *types.Info, call *ast.CallExpr) bool {
	_, declared := typeutil.Callee(info, call).(*types.Func)
	return !declared && info.Types[call.Fun].IsValue()
}

func storedBy(d *Decl, n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.CompositeLit:
		return n.Elts
	case *ast.KeyValueExpr:
		return []ast.Expr{n.Value}
	case *ast.ValueSpec:
		if n == d.Node {
			return n.Values
		}
	case *ast.CallExpr:
		if callee := typeutil.Callee(d.Info, n); callee != nil && callee.Name() == "HandleFunc" {
			return n.Args
		}
	}
	return nil
}

// sameButForStored reports whether two versions differ only in the function literals that they store.
func (d *Decl) sameButForStored(other *Decl) bool {
	return spellWhole(d.Info, d.Node, d.isStoredBody) == spellWhole(other.Info, other.Node, other.isStoredBody)
}

// isStoredBody reports whether a node is the body of a stored function literal.
func (d *Decl) isStoredBody(n ast.Node) bool { return isNode[*ast.BlockStmt](n) && d.storedBodies()[n] }
