package harness

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// observer breaks values down into the facts that a caller could test, and sums them up. Each fact
// comes after those that make its expression safe, so the first that differs can be checked in both versions.
type observer struct {
	// live is set if the values belong to running code, so that they must not be used up or changed.
	live bool
	// state is set to look at private fields too.
	state   bool
	results bool
	given   bool   // the sum is to tell whether both versions start a call in the same state
	exact   bool   // spare capacity is a fact
	keep    bool   // the facts themselves are wanted
	here    string // the package for which they are spelled

	left  int        // how many more values it may look at
	above []identity // the pointers that lead to the current value

	sum, unordered uint64
	opaque         uint64 // sums up the private fields that no method shows
	cut            bool
	facts          []wire.Fact
	slices, spare  bool // it saw a slice with elements, and one with room for more
	// channels are those that it came by, and could receive from.
	channels []*watchedChannel
}

type identity struct {
	address unsafe.Pointer
	kind    reflect.Type
}

// mix is the finalizer of SplitMix64.
func mix(n uint64) uint64 {
	n += 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

var mixedBytes = func() (table [256]uint64) {
	for b := range table {
		table[b] = mix(uint64(b) << 32)
	}
	return table
}()

func (o *observer) add(n uint64) {
	o.sum = mix(o.sum + n)
	o.unordered += mix(n)
}

func (o *observer) addText(text string) {
	sum, unordered := o.sum, o.unordered
	for i := 0; i < len(text); i++ {
		sum = (sum ^ uint64(text[i])) * 1099511628211
		unordered += mixedBytes[text[i]]
	}
	o.sum, o.unordered = mix(sum), unordered
	o.left -= len(text) / 256
}

// note keeps a fact for an explanation.
func (o *observer) note(expr, value string) {
	const mostFacts = 200_000
	if o.keep && len(o.facts) < mostFacts {
		o.facts = append(o.facts, wire.Fact{Expr: expr, Value: value})
	}
}

func (o *observer) text(expr, text string) {
	if system.NamesOwnFile(text) {
		text = system.Portable(text)
	}
	if strings.Contains(text, "0x") {
		text = withoutAddresses(text)
	}
	if o.addText(text); o.keep {
		o.note(expr, strconv.Quote(text))
	}
}

func (o *observer) number(expr string, n int) {
	if o.add(uint64(n)); o.keep {
		o.note(expr, strconv.Itoa(n))
	}
}

func (o *observer) truth(expr string, holds bool) bool {
	if holds {
		o.add(1)
	} else {
		o.add(2)
	}
	o.note(expr, strconv.FormatBool(holds))
	return holds
}

// in builds an expression, which only an explanation needs.
func (o *observer) in(parts ...string) string {
	if !o.keep {
		return ""
	}
	return strings.Join(parts, "")
}

// std is Std, if an explanation is wanted.
func (o *observer) std(name string) string {
	if !o.keep {
		return ""
	}
	return Std(name)
}

// aspect sums up what was seen, and reports whether that was anything.
func (o *observer) aspect(step int, name string) (wire.Aspect, bool) {
	a := wire.Aspect{Step: step, Name: name, Sum: o.sum, Unordered: o.unordered, Cut: o.cut, Facts: o.facts}
	return a, o.sum != 0 || o.cut || len(o.facts) > 0
}

func (o *observer) walk(v reflect.Value, expr string) {
	if o.left--; o.left < 0 {
		o.cut = true
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
		o.truth(o.in(expr, " == nil"), true)
	case kind == reflect.String:
		o.text(expr, v.String())
	case kind <= reflect.Complex128:
		o.scalar(v, expr)
	case kind == reflect.Struct:
		o.fields(addressable(v), expr)
	case kind == reflect.Array:
		o.elements(v, expr)
	case o.truth(o.in(expr, " == nil"), v.IsNil()):
	case kind == reflect.Slice:
		o.capacity(v, expr)
		o.elements(v, expr)
	case kind == reflect.Interface:
		o.held(v, expr)
	case kind == reflect.Map || kind == reflect.Pointer:
		o.follow(v, expr)
	case kind == reflect.Chan && o.state:
		o.number("", v.Len())
	case kind == reflect.Chan && o.live:
		o.cut = true
	case kind == reflect.Chan && v.Type().ChanDir() != reflect.SendDir:
		o.channels = append(o.channels, &watchedChannel{value: v, name: expr})
	}
}

func (o *observer) scalar(v reflect.Value, expr string) {
	switch {
	case v.Kind() == reflect.Bool:
		o.truth(expr, v.Bool())
		return
	case v.CanComplex():
		o.text(o.in(o.std("fmt.Sprint"), "(complex128(", expr, "))"), fmt.Sprint(v.Complex()))
		return
	case v.CanFloat():
		// A test compares it as text, so that NaN equals itself and -0 differs from 0.
		f := v.Float()
		if math.IsNaN(f) {
			f = math.NaN()
		}
		if o.add(math.Float64bits(f)); o.keep {
			o.note(o.in(o.std("fmt.Sprint"), "(float64(", expr, "))"), strconv.Quote(fmt.Sprint(f)))
		}
		return
	case v.Kind() == reflect.Uintptr: // an address
		return
	case v.CanInt():
		o.add(uint64(v.Int()))
	default:
		o.add(v.Uint())
	}
	if o.keep {
		o.note(expr, literal(v))
	}
}

func (o *observer) follow(v reflect.Value, expr string) {
	const deepestState, deepest = 8, 200
	key := identity{v.UnsafePointer(), v.Type()}
	if slices.Contains(o.above, key) {
		return
	}
	if len(o.above) >= deepest || o.state && len(o.above) >= deepestState {
		o.cut = true
		return
	}
	o.above = append(o.above, key)
	switch {
	case v.Kind() == reflect.Map:
		o.entries(v, expr)
	case v.Type().Elem().Kind() == reflect.Struct:
		o.walk(v.Elem(), expr)
	default:
		o.walk(v.Elem(), o.in("(*", expr, ")"))
	}
	o.above = o.above[:len(o.above)-1]
}

// capacity tells room that was asked for from the allocator's rounding.
func (o *observer) capacity(v reflect.Value, expr string) {
	if !o.results || v.Len() == 0 {
		return
	}
	o.slices, o.spare = true, o.spare || v.Cap() > v.Len()
	if o.exact {
		rounded := reflect.AppendSlice(reflect.Zero(v.Type()), v).Cap()
		o.truth(o.in("cap(", expr, ") > len(", expr, ")"), v.Cap() > rounded)
	}
}

func (o *observer) elements(v reflect.Value, expr string) {
	if isText(v.Type()) {
		content := v.Bytes()
		o.text(o.in("string(", expr, ")"), unsafe.String(unsafe.SliceData(content), len(content)))
		return
	}
	o.number(o.in("len(", expr, ")"), v.Len())
	// Plain values are quick to look at, so long lists of them are seen whole.
	const plainPerValue = 32
	isPlain := isScalar(v.Type().Elem())
	for i := 0; i < v.Len() && o.left >= 0; i++ {
		if isPlain && i%plainPerValue != 0 {
			o.left++
		}
		if o.keep {
			o.walk(v.Index(i), expr+"["+strconv.Itoa(i)+"]")
		} else {
			o.walk(v.Index(i), "")
		}
	}
}

type entry struct {
	key, value reflect.Value
	order      uint64
}

// sortEntries puts a map's entries in an order that is alike in every process.
func sortEntries(all []entry) {
	for i, e := range all {
		if e.key.Kind() == reflect.String {
			all[i].order = sumOf(e.key.String())
			continue
		}
		key := observer{live: true, state: true, left: 50}
		key.walk(e.key, "")
		all[i].order = key.sum
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.order, b.order) })
}

func entriesOf(m reflect.Value) []entry {
	all := make([]entry, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		all = append(all, entry{key: it.Key(), value: it.Value()})
	}
	sortEntries(all)
	return all
}

func (o *observer) entries(v reflect.Value, expr string) {
	if o.number(o.in("len(", expr, ")"), v.Len()); v.Len() > o.left {
		o.cut = true
		return
	}
	for _, e := range entriesOf(v) {
		o.add(e.order)
		index := ""
		if o.keep {
			index = expr + "[" + keySource(e.key) + "]"
			o.note("func() bool { _, ok := "+index+"; return ok }()", "true")
		}
		o.walk(e.value, index)
	}
}

func keySource(key reflect.Value) string {
	if key.Kind() == reflect.Interface && !key.IsNil() {
		key = key.Elem()
	}
	if source := literal(key); source != "" {
		return source
	}
	source := fmt.Sprintf("%#v", key)
	return strings.TrimPrefix(source, strings.TrimSuffix(key.Type().String(), key.Type().Name()))
}

func (o *observer) fields(v reflect.Value, expr string) {
	info := structOf(v.Type())
	if info.standard && o.standard(v, expr) {
		return
	}
	if o.live && info.lock >= 0 && (o.state || len(o.above) > 0) {
		// Another goroutine may be writing what the lock guards.
		lock := field(v, info.lock).Addr().Interface().(locker)
		if !lock.TryLock() {
			o.cut = true
			return
		}
		defer lock.Unlock()
	}
	if info.sealed && !info.own && !info.standard && !o.state {
		o.foreign(v, expr)
	}
	showsPrivate := o.state && (!info.standard || strings.HasPrefix(v.Type().PkgPath(), "container/"))
	for _, f := range info.fields {
		if f.private && !showsPrivate {
			continue
		}
		// One large field must not use up what the others need.
		reserved := 0
		if o.state {
			reserved = max(0, o.left/2)
		}
		o.left -= reserved
		o.walk(field(v, f.index), o.in(expr, ".", f.name))
		o.left = max(o.left, 0) + reserved
	}
}

type locker interface {
	TryLock() bool
	Unlock()
}
