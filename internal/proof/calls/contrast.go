package calls

import (
	"cmp"
	"slices"

	"whet.example/whet/internal/proof/inside/wire"
)

// crash is the way to differ that is no aspect of a trace: the new code hangs or ends its process.
const crash = "crash"

// aspectOrder is the order in which a step is compared. What was asked of the outside comes first,
// since other answers explain any difference. How a call ends comes next, since it explains the rest.
var aspectOrder = []string{
	wire.Questions, wire.Queries, wire.Ending, wire.Locks, wire.Results, wire.Arguments, wire.Beyond, wire.Sent, wire.Output,
	wire.Files, wire.Changes, wire.Leaks, wire.Callbacks, wire.Variables, wire.Opaque, wire.State, wire.Later,
}

// spot is one aspect of one step.
type spot struct {
	step int
	name string
}

// contrast is how the two versions' traces of one script relate.
type contrast struct {
	// spot is the first difference that a caller could see. Its name is "" if there is none.
	spot
	// steps says of each step whether it was compared, and compared whether any was.
	steps    []bool
	compared bool
	// onlyOrder is set if the difference is in nothing but the order of elements or lines.
	onlyOrder bool
	// stateDiffers is set if private fields differ after some step.
	stateDiffers bool
	// asksLess is set if the new code leaves out a question that the old one put to a callback.
	asksLess bool
	// doubt is a difference of which whet cannot tell whether it matters.
	doubt string
	// replaced, if set, is where the new code asked the outside one thing in place of another, or
	// asked more and then had another outcome.
	replaced *spot
}

// The doubts that a contrast can have.
const (
	otherRequests = "the new code changes the outside by other statements or requests than the old, and whet cannot tell whether they do the same"
	otherPrivate  = "the private fields of a result differ, and its type has no method by which to tell whether that shows"
)

func aspectsOf(list []wire.Aspect) map[spot]wire.Aspect {
	aspects := make(map[spot]wire.Aspect, len(list))
	for _, a := range list {
		aspects[spot{a.Step, a.Name}] = a
	}
	return aspects
}

func sameAspect(a, b wire.Aspect) bool { return a.Step == b.Step && a.Name == b.Name && a.Sum == b.Sum }

// contrastTraces compares the traces of a script. If holdsState is set, private fields count as visible.
func contrastTraces(old, now *wire.Trace, holdsState bool) contrast {
	if old == nil || old.TooLong {
		return contrast{}
	}
	if now == nil || now.TooLong {
		// A nil dereference may have moved to a goroutine, where nothing recovers it.
		if slices.ContainsFunc(old.Aspects, func(a wire.Aspect) bool { return a.Name == wire.Ending && a.Loose }) {
			return contrast{}
		}
		return contrast{spot: spot{len(old.Reached) - 1, crash}}
	}
	if len(old.Unsupported)+len(now.Unsupported) > 0 {
		return contrast{}
	}
	return contrastAspects(old.Aspects, now.Aspects, len(old.Reached), holdsState)
}

// contrastCalls compares a real call. Its values were looked at while other code ran, so what was cut short says nothing.
func contrastCalls(old, now *wire.RealCall, holdsState bool) contrast {
	if !old.Seen || !now.Seen {
		return contrast{}
	}
	cut := map[string]bool{}
	for _, a := range slices.Concat(old.Aspects, now.Aspects) {
		cut[a.Name] = cut[a.Name] || a.Cut && a.Name != wire.State
	}
	isCut := func(a wire.Aspect) bool { return cut[a.Name] }
	c := contrastAspects(slices.DeleteFunc(slices.Clone(old.Aspects), isCut), slices.DeleteFunc(slices.Clone(now.Aspects), isCut), 1, holdsState)
	c.compared = c.compared && !cut[wire.Results] && !cut[wire.Arguments] && c.doubt == ""
	return c
}

func contrastAspects(old, now []wire.Aspect, steps int, holdsState bool) contrast {
	c := contrast{steps: make([]bool, steps)}
	// A step is compared if it was made, did not end in a nil dereference, and had results that could be seen whole.
	anyLoose := false
	for _, a := range old {
		switch {
		case a.Name == wire.Ending:
			c.steps[a.Step], anyLoose = !a.Loose, anyLoose || a.Loose
		case a.Name == wire.Results && a.Cut:
			c.steps[a.Step] = false
		}
	}
	if !slices.EqualFunc(old, now, sameAspect) {
		c.findDifference(old, now, anyLoose, holdsState)
	}
	c.compared = slices.Contains(c.steps, true)
	return c
}

func (c *contrast) findDifference(old, now []wire.Aspect, anyLoose, holdsState bool) {
	before, after := aspectsOf(old), aspectsOf(now)
	var spots []spot
	for _, a := range slices.Concat(old, now) {
		spots = append(spots, spot{a.Step, a.Name})
	}
	slices.SortFunc(spots, func(a, b spot) int {
		return cmp.Or(a.step-b.step, slices.Index(aspectOrder, a.name)-slices.Index(aspectOrder, b.name))
	})
	var asked, askedOutside [2][]uint64 // so far, by version
	var leaked []uint64
	lastState := -1
	for _, at := range slices.Compact(spots) {
		was, is := before[at], after[at]
		if at.name == wire.Questions || at.name == wire.Queries {
			asked[0], asked[1] = append(asked[0], was.Items...), append(asked[1], is.Items...)
		}
		if at.name == wire.Questions {
			askedOutside[0], askedOutside[1] = append(askedOutside[0], was.Asked...), append(askedOutside[1], is.Asked...)
			if !isSubset(is.Asked, askedOutside[0]) && !isSubset(was.Asked, askedOutside[1]) {
				// Real answers to both can still be compared.
				if c.replaced = &at; len(was.Items)+len(is.Items) > 0 {
					clear(c.steps[at.step:])
					return
				}
			}
		}
		endedLoosely := before[spot{at.step, wire.Ending}].Loose
		switch {
		case was.Sum == is.Sum:
		case at.name == wire.Questions || at.name == wire.Queries:
			// An answer that whet made up for a question of the new code's own says nothing of the real one.
			if !isSubset(is.Items, asked[0]) {
				clear(c.steps[at.step:])
				c.contrastAfterNewQuestion(before, after, at)
				return
			}
			// A question that is no longer asked may have had an effect.
			if at.name == wire.Queries && !isSubset(was.Items, asked[1]) {
				c.steps[at.step], c.asksLess = false, true
			}
		case at.name == wire.Ending && endsApart(was, is), at.name == wire.Locks && was.Loose:
			clear(c.steps[at.step:])
			return
		// Nobody relies on how far a call got before a nil dereference.
		case was.Loose, endedLoosely && at.name != wire.Locks, at.name == wire.Later && anyLoose:
		case at.name == wire.Leaks && was.Name != "":
		// What is left open once may be kept for later calls. What is left open again is lost.
		case at.name == wire.Leaks && !isSubset(is.Items, leaked):
			leaked, c.steps[at.step] = append(leaked, is.Items...), false
		case at.name == wire.State && !holdsState:
			c.stateDiffers, lastState = true, at.step
		case at.name == wire.Opaque && !holdsState:
			c.doubt, c.steps[at.step] = otherPrivate, false
		case at.name == wire.Changes && !isSubset(is.Items, was.Items):
			c.doubt = otherRequests
			clear(c.steps[at.step:])
			return
		default:
			c.spot, c.onlyOrder = at, was.Unordered == is.Unordered
			clear(c.steps)
			return
		}
	}
	// Nothing has looked at what the last step left behind.
	if _, hasResults := before[spot{lastState, wire.Results}]; lastState == len(c.steps)-1 && !hasResults {
		c.steps[lastState] = false
	}
}

// contrastAfterNewQuestion looks at a call in which only the new code asks some question. If the old
// code has asked nothing, as when it refuses the caller, its outcome holds whatever the answers are.
func (c *contrast) contrastAfterNewQuestion(before, after map[spot]wire.Aspect, question spot) {
	ending := spot{question.step, wire.Ending}
	if before[ending].Panics || after[ending].Panics {
		return
	}
	for _, name := range []string{wire.Results, wire.Arguments} {
		at := spot{question.step, name}
		switch {
		case before[at].Sum == after[at].Sum:
		case isAlone(before, question.step):
			c.spot = at
			clear(c.steps)
			return
		case question.name == wire.Questions:
			c.replaced = &question
		}
	}
}

// isAlone reports whether a version has used neither the outside nor a callback up to a step.
func isAlone(aspects map[spot]wire.Aspect, step int) bool {
	for at, a := range aspects {
		if at.step <= step && a.Sum != 0 && slices.Contains([]string{wire.Questions, wire.Queries, wire.Changes, wire.Callbacks}, at.name) {
			return false
		}
	}
	return true
}

// endsApart reports whether two endings differ in a way that is no fault, but after which the versions
// are not in the same state: only one made the call, or the old code made a mistake that nobody relies on.
func endsApart(was, is wire.Aspect) bool {
	return was.Name == "" || is.Name == "" || was.Loose || was.ByRuntime && is.Panics
}

func isSubset(some, all []uint64) bool {
	return !slices.ContainsFunc(some, func(item uint64) bool { return !slices.Contains(all, item) })
}

// steadyAt reports whether two traces of one version agree in an aspect.
func steadyAt(at spot, a, b *wire.Trace) bool {
	if a == nil || b == nil || a.TooLong || b.TooLong {
		return false
	}
	sum := func(t *wire.Trace) uint64 {
		if i := slices.IndexFunc(t.Aspects, func(a wire.Aspect) bool { return a.Step == at.step && a.Name == at.name }); i >= 0 {
			return t.Aspects[i].Sum
		}
		return 0
	}
	return sum(a) == sum(b)
}

// holdsState reports whether private fields have to be the same. They need not be if the change adds or retypes any.
func (c *comparison) holdsState() bool { return c.Strict && len(c.Change.Unshared) == 0 }
