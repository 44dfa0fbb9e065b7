package patterns

import (
	"regexp/syntax"
	"slices"
)

// Package regexp takes time in proportion to the text, and users rely on that for text from strangers. Steps can
// take longer, where a search or a retry makes a later run read the same characters again and again. This file
// bounds the power of the text's length to which their time can grow.

// longestText is, for each power, the longest text that steps may be given. Longer text goes to the regexp. At
// these lengths the worst text takes some tens of thousands of reads.
var longestText = map[int]int{2: 256, 3: 64}

// mostAttempts is how many attempts a search may make in longer text, if each takes linear time.
const mostAttempts = 50

// mostTries bounds how often the retries of bounded runs may together repeat a step.
const mostTries = 1000

// A repeater tries all that follows it at many positions.
type repeater struct {
	set     charset // what lies between those positions
	power   int
	between []*node // the steps since
}

// power returns 0 if the steps read a bounded amount, 1 if they are linear, and so on. The run skipped is one
// that the search does not read twice. With ends, the attempt has matched once the steps have.
func power(steps []*step, repeaters []repeater, skipped *step, ends bool) (most int) {
	repeaters = slices.Clone(repeaters)
	for i, s := range steps {
		isLast := ends && s.kind != retryStep && cannotFail(nodeOf(steps[i+1:]))
		total := 0
		switch {
		case s.kind == choiceStep || s.kind == loopStep && s.most == 1:
			for _, body := range s.bodies {
				total = max(total, power(body, repeaters, nil, isLast))
			}
		case s == skipped || s.kind == runStep && isLast:
			total = ownPower(s)
		default:
			total = repeatedPower(s, repeaters)
		}
		most = max(most, total)
		for j, r := range repeaters {
			repeaters[j].between = append(slices.Clip(r.between), s.node)
		}
		if s.kind == retryStep {
			if s.most == unbounded {
				repeaters = append(repeaters, repeater{set: s.set, power: total})
			}
			most = max(most, power(s.bodies[0], repeaters, nil, ends))
		}
	}
	return most
}

// repeatedPower adds to a step's own power that of a repeater which can make it read the same characters again.
// That takes a text on which the repeater moves on, the steps between them match, and the step reads on.
func repeatedPower(s *step, repeaters []repeater) int {
	own, repeats := ownPower(s), 0
	for _, r := range repeaters {
		if both := r.set.intersect(unboundedChars(s.node)); len(both) > 0 && matchesWithin(concat(r.between...), both) {
			repeats = max(repeats, r.power)
		}
	}
	return own + repeats
}

func ownPower(s *step) (most int) {
	if s.kind == loopStep {
		most = power(s.bodies[0], nil, nil, false)
	}
	switch {
	case s.most != unbounded:
		return most
	case s.kind == loopStep && givesBack(s.bodies[0], false) && matchesWithin(s.node.Sub[0], unboundedChars(s.node.Sub[0])):
		return most + 1
	}
	return max(most, 1)
}

// givesBack reports whether steps that succeed may have read far beyond their match. They are optional if
// something else is tried when they fail.
func givesBack(steps []*step, optional bool) bool {
	for i, s := range steps {
		readsFar := len(unboundedChars(s.node)) > 0
		mayFailLater := s.kind == retryStep || s.kind == loopStep && s.least > 1 || !cannotFail(nodeOf(steps[i+1:]))
		switch {
		case readsFar && (s.kind == retryStep || optional && mayFailLater):
			return true
		case slices.ContainsFunc(s.bodies, func(body []*step) bool { return givesBack(body, true) }):
			return true
		}
	}
	return false
}

// unboundedChars returns the characters of which n can read any number.
func unboundedChars(n *node) (set charset) {
	if n.Op == syntax.OpRepeat && n.Max == unbounded {
		return allChars(n)
	}
	for _, sub := range n.Sub {
		set = set.union(unboundedChars(sub))
	}
	return set
}

// tries returns how often the retries of bounded runs can repeat one step.
func tries(steps []*step) int {
	most := 1
	for _, s := range steps {
		for _, body := range s.bodies {
			n := tries(body)
			if s.kind == retryStep && s.most != unbounded {
				n *= s.most - s.least + 1
			}
			most = max(most, min(n, mostTries+1))
		}
	}
	return most
}

// skippable returns a run near the start that lets a search leap: when an attempt fails, so would each that
// reaches the same run at a later character of it. The search may go on at back bytes before the run's end.
func skippable(steps []*step) (run *step, back int) {
	chars, bytes, isText := 0, 0, true
	for i, s := range steps {
		switch {
		case (s.kind == runStep || s.kind == retryStep) && s.most == unbounded:
			switch {
			case s.kind == runStep && cannotFail(nodeOf(steps[i+1:])):
				return nil, 0
			case chars <= 1:
				return s, 0
			case isText:
				return s, bytes - 1
			}
			return nil, 0
		case s.kind == markStep || s.kind == assertStep:
		case s.kind == textStep && len(s.texts) == 1 && !s.fold:
			chars, bytes = chars+len([]rune(s.texts[0])), bytes+len(s.texts[0])
		case s.node.Op == syntax.OpCharClass:
			chars, isText = chars+1, false
		default:
			return nil, 0
		}
	}
	return nil, 0
}
