package instrument

import (
	"fmt"
	"go/types"
	"maps"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
)

// variablesBeneath lists, sorted, the package variables that the changed functions lead to in either version.
func (p *planner) variablesBeneath() []string {
	var changed []string
	for _, f := range p.Funcs {
		changed = append(changed, f.Key)
	}
	keys := map[string]bool{}
	for side := range p.Decls {
		for _, d := range p.graph.below(side, math.MaxInt, changed...) {
			if isVariable(d) {
				keys[d.Key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// sharedVariable returns a variable that both versions have with one type, or nil.
func (p *planner) sharedVariable(key string) types.Object {
	before, now := p.Decls[change.Old][key], p.Decls[change.New][key]
	if !isVariable(before) || !isVariable(now) {
		return nil
	}
	if canonical(before.Object.Type()) != canonical(now.Object.Type()) || !p.Fits(now.Object.Type()) {
		return nil
	}
	return now.Object
}

func isPlain(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsConstType != 0
}

// addSetters chooses a function for each plain exported variable that the changed code leads to.
func (p *planner) addSetters() {
	for _, key := range p.variablesBeneath() {
		v := p.sharedVariable(key)
		if v == nil || !change.Exported(v) || !isPlain(v.Type()) {
			continue
		}
		h := p.byPath[v.Pkg().Path()]
		if h == nil {
			continue
		}
		kind, ok := h.spell(v.Type())
		if !ok {
			continue
		}
		literal := fmt.Sprintf("func(value %s) { %s = value }", kind, v.Name())
		params := types.NewTuple(types.NewParam(v.Pos(), nil, "value", v.Type()))
		p.ops = append(p.ops, &op{
			// In an internal package, a variable that nothing assigns to is as good as a constant.
			Op:     Op{Package: h.path, Name: "set " + v.Name(), Public: !p.isConfined(h.path) || p.isMutable(key)},
			chosen: true, home: h, expr: literal, spelling: literal, sets: key,
			signature: types.NewSignatureType(nil, nil, nil, params, nil, false),
		})
	}
}

// globals names a home's variables that someone outside the scripts can see. The rest are the
// code's own business, as a cache is. A rewrite of whet's own has no business with any.
func (p *planner) globals(h *home, beneath []string) []string {
	var names []string
	for _, key := range beneath {
		v := p.sharedVariable(key)
		if v == nil || v.Pkg().Path() != h.path {
			continue
		}
		readElsewhere := isPlain(v.Type()) && slices.ContainsFunc(p.Callers(key), func(user string) bool { return !p.Edited(user) })
		if change.Exported(v) || (p.isMutable(key) && (p.options.Strict || readElsewhere || h.testsName(v.Name()))) {
			names = append(names, v.Name())
		}
	}
	return names
}

// locks names the variables of one version of a home that hold a mutex.
func (p *planner) locks(side int, h *home, beneath []string) []string {
	var names []string
	for _, key := range beneath {
		if d := p.Decls[side][key]; isVariable(d) && d.Object.Pkg().Path() == h.path && holdsLock(d.Object.Type()) {
			names = append(names, d.Object.Name())
		}
	}
	return names
}

// sentinels names the variables of type error that both versions of a home have.
func (p *planner) sentinels(h *home) []string {
	return slices.DeleteFunc(slices.Clone(h.versions[change.New].Types.Scope().Names()), func(name string) bool {
		v := p.sharedVariable(h.path + "." + name)
		return v == nil || !isError(v.Type())
	})
}

func isError(t types.Type) bool { return types.Unalias(t) == types.Universe.Lookup("error").Type() }

// holdsLock reports whether a mutex lies in a value, or behind its pointers.
func holdsLock(t types.Type) (holds bool) {
	change.EachNamed(t, map[types.Type]bool{}, func(named *types.Named) bool {
		key := change.Key(named.Obj())
		holds = holds || key == "sync.Mutex" || key == "sync.RWMutex"
		return !holds && !strings.HasPrefix(key, "sync.")
	})
	return holds
}
