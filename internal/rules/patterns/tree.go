package patterns

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file answers questions about the syntax tree of a pattern.

// node is a tree as normalize leaves it. Every repetition is an OpRepeat, and every single character that is not
// fixed is an OpCharClass. The start and the end of a group are marks: empty matches whose Cap is their index in
// the result of FindSubmatchIndex.
type node = syntax.Regexp

const unbounded = -1

func concat(items ...*node) *node {
	var flat []*node
	for _, item := range items {
		flat = append(flat, itemsOf(item)...)
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return &node{Op: syntax.OpConcat, Sub: flat}
}

func itemsOf(n *node) []*node {
	if n.Op == syntax.OpConcat {
		return n.Sub
	}
	return []*node{n}
}

func class(set charset) *node {
	n := &node{Op: syntax.OpCharClass}
	for _, r := range set {
		n.Rune = append(n.Rune, r.lo, r.hi)
	}
	return n
}

func repeat(n *node, least, most int, flags syntax.Flags) *node {
	switch {
	case most == 0 || len(itemsOf(n)) == 0:
		return concat()
	case least == 1 && most == 1:
		return n
	}
	return &node{Op: syntax.OpRepeat, Sub: []*node{n}, Min: least, Max: most, Flags: flags & syntax.NonGreedy}
}

func alternate(choices ...*node) *node {
	if len(choices) == 1 {
		return choices[0]
	}
	isEmpty := func(n *node) bool { return len(itemsOf(n)) == 0 }
	if last := len(choices) - 1; isEmpty(choices[last]) {
		return repeat(alternate(choices[:last]...), 0, 1, 0)
	}
	if isEmpty(choices[0]) {
		return repeat(alternate(choices[1:]...), 0, 1, syntax.NonGreedy)
	}
	var all charset
	for _, choice := range choices {
		set, ok := oneChar(choice)
		if !ok {
			return &node{Op: syntax.OpAlternate, Sub: choices}
		}
		all = all.union(set)
	}
	return class(all)
}

// normalize copies a parsed pattern, with marks for the groups that are wanted.
func normalize(re *syntax.Regexp, wanted func(group int) bool) *node {
	var subs []*node
	for _, sub := range re.Sub {
		subs = append(subs, normalize(sub, wanted))
	}
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpConcat:
		return concat(subs...)
	case syntax.OpNoMatch:
		return class(nil)
	case syntax.OpAnyChar:
		return class(everything)
	case syntax.OpAnyCharNotNL:
		return class(newline.complement())
	case syntax.OpLiteral:
		// U+FFFD matches any invalid byte too, so a text that holds it cannot be compared byte by byte.
		if !strings.ContainsRune(string(re.Rune), utf8.RuneError) {
			return re
		}
		for i := range re.Rune {
			subs = append(subs, class(charAt(re, i)))
		}
		return concat(subs...)
	case syntax.OpCapture:
		if !wanted(re.Cap) {
			return subs[0]
		}
		return concat(&node{Op: syntax.OpEmptyMatch, Cap: 2 * re.Cap}, subs[0], &node{Op: syntax.OpEmptyMatch, Cap: 2*re.Cap + 1})
	case syntax.OpAlternate:
		return alternate(subs...)
	case syntax.OpStar:
		return repeat(subs[0], 0, unbounded, re.Flags)
	case syntax.OpPlus:
		return repeat(subs[0], 1, unbounded, re.Flags)
	case syntax.OpQuest:
		return repeat(subs[0], 0, 1, re.Flags)
	case syntax.OpRepeat:
		return repeat(subs[0], re.Min, re.Max, re.Flags)
	}
	return re
}

// trimmed returns a shorter pattern that matches somewhere in the same texts. A repetition at either end need
// match only its least count.
func trimmed(n *node) *node {
	if n.Op == syntax.OpAlternate {
		var choices []*node
		for _, choice := range n.Sub {
			choices = append(choices, trimmed(choice))
		}
		return alternate(choices...)
	}
	items := slices.Clone(itemsOf(n))
	for _, i := range []int{0, len(items) - 1} {
		if len(items) > 0 && items[i].Op == syntax.OpRepeat && items[i].Min != items[i].Max {
			items[i] = repeat(items[i].Sub[0], items[i].Min, items[i].Min, 0)
			return trimmed(concat(items...))
		}
	}
	return n
}

func isMark(n *node) bool { return n.Op == syntax.OpEmptyMatch }
func isLazy(n *node) bool { return n.Op == syntax.OpRepeat && n.Flags&syntax.NonGreedy != 0 }

func isAssertion(n *node) bool { return syntax.OpBeginLine <= n.Op && n.Op <= syntax.OpNoWordBoundary }

func contains(n *node, match func(*node) bool) bool {
	return match(n) || slices.ContainsFunc(n.Sub, func(sub *node) bool { return contains(sub, match) })
}

func charAt(literal *node, i int) charset {
	if literal.Flags&syntax.FoldCase != 0 {
		return anyCase(literal.Rune[i])
	}
	return setOf(literal.Rune[i], literal.Rune[i])
}

// oneChar returns what n matches, if that is always one character.
func oneChar(n *node) (charset, bool) {
	if n.Op == syntax.OpLiteral && len(n.Rune) == 1 {
		return charAt(n, 0), true
	}
	if n.Op == syntax.OpCharClass {
		return setOf(n.Rune...), true
	}
	return nil, false
}

// charSets returns the set of each character position in the tree.
func charSets(n *node) (sets []charset) {
	if n.Op == syntax.OpCharClass {
		return []charset{setOf(n.Rune...)}
	}
	for i := range n.Rune {
		sets = append(sets, charAt(n, i))
	}
	for _, sub := range n.Sub {
		sets = append(sets, charSets(sub)...)
	}
	return sets
}

// allChars returns every character that can be part of a match.
func allChars(n *node) charset { return slices.Concat(charSets(n)...).union(nil) }

// matchesWithin reports whether n may match a text that has only these characters. Assertions count as met.
func matchesWithin(n *node, set charset) bool {
	fits := func(sub *node) bool { return matchesWithin(sub, set) }
	switch n.Op {
	case syntax.OpAlternate:
		return slices.ContainsFunc(n.Sub, fits)
	case syntax.OpRepeat:
		return n.Min == 0 || fits(n.Sub[0])
	case syntax.OpConcat:
		return every(n.Sub, fits)
	}
	return every(charSets(n), func(chars charset) bool { return len(set) > 0 && len(chars.intersect(set)) > 0 })
}

func every[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(x T) bool { return !holds(x) })
}

func mayBeEmpty(n *node) bool { return matchesWithin(n, nil) }

// mayBeEmptyBeforeEnd reports whether n may match without reading a character, where the text has another.
func mayBeEmptyBeforeEnd(n *node) bool {
	switch n.Op {
	case syntax.OpAlternate:
		return slices.ContainsFunc(n.Sub, mayBeEmptyBeforeEnd)
	case syntax.OpConcat:
		return every(n.Sub, mayBeEmptyBeforeEnd)
	}
	return n.Op != syntax.OpEndText && mayBeEmpty(n)
}

// cannotFail reports whether n matches at every position of every text.
func cannotFail(n *node) bool {
	switch n.Op {
	case syntax.OpAlternate:
		return slices.ContainsFunc(n.Sub, cannotFail)
	case syntax.OpRepeat:
		return n.Min == 0 || cannotFail(n.Sub[0])
	case syntax.OpConcat:
		return every(n.Sub, cannotFail)
	}
	return isMark(n)
}

// hasNoChoice reports whether n can match in only one way, whatever the text.
func hasNoChoice(n *node) bool {
	return !contains(n, func(n *node) bool { return n.Op == syntax.OpAlternate || n.Op == syntax.OpRepeat && n.Min != n.Max })
}

// firstChars returns the characters with which a match can start.
func firstChars(n *node) (set charset) {
	if n.Op == syntax.OpLiteral || n.Op == syntax.OpCharClass {
		return charSets(n)[0]
	}
	for _, sub := range n.Sub {
		set = set.union(firstChars(sub))
		if n.Op == syntax.OpConcat && !mayBeEmpty(sub) {
			break
		}
	}
	return set
}

// isAnchored reports whether every match starts at the start of the text.
func isAnchored(n *node) bool {
	switch n.Op {
	case syntax.OpAlternate:
		return every(n.Sub, isAnchored)
	case syntax.OpConcat:
		i := slices.IndexFunc(n.Sub, func(sub *node) bool { return !isMark(sub) })
		return i >= 0 && isAnchored(n.Sub[i])
	}
	return n.Op == syntax.OpBeginText
}

// fixedPrefix returns the text with which every match starts.
func fixedPrefix(n *node) (prefix string) {
	for _, item := range itemsOf(n) {
		if isMark(item) || isAssertion(item) {
			continue
		}
		texts := fixedTexts(item, false)
		if len(texts) != 1 {
			if item.Op == syntax.OpRepeat && item.Min > 0 {
				prefix += fixedPrefix(item.Sub[0])
			}
			break
		}
		prefix += texts[0]
	}
	return prefix
}

const (
	mostTexts = 100 // in one list
	// mostListed is the largest class that is written as a list of its characters.
	mostListed = 4
)

// fixedTexts lists all that n matches, in the order of preference, if the list is not much longer than the pattern.
// With fold, each text stands for itself in any case.
func fixedTexts(n *node, fold bool) (texts []string) {
	switch n.Op {
	case syntax.OpCharClass:
		return listed(setOf(n.Rune...), fold)
	case syntax.OpLiteral:
		text := ""
		for i := range n.Rune {
			one := listed(charAt(n, i), fold)
			if len(one) != 1 {
				return nil
			}
			text += one[0]
		}
		return []string{text}
	case syntax.OpRepeat:
		if texts = fixedTexts(n.Sub[0], fold); texts == nil || n.Max != 1 {
			return nil
		}
		if isLazy(n) {
			return slices.Insert(texts, 0, "")
		}
		return append(texts, "")
	case syntax.OpAlternate:
		for _, sub := range n.Sub {
			more := fixedTexts(sub, fold)
			if more == nil || len(texts)+len(more) > mostTexts {
				return nil
			}
			texts = append(texts, more...)
		}
	case syntax.OpConcat:
		texts = []string{""}
		for _, sub := range n.Sub {
			tails := fixedTexts(sub, fold)
			if tails == nil || len(texts)*len(tails) > len(texts)+len(tails)+2 {
				return nil
			}
			var longer []string
			for _, head := range texts {
				for _, tail := range tails {
					longer = append(longer, head+tail)
				}
			}
			texts = longer
		}
	}
	return texts
}

// listed is fixedTexts for one character.
func listed(set charset, fold bool) (texts []string) {
	var covered charset
	for _, c := range slices.Backward(set.members(3 * mostListed)) {
		if c == utf8.RuneError || !utf8.ValidRune(c) {
			return nil
		}
		if covered.has(c) {
			continue
		}
		if fold {
			cases := anyCase(c)
			if !cases.within(set) {
				return nil
			}
			covered, c = covered.union(cases), cases[0].lo
			if cases.has(unicode.ToLower(c)) {
				c = unicode.ToLower(c)
			}
		}
		texts = append(texts, string(c))
	}
	if len(texts) > mostListed {
		return nil
	}
	slices.Sort(texts)
	return texts
}
