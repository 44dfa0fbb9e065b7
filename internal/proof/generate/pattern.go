package generate

import (
	"regexp/syntax"
	"slices"
	"strings"
)

// This file derives texts from the regular expressions among a function's constants. The regexp package
// is not instrumented, so no operand leads the search to a match. Code that replaces a pattern is also
// most often wrong on a text that only just fails to match.

// patternsIn parses those texts that are probably regular expressions.
func patternsIn(texts []string) (patterns []*syntax.Regexp) {
	for _, text := range texts {
		if pattern, err := syntax.Parse(text, syntax.Perl); err == nil && isPattern(pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// isPattern reports whether an expression has a part that a message or a format seldom has by chance.
func isPattern(r *syntax.Regexp) bool {
	switch r.Op {
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return r.Sub[0].Op != syntax.OpLiteral
	case syntax.OpConcat:
		if r.Sub[0].Op == syntax.OpBeginText || r.Sub[len(r.Sub)-1].Op == syntax.OpEndText {
			return true
		}
	}
	return slices.ContainsFunc(r.Sub, isPattern)
}

// usesPattern decides whether the next text comes from a pattern. That is seldom so if only the functions beneath the target use one.
func (b *builder) usesPattern() bool {
	return len(b.target.patterns) > 0 && b.oneIn(6) && (b.target.Matches || b.oneIn(8))
}

// patternText matches one of the target's patterns, or half of the time may miss it by one mistake.
func (b *builder) patternText() string {
	w := patternWriter{builder: b, mayErr: b.oneIn(2)}
	w.write(pick(b, b.target.patterns))
	return w.text.String()
}

type patternWriter struct {
	*builder
	text   strings.Builder
	mayErr bool
}

// errs decides whether to make the one mistake here.
func (w *patternWriter) errs() bool {
	now := w.mayErr && w.oneIn(10)
	w.mayErr = w.mayErr && !now
	return now
}

func (w *patternWriter) write(r *syntax.Regexp) {
	switch r.Op {
	case syntax.OpLiteral:
		text := string(r.Rune)
		if w.errs() {
			text = w.nearText(text)
		} else if r.Flags&syntax.FoldCase != 0 && w.oneIn(2) {
			text = w.otherCase(text)
		}
		w.text.WriteString(text)
	case syntax.OpCharClass:
		w.writeOneOf(r.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		w.writeOneOf([]rune{' ', '~'})
	case syntax.OpAlternate:
		w.write(pick(w.builder, r.Sub))
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range r.Sub {
			w.write(sub)
		}
	case syntax.OpQuest:
		w.repeat(r.Sub[0], 0, 1)
	case syntax.OpStar:
		w.repeat(r.Sub[0], 0, -1)
	case syntax.OpPlus:
		w.repeat(r.Sub[0], 1, -1)
	case syntax.OpRepeat:
		w.repeat(r.Sub[0], r.Min, r.Max)
	default:
		// An assertion matches no text, so the mistake is to have some there.
		if w.errs() {
			w.text.WriteString(w.oddText())
		}
	}
}

// writeOneOf takes the first and last character of each range of a class.
func (w *patternWriter) writeOneOf(ranges []rune) {
	if len(ranges) == 0 {
		return
	}
	i := 2 * w.rand.IntN(len(ranges)/2)
	low, high := ranges[i], ranges[i+1]
	if w.errs() {
		w.text.WriteString(pick(w.builder, []string{string(low - 1), string(high + 1), w.oddText()}))
		return
	}
	// A negated class holds nearly every character, but the code around it expects printable ones.
	if low <= '~' && high >= ' ' && !w.oneIn(8) {
		low, high = max(low, ' '), min(high, '~')
	}
	w.text.WriteRune(pick(w.builder, []rune{low, high, low + w.rand.Int32N(high-low+1)}))
}

// repeat takes -1 for a count with no upper bound.
func (w *patternWriter) repeat(r *syntax.Regexp, least, most int) {
	count := least + w.rand.IntN(4)
	if most >= 0 && (count > most || w.oneIn(8)) {
		count = pick(w.builder, []int{least, most})
	}
	if w.errs() {
		count = pick(w.builder, []int{least - 1, most + 1})
	}
	// Nested repeats multiply.
	for i := 0; i < count && w.text.Len() < largeScript; i++ {
		w.write(r)
	}
}
