package calls

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file looks for memory that now stays behind with each distinct input.

const (
	// memoryTime is for all calls, and ends no earlier than after leastWeighings.
	memoryTime                    = 2 * time.Second
	leastWeighings, mostWeighings = 12, 48
	// The first look is brief, since a store that the old code has too would take all the time.
	briefCalls = 1 << 12
	// Code with no sign of a bound is taken to have none after so many calls, or so long and fewestCalls.
	unboundedCalls, unboundedTime, fewestCalls = 1 << 17, 1500 * time.Millisecond, 4000
	// Any other is followed for longer.
	boundedCalls, boundedTime = 1 << 24, 4 * time.Second
)

// weighing is one call to repeat, with one input that varies.
type weighing struct {
	sample
	repeatable
	input input
}

func (s *search) checkMemory(ctx context.Context, samples []sample) error {
	var all []weighing
	// A goroutine may be left only on some inputs, so those are repeated as they are.
	for _, m := range samples {
		if m.leaves {
			all = append(all, weighing{sample: m, repeatable: s.repeatable(m.script, m.step)})
		}
	}
	// The seeds come first, and are the likeliest to be valid inputs.
	const mostSamples = 3 * mostWeighings
	samples = byRank(byRank(samples, func(m sample) string { return fmt.Sprint(m.op(), m.sites) }), sample.op)
	for _, m := range samples[:min(len(samples), mostSamples)] {
		r := s.repeatable(m.script, m.step)
		if len(r.inputs) == 0 {
			r.inputs = []input{{}}
		}
		for _, in := range r.inputs {
			all = append(all, weighing{m, r, in})
		}
	}
	kindOf := func(w weighing) string { return fmt.Sprint(w.op(), w.input.name) }
	began, weighed, tries := time.Now(), 0, map[string]int{}
	seen := map[*target]bool{}
	for _, w := range byRank(all, kindOf) {
		spent := time.Since(began)
		// A function with new state is weighed even when the time is up, so that a busy machine does not pass it unseen.
		owed := w.find(func(t *target) bool { return t.State.Writes || t.State.Starts })
		isOwed := owed != nil && tries[kindOf(w)] == 0 && (!w.isSlow() || !seen[owed]) && spent < 4*longestCheck
		isLate := spent > memoryTime && (weighed >= leastWeighings || spent > 2*longestCheck)
		if weighed == mostWeighings {
			break
		} else if isLate && !isOwed {
			continue
		}
		const mostTries = 3
		isSpared := spent > memoryTime && w.isSlow() && (owed == nil || seen[owed])
		if tries[kindOf(w)]++; tries[kindOf(w)] > mostTries || w.isSettled() || isSpared {
			continue
		}
		seen[owed] = true
		weighed++
		grows, err := s.weigh(ctx, w)
		if err != nil {
			return err
		}
		if grows {
			tries[kindOf(w)] = mostTries
		} else if err := s.weighResults(ctx, w); err != nil {
			return err
		}
	}
	s.trace("%d calls weighed in %v", weighed, time.Since(began))
	return nil
}

// weigh reports whether the new version grows at first, which settles the matter for this input.
func (s *search) weigh(ctx context.Context, w weighing) (grows bool, err error) {
	repeat := wire.Repeat{Leaves: w.input.leaves, Weigh: true, Calls: briefCalls, Time: unboundedTime}
	if w.isSlow() {
		repeat.Time = unboundedTime / 4
	}
	old, now, _, err := s.repeat(ctx, w.repeatable, repeat)
	if old == nil || now == nil || now.Bytes+now.Goroutines == 0 {
		return false, err
	}
	if old.Goroutines > 0 || old.Bytes > 0 && now.Goroutines == 0 && w.find(mayLoseBound) == nil {
		return true, nil
	}
	evicts := w.find(func(t *target) bool { return t.State.Evicts }) != nil
	if repeat.Calls, repeat.Time = unboundedCalls, unboundedTime; evicts {
		repeat.Calls, repeat.Time = boundedCalls, boundedTime
	}
	old, now, explained, err := s.repeat(ctx, w.repeatable, repeat)
	if old == nil || now == nil || now.Bytes+now.Goroutines == 0 || old.Goroutines > 0 || old.Rising && now.Goroutines == 0 {
		return true, err
	}

	each := "each call"
	if w.input.name != "" {
		each = "each distinct value of " + w.input.name
	}
	what := fmt.Sprintf("about %s now stay in memory for %s, and that had not stopped after %s calls of %s",
		unit.Bytes(now.Bytes), each, unit.Count(float64(now.Calls)), s.opName(w.op()))
	blamed := cmp.Or(w.find(func(t *target) bool { return t.State.Writes }), w.find((*target).mayKeep))
	switch {
	case now.Goroutines > 0:
		blamed = cmp.Or(w.find(func(t *target) bool { return t.State.Starts }), blamed)
		s.reportMemory(blamed, w, explained, fmt.Sprintf("each call of %s now leaves a goroutine behind", s.opName(w.op())))
	case w.input.isSetting:
		blamed.doubt(what + "; that is harmless only if its callers use few")
	case evicts || now.Calls < fewestCalls:
		blamed.doubt(what + "; whet could not tell whether it has a bound")
	default:
		s.reportMemory(blamed, w, explained, what)
	}
	return true, nil
}

// mayLoseBound reports whether the old version of a function removed from a store, and the new one does not.
func mayLoseBound(t *target) bool { return t.State.Evicted && !t.State.Evicts }

// weighResults looks for a result that now keeps a long argument alive.
func (s *search) weighResults(ctx context.Context, w weighing) error {
	blamed := w.find(func(t *target) bool { return t.State.Uncopies })
	if blamed == nil || !w.input.isText {
		return nil
	}
	const pad, calls = 64 << 10, 32
	old, now, explained, err := s.repeat(ctx, w.repeatable, wire.Repeat{Leaves: w.input.leaves, Pad: pad, Calls: calls, Time: unboundedTime})
	if old != nil && now != nil && old.Calls > 0 && old.Bytes < pad/8 && now.Bytes > pad*3/4 {
		what := fmt.Sprintf("what %s returns or stores now keeps all of %s alive, where the old code copied a part", s.opName(w.op()), w.input.name)
		s.reportMemory(blamed, w, explained, what)
	}
	return err
}

func (s *search) reportMemory(blamed *target, w weighing, explained traces, what string) {
	s.reportState(blamed, w.Script, explained, spot{len(w.Steps) - 1, wire.Results}, what)
	s.checks = append(s.checks, result.NewCheck(result.CheckMemory, result.Failed, "%s", what))
}

// repeat returns nil for a version that could not make the calls.
func (s *search) repeat(ctx context.Context, r repeatable, repeat wire.Repeat) (old, now *wire.Repeated, explained traces, err error) {
	options := wire.Options{Time: ampleLimits.Time / 2, Repeat: &repeat, Explain: repeat.Weigh || repeat.Pad > 0, Here: s.homeOf(r.Script)}
	var all []traces
	// In a fresh process no store is full yet, and the clock has not been moved to its end. Real
	// values need their tests run first, which only the weighing that decides is worth.
	if options.Explain && (!usesRealValues(r.Script) || s.program == nil && repeat.Calls > briefCalls) {
		var fresh freshPlays
		fresh, err = s.inFresh(ctx, bothSides, options, r.Script)
		all = fresh.all
	} else {
		all, err = s.playOn(ctx, options, r.Script)
	}
	if err != nil || all[0][change.Old] == nil || all[0][change.New] == nil {
		return nil, nil, explained, err
	}
	return all[0][change.Old].Repeated, all[0][change.New].Repeated, all[0], nil
}
