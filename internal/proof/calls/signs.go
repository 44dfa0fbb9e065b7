package calls

import (
	"slices"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// Calls can agree in all that is compared, and still show that the new code may differ for a real
// caller. This file turns such signs into doubts.

// signDoubts has the doubt for each sign that a function's new version gives, and its old one never does.
var signDoubts = []struct {
	sign  wire.Signs
	doubt string
}{
	{wire.ActsLate, "the new code returns before it has done all that the old code did, so a caller may go on or exit too early"},
	{wire.CallsLocked, "the new code holds a lock while it calls a callback, which blocks for ever if that calls back"},
}

const (
	otherQuestions = "the new code asks a database or a server by other statements or requests than the old, and whet cannot tell whether they have the same answers"
	keptAnswers    = "the new code keeps an answer of a database, a server or a callback, and neither the clock nor another function renews it"
)

// noteSigns is told of each public script on which the versions agree.
func (s *search) noteSigns(got traces) {
	old, now := got[change.Old], got[change.New]
	for step := range min(len(old.Signs), len(now.Signs)) {
		for _, t := range s.targetsAt(slices.Concat(old.Reached[step], now.Reached[step])) {
			t.signs[change.Old] |= old.Signs[step]
			t.signs[change.New] |= now.Signs[step]
			if t.State.KeepsForever && !s.Strict && old.Signs[step]&^now.Signs[step]&wire.Asks != 0 {
				t.doubt(keptAnswers)
			}
		}
	}
}

// settleSigns adds the doubts that only the whole search can tell of, and those of the source.
func (c *comparison) settleSigns(t *target) {
	if t.difference != nil || c.Strict {
		return
	}
	for _, each := range signDoubts {
		if t.signs[change.New]&^t.signs[change.Old]&each.sign != 0 {
			t.doubt(each.doubt)
		}
	}
	for _, lost := range t.Lost {
		t.doubt(lost)
	}
}

// weighQuestions looks at a script in which the new code asked other things than the old.
// That is no doubt if the old code varies by itself, as when it walks a map.
func (s *search) weighQuestions(found suspect) error {
	const mostTries = 8
	at := *found.replaced
	old, now := found.traces[change.Old], found.traces[change.New]
	t := s.blame(slices.Concat(old.Reached[at.step], now.Reached[at.step]), found.script.Steps[at.step].Op)
	if t == nil || t.weighed >= mostTries || slices.Contains(t.doubts, otherQuestions) || s.session == nil || !s.session.serves() {
		return nil
	}
	t.weighed++
	all, err := s.session.play(s.options, slices.Repeat([]wire.Script{found.script}, steadyPlays/2)...)
	if err == nil && !slices.ContainsFunc(all, func(got traces) bool { return !steadyAt(at, old, got[change.Old]) }) && isLockstep(at, all) {
		t.doubt(otherQuestions)
	}
	return err
}
