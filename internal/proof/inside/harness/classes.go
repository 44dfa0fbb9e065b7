package harness

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"whet.example/whet/internal/proof/inside/wire"
)

// A private function may differ on an input that none of its callers passes. This file notes what
// kinds of input they do pass.

// given gathers the classes of the arguments that private changed functions get in one script.
var given classesGiven

type classesGiven struct {
	mu    sync.Mutex
	byOp  map[int][]wire.Classes
	calls []int // by op
	// followed are the functions whose calls are noted in inner.
	followed []int
	inner    []wire.InnerCall
}

func (g *classesGiven) begin(followed []int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byOp, g.followed, g.inner = nil, followed, nil
	clear(g.calls)
}

// wants reports whether a call is among the first of its function. It does not synchronize, since it sits in hot loops.
func (g *classesGiven) wants(op int) bool {
	const mostCalls = 100
	g.calls[op]++
	return g.calls[op] <= mostCalls
}

// add returns a call to be told of the outcome, if that is wanted.
func (g *classesGiven) add(op int, args []any) *RealCall {
	const mostFollowed = 8
	var c *RealCall
	if g.calls[op] <= mostFollowed && slices.Contains(g.followed, op) {
		c = &RealCall{args: args, record: wire.RealCall{ID: wire.CallID{Op: op}}}
		c.record.Given = c.observe(args, "argument", true).sum
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byOp == nil {
		g.byOp = map[int][]wire.Classes{}
	}
	if g.byOp[op] == nil {
		g.byOp[op] = make([]wire.Classes, len(args))
	}
	for i, arg := range args {
		g.byOp[op][i] |= argumentClasses(arg)
	}
	return c
}

func (g *classesGiven) addOutcome(c *RealCall, results []any) {
	outcome := c.observe(results, "result", false)
	outcome.truth("", isPanicking())
	arguments := c.observe(c.args, "argument", false).sum
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inner = append(g.inner, wire.InnerCall{Op: c.record.ID.Op, Given: c.record.Given, Results: outcome.sum, Arguments: arguments})
}

func (g *classesGiven) end(t *wire.Trace) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t.Given, t.Inner, g.byOp, g.inner = g.byOp, g.inner, nil, nil
}

func argumentClasses(arg any) wire.Classes {
	if arg == nil {
		return wire.IsNil
	}
	const typeBits = 40
	return classesOf(reflect.ValueOf(arg), 0) | wire.OfType<<(sumOf(reflect.TypeOf(arg).String())%typeBits)
}

// classesOf looks at a value, and at the first elements of a list.
func classesOf(v reflect.Value, depth int) (c wire.Classes) {
	const long = 64
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
		return wire.IsNil
	case v.CanInt():
		return numberClasses(float64(v.Int()))
	case v.CanUint():
		return numberClasses(float64(v.Uint()))
	case v.CanFloat():
		return numberClasses(v.Float())
	case kind == reflect.Pointer || kind == reflect.Func || kind == reflect.Chan:
		return when(v.IsNil(), wire.IsNil)
	case kind != reflect.String && kind != reflect.Slice && kind != reflect.Map:
		return 0
	}
	c = when(v.Len() == 0, wire.IsEmpty) | when(v.Len() > long, wire.IsLong)
	switch {
	case v.Kind() == reflect.String:
		return c | textClasses(v.String())
	case v.IsNil():
		return c | wire.IsNil
	case isText(v.Type()):
		return c | textClasses(string(v.Bytes()[:min(v.Len(), longestClassified)]))
	case v.Kind() == reflect.Slice && depth == 0:
		return c | listClasses(v)
	}
	return c
}

func when(holds bool, c wire.Classes) wire.Classes {
	if holds {
		return c
	}
	return 0
}

func numberClasses(f float64) wire.Classes {
	size := math.Abs(f)
	return when(f < 0, wire.IsNegative) | when(f == 0, wire.IsZero) | when(size > 255, wire.IsAbove255) |
		when(size > 65535, wire.IsAbove65535) | when(size > math.MaxInt32, wire.IsAbove32Bits) |
		when(f != math.Trunc(f), wire.IsFraction) | when(math.IsNaN(f) || math.IsInf(f, 0), wire.IsNotFinite)
}

const longestClassified = 512

func textClasses(text string) (c wire.Classes) {
	for i, r := range text {
		switch {
		case i >= longestClassified-utf8.UTFMax:
			return c
		case r >= utf8.RuneSelf:
			c |= wire.HasNonASCII | when(r == utf8.RuneError, wire.HasInvalidUTF8)
		case unicode.IsUpper(r):
			c |= wire.HasUpper
		case unicode.IsLower(r):
			c |= wire.HasLower
		case unicode.IsDigit(r):
			c |= wire.HasDigit
		case unicode.IsSpace(r):
			c |= wire.HasSpace
		case unicode.IsControl(r):
			c |= wire.HasControl
		default:
			c |= wire.HasPunctuation
		}
	}
	return c
}

func listClasses(list reflect.Value) (c wire.Classes) {
	const mostElements = 64
	for i := range min(list.Len(), mostElements) {
		element := list.Index(i)
		if element.Kind() == reflect.Interface {
			element = element.Elem()
		}
		if c |= classesOf(element, 1); i == 0 {
			continue
		}
		order := -1
		switch before := list.Index(i - 1); {
		case before.Kind() == reflect.String:
			order = cmp.Compare(before.String(), element.String())
		case before.CanInt():
			order = cmp.Compare(before.Int(), element.Int())
		case before.CanUint():
			order = cmp.Compare(before.Uint(), element.Uint())
		case before.CanFloat():
			order = cmp.Compare(before.Float(), element.Float())
		}
		// A list that is not sorted may repeat an element anywhere.
		c |= when(order > 0, wire.IsUnsorted) | when(order >= 0, wire.HasRepeats)
	}
	return c
}
