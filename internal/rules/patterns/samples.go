package patterns

import (
	"cmp"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file compares a matcher with its regexp, by following its steps on texts that are derived from the pattern.

// oddTexts are what a careless matcher gets wrong: a line's end, invalid UTF-8, and a character of several bytes.
var oddTexts = []string{"\n", "\xff", "é", "\u212a", "\u017f", " ", "a", "0"}

// samplesOf returns matches of a pattern, and texts that are nearly matches, shortest first. They are the same each time.
func samplesOf(n *node) []string {
	const rounds = 60
	random := rand.New(rand.NewPCG(1, 2))
	others := slices.Clone(oddTexts)
	for _, c := range representatives(n) {
		others = append(others, string(c))
	}
	samples := []string{""}
	for range rounds {
		text, second := sample(random, n), sample(random, n)
		other, cut := others[random.IntN(len(others))], random.IntN(len(text)+1)
		head, tail := text[:cut], text[cut:]
		behind := tail[min(1, len(tail)):]
		samples = append(samples, text, head, head+behind, head+other+tail, head+other+behind, text+other, other+text, head+text, text+second, text+" "+second)
	}
	slices.SortFunc(samples, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return slices.Compact(samples)
}

// sample returns a text that n matches, unless an assertion fails.
func sample(random *rand.Rand, n *node) string {
	var text strings.Builder
	switch n.Op {
	case syntax.OpAlternate:
		return sample(random, n.Sub[random.IntN(len(n.Sub))])
	case syntax.OpConcat:
		for _, sub := range n.Sub {
			text.WriteString(sample(random, sub))
		}
	case syntax.OpRepeat:
		count := n.Min + random.IntN(3)
		if n.Max != unbounded && (count > n.Max || isRun(n) && random.IntN(8) == 0) {
			count = n.Max
		}
		for range count {
			text.WriteString(sample(random, n.Sub[0]))
		}
	default:
		for _, set := range charSets(n) {
			// Most characters are ones that a reader of the seeds can read.
			if readable := set.intersect(plainChars); len(readable) > 0 && random.IntN(8) > 0 {
				set = readable
			}
			if len(set) > 0 {
				r := set[random.IntN(len(set))]
				text.WriteRune(r.lo + random.Int32N(min(r.hi-r.lo+1, 26)))
			}
		}
	}
	return text.String()
}

// A trial follows steps on one text, as their code would.
type trial struct {
	text   string
	groups []int
	// seen has each thing that a step has done, on this text or an earlier one.
	seen map[event]bool
}

type event struct {
	step    *step
	outcome int
}

func (t *trial) sequence(steps []*step, at int) int {
	for _, s := range steps {
		if at < 0 {
			break
		}
		from := at
		at = t.step(s, at)
		t.seen[event{s, cmp.Compare(at, from)}] = true
	}
	return at
}

// attempt is sequence for steps that must leave the groups as they were if they fail.
func (t *trial) attempt(steps []*step, at int) int {
	before := slices.Clone(t.groups)
	if at = t.sequence(steps, at); at < 0 {
		t.groups = before
	}
	return at
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

func (t *trial) step(s *step, at int) int {
	switch s.kind {
	case markStep:
		t.groups[s.node.Cap] = at
		return at
	case assertStep:
		previous, next := rune(endOfText), rune(endOfText)
		if at > 0 {
			previous = rune(t.text[at-1])
		}
		if at < len(t.text) {
			next = rune(t.text[at])
		}
		if syntax.EmptyOpContext(previous, next)&assertions[s.node.Op] != 0 {
			return at
		}
	case textStep:
		for _, text := range s.texts {
			ends := t.ends(at, everything, utf8.RuneCountInString(text))
			if there := t.text[at:ends[len(ends)-1]]; there == text || s.fold && strings.EqualFold(there, text) {
				return at + len(there)
			}
		}
	case runStep:
		if ends := t.ends(at, s.set, s.most); len(ends) > s.least {
			return ends[len(ends)-1]
		}
	case choiceStep:
		for _, body := range s.bodies {
			if end := t.attempt(body, at); end >= 0 {
				return end
			}
		}
	case loopStep:
		return t.loop(s, at)
	case retryStep:
		return t.retry(s, at)
	}
	return -1
}

// ends returns the position behind 0, 1, 2 and up to most characters of a set.
func (t *trial) ends(at int, set charset, most int) []int {
	ends := []int{at}
	for at < len(t.text) && len(ends)-1 != most {
		c, size := utf8.DecodeRuneInString(t.text[at:])
		if !set.has(c) {
			break
		}
		at += size
		ends = append(ends, at)
	}
	return ends
}

func (t *trial) loop(s *step, at int) int {
	for turns := 0; turns != s.most; turns++ {
		end := t.attempt(s.bodies[0], at)
		if end < 0 && turns < s.least {
			return -1
		}
		if end < 0 {
			break
		}
		at = end
	}
	return at
}

func (t *trial) retry(s *step, at int) int {
	ends := t.ends(at, s.set, s.most)
	if ends = ends[min(s.least, len(ends)):]; !isLazy(s.node) {
		slices.Reverse(ends)
	}
	for i, from := range ends {
		if end := t.attempt(s.bodies[0], from); end >= 0 {
			t.seen[event{s, 2 + min(i, 1)}] = true
			return end
		}
	}
	return -1
}

// find returns the first match of the steps as FindStringSubmatchIndex would, with only the groups that are wanted.
func (m *Matcher) find(t *trial) []int {
	t.groups = slices.Repeat([]int{-1}, 2*m.regexp.NumSubexp()+2)
	for _, start := range t.ends(0, everything, unbounded) {
		if end := t.attempt(m.steps, start); end >= 0 {
			t.groups[0], t.groups[1] = start, end
			return t.groups
		}
		if m.anchored {
			break
		}
	}
	return nil
}

// agrees compares the matcher with the regexp on the samples, and keeps as seeds those that do something new.
func (m *Matcher) agrees() bool {
	const longestSample = 200
	seen, saves := map[event]bool{}, false
	for _, text := range m.samples {
		if len(text) > longestSample && saves {
			break
		}
		want, before := m.regexp.FindStringSubmatchIndex(text), len(seen)
		var got []int
		if m.Kind != Filter {
			got = m.find(&trial{text: text, seen: seen})
		}
		for i := 2; i < len(want); i++ {
			if !m.wants(i / 2) {
				want[i] = -1
			}
		}
		switch {
		case m.Kind == Filter && m.needs.isMet(text), m.Kind == Shortcut && got == nil:
			// The regexp is asked.
		case (got == nil) != (want == nil), m.method.result != yesOrNo && !slices.Equal(got, want):
			return false
		default:
			saves = true
		}
		// These stand for what the function does around the steps.
		for i, happens := range []bool{
			want == nil, want != nil, want != nil && want[0] > 0, want != nil && want[1] < len(text), want != nil && got == nil,
			want == nil && m.needs.isMet(text), !utf8.ValidString(text), want != nil && len(text) > utf8.RuneCountInString(text),
			len(m.regexp.FindAllStringIndex(text, 2)) == 2,
		} {
			if happens {
				seen[event{outcome: i}] = true
			}
		}
		if len(seen) > before {
			m.seeds = append(m.seeds, text)
		}
	}
	return saves
}
