package clone

import (
	"context"
	"reflect"
	"sync"
	"unsafe"
)

// copier holds the state of one copy.
type copier struct {
	most       int
	unlock     bool
	globals    places // what package variables point to; only a capture has them
	globalsMet places // those of them that the values refer to

	extents      []extent
	extentIndex  map[extentKey]int
	pending      []run
	visitedBytes uintptr
	entryBytes   uintptr // of the entries of maps
	mapCopies    map[unsafe.Pointer]unsafe.Pointer
	replacements map[identity]reflect.Value

	// What remains to be done when the blocks have been allocated.
	blocks   []block
	links    []link
	edits    []edit
	syncMaps []syncMapEntries
	maps     []mapEntries
}

// extent is the memory that a pointer or a slice refers to.
type extent struct {
	start unsafe.Pointer
	size  uintptr
	unit  *plan
	block int
}

// extentKey names an extent by its end, which the slices of one array usually have in common.
type extentKey struct {
	end  uintptr
	unit *plan
}

// location is an address in an extent of the original, or in memory that the copier made.
type location struct {
	address unsafe.Pointer
	extent  int
}

// noExtent marks memory that the copier made, and so can change in place.
const noExtent = -1

func (l location) add(offset uintptr) location {
	return location{unsafe.Add(l.address, offset), l.extent}
}

// run is a sequence of values whose slots have yet to be visited.
type run struct {
	at    location
	plan  *plan
	count uintptr
}

type interfaceWords struct {
	typ  uintptr
	data unsafe.Pointer
}

type sliceWords struct {
	data unsafe.Pointer
	_    uintptr
	cap  uintptr
}

// identity tells apart the values that interfaces hold, without comparing them.
type identity struct {
	typ  reflect.Type
	data unsafe.Pointer
}

// adopt returns an addressable, shallow copy of v, which relocate makes deep.
func (c *copier) adopt(v reflect.Value) reflect.Value {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	c.enqueue(location{p.UnsafePointer(), noExtent}, planOf(v.Type()), 1)
	return p.Elem()
}

func (c *copier) enqueue(at location, p *plan, count uintptr) {
	if len(p.slots) == 0 {
		return
	}
	// Extents that overlap are visited more than once, so this limit on work is wider than that on size.
	c.visitedBytes += count * p.size
	if c.visitedBytes > 4*mostBytes {
		panic("too large")
	}
	c.pending = append(c.pending, run{at, p, count})
}

// collect finds all that the adopted values refer to. It does not recurse through pointers, since a list may be long.
func (c *copier) collect() {
	for len(c.pending) > 0 {
		r := c.pending[len(c.pending)-1]
		c.pending = c.pending[:len(c.pending)-1]
		c.visit(r.at, r.plan, r.count)
	}
}

func (c *copier) visit(first location, p *plan, count uintptr) {
	for i := range count {
		for j := range p.slots {
			s := &p.slots[j]
			at := first.add(i*p.size + s.offset)
			switch s.kind {
			case pointerSlot:
				c.visitPointer(at, s.elem.get())
			case sliceSlot:
				words := *(*sliceWords)(at.address)
				c.follow(link{kind: sliceSlot, at: at, old: words.data, shape: words.cap}, s.elem.get(), words.cap)
			case mapSlot:
				c.visitMap(at, s)
			case interfaceSlot:
				c.visitInterface(at, s.typ)
			case contextKeySlot:
				c.visitContextKey(at)
			case arraySlot:
				c.visit(at, s.elem.get(), uintptr(s.typ.Len()))
			case syncMapSlot:
				c.visitSyncMap(at)
			case mutexSlot, rwMutexSlot, zeroSlot:
				c.edits = append(c.edits, edit{kind: s.kind, at: at, typ: s.typ})
			}
		}
	}
}

func (c *copier) visitPointer(at location, elem *plan) {
	if elem.handle {
		c.share(at, elem.size)
		return
	}
	c.follow(link{kind: pointerSlot, at: at, old: *(*unsafe.Pointer)(at.address)}, elem, 1)
}

// visitContextKey keeps a key equal to the one that the code will look up, whether that one is copied or not.
func (c *copier) visitContextKey(at location) {
	if t := reflect.TypeOf(*(*any)(at.address)); t != nil && t.Kind() == reflect.Pointer {
		c.share(at.add(wordSize), t.Elem().Size())
	}
}

// share notes a pointer that is redirected only if its target is copied for another reason.
func (c *copier) share(at location, size uintptr) {
	if old := *(*unsafe.Pointer)(at.address); size > 0 && objectStart(old) != 0 {
		c.links = append(c.links, link{kind: pointerSlot, at: at, old: old, target: noExtent, shape: size})
	}
}

// follow notes a pointer to count values, and their extent.
func (c *copier) follow(l link, elem *plan, count uintptr) {
	if l.old == nil || count == 0 || elem.size == 0 || c.isGlobal(l.old, elem.tiny(count)) {
		return
	}
	if count > mostBytes/elem.size {
		panic("too large")
	}
	size := count * elem.size
	key := extentKey{uintptr(l.old) + size, elem.unit}
	index, found := c.extentIndex[key]
	if !found {
		c.countBlock()
		if c.extentIndex == nil {
			c.extentIndex = map[extentKey]int{}
		}
		index = len(c.extents)
		c.extentIndex[key] = index
		c.extents = append(c.extents, extent{unit: elem.unit})
	}
	if e := &c.extents[index]; size > e.size {
		c.enqueue(location{l.old, index}, e.unit, (size-e.size)/e.unit.size)
		e.start, e.size = l.old, size
	}
	l.target = index
	c.links = append(c.links, l)
}

func (c *copier) countBlock() {
	if len(c.extents)+len(c.mapCopies) >= c.most {
		panic("too many blocks")
	}
}

func (c *copier) countEntries(size uintptr) {
	c.entryBytes += size
	if c.entryBytes > mostBytes {
		panic("too large")
	}
}

func (c *copier) visitMap(at location, s *slot) {
	old := *(*unsafe.Pointer)(at.address)
	if old == nil || c.isGlobal(old, false) {
		return
	}
	fresh, found := c.mapCopies[old]
	if !found {
		c.countBlock()
		if c.mapCopies == nil {
			c.mapCopies = map[unsafe.Pointer]unsafe.Pointer{}
		}
		fresh = c.readMap(reflect.NewAt(s.typ, at.address).Elem(), s.elem.get()).UnsafePointer()
		c.mapCopies[old] = fresh
	}
	c.edits = append(c.edits, edit{kind: mapSlot, at: at, pointer: fresh})
}

// readMap returns an empty map for the entries of m. They are put in last, since a key's hash depends on its pointers.
func (c *copier) readMap(m reflect.Value, elem *plan) reflect.Value {
	key, n := planOf(m.Type().Key()), m.Len()
	c.countEntries(uintptr(n) * (key.size + elem.size))
	fresh := reflect.MakeMapWithSize(m.Type(), n)
	if n == 0 {
		return fresh
	}
	keys := reflect.MakeSlice(reflect.SliceOf(key.typ), n, n)
	elems := reflect.MakeSlice(reflect.SliceOf(elem.typ), n, n)
	entry := m.MapRange()
	for i := range n {
		entry.Next() // If the map has shrunk meanwhile, the next line panics.
		keys.Index(i).SetIterKey(entry)
		elems.Index(i).SetIterValue(entry)
	}
	c.enqueue(location{keys.UnsafePointer(), noExtent}, key, uintptr(n))
	c.enqueue(location{elems.UnsafePointer(), noExtent}, elem, uintptr(n))
	c.maps = append(c.maps, mapEntries{fresh, keys, elems})
	return fresh
}

func (c *copier) visitSyncMap(at location) {
	var pairs []any
	(*sync.Map)(at.address).Range(func(key, value any) bool {
		c.countEntries(2 * unsafe.Sizeof(key))
		pairs = append(pairs, key, value)
		return true
	})
	first := location{unsafe.Pointer(unsafe.SliceData(pairs)), noExtent}
	c.enqueue(first, planOf(reflect.TypeFor[any]()), uintptr(len(pairs)))
	c.syncMaps = append(c.syncMaps, syncMapEntries{at, pairs})
}

func (c *copier) visitInterface(at location, t reflect.Type) {
	words := *(*interfaceWords)(at.address)
	if words.typ == 0 {
		return
	}
	v := reflect.NewAt(t, at.address).Elem()
	held := planOf(v.Elem().Type())
	if other, ok := c.replacement(v, identity{held.typ, words.data}); ok {
		c.edits = append(c.edits, edit{kind: interfaceSlot, at: at, typ: t, value: other})
		return
	}
	if held.context && words.data != nil {
		if other, ok := withoutCancel(v.Elem()); ok {
			c.edits = append(c.edits, edit{kind: interfaceSlot, at: at, typ: t, value: c.adopt(other)})
			return
		}
	}
	data := at.add(unsafe.Offsetof(words.data))
	switch {
	case len(held.slots) == 0:
		// Nothing can write to the value that an interface holds, so it needs no copy.
	case held.direct:
		c.visit(data, held, 1)
	default:
		c.follow(link{kind: interfaceSlot, at: data, old: words.data, shape: words.typ}, held, 1)
	}
}

// replacement returns what Replace gives for the interface value v.
func (c *copier) replacement(v reflect.Value, id identity) (reflect.Value, bool) {
	if other, found := c.replacements[id]; found && other.Type().AssignableTo(v.Type()) {
		return other, true
	}
	if Replace == nil || v.NumMethod() == 0 {
		return reflect.Value{}, false
	}
	other, ok := Replace(v)
	if ok && other.Kind() == reflect.Interface {
		other = other.Elem()
	}
	if !ok || !other.IsValid() || !other.Type().AssignableTo(v.Type()) {
		return reflect.Value{}, false
	}
	if c.replacements == nil {
		c.replacements = map[identity]reflect.Value{}
	}
	c.replacements[id] = other
	return other, true
}

// withoutCancel returns a context that has the values of the standard context v and is never cancelled. It reports
// false if v has been cancelled, and so will not change again.
func withoutCancel(v reflect.Value) (reflect.Value, bool) {
	parent := v.Elem().FieldByName("Context")
	if !parent.IsValid() || v.Interface().(context.Context).Err() != nil {
		return reflect.Value{}, false
	}
	return reflect.ValueOf(context.WithoutCancel(parent.Interface().(context.Context))), true
}
