package instrument

import (
	"bufio"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strings"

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
		fn := decls[key]
		if fn == nil {
			continue
		}
		own = append(own, p.literalsOf(fn)...)
		for callee := range fn.Calls {
			t.Matches = t.Matches || strings.HasPrefix(callee, "regexp.")
		}
		if fn.Calls["bufio.NewScanner"] {
			own = append(own, constant.MakeInt64(bufio.MaxScanTokenSize))
		}
		for _, d := range p.nearBeneath(side, key) {
			beneath = append(beneath, p.literalsOf(d)...)
		}
		for _, d := range p.graph.down(side, fn) {
			if isVariable(d) {
				beneath = append(beneath, front(p.literalsOf(d), mostOfTable)...)
			}
		}
	}
	entries := p.tableLiterals(t.Func)
	t.Entries, _, _ = splitLiterals(entries)
	t.Strings, t.Ints, t.Floats = splitLiterals(slices.Concat(own, p.registeredNames(key), entries, beneath))
}

func front[T any](list []T, most int) []T { return list[:min(len(list), most)] }

// literalsOf lists the distinct constants of a declaration. The caller must not modify the list.
func (p *planner) literalsOf(d *change.Decl) []constant.Value {
	values, ok := p.literals[d]
	if !ok {
		seen := map[string]bool{}
		for _, value := range literalsIn(d.Node, d.Info) {
			if text := value.ExactString(); !seen[text] {
				values, seen[text] = append(values, value), true
			}
		}
		p.literals[d] = values
	}
	return values
}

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
func (p *planner) tableLiterals(f *change.Func) []constant.Value {
	var values []constant.Value
	seen := map[string]bool{}
	for side := range p.Decls {
		for _, d := range p.graph.below(side, mostBeneath, f.Key) {
			if isVariable(d) && p.Moved(d.Key) && !seen[d.Key] {
				values, seen[d.Key] = append(values, p.entriesOf(d.Key)...), true
			}
		}
	}
	return values
}

// entriesOf lists the constants of a variable's initializer and of the init functions that name it.
// Of a large table it keeps what only one version has, since the rest would crowd that out.
func (p *planner) entriesOf(key string) []constant.Value {
	if entries, ok := p.entries[key]; ok {
		return entries
	}
	var values [2][]constant.Value
	found := [2]map[string]bool{{}, {}}
	for side, decls := range p.Decls {
		if decls[key] != nil {
			values[side] = slices.Clone(p.literalsOf(decls[key]))
		}
		for _, user := range p.Users(side, key) {
			if decls[user].IsInit() {
				values[side] = append(values[side], p.literalsOf(decls[user])...)
			}
		}
		for _, value := range values[side] {
			found[side][value.ExactString()] = true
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
		shared = nil
	}
	p.entries[key] = front(append(differing, shared...), mostLiterals)
	return p.entries[key]
}

// splitLiterals sorts values by kind, and leaves out repeats.
func splitLiterals(values []constant.Value) (texts []string, ints []int64, floats []float64) {
	for _, value := range values {
		switch value.Kind() {
		case constant.String:
			texts = append(texts, constant.StringVal(value))
		case constant.Int:
			if signed, exact := constant.Int64Val(value); exact {
				ints = append(ints, signed)
			} else if unsigned, exact := constant.Uint64Val(value); exact {
				ints = append(ints, int64(unsigned)) // which has the same bits
			}
		case constant.Float:
			if number, _ := constant.Float64Val(value); !math.IsInf(number, 0) {
				floats = append(floats, number)
			}
		}
	}
	return firstDistinct(texts), firstDistinct(ints), firstDistinct(floats)
}

func firstDistinct[T comparable](list []T) []T {
	var distinct []T
	seen := map[T]bool{}
	for _, value := range list {
		if !seen[value] && len(distinct) < mostLiterals {
			distinct, seen[value] = append(distinct, value), true
		}
	}
	return distinct
}
