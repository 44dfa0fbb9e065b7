package generate

import (
	"fmt"
	"hash/crc64"
	"math"
	"math/bits"
	"reflect"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

// probe is what a fake op uses in the place of instrumentation.
type probe struct {
	changed bool // it is the new version
	now     time.Duration
	fail    string
	state   int

	trace    *wire.Trace
	step     int
	closest  map[int]int // by site, as the bit length of the distance
	everSeen map[int]bool
}

func (p *probe) reach(site int) {
	p.trace.Reached[p.step] = append(p.trace.Reached[p.step], site)
	if !p.everSeen[site] {
		p.everSeen[site] = true
		p.trace.Novel++
	}
}

// compare reaches a site if two operands are equal.
func (p *probe) compare(site int, o wire.Operands) bool {
	if o.A == o.B && o.TextA == o.TextB {
		p.reach(site)
		return true
	}
	p.trace.Operands = append(p.trace.Operands, o)
	distance := bits.Len64(uint64(max(o.A, o.B) - min(o.A, o.B)))
	if best, ok := p.closest[site]; !ok || distance < best {
		p.closest[site] = distance
		p.trace.Closer++
	}
	return false
}

func (p *probe) ints(site, a, b int) bool {
	return p.compare(site, wire.Operands{A: int64(a), B: int64(b)})
}

func (p *probe) texts(site int, a, b string) bool {
	return p.compare(site, wire.Operands{TextA: a, TextB: b, IsText: true})
}

// fakeRequest has the fields that the harness gives an HTTP request.
type fakeRequest struct {
	Method, Path, Body        string
	Query, Header, PathValues map[string]string
}

// fake is a program whose ops are Go functions. Each takes a *probe first. Op 0 is the changed one.
type fake struct {
	funcs   []any
	plan    *instrument.Plan
	catalog *wire.Catalog
	types   []reflect.Type
	probes  [2]*probe
	reals   map[string]func() any
}

// newFake makes every op public and related, and those that take a pointer first methods.
func newFake(target instrument.Target, funcs ...any) *fake {
	f := &fake{funcs: funcs, plan: &instrument.Plan{}, catalog: &wire.Catalog{Ops: map[int]int{}}}
	target.Func = &change.Func{Name: "F", Sites: []int{0, 1, 2, 3, 4, 5}}
	for op, fn := range funcs {
		t := reflect.TypeOf(fn)
		method := t.NumIn() > 1 && t.In(1).Kind() == reflect.Pointer
		f.plan.Ops = append(f.plan.Ops, instrument.Op{Key: fmt.Sprint("f", op), Public: true, Method: method})
		f.catalog.Ops[op] = f.number(t)
		if op > 0 && method {
			target.Related = append(target.Related, op)
		}
	}
	f.plan.Targets = []instrument.Target{target}
	for side := range f.probes {
		f.probes[side] = &probe{changed: side == change.New, closest: map[int]int{}, everSeen: map[int]bool{}}
	}
	return f
}

func (f *fake) number(t reflect.Type) int {
	for i, known := range f.types {
		if known == t {
			return i
		}
	}
	n := len(f.types)
	f.types, f.catalog.Types = append(f.types, t), append(f.catalog.Types, wire.Type{})
	typ := wire.Type{Kind: t.Kind(), Name: t.String(), Text: t.Kind() == reflect.String}
	switch t.Kind() {
	case reflect.Map:
		typ.Key, typ.Elem = f.number(t.Key()), f.number(t.Elem())
	case reflect.Pointer, reflect.Slice:
		typ.Elem = f.number(t.Elem())
	case reflect.Func:
		for i := range t.NumIn() {
			if t.In(i) != reflect.TypeFor[*probe]() {
				typ.In = append(typ.In, f.number(t.In(i)))
			}
		}
		for out := range t.Outs() {
			typ.Out = append(typ.Out, f.number(out))
		}
	case reflect.Interface:
		for _, held := range []any{"", 0, []any{}, map[string]any{}} {
			t := reflect.TypeOf(held)
			typ.Holders = append(typ.Holders, wire.Holder{Name: t.String(), Type: f.number(t), Weight: 1})
		}
	case reflect.Struct:
		// Reflection cannot set private fields, so a tag says which stand for those.
		for field := range t.Fields() {
			private := field.Tag.Get("fake") == "private"
			typ.Fields = append(typ.Fields, wire.Field{Name: field.Name, Type: f.number(field.Type), Private: private})
			typ.Sealed = typ.Sealed || private
		}
	}
	if t == reflect.TypeFor[fakeRequest]() {
		typ.Name = wire.RequestType
	}
	f.catalog.Types[n] = typ
	return n
}

func (f *fake) addCall(op int, args ...*wire.Node) *fake {
	f.catalog.Calls = append(f.catalog.Calls, wire.Captured{ID: wire.CallID{Op: op}, Args: args})
	return f
}

// build panics on a recipe that does not fit its type.
func (f *fake) build(t reflect.Type, n *wire.Node, vars map[string]reflect.Value) reflect.Value {
	v := reflect.New(t).Elem()
	fields := func(v reflect.Value) {
		for _, kid := range n.Kids {
			field := v.FieldByName(kid.Name)
			field.Set(f.build(field.Type(), kid, vars))
		}
	}
	switch {
	case n.Ref != "":
		found := vars[trimOperator(n.Ref)]
		switch n.Ref[0] {
		case '&':
			found = found.Addr()
		case '*':
			found = found.Elem()
		}
		v.Set(found)
	case n.Real != "":
		v.Set(reflect.ValueOf(f.reals[n.Real]()))
		fields(v.Elem())
	case n.Nil:
	case n.Kind != t.Kind():
		panic(fmt.Sprintf("a recipe for a %v stands for a %v", n.Kind, t))
	case n.Whole:
		v.SetString(string(n.Text))
	case n.Kind == reflect.Bool:
		v.SetBool(n.Bits == 1)
	case v.CanInt():
		v.SetInt(int64(n.Bits))
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(n.Bits))
	case n.Kind == reflect.Pointer:
		v.Set(f.build(t.Elem(), n.Kids[0], vars).Addr())
	case n.Kind == reflect.Struct:
		fields(v)
	case n.Kind == reflect.Interface:
		for _, held := range f.types {
			if held.String() == n.Type {
				v.Set(f.build(held, n.Kids[0], vars))
			}
		}
	case n.Kind == reflect.Slice:
		for _, kid := range n.Kids {
			v.Set(reflect.Append(v, f.build(t.Elem(), kid, vars)))
		}
	case n.Kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for i := 0; i < len(n.Kids); i += 2 {
			v.SetMapIndex(f.build(t.Key(), n.Kids[i], vars), f.build(t.Elem(), n.Kids[i+1], vars))
		}
	}
	return v
}

var crcTable = crc64.MakeTable(crc64.ISO)

// play runs a script in one version. It also returns the plain results, as a text.
func (f *fake) play(side int, s wire.Script) (*wire.Trace, string) {
	p := f.probes[side]
	p.trace, p.fail, p.now, p.state = &wire.Trace{Reached: make([][]int, len(s.Steps))}, s.Fail, 0, 0
	vars := map[string]reflect.Value{}
	var seen strings.Builder
	for i, step := range s.Steps {
		p.step, p.now = i, p.now+step.Wait
		if step.Op == wire.Assign {
			field := reflect.Indirect(vars[step.Args[0].Ref]).FieldByName(step.Args[1].Name)
			field.Set(f.build(field.Type(), step.Args[1], vars))
			continue
		}
		var fn reflect.Value
		args, first := []reflect.Value{reflect.ValueOf(p)}, 0
		if step.Op == wire.CallFirst {
			fn, args, first = vars[step.Args[0].Ref], nil, 1
		} else {
			fn = reflect.ValueOf(f.funcs[step.Op])
		}
		for k := first; k < len(step.Args); k++ {
			arg := f.build(fn.Type().In(len(args)), step.Args[k], vars)
			args, vars[step.ID+"a"+strconv.Itoa(k)] = append(args, arg), arg
		}
		if step.Op == 0 {
			p.reach(0)
		}
		for k, result := range fn.Call(args) {
			kept := reflect.New(result.Type()).Elem()
			kept.Set(result)
			vars[step.ID+"r"+strconv.Itoa(k)] = kept
			if result.Kind() != reflect.Pointer && result.Kind() != reflect.Func {
				fmt.Fprintln(&seen, result.Interface())
			}
		}
	}
	p.trace.Aspects = []wire.Aspect{
		{Name: wire.Results, Sum: crc64.Checksum([]byte(seen.String()), crcTable)}, {Name: wire.State, Sum: uint64(p.state)},
	}
	if p.trace.Novel+p.trace.Closer == 0 {
		p.trace.Operands = nil
	}
	return p.trace, seen.String()
}

func (f *fake) differs(s wire.Script) bool {
	_, old := f.play(change.Old, s)
	_, changed := f.play(change.New, s)
	return old != changed
}

// search plays scripts in batches, as the engine does, until a public one differs. It returns that
// script and how many were played, or no script.
func (f *fake) search(g *Generator, limit int) (wire.Script, int) {
	const batch = 25
	for played := 0; played < limit; {
		var scripts [batch]wire.Script
		for i := range scripts {
			scripts[i] = g.Next()
		}
		for _, s := range scripts {
			played++
			old, before := f.play(change.Old, s)
			changed, after := f.play(change.New, s)
			if before != after && g.Public(s) {
				return s, played
			}
			if before != after {
				g.Plant(g.Shrink(s, f.differs))
			}
			g.Observe(s, old, changed)
		}
	}
	return wire.Script{}, limit
}

// describe writes a script in a short form, without its IDs.
func describe(s wire.Script) string {
	var steps []string
	for _, step := range s.Steps {
		text := fmt.Sprintf("f%d(%s)", step.Op, describeNodes(s, step.Args))
		if step.Wait > 0 {
			text = fmt.Sprint("wait ", step.Wait, "; ", text)
		}
		steps = append(steps, strings.TrimSpace(text+" "+step.Then))
	}
	return strings.TrimSpace(strings.Join(steps, "; ") + " " + s.Fail)
}

func describeNodes(s wire.Script, nodes []*wire.Node) string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		switch {
		case n.Ref != "":
			texts[i] = fmt.Sprint("step", resolve(s.Steps, n.Ref).step)
		case n.Nil:
			texts[i] = "nil"
		case n.Whole:
			texts[i] = strconv.Quote(string(n.Text))
		case isScalar(n):
			texts[i] = fmt.Sprint(int64(n.Bits))
		default:
			texts[i] = n.Real + "{" + describeNodes(s, n.Kids) + "}"
		}
	}
	return strings.Join(texts, ", ")
}

func number(n int) *wire.Node { return &wire.Node{Kind: reflect.Int, Bits: uint64(n)} }

func text(s string) *wire.Node { return textNode("", s) }

func script(steps ...wire.Step) wire.Script {
	for i := range steps {
		steps[i].ID = fmt.Sprint("s", i)
	}
	return wire.Script{Steps: steps}
}

func step(op int, args ...*wire.Node) wire.Step { return wire.Step{Op: op, Args: args} }
