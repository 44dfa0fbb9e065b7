//go:build go1.22

package replay

// This file and those named encode_*.go, record*.go and check.go run only in whet's own builds of the
// user's code. They are not written beside a benchmark.

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"unsafe"
)

const (
	// mostCallBytes bounds the JSON of one call.
	mostCallBytes = 8 << 20
	// deepest bounds the nesting of the JSON. The rest of a long list goes into $objects.
	deepest = 60
	// mostSpare bounds the spare capacity that is noted in one call. Each slice of a large text has all the rest of it as capacity.
	mostSpare = 256 << 10
	// A shorter string is written out wherever it occurs.
	leastSharedText = 256
)

// place identifies what a pointer, a map, a slice or a string refers to.
type place struct {
	address unsafe.Pointer
	t       reflect.Type
	length  int // -1 for the target of a pointer
}

type named struct {
	name  string
	value reflect.Value // addressable
}

// options say how to encode.
type options struct {
	// recording allows what has side effects: reading ahead in files and requests, and asking a pool for a value.
	recording bool
	call      uint64 // the number of the call that is recorded
	// comparing leaves out what a faster version of a function may well change: the capacity of slices, and what is shared.
	comparing bool
	// public leaves out private fields.
	public bool
	// variable returns the name of the package variable that refers to a place, if that name is to be written.
	variable func(place) string
	shapes   map[string]string // if not nil, collects the fields of each struct type
}

// encoder writes values as JSON. It calls no method of the user's types.
type encoder struct {
	options
	out       []byte
	depth     int
	spare     int
	unwritten int // bytes of slices that take no room in the JSON
	holes     int
	current   int // the value that is being written
	met       map[place]int
	fields    []place // every field and element that was written
	shared    map[place]bool
	ids       map[place]string
	marked    map[place]bool
	queue     []func() // writes $objects
	procs     int      // GOMAXPROCS, if it has been lowered
	complete  bool
	private   bool

	secretTypes map[reflect.Type]bool
}

type tooLarge struct{}

// encoded is the outcome of encode.
type encoded struct {
	data   []byte // nil if it failed
	weight int    // its size, with a part for the memory that it only implies
	holes  int
	// large is the index of the value that took the data past its limit, or -1.
	large int
	// private is set if options.public left something out.
	private bool
}

// encode writes values as one JSON object. A value that is not valid is written as too large.
//
// What several places share shows only once it has been written in the first, so such values are written twice.
func encode(values []named, o options) (result encoded) {
	e := &encoder{options: o, shared: map[place]bool{}, secretTypes: map[reflect.Type]bool{}}
	// Another goroutine may be changing the values, and a slice that is half written can point anywhere.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if e.procs > 1 {
			runtime.GOMAXPROCS(e.procs)
		}
		if _, large := recover().(tooLarge); large {
			result.large = e.current
		}
	}()
	result.large = -1
	for range 3 {
		e.pass(values)
		if e.complete {
			return encoded{data: e.out, weight: len(e.out) + e.unwritten/8, holes: e.holes, large: -1, private: e.private}
		}
	}
	return result
}

func (e *encoder) pass(values []named) {
	e.out, e.spare, e.holes, e.fields, e.queue, e.complete = append(e.out[:0], '{'), 0, 0, e.fields[:0], nil, true
	e.unwritten = 0
	e.met, e.ids, e.marked = map[place]int{}, map[place]string{}, map[place]bool{}
	largest, largestSize := 0, 0
	for i, v := range values {
		start := len(e.out)
		e.current = i
		e.key(v.name)
		if v.value.IsValid() {
			e.value(v.value)
		} else {
			e.missing("more than 8 MB of data")
		}
		if size := len(e.out) - start; size > largestSize {
			largest, largestSize = i, size
		}
	}
	e.current = largest
	if len(e.queue) > 0 {
		e.key("$objects")
		e.write("{")
		for i := 0; i < len(e.queue); i++ {
			e.queue[i]()
		}
		e.write("}")
	}
	e.write("}")
	for _, at := range e.fields {
		if e.met[at] > 0 && !e.shared[at] {
			e.shared[at], e.complete = true, false
		}
	}
}

func (e *encoder) id(at place) string {
	if e.ids[at] == "" {
		e.ids[at] = strconv.Itoa(len(e.ids) + 1)
	}
	return e.ids[at]
}

// once calls write for a place that nothing else refers to. For any other it writes a reference.
func (e *encoder) once(at place, write func()) {
	e.met[at]++
	if e.comparing {
		if e.met[at] == 1 {
			write()
		} else {
			e.write(`"a cycle"`)
		}
		e.met[at]--
		return
	}
	switch first := e.met[at] == 1; {
	case first && !e.shared[at] && e.depth < deepest:
		write()
		return
	case first:
		e.shared[at] = true
		e.queue = append(e.queue, func() {
			if !e.marked[at] {
				e.key(e.id(at))
				write()
			}
		})
	case !e.shared[at]:
		e.shared[at], e.complete = true, false
	}
	e.special("$ref", e.id(at))
}

// member writes a field or an element, which some pointer may point to. An empty name is an element's.
func (e *encoder) member(name string, v reflect.Value) {
	at := place{unsafe.Pointer(v.UnsafeAddr()), v.Type(), -1}
	isTarget := false
	if at.t.Size() > 0 {
		e.fields, isTarget = append(e.fields, at), e.shared[at]
	}
	if name == "" {
		e.comma()
	} else if isTarget || !v.IsZero() {
		e.key(name)
	} else {
		return
	}
	if !isTarget {
		e.value(v)
		return
	}
	e.marked[at] = true
	e.open("$id")
	e.quote(e.id(at))
	e.key("$value")
	e.value(v)
	e.write("}")
}

// placeOf returns what a value refers to, if it is a pointer, a map or a function that is not nil.
func placeOf(v reflect.Value) (at place, ok bool) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil() && v.Type().Elem().Size() > 0:
		return place{v.UnsafePointer(), v.Type().Elem(), -1}, true
	case kind == reflect.Map && !v.IsNil():
		return place{v.UnsafePointer(), v.Type(), 0}, true
	case kind == reflect.Func && !v.IsNil():
		// The closures of one literal share their code, so it is the closure that is compared.
		return place{address: *(*unsafe.Pointer)(variableWith(v).Addr().UnsafePointer())}, true
	}
	return at, false
}

// byVariable writes the name of the package variable that has this value, and reports whether there is one.
func (e *encoder) byVariable(v reflect.Value) bool {
	at, ok := placeOf(v)
	if !ok || e.variable == nil {
		return false
	}
	name := e.variable(at)
	if name != "" {
		e.special("$var", name)
	}
	return name != ""
}
