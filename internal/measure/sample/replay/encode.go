//go:build go1.22

package replay

// This file and those named encode_*.go, record*.go and check.go run only in whet's own builds of the
// user's code. They are not written beside a benchmark.

import (
	"bytes"
	"encoding/base64"
	"math"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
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

func (e *encoder) write(text string) { e.out = append(e.out, text...) }

func (e *encoder) comma() {
	if last := e.out[len(e.out)-1]; last != '{' && last != '[' {
		e.write(",")
	}
}

func (e *encoder) key(name string) {
	e.comma()
	e.quote(name)
	e.write(":")
}

// open starts an object with one of the special keys. The caller writes its value, and the closing brace.
func (e *encoder) open(key string) { e.write(`{"` + key + `":`) }

func (e *encoder) special(key, value string) {
	e.open(key)
	e.quote(value)
	e.write("}")
}

func (e *encoder) missing(what string) {
	e.holes++
	e.special("$missing", what)
}

func (e *encoder) quote(text string) {
	const hex = "0123456789abcdef"
	e.write(`"`)
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"', c == '\\':
			e.out = append(e.out, '\\', c)
		case c == '\n':
			e.write(`\n`)
		case c < ' ':
			e.out = append(e.out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			e.out = append(e.out, c)
		}
	}
	e.write(`"`)
}

func (e *encoder) text(text string) {
	if len(e.out)+len(text) > mostCallBytes {
		panic(tooLarge{})
	}
	if utf8.ValidString(text) {
		e.quote(text)
	} else {
		e.special("$base64", base64.StdEncoding.EncodeToString([]byte(text)))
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

func (e *encoder) value(v reflect.Value) {
	if len(e.out)+len(e.fields) > mostCallBytes {
		panic(tooLarge{})
	}
	e.depth++
	defer func() { e.depth-- }()
	if e.recording && e.isSecretType(v.Type()) {
		e.open("$secret")
		e.quote(v.Type().Name())
		e.key("$value")
		defer e.write("}")
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case v.CanInt():
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case v.CanUint():
		e.out = strconv.AppendUint(e.out, v.Uint(), 10)
	case v.CanFloat() && isFinite(v.Float()):
		e.out = strconv.AppendFloat(e.out, v.Float(), 'g', -1, v.Type().Bits())
	case v.CanFloat():
		e.quote(strconv.FormatFloat(v.Float(), 'g', -1, 64))
	case v.CanComplex():
		e.quote(strconv.FormatComplex(v.Complex(), 'g', -1, 128))
	case kind == reflect.String && v.Len() < leastSharedText:
		e.text(v.String())
	case kind == reflect.String:
		e.once(place{unsafe.Pointer(unsafe.StringData(v.String())), v.Type(), v.Len()}, func() { e.text(v.String()) })
	case kind == reflect.Array:
		e.sequence(withoutZeros(v))
	case kind == reflect.Struct:
		e.structure(v)
	case v.IsNil():
		e.write("null")
	case !e.byVariable(v):
		e.reference(v)
	}
}

// isSecretType reports whether a type's name speaks of a secret, as that of ed25519.PrivateKey does. Its field's name may not.
// The data has no other trace of the type, and whet's masking decides what to make of the name.
func (e *encoder) isSecretType(t reflect.Type) bool {
	if kind := t.Kind(); t.PkgPath() == "" || (kind != reflect.String && kind != reflect.Slice && kind != reflect.Array && kind != reflect.Struct) {
		return false
	}
	isSecret, ok := e.secretTypes[t]
	if !ok {
		endings := []string{"password", "passphrase", "secret", "credential", "credentials", "privatekey", "apikey", "signingkey", "accesstoken", "authtoken"}
		isSecret = slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(t.Name()), ending) })
		e.secretTypes[t] = isSecret
	}
	return isSecret
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func (e *encoder) reference(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		e.pointer(v)
	case reflect.Interface:
		e.dynamic(v.Elem())
	case reflect.Map:
		at, _ := placeOf(v)
		e.once(at, func() { e.mapEntries(v) })
	case reflect.Slice:
		if v.Len() == 0 {
			e.slice(v)
		} else {
			e.once(place{v.UnsafePointer(), v.Type(), v.Len()}, func() { e.slice(v) })
		}
	case reflect.Func:
		e.special("$func", inMain(runtime.FuncForPC(v.Pointer()).Name()))
		e.holes++ // whet may be unable to name it
	case reflect.Chan:
		e.missing("a channel")
	default:
		e.missing("an unsafe pointer")
	}
}

func (e *encoder) pointer(v reflect.Value) {
	if e.standardPointer(v) {
		return
	}
	target := v.Elem()
	at, ok := placeOf(v)
	if !ok {
		e.value(target)
		return
	}
	depth := e.depth
	e.once(at, func() {
		// In $objects it is the target that is written. In place, it must not be taken for the pointer.
		ambiguous := e.depth == depth && target.Kind() > reflect.Array && target.Kind() != reflect.Struct
		if ambiguous {
			e.open("$to")
			defer e.write("}")
		}
		e.value(target)
	})
}

// dynamic writes the value in an interface.
func (e *encoder) dynamic(v reflect.Value) {
	switch plain := v.Interface().(type) {
	case bool:
		e.value(v)
		return
	case float64:
		if isFinite(plain) {
			e.value(v)
			return
		}
	case string:
		if len(plain) < leastSharedText && utf8.ValidString(plain) {
			e.value(v)
			return
		}
	}
	if !e.byVariable(v) && !e.standardDynamic(v) {
		e.typed(variableWith(v))
	}
}

func (e *encoder) typed(v reflect.Value) {
	e.open("$type")
	e.quote(inMain(typeName(v.Type())))
	e.key("$value")
	e.value(v)
	e.write("}")
}

func (e *encoder) structure(v reflect.Value) {
	if e.standardStruct(v) {
		return
	}
	t := v.Type()
	if e.shapes != nil && t.Name() != "" && e.shapes[typeName(t)] == "" {
		for i := range t.NumField() {
			e.shapes[typeName(t)] += t.Field(i).Name + " " + t.Field(i).Type.String() + ";"
		}
	}
	e.write("{")
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case e.public && !f.IsExported():
			e.private = e.private || !v.Field(i).IsZero()
		case f.Name != "_":
			e.member(f.Name, unlocked(v.Field(i)))
		}
	}
	e.write("}")
}

func (e *encoder) slice(v reflect.Value) {
	capacity, used := v.Len(), v
	if spare := (v.Cap() - v.Len()) * int(v.Type().Elem().Size()); e.spare+spare <= mostSpare && !e.comparing {
		capacity, e.spare = v.Cap(), e.spare+spare
	}
	if v.Len() <= mostCallBytes {
		used = withoutZeros(v)
	}
	if capacity == used.Len() {
		e.sequence(v)
		return
	}
	e.unwritten += (capacity - used.Len()) * int(v.Type().Elem().Size())
	e.open("$cap")
	e.write(strconv.Itoa(capacity))
	e.key("$value")
	e.sequence(used)
	if used.Len() < v.Len() {
		e.key("len")
		e.write(strconv.Itoa(v.Len()))
	}
	e.write("}")
}

// withoutZeros cuts off the part of a buffer that was never written.
func withoutZeros(v reflect.Value) reflect.Value {
	const least = 16
	if v.Type().Elem().Kind() != reflect.Uint8 {
		return v
	}
	if used := len(bytes.TrimRight(v.Bytes(), "\x00")); v.Len()-used >= least {
		return v.Slice(0, used)
	}
	return v
}

func (e *encoder) sequence(v reflect.Value) {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		e.text(string(v.Bytes()))
		return
	}
	// Runes are written as text, so that a secret among them can be seen and masked.
	if v.Type().Elem() == reflect.TypeFor[rune]() && v.Len() > 0 {
		runes := unsafe.Slice(v.Index(0).Addr().Interface().(*rune), v.Len())
		if !slices.ContainsFunc(runes, func(r rune) bool { return !utf8.ValidRune(r) }) && len(runes) <= mostCallBytes {
			e.text(string(runes))
			return
		}
	}
	e.write("[")
	for i := range v.Len() {
		e.member("", v.Index(i))
	}
	e.write("]")
}

func (e *encoder) mapEntries(m reflect.Value) {
	// Reading a map while another goroutine writes it is a fatal error. With one processor, the
	// others run only between their writes.
	if e.procs == 0 {
		e.procs = runtime.GOMAXPROCS(1)
	}
	if m.Len() > mostCallBytes/8 {
		panic(tooLarge{})
	}
	var entries [][2]reflect.Value
	for all := m.MapRange(); all.Next(); {
		entries = append(entries, [2]reflect.Value{variableWith(all.Key()), variableWith(all.Value())})
	}
	byText := m.Type().Key().Kind() == reflect.String &&
		!slices.ContainsFunc(entries, func(entry [2]reflect.Value) bool { return !utf8.ValidString(entry[0].String()) })
	if !byText {
		e.pairs(entries, true)
		return
	}
	slices.SortFunc(entries, func(a, b [2]reflect.Value) int { return strings.Compare(a[0].String(), b[0].String()) })
	e.write(`{"$map":{`)
	for _, entry := range entries {
		e.key(entry[0].String())
		e.value(entry[1])
	}
	e.write("}}")
}

// pairs writes keys and values. In sorted order, equal maps give equal data.
func (e *encoder) pairs(entries [][2]reflect.Value, sorted bool) {
	type pair struct {
		key   []byte
		value reflect.Value
	}
	e.write(`{"$pairs":[`)
	start := len(e.out)
	var all []pair
	for _, entry := range entries {
		e.value(entry[0])
		all, e.out = append(all, pair{slices.Clone(e.out[start:]), entry[1]}), e.out[:start]
	}
	if sorted {
		slices.SortFunc(all, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
	}
	for _, p := range all {
		e.comma()
		e.write("[" + string(p.key) + ",")
		e.value(p.value)
		e.write("]")
	}
	e.write("]}")
}
