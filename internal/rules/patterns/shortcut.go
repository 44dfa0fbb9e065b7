package patterns

import (
	"cmp"
	"iter"
	"regexp/syntax"
	"slices"
)

// This file makes a pattern simpler by leaving out the matches that seem rare. Whatever the simpler pattern
// matches, the original does too.

// plainChars are those of which ordinary names, numbers and addresses are made.
var plainChars = alnum.union(setOf(' ', ' ', '(', ')', '+', '/', ':', ':', '@', '@', '_', '_'))

// simplerParts yields ever smaller parts of a pattern.
func simplerParts(n *node) iter.Seq[*node] {
	const mostTried = 12
	return func(yield func(*node) bool) {
		part := plainPart(n)
		for i := 0; i < mostTried && part != nil && matchesWithin(part, ascii) && yield(part); i++ {
			part = withoutLargestOption(part)
		}
	}
}

// plainPart keeps the ASCII of each class, and the options that plain characters can match.
func plainPart(n *node) *node {
	if isOneLine(n) {
		return n
	}
	var subs []*node
	for _, sub := range n.Sub {
		subs = append(subs, plainPart(sub))
	}
	isRare := func(option *node) bool { return !matchesWithin(option, plainChars) }
	switch n.Op {
	case syntax.OpCharClass:
		return class(setOf(n.Rune...).intersect(ascii))
	case syntax.OpConcat:
		// The parser has made a|a[a-]*a into a(|[a-]*a).
		for i := 1; i < len(subs); i++ {
			if subs[i-1].Op == syntax.OpCharClass && subs[i].Max == 1 && len(unboundedChars(subs[i])) > 0 {
				if run := runWithin(concat(subs[i-1], subs[i])); run != nil {
					subs[i-1], subs[i] = concat(), run
				}
			}
		}
		return concat(subs...)
	case syntax.OpRepeat:
		if n.Min == 0 && isRare(subs[0]) && (!isRun(n) || len(allChars(subs[0])) == 0) {
			return concat()
		}
		return repeat(subs[0], n.Min, n.Max, n.Flags)
	case syntax.OpAlternate:
		if !every(subs, isRare) {
			subs = slices.DeleteFunc(subs, isRare)
		}
		if n = alternate(subs...); n.Op == syntax.OpAlternate {
			return cmp.Or(runWithin(n), n)
		}
	}
	return n
}

// isOneLine reports whether n is a list of texts, whose code gets no shorter with fewer of them.
func isOneLine(n *node) bool {
	texts, _ := textsOf(n)
	return texts != nil
}

// runWithin returns a run of characters that choices such as a|a[a-]*a allow at any length, or nil.
func runWithin(n *node) *node {
	for _, set := range []charset{allChars(n), firstChars(n), alnum, letters, digits} {
		if run := repeat(class(set), 1, unbounded, 0); len(set) > 0 && includes(n, run) {
			return run
		}
	}
	return nil
}

// withoutLargestOption drops the largest alternative or optional group, or returns nil if there is none.
// An option goes before one that holds it, if it makes up most of that.
func withoutLargestOption(n *node) *node {
	size := func(n *node) int { return len(charSets(n)) }
	var largest *node
	var visit func(n *node)
	visit = func(n *node) {
		if isOneLine(n) {
			return
		}
		for _, sub := range n.Sub {
			isOption := n.Op == syntax.OpAlternate || n.Op == syntax.OpRepeat && n.Min == 0 && !isRun(n)
			isMostOfLargest := largest != nil && 2*size(sub) > size(largest) && contains(largest, func(n *node) bool { return n == sub })
			if isOption && (largest == nil || size(sub) > size(largest) || isMostOfLargest && n.Op == syntax.OpRepeat) {
				largest = sub
			}
			visit(sub)
		}
	}
	if visit(n); largest == nil {
		return nil
	}
	return without(n, largest)
}

func without(n, option *node) *node {
	var subs []*node
	for _, sub := range n.Sub {
		if sub != option || n.Op == syntax.OpConcat || n.Op == syntax.OpRepeat && n.Min > 0 {
			subs = append(subs, without(sub, option))
		}
	}
	switch {
	case n.Op == syntax.OpAlternate:
		return alternate(subs...)
	case n.Op == syntax.OpRepeat && len(subs) > 0:
		return repeat(subs[0], n.Min, n.Max, n.Flags)
	case n.Op == syntax.OpRepeat || n.Op == syntax.OpConcat:
		return concat(subs...)
	}
	return n
}
