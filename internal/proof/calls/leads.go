package calls

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// A private function may change its ways, so long as its callers do not. A difference in a script
// that no real caller could make is therefore only a lead. The search plants its values in public
// scripts. If none of those differs, this file decides whether the lead leaves a doubt.

const (
	fewLeads, mostLeads = 3, 8                   // of one function
	leadTime            = 200 * time.Millisecond // for shrinking one
)

// lead is a difference in a script that is not public.
type lead struct {
	*difference
	// madeUp is set if it needs private state that whet made up or edited.
	madeUp bool
	// classes are those of the arguments that the differing function got.
	classes []wire.Classes
}

// aspectKind tells two kinds of difference apart, since callers that are indifferent to one may not be to the other.
type aspectKind int

const (
	inResults aspectKind = iota
	inEffects
	aspectKinds
)

func kindOf(aspect string) aspectKind {
	if aspect == wire.Results || aspect == wire.Ending || aspect == wire.Opaque {
		return inResults
	}
	return inEffects
}

// classesGiven is what real callers were seen to pass to a private function.
type classesGiven struct {
	calls   int
	classes []wire.Classes
}

func (c *comparison) noteGiven(op int, classes []wire.Classes) {
	if len(classes) == 0 {
		return
	}
	if c.given[op] == nil {
		c.given[op] = &classesGiven{classes: make([]wire.Classes, len(classes))}
	}
	c.given[op].calls++
	for i, class := range classes {
		c.given[op].classes[i] |= class
	}
}

// unseen returns the classes of some arguments that no caller was seen to pass.
func (c *comparison) unseen(op int, classes []wire.Classes) (unseen wire.Classes) {
	for i, class := range classes {
		if given := c.given[op]; given != nil {
			class &^= given.classes[i]
		}
		unseen |= class
	}
	return unseen
}

// wantsLead reports whether a suspect may say more than the leads that a function has. One within
// what callers pass is worth most, so there is always room for one such.
func (s *search) wantsLead(t *target, found suspect) bool {
	if found.name == crash || s.session == nil || !s.session.serves() {
		return false
	}
	kind := kindOf(found.name)
	hasKind := slices.ContainsFunc(t.leads, func(l *lead) bool { return kindOf(l.name) == kind })
	if t.absorbed[kind] >= enoughAbsorbed && hasKind {
		return false
	}
	if len(t.leads) < fewLeads || !hasKind {
		return true
	}
	if len(t.leads) >= mostLeads || s.generator.MadeUp(found.script) || slices.ContainsFunc(t.leads, s.isOpen) {
		return false
	}
	return s.unseen(found.op(), found.traces[change.Old].Given[found.op()]) == 0
}

func (s *search) addLead(ctx context.Context, t *target, found suspect) error {
	if s.session == nil || !s.session.serves() {
		return nil
	}
	var err error
	var spent time.Duration
	wasMadeUp := s.generator.MadeUp(found.script)
	// Shrinking must not give an argument a class that no caller passes, such as an empty text, because the lead
	// would then be excused. Negative numbers and zero are allowed: the classes cannot describe a range such as
	// 0 to 15, so that is how a lead outside such a range gets excused.
	allowed := s.unseen(found.op(), found.traces[change.Old].Given[found.op()]) | wire.IsNegative | wire.IsZero
	addsUnseen := func(d *difference) bool { return s.unseen(d.op, d.traces[change.Old].Given[d.op])&^allowed != 0 }
	small := s.generator.Shrink(found.script, func(script wire.Script) bool {
		if err != nil || len(script.Steps) == 0 || !s.session.serves() || spent > leadTime {
			return false
		}
		var all []traces
		all, err = s.session.play(s.options, script)
		spent += cpuOf(all) + time.Millisecond
		d := s.differenceIn(script, all)
		if d == nil || d.name == crash || !s.realValuesMatch(s.session, script, false) {
			return false
		}
		return wasMadeUp || !s.generator.MadeUp(script) && !addsUnseen(d)
	})
	if err != nil || !s.session.serves() {
		return err
	}
	options := s.explaining(small)
	all, err := s.session.play(options, slices.Repeat([]wire.Script{small}, steadyPlays/4)...)
	d := s.differenceIn(small, all)
	if d == nil || d.name == crash || err != nil ||
		slices.ContainsFunc(all, func(got traces) bool { return !steadyAt(d.spot, d.traces[change.Old], got[change.Old]) }) {
		s.dismissalsOf(found).unconfirmed++
		return err
	}
	// Shrinking may have left only calls that anyone can make.
	if s.counts(small) {
		return s.investigate(ctx, suspect{contrast: contrast{spot: d.spot}, script: small, traces: d.traces, before: len(s.history)})
	}
	// It may come from what earlier scripts left in a pool or a cache.
	if !s.generator.MadeUp(small) && s.program == nil && len(t.leads) < fewLeads {
		if d, err = s.tryFresh(ctx, small, found.name); d == nil || err != nil {
			s.dismissalsOf(found).unconfirmed++
			return err
		}
	}
	t = cmp.Or(s.blame(d.traces.reached(), d.op), t)
	d.blamed = t
	l := &lead{difference: d, madeUp: s.generator.MadeUp(small), classes: d.traces[change.Old].Given[d.op]}
	t.leads = append(t.leads, l)
	s.trace("lead in %s, made up %t: %s", t.Func.Name, l.madeUp, d.summary())
	s.follow(l)
	return nil
}

// follow steers the search towards a lead, and has the harness note the calls of its function.
func (s *search) follow(l *lead) {
	s.generator.Plant(l.script)
	if s.ownTarget(l.op) != nil && !slices.Contains(s.options.Follow, l.op) {
		s.options.Follow = append(s.options.Follow, l.op)
	}
}

// noteAbsorbed looks inside a public script that agreed, for private calls that did not.
func (s *search) noteAbsorbed(got traces) {
	type count struct {
		op   int
		kind aspectKind
	}
	counted := map[count]bool{}
	for _, old := range got[change.Old].Inner {
		i := slices.IndexFunc(got[change.New].Inner, func(now wire.InnerCall) bool { return now.Op == old.Op && now.Given == old.Given })
		if i < 0 || slices.Contains(got[change.New].Inner, old) {
			continue
		}
		if got[change.New].Inner[i].Results != old.Results {
			counted[count{old.Op, inResults}] = true
		} else {
			counted[count{old.Op, inEffects}] = true
		}
	}
	for c := range counted {
		s.ownTarget(c.op).absorbed[c.kind]++
	}
	// What has been seen often enough need not be noted any more.
	s.options.Follow = slices.DeleteFunc(s.options.Follow, func(op int) bool {
		t := s.ownTarget(op)
		return len(t.leads) > 0 && !slices.ContainsFunc(t.leads, func(l *lead) bool { return t.absorbed[kindOf(l.name)] < enoughAbsorbed })
	})
}

// enoughAbsorbed is how often callers have to agree where a private function differs, for that to be taken as their way.
const enoughAbsorbed = 30

// excuse says why a lead shows nothing about the change, or is "" if it leaves a doubt.
func (c *comparison) excuse(l *lead) string {
	// In fewer calls, a kind of argument may be missing only by chance.
	const enoughCalls = 100
	given := c.given[l.op]
	switch {
	case l.madeUp:
		return "it differs on private state that whet made up, which no caller was seen to bring about"
	case c.isAbsorbed(l):
		return "it differs on its own, but its callers agreed each time that it did"
	case given != nil && given.calls >= enoughCalls && c.unseen(l.op, l.classes) != 0:
		return fmt.Sprintf("it differs on %s, which its callers did not pass in %d tries", c.unseen(l.op, l.classes).First(), given.calls)
	}
	return ""
}

// isAbsorbed reports whether a function's callers are taken to be indifferent to a lead. A caller that was not edited
// still expects the old results, and may agree with the old code only because some later check failed in both.
func (c *comparison) isAbsorbed(l *lead) bool {
	kind := kindOf(l.name)
	return slices.ContainsFunc([]*target{c.ownTarget(l.op), l.blamed}, func(t *target) bool {
		return t != nil && t.absorbed[kind] >= enoughAbsorbed && (kind == inEffects || t.Op >= 0 && c.plan.Ops[t.Op].CallersEdited)
	})
}

func (c *comparison) isOpen(l *lead) bool { return c.excuse(l) == "" }

// hasOpenLead reports whether some lead is worth a longer search. One that is excused by what
// callers pass is, since the search may yet show that they pass more.
func (c *comparison) hasOpenLead() bool {
	return slices.ContainsFunc(c.targets, func(t *target) bool {
		return t.difference == nil && slices.ContainsFunc(t.leads, func(l *lead) bool { return !l.madeUp && !c.isAbsorbed(l) })
	})
}
