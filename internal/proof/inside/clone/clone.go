// Package clone makes deep copies of the receiver and arguments of a real call, private fields included, so that each
// generated call has its own copy to work on.
//
// A copy is made in three steps. The first follows every pointer and notes the extent of memory that it refers to.
// The second merges extents that overlap into blocks, and allocates and fills each block. The third redirects the
// pointers in the new blocks. So a pointer to a field, or two slices of one array, alias in the copy as they did before.
//
// Some things are shared with the original instead: strings, functions, channels, unsafe pointers, handles such as
// files and connections (see handles.go), and what belongs to package variables (see globals.go).
//
// The package calls no method of the user's types. Set its variables before the first call.
package clone

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
)

// mostBytes limits the size of one copy.
const mostBytes = 16 << 20

var (
	// Replace, if set, is asked about each non-nil value of an interface type that has methods. It may give what the
	// copy is to hold instead, which is not copied further. Other places that hold the same value get the same
	// replacement. One that does not implement the interface is ignored.
	Replace func(v reflect.Value) (reflect.Value, bool)

	// Own reports whether a package belongs to the user's modules or to a patched one.
	Own = func(pkgPath string) bool { return false }

	// Standard reports whether a package belongs to the standard library.
	Standard = looksStandard
)

// capturing lets one Capture run at a time.
var capturing sync.Mutex

// Capture copies the live values of a real call. It is Values, but it first finds what the package variables point
// to, and leaves that shared, both in this copy and in every later copy of it. It also says how many blocks it copied.
func Capture(values []reflect.Value, most int) (copies []reflect.Value, blocks int, ok bool) {
	capturing.Lock()
	defer capturing.Unlock()

	// Reading a map while another goroutine writes it is a fatal error. With one processor, the other goroutines run
	// only if this one is preempted.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	c := &copier{most: most, globals: scanGlobals()}
	copies, ok = c.run(values)
	if ok {
		rememberGlobals(c.globalsMet)
	}
	return copies, len(c.extents) + len(c.mapCopies), ok
}

// Values copies values together, usually those that Capture returned. Each copy is addressable. A lock that is held
// stays held, without its waiters.
//
// It reports false if the values refer to more than most blocks of memory or to more than 16 MB, or if they cannot be
// copied faithfully. Each map and each distinct target of a pointer or a slice counts as a block.
func Values(values []reflect.Value, most int) (copies []reflect.Value, ok bool) {
	return (&copier{most: most}).run(values)
}

// Unlocked is Values, but every sync.Mutex and sync.RWMutex in the copy is free.
func Unlocked(values []reflect.Value, most int) (copies []reflect.Value, ok bool) {
	return (&copier{most: most, unlock: true}).run(values)
}

// Shared reports whether Values leaves what v refers to uncopied, so that a write behind v would outlast the copy.
// Of a struct, it reports whether this holds for all of its fields, as it does for an http.Client held by value.
func Shared(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Interface:
		return Shared(v.Elem())
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return !v.IsNil()
	case reflect.Struct:
		p := planOf(v.Type())
		return p.opaque && p.pointers
	case reflect.Map:
		return !v.IsNil() && new(copier).isGlobal(v.UnsafePointer(), false)
	case reflect.Pointer:
		p := planOf(v.Type().Elem())
		if v.IsNil() || p.size == 0 {
			return false
		}
		return p.handle || new(copier).isGlobal(v.UnsafePointer(), p.tiny(1))
	case reflect.Slice:
		p := planOf(v.Type().Elem())
		if v.Cap() == 0 || p.size == 0 {
			return false
		}
		return new(copier).isGlobal(v.UnsafePointer(), p.tiny(uintptr(v.Cap())))
	}
	return false
}

// run makes the copy. The steps give up by panicking, which also covers a fault on a pointer that unsafe code made.
func (c *copier) run(values []reflect.Value) (copies []reflect.Value, ok bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			copies, ok = nil, false
		}
	}()

	copies = make([]reflect.Value, len(values))
	for i, v := range values {
		if !v.IsValid() {
			continue
		}
		if v.CanAddr() {
			// This makes a value readable that was reached through a private field.
			v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
		}
		copies[i] = c.adopt(v)
	}
	c.collect()
	c.allocate()
	c.relocate()
	return copies, true
}
