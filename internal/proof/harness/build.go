//go:build go1.21

package harness

import (
	"math"
	"reflect"
)

// builder makes values of any type: at random, or from a snapshot of a real argument.
type builder struct {
	dice
	*world
	left    int                   // values; once they run out, the rest stay zero
	changes float64               // the chance that a part of a snapshot is drawn afresh
	rebuilt map[int]reflect.Value // by Node.ID
	made    map[reflect.Type]reflect.Value
}

// world is what all of a process's builders share.
type world struct {
	types    []reflect.Type  // that interfaces may hold
	packages map[string]bool // outside the standard library
}

const deepest = 7

func newBuilder(w *world, d dice) *builder {
	return &builder{dice: d, world: w, left: 600, rebuilt: map[int]reflect.Value{}, made: map[reflect.Type]reflect.Value{}}
}

func (b *builder) value(t reflect.Type, from *Node, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	b.fill(v, from, depth)
	return v
}

// fill sets v from a snapshot, or at random if there is none that fits.
func (b *builder) fill(v reflect.Value, from *Node, depth int) {
	if from != nil && from.Kind != v.Kind() {
		from = nil
	}
	mutate := from != nil && b.Float64() < b.changes
	if from != nil && (!mutate || from.Whole) && b.restore(v, from, mutate) {
		return
	}
	if b.left--; b.left > 0 && depth <= deepest {
		b.invent(v, depth)
	}
}

func setText(v reflect.Value, text string) bool {
	t := v.Type()
	isRunes := t.Kind() == reflect.Slice && t.Elem() == reflect.TypeOf(rune(0))
	if !isText(t) && !isRunes {
		return false
	}
	v.Set(reflect.ValueOf(text).Convert(t))
	return true
}

// restore rebuilds a recorded value, and reports whether it could.
func (b *builder) restore(v reflect.Value, from *Node, mutate bool) bool {
	t := v.Type()
	if shared, ok := b.rebuilt[from.ID]; ok && from.Again && shared.Type() == t && t.Kind() != reflect.Slice {
		v.Set(shared)
		return true
	}
	kid := func(i int) *Node {
		if i < len(from.Kids) {
			return from.Kids[i]
		}
		return nil
	}
	switch {
	case from.Nil:
	case from.Whole:
		text := string(from.Text)
		if mutate {
			text = b.changed(text)
		}
		return setText(v, text) || (t.Kind() == reflect.Struct && b.standard(v, text))
	case t.Kind() == reflect.Bool:
		v.SetBool(from.Bits == 1)
	case v.CanInt():
		v.SetInt(int64(from.Bits))
	case v.CanUint():
		v.SetUint(from.Bits)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(from.Bits))
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		b.rebuilt[from.ID] = v
		b.fill(v.Elem(), kid(0), 2)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		if t.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(t, len(from.Kids), len(from.Kids)))
		}
		for i := 0; i < v.Len(); i++ {
			b.fill(v.Index(i), kid(i), 2)
		}
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		b.rebuilt[from.ID] = v
		for i := 0; i+1 < len(from.Kids); i += 2 {
			put(v, b.value(t.Key(), kid(i), 2), b.value(t.Elem(), kid(i+1), 2))
		}
	case t.Kind() == reflect.Struct:
		b.fields(v, kid, 2)
	case t.Kind() == reflect.Interface:
		for _, held := range b.holders(t) {
			if held.String() == from.Type {
				v.Set(b.value(held, kid(0), 2))
				return true
			}
		}
		return false
	default:
		return false
	}
	return true
}

func put(m, key, value reflect.Value) {
	if key.Comparable() {
		m.SetMapIndex(key, value)
	}
}

// invent draws a value at random.
func (b *builder) invent(v reflect.Value, depth int) {
	t := v.Type()
	switch t.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Func, reflect.Interface:
		if b.oneIn(16) {
			return // nil
		}
		// Now and then two arguments share memory.
		if earlier, ok := b.made[t]; ok && depth < 3 && b.oneIn(16) {
			v.Set(earlier)
			return
		}
		defer func() { b.made[t] = v }()
	}
	switch {
	case setText(v, b.text()):
	case t.Kind() == reflect.Bool:
		v.SetBool(b.oneIn(2))
	case v.CanInt():
		v.SetInt(b.integer())
	case v.CanUint() && t.Kind() != reflect.Uintptr:
		v.SetUint(uint64(b.integer()))
	case v.CanFloat():
		v.SetFloat(b.float())
	case v.CanComplex():
		v.SetComplex(complex(b.float(), b.float()))
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		b.fill(v.Elem(), nil, depth+1)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		if n := b.length(depth); t.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(t, n, n+b.Intn(2)*b.Intn(4)))
		}
		for i := 0; i < v.Len() && b.left > 0; i++ {
			b.fill(v.Index(i), nil, depth+1)
		}
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for i := b.length(depth); i > 0; i-- {
			put(v, b.value(t.Key(), nil, depth+1), b.value(t.Elem(), nil, depth+1))
		}
	case isHTTP(t, "Request") && !b.oneIn(8):
		b.request(v)
	case t.Kind() == reflect.Struct:
		b.fields(v, func(int) *Node { return nil }, depth+1)
	case t.Kind() == reflect.Interface:
		holders := b.holders(t)
		if isHTTP(t, "ResponseWriter") {
			holders = plainWriters(holders)
		}
		if len(holders) > 0 {
			v.Set(b.value(holders[b.Intn(len(holders))], nil, depth+1))
		}
	case t.Kind() == reflect.Func:
		stub := b.stub()
		v.Set(reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value { return stub.answer("func", t, args) }))
	case t.Kind() == reflect.Chan:
		b.channel(v, depth)
	}
}

// fields fills a struct. The standard library's own fields stay zero: made-up ones could be
// file descriptors, and would break its invariants.
func (b *builder) fields(v reflect.Value, kid func(int) *Node, depth int) {
	t := v.Type()
	if stub, ok := v.Addr().Interface().(*Stub); ok {
		*stub = *b.stub()
		return
	}
	standard := t.PkgPath() != "" && !b.packages[t.PkgPath()]
	if standard && b.standard(v, b.text()) {
		return
	}
	for i := 0; i < t.NumField(); i++ {
		if f := t.Field(i); f.Name != "_" && (f.IsExported() || !standard) {
			b.fill(field(v, i), kid(i), depth)
		}
	}
}

// channel makes one that can be received from, or sent to, without blocking for a while.
func (b *builder) channel(v reflect.Value, depth int) {
	const room = 256
	t := v.Type()
	c := reflect.MakeChan(reflect.ChanOf(reflect.BothDir, t.Elem()), room)
	if t.ChanDir() == reflect.RecvDir || (t.ChanDir() == reflect.BothDir && b.oneIn(2)) {
		for i := b.length(depth); i > 0; i-- {
			c.Send(b.value(t.Elem(), nil, depth+1))
		}
		c.Close()
	}
	v.Set(c.Convert(t))
}

// holders lists the types that the builder may put in an interface.
func (w *world) holders(t reflect.Type) []reflect.Type {
	var fit []reflect.Type
	for _, held := range w.types {
		if held.Implements(t) {
			fit = append(fit, held)
		}
	}
	return fit
}
