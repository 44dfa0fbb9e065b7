//go:build go1.22

package replay

// This file writes a value of each kind.

import (
	"bytes"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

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
