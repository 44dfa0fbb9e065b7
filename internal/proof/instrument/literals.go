package instrument

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"

	"whet.example/whet/internal/proof/change"
)

const (
	mostLiterals = 500 // of each kind
	mostOfTable  = 64  // from a table that did not change, and from what both versions of one share
)

// addLiterals collects the constants that a function's branches may turn on, the nearest first.
func (p *planner) addLiterals(t *Target) {
	key := t.Func.Key
	var own, beneath []constant.Value
	for side, decls := range p.Decls {
		for _, d := range p.nearBeneath(side, key) {
			if d.Key == key {
				own = append(own, literalsIn(d.Node, d.Info)...)
			} else {
				beneath = append(beneath, literalsIn(d.Node, d.Info)...)
			}
		}
		for _, used := range p.Beneath(side, key) {
			if v := decls[used]; isVariable(v) && decls[key].Uses[used] {
				beneath = append(beneath, front(literalsIn(v.Node, v.Info), mostOfTable)...)
			}
		}
	}
	entries := p.tableLiterals(t.Func)
	t.Entries, _, _ = splitLiterals(entries)
	t.Strings, t.Ints, t.Floats = splitLiterals(slices.Concat(own, p.registeredNames(key), entries, beneath))
}

func front[T any](list []T, most int) []T { return list[:min(len(list), most)] }

func literalsIn(node ast.Node, info *types.Info) []constant.Value {
	var values []constant.Value
	for n := range ast.Preorder(node) {
		e, ok := n.(ast.Expr)
		if !ok || info.Types[e].Value == nil {
			continue
		}
		value := info.Types[e].Value
		values = append(values, value)
		if literal, ok := e.(*ast.BasicLit); ok && literal.Kind == token.CHAR {
			char, _ := constant.Int64Val(constant.ToInt(value))
			values = append(values, constant.MakeString(string(rune(char))))
		}
	}
	return values
}

// registeredNames collects the constants under which a function, or a near caller, is put in a
// table, as in Register("upper", toUpper). Only an input that has such a name leads to it.
func (p *planner) registeredNames(key string) []constant.Value {
	const nearest = 12
	var values []constant.Value
	for _, key := range front(p.graph.above(key).keys, nearest) {
		for _, use := range p.graph.values[key] {
			switch use.parent.(type) {
			case *ast.CallExpr, *ast.KeyValueExpr, *ast.AssignStmt, *ast.CompositeLit:
				values = append(values, front(literalsIn(use.parent, use.in.Info), nearest)...)
			}
		}
	}
	return values
}

// tableLiterals collects the constants that fill the changed package variables which a function uses.
// An entry of a table takes no branch of its own, so only an input that names it shows that it changed.
// Of large tables it keeps what only one version has, since the rest would crowd that out.
func (p *planner) tableLiterals(f *change.Func) []constant.Value {
	changed := slices.DeleteFunc(p.variablesBeneath(f), func(key string) bool { return !p.Moved(key) })
	var values [2][]constant.Value
	found := [2]map[string]bool{{}, {}}
	for side, decls := range p.Decls {
		var fillers []string
		for _, key := range changed {
			fillers = append(fillers, key)
			for _, user := range p.Users(side, key) {
				if decls[user].IsInit() && !slices.Contains(fillers, user) {
					fillers = append(fillers, user)
				}
			}
		}
		for _, key := range fillers {
			if decls[key] == nil {
				continue
			}
			for _, value := range literalsIn(decls[key].Node, decls[key].Info) {
				if text := value.ExactString(); !found[side][text] {
					values[side], found[side][text] = append(values[side], value), true
				}
			}
		}
	}
	var differing, shared []constant.Value
	for side := range values {
		for _, value := range values[side] {
			if !found[1-side][value.ExactString()] {
				differing = append(differing, value)
			} else if side == change.Old {
				shared = append(shared, value)
			}
		}
	}
	if len(shared) > mostOfTable {
		return differing
	}
	return append(differing, shared...)
}

// splitLiterals sorts values by kind, and leaves out repeats.
func splitLiterals(values []constant.Value) (texts []string, ints []int64, floats []float64) {
	for _, value := range values {
		switch value.Kind() {
		case constant.String:
			texts = addLiteral(texts, constant.StringVal(value))
		case constant.Int:
			if signed, exact := constant.Int64Val(value); exact {
				ints = addLiteral(ints, signed)
			} else if unsigned, exact := constant.Uint64Val(value); exact {
				ints = addLiteral(ints, int64(unsigned)) // which has the same bits
			}
		case constant.Float:
			if number, _ := constant.Float64Val(value); !math.IsInf(number, 0) {
				floats = addLiteral(floats, number)
			}
		}
	}
	return texts, ints, floats
}

func addLiteral[T comparable](list []T, value T) []T {
	if len(list) == mostLiterals || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}
