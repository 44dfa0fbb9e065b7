package harness

import (
	"fmt"
	"hash/crc32"
	"io"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"whet.example/whet/internal/proof/inside/wire"
)

// A stand-in is a made-up function, alone or as a method of a made-up type. Its answer depends
// on its arguments alone, so code is free to ask less often or in another order.

// ranks is the number of places among which a comparison sorts values, so that some tie.
const ranks = 5

// The methods of a made-up type, as its fields are named: those that answer differently each time,
// and those that are called for their effect, whatever they return.
var (
	advancingMethod = regexp.MustCompile(`^On(Next|Scan|Read|Pop|Recv|Now|Int|Uint|Float)`)
	tellingMethod   = regexp.MustCompile(`^On(Write|Set|Add|Put|Save|Store|Create|Insert|Update|Delete|Remove|Send|Publish|Exec|Incr|Charge)`)
)

// heard is what the stand-ins of one script have been called with.
type heard struct {
	mu    sync.Mutex
	calls string // all of them, for an explanation
	count int
	// askedFallible is set if the current step asked a question that can end in an error.
	askedFallible bool
	// In the current step: a sum of what they were told, and one for each question.
	told, toldUnordered uint64
	asked               []uint64
	// Any question from a function that returns nothing is behaviour, as with an iterator's yield.
	returnsNothing bool
}

// printable reports whether fmt writes a value without an address, and without running the user's code.
func printable(t reflect.Type, depth int) bool {
	const deepest = 7
	if depth > deepest || !isStandard(t.PkgPath()) && describesItself(t) {
		return false
	}
	switch t.Kind() {
	case reflect.Pointer:
		return depth == 0 && t.Elem().Kind() == reflect.Struct && printable(t.Elem(), 1)
	case reflect.Map:
		return printable(t.Key(), depth+1) && printable(t.Elem(), depth+1)
	case reflect.Slice, reflect.Array:
		return printable(t.Elem(), depth+1)
	case reflect.Struct:
		info := structOf(t)
		for _, f := range info.fields {
			if !printable(t.Field(f.index).Type, depth+1) {
				return false
			}
		}
		return !info.reshaped
	}
	return isScalar(t)
}

func describesItself(t reflect.Type) bool {
	return t.Implements(errorType) || t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(reflect.TypeFor[fmt.Formatter]())
}

func rank(values ...any) uint32 { return crc32.ChecksumIEEE([]byte(fmt.Sprint(values...))) }

func rankSource(values string) string {
	return Call("hash/crc32.ChecksumIEEE", "[]byte("+Call("fmt.Sprint", values)+")")
}

// isOrdering reports whether a function compares two values, as one that sorting takes.
func isOrdering(t reflect.Type) bool {
	if t.NumIn() != 2 || t.NumOut() != 1 || t.In(0) != t.In(1) || !printable(t.In(0), 0) {
		return false
	}
	return t.Out(0) == reflect.TypeFor[bool]() || t.Out(0) == reflect.TypeFor[int]()
}

// isHandler reports whether a function has the shape of an HTTP handler.
func isHandler(t reflect.Type) bool {
	return t.NumIn() == 2 && t.NumOut() == 0 && typeName(t.In(0)) == "net/http.ResponseWriter"
}

// handlerBody is what a made-up handler answers, so that a middleware has something to work on.
var handlerBody = strings.Repeat("whet ", 400)

func advances(t reflect.Type, name string) bool {
	return t.NumIn() == 0 && (!strings.HasPrefix(name, "On") || advancingMethod.MatchString(name))
}

// printableParameters lists those that choose a stand-in's answer.
func printableParameters(t reflect.Type) (indexes []int) {
	for i := range t.NumIn() {
		if printable(t.In(i), 0) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (r *replay) fillStandIn(v reflect.Value, n *wire.Node) {
	t, name := v.Type(), r.field
	if n.Bits == wire.Panics {
		v.Set(reflect.MakeFunc(t, func([]reflect.Value) []reflect.Value { panic("from a callback") }))
		return
	}
	if isOrdering(t) {
		v.Set(reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
			a, b := int(rank(args[0].Interface())%ranks), int(rank(args[1].Interface())%ranks)
			if t.Out(0).Kind() == reflect.Bool {
				return []reflect.Value{reflect.ValueOf(a < b)}
			}
			return []reflect.Value{reflect.ValueOf(a - b)}
		}))
		return
	}
	answers := make([][]reflect.Value, max(1, len(n.Kids)))
	for i := range answers {
		for k := range t.NumOut() {
			answers[i] = append(answers[i], r.build(t.Out(k), n.Kid(i).Kid(k)))
		}
	}
	shown, made := printableParameters(t), 0
	tells := t.NumOut() == 0 || t.NumOut() == 1 && t.Out(0) == errorType || tellingMethod.MatchString(name)
	v.Set(reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		countComparison() // or code could loop on it for ever
		values := []any{name}
		for _, i := range shown {
			values = append(values, args[i].Interface())
		}
		if isHandler(t) && !args[0].IsNil() {
			_, _ = args[0].Interface().(io.Writer).Write([]byte(handlerBody)) // the response is what is compared
		}
		if t.NumOut() == 0 && r.callHoldsLock() {
			r.addSign(wire.CallsLocked)
		}
		o := &observer{live: true, left: 500}
		for _, arg := range args {
			o.walk(arg, "")
		}
		r.heard.mu.Lock()
		defer r.heard.mu.Unlock()
		r.heard.note(tells, fmt.Sprintln(values...), o.sum, r.Explain)
		r.heard.askedFallible = r.heard.askedFallible || !tells && t.Out(t.NumOut()-1) == errorType
		if made++; advances(t, name) {
			return answers[(made-1)%len(answers)]
		}
		return answers[rank(values[1:]...)%uint32(len(answers))]
	}))
}

func (h *heard) note(tells bool, text string, arguments uint64, explain bool) {
	const longest, mostQuestions = 1 << 18, 1000
	if explain && len(h.calls) < longest {
		h.calls += text
	}
	h.count++
	sum := mix(arguments + uint64(rank(text)))
	if tells || h.returnsNothing {
		h.told, h.toldUnordered = mix(h.told+sum), h.toldUnordered+sum
	} else if len(h.asked) < mostQuestions {
		h.asked = append(h.asked, sum)
	}
}

// standInSource spells what fillStandIn does.
func (r *replay) standInSource(t reflect.Type, n *wire.Node) string {
	head, name := spellFunc(t, r.Here), r.field
	if n.Bits == wire.Panics {
		return head + ` { panic("from a callback") }`
	}
	if isOrdering(t) {
		operator := "-"
		if t.Out(0).Kind() == reflect.Bool {
			operator = "<"
		}
		return fmt.Sprintf("%s {\nreturn int(%s %% %d) %s int(%s %% %[3]d)\n}", head, rankSource("p0"), ranks, operator, rankSource("p1"))
	}
	var params, returns []string
	for _, i := range printableParameters(t) {
		params = append(params, fmt.Sprint("p", i))
	}
	for i := range max(1, len(n.Kids)) {
		var results []string
		for k := range t.NumOut() {
			results = append(results, r.source(t.Out(k), n.Kid(i).Kid(k)))
		}
		returns = append(returns, "return "+strings.Join(results, ", ")+"\n")
	}
	noted := strings.Join(append([]string{fmt.Sprintf("%q", name)}, params...), ", ")
	body := fmt.Sprintf("\n%s += %s\n", variable(wire.CallsVar), Call("fmt.Sprintln", noted))
	if isHandler(t) {
		body += "_, _ = p0.Write([]byte(" + Quote(handlerBody) + "))\n"
	}
	if t.NumOut() == 0 {
		return head + " {" + body + "}"
	}
	if len(returns) == 1 {
		return head + " {" + body + returns[0] + "}"
	}
	choice := rankSource(strings.Join(params, ", "))
	if advances(t, name) {
		choice = "made++; (made - 1)"
	}
	body += fmt.Sprintf("switch %s %% %d {\n", choice, len(returns))
	for i, statement := range returns[1:] {
		body += fmt.Sprintf("case %d:\n%s", i+1, statement)
	}
	source := head + " {" + body + "}\n" + returns[0] + "}"
	if advances(t, name) {
		return fmt.Sprintf("func() %s {\nmade := 0\nreturn %s\n}()", spell(t, r.Here), source)
	}
	return source
}
