package harness

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"whet.example/whet/internal/proof/inside/clone"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file keeps copies of the arguments of real calls, and describes them as recipes. What a
// recipe cannot spell, such as a parser's private state, it names. Each version then uses its own copy.

// Bounds on one copy: its blocks of memory, the nodes of its recipes, and the leaves of each named value.
const (
	mostBlocks = 50_000
	mostNodes  = 60_000
	mostLeaves = 200
)

type copied struct {
	label wire.CallID
	state uint64 // as RealCall.GivenState
	args  []reflect.Value
}

// BeforeCopy, if set, is shown each argument of a real call before it is copied.
var BeforeCopy func(arg any)

func (r *recorder) copyIfWanted(c *RealCall) {
	id, state := c.record.ID, c.observe(c.args, "argument", true).sum
	key := wire.CallID{Test: id.Test, Op: id.Op}
	r.mu.Lock()
	wanted := r.wanted[key]
	i := slices.IndexFunc(wanted, func(w wire.Capture) bool { return w.State == state && w.Call == id })
	if i < 0 {
		i = slices.IndexFunc(wanted, func(w wire.Capture) bool { return w.State == state && w.Call.N < 0 && id.N < 0 })
	}
	if i >= 0 {
		r.wanted[key] = slices.Delete(slices.Clone(wanted), i, i+1)
	} else {
		// This one serves unless a better one comes.
		i = slices.IndexFunc(wanted, func(w wire.Capture) bool { return w.Call == id })
	}
	r.mu.Unlock()
	if i >= 0 {
		r.copy(wanted[i].Label, state, c.args)
	}
}

func (r *recorder) copy(label wire.CallID, state uint64, args []any) {
	values := make([]reflect.Value, len(args))
	for i := range args {
		if BeforeCopy != nil {
			BeforeCopy(args[i])
		}
		values[i] = reflect.ValueOf(&args[i]).Elem()
	}
	copies, ok := clone.Capture(values, mostBlocks)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.copies = append(slices.DeleteFunc(r.copies, func(c *copied) bool { return c.label == label }), &copied{label, state, copies})
}

// A path leads from a value to one inside it. Pointers and interfaces on the way are passed through.
type path []pathStep

type pathStep struct {
	field, index int           // the one that is not -1
	key          reflect.Value // of a map, if both are
}

// realPart is a value that a recipe names.
type realPart struct {
	call   *copied
	number int // of the call
	arg    int
	path   path
	leaves map[string]path
}

var realParts = map[string]*realPart{}

func describeCopies() (calls []wire.Captured) {
	real.mu.Lock()
	copies := real.copies
	real.mu.Unlock()
	for number, c := range copies {
		op := operations[c.label.Op]
		if op == nil || !c.declare(op.fn.Type()) {
			continue
		}
		d := &describer{call: c, number: number, left: mostNodes, seen: map[unsafe.Pointer]bool{}}
		d.Captured = wire.Captured{ID: c.label, Sum: c.state, Leaves: map[string][]*wire.Node{}}
		for i, arg := range c.args {
			d.arg = i
			name := wire.RealName(c.label, i)
			d.Args = append(d.Args, d.describe(arg, name, nil))
		}
		calls = append(calls, d.Captured)
	}
	return calls
}

// declare gives the copies the types of an op's parameters. Those of a generic function may be others.
func (c *copied) declare(signature reflect.Type) bool {
	if signature.NumIn() != len(c.args) {
		return false
	}
	for i, held := range c.args {
		c.args[i] = reflect.New(signature.In(i)).Elem()
		if held.IsNil() {
			continue
		}
		if !held.Elem().Type().AssignableTo(signature.In(i)) {
			return false
		}
		c.args[i].Set(held.Elem())
	}
	return true
}

type describer struct {
	wire.Captured
	call        *copied
	number, arg int
	left        int
	seen        map[unsafe.Pointer]bool
}

// describe returns the recipe of a value, which has a name and lies at a path in the current argument.
func (d *describer) describe(v reflect.Value, name string, at path) *wire.Node {
	if n := leafOf(v); n != nil {
		return n
	}
	t := v.Type()
	n := &wire.Node{Kind: t.Kind()}
	switch kind := t.Kind(); {
	case kind != reflect.Struct && kind != reflect.Array && !isScalar(t) && v.IsNil():
		n.Nil = true
		return n
	case kind == reflect.Chan:
		return n // the real one would block, or take values from the program
	}
	if d.left--; d.left > 0 && d.spelled(n, v, name, at) {
		return n
	}
	part := &realPart{call: d.call, number: d.number, arg: d.arg, path: append(path(nil), at...), leaves: map[string]path{}}
	realParts[name] = part
	finder := &leafFinder{paths: part.leaves, seen: map[unsafe.Pointer]bool{}}
	finder.search(v)
	d.Leaves[name] = finder.leaves
	return &wire.Node{Kind: t.Kind(), Real: name}
}

// leafOf returns the recipe of a text, a number or a bool, or nil.
func leafOf(v reflect.Value) *wire.Node {
	n := &wire.Node{Kind: v.Kind()}
	switch {
	case v.Kind() == reflect.String:
		n.Text, n.Whole = []byte(v.String()), true
	case isText(v.Type()) && !v.IsNil():
		n.Text, n.Whole = v.Bytes(), true
	case isRunes(v.Type()) && !v.IsNil():
		text := string(v.Convert(reflect.TypeFor[[]rune]()).Interface().([]rune))
		if strings.ContainsRune(text, utf8.RuneError) {
			return nil
		}
		n.Text, n.Whole = []byte(text), true
	case v.Kind() == reflect.Bool:
		if v.Bool() {
			n.Bits = 1
		}
	case v.CanInt():
		n.Bits = uint64(v.Int())
	case v.CanUint() && v.Kind() != reflect.Uintptr:
		n.Bits = v.Uint()
	case v.CanFloat():
		n.Bits = math.Float64bits(v.Float())
	default:
		return nil
	}
	return n
}

// spelled fills in the recipe of a value that a script could make, and reports whether it is one.
func (d *describer) spelled(n *wire.Node, v reflect.Value, name string, at path) bool {
	t := v.Type()
	if pointee(t).Kind() == reflect.Struct && structOf(pointee(t)).standard {
		if done, ok := d.standard(n, reflect.Indirect(v), name); done {
			return ok
		}
	}
	switch t.Kind() {
	case reflect.Pointer:
		// Its identity may matter, which a recipe would lose.
		if d.seen[v.UnsafePointer()] || clone.Shared(v) || t.Elem().Kind() == reflect.Struct && structOf(t.Elem()).sealed {
			return false
		}
		d.seen[v.UnsafePointer()] = true
		n.Kids = []*wire.Node{d.describe(v.Elem(), name+"*", at)}
		return n.Kids[0].Real == ""
	case reflect.Struct:
		if structOf(t).sealed {
			return false
		}
		v = addressable(v)
		for _, f := range structOf(t).fields {
			kid := d.describe(field(v, f.index), name+"."+f.name, append(at, pathStep{field: f.index, index: -1}))
			kid.Name, n.Kids = f.name, append(n.Kids, kid)
		}
	case reflect.Slice, reflect.Array:
		if v.Len() > d.left {
			return false
		}
		for i := range v.Len() {
			n.Kids = append(n.Kids, d.describe(v.Index(i), name+"["+strconv.Itoa(i)+"]", append(at, pathStep{field: -1, index: i})))
		}
	case reflect.Map:
		return d.entries(n, v, name, at)
	case reflect.Interface:
		return d.held(n, v, name, at)
	default:
		return false
	}
	return true
}

// standard describes a struct of the standard library by its text or its proxy, if it has one.
func (d *describer) standard(n *wire.Node, v reflect.Value, name string) (done, ok bool) {
	pointer := addressable(v).Addr()
	if text, ok := textOf(pointer); ok {
		n.Text, n.Whole = []byte(text), true
		return true, true
	}
	proxy := proxies[v.Type()]
	if proxy == nil {
		return false, false
	}
	// What the proxy holds lies in no argument, so it becomes one more.
	plain := addressable(reflect.ValueOf(proxy.Describe(pointer.Interface())))
	d.call.args = append(d.call.args, plain)
	arg := d.arg
	d.arg = len(d.call.args) - 1
	described := d.describe(plain, name+"*", nil)
	if d.arg = arg; n.Kind == reflect.Pointer {
		n.Kids = []*wire.Node{described}
	} else {
		n.Kids = described.Kids
	}
	return true, true
}

func (d *describer) entries(n *wire.Node, v reflect.Value, name string, at path) bool {
	if v.Len() > d.left || d.seen[v.UnsafePointer()] {
		return false
	}
	d.seen[v.UnsafePointer()] = true
	defer delete(d.seen, v.UnsafePointer())
	for _, e := range entriesOf(v) {
		key := e.key
		if key.Kind() == reflect.Interface {
			key = key.Elem()
		}
		if !key.IsValid() || !isScalar(key.Type()) {
			return false
		}
		entryName := name + "[" + literal(key) + "]"
		n.Kids = append(n.Kids, d.describe(e.key, entryName+"key", nil), d.describe(e.value, entryName, append(at, pathStep{-1, -1, e.key})))
		if n.Kids[len(n.Kids)-2].Real != "" {
			return false
		}
	}
	return true
}

func (d *describer) held(n *wire.Node, v reflect.Value, name string, at path) bool {
	inner := v.Elem()
	n.Type = typeName(inner.Type())
	if v.NumMethod() > 0 && readyNamed(n.Type) != nil {
		text, _ := textOf(inner)
		n.Kids = []*wire.Node{{Kind: reflect.String, Text: []byte(text), Whole: true}}
		return true
	}
	if heldNamed[n.Type] != inner.Type() {
		return false
	}
	n.Kids = []*wire.Node{d.describe(inner, name+"()", at)}
	return n.Kids[0].Real == ""
}

// leafFinder lists the plain values inside a real one, the nearest first.
type leafFinder struct {
	leaves []*wire.Node
	paths  map[string]path
	seen   map[unsafe.Pointer]bool
}

// isNil ends the name of a leaf that stands for a pointer. Setting it makes the pointer nil, which
// leads to the branches that guard against that.
const isNil = " is nil"

type foundValue struct {
	value   reflect.Value
	name    string
	path    path
	private bool
}

func (f *leafFinder) search(root reflect.Value) {
	const mostVisited, firstElements = 3_000, 6
	queue := []foundValue{{value: root}}
	for i := 0; i < len(queue) && i < mostVisited && len(f.leaves) < mostLeaves; i++ {
		at := queue[i]
		add := func(v reflect.Value, name string, step pathStep, private bool) {
			queue = append(queue, foundValue{v, at.name + name, append(at.path[:len(at.path):len(at.path)], step), at.private || private})
		}
		if kind := at.value.Kind(); len(at.path) > 0 && (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map) && !at.value.IsNil() {
			name := at.name + isNil
			f.leaves, f.paths[name] = append(f.leaves, &wire.Node{Kind: reflect.Bool, Name: name, Private: at.private}), at.path
		}
		v := f.through(at.value)
		if !v.IsValid() {
			continue
		}
		if leaf := leafOf(v); leaf != nil && len(at.path) > 0 {
			leaf.Name, leaf.Private = at.name, at.private
			f.leaves, f.paths[at.name] = append(f.leaves, leaf), at.path
			continue
		}
		switch v.Kind() {
		case reflect.Struct:
			info := structOf(v.Type())
			for _, each := range info.fields {
				// Only its own package's functions can say what the exported fields of an object may be.
				if info.own || !each.private {
					add(field(addressable(v), each.index), "."+each.name, pathStep{field: each.index, index: -1}, each.private || info.sealed)
				}
			}
		case reflect.Slice, reflect.Array:
			for k := range min(v.Len(), firstElements) {
				add(v.Index(k), "["+strconv.Itoa(k)+"]", pathStep{field: -1, index: k}, false)
			}
		case reflect.Map:
			if isScalar(v.Type().Key()) && v.Len() <= mostLeaves {
				for _, e := range entriesOf(v)[:min(v.Len(), firstElements)] {
					add(e.value, "["+literal(e.key)+"]", pathStep{-1, -1, e.key}, false)
				}
			}
		}
	}
}

// through passes pointers and interfaces. It stops at what a copy shares with the running program.
func (f *leafFinder) through(v reflect.Value) reflect.Value {
	for v.IsValid() {
		switch v.Kind() {
		case reflect.Pointer, reflect.Map, reflect.Slice:
			if isText(v.Type()) {
				return v
			}
			if v.IsNil() || f.seen[v.UnsafePointer()] && v.Kind() != reflect.Slice || clone.Shared(v) {
				return reflect.Value{}
			}
			if f.seen[v.UnsafePointer()] = true; v.Kind() != reflect.Pointer {
				return v
			}
		case reflect.Interface:
		default:
			return v
		}
		v = v.Elem()
	}
	return v
}

// realValue returns this script's copy of a named value, with its edits. It is invalid if this
// version has no such value.
func (r *replay) realValue(n *wire.Node) reflect.Value {
	part := realParts[n.Real]
	if part == nil {
		return reflect.Value{}
	}
	if r.copies[part.number] == nil {
		// Another goroutine may have held a lock as a public call began. A private one may need its caller's.
		copyAll := clone.Values
		if setup.Ops[part.call.label.Op].Exported {
			copyAll = clone.Unlocked
		}
		copies, ok := copyAll(part.call.args, 2*mostBlocks)
		if !ok {
			return reflect.Value{}
		}
		if r.copies == nil {
			r.copies = map[int][]reflect.Value{}
		}
		r.copies[part.number] = copies
	}
	var found reflect.Value
	editAt(r.copies[part.number][part.arg], part.path, func(v reflect.Value) {
		for _, leaf := range n.Kids {
			at, ok := part.leaves[leaf.Name]
			r.missing = r.missing || !ok || !editAt(v, at, func(v reflect.Value) { r.setLeaf(v, leaf) })
		}
		found = addressable(v)
	})
	return found
}

func (r *replay) setLeaf(v reflect.Value, leaf *wire.Node) {
	switch {
	case strings.HasSuffix(leaf.Name, isNil):
		if leaf.Bits == 1 {
			v.SetZero()
		}
	case v.Kind() == reflect.Pointer && !v.IsNil():
		r.setLeaf(v.Elem(), leaf)
	case v.Kind() == reflect.Interface && !v.IsNil():
		held := addressable(v.Elem())
		r.setLeaf(held, leaf)
		v.Set(held)
	default:
		v.Set(r.build(v.Type(), leaf))
	}
}

// editAt calls edit with the value at a path, which it may set. It reports whether there is one.
func editAt(v reflect.Value, at path, edit func(reflect.Value)) bool {
	if len(at) == 0 {
		edit(v)
		return true
	}
	switch step := at[0]; v.Kind() {
	case reflect.Pointer:
		return !v.IsNil() && editAt(v.Elem(), at, edit)
	case reflect.Interface:
		if v.IsNil() {
			return false
		}
		held := addressable(v.Elem())
		ok := editAt(held, at, edit)
		v.Set(held)
		return ok
	case reflect.Struct:
		return step.field >= 0 && step.field < v.NumField() && editAt(field(v, step.field), at[1:], edit)
	case reflect.Slice, reflect.Array:
		return step.index >= 0 && step.index < v.Len() && editAt(v.Index(step.index), at[1:], edit)
	case reflect.Map:
		if !step.key.IsValid() || step.key.Type() != v.Type().Key() || !v.MapIndex(step.key).IsValid() {
			return false
		}
		value := addressable(v.MapIndex(step.key))
		ok := editAt(value, at[1:], edit)
		v.SetMapIndex(step.key, value)
		return ok
	}
	return false
}
