package harness

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"whet.example/whet/internal/proof/inside/clone"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file describes the copies of real calls as recipes. What a recipe cannot spell, such as a
// parser's private state, it names. Each version then uses its own copy.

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
		d.Captured = wire.Captured{ID: c.label, Sum: c.state, Blocks: c.blocks, Leaves: map[string][]*wire.Node{}}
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
	d.left--
	left := d.left
	if left > 0 && d.spelled(n, v, name, at) {
		return n
	}
	d.left = left // what was spelled in vain is not held against the values that follow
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
		if v.Len() > mostElements {
			return false
		}
		for i := range v.Len() {
			n.Kids = append(n.Kids, d.describe(v.Index(i), name+"["+strconv.Itoa(i)+"]", append(at, pathStep{field: -1, index: i})))
			if d.left <= 0 {
				return false
			}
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
		if n.Kids[len(n.Kids)-2].Real != "" || d.left <= 0 {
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
