package clone

import (
	"encoding/binary"
	"maps"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Code compares pointers with package variables, as in err == ErrClosed, so what those point to must keep its address.
// This file finds that memory. It uses two names that the runtime exports to the linker and promises to keep, so it
// needs no linker flag.

const wordSize = unsafe.Sizeof(uintptr(0))

// moduleData is the start of runtime.moduledata, which is the same from Go 1.23 to 1.28.
type moduleData struct {
	_             uintptr
	_             [6][]byte
	_             [7]uintptr
	data          unsafe.Pointer
	_             uintptr
	bss           unsafe.Pointer
	_             [6]uintptr
	gcdata, gcbss *byte // programs that give the pointer bitmaps of the two segments
}

//go:linkname lastModule runtime.lastmoduledatap
var lastModule *moduleData

// findObject returns the start of the heap object that holds address p, or 0 if p is not in the heap.
//
//go:linkname findObject runtime.findObject
func findObject(p, refBase, refOff uintptr) (base, span, index uintptr)

func objectStart(p unsafe.Pointer) uintptr {
	base, _, _ := findObject(uintptr(p), 0, 0)
	return base
}

// place names a heap object by its start, or, if exact, one address in it.
type place struct {
	address uintptr
	exact   bool
}

// places is a set of places. Its values keep the objects alive, so that their addresses are not used again.
type places map[place]unsafe.Pointer

// remembered holds the places that captures have shared. Later copies consult it and not the package variables, which
// by then may point elsewhere, or to a copy.
var remembered atomic.Pointer[places]

func rememberGlobals(met places) {
	if len(met) == 0 {
		return
	}
	if old := remembered.Load(); old != nil {
		maps.Copy(met, *old)
	}
	remembered.Store(&met)
}

// isGlobal reports whether p points outside the heap, or into an object that a package variable points into.
// The allocator packs unrelated tiny values into one object, so for those only the exact address counts.
func (c *copier) isGlobal(p unsafe.Pointer, tiny bool) bool {
	start := objectStart(p)
	if start == 0 {
		return true
	}
	at := place{address: start}
	if tiny && uintptr(p)-start < tinySize {
		at = place{address: uintptr(p), exact: true}
	}
	if old := remembered.Load(); old != nil && (*old)[at] != nil {
		return true
	}
	if c.globals[at] == nil {
		return false
	}
	if c.globalsMet == nil {
		c.globalsMet = places{}
	}
	c.globalsMet[at] = p
	return true
}

// scanGlobals returns the places in the heap that package variables point to now.
//
//go:norace
func scanGlobals() places {
	found := places{}
	for _, variable := range pointerVariables() {
		p := *variable
		if start := objectStart(p); start != 0 {
			found[place{address: start}] = p
			found[place{address: uintptr(p), exact: true}] = p
		}
	}
	return found
}

// pointerVariables lists the words of the data and bss segments that hold pointers. Reading all words instead would
// find the addresses that the allocator keeps as integers, and so share an arbitrary object in one run out of many.
var pointerVariables = sync.OnceValue(func() []*unsafe.Pointer {
	return append(pointerWords(lastModule.data, lastModule.gcdata), pointerWords(lastModule.bss, lastModule.gcbss)...)
})

//go:nocheckptr
func pointerWords(segment unsafe.Pointer, program *byte) []*unsafe.Pointer {
	var words []*unsafe.Pointer
	for i, isPointer := range runGCProgram(&programReader{program}) {
		if isPointer {
			words = append(words, (*unsafe.Pointer)(unsafe.Add(segment, uintptr(i)*wordSize)))
		}
	}
	return words
}

// programReader reads a GC program, whose length is not known until its last instruction.
type programReader struct{ at *byte }

func (r *programReader) next() byte {
	b := *r.at
	r.at = (*byte)(unsafe.Add(unsafe.Pointer(r.at), 1))
	return b
}

func (r *programReader) ReadByte() (byte, error) { return r.next(), nil }

func (r *programReader) varint() int {
	n, _ := binary.ReadUvarint(r) // ReadByte never fails.
	return int(n)
}

// runGCProgram expands the linker's compressed bitmap, which has one bit for each word. An instruction's low seven
// bits are a length. If its high bit is clear, that many literal bits follow, and a length of zero ends the program.
// If it is set, that many of the latest bits are repeated: the length follows if it was zero, and then the count.
func runGCProgram(r *programReader) []bool {
	var bits []bool
	for {
		instruction := r.next()
		length := int(instruction & 0x7f)
		switch {
		case instruction == 0:
			return bits
		case instruction&0x80 == 0:
			var literal byte
			for i := range length {
				if i%8 == 0 {
					literal = r.next()
				}
				bits = append(bits, literal>>(i%8)&1 != 0)
			}
		default:
			if length == 0 {
				length = r.varint()
			}
			for range r.varint() {
				bits = append(bits, bits[len(bits)-length:]...)
			}
		}
	}
}
