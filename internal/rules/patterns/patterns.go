// Package patterns writes Go functions that do what a method of a regexp does, for one constant pattern.
//
// A matcher is of one of three kinds:
//
//   - A scanner reads the text itself, with about one line for each part of the pattern.
//   - A filter looks for a text or a character that every match has, and calls the regexp only if that is there.
//   - A shortcut is a scanner for the simple texts among those that match. It calls the regexp for all others.
//     It can also find groups, if the pattern allows only one place for them in those texts (groups.go).
//
// For ^[-+]?\d+(\.\d+)?$, the scanner of MatchString is:
//
//	i := scanText(s, 0, "+", "-", "")
//	i = scanRun(s, i, isDigit, 1, -1)
//	j := scanText(s, i, ".")
//	j = scanRun(s, j, isDigit, 1, -1)
//	if j >= 0 {
//		i = j
//	}
//	return i == len(s)
//
// That code never gives back a digit to try the rest again, as a regexp may. It is right because no text could
// match in that way only, which automaton.go decides for each part. A part that does have to give back
// characters gets a loop (plan.go). If that can take more than linear time, long text goes to the regexp (cost.go).
// Before a matcher is offered, it is compared with the regexp on texts that are derived from the pattern
// (samples.go), and the most telling of those seed its fuzz test.
package patterns

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// Request is one use of a pattern.
type Request struct {
	Pattern string // as regexp.Compile takes it
	Method  string // such as FindStringIndex
	// Template is the argument of ReplaceAll or ReplaceAllString, if HasTemplate says that it is constant.
	Template    string
	HasTemplate bool
	// NoLimit is set if the method's limit on matches is a negative constant.
	NoLimit bool
	// MayBeLongest is set if other code could call Longest on the regexp.
	MayBeLongest bool
	// MostLines, if it is not 0, is the longest body that the gain would be worth.
	MostLines int
}

// Kind is the way in which a matcher saves the regexp's work.
type Kind int

// The package comment explains these.
const (
	Scanner Kind = iota
	Filter
	Shortcut
)

// Matcher is one way to do what a request asks.
type Matcher struct {
	Kind Kind
	// Lines is about the length of its function.
	Lines int

	*problem
	suffix string // sets its name apart from those of the request's other matchers
	// tree is what the steps match. It has no ^ at its start if it is anchored.
	tree     *node
	steps    []*step
	anchored bool
	// longest is the length up to which the steps can take any text, or 0 if they are linear.
	longest int
	// startsAt is the text at which each attempt starts, if one attempt takes only linear time.
	startsAt string
	// skipped and skipBack are as skippable returns them.
	skipped  *step
	skipBack int
	needs    requirement // of a filter
	seeds    []string
}

// problem is what all matchers of a request share.
type problem struct {
	Request
	regexp   *regexp.Regexp
	method   method
	tables   []table
	template []piece // if it refers to the match, or has another use of $
	samples  []string
}

const (
	// mostLines is the longest body that a maintainer is asked to read.
	mostLines = 100
	// fewLines is the longest for which no shorter kind of matcher is offered too.
	fewLines = 45
)

// Compile returns the matchers for a request, the most promising first. The error says why there is none.
func Compile(req Request) (matchers []*Matcher, err error) {
	p := &problem{Request: req}
	if p.regexp, err = regexp.Compile(req.Pattern); err != nil {
		return nil, errors.New("the pattern is not valid")
	}
	if p.method, err = parseMethod(req.Method); err != nil {
		return nil, err
	}
	if p.method.expands && req.HasTemplate && strings.Contains(req.Template, "$") {
		if p.template = parseTemplate(p.regexp, req.Template); p.template == nil {
			return nil, errors.New("the replacement cannot be taken apart")
		}
	}
	parsed, _ := syntax.Parse(req.Pattern, syntax.Perl) // it compiled
	tree := normalize(parsed, p.wants)
	p.samples = samplesOf(tree)
	if p.method.result == yesOrNo {
		tree = trimmed(tree)
	}

	offer := func(m *Matcher) bool {
		if m == nil || !m.isShort() || !m.agrees() {
			return false
		}
		matchers = append(matchers, m)
		return true
	}
	var knowsTables bool
	if p.tables, knowsTables = tablesIn(req.Pattern); knowsTables && p.mayScan(tree) && offer(p.scanner(Scanner, tree)) {
		if matchers[0].longest == 0 && matchers[0].Lines <= fewLines {
			return matchers, nil
		}
	} else if m := p.shortcut(tree); m != nil {
		matchers = append(matchers, m)
	}
	for _, needs := range requirements(tree) {
		offer(&Matcher{Kind: Filter, problem: p, needs: needs})
	}
	if len(matchers) == 0 {
		return nil, errors.New("code for the pattern would be long for what it saves, and no cheap test rules a text in or out")
	}
	// A long scanner has to be faster than a filter to be worth its lines.
	if first := matchers[0]; first.Kind == Scanner && first.Lines > fewLines && len(matchers) > 1 {
		matchers = append(matchers[1:], first)
	}
	for _, m := range matchers {
		switch {
		case m.Kind != Filter || len(matchers) == 1:
		case m.needs.texts != nil:
			m.suffix = "Filtered"
		default:
			m.suffix = "Prechecked"
		}
	}
	return matchers, nil
}

// MayRead reports whether the matcher can do better than the regexp on some text of this length.
func (m *Matcher) MayRead(length int) bool {
	return m.longest == 0 || length <= m.longest || m.startsAt != ""
}

// wants reports whether the result depends on a group.
func (p *problem) wants(group int) bool {
	return p.method.groups || slices.ContainsFunc(p.template, func(part piece) bool { return part.group == group })
}

func (p *problem) mayScan(tree *node) bool {
	// Split has rules of its own for an empty match.
	if p.method.result == splitText && mayBeEmpty(tree) {
		return false
	}
	return !p.MayBeLongest || p.method.result == yesOrNo || prefersLongest(tree)
}

// scanner returns nil if the steps would be too many, or too slow on some text.
func (p *problem) scanner(kind Kind, tree *node) *Matcher {
	m := &Matcher{Kind: kind, problem: p, tree: tree, anchored: isAnchored(tree)}
	if m.anchored {
		m.tree = withoutAnchor(tree)
	}
	if p.method.result == yesOrNo {
		m.tree = longestFirst(m.tree)
	}
	plan := &planner{mayMiss: kind == Shortcut}
	var ok bool
	if m.steps, ok = plan.sequence(m.tree); !ok || tries(m.steps) > mostTries {
		return nil
	}
	var search []repeater
	if !m.anchored {
		search = []repeater{{set: everything, power: 1}}
	}
	growth := power(m.steps, search, nil, true)
	if run, back := skippable(m.steps); run != nil && !m.anchored && (growth > 1 || run.kind == runStep && back == 0 && m.steps[0] == run) {
		m.skipped, m.skipBack, growth = run, back, power(m.steps, search, run, true)
	}
	if m.longest = longestText[growth]; growth > 1 && m.longest == 0 {
		return nil
	}
	if !m.anchored && power(m.steps, nil, nil, true) <= 1 {
		m.startsAt = fixedPrefix(m.tree)
	}
	return m
}

// withoutAnchor drops the ^ of a pattern that isAnchored.
func withoutAnchor(n *node) *node {
	switch n.Op {
	case syntax.OpBeginText:
		return concat()
	case syntax.OpAlternate:
		var choices []*node
		for _, choice := range n.Sub {
			choices = append(choices, withoutAnchor(choice))
		}
		return alternate(choices...)
	}
	items := slices.Clone(n.Sub)
	first := slices.IndexFunc(items, func(item *node) bool { return !isMark(item) })
	items[first] = withoutAnchor(items[first])
	return concat(items...)
}

func (m *Matcher) isShort() bool {
	w := &writer{Matcher: m, scope: discard{}}
	m.Lines = strings.Count(w.body(Site{}), "\n") + 1
	return !w.tooLong && m.Lines <= mostLines && (m.MostLines == 0 || m.Lines <= m.MostLines)
}

type discard struct{}

func (discard) Declare(name string, _ func(string) string) string { return name }
