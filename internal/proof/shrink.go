package proof

import (
	"bytes"
	"context"
	"iter"
	"math"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"whet.example/whet/internal/proof/harness"
)

const (
	mostTries, shrinkTime = 400, 15 * time.Second
	// While shrinking, a call that takes this long counts as one that hangs. The result is tried with the full limit.
	shrinkLimit = 100 * time.Millisecond
)

// pinDown returns the smallest form of a script's difference, or nil if it does not hold in fresh processes.
func (m *match) pinDown(ctx context.Context, script harness.Script) (*difference, error) {
	const quickRuns = 12
	d, err := m.confirm(ctx, script, quickRuns)
	if d == nil || err != nil {
		return nil, err
	}
	session := m.session
	session.Limit = shrinkLimit
	small := shrink(script, func(s harness.Script) bool {
		var before, after traces
		if err == nil {
			before, err = m.play(ctx, oldSide, session, s)
		}
		for tries := 0; err == nil && (tries == 0 || (d.fitful && tries < 4)); tries++ {
			after, err = m.play(ctx, newSide, session, s)
			if name := contrastTraces([]*harness.Trace{before.at(0)}, after.at(0)).name; name != "" && (name != crash || d.name == crash) {
				return true
			}
		}
		return false
	})
	if err != nil {
		return nil, err
	}
	if d, err = m.confirm(ctx, small, steadyRuns); d != nil || err != nil {
		return d, err
	}
	return m.confirm(ctx, script, steadyRuns)
}

// confirm plays a script in fresh processes. It differs if the old code always does one thing,
// before and after the new code has done another.
func (m *match) confirm(ctx context.Context, script harness.Script, oldRuns int) (d *difference, err error) {
	const newRuns = 8
	session := m.session
	if session.Explain = oldRuns == steadyRuns; !session.Explain {
		session.Limit = 5 * shrinkLimit
	}
	var runs [2][]*harness.Trace
	take := func(side int) {
		if err == nil {
			var got traces
			session.Detached = side == oldSide && len(runs[side]) == 1
			got, err = m.play(ctx, side, session, script)
			runs[side] = append(runs[side], got.at(0))
		}
	}
	judge := func() {
		d = &difference{match: m, script: script}
		for _, after := range runs[newSide] {
			if p := contrastTraces(runs[oldSide], after); p.name == "" {
				d.fitful = true
			} else if d.name == "" {
				d.spot, d.before, d.after = p.spot, runs[oldSide][0], after
			}
		}
	}
	take(oldSide)
	for i := 0; i == 0 || (i < newRuns && d.name != crash); i++ {
		take(newSide)
		judge()
	}
	for len(runs[oldSide]) < oldRuns && d.name != "" && err == nil {
		take(oldSide)
		judge()
	}
	if d.name == "" || err != nil {
		return nil, err
	}
	return d, nil
}

// shrink makes a script smaller for as long as it still differs, or until the time is up.
func shrink(script harness.Script, differs func(harness.Script) bool) harness.Script {
	script = cloneScript(script)
	deadline := time.Now().Add(shrinkTime)
	tries := 0
	holds := func() bool {
		tries++
		return tries <= mostTries && time.Now().Before(deadline) && differs(script)
	}
	for before := math.MaxInt; size(script) < before; {
		before = size(script)
		cut(&script, 1, func() bool { return len(script) > 0 && holds() })
		shrinkTogether(script, holds)
		for i := range script {
			if script[i].Then != "" {
				try(&script[i].Then, "", holds)
			}
			for _, arg := range script[i].Args {
				shrinkNode(arg, holds)
			}
		}
	}
	dropLetters(script, holds)
	return script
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
	const mostPieces = 32
	for n := len(*list) / unit; n > 0; n /= 2 {
		width := n * unit
		for end, misses := len(*list), 0; end >= width && misses < mostPieces; end -= width {
			if !try(list, slices.Concat((*list)[:end-width], (*list)[end:]), holds) {
				misses++
			}
		}
	}
}

func shrinkNode(n *harness.Node, holds func() bool) {
	if n.Spare > 0 {
		try(&n.Spare, 0, holds)
	}
	switch {
	case n.Nil || n.Ref != "":
		return
	case n.Whole:
		shrinkText(n, holds)
	case n.Kind == reflect.Slice || n.Kind == reflect.Chan || n.Kind == reflect.Struct:
		cut(&n.Kids, 1, holds)
	case n.Kind == reflect.Map:
		cut(&n.Kids, 2, holds)
	case n.Kind == reflect.Func && try(&n.Nil, true, holds):
		return
	case n.Kind == reflect.Func:
		cut(&n.Kids, 1, func() bool { return len(n.Kids) > 0 && holds() })
	case n.Kind == reflect.Float32 || n.Kind == reflect.Float64:
		for _, f := range []float64{0, 1, math.Trunc(math.Float64frombits(n.Bits))} {
			if n.Bits == math.Float64bits(f) || try(&n.Bits, math.Float64bits(f), holds) {
				break
			}
		}
	case n.Kind >= reflect.Bool && n.Kind <= reflect.Uint64:
		shrinkNumber(n, holds)
	}
	for _, kid := range n.Kids {
		shrinkNode(kid, holds)
	}
}

// shrinkText keeps valid text valid, so that a difference is not blamed on broken UTF-8 that it does not need.
func shrinkText(n *harness.Node, holds func() bool) {
	if !utf8.Valid(n.Text) {
		cut(&n.Text, 1, holds)
		return
	}
	runes := []rune(string(n.Text))
	cut(&runes, 1, func() bool { return try(&n.Text, []byte(string(runes)), holds) })
}

// shrinkNumber bisects towards zero, which finds the threshold if there is one.
func shrinkNumber(n *harness.Node, holds func() bool) {
	for _, small := range []uint64{0, 1, math.MaxUint64, 2} {
		if n.Bits == small || (n.Kind == reflect.Bool && small > 0) || try(&n.Bits, small, holds) {
			return
		}
	}
	for low := int64(0); ; {
		middle := low + (int64(n.Bits)-low)/2
		if middle == low {
			return
		}
		if !try(&n.Bits, uint64(middle), holds) {
			low = middle
		}
	}
}

// shrinkTogether shortens texts that must stay equal, as a key does that is stored and then looked up.
func shrinkTogether(script harness.Script, holds func() bool) {
	alike := map[string][]*harness.Node{}
	var texts []string
	for n := range nodes(script) {
		if text := string(n.Text); len(text) > 1 {
			if alike[text] = append(alike[text], n); len(alike[text]) == 2 {
				texts = append(texts, text)
			}
		}
	}
	for _, text := range texts {
		shared := &harness.Node{Text: []byte(text)}
		set := func() {
			for _, n := range alike[text] {
				n.Text = shared.Text
			}
		}
		shrinkText(shared, func() bool { set(); return holds() })
		set()
	}
}

// dropLetters takes each letter out of all texts at once, which keeps texts alike that must be.
func dropLetters(script harness.Script, holds func() bool) {
	var texts []*harness.Node
	var letters []rune
	for n := range nodes(script) {
		if len(n.Text) > 1 && utf8.Valid(n.Text) {
			texts, letters = append(texts, n), append(letters, []rune(string(n.Text))...)
		}
	}
	slices.Sort(letters)
	for _, letter := range slices.Compact(letters) {
		kept := make([][]byte, len(texts))
		for i, n := range texts {
			kept[i], n.Text = n.Text, bytes.ReplaceAll(n.Text, []byte(string(letter)), nil)
		}
		if !holds() {
			for i, n := range texts {
				n.Text = kept[i]
			}
		}
	}
}

func nodes(script harness.Script) iter.Seq[*harness.Node] {
	return func(yield func(*harness.Node) bool) {
		var queue []*harness.Node
		for _, step := range script {
			queue = append(queue, step.Args...)
		}
		for ; len(queue) > 0 && yield(queue[0]); queue = queue[1:] {
			queue = append(queue, queue[0].Kids...)
		}
	}
}

func size(script harness.Script) int {
	total := 8 * len(script)
	for n := range nodes(script) {
		total += 2 + len(n.Text)
	}
	return total
}

func cloneScript(script harness.Script) harness.Script {
	script = slices.Clone(script)
	for i := range script {
		script[i].Args = (&harness.Node{Kids: script[i].Args}).Clone().Kids
	}
	return script
}
