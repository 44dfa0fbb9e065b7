//go:build go1.21

package harness

import (
	"math"
	"reflect"
	"sort"
)

// draw returns the recipe for a value of type t: from an earlier or a recorded one as far as that
// fits, and otherwise at random.
func (c *composer) draw(t reflect.Type, from *Node, depth int) *Node {
	if from != nil && from.Ref != "" {
		return &Node{Ref: from.Ref}
	}
	if from != nil && (from.Kind != t.Kind() || from.Again && len(from.Kids) == 0 && !from.Whole) {
		from = nil
	}
	mutate := from != nil && c.Float64() < c.changes
	if mutate && !from.Whole {
		from = nil
	}
	if pointee(t).Kind() == reflect.Struct {
		if ref := c.existing(t); ref != nil && depth == 0 && c.oneIn(2) {
			return ref
		}
		if ref := c.construct(t); ref != nil {
			return ref
		}
	} else if from == nil && depth == 0 && t.Kind() != reflect.Chan && c.oneIn(10) {
		if ref := c.existing(t); ref != nil {
			return ref
		}
	}
	n := &Node{Kind: t.Kind()}
	if c.left--; from != nil && from.Nil || from == nil && c.leftEmpty(t, depth) {
		n.Nil = true
		return n
	}
	switch v := reflect.Zero(t); {
	case isText(t) || t == reflect.TypeOf([]rune(nil)) || fromText[reflect.PointerTo(t)] != nil:
		text := c.someText(depth)
		if from != nil && from.Whole {
			if text = string(from.Text); mutate {
				text = c.near(text)
			}
		}
		n.Text, n.Whole, n.Spare = []byte(text), true, c.someSpare(t, depth)
	case from != nil && (t.Kind() == reflect.Bool || v.CanInt() || v.CanUint() || v.CanFloat()):
		n.Bits = from.Bits
	case t.Kind() == reflect.Bool:
		n.Bits = uint64(c.Intn(2))
	case v.CanInt() || v.CanUint() && t.Kind() != reflect.Uintptr:
		n.Bits = uint64(c.someInt())
	case v.CanFloat():
		n.Bits = math.Float64bits(c.someFloat())
	case v.CanComplex():
		n.Kids = []*Node{c.draw(reflect.TypeOf(0.0), kid(from, 0), depth), c.draw(reflect.TypeOf(0.0), kid(from, 1), depth)}
	default:
		c.drawParts(n, t, from, depth)
	}
	return n
}

// leftEmpty decides on nil, or for other kinds on zero. A pointer is nil only if the old code looks
// for that, or to end a chain.
func (c *composer) leftEmpty(t reflect.Type, depth int) bool {
	switch t.Kind() {
	case reflect.Map, reflect.Slice:
		return c.left < 0 || depth > deepest || c.oneIn(16)
	case reflect.Pointer, reflect.Func, reflect.Interface:
		return c.left < 0 || depth > deepest || t == errorType && c.oneIn(2) || (c.scope.Nils || depth > 3 || t.Kind() == reflect.Interface && t.NumMethod() == 0) && c.oneIn(max(2, 12-2*depth))
	}
	return false
}

func (c *composer) someSpare(t reflect.Type, depth int) int {
	if c.spare && depth < 3 && t.Kind() == reflect.Slice {
		return []int{1, 4, 64}[c.Intn(3)]
	}
	return 0
}

// count is the size of a collection. A long one brings its own allowance of values.
func (c *composer) count(from *Node, depth, perEntry int) int {
	if from != nil {
		return len(from.Kids) / perEntry
	}
	if depth < 3 && c.left > 300 && c.oneIn(8) {
		n := c.size(300)
		if c.oneIn(8) {
			n = c.size(10000)
		}
		c.left = min(c.left, 300)
		return n
	}
	return c.length(depth)
}

func (c *composer) drawParts(n *Node, t reflect.Type, from *Node, depth int) {
	element := func(t reflect.Type, i int) *Node {
		if depth < 2 {
			c.left = max(c.left, 8) // so that the end of a long slice is not all zeros
		}
		return c.draw(t, kid(from, i), depth+1)
	}
	switch t.Kind() {
	case reflect.Pointer:
		n.Kids = []*Node{c.draw(t.Elem(), kid(from, 0), depth+1)}
	case reflect.Slice, reflect.Array, reflect.Chan:
		count := c.count(from, depth, 1)
		if t.Kind() == reflect.Array {
			count = min(t.Len(), 300)
		}
		for i := 0; i < count; i++ {
			n.Kids = append(n.Kids, element(t.Elem(), i))
		}
		if n.Spare = c.someSpare(t, depth); from == nil && c.oneIn(6) {
			sort.SliceStable(n.Kids, func(i, j int) bool {
				a, b := n.Kids[i], n.Kids[j]
				return int64(a.Bits) < int64(b.Bits) || string(a.Text) < string(b.Text)
			})
		}
	case reflect.Map:
		for i, count := 0, min(c.count(from, depth, 2), 300); i < count; i++ {
			n.Kids = append(n.Kids, element(t.Key(), 2*i), element(t.Elem(), 2*i+1))
		}
	case reflect.Struct:
		for i := 0; i < t.NumField(); i++ {
			if f := t.Field(i); c.scope.settable(t, f) {
				value := c.draw(f.Type, named(from, f.Name), depth+1)
				value.Name, n.Kids = f.Name, append(n.Kids, value)
			}
		}
	case reflect.Interface:
		c.drawHeld(n, t, from, depth)
	case reflect.Func:
		c.drawAnswers(n, t, from, depth)
	}
}

// drawHeld chooses what an interface holds: one of the ready values, or a value of some type.
func (c *composer) drawHeld(n *Node, t reflect.Type, from *Node, depth int) {
	var choices []string
	for _, r := range ready {
		for i := 0; i < r.weight && t.NumMethod() > 0 && r.kind.Implements(t); i++ {
			choices = append(choices, r.name)
		}
	}
	holders := c.scope.holders(t)
	if len(choices) == 0 {
		for _, held := range holders {
			choices = append(choices, held.String())
		}
	}
	if n.Nil = len(choices) == 0; n.Nil {
		return
	}
	n.Type = choices[c.Intn(len(choices))]
	for _, choice := range choices {
		if from != nil && from.Type == choice {
			n.Type = choice
		}
	}
	for _, held := range holders {
		if held.String() == n.Type {
			n.Kids = []*Node{c.draw(held, kid(from, 0), depth+1)}
			return
		}
	}
	n.Kids = []*Node{c.draw(reflect.TypeOf(""), kid(from, 0), depth+1)}
}

// drawAnswers gives a stand-in function the results among which its arguments choose.
func (c *composer) drawAnswers(n *Node, t reflect.Type, from *Node, depth int) {
	if from != nil && len(from.Kids) > 0 {
		n.Bits, n.Kids = from.Bits, from.Clone().Kids
		return
	}
	if c.oneIn(16) {
		n.Bits = panics
	}
	for i := c.Intn(4); i >= 0; i-- {
		answer := &Node{}
		for k := 0; k < t.NumOut(); k++ {
			answer.Kids = append(answer.Kids, c.draw(t.Out(k), nil, depth+3))
		}
		n.Kids = append(n.Kids, answer)
	}
}

// holders lists the types that a script may put in an interface.
func (s *Scope) holders(t reflect.Type) (fit []reflect.Type) {
	for _, example := range common {
		if held := reflect.TypeOf(example); t.NumMethod() == 0 && held.PkgPath() != reflect.TypeOf(s).Elem().PkgPath() {
			fit = append(fit, held)
		}
	}
	for _, pointer := range s.Types {
		if held := reflect.TypeOf(pointer); held.Elem().Implements(t) {
			fit = append(fit, held.Elem())
		} else if held.Implements(t) {
			fit = append(fit, held)
		}
	}
	return fit
}
