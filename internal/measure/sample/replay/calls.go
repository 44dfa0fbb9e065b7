//go:build go1.22

package replay

import (
	"bytes"
	"reflect"
	"sync"
	"unsafe"
)

// Stopping the timer takes longer than many calls do. So calls that change their inputs are built
// several times, up to mostCopies or manyBytes, and all the copies are restored in one stop.
const (
	mostCopies = 64
	manyBytes  = 8 << 20
)

// Calls hands out the recorded calls again and again, always with their inputs as they were recorded.
type Calls[C any] struct {
	copies  [][]*C
	changed []part // what the calls were seen to change
	used    int    // copies, since the last Restore
}

// Load reads the calls in a file. It runs each of them, to learn which of their inputs they change.
func Load[C any](tb TB, path string, known Known, run func(*C)) *Calls[C] {
	f, calls := Open(tb, path, known), new(Calls[C])
	for size := 0; len(calls.copies) < mostCopies && size < manyBytes; {
		var list []*C
		for i := range f.Len() {
			call := new(C)
			d := f.decode(i, call)
			for name := range f.Unknown {
				tb.Fatalf("%s names %s, which the benchmark does not list as known", path, name)
			}
			calls.changed = append(calls.changed, changedBy(func() { run(call) }, d.parts)...)
			list, size = append(list, call), size+d.size+64*len(d.parts)
		}
		calls.copies = append(calls.copies, list)
		if len(calls.changed) == 0 {
			break
		}
	}
	return calls
}

// changedBy runs a call, and returns the parts that it changed, after restoring them.
func changedBy(run func(), parts []part) (changed []part) {
	for _, p := range parts {
		p.save()
	}
	run()
	for _, p := range parts {
		if p.changed() {
			p.restore()
			changed = append(changed, p)
		}
	}
	return changed
}

// Spent reports whether Restore has to be called before Next.
func (c *Calls[C]) Spent() bool { return len(c.changed) > 0 && c.used == len(c.copies) }

// Restore undoes what the calls have done to their inputs.
func (c *Calls[C]) Restore() {
	for _, p := range c.changed {
		p.restore()
	}
	c.used = 0
}

// Next returns all of the calls.
func (c *Calls[C]) Next() []*C {
	if len(c.changed) == 0 {
		return c.copies[0]
	}
	c.used++
	return c.copies[c.used-1]
}

// part is a piece of a call's inputs.
type part interface {
	save()
	changed() bool
	restore()
}

// memoryPart is one allocation, as a slice. What it points to is in other parts.
type memoryPart struct{ live, saved reflect.Value }

func (p *memoryPart) save() {
	p.saved = reflect.MakeSlice(p.live.Type(), p.live.Len(), p.live.Len())
	reflect.Copy(p.saved, p.live)
}

func (p *memoryPart) changed() bool {
	return !sameMemory(p.live.UnsafePointer(), p.saved.UnsafePointer(), p.live.Len()*int(p.live.Type().Elem().Size()))
}

func (p *memoryPart) restore() { reflect.Copy(p.live, p.saved) }

func sameMemory(a, b unsafe.Pointer, size int) bool {
	return bytes.Equal(unsafe.Slice((*byte)(a), size), unsafe.Slice((*byte)(b), size))
}

// same compares two values of one type without following their pointers.
func same(a, b reflect.Value) bool {
	return sameMemory(variableWith(a).Addr().UnsafePointer(), variableWith(b).Addr().UnsafePointer(), int(a.Type().Size()))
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
	left := 0
	for _, entry := range p.saved {
		now := p.m.MapIndex(entry[0])
		if now.IsValid() {
			left++
		}
		if !now.IsValid() || !same(now, entry[1]) {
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
	return len(p.touched) > 0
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
