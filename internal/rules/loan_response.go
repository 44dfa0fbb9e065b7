package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
)

// This file follows a loan through a middleware's own ResponseWriter. net/http forbids a handler to use one after it returns.

// isResponseArgument reports whether the value at c is the ResponseWriter of a call to a handler that is waited for.
func (f *function) isResponseArgument(c cursor) bool {
	if c.ParentEdgeKind() != edge.CallExpr_Args || c.ParentEdgeIndex() != 0 || c.Parent().ParentEdgeKind() != edge.ExprStmt_X {
		return false
	}
	s, ok := f.typeOf(c.Parent().Node().(*ast.CallExpr).Fun).Underlying().(*types.Signature)
	return ok && s.Params().Len() == 2 && s.Results().Len() == 0 &&
		s.Params().At(0).Type().String() == "net/http.ResponseWriter" && s.Params().At(1).Type().String() == "*net/http.Request"
}

// literalAround returns the struct literal, with its &, that the value at c is a field of, and that field.
func (f *function) literalAround(c cursor) (literal cursor, field *types.Var) {
	element := c
	if c.ParentEdgeKind() == edge.KeyValueExpr_Value {
		element = c.Parent()
	}
	if element.ParentEdgeKind() != edge.CompositeLit_Elts {
		return cursor{}, nil
	}
	literal = element.Parent()
	fields, ok := f.typeOf(literal.Node().(ast.Expr)).Underlying().(*types.Struct)
	if !ok || element.ParentEdgeIndex() >= fields.NumFields() {
		return cursor{}, nil
	}
	field = fields.Field(element.ParentEdgeIndex())
	if pair, ok := element.Node().(*ast.KeyValueExpr); ok {
		key, _ := pair.Key.(*ast.Ident)
		field, _ = f.info.Uses[key].(*types.Var)
	}
	if address, ok := literal.Parent().Node().(*ast.UnaryExpr); ok && address.Op == token.AND {
		literal = literal.Parent()
	}
	return literal, field
}

// endsInResponse reports whether the value at c goes into a ResponseWriter of the package's own that only a handler gets,
// and none of the package's code takes it out again.
func (l loan) endsInResponse(c cursor) bool {
	literal, field := l.literalAround(c)
	if field == nil || !l.onlyServed(literal) {
		return false
	}
	t := types.Unalias(l.typeOf(literal.Node().(ast.Expr)))
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	named, ok := t.(*types.Named)
	if !ok || named.Obj().Pkg() != l.Package.Types || named.TypeArgs() != nil || (named.Obj().Exported() && field.Exported()) {
		return false
	}
	if l.seen[field] {
		return true
	}
	l.seen[field] = true
	for method := range named.Methods() {
		helper := l.Package.Func(method)
		if helper == nil {
			return false
		}
		inner, receiver := loan{newFunction(helper), l.sure, l.depth, l.seen}, &variable{Var: method.Signature().Recv()}
		receiver.def, receiver.uses = inner.references(receiver.Var)
		if slices.ContainsFunc(receiver.uses, func(use cursor) bool { return receiver.outlivedAt(use) || !inner.selects(use) }) {
			return false
		}
	}
	return !slices.ContainsFunc(l.packageUses(field), func(use cursor) bool {
		if use.ParentEdgeKind() == edge.KeyValueExpr_Key || isWrite(use) {
			return false
		}
		// Only in a method is it known to be used while the handler runs.
		method := l.declaredAround(use)
		if method == nil || !slices.Contains(slices.Collect(named.Methods()), method.info.Defs[method.Decl.Name].(*types.Func)) {
			return true
		}
		return !loan{method, l.sure, l.depth, l.seen}.ends(use)
	})
}

// selects reports whether the value at c is used only for a field of it, or to call a method.
func (f *function) selects(c cursor) bool {
	sel, ok := c.Parent().Node().(*ast.SelectorExpr)
	return ok && f.info.Selections[sel] != nil && (f.info.Selections[sel].Kind() == types.FieldVal || c.Parent().ParentEdgeKind() == edge.CallExpr_Fun)
}

// onlyServed reports whether the value at c goes to handlers as their ResponseWriter, and nowhere else.
func (f *function) onlyServed(c cursor) bool {
	v := f.holder(c)
	if v == nil {
		return f.isResponseArgument(c)
	}
	return v.def.Parent() == c.Parent() && slices.ContainsFunc(v.uses, f.isResponseArgument) &&
		!slices.ContainsFunc(v.uses, func(use cursor) bool { return v.outlivedAt(use) || (!f.isResponseArgument(use) && !f.selects(use)) })
}

// servedIn reports whether v is put into a ResponseWriter for a handler.
func (f *function) servedIn(v *variable) bool {
	return slices.ContainsFunc(v.uses, func(use cursor) bool {
		literal, field := f.literalAround(use)
		return field != nil && f.onlyServed(literal)
	})
}

// declaredAround returns the function of the package that c is in, or nil.
func (f *function) declaredAround(c cursor) *function {
	for decl := range c.Enclosing((*ast.FuncDecl)(nil)) {
		if fn := f.Package.Func(f.info.Defs[decl.Node().(*ast.FuncDecl).Name]); fn != nil {
			return newFunction(fn)
		}
	}
	return nil
}
