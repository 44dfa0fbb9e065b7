package proof

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/toolchain/source"
)

// literalsOf collects the constants of functions, which are the values that their branches turn on.
// Each is a string or an int64.
func literalsOf(funcs ...*source.Func) (values []any) {
	for _, fn := range funcs {
		values = append(values, literalsIn(fn.Decl, fn.Package.Info)...)
	}
	return values
}

func literalsIn(node ast.Node, info *types.Info) (values []any) {
	for n := range ast.Preorder(node) {
		e, ok := n.(ast.Expr)
		if !ok || info.Types[e].Value == nil {
			continue
		}
		switch value := info.Types[e].Value; value.Kind() {
		case constant.String:
			values = append(values, constant.StringVal(value))
		case constant.Int:
			number, _ := constant.Int64Val(value)
			values = append(values, number)
			if literal, ok := e.(*ast.BasicLit); ok && literal.Kind == token.CHAR {
				values = append(values, string(rune(number)))
			}
		}
	}
	return values
}

// tableLiterals collects the constants that fill the changed package variables which a function uses.
// An entry of a table takes no branch of its own, so only an input that names it shows that it changed.
// Of large tables it keeps what only one version has, since the rest would crowd that out.
func (c *cast) tableLiterals() []any {
	const mostShared = 64
	changed := slices.DeleteFunc(c.variables(), func(key string) bool { return !c.moved[key] })
	found := [2]map[any]bool{{}, {}}
	for side, decls := range c.decls {
		for key, d := range decls {
			fills := isInit(key) && slices.ContainsFunc(changed, func(variable string) bool { return d.uses[variable] })
			if fills || slices.Contains(changed, key) {
				for _, value := range literalsIn(d.node, d.info) {
					found[side][value] = true
				}
			}
		}
	}
	var differing, shared []any
	for side, values := range found {
		for value := range values {
			if !found[1-side][value] {
				differing = append(differing, value)
			} else if side == oldSide {
				shared = append(shared, value)
			}
		}
	}
	if len(shared) > mostShared {
		return differing
	}
	return append(differing, shared...)
}

// splitLiterals sorts the values by type, and leaves out repeats.
func splitLiterals(values []any) (texts []string, numbers []int64) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			texts = append(texts, value)
		case int64:
			numbers = append(numbers, value)
		}
	}
	slices.Sort(texts)
	slices.Sort(numbers)
	return slices.Compact(texts), slices.Compact(numbers)
}
