package patterns

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// This file decides questions about all texts. It runs the programs of some patterns side by side, as package
// regexp would, and visits every combination of states that any text leads to.

// mostStates bounds one search. A question that needs more is answered with no.
const mostStates = 600

const endOfText = -1

// threads are the instructions at which a program waits for the next character.
type threads []uint32

type program struct{ *syntax.Prog }

func compile(n *node) program {
	prog, _ := syntax.Compile(n.Simplify()) // it never fails
	return program{prog}
}

func (p program) start() threads { return threads{uint32(p.Start)} }

// advance gives the threads the character next, and reports whether one matched in front of it. With preferred,
// the threads keep their order of preference, and a match ends those behind it.
func (p program) advance(list threads, previous, next rune, preferred bool) (after threads, matched bool) {
	if len(list) == 0 {
		return nil, false
	}
	context, seen := syntax.EmptyOpContext(previous, next), make([]bool, len(p.Inst))
	var follow func(pc uint32)
	follow = func(pc uint32) {
		if seen[pc] || matched && preferred {
			return
		}
		seen[pc] = true
		switch inst := &p.Inst[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			matched = true
		case syntax.InstAlt, syntax.InstAltMatch:
			follow(inst.Out)
			follow(inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			follow(inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				follow(inst.Out)
			}
		default:
			if next != endOfText && inst.MatchRune(next) && !slices.Contains(after, inst.Out) {
				after = append(after, inst.Out)
			}
		}
	}
	for _, pc := range list {
		follow(pc)
	}
	if !preferred {
		slices.Sort(after)
	}
	return after, matched
}

// countMatches returns in how many of some texts a pattern matches.
func countMatches(n *node, texts []string) (count int) {
	p := compile(n)
	for _, text := range texts {
		var list threads
		previous := rune(endOfText)
		for _, next := range append([]rune(text), endOfText) {
			var matched bool
			if list, matched = p.advance(append(list, p.start()...), previous, next, false); matched {
				count++
				break
			}
			previous = next
		}
	}
	return count
}

// state is where a search stands after some text. Each question gives the lists and flags its own meaning.
type state struct {
	lists    [4]threads
	flags    [2]bool
	previous rune
}

func (s state) key() string {
	key := binary.AppendVarint(nil, int64(s.previous))
	for _, flag := range s.flags {
		if key = append(key, 0); flag {
			key[len(key)-1] = 1
		}
	}
	for _, list := range s.lists {
		key = binary.AppendUvarint(key, uint64(len(list)))
		for _, pc := range list {
			key = binary.AppendUvarint(key, uint64(pc))
		}
	}
	return string(key)
}

type outcome int

const (
	undecided outcome = iota
	holds             // for every text that starts in this way
	broken
)

// representatives returns one character for each group of characters that the pattern cannot tell apart.
func representatives(n *node) (chars []rune) {
	sets := append(charSets(n), wordChars, newline)
	starts := []rune{0, 0xE000} // the second follows the surrogates, which no text holds
	for _, set := range sets {
		for _, r := range set {
			starts = append(starts, r.lo, min(r.hi+1, unicode.MaxRune))
		}
	}
	slices.Sort(starts)
	seen, membership := map[string]bool{}, make([]byte, len(sets))
	for _, c := range slices.Compact(starts) {
		for i, set := range sets {
			if membership[i] = 0; set.has(c) {
				membership[i] = 1
			}
		}
		if utf8.ValidRune(c) && !seen[string(membership)] {
			seen[string(membership)], chars = true, append(chars, c)
		}
	}
	return chars
}

// holdsForAll reports whether no text, behind any other, leads from the first state to one that is broken.
func holdsForAll(n *node, first state, read func(s state, next rune) (state, outcome)) bool {
	looksBack := contains(n, func(n *node) bool { return isAssertion(n) && n.Op != syntax.OpEndText })
	kindOf := func(c rune) rune {
		switch {
		case looksBack && (c == endOfText || c == '\n'):
			return c
		case looksBack && wordChars.has(c):
			return 'a'
		}
		return ' '
	}
	var queue []state
	seen := map[string]bool{}
	add := func(s state, previous rune) {
		s.previous = kindOf(previous)
		if key := s.key(); !seen[key] {
			seen[key], queue = true, append(queue, s)
		}
	}
	for _, previous := range []rune{endOfText, '\n', 'a', ' '} {
		add(first, previous)
	}
	chars := append(representatives(n), endOfText)
	for i := 0; i < len(queue); i++ {
		for _, c := range chars {
			after, result := read(queue[i], c)
			if result == broken || len(queue) > mostStates {
				return false
			}
			if result == undecided && c != endOfText {
				add(after, c)
			}
		}
	}
	return true
}

// isAtomic reports whether a matcher can keep the preferred match of item, and never go back to try another:
// if rest matches behind any match of item, it also matches behind the preferred one.
func isAtomic(item, rest *node) bool {
	if hasNoChoice(item) || cannotFail(rest) {
		return true
	}
	x, k := compile(item), compile(rest)
	first := state{lists: [4]threads{x.start(), x.start()}}
	return holdsForAll(concat(item, rest), first, func(s state, next rune) (state, outcome) {
		preferred, endsPreferred := x.advance(s.lists[0], s.previous, next, true)
		all, ends := x.advance(s.lists[1], s.previous, next, false)
		behindPreferred, behindAny := s.lists[2], s.lists[3]
		preferredFits, anyFits := s.flags[0], s.flags[1]
		if endsPreferred {
			behindPreferred, preferredFits = k.start(), false
		}
		if ends {
			behindAny = slices.Concat(behindAny, k.start())
		}
		behindPreferred, matched := k.advance(behindPreferred, s.previous, next, false)
		if preferredFits = preferredFits || matched; preferredFits {
			behindPreferred = nil
		}
		behindAny, matched = k.advance(behindAny, s.previous, next, false)
		if anyFits = anyFits || matched; anyFits {
			behindAny = nil
		}
		switch {
		case len(preferred) == 0 && preferredFits:
			return s, holds
		case len(preferred) == 0 && len(behindPreferred) == 0 && anyFits:
			return s, broken
		case len(all) == 0 && !anyFits && slices.Equal(behindPreferred, behindAny):
			return s, holds
		}
		return state{lists: [4]threads{preferred, all, behindPreferred, behindAny}, flags: [2]bool{preferredFits, anyFits}}, undecided
	})
}

// prefersLongest reports whether the preferred match is always the longest, so that Regexp.Longest changes nothing.
func prefersLongest(n *node) bool {
	x := compile(n)
	return holdsForAll(n, state{lists: [4]threads{x.start(), x.start()}}, func(s state, next rune) (state, outcome) {
		preferred, endsPreferred := x.advance(s.lists[0], s.previous, next, true)
		all, ends := x.advance(s.lists[1], s.previous, next, false)
		otherIsLonger := !endsPreferred && (ends || s.flags[0])
		if len(preferred) == 0 && otherIsLonger {
			return s, broken
		}
		return state{lists: [4]threads{preferred, all}, flags: [2]bool{otherIsLonger}}, undecided
	})
}

// includes reports whether whole matches every text that part matches, from its start to its end.
func includes(whole, part *node) bool {
	w, p := compile(whole), compile(part)
	return holdsForAll(concat(whole, part), state{lists: [4]threads{w.start(), p.start()}}, func(s state, next rune) (state, outcome) {
		inWhole, wholeEnds := w.advance(s.lists[0], s.previous, next, false)
		inPart, partEnds := p.advance(s.lists[1], s.previous, next, false)
		switch {
		case partEnds && !wholeEnds:
			return s, broken
		case len(inPart) == 0:
			return s, holds
		}
		return state{lists: [4]threads{inWhole, inPart}}, undecided
	})
}
