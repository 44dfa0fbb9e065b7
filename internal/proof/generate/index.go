package generate

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

// unknown stands for a type that the catalog does not give. A recipe for one can be edited, but not drawn.
const unknown = -1

// index answers questions about the ops, types and real values of a catalog.
type index struct {
	plan    *instrument.Plan
	catalog *wire.Catalog
	byName  map[string]int

	// These are keyed by base type.
	constructors, methods map[int][]int
	hasReal               map[int]bool
	open                  map[int]bool // a public script may set its private fields

	reals     map[string]*realValue
	realOrder []*realValue
	samples   map[int][]sample   // values of real calls, by type
	calls     map[int][][]sample // arguments of real calls and of kept scripts, by op
}

// realValue is a value that the harness holds, and that a recipe names.
type realValue struct {
	public bool
	leaves []*wire.Node
	blocks int // that a script has to copy for it
}

// sample is a recipe that can be copied into any script. Its node is nil if it referred to a variable.
type sample struct {
	node   *wire.Node
	public bool
}

func newIndex(plan *instrument.Plan, catalog *wire.Catalog) *index {
	x := &index{
		plan: plan, catalog: catalog, byName: map[string]int{},
		constructors: map[int][]int{}, methods: map[int][]int{}, hasReal: map[int]bool{}, open: map[int]bool{},
		reals: map[string]*realValue{}, samples: map[int][]sample{}, calls: map[int][][]sample{},
	}
	for i, t := range catalog.Types {
		x.byName[t.Name] = i
	}
	for _, op := range slices.Sorted(maps.Keys(catalog.Ops)) {
		if x.callable(op) {
			x.addOp(op)
		}
	}
	x.walkRealCalls(func(call *wire.Captured, n *wire.Node, t int) {
		x.hasReal[x.base(t)] = x.hasReal[x.base(t)] || n.Real != ""
		if n.Real != "" && x.reals[n.Real] == nil {
			value := &realValue{public: x.publicOp(call.ID.Op), leaves: call.Leaves[n.Real], blocks: call.Blocks}
			x.reals[n.Real], x.realOrder = value, append(x.realOrder, value)
		}
	})
	x.findOpenTypes()
	x.walkRealCalls(func(_ *wire.Captured, n *wire.Node, t int) {
		const mostSamples = 300
		isAnswer := x.typ(t).Kind == reflect.Func && n.Kind != reflect.Func && n.Real == ""
		if t != unknown && !n.Nil && !isAnswer && len(x.samples[t]) < mostSamples {
			x.samples[t] = append(x.samples[t], x.sampleOf(n, t))
		}
	})
	return x
}

func (x *index) addOp(op int) {
	signature := x.signature(op)
	if x.plan.Ops[op].Method && len(signature.In) > 0 {
		receiver := x.base(signature.In[0])
		x.methods[receiver] = append(x.methods[receiver], op)
	}
	for _, out := range signature.Out {
		made := x.base(out)
		takesOne := slices.ContainsFunc(signature.In, func(in int) bool { return x.base(in) == made })
		if x.declared(made) && !takesOne {
			x.constructors[made] = append(x.constructors[made], op)
		}
	}
}

func (x *index) walkRealCalls(visit func(*wire.Captured, *wire.Node, int)) {
	for i := range x.catalog.Calls {
		call := &x.catalog.Calls[i]
		in := x.signature(call.ID.Op).In
		for k, arg := range call.Args {
			x.walk(arg, at(in, k), func(n *wire.Node, t int) { visit(call, n, t) })
		}
	}
}

// addCall keeps the arguments of a step for later calls of its op to start from.
func (x *index) addCall(steps []wire.Step, i int, random *rand.Rand) {
	const mostCalls = 128
	step := steps[i]
	if step.Op < 0 || len(step.Args) == 0 {
		return
	}
	in := x.signature(step.Op).In
	call := make([]sample, len(step.Args))
	for k, arg := range step.Args {
		call[k] = x.sampleOf(arg, at(in, k))
	}
	if calls := x.calls[step.Op]; len(calls) < mostCalls {
		x.calls[step.Op] = append(calls, call)
	} else {
		// The first half stays, since real calls come first.
		calls[mostCalls/2+random.IntN(mostCalls/2)] = call
	}
}

func (x *index) sampleOf(n *wire.Node, t int) sample {
	refers := false
	n.Walk(func(n *wire.Node) { refers = refers || n.Ref != "" })
	if refers {
		return sample{}
	}
	return sample{n, x.publicValue(n, t)}
}

func (x *index) callable(op int) bool {
	_, ok := x.catalog.Ops[op]
	return ok && op < len(x.plan.Ops) && x.plan.Ops[op].Uncallable == ""
}

var noType wire.Type

func (x *index) typ(t int) *wire.Type {
	if t == unknown {
		return &noType
	}
	return &x.catalog.Types[t]
}

func (x *index) signature(op int) *wire.Type {
	if t, ok := x.catalog.Ops[op]; ok {
		return x.typ(t)
	}
	return &noType
}

// base is the type that a pointer points to, or else the type itself.
func (x *index) base(t int) int {
	if typ := x.typ(t); typ.Kind == reflect.Pointer && !typ.Text {
		return typ.Elem
	}
	return t
}

// declared reports whether a type is, or is made of, one that some package declares and a recipe cannot just spell.
func (x *index) declared(t int) bool {
	typ := x.typ(t)
	return strings.Contains(typ.Name, ".") && !typ.Text && typ.Name != wire.RequestType
}

func (x *index) field(t int, name string) wire.Field {
	for _, f := range x.typ(t).Fields {
		if f.Name == name {
			return f
		}
	}
	return wire.Field{Type: unknown}
}

// kidType returns the type of a node's child. An answer of a function counts as being of the function's type.
func (x *index) kidType(n *wire.Node, t, i int) int {
	if n.Real != "" {
		return unknown
	}
	switch typ := x.typ(t); typ.Kind {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		return typ.Elem
	case reflect.Map:
		if i%2 == 0 {
			return typ.Key
		}
		return typ.Elem
	case reflect.Struct:
		if n.Kids[i] != nil {
			return x.field(t, n.Kids[i].Name).Type
		}
	case reflect.Func:
		if n.Kind == reflect.Func {
			return t
		}
		return at(typ.Out, i)
	case reflect.Interface:
		for _, holder := range typ.Holders {
			if holder.Name == n.Type {
				return holder.Type
			}
		}
	}
	if held, ok := x.byName[n.Type]; ok && n.Type != "" {
		return held
	}
	return unknown
}

// walk visits a recipe and all beneath it, each with its type.
func (x *index) walk(n *wire.Node, t int, visit func(*wire.Node, int)) {
	if n == nil {
		return
	}
	visit(n, t)
	for i, kid := range n.Kids {
		x.walk(kid, x.kidType(n, t, i), visit)
	}
}

func at(types []int, i int) int {
	if i < len(types) {
		return types[i]
	}
	return unknown
}
