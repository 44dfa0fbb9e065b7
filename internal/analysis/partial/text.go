package partial

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// text is a string, a slice of bytes or of runes, or the contents of a strings.Builder or a bytes.Buffer.
// A slice of runes holds only ASCII, so all of them have the same length.
type text struct {
	pieces []piece
	// copied is set if it may have memory of its own, so that it does not keep the subject's alive.
	copied bool
	// buffer is set for a slice that can be appended to. Each allows one append, because a second one
	// could overwrite what the first has put there.
	buffer *buffer
}

// buffer is the spare capacity of a slice. It has the latest symbol at the time when it was made.
type buffer struct{ since symbol }

// piece is a constant, or else subject[low:high].
type piece struct {
	literal   string
	low, high sum
}

func (p piece) isLiteral() bool { return p.literal != "" }

func literal(s string) text {
	if s == "" {
		return text{}
	}
	return text{pieces: []piece{{literal: s}}}
}

func subjectPart(low, high sum) text { return text{pieces: []piece{{low: low, high: high}}} }

// asText also takes a nil slice for empty text.
func asText(v value) (text, bool) {
	t, ok := v.(text)
	return t, ok || is[null](v)
}

func (t text) length() (n sum) {
	for _, each := range t.pieces {
		n = n.offset(int64(len(each.literal))).plus(each.high).minus(each.low)
	}
	return n
}

// constant returns the text, if it has no part of the subject.
func (t text) constant() (string, bool) {
	var all strings.Builder
	for _, each := range t.pieces {
		if !each.isLiteral() {
			return "", false
		}
		all.WriteString(each.literal)
	}
	return all.String(), true
}

// start returns where a text begins, if it is one part of the subject.
func (t text) start() (low sum, ok bool) {
	if len(t.pieces) != 1 || t.pieces[0].isLiteral() {
		return low, false
	}
	return t.pieces[0].low, true
}

// literalsHaveOnly reports whether all constant bytes of a text are in a set.
func (t text) literalsHaveOnly(allowed ByteSet) bool {
	return !slices.ContainsFunc(t.pieces, func(p piece) bool {
		return slices.ContainsFunc([]byte(p.literal), func(c byte) bool { return !allowed.Has(c) })
	})
}

// join concatenates texts, and makes one piece of neighbours where it can.
func (p *path) join(texts ...text) text {
	var pieces []piece
	for _, t := range texts {
		for _, next := range t.pieces {
			last := len(pieces) - 1
			switch {
			case !next.isLiteral() && p.areEqual(next.low, next.high):
			case last >= 0 && next.isLiteral() && pieces[last].isLiteral():
				pieces[last].literal += next.literal
			case last >= 0 && !next.isLiteral() && !pieces[last].isLiteral() && p.areEqual(pieces[last].high, next.low):
				pieces[last].high = next.high
			default:
				pieces = append(pieces, next)
			}
		}
	}
	return text{pieces: pieces, copied: true}
}

func (p *path) sameText(a, b text) bool {
	return slices.EqualFunc(p.join(a).pieces, p.join(b).pieces, func(x, y piece) bool {
		return x.literal == y.literal && p.areEqual(x.low, y.low) && p.areEqual(x.high, y.high)
	})
}

// character returns the text of one byte or rune. If that depends on a byte of the subject, the set of
// bytes is narrowed to those for which it is that byte itself.
func (e *evaluator) character(p *path, v value) (text, bool) {
	switch v := v.(type) {
	case varying:
		changed := e.possible(p, v.index).And(BytesWhere(func(c byte) bool { return v.of[c] != int64(c) }))
		return subjectPart(v.index, v.index.offset(1)), e.exclude(changed)
	case sum:
		if !v.isConstant() || v.constant < 0 || v.constant >= utf8.RuneSelf {
			return text{}, false
		}
		// A branch for one character often writes it as a constant.
		if n := len(p.bytes); n > 0 && slices.Equal(e.possible(p, p.bytes[n-1].index).List(), []byte{byte(v.constant)}) {
			return subjectPart(p.bytes[n-1].index, p.bytes[n-1].index.offset(1)), true
		}
		return literal(string(rune(v.constant))), true
	}
	return text{}, false
}

// element returns the byte or the rune of a text at an index that is in range.
func (e *evaluator) element(p *path, t text, index value) value {
	at, isSum := index.(sum)
	if low, ok := t.start(); ok && isSum {
		return byteAt(low.plus(at))
	}
	if all, ok := t.constant(); ok {
		return e.choose(p, index, func(i int64) value { return number(int64(all[i])) })
	}
	return &unknown{}
}

// cut returns t[low:high], whose bounds are in range.
func (p *path) cut(t text, low, high sum) (text, bool) {
	var parts []text
	start := sum{}
	for _, each := range t.pieces {
		size := text{pieces: []piece{each}}.length()
		from, to := low.minus(start), high.minus(start)
		start = start.plus(size)
		if p.knows(from.minus(size)) || p.knows(sum{}.minus(to)) {
			continue
		}
		if p.knows(sum{}.minus(from)) {
			from = sum{}
		}
		if p.knows(to.minus(size)) {
			to = size
		}
		switch {
		case !p.knows(from) || !p.knows(size.minus(to)):
			return text{}, false
		case !each.isLiteral():
			parts = append(parts, subjectPart(each.low.plus(from), each.low.plus(to)))
		case from.isConstant() && to.isConstant():
			parts = append(parts, literal(each.literal[from.constant:to.constant]))
		default:
			return text{}, false
		}
	}
	return text{pieces: p.join(parts...).pieces, copied: t.copied}, true
}

// avoid narrows the set of bytes so that a text is ASCII and has none of some bytes. It reports whether it could.
func (e *evaluator) avoid(t text, unwanted ByteSet) bool {
	_, isConstant := t.constant()
	return t.literalsHaveOnly(ASCII.Without(unwanted)) && (isConstant || e.exclude(unwanted))
}

// avoidWord is avoid for a sequence of bytes. To give up a letter or a digit for a longer word would leave
// a set that few texts fit.
func (e *evaluator) avoidWord(t text, word string) bool {
	for _, c := range []byte(word) {
		if (len(word) == 1 || !Alphanumeric.Has(c)) && e.avoid(t, OneOf(string([]byte{c}))) {
			return true
		}
	}
	return false
}
