package generate

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/proof/instrument"
)

const mostTries = 400

// shrinker edits a script in place, and undoes each edit after which it no longer differs.
type shrinker struct {
	*Generator
	script  wire.Script
	public  bool
	differs func(wire.Script) bool
	tries   int
}

// Shrink makes a script smaller for as long as it still differs, and calls differs at most 400 times.
// Where it can, it replaces real values by ones that can be printed as Go. A public script stays public.
func (g *Generator) Shrink(s wire.Script, differs func(wire.Script) bool) wire.Script {
	k := &shrinker{Generator: g, script: clone(s), public: g.Public(s), differs: differs}
	k.dropSteps()
	k.replaceReals()
	for before := math.MaxInt; sizeOf(k.script) < before && k.tries < mostTries; {
		before = sizeOf(k.script)
		k.dropOptions()
		k.dropSteps()
		k.dropFirstUsers()
		k.shrinkEqualValues()
		// All lists are cut before any element is shrunk, so that no tries go to values that will be dropped.
		k.script.Walk(k.dropElements)
		k.script.Walk(k.shrinkValue)
	}
	k.dropLetters()
	return k.script
}

func (k *shrinker) holds() bool {
	if k.tries >= mostTries || len(k.script.Steps) == 0 || k.public && !k.Public(k.script) {
		return false
	}
	k.tries++
	return k.differs(clone(k.script))
}

func try[T any](place *T, value T, holds func() bool) bool {
	kept := *place
	if *place = value; holds() {
		return true
	}
	*place = kept
	return false
}

// cut removes ever shorter runs of a list, in units of so many elements.
func cut[S ~[]E, E any](list *S, unit int, holds func() bool) {
	const mostMisses = 24
	for n := len(*list) / unit; n > 0; n /= 2 {
		width := n * unit
		for end, misses := len(*list), 0; end >= width && misses < mostMisses; end -= width {
			if !try(list, slices.Concat((*list)[:end-width], (*list)[end:]), holds) {
				misses++
			}
		}
	}
}

func (k *shrinker) dropSteps() {
	steps := slices.Clone(k.script.Steps)
	cut(&steps, 1, func() bool {
		rest := k.playable(slices.Clone(steps))
		// If no step goes, those that were cut had already gone with one that they needed.
		return len(rest) == len(k.script.Steps) || try(&k.script.Steps, rest, k.holds)
	})
}

// dropFirstUsers tries without the steps that are needed only because later ones use their arguments.
func (k *shrinker) dropFirstUsers() {
	for i := 0; i < len(k.script.Steps); i++ {
		rest := clone(k.script)
		moved := false
		for arg := range rest.Steps[i].Args {
			moved = k.moveArgument(rest, i, arg) || moved
		}
		if moved && try(&k.script.Steps, k.playable(slices.Delete(rest.Steps, i, i+1)), k.holds) {
			i--
		}
	}
}

// moveArgument spells out an argument of one step in the next step that takes it as it is, and reports whether there is one.
func (k *shrinker) moveArgument(s wire.Script, step, arg int) bool {
	name := argName(s.Steps[step].ID, arg)
	for next := step + 1; next < len(s.Steps); next++ {
		place := slices.IndexFunc(s.Steps[next].Args, func(n *wire.Node) bool { return n.Ref == name })
		if place < 0 {
			continue
		}
		// These two kinds of step need their first argument in a variable.
		if s.Steps[next].Op < 0 && place == 0 {
			return false
		}
		if at(k.argTypes(s.Steps, step), arg) != at(k.argTypes(s.Steps, next), place) {
			return false
		}
		s.Steps[next].Args[place] = cloneNode(s.Steps[step].Args[arg])
		s.Walk(func(n *wire.Node) {
			if trimOperator(n.Ref) == name {
				n.Ref = strings.TrimSuffix(n.Ref, name) + argName(s.Steps[next].ID, place)
			}
		})
		return true
	}
	return false
}

func (k *shrinker) dropOptions() {
	if k.script.Fail != "" {
		try(&k.script.Fail, "", k.holds)
	}
	for i := range k.script.Steps {
		step := &k.script.Steps[i]
		if step.Then != "" {
			try(&step.Then, "", k.holds)
		}
		if step.Wait == 0 || try(&step.Wait, 0, k.holds) {
			continue
		}
		for _, unit := range timeUnits[1:] {
			if unit >= step.Wait || try(&step.Wait, unit, k.holds) {
				break
			}
		}
		// A test really sleeps, so each second counts.
		for step.Wait > time.Second && step.Wait <= time.Minute {
			if !try(&step.Wait, (step.Wait / 2).Round(time.Second), k.holds) {
				break
			}
		}
	}
}

// replaceReals tries constructed and plain values in the place of each real one.
func (k *shrinker) replaceReals() {
	const attempts = 12
	var reals []place
	k.walkSteps(k.script.Steps, func(n *wire.Node, t, step int) {
		if n.Real != "" && t != unknown {
			reals = append(reals, place{node: n, typ: t, step: step})
		}
	})
	// The last comes first, so that new steps do not move those that are still to come.
	for _, p := range slices.Backward(reals) {
		for attempt := 0; attempt < attempts && k.tries < mostTries/2; attempt++ {
			if k.replaceReal(p, attempt) {
				break
			}
		}
	}
}

func (k *shrinker) replaceReal(p place, attempt int) bool {
	b := k.newBuilder(&target{Target: &instrument.Target{}}, k.public || attempt%2 == 0)
	b.noReal, b.spare, b.few, b.steps = true, false, attempt%4 == 3, k.script.Steps
	var value *wire.Node
	b.insertAt(p.step, func() {
		if attempt == 0 {
			value = k.fromLeaves(p.node, p.typ)
		} else {
			value = b.draw(p.typ, 0)
		}
	})
	if value == nil || b.stuck {
		return false
	}
	kept := *p.node
	if replace(p.node, value); try(&k.script.Steps, b.steps, k.holds) {
		return true
	}
	*p.node = kept
	return false
}

// fromLeaves spells out a real struct by those of its fields that are texts, numbers and bools, or returns nil.
func (k *shrinker) fromLeaves(n *wire.Node, t int) *wire.Node {
	value := k.reals[n.Real]
	if value == nil || k.typ(k.base(t)).Kind != reflect.Struct {
		return nil
	}
	plain := &wire.Node{Kind: reflect.Struct}
	leaves := slices.Concat(n.Kids, value.leaves)
	for _, f := range k.typ(k.base(t)).Fields {
		i := slices.IndexFunc(leaves, func(leaf *wire.Node) bool { return strings.TrimLeft(leaf.Name, "*.") == f.Name })
		if i >= 0 {
			field := cloneNode(leaves[i])
			field.Name = f.Name
			plain.Kids = append(plain.Kids, field)
		}
	}
	if k.base(t) != t {
		return &wire.Node{Kind: reflect.Pointer, Kids: []*wire.Node{plain}}
	}
	return plain
}

func (k *shrinker) dropElements(n *wire.Node) {
	if k.tries >= mostTries {
		return
	}
	if n.Spare > 0 {
		try(&n.Spare, 0, k.holds)
	}
	switch {
	case stride(n) > 0:
		cut(&n.Kids, stride(n), k.holds)
	case n.Real != "" || n.Kind == reflect.Struct:
		cut(&n.Kids, 1, k.holds)
	case n.Kind == reflect.Func && spelled(n):
		if !try(n, wire.Node{Kind: n.Kind, Name: n.Name, Private: n.Private, Nil: true}, k.holds) {
			cut(&n.Kids, 1, func() bool { return len(n.Kids) > 0 && k.holds() })
		}
	}
}

func (k *shrinker) shrinkValue(n *wire.Node) {
	if k.tries < mostTries && isScalar(n) {
		shrinkScalar(n, k.holds)
	}
}

func shrinkScalar(n *wire.Node, holds func() bool) {
	switch {
	case n.Whole:
		shrinkText(n, holds)
	case isFloat(n.Kind):
		for _, f := range []float64{0, 1, math.Trunc(math.Float64frombits(n.Bits))} {
			if n.Bits == math.Float64bits(f) || try(&n.Bits, math.Float64bits(f), holds) {
				return
			}
		}
	default:
		shrinkNumber(n, holds)
	}
}

// shrinkText keeps valid text valid, so that a difference is not blamed on broken UTF-8 that it does not need.
func shrinkText(n *wire.Node, holds func() bool) {
	// Whole pieces go first, since most cuts at other places break a text's syntax.
	const short = 24
	for start, misses := 0, 0; start < len(n.Text) && len(n.Text) > short && misses < 40; start++ {
		length := 0
		if c := n.Text[start]; isOpener(c) {
			length = bracketLength(string(n.Text[start:]))
		} else if c == '<' {
			length = tagLength(string(n.Text[start:]))
		}
		if length == 0 {
			continue
		}
		end := start + length
		if end < len(n.Text) && n.Text[end] == ',' {
			end++
		}
		if try(&n.Text, slices.Concat(n.Text[:start], n.Text[end:]), holds) {
			start--
		} else if length <= 2 || !try(&n.Text, slices.Concat(n.Text[:start+1], n.Text[start+length-1:]), holds) {
			misses++
		}
	}
	if !utf8.Valid(n.Text) {
		cut(&n.Text, 1, holds)
		return
	}
	runes := bytes.Runes(n.Text)
	cut(&runes, 1, func() bool { return try(&n.Text, []byte(string(runes)), holds) })
}

// shrinkNumber bisects towards zero, which finds the threshold if there is one.
func shrinkNumber(n *wire.Node, holds func() bool) {
	signed := n.Kind >= reflect.Int && n.Kind <= reflect.Int64
	for _, small := range []int64{0, 1, -1, 2} {
		if small < 0 && !signed {
			continue
		}
		if int64(n.Bits) == small || try(&n.Bits, uint64(small), holds) {
			return
		}
	}
	for low := uint64(0); ; {
		half := (n.Bits - low) / 2
		if signed {
			half = uint64(int64(n.Bits-low) / 2)
		}
		if half == 0 {
			return
		}
		if !try(&n.Bits, low+half, holds) {
			low += half
		}
	}
}

// shrinkEqualValues shrinks together the values that may have to stay equal, as a key does that is stored and then looked up.
func (k *shrinker) shrinkEqualValues() {
	type key struct {
		kind reflect.Kind
		text string
		bits uint64
	}
	const mostGroups = 6
	groups := map[key][]*wire.Node{}
	var repeated []key
	k.script.Walk(func(n *wire.Node) {
		if isText(n) && len(n.Text) > 1 || isNumber(n) && n.Bits > 2 {
			value := key{n.Kind, string(n.Text), n.Bits}
			if groups[value] = append(groups[value], n); len(groups[value]) == 2 {
				repeated = append(repeated, value)
			}
		}
	})
	if len(repeated) > mostGroups {
		return // they are elements of long lists, which are cut first
	}
	for _, value := range repeated {
		shared := *groups[value][0]
		spread := func() {
			for _, n := range groups[value] {
				n.Text, n.Bits = shared.Text, shared.Bits
			}
		}
		shrinkScalar(&shared, func() bool {
			spread()
			return k.holds()
		})
		spread()
	}
}

// dropLetters takes each letter out of all texts at once, which keeps texts alike that must be.
func (k *shrinker) dropLetters() {
	var texts []*wire.Node
	var letters []rune
	k.script.Walk(func(n *wire.Node) {
		if len(n.Text) > 1 && utf8.Valid(n.Text) {
			texts, letters = append(texts, n), append(letters, bytes.Runes(n.Text)...)
		}
	})
	slices.Sort(letters)
	for _, letter := range slices.Compact(letters) {
		kept := make([][]byte, len(texts))
		for i, n := range texts {
			kept[i], n.Text = n.Text, bytes.ReplaceAll(n.Text, []byte(string(letter)), nil)
		}
		if !k.holds() {
			for i, n := range texts {
				n.Text = kept[i]
			}
		}
	}
}
