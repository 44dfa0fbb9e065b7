package clone

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
	"sync"
	"unsafe"
)

// block is a stretch of the original that extents cover without a gap, and its copy.
type block struct {
	from, to unsafe.Pointer
	size     uintptr
	unit     *plan
}

func (b *block) end() uintptr { return uintptr(b.from) + b.size }

// translate returns the address in the copy that stands for p.
func (b *block) translate(p unsafe.Pointer) unsafe.Pointer {
	return unsafe.Add(b.to, uintptr(p)-uintptr(b.from))
}

// link is a pointer to redirect: a plain one, or that of a slice or an interface.
type link struct {
	kind   slotKind
	at     location
	old    unsafe.Pointer
	target int     // the extent that old points into, or noExtent if its target is shared
	shape  uintptr // a slice's capacity, an interface's type word, or a shared target's size
}

// edit is any other change to a slot of the copy.
type edit struct {
	kind    slotKind
	at      location
	typ     reflect.Type
	pointer unsafe.Pointer // for a map
	value   reflect.Value  // for an interface
}

type mapEntries struct{ fresh, keys, elems reflect.Value }

type syncMapEntries struct {
	at    location
	pairs []any
}

// allocate merges the extents into blocks, and makes a shallow copy of each.
func (c *copier) allocate() {
	order := make([]*extent, len(c.extents))
	for i := range c.extents {
		order[i] = &c.extents[i]
	}
	// An extent comes before those that it contains, so the first of a block gives its type.
	slices.SortFunc(order, func(a, b *extent) int {
		if a.start != b.start {
			return cmp.Compare(uintptr(a.start), uintptr(b.start))
		}
		return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(b.unit.size, a.unit.size))
	})
	c.blocks = make([]block, 0, len(order))
	for _, e := range order {
		if n := len(c.blocks); n > 0 && uintptr(e.start) < c.blocks[n-1].end() {
			c.blocks[n-1].merge(e)
		} else {
			c.blocks = append(c.blocks, block{from: e.start, size: e.size, unit: e.unit})
		}
		e.block = len(c.blocks) - 1
	}

	total := c.entryBytes
	for i := range c.blocks {
		total += c.blocks[i].size
	}
	if total > mostBytes {
		panic("too large")
	}
	for i := range c.blocks {
		c.blocks[i].fill()
	}
}

// merge widens b to cover e, which starts inside it. Only unsafe code can make their types disagree.
func (b *block) merge(e *extent) {
	offset := uintptr(e.start) - uintptr(b.from)
	if e.unit.pointers && !b.unit.pointers {
		panic("pointers inside memory that has none")
	}
	if offset+e.size <= b.size {
		return
	}
	if b.unit.pointers && (e.unit != b.unit || offset%b.unit.size != 0) {
		panic("values of different types overlap")
	}
	b.size = offset + e.size
}

func (b *block) fill() {
	switch {
	case !b.unit.pointers:
		// The copy keeps the original's alignment, which the values inside a run of bytes may need.
		skip := uintptr(b.from) % 8
		words := make([]uint64, (skip+b.size+7)/8)
		b.to = unsafe.Add(unsafe.Pointer(&words[0]), skip)
		copy(unsafe.Slice((*byte)(b.to), b.size), unsafe.Slice((*byte)(b.from), b.size))
	case b.size == b.unit.size:
		fresh := reflect.New(b.unit.typ)
		fresh.Elem().Set(reflect.NewAt(b.unit.typ, b.from).Elem())
		b.to = fresh.UnsafePointer()
	default:
		old := reflect.SliceAt(b.unit.typ, b.from, int(b.size/b.unit.size))
		fresh := reflect.MakeSlice(old.Type(), old.Len(), old.Len())
		reflect.Copy(fresh, old)
		b.to = fresh.UnsafePointer()
	}
}

// inCopy returns the address in the copy that stands for a location.
func (c *copier) inCopy(at location) unsafe.Pointer {
	if at.extent == noExtent {
		return at.address
	}
	return c.blocks[c.extents[at.extent].block].translate(at.address)
}

// relocate turns the shallow copies into a deep one. A slot that lies in several extents is listed once for each,
// so every step gives the same result if it is repeated.
func (c *copier) relocate() {
	for i := range c.links {
		c.redirect(&c.links[i])
	}
	// An interface's new value may itself have been edited, and was found before its own slots were.
	for i := len(c.edits) - 1; i >= 0; i-- {
		c.apply(&c.edits[i])
	}
	for _, entries := range c.syncMaps {
		m := (*sync.Map)(c.inCopy(entries.at))
		*m = sync.Map{}
		for i := 0; i < len(entries.pairs); i += 2 {
			m.Store(entries.pairs[i], entries.pairs[i+1])
		}
	}
	for _, entries := range c.maps {
		for i := range entries.keys.Len() {
			entries.fresh.SetMapIndex(entries.keys.Index(i), entries.elems.Index(i))
		}
	}
}

func (c *copier) redirect(l *link) {
	var fresh unsafe.Pointer
	if l.target == noExtent {
		fresh = c.sharedInCopy(l.old, l.shape)
	} else {
		fresh = c.inCopy(location{l.old, l.target})
	}

	// Another goroutine may have written the slot since it was visited. A new capacity or type with the old pointer
	// would let the copy reach outside its block.
	p := c.inCopy(l.at)
	word := (*unsafe.Pointer)(p)
	changed := *word != l.old && *word != fresh
	switch l.kind {
	case sliceSlot:
		changed = changed || (*sliceWords)(p).cap != l.shape
	case interfaceSlot:
		changed = changed || (*interfaceWords)(unsafe.Add(p, -int(wordSize))).typ != l.shape
	}
	if changed {
		panic("changed while it was copied")
	}
	*word = fresh
}

// sharedInCopy returns p, unless its target lies in a block, as a handle does that is a field of a copied struct.
func (c *copier) sharedInCopy(p unsafe.Pointer, size uintptr) unsafe.Pointer {
	i := sort.Search(len(c.blocks), func(i int) bool { return c.blocks[i].end() >= uintptr(p)+size })
	if i == len(c.blocks) || uintptr(c.blocks[i].from) > uintptr(p) {
		return p
	}
	return c.blocks[i].translate(p)
}

func (c *copier) apply(e *edit) {
	p := c.inCopy(e.at)
	switch e.kind {
	case mapSlot:
		*(*unsafe.Pointer)(p) = e.pointer
	case interfaceSlot:
		reflect.NewAt(e.typ, p).Elem().Set(e.value)
	case zeroSlot:
		reflect.NewAt(e.typ, p).Elem().SetZero()
	case mutexSlot:
		resetMutex((*sync.Mutex)(p), !c.unlock)
	case rwMutexSlot:
		resetRWMutex((*sync.RWMutex)(p), !c.unlock)
	}
}

// resetMutex drops the waiters of a copied mutex, and its holder too unless keepHeld is set.
func resetMutex(m *sync.Mutex, keepHeld bool) {
	held := !m.TryLock()
	*m = sync.Mutex{}
	if held && keepHeld {
		m.Lock()
	}
}

var (
	readerCountField, _ = rwMutexType.FieldByName("readerCount")
	readerWaitField, _  = rwMutexType.FieldByName("readerWait")
)

// resetRWMutex drops the waiters of a copied lock, and its holders too unless keepHeld is set.
func resetRWMutex(m *sync.RWMutex, keepHeld bool) {
	readers := *(*int32)(unsafe.Add(unsafe.Pointer(m), readerCountField.Offset))
	writer := readers < 0
	if writer {
		// A writer has announced itself. It holds the lock only when the readers before it have left.
		readers = *(*int32)(unsafe.Add(unsafe.Pointer(m), readerWaitField.Offset))
	}
	*m = sync.RWMutex{}
	if !keepHeld {
		return
	}
	if writer && readers <= 0 {
		m.Lock()
	}
	for range readers {
		m.RLock()
	}
}
