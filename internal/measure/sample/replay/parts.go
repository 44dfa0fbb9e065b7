//go:build go1.22

package replay

import (
	"bytes"
	"reflect"
	"sync"
	"unsafe"
)

// part is a piece of a call's inputs.
type part interface {
	save()
	// changed reports whether the part differs from what was saved, and notes how.
	changed() bool
	// restore undoes the changes that were noted.
	restore()
}

// memoryPart is one allocation, as a slice. What it points to is in other parts.
//
// It restores only the fields and elements that the call was seen to change. Copying whole buffers
// would push the inputs out of the processor's cache, where the recorded program had them.
type memoryPart struct {
	live, saved reflect.Value
	changes     []change
	wasChecked  bool
}

// change is a field or a range of elements, with its saved copy.
type change struct{ live, saved reflect.Value }

func (p *memoryPart) save() {
	p.saved = reflect.MakeSlice(p.live.Type(), p.live.Len(), p.live.Len())
	reflect.Copy(p.saved, p.live)
}

func (p *memoryPart) changed() bool {
	isChanged := !sameMemory(p.live.UnsafePointer(), p.saved.UnsafePointer(), p.live.Len()*int(p.live.Type().Elem().Size()))
	if isChanged && p.wasChecked {
		// The call changes other places each time, so all of them have to be restored.
		p.changes = []change{{p.live, p.saved}}
	} else if isChanged {
		p.noteElements(p.live, p.saved)
	}
	p.wasChecked = true
	return isChanged
}

// noteElements notes the range in which two slices differ. They must differ somewhere.
func (p *memoryPart) noteElements(live, saved reflect.Value) {
	first, last := 0, live.Len()-1
	for first < last && sameVariable(live.Index(first), saved.Index(first)) {
		first++
	}
	for first < last && sameVariable(live.Index(last), saved.Index(last)) {
		last--
	}
	if first == last {
		p.note(live.Index(first), saved.Index(first))
	} else {
		p.changes = append(p.changes, change{live.Slice(first, last+1), saved.Slice(first, last+1)})
	}
}

func (p *memoryPart) note(live, saved reflect.Value) {
	switch {
	case sameVariable(live, saved):
	case live.Kind() == reflect.Struct:
		for i := range live.NumField() {
			p.note(unlocked(live.Field(i)), unlocked(saved.Field(i)))
		}
	case live.Kind() == reflect.Array:
		p.noteElements(live.Slice(0, live.Len()), saved.Slice(0, live.Len()))
	default:
		p.changes = append(p.changes, change{live, saved})
	}
}

func (p *memoryPart) restore() {
	for _, c := range p.changes {
		if c.live.CanSet() {
			c.live.Set(c.saved)
		} else {
			reflect.Copy(c.live, c.saved)
		}
	}
}

func sameMemory(a, b unsafe.Pointer, size int) bool {
	return bytes.Equal(unsafe.Slice((*byte)(a), size), unsafe.Slice((*byte)(b), size))
}

// sameVariable compares two addressable values of one type without following their pointers.
func sameVariable(a, b reflect.Value) bool {
	return sameMemory(unsafe.Pointer(a.UnsafeAddr()), unsafe.Pointer(b.UnsafeAddr()), int(a.Type().Size()))
}

// mapPart restores only the entries that the call was seen to change, since the map may be large.
type mapPart struct {
	m              reflect.Value
	saved, touched [][2]reflect.Value // keys and elements; an entry that the call adds has no element
}

func (p *mapPart) save() {
	for entries := p.m.MapRange(); entries.Next(); {
		p.saved = append(p.saved, [2]reflect.Value{entries.Key(), entries.Value()})
	}
}

func (p *mapPart) changed() bool {
	left, noted := 0, len(p.touched)
	for _, entry := range p.saved {
		now := p.m.MapIndex(entry[0])
		if now.IsValid() {
			left++
		}
		if !now.IsValid() || !sameVariable(variableWith(now), variableWith(entry[1])) {
			p.touched = append(p.touched, entry)
		}
	}
	if p.m.Len() > left {
		before := reflect.MakeMap(p.m.Type())
		setAll(before, p.saved)
		for _, key := range p.m.MapKeys() {
			if !before.MapIndex(key).IsValid() {
				p.touched = append(p.touched, [2]reflect.Value{key})
			}
		}
	}
	return len(p.touched) > noted
}

func (p *mapPart) restore() {
	// The call may add other keys each time, such as new pointers.
	if setAll(p.m, p.touched); p.m.Len() != len(p.saved) {
		p.m.Clear()
		setAll(p.m, p.saved)
	}
}

func setAll(m reflect.Value, entries [][2]reflect.Value) {
	for _, entry := range entries {
		m.SetMapIndex(entry[0], entry[1])
	}
}

type syncMapPart struct {
	m     *sync.Map
	saved map[any]any
}

func (p *syncMapPart) entries() map[any]any {
	entries := map[any]any{}
	p.m.Range(func(key, value any) bool {
		entries[key] = value
		return true
	})
	return entries
}

func (p *syncMapPart) save()         { p.saved = p.entries() }
func (p *syncMapPart) changed() bool { return !reflect.DeepEqual(p.saved, p.entries()) }

func (p *syncMapPart) restore() {
	for key := range p.entries() {
		p.m.Delete(key)
	}
	for key, value := range p.saved {
		p.m.Store(key, value)
	}
}
