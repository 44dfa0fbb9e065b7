package instrument

import (
	"cmp"
	"go/types"
	"iter"
	"maps"
	"slices"

	"whet.example/whet/internal/proof/change"
)

// instance is one list of type arguments that the source gives a generic function or type.
type instance struct {
	args []types.Type
	uses int
}

// instantiate returns the type of a function or a named type, with type arguments if it takes
// any. It prefers those that the source uses. The type is nil if none were found.
func (p *planner) instantiate(h *home, obj types.Object) (types.Type, []types.Type) {
	generic := obj.Type()
	params := generic.(interface{ TypeParams() *types.TypeParamList }).TypeParams()
	if params.Len() == 0 {
		return generic, nil
	}
	// A constructor has to make the very type whose methods are ops.
	for _, bound := range []map[int]types.Type{p.boundByTypes(h, generic), nil} {
		for args := range p.typeArgLists(h, change.Key(obj), params, bound) {
			s := speller{home: h}
			if s.brackets(args); s.failed {
				continue
			}
			if t, err := types.Instantiate(nil, generic, args, true); err == nil && p.Fits(t) {
				return t, args
			}
		}
	}
	return nil, nil
}

// boundByTypes gives, by index, the type arguments with which a generic function takes and
// returns the same instances of its package's generic types as their methods do.
func (p *planner) boundByTypes(h *home, generic types.Type) map[int]types.Type {
	signature, ok := generic.(*types.Signature)
	if !ok {
		return nil
	}
	bound := map[int]types.Type{}
	change.EachNamed(signature, map[types.Type]bool{}, func(named *types.Named) bool {
		if named.TypeArgs().Len() == 0 || named.Obj().Pkg().Path() != h.path {
			return false
		}
		_, chosen := p.instantiate(h, named.Origin().Obj())
		for i, arg := range chosen {
			if param, ok := named.TypeArgs().At(i).(*types.TypeParam); ok {
				bound[param.Index()] = arg
			}
		}
		return false
	})
	return bound
}

// typeArgLists yields lists of type arguments to try, each with those that are bound in their places.
func (p *planner) typeArgLists(
	h *home, key string, params *types.TypeParamList, bound map[int]types.Type,
) iter.Seq[[]types.Type] {
	const mostLists = 2500
	return func(yield func([]types.Type) bool) {
		for _, used := range p.instancesOf(key) {
			args := slices.Clone(used.args)
			for i, t := range bound {
				args[i] = t
			}
			if !yield(args) {
				return
			}
		}
		choices, lists := make([][]types.Type, params.Len()), 1
		for i := range choices {
			if choices[i] = []types.Type{bound[i]}; bound[i] == nil {
				choices[i] = typesToTry(h, params.At(i))
			}
			lists = min(mostLists, lists*len(choices[i]))
		}
		for n := range lists {
			args := make([]types.Type, len(choices))
			for i := range args {
				args[i], n = choices[i][n%len(choices[i])], n/len(choices[i])
			}
			if !yield(args) {
				return
			}
		}
	}
}

// typesToTry lists everyday types, and those that a constraint suggests.
func typesToTry(h *home, param *types.TypeParam) []types.Type {
	text, number := types.Typ[types.String], types.Typ[types.Int]
	choices := []types.Type{
		text, number, types.Typ[types.Float64], types.NewSlice(text), types.NewSlice(number),
		types.NewMap(text, text), types.NewMap(text, number),
	}
	constraint, ok := param.Constraint().Underlying().(*types.Interface)
	if !ok {
		return choices
	}
	if constraint.NumMethods() == 0 {
		return append(choices, termsOf(constraint)...)
	}
	choices = nil
	for _, own := range h.ownTypes() {
		if hasMethodsOf(own, constraint) {
			choices = append(choices, own, types.NewPointer(own))
		}
	}
	return append(choices, param.Constraint())
}

// termsOf lists the types that a constraint names, such as uint8 and []byte in ~uint8 | []byte.
func termsOf(t types.Type) []types.Type {
	var terms []types.Type
	switch u := t.Underlying().(type) {
	case *types.Interface:
		for embedded := range u.EmbeddedTypes() {
			terms = append(terms, termsOf(embedded)...)
		}
	case *types.Union:
		for term := range u.Terms() {
			terms = append(terms, termsOf(term.Type())...)
		}
	default:
		terms = append(terms, t)
	}
	return terms
}

// instancesOf lists the type arguments that the source gives a declaration, the most used first.
func (p *planner) instancesOf(key string) []instance {
	if p.instances == nil {
		p.instances = map[string]map[string]instance{}
		for _, h := range p.homes {
			p.addInstances(h.versions[change.New].Info)
		}
	}
	var found []instance
	for _, text := range slices.Sorted(maps.Keys(p.instances[key])) {
		found = append(found, p.instances[key][text])
	}
	slices.SortStableFunc(found, func(a, b instance) int { return cmp.Compare(b.uses, a.uses) })
	return found
}

func (p *planner) addInstances(info *types.Info) {
	add := func(obj types.Object, list *types.TypeList) {
		var s speller
		key, text := change.Key(obj), s.typeArgs(list)
		if s.failed || text == "" || key == "" {
			return
		}
		if p.instances[key] == nil {
			p.instances[key] = map[string]instance{}
		}
		known := p.instances[key][text]
		if known.uses++; known.args == nil {
			known.args = slices.Collect(list.Types())
		}
		p.instances[key][text] = known
	}
	for name, used := range info.Instances {
		if fn, ok := info.Uses[name].(*types.Func); ok {
			add(fn, used.TypeArgs)
		}
		// A call of New[int] uses Cache[int], which the source may never spell.
		change.EachNamed(used.Type, map[types.Type]bool{}, func(named *types.Named) bool {
			add(named.Obj(), named.TypeArgs())
			return false
		})
	}
}
