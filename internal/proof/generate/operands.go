package generate

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/proof/inside/wire"
)

// A comparison that failed says what an input would have to be. If one operand occurs in the script,
// the other is put in its place. If neither does, the operand may be computed from a number of the
// script, which is then moved by the difference or scaled by the ratio.

// Each pair of operands is tried in so many rounds: exactly, one above, one below, and exactly again in another place.
const operandRounds = 4

var roundOffsets = [operandRounds]int64{0, 1, -1, 0}

// noteOperands adds a trace's operands to the dictionary, and returns those worth keeping, the rarest first.
func (g *Generator) noteOperands(all []wire.Operands) []wire.Operands {
	const mostKept, mostCounted = 96, 1 << 16
	type counted struct {
		wire.Operands
		rank int
	}
	var list []counted
	listed := make(map[wire.Operands]bool, len(all))
	for _, o := range all {
		if listed[o] {
			continue
		}
		listed[o] = true
		seen := g.operandsSeen[o]
		if seen > 0 || len(g.operandsSeen) < mostCounted {
			g.operandsSeen[o]++
		}
		// Two small numbers are most often a loop's index and its bound.
		rank := 2 * seen
		if !o.IsText && max(o.A, o.B) < ' ' && min(o.A, o.B) >= 0 {
			rank += 3
		}
		list = append(list, counted{o, rank})
	}
	slices.SortStableFunc(list, func(a, b counted) int { return cmp.Compare(a.rank, b.rank) })
	kept := make([]wire.Operands, min(len(list), mostKept))
	for i := range kept {
		kept[i] = list[i].Operands
	}
	g.learnOperands(kept)
	return kept
}

// learnOperands adds to the dictionary the operands that have been compared with several different values.
// Those are constants of the code, where the others are inputs.
func (g *Generator) learnOperands(operands []wire.Operands) {
	const often = 2
	recurs := func(side wire.Operands) bool {
		if len(g.sidesSeen) < 1<<16 || g.sidesSeen[side] > 0 {
			g.sidesSeen[side]++
		}
		return g.sidesSeen[side] == often
	}
	for _, o := range operands {
		if g.operandsSeen[o] > 1 {
			continue
		}
		for _, side := range []wire.Operands{o, swapped(o)} {
			switch {
			case !recurs(firstSide(side)):
			case !side.IsText:
				g.shared.addInt(side.A)
			case len(side.TextA) <= longestWord:
				g.shared.addWord(side.TextA)
			}
		}
	}
}

func firstSide(o wire.Operands) wire.Operands {
	o.B, o.TextB = 0, ""
	return o
}

// constancy is higher the likelier it is that A is a constant of the code.
func (b *builder) constancy(o wire.Operands) int {
	if own := &b.target.own; o.IsText && own.hasText[o.TextA] || !o.IsText && own.hasInt[o.A] {
		return math.MaxInt32
	}
	return b.sidesSeen[firstSide(o)]
}

func swapped(o wire.Operands) wire.Operands {
	o.A, o.B, o.TextA, o.TextB = o.B, o.A, o.TextB, o.TextA
	return o
}

// freshOperands returns those of an entry's operands that few earlier scripts had.
func (g *Generator) freshOperands(e *entry, reached bool) []wire.Operands {
	most := 4
	if reached {
		most = 12
	}
	var fresh []wire.Operands
	for _, o := range e.operands {
		if g.operandsSeen[o] <= 2 && len(fresh) < most {
			fresh = append(fresh, o)
		}
	}
	return fresh
}

// place is a node that an operand may occur in.
type place struct {
	node      *wire.Node
	typ, step int
	real      *wire.Node // set if the node is a leaf of this real value, and so must not be modified
}

func (b *builder) places() []place {
	const mostLeaves = 64
	var places []place
	b.walkSteps(b.steps, func(n *wire.Node, t, step int) {
		if isScalar(n) || stride(n) > 0 {
			places = append(places, place{node: n, typ: t, step: step})
		} else if value := b.reals[n.Real]; value != nil {
			for _, leaf := range value.leaves[:min(len(value.leaves), mostLeaves)] {
				if isScalar(leaf) && (!leaf.Private || !b.public) {
					places = append(places, place{node: leaf, typ: unknown, step: step, real: n})
				}
			}
		}
	})
	return places
}

// useOperands edits the script so that a comparison may come out otherwise, and reports whether it found a way.
func (b *builder) useOperands(o wire.Operands, round int) bool {
	places := b.places()
	if len(places) == 0 {
		return false
	}
	// A is taken to come from the input, and B to be what it should become.
	if lead := b.constancy(o) - b.constancy(swapped(o)); lead > 0 || lead == 0 && b.oneIn(2) {
		o = swapped(o)
	}
	offset := roundOffsets[round]
	if round < operandRounds-1 || o.IsText || b.oneIn(2) {
		if b.substituteAny(places, o, offset) || b.substituteAny(places, swapped(o), offset) {
			return true
		}
	}
	return !o.IsText && b.moveNumber(places, o, round)
}

func (b *builder) substituteAny(places []place, o wire.Operands, offset int64) bool {
	start := b.rand.IntN(len(places))
	for i := range places {
		p := places[(start+i)%len(places)]
		if unit := stride(p.node); unit > 0 {
			if length := o.B + offset; !o.IsText && int64(len(p.node.Kids)/unit) == o.A && b.mayResize(length, longestList) {
				b.insertAt(p.step, func() { b.resize(p.node, p.typ, int(length), 1) })
				return true
			}
			continue
		}
		edited := *p.node
		if b.substitute(&edited, o, offset) {
			p.set(&edited)
			return true
		}
	}
	return false
}

func (p place) set(value *wire.Node) {
	if p.real != nil {
		p.node = editedLeaf(p.real, p.node)
	}
	*p.node = *value
}

func (b *builder) mayResize(length, most int64) bool {
	return length >= 0 && length <= most && (length <= 300 || b.allowance > 0)
}

// substitute puts B where A occurs in a text or a number.
func (b *builder) substitute(n *wire.Node, o wire.Operands, offset int64) bool {
	switch {
	case n.Whole:
		var ok bool
		text := string(n.Text)
		if o.IsText {
			text, ok = b.substituteText(text, o, offset)
		} else {
			text, ok = b.substituteNumber(text, o.A, o.B+offset)
		}
		if ok {
			n.Text = []byte(text)
		}
		return ok
	case isInteger(n.Kind) && o.IsText:
		to, err := strconv.ParseInt(o.TextB, 10, 64)
		if err != nil || strconv.FormatInt(int64(n.Bits), 10) != o.TextA {
			return false
		}
		setInt(n, to+offset)
		return true
	case isInteger(n.Kind):
		// The operand may have been widened with another sign.
		probe := wire.Node{Kind: n.Kind}
		if setInt(&probe, o.A); probe.Bits != n.Bits {
			return false
		}
		setInt(n, o.B+offset)
		return true
	case isFloat(n.Kind) && !o.IsText && math.Trunc(math.Float64frombits(n.Bits)) == float64(o.A):
		n.Bits = math.Float64bits(float64(o.B + offset))
		return true
	}
	return false
}

func (b *builder) substituteText(text string, o wire.Operands, offset int64) (string, bool) {
	with := o.TextB
	if offset < 0 {
		with = b.nearText(with)
	}
	if o.TextA == "" {
		return with, text == ""
	}
	s, ok := b.occurrence(text, o.TextA)
	// The code may have changed the case before it compared.
	if lower := strings.ToLower(text); !ok && len(lower) == len(text) {
		s, ok = b.occurrence(lower, strings.ToLower(o.TextA))
	}
	return s.replace(text, with), ok
}

// substituteNumber looks for a number in a text as a decimal, as a character, and as the text's length.
func (b *builder) substituteNumber(text string, from, to int64) (string, bool) {
	const ways = 3
	first := b.rand.IntN(ways)
	for i := range ways {
		switch (first + i) % ways {
		case 0:
			s, ok := b.occurrence(text, strconv.FormatInt(from, 10))
			if ok && (s.start == 0 || !isDigit(text[s.start-1]) || text[s.start-1] == '0') &&
				(s.end == len(text) || !isDigit(text[s.end])) {
				return s.replace(text, strconv.FormatInt(to, 10)), true
			}
		case 1:
			if edited, ok := b.substituteCharacter(text, from, to); ok {
				return edited, true
			}
		case 2:
			if int64(len(text)) == from && b.mayResize(to, longestText) {
				return resizeText(text, int(to)), true
			}
		}
	}
	return "", false
}

func (b *builder) substituteCharacter(text string, from, to int64) (string, bool) {
	isByte := func(n int64) bool { return n >= math.MinInt8 && n <= math.MaxUint8 }
	isRune := func(n int64) bool { return n >= 0 && n <= utf8.MaxRune }
	if isByte(from) && isByte(to) {
		if s, ok := b.occurrence(text, string([]byte{byte(from)})); ok && (to < utf8.RuneSelf || b.oneIn(2)) {
			return s.replace(text, string([]byte{byte(to)})), true
		}
	}
	if isRune(from) && isRune(to) {
		s, ok := b.occurrence(text, string(rune(from)))
		return s.replace(text, string(rune(to))), ok
	}
	return "", false
}

// occurrence chooses one of the places where a part occurs. The first is the likeliest to have been compared.
func (b *builder) occurrence(text, part string) (span, bool) {
	first := strings.Index(text, part)
	if first < 0 {
		return span{}, false
	}
	if !b.oneIn(3) {
		from := b.rand.IntN(len(text))
		if i := strings.Index(text[from:], part); i >= 0 {
			first = from + i
		}
	}
	return span{first, first + len(part)}, true
}

// moveNumber changes some number of the script as A would have to change to become B.
func (b *builder) moveNumber(places []place, o wire.Operands, round int) bool {
	places = slices.DeleteFunc(places, func(p place) bool {
		const longest = 40
		n := p.node
		return !isNumber(n) && (!n.Whole || len(n.Text) > longest || !slices.ContainsFunc(n.Text, isDigit))
	})
	if len(places) == 0 {
		return false
	}
	p := pick(b, places)
	edited := *p.node
	if edited.Whole {
		text := string(edited.Text)
		s, _ := b.run(text, isDigit)
		n, err := strconv.ParseInt(s.of(text), 10, 64)
		if err != nil {
			return false
		}
		edited.Text = []byte(s.replace(text, strconv.FormatInt(b.moved(n, o, round), 10)))
	} else {
		setInt(&edited, b.moved(int64(edited.Bits), o, round))
	}
	p.set(&edited)
	return true
}

func (b *builder) moved(n int64, o wire.Operands, round int) int64 {
	difference := o.B - o.A
	switch {
	case round == 0:
		return n + difference
	case round == 1 && o.A != 0:
		// The limit keeps the conversion defined, and so the same on every machine.
		scaled := math.Round(float64(n) * float64(o.B) / float64(o.A))
		return int64(max(min(scaled, 1<<62), -1<<62))
	case round == 2 && b.oneIn(2):
		return n - difference
	}
	// The operand may be the number divided by a constant, or a duration in some unit.
	unit := pick(b, []int64{10, 100, 1000, 1024, int64(pick(b, timeUnits))})
	if ints := b.target.own.ints; len(ints) > 0 && b.oneIn(2) {
		unit = pick(b, ints)
	}
	if b.oneIn(2) {
		return o.B*unit + b.offByOne()
	}
	return n + difference*unit
}
