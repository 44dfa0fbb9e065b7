package harness

import (
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"whet.example/whet/internal/proof/inside/clone"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file finds the plain values inside a real one, and gives a script its copy with some of them changed.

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
