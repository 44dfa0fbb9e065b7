package harness

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"io"
	"math"
	"math/big"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// This file looks at the values that a caller sees through their methods: what interfaces hold,
// errors, and the types of other modules and of the standard library.

func (o *observer) held(v reflect.Value, expr string) {
	inner := v.Elem()
	t := pointee(inner.Type())
	if inner.Kind() == reflect.Pointer && inner.IsNil() {
		o.truth(o.in(expr, ".(", o.spell(inner.Type()), ") == nil"), true)
		return
	}
	value := inner.Interface()
	if err, ok := value.(error); ok && !o.state {
		if !v.Type().Implements(errorType) {
			expr = o.in(expr, ".(error)")
		}
		o.failure(err, expr)
		return
	}
	if described, ok := value.(reflect.Type); ok {
		o.text(o.in(expr, ".String()"), described.String())
		return
	}
	if view := views[t]; view != nil {
		view(value, expr, o.text)
		return
	}
	isLibrary := isStandard(t.PkgPath())
	if reader, ok := value.(io.Reader); ok && o.results && isLibrary && v.NumMethod() > 0 {
		if o.live {
			o.cut = true
			return
		}
		text, _ := io.ReadAll(io.LimitReader(reader, 1<<20)) // an error leaves less to compare
		o.text(o.in("func() string { b, _ := ", o.std("io.ReadAll"), "(", expr, "); return string(b) }()"), string(text))
		return
	}
	// A caller cannot name a private type, so a patch may put another behind the same interface.
	isHidden := v.NumMethod() > 0 && !token.IsExported(t.Name())
	if isStandIn(t) || isHidden && !o.state && t.Kind() != reflect.Struct || v.NumMethod() > 0 && replaced[typeKey(t)] {
		return
	}
	if !isHidden {
		o.text(o.in(o.std("fmt.Sprintf"), `("%T", `, expr, ")"), inner.Type().String())
	}
	if isHidden && !o.state && !isLibrary {
		o.embedded(inner, expr)
		return
	}
	o.walk(inner, o.in(expr, ".(", o.spell(inner.Type()), ")"))
}

// embedded looks into a private type only for the responses that it wraps, as a router's writer does.
func (o *observer) embedded(v reflect.Value, expr string) {
	v = addressable(reflect.Indirect(v))
	for _, f := range structOf(v.Type()).fields {
		if held := field(v, f.index); typeName(held.Type()) == "net/http.ResponseWriter" {
			o.walk(held, o.in(expr, ".", f.name))
		}
	}
}

func (o *observer) spell(t reflect.Type) string {
	if !o.keep {
		return ""
	}
	return spell(t, o.here)
}

// View tells the facts of a value that an interface holds.
type View func(value any, expr string, fact func(expr, text string))

var views = map[reflect.Type]View{}

// AddView says how to look at a struct, which View gets by pointer.
func AddView(t reflect.Type, view View) { views[t] = view }

var (
	lineNumbers = regexp.MustCompile(`(\.go:|\.go","line":)\d+( \+0x[0-9a-f]+)?`)
	longHex     = regexp.MustCompile(`0x[0-9a-f]{6,14}\b`)
)

// withoutPlaces leaves the line numbers out of a message, since they move with the code.
func withoutPlaces(text string) string {
	if !strings.Contains(text, ".go") {
		return text
	}
	return lineNumbers.ReplaceAllString(text, "$1")
}

// inHeap is made at run time, so it tells where this process has its heap.
var inHeap = bytes.Clone([]byte("whet"))

// withoutAddresses leaves out the pointers that were printed. They differ between processes, and between builds.
func withoutAddresses(text string) string {
	const heapSpan, variablesSpan = 4 << 30, 1 << 20
	return longHex.ReplaceAllStringFunc(text, func(hex string) string {
		n, _ := strconv.ParseUint(hex, 0, 64)
		isNear := func(address uintptr, span uint64) bool { return max(n, uint64(address))-min(n, uint64(address)) < span }
		// Types and constants lie between the code and the variables. The bounds are rounded widely, so that
		// both builds take the same numbers for addresses. Otherwise equal data could be masked in only one.
		code, variable := uint64(reflect.ValueOf(withoutPlaces).Pointer()), uint64(uintptr(unsafe.Pointer(&inHeap)))
		const lowestAddress, rounding = 4 << 20, 32 << 20
		isStatic := n%8 == 0 && n >= min(code, lowestAddress) && code/rounding <= n/rounding && n/rounding <= (variable+variablesSpan)/rounding
		if isNear(uintptr(unsafe.Pointer(&inHeap[0])), heapSpan) && n > math.MaxUint32 || isStatic {
			return "0x?"
		}
		return hex
	})
}

// failure looks at an error as callers do: by its text, and through errors.Is and errors.As.
func (o *observer) failure(err error, expr string) {
	const deepest = 7
	// The methods of a made-up error may not be fit to call.
	defer func() { _ = recover() }()
	o.text(o.in(o.std("fmt.Sprint"), "(", expr, ")"), withoutPlaces(fmt.Sprint(err)))
	is := func(name string, sentinel error) {
		if sentinel != nil {
			o.truth(o.in(o.std("errors.Is"), "(", expr, ", ", name, ")"), errors.Is(err, sentinel))
		}
	}
	is(o.std("io.EOF"), io.EOF)
	is(o.std("io.ErrClosedPipe"), failure)
	for _, p := range packages {
		for _, sentinel := range p.Errors {
			is(qualified(p.Path, sentinel.Name, o), *sentinel.Pointer.(*error))
		}
	}
	for depth := 0; err != nil && depth < deepest; err, depth = errors.Unwrap(err), depth+1 {
		t := reflect.TypeOf(err)
		if !token.IsExported(pointee(t).Name()) {
			continue
		}
		o.addText(t.String())
		o.note(o.in(o.std("errors.As"), "(", expr, ", new(", o.spell(t), "))"), "true")
		if depth == 0 {
			o.walk(reflect.ValueOf(err), o.in(expr, ".(", o.spell(t), ")"))
		}
	}
}

// qualified spells a package's name for an explanation.
func qualified(path, name string, o *observer) string {
	if !o.keep {
		return ""
	}
	return qualify(path, name, o.here)
}

// foreign looks at a type of another module that has private fields. Scripts do not call its methods.
func (o *observer) foreign(v reflect.Value, expr string) {
	if stringer, ok := v.Addr().Interface().(fmt.Stringer); ok && !o.live {
		defer func() { _ = recover() }() // a made-up value may not be fit to print
		o.text(o.in(expr, ".String()"), stringer.String())
	} else if o.results {
		inside := &observer{live: o.live, state: true, left: 300}
		inside.fields(v, "")
		o.opaque = mix(o.opaque + inside.sum)
	}
}

// standard looks at a struct of the standard library through its methods, and reports whether it has any for that.
func (o *observer) standard(v reflect.Value, expr string) bool {
	pointer := v.Addr().Interface()
	if view := views[v.Type()]; view != nil {
		view(pointer, expr, o.text)
		return true
	}
	// Bytes tells a buffer that has only been grown from a new one.
	if buffer, ok := pointer.(*bytes.Buffer); ok && o.given {
		o.truth("", buffer.Bytes() == nil)
	}
	switch x := pointer.(type) {
	case *time.Time:
		o.text(o.in(expr, ".Format(", o.std("time.RFC3339Nano"), ")"), x.Format(time.RFC3339Nano))
	case *bytes.Buffer, *strings.Builder, *big.Int, *big.Rat, *big.Float, *regexp.Regexp, *url.URL, *time.Location:
		defer func() { _ = recover() }() // a made-up value may not be fit to print
		o.text(o.in(expr, ".String()"), x.(fmt.Stringer).String())
	case *reflect.Value:
		if x.IsValid() && x.CanInterface() {
			o.walk(*x, o.in(expr, ".Interface()"))
		}
	case *sync.Map:
		o.syncMap(x, expr)
	case *sync.Pool:
	case *atomic.Value:
		value := x.Load()
		o.walk(reflect.ValueOf(&value).Elem(), o.in(expr, ".Load()"))
	default:
		return o.otherStandard(v, expr)
	}
	return true
}

func (o *observer) otherStandard(v reflect.Value, expr string) bool {
	pointer := v.Addr().Interface()
	switch path := v.Type().PkgPath(); {
	case path == "sync/atomic":
		o.walk(v.Addr().MethodByName("Load").Call(nil)[0], o.in(expr, ".Load()"))
	case path == "net/netip" || path == "log/slog" && v.Type().Name() == "Value":
		o.text(o.in(expr, ".String()"), pointer.(fmt.Stringer).String())
	case path == "context" || path == "testing":
	case path == "container/list" && !o.state:
		inside := &observer{live: o.live, state: true, left: 1000}
		inside.fields(v, "")
		o.add(inside.sum)
	default:
		// The guard sees what is written to a file. What goes to another writer of a running program is not seen.
		_, writes := pointer.(io.Writer)
		if writes && o.live && !o.state && path != "os" && v.NumField() > 0 {
			o.cut = true
		}
		return false
	}
	return true
}

func (o *observer) syncMap(m *sync.Map, expr string) {
	var all []entry
	m.Range(func(key, value any) bool {
		all = append(all, entry{key: reflect.ValueOf(&key).Elem(), value: reflect.ValueOf(&value).Elem()})
		return len(all) <= o.left
	})
	if len(all) > o.left {
		o.cut = true
		return
	}
	sortEntries(all)
	for _, e := range all {
		o.add(e.order)
		loaded := ""
		if o.keep {
			loaded = "func() interface{} { v, _ := " + expr + ".Load(" + keySource(e.key) + "); return v }()"
		}
		o.walk(e.value, loaded)
	}
}
