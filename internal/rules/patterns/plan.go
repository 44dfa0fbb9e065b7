package patterns

import (
	"cmp"
	"regexp/syntax"
	"slices"
)

// This file turns a pattern into steps. A step takes a position in the text, and gives the position behind its
// preferred match, or fails. No later step can ask it for another match.

type stepKind int

const (
	markStep   stepKind = iota // notes where a group starts or ends
	assertStep                 // such as $ or \b
	textStep                   // the first of some texts that is there
	runStep                    // as many characters of one set as there are
	choiceStep                 // the first body that matches
	loopStep                   // its body, as often as that matches
	retryStep                  // a run, at one length after another, until the body matches behind it
)

type step struct {
	kind        stepKind
	node        *node // for a retry, only the run
	texts       []string
	fold        bool
	set         charset
	least, most int
	bodies      [][]*step
}

// mostSteps is the longest pattern that is still short to write out.
const mostSteps = 48

type planner struct {
	// mayMiss is set if the steps may fail where the pattern matches.
	mayMiss bool
	count   int
}

// sequence plans the preferred match of n.
func (p *planner) sequence(n *node) (steps []*step, ok bool) {
	items := itemsOf(n)
	for i, item := range items {
		if p.count++; p.count > mostSteps {
			return nil, false
		}
		rest := concat(items[i+1:]...)
		if isLazy(item) && excludes(item.Sub[0], rest) {
			item = repeat(item.Sub[0], item.Min, item.Max, 0)
		}
		if !isAtomic(item, rest) && (!p.mayMiss || item.Op == syntax.OpAlternate || item.Max == 1 || isRun(item)) {
			last, ok := p.withRest(item, rest)
			return append(steps, last), ok
		}
		next, ok := p.single(item)
		if !ok {
			return nil, false
		}
		steps = append(steps, next...)
	}
	return steps, true
}

// excludes reports whether the next character allows only one of two things: a turn of a loop, or what follows the loop.
// It then does not matter which the loop prefers.
func excludes(turn, rest *node) bool {
	return !mayBeEmpty(turn) && !mayBeEmptyBeforeEnd(rest) && len(firstChars(turn).intersect(firstChars(rest))) == 0
}

func isRun(n *node) bool {
	if n.Op != syntax.OpRepeat {
		return false
	}
	_, ok := oneChar(n.Sub[0])
	return ok
}

// longestFirst returns a pattern that matches the same texts, and prefers long matches where those need no retry.
func longestFirst(n *node) *node {
	texts, fold := textsOf(n)
	if n.Op != syntax.OpAlternate || !hidesLaterText(texts) {
		changed := *n
		changed.Sub = slices.Clone(n.Sub)
		for i, sub := range slices.Backward(n.Sub) {
			changed.Sub[i] = longestFirst(sub)
			if n.Op != syntax.OpConcat || !isLazy(sub) {
				continue
			}
			greedy := repeat(changed.Sub[i].Sub[0], sub.Min, sub.Max, 0)
			if !isRun(sub) || isAtomic(greedy, concat(changed.Sub[i+1:]...)) {
				changed.Sub[i] = greedy
			}
		}
		return &changed
	}
	byLength := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	sorted := &node{Op: syntax.OpAlternate}
	for _, text := range slices.SortedStableFunc(slices.Values(texts), byLength) {
		literal := &node{Op: syntax.OpLiteral, Rune: []rune(text)}
		if fold {
			literal = foldedLiteral(text)
		}
		if text == "" {
			literal = concat()
		}
		sorted.Sub = append(sorted.Sub, literal)
	}
	return sorted
}

// foldedLiteral keeps each letter in its first case, as the parser does.
func foldedLiteral(text string) *node {
	literal := &node{Op: syntax.OpLiteral, Flags: syntax.FoldCase}
	for _, c := range text {
		literal.Rune = append(literal.Rune, anyCase(c)[0].lo)
	}
	return literal
}

// hidesLaterText reports whether some text is the start of a later one.
func hidesLaterText(texts []string) bool {
	for i, text := range texts {
		if slices.ContainsFunc(texts[i+1:], func(later string) bool { return len(later) > len(text) && later[:len(text)] == text }) {
			return true
		}
	}
	return false
}

func textsOf(n *node) (texts []string, fold bool) {
	if texts = fixedTexts(n, false); texts != nil {
		return texts, false
	}
	return fixedTexts(n, true), true
}

// withRest plans an item whose match depends on what follows it, together with that.
func (p *planner) withRest(item, rest *node) (*step, bool) {
	choices := item.Sub
	switch {
	case isRun(item):
		set, _ := oneChar(item.Sub[0])
		body, ok := p.sequence(rest)
		return &step{kind: retryStep, node: item, set: set, least: item.Min, most: item.Max, bodies: [][]*step{body}}, ok
	case item.Op == syntax.OpAlternate:
	case item.Max == 1 && isLazy(item):
		choices = []*node{concat(), item.Sub[0]}
	case item.Max == 1:
		choices = []*node{item.Sub[0], concat()}
	default:
		return nil, false
	}
	whole := &node{Op: syntax.OpAlternate}
	for _, choice := range choices {
		whole.Sub = append(whole.Sub, concat(choice, rest))
	}
	return p.choice(whole)
}

func (p *planner) choice(n *node) (*step, bool) {
	s := &step{kind: choiceStep, node: n}
	for _, choice := range n.Sub {
		body, ok := p.sequence(choice)
		if !ok {
			return nil, false
		}
		s.bodies = append(s.bodies, body)
	}
	return s, true
}

// single plans the preferred match of one item, whatever follows.
func (p *planner) single(item *node) ([]*step, bool) {
	if isLazy(item) {
		return p.sequence(repeat(item.Sub[0], item.Min, item.Min, 0))
	}
	s := &step{node: item, least: item.Min, most: item.Max}
	s.texts, s.fold = textsOf(item)
	set, isOne := oneChar(item)
	switch {
	case isMark(item):
		s.kind = markStep
	case isAssertion(item):
		s.kind = assertStep
	case s.texts != nil:
		s.kind = textStep
	case isOne:
		s.kind, s.set, s.least, s.most = runStep, set, 1, 1
	case isRun(item):
		s.kind = runStep
		s.set, _ = oneChar(item.Sub[0])
	case item.Op == syntax.OpAlternate:
		s, ok := p.choice(item)
		return []*step{s}, ok
	case item.Op != syntax.OpRepeat || !p.turnsAreAtomic(item):
		return nil, false
	default:
		body, ok := p.sequence(item.Sub[0])
		s.kind, s.bodies = loopStep, [][]*step{body}
		return []*step{s}, ok
	}
	return []*step{s}, true
}

// turnsAreAtomic reports whether a loop can keep the preferred match of each turn.
func (p *planner) turnsAreAtomic(loop *node) bool {
	const mostRequired = 8
	body := loop.Sub[0]
	if loop.Max != 1 && mayBeEmpty(body) {
		return false // package regexp has rules of its own for a turn that reads nothing
	}
	if p.mayMiss || hasNoChoice(body) {
		return true
	}
	for required := 1; required < loop.Min; required++ {
		if required > mostRequired || !isAtomic(body, repeat(body, required, required, 0)) {
			return false
		}
	}
	return true
}

// nodeOf returns the pattern that some steps match.
func nodeOf(steps []*step) *node {
	var items []*node
	for _, s := range steps {
		if items = append(items, s.node); s.kind == retryStep {
			items = append(items, nodeOf(s.bodies[0]))
		}
	}
	return concat(items...)
}

// anyStep reports whether some step, at any depth, satisfies match.
func anyStep(steps []*step, match func(*step) bool) bool {
	return slices.ContainsFunc(steps, func(s *step) bool {
		return match(s) || slices.ContainsFunc(s.bodies, func(body []*step) bool { return anyStep(body, match) })
	})
}
