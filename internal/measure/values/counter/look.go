//go:build go1.21

package counter

import (
	"hash/maphash"
	"math"
	"reflect"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unicode/utf8"
	"unsafe"
)

// Value is the counts of one receiver, argument or result. All but the lengths are sums of weights.
type Value struct {
	N        int64
	Distinct Distinct
	// NilInterface counts interfaces with no type. Nil counts nil pointers, slices and the like, which
	// an interface may hold without being nil itself.
	NilInterface, Nil  int64
	ASCII, True, Small int64
	Lengths            map[int]int64 // by Bucket
	MaxLen             int
	Types              map[string]int64
}

const mostTypes = 32

func (v *Value) add(l *look, weight int64) {
	v.N += weight
	before := v.Distinct.Count
	v.Distinct.add(l.hash, 0)
	if v.Distinct.Count > before {
		keep(l.pointers)
	}
	if l.typ == nil {
		v.NilInterface += weight
		return
	}
	if v.Types == nil {
		v.Types, v.Lengths = map[string]int64{}, map[int]int64{}
	}
	if name := l.typ.String(); v.Types[name] > 0 || len(v.Types) < mostTypes {
		v.Types[name] += weight
	}
	if l.isNil {
		v.Nil += weight
	}
	if l.isASCII {
		v.ASCII += weight
	}
	if l.isTrue {
		v.True += weight
	}
	if l.isSmall {
		v.Small += weight
	}
	if l.hasLen {
		v.Lengths[Bucket(l.length)] += weight
		v.MaxLen = max(v.MaxLen, l.length)
	}
}

// look is what one value was like.
type look struct {
	typ                                             reflect.Type // nil for a nil interface
	hash                                            uint64
	length                                          int
	hasLen, isNil, isText, isASCII, isTrue, isSmall bool

	pointers []unsafe.Pointer // whose addresses are in the hash
	scanned  int              // bytes
	parts    int
}

// A value with more parts or more text than this is taken to differ from all others.
const (
	mostParts = 256
	mostText  = 16 << 20
)

var (
	seed   = maphash.MakeSeed()
	serial atomic.Uint64
)

func unique() uint64 { return mix(math.MaxUint32, serial.Add(1)) }

// mix folds a word into a hash, with the finalizer of SplitMix64.
func mix(hash, word uint64) uint64 {
	x := hash*31 + word + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// lookAt describes a value. It follows no pointer and reads no map's entries, since other goroutines may
// be writing those. It does read the elements of a slice, so it is ready for a fault.
func lookAt(x any) (l look) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			l.hash = unique()
		}
	}()
	v, isReflected := x.(reflect.Value)
	if !isReflected {
		v = reflect.ValueOf(x)
	}
	if !v.IsValid() {
		return l
	}
	l.typ = v.Type()
	if isReflected && v.CanAddr() {
		// The value is a reference to a variable, which the program may not be about to read.
		l.hash = mix(l.address(v.Addr().UnsafePointer()), typeHash(l.typ))
		return l
	}
	l.describe(v)
	l.hash = l.hashOf(v)
	if !l.isText {
		l.hash = mix(l.hash, typeHash(l.typ))
	}
	return l
}

func (l *look) describe(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		l.isTrue = v.Bool()
	case reflect.Uint8:
		l.isASCII = v.Uint() < utf8.RuneSelf
	case reflect.Int32:
		l.isASCII = v.Int() >= 0 && v.Int() < utf8.RuneSelf
	case reflect.String:
		l.hasLen, l.length = true, v.Len()
	case reflect.Slice, reflect.Map:
		l.hasLen, l.length, l.isNil = true, v.Len(), v.IsNil()
	case reflect.Pointer, reflect.Func, reflect.Chan:
		l.isNil = v.IsNil()
	}
	l.isSmall = (v.CanInt() && uint64(v.Int()) <= math.MaxUint8) || (v.CanUint() && v.Uint() <= math.MaxUint8)
	if text, ok := textOf(v); ok {
		l.isText, l.isASCII = true, len(text) <= mostText && isASCII(text)
	} else if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Int32 {
		l.isASCII = v.Len() <= mostText && areASCII(unsafe.Slice((*rune)(v.UnsafePointer()), v.Len()))
		l.scanned += v.Len()
	}
}

func textOf(v reflect.Value) (string, bool) {
	switch {
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return unsafe.String((*byte)(v.UnsafePointer()), v.Len()), true
	}
	return "", false
}

func isASCII(text string) bool {
	for i := 0; i < len(text); i++ {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func areASCII(runes []rune) bool {
	for _, r := range runes {
		if r < 0 || r >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (l *look) hashOf(v reflect.Value) uint64 {
	l.parts++
	if text, ok := textOf(v); ok {
		l.scanned += len(text)
		if len(text) > mostText {
			return unique()
		}
		return maphash.String(seed, text)
	}
	switch {
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return math.Float64bits(v.Float())
	case v.CanComplex():
		return mix(math.Float64bits(real(v.Complex())), math.Float64bits(imag(v.Complex())))
	}
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			return 1
		}
		return 0
	case reflect.Interface:
		if v.IsNil() {
			return 0
		}
		return mix(l.hashOf(v.Elem()), typeHash(v.Elem().Type()))
	case reflect.Struct:
		return l.hashParts(v.NumField(), v.Field)
	case reflect.Slice, reflect.Array:
		return l.hashParts(v.Len(), v.Index)
	case reflect.Func, reflect.UnsafePointer:
		return uint64(v.Pointer())
	}
	return l.address(v.UnsafePointer())
}

func (l *look) hashParts(n int, part func(int) reflect.Value) uint64 {
	if l.parts+n > mostParts {
		return unique()
	}
	hash := uint64(n)
	for i := 0; i < n; i++ {
		hash = mix(hash, l.hashOf(part(i)))
	}
	return hash
}

func typeHash(t reflect.Type) uint64 { return uint64(reflect.ValueOf(t).Pointer()) }

// address is the hash of a pointer. It stands for one object only while that is kept alive.
func (l *look) address(p unsafe.Pointer) uint64 {
	if p == nil {
		return 0
	}
	if kept.released.Load() {
		return unique()
	}
	l.pointers = append(l.pointers, p)
	return uint64(uintptr(p))
}

// mostKept is how far the live heap may grow while objects are kept alive. They are then let go, and
// every later pointer is taken to differ from all others.
const mostKept = 256 << 20

var kept struct {
	sync.Mutex
	pointers []unsafe.Pointer
	calls    int
	baseline uint64
	released atomic.Bool
}

func keep(pointers []unsafe.Pointer) {
	const checkEvery = 8
	if len(pointers) == 0 {
		return
	}
	kept.Lock()
	defer kept.Unlock()
	if kept.released.Load() {
		return
	}
	kept.pointers = append(kept.pointers, pointers...)
	kept.calls++
	if kept.calls%checkEvery != 1 {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if kept.calls == 1 {
		kept.baseline = live[0].Value.Uint64()
	} else if live[0].Value.Uint64() > kept.baseline+mostKept {
		kept.pointers = nil
		kept.released.Store(true)
	}
}
