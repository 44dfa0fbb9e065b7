package patterns

import (
	"iter"
	"regexp/syntax"
	"slices"
	"strings"
)

// This file makes a pattern simpler by leaving out the matches that seem rare. Whatever the simpler pattern
// matches, the original does too.

// plainChars are those of which ordinary names, numbers and addresses are made.
var plainChars = alnum.union(setOf(' ', ' ', '(', ')', '+', '/', ':', ':', '@', '@', '_', '_'))

// everydayTexts are of the kinds that programs check with long patterns. whet does not see the texts of a workload, so
// it makes a pattern simpler in the way that keeps most of these. They decide nothing about what is safe.
var everydayTexts = []string{
	"ann", "Ann Lee", "order_id", "red-wine", "userName2", "42", "-17", "3.25", "1,250.00", "80%", "12px", "1.5h",
	"ann@example.com", "ann.lee2@mail.example.org", "example.com", "api.example.com", "example.com:8080", "192.168.0.12",
	"https://example.com", "https://www.example.com/a/b?c=1", "http://api.example.org/v2/12", "/usr/local/bin", "docs/index.html", `C:\Users\ann`,
	"1.2.3", "0.12.0", "3.0.1-rc1", "v2.10.0", "1.4.0-beta.2", ">= 1.2", "2024-03-15", "2024-03-15T10:30:00Z", "15/03/2024", "10:30", "10:30:45",
	"+1 415 555 0134", "(415) 555-0134", "+442079460958", "4111111111111111", "#1a2b3c", "en-US", "text/html",
	"0b5c9e2a-41d7-4f63-9a88-7c1e5d3f20b4", "aGVsbG8gd29ybGQh", "aGVsbG8=", "key=value", "library/redis:7.2",
}

// shortcut returns the scanner for a part of a pattern that accepts most everyday texts, or nil if none is short.
func (p *problem) shortcut(tree *node) (best *Matcher) {
	needsGroups := p.method.result != yesOrNo
	if needsGroups && (p.method.result != firstMatch || !coversText(tree)) {
		return nil
	}
	wanted := slices.DeleteFunc(slices.Clone(everydayTexts), func(text string) bool { return !p.regexp.MatchString(text) })
	mostAccepted := -1
	for m, part := range p.simplerScanners(tree, wanted) {
		// A larger part also accepts more of the texts that are not listed, which is worth some lines but not many.
		accepted := m.countAccepted(wanted)
		if accepted < mostAccepted || !m.isShort() {
			continue
		}
		if accepted == mostAccepted && (best.Lines <= fewLines || best.Lines <= m.Lines) {
			continue
		}
		if needsGroups && !haveSameGroups(tree, part) || !m.agrees() {
			continue
		}
		best, mostAccepted = m, accepted
		if accepted == len(wanted) && m.Lines <= fewLines {
			break
		}
	}
	return best
}

// simplerScanners yields the scanners of ever smaller parts of a pattern, with those parts.
func (p *problem) simplerScanners(tree *node, wanted []string) iter.Seq2[*Matcher, *node] {
	const mostParts = 40
	plain := plainChars
	for _, c := range strings.Join(wanted, "") {
		plain = plain.union(setOf(c, c))
	}
	return func(yield func(*Matcher, *node) bool) {
		part := withWords(plainPart(tree, plain), wanted)
		for i := 0; i < mostParts && part != nil && matchesWithin(part, ascii); i++ {
			count := func(n *node) int { return countMatches(n, wanted) }
			if m := p.scanner(Shortcut, part); m != nil {
				if !yield(m, part) {
					return
				}
				// Steps miss what their pattern matches where a loop takes too much, as in (a+-?)*a+.
				count = func(n *node) int { return p.scanner(Shortcut, n).countAccepted(wanted) }
			}
			part = withoutOneOption(part, count, len(wanted))
		}
	}
}

// countAccepted returns in how many of some texts the steps find a match. A nil matcher finds none.
func (m *Matcher) countAccepted(texts []string) (n int) {
	for _, text := range texts {
		if m != nil && m.find(&trial{text: text, seen: map[event]bool{}}) != nil {
			n++
		}
	}
	return n
}

// plainPart keeps the ASCII of each class, and the options that plain characters can match.
func plainPart(n *node, plain charset) *node {
	if isOneLine(n) {
		return n
	}
	var subs []*node
	for _, sub := range n.Sub {
		subs = append(subs, plainPart(sub, plain))
	}
	isRare := func(option *node) bool { return !matchesWithin(option, plain) }
	switch n.Op {
	case syntax.OpCharClass:
		set := setOf(n.Rune...)
		// Without the control characters, the test for a class such as \S is one range.
		if part := set.intersect(printable); len(part) > 0 && !set.within(ascii) && !ascii.within(set) {
			return class(part)
		}
		return class(set.intersect(ascii))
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
		return alternate(subs...)
	}
	return n
}

// isOneLine reports whether n is a list of texts, whose code gets no shorter with fewer of them.
func isOneLine(n *node) bool {
	texts, _ := textsOf(n)
	return texts != nil
}

// withWords puts a word, or words with dots or dashes between them, in the place of each choice that allows all of those,
// unless that loses many of the texts.
func withWords(tree *node, texts []string) *node {
	const leastKept = 0.8
	enough := leastKept * float64(countMatches(tree, texts))
	var visit func(n *node)
	visit = func(n *node) {
		if isOneLine(n) {
			return
		}
		if n.Op == syntax.OpAlternate && !contains(n, isMark) {
			for _, simple := range []*node{runWithin(n), wordsWithin(n)} {
				if simple != nil && float64(countMatches(replaced(tree, n, simple), texts)) >= enough {
					tree = replaced(tree, n, simple)
					return
				}
			}
		}
		for _, sub := range n.Sub {
			visit(sub)
		}
	}
	visit(tree)
	return tree
}

// wordsWithin returns a pattern for names such as those of hosts, if some choices allow all of them. Otherwise it returns nil.
func wordsWithin(n *node) *node {
	chars := alnum.intersect(allChars(n))
	if len(chars) == 0 {
		return nil
	}
	for _, between := range []charset{setOf('-', '.'), setOf('.', '.')} {
		for shortest := 1; shortest <= 2; shortest++ {
			word := repeat(class(chars), shortest, unbounded, 0)
			if words := concat(word, repeat(concat(class(between), word), 0, unbounded, 0)); includes(n, words) {
				return words
			}
		}
	}
	return nil
}

// replaced copies only the nodes above the old one, so that the others can still be found.
func replaced(n, old, other *node) *node {
	if n == old {
		return other
	}
	for i, sub := range n.Sub {
		if changed := replaced(sub, old, other); changed != sub {
			above := *n
			above.Sub = slices.Replace(slices.Clone(n.Sub), i, i+1, changed)
			if n.Op == syntax.OpConcat {
				return concat(above.Sub...)
			}
			return &above
		}
	}
	return n
}

// runWithin returns a run of characters that choices such as a|a[a-]*a allow at any length, or nil.
func runWithin(n *node) *node {
	if contains(n, isMark) {
		return nil
	}
	for _, set := range []charset{allChars(n), firstChars(n), alnum, letters, digits} {
		if run := repeat(class(set), 1, unbounded, 0); len(set) > 0 && includes(n, run) {
			return run
		}
	}
	return nil
}

// withoutOneOption drops an alternative or an optional group, or returns nil if there is none. It takes the largest of
// those that leave the highest count, which cannot be above all.
func withoutOneOption(n *node, count func(*node) int, all int) (best *node) {
	highest := -1
	for _, option := range optionsIn(n) {
		rest := without(n, option)
		if left := count(rest); left > highest {
			best, highest = rest, left
		}
		if highest == all {
			break
		}
	}
	return best
}

// optionsIn returns the alternatives and the optional groups of a pattern, largest first. An option goes before one that
// holds it, if it makes up most of that.
func optionsIn(n *node) (options []*node) {
	size := func(n *node) int { return len(charSets(n)) }
	rank := map[*node]int{}
	var visit func(n, around *node)
	visit = func(n, around *node) {
		if isOneLine(n) {
			return
		}
		for _, sub := range n.Sub {
			if n.Op != syntax.OpAlternate && (n.Op != syntax.OpRepeat || n.Min > 0 || isRun(n)) {
				visit(sub, around)
				continue
			}
			options, rank[sub] = append(options, sub), size(sub)
			if around != nil && n.Op == syntax.OpRepeat && 2*size(sub) > size(around) {
				rank[sub] = rank[around] + 1
			}
			visit(sub, sub)
		}
	}
	visit(n, nil)
	slices.SortStableFunc(options, func(a, b *node) int { return rank[b] - rank[a] })
	return options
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
