//go:build go1.21

package harness

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"strings"
)

// A stand-in is a made-up function, alone or as a method of a made-up type. Its answer depends
// on its arguments alone, so code is free to ask less often or in another order.

const (
	panics = 1 // in a recipe's Bits
	ranks  = 5 // among which a comparison sorts values, so that some tie
)

// CallsVar is the variable in which a test's stand-ins note their calls.
const CallsVar = "calls"

// advancing matches the methods, as their fields are named, that answer differently each time.
var advancing = regexp.MustCompile(`^On(Next|Scan|Read|Pop|Recv|Now|Int|Uint|Float)`)

// printable reports whether fmt writes a value without an address, and without running the user's code.
func (s *Scope) printable(t reflect.Type, depth int) bool {
	if depth > deepest || t.NumMethod() > 0 && !s.isStandard(t) && describes(t) {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer:
		return depth == 0 && t.Elem().Kind() == reflect.Struct && s.printable(t.Elem(), 1)
	case reflect.Map:
		return s.printable(t.Key(), depth+1) && s.printable(t.Elem(), depth+1)
	case reflect.Slice, reflect.Array:
		return s.printable(t.Elem(), depth+1)
	case reflect.Struct:
		for i := 0; i < t.NumField(); i++ {
			if f := t.Field(i); !s.isStandard(t) && !s.settable(t, f) || !s.printable(f.Type, depth+1) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

func describes(t reflect.Type) bool {
	for _, name := range []string{"String", "Error", "Format"} {
		if _, ok := t.MethodByName(name); ok {
			return true
		}
	}
	return false
}

func rank(values ...any) uint32 { return crc32.ChecksumIEEE([]byte(fmt.Sprint(values...))) }

func rankSource(values string) string {
	return callOf("hash/crc32.ChecksumIEEE", "[]byte("+callOf("fmt.Sprint", values)+")")
}

func (r *replay) makeStandIn(v reflect.Value, n *Node) string {
	t, name := v.Type(), r.field
	if n.Bits == panics {
		v.Set(reflect.MakeFunc(t, func([]reflect.Value) []reflect.Value { panic("from a callback") }))
		return r.spellFunc(t) + ` { panic("from a callback") }`
	}
	if t.NumIn() == 2 && t.In(0) == t.In(1) && t.NumOut() == 1 && r.scope.printable(t.In(0), 0) {
		if out := t.Out(0); out == reflect.TypeOf(false) || out == reflect.TypeOf(0) {
			return r.makeComparison(v)
		}
	}
	var shown []int
	var params []string
	for i := 0; i < t.NumIn(); i++ {
		if r.scope.printable(t.In(i), 0) {
			shown, params = append(shown, i), append(params, fmt.Sprint("p", i))
		}
	}
	answers, returns := make([][]reflect.Value, max(1, len(n.Kids))), []string{}
	for i := range answers {
		var sources []string
		for k := 0; k < t.NumOut(); k++ {
			value, source := r.make(t.Out(k), kid(kid(n, i), k))
			answers[i], sources = append(answers[i], value), append(sources, source)
		}
		returns = append(returns, "return "+strings.Join(sources, ", "))
	}
	advances := t.NumIn() == 0 && (!strings.HasPrefix(name, "On") || advancing.MatchString(name))
	tells := t.NumOut() == 0 || t.NumOut() == 1 && t.Out(0) == errorType || strings.HasPrefix(name, "OnWrite")
	made := 0
	v.Set(reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		var values []any
		for _, i := range shown {
			values = append(values, args[i].Interface())
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.note(tells, fmt.Sprintln(append([]any{name}, values...)...), args)
		if made++; advances {
			return answers[(made-1)%len(answers)]
		}
		return answers[rank(values...)%uint32(len(answers))]
	}))
	body := fmt.Sprintf("\n%s += %s\n", variable(CallsVar), callOf("fmt.Sprintln", strings.Join(append([]string{fmt.Sprintf("%q", name)}, params...), ", ")))
	choice := rankSource(strings.Join(params, ", "))
	if advances {
		choice = "made++; (made - 1)"
	}
	if len(returns) > 1 && t.NumOut() > 0 {
		body += fmt.Sprintf("switch %s %% %d {\n", choice, len(returns))
		for i, statement := range returns[1:] {
			body += fmt.Sprintf("case %d:\n%s\n", i+1, statement)
		}
		body += "}\n"
	}
	source := r.spellFunc(t) + " {" + body + strings.TrimSuffix(returns[0]+"\n", "return \n") + "}"
	if strings.Contains(body, "made++") {
		return fmt.Sprintf("func() %s {\nmade := 0\nreturn %s\n}()", r.spell(t), source)
	}
	return source
}

// makeComparison makes a consistent order, which any way of sorting can rely on.
func (r *replay) makeComparison(v reflect.Value) string {
	t := v.Type()
	isLess := t.Out(0).Kind() == reflect.Bool
	v.Set(reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		a, b := int(rank(args[0].Interface())%ranks), int(rank(args[1].Interface())%ranks)
		if isLess {
			return []reflect.Value{reflect.ValueOf(a < b)}
		}
		return []reflect.Value{reflect.ValueOf(a - b)}
	}))
	operator := "-"
	if isLess {
		operator = "<"
	}
	return fmt.Sprintf("%s {\nreturn int(%s %% %d) %s int(%s %% %[3]d)\n}", r.spellFunc(t), rankSource("p0"), ranks, operator, rankSource("p1"))
}

// note keeps a call to a stand-in. One that only tells it something is behaviour; so is any
// question from a function that returns nothing itself, as with an iterator's yield.
func (r *replay) note(tells bool, text string, args []reflect.Value) {
	const most = 1 << 18
	if r.Explain && len(r.calls) < most {
		r.calls += text
	}
	o := &observer{replay: r, left: 500, seen: map[identity]bool{}}
	for _, arg := range args {
		o.walk(arg, "")
	}
	if tells || r.returnsNothing {
		r.told = r.told*prime + o.sum + uint64(rank(text))
	} else {
		r.asked = r.asked*prime + o.sum + uint64(rank(text))
	}
}
