package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// use is a place at which a value is handled as a whole, without its fields and methods being named.
type use struct {
	expr ast.Expr
	from types.Type
	// to is the interface that the value is converted to. It is nil if the value is copied or compared.
	to types.Type
	// callee is the function that receives the interface, or nil.
	callee types.Object
}

// uses lists those of a declaration, if any type has been altered.
func (c *Change) uses(d *Decl) []use {
	if len(c.altered) == 0 {
		return nil
	}
	f := useFinder{info: d.Info}
	ast.PreorderStack(d.Node, nil, func(n ast.Node, stack []ast.Node) bool {
		f.visit(n, stack)
		return true
	})
	return f.found
}

type useFinder struct {
	info  *types.Info
	found []use
}

func (f *useFinder) visit(n ast.Node, stack []ast.Node) {
	switch n := n.(type) {
	case *ast.CallExpr:
		f.call(n)
	case *ast.AssignStmt:
		f.assign(n.Rhs, nil, func(i int) types.Type { return typeOf(f.info, n.Lhs[i]) })
		for _, target := range n.Lhs {
			f.copies(target)
		}
	case *ast.ValueSpec:
		f.assign(n.Values, nil, func(i int) types.Type { return typeOf(f.info, n.Names[i]) })
	case *ast.ReturnStmt:
		if results := resultsAround(f.info, stack); results != nil {
			f.assign(n.Results, nil, func(i int) types.Type { return results.At(i).Type() })
		}
	case *ast.SendStmt:
		if channel, ok := typeOf(f.info, n.Chan).Underlying().(*types.Chan); ok {
			f.assign([]ast.Expr{n.Value}, nil, func(int) types.Type { return channel.Elem() })
		}
	case *ast.CompositeLit:
		f.elements(n)
	case *ast.BinaryExpr:
		if n.Op == token.EQL || n.Op == token.NEQ {
			f.found = append(f.found, use{expr: n, from: typeOf(f.info, n.X)})
		}
	case *ast.IndexExpr:
		if m, ok := typeOf(f.info, n.X).Underlying().(*types.Map); ok {
			f.found = append(f.found, use{expr: n, from: m.Key()})
		}
	case *ast.Ident:
		// Generic code can convert its type arguments to interfaces.
		for t := range f.info.Instances[n].TypeArgs.Types() {
			f.found = append(f.found, use{n, t, types.NewInterfaceType(nil, nil), f.info.Uses[n]})
		}
	}
}

// assign adds the uses among values that are assigned to variables of some types.
func (f *useFinder) assign(sources []ast.Expr, callee types.Object, wanted func(int) types.Type) {
	for i, e := range sources {
		f.copies(e)
		from := []types.Type{typeOf(f.info, e)}
		if tuple, ok := from[0].(*types.Tuple); ok {
			from = nil
			for v := range tuple.Variables() {
				from = append(from, v.Type())
			}
		}
		for j, t := range from {
			if to := wanted(i + j); types.IsInterface(to) && !types.IsInterface(t) {
				f.found = append(f.found, use{e, t, to, callee})
			}
		}
	}
}

// copies adds a use if a whole struct is read or written through a pointer, as a Clone or a Reset does.
func (f *useFinder) copies(e ast.Expr) {
	if isNode[*ast.StarExpr](ast.Unparen(e)) && f.info.Types[e].IsValue() {
		f.found = append(f.found, use{expr: e, from: typeOf(f.info, e)})
	}
}

func (f *useFinder) call(call *ast.CallExpr) {
	if tv := f.info.Types[call.Fun]; tv.IsType() {
		f.assign(call.Args, nil, func(int) types.Type { return tv.Type })
		return
	}
	signature, ok := typeOf(f.info, call.Fun).Underlying().(*types.Signature)
	if !ok || signature.Params().Len() == 0 {
		return
	}
	last := signature.Params().Len() - 1
	f.assign(call.Args, typeutil.Callee(f.info, call), func(i int) types.Type {
		t := signature.Params().At(min(i, last)).Type()
		if slice, ok := t.(*types.Slice); ok && i >= last && signature.Variadic() && !call.Ellipsis.IsValid() {
			return slice.Elem()
		}
		return t
	})
}

func (f *useFinder) elements(literal *ast.CompositeLit) {
	t := typeOf(f.info, literal)
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	for i, e := range literal.Elts {
		var to types.Type = types.Typ[types.Invalid]
		pair, keyed := e.(*ast.KeyValueExpr)
		if keyed {
			e = pair.Value
		}
		switch t := t.Underlying().(type) {
		case *types.Struct:
			if keyed {
				to = typeOf(f.info, pair.Key)
			} else if i < t.NumFields() {
				to = t.Field(i).Type()
			}
		case interface{ Elem() types.Type }:
			to = t.Elem()
		}
		f.assign([]ast.Expr{e}, nil, func(int) types.Type { return to })
	}
}

// resultsAround returns the results of the innermost function on a stack of nodes, or nil.
func resultsAround(info *types.Info, stack []ast.Node) *types.Tuple {
	for _, n := range slices.Backward(stack) {
		var name ast.Expr
		switch n := n.(type) {
		case *ast.FuncLit:
			name = n
		case *ast.FuncDecl:
			name = n.Name
		default:
			continue
		}
		if signature, ok := typeOf(info, name).(*types.Signature); ok {
			return signature.Results()
		}
		break
	}
	return nil
}
