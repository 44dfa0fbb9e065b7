//go:build go1.21

package harness

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"io"
	"reflect"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

// observer breaks values down into the facts that a caller could test. Each fact comes after those
// that make its expression safe, so the first that differs can be checked in both versions.
type observer struct {
	*replay
	left    int
	seen    map[identity]bool // the pointers above the current value
	results bool
	keep    bool

	sum   uint64
	facts []Fact
	void  bool
}

// LongValue is what an observer misses of a value that has too many parts.
const LongValue = "the end of a very large value"

const prime = 1099511628211

func (o *observer) fact(expr, value string) {
	for i := 0; i < len(value); i++ {
		o.sum = (o.sum ^ uint64(value[i])) * prime
	}
	if o.sum = (o.sum + 1) * prime; o.keep {
		o.facts = append(o.facts, Fact{expr, value})
	}
}

// in builds an expression, which only an explanation needs.
func (o *observer) in(parts ...string) string {
	if !o.keep {
		return ""
	}
	return strings.Join(parts, "")
}

func literal(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.String:
		return strconv.Quote(v.String())
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	}
	return ""
}

func (o *observer) isNil(v reflect.Value, expr string) bool {
	o.fact(o.in(expr, " == nil"), strconv.FormatBool(v.IsNil()))
	return v.IsNil()
}

func (o *observer) walk(v reflect.Value, expr string) {
	if o.left--; o.left < 0 {
		o.blind(LongValue)
		return
	}
	switch t := v.Type(); {
	case v.CanFloat(): // as text, so that NaN equals itself and -0 differs from 0
		o.fact(o.in(std("fmt.Sprint"), "(float64(", expr, "))"), strconv.Quote(fmt.Sprint(v.Float())))
	case v.CanComplex():
		o.fact(o.in(std("fmt.Sprint"), "(complex128(", expr, "))"), strconv.Quote(fmt.Sprint(v.Complex())))
	case literal(v) != "":
		o.fact(expr, literal(v))
	case t.Kind() == reflect.Struct:
		o.fields(v, expr)
	case t.Kind() == reflect.Array:
		o.elements(v, expr)
	case o.isNil(v, expr):
	case t.Kind() == reflect.Slice:
		if o.results {
			o.capacity(v, expr)
		}
		o.elements(v, expr)
	case t.Kind() == reflect.Interface:
		o.held(v, expr)
	case t.Kind() == reflect.Map || t.Kind() == reflect.Pointer:
		o.follow(v, expr)
	case t.Kind() == reflect.Chan && (o.results || t.ChanDir() != reflect.RecvDir):
		o.blind("what is sent on a channel")
	case t.Kind() == reflect.Func && o.results && o.left < mostNodes-1:
		o.blind("a function inside a result")
	}
}

func (o *observer) follow(v reflect.Value, expr string) {
	key := identity{v.Pointer(), v.Type()}
	if o.seen[key] {
		return
	}
	o.seen[key] = true
	defer delete(o.seen, key)
	switch {
	case v.Kind() == reflect.Map:
		o.entries(v, expr)
	case v.Type().Elem().Kind() == reflect.Struct:
		o.walk(v.Elem(), expr)
	default:
		o.walk(v.Elem(), o.in("(*", expr, ")"))
	}
}

// capacity tells room that was asked for from the allocator's rounding.
func (o *observer) capacity(v reflect.Value, expr string) {
	if v.Len() == 0 {
		return
	}
	o.trace.Slices, o.trace.Spare = true, o.trace.Spare || v.Cap() > v.Len()
	if o.Exact && v.Cap() > v.Len() && v.Cap() > reflect.AppendSlice(reflect.Zero(v.Type()), v).Cap() {
		o.fact(o.in("cap(", expr, ") > len(", expr, ")"), "true")
	} else if o.Exact {
		o.fact(o.in("cap(", expr, ") > len(", expr, ")"), "false")
	}
}

func (o *observer) elements(v reflect.Value, expr string) {
	if isText(v.Type()) {
		o.fact(o.in("string(", expr, ")"), strconv.Quote(string(v.Bytes())))
		return
	}
	o.fact(o.in("len(", expr, ")"), strconv.Itoa(v.Len()))
	for i := 0; i < v.Len() && o.left >= 0; i++ {
		o.walk(v.Index(i), o.in(expr, "[", strconv.Itoa(i), "]"))
	}
}

func (o *observer) entries(v reflect.Value, expr string) {
	type entry struct {
		source string
		value  reflect.Value
	}
	o.fact(o.in("len(", expr, ")"), strconv.Itoa(v.Len()))
	var all []entry
	for it := v.MapRange(); it.Next(); {
		source := literal(it.Key())
		if source == "" {
			if source = newDescriber(50).describe(it.Key()).String(); it.Key().Kind() != reflect.Interface {
				source = o.spell(v.Type().Key()) + source
			}
		}
		all = append(all, entry{source, it.Value()})
	}
	sort.Slice(all, func(i, j int) bool { return all[i].source < all[j].source })
	for i := 0; i < len(all) && o.left >= 0; i++ {
		o.sum += uint64(rank(all[i].source))
		o.fact(o.in("func() bool { _, ok := ", expr, "[", all[i].source, "]; return ok }()"), "true")
		o.walk(all[i].value, o.in(expr, "[", all[i].source, "]"))
	}
}

func (o *observer) held(v reflect.Value, expr string) {
	inner := v.Elem()
	t := pointee(inner.Type())
	if err, ok := v.Interface().(error); ok && (inner.Kind() != reflect.Pointer || !inner.IsNil()) {
		if !v.Type().Implements(errorType) {
			expr = o.in(expr, ".(error)")
		}
		o.failure(err, expr)
		return
	}
	if reader, ok := v.Interface().(io.Reader); ok && o.results && o.scope.isStandard(t) && v.NumMethod() > 0 {
		text, _ := io.ReadAll(io.LimitReader(reader, 1<<20))
		o.fact(o.in("func() string { b, _ := ", std("io.ReadAll"), "(", expr, "); return string(b) }()"), strconv.Quote(string(text)))
		return
	}
	if v.NumMethod() > 0 && slices.Contains(o.scope.Replaced, o.scope.key(t)) {
		o.blind("a value whose type the patch replaces")
		o.void = true
		return
	}
	o.fact(o.in(std("fmt.Sprintf"), `("%T", `, expr, ")"), strconv.Quote(inner.Type().String()))
	o.walk(inner, o.in(expr, ".(", o.spell(inner.Type()), ")"))
}

// failure looks at an error as callers do: by its text, and through errors.Is and errors.As.
func (o *observer) failure(err error, expr string) {
	o.fact(o.in(std("fmt.Sprint"), "(", expr, ")"), strconv.Quote(fmt.Sprint(err)))
	for _, sentinel := range append([]Var{{std("io.EOF"), &io.EOF}, {std("io.ErrClosedPipe"), &failure}}, o.scope.Errors...) {
		is := errors.Is(err, *sentinel.Pointer.(*error))
		o.fact(o.in(std("errors.Is"), "(", expr, ", ", sentinel.Name, ")"), strconv.FormatBool(is))
	}
	for depth := 0; err != nil && depth < deepest; err, depth = errors.Unwrap(err), depth+1 {
		if t := reflect.TypeOf(err); token.IsExported(pointee(t).Name()) {
			o.sum += uint64(rank(t.String()))
			o.fact(o.in(std("errors.As"), "(", expr, ", new(", o.spell(t), "))"), "true")
			if depth == 0 {
				o.walk(reflect.ValueOf(err), o.in(expr, ".(", o.spell(t), ")"))
			}
		}
	}
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

func (o *observer) fields(v reflect.Value, expr string) {
	t := v.Type()
	v = addressable(v)
	standard := o.scope.isStandard(t)
	if standard && o.standard(v, expr) {
		return
	}
	key := o.scope.key(t)
	private := o.scope.isHere(t) && !slices.Contains(o.scope.Hidden, key)
	var shown []int
	for i := 0; i < t.NumField(); i++ {
		if f := t.Field(i); f.Name != "_" && (f.IsExported() || private) && !slices.Contains(o.scope.Hidden, key+"."+f.Name) {
			shown = append(shown, i)
		}
	}
	if len(shown) == 0 && t.NumField() > 0 && o.results && t.PkgPath() != "sync" && !o.hasMethods(t) {
		o.blind("the inside of a " + t.String())
	}
	// A patch may put the fields in another order.
	sort.Slice(shown, func(i, j int) bool { return t.Field(shown[i]).Name < t.Field(shown[j]).Name })
	for _, i := range shown {
		results := o.results
		o.results = results && (t.Field(i).IsExported() || !o.hasMethods(t))
		o.walk(field(v, i), o.in(expr, ".", t.Field(i).Name))
		o.results = results
	}
}

// hasMethods reports whether scripts can look at a type by calling it.
func (o *observer) hasMethods(t reflect.Type) bool {
	return slices.ContainsFunc(o.scope.Ops, func(op Op) bool { return op.Method && pointee(reflect.TypeOf(op.Func).In(0)) == t })
}

// standard looks at a type of the standard library through its methods, if it has one for that.
func (o *observer) standard(v reflect.Value, expr string) bool {
	switch x := v.Addr().Interface().(type) {
	case *time.Time:
		o.fact(o.in(expr, ".Format(", std("time.RFC3339Nano"), ")"), strconv.Quote(x.Format(time.RFC3339Nano)))
	case *bytes.Buffer:
		o.fact(o.in(expr, ".String()"), strconv.Quote(x.String()))
	case fmt.Stringer:
		if v.Type().PkgPath() == "context" {
			return true
		}
		defer func() { _ = recover() }() // a made-up value may not be fit to print
		o.fact(o.in(expr, ".String()"), strconv.Quote(x.String()))
	default:
		load := v.Addr().MethodByName("Load")
		if v.Type().PkgPath() != "sync/atomic" || !load.IsValid() {
			return false
		}
		o.walk(load.Call(nil)[0], o.in(expr, ".Load()"))
	}
	return true
}
