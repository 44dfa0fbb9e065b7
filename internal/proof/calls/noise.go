package calls

import (
	"slices"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file tells a difference from the old code's own noise, by playing a script again in its session.

func (s *search) noteNoise(found suspect) {
	for _, t := range s.targetsAt(found.traces.reached()) {
		t.noisy++
	}
}

// isNoise plays a suspect again, and reports whether the old code varies as much by itself. The
// script then counts as compared if the versions agree in some plays, or in all but order.
func (s *search) isNoise(found suspect) (bool, error) {
	const known, sampled, mostUnmatched = 8, 8, 3
	dismissed := s.dismissalsOf(found)
	if found.onlyOrder && dismissed.noise > known && dismissed.noise%sampled != 0 {
		dismissed.noise++
		return true, nil
	}
	all := []traces{found.traces}
	replay := func(times int) error {
		again, err := s.session.play(s.options, slices.Repeat([]wire.Script{found.script}, times)...)
		all = append(all, again...)
		return err
	}
	isSteady := func() bool {
		return !slices.ContainsFunc(all, func(got traces) bool { return !steadyAt(found.spot, found.traces[change.Old], got[change.Old]) })
	}
	err := replay(replays)
	// If the new code mostly agrees, the old may just not have taken its rarer order yet.
	if _, _, agrees := s.agreeingPlays(all); err == nil && s.session.serves() && (agrees || found.onlyOrder) && isSteady() {
		err = replay(steadyPlays / 2)
	}
	if err != nil || !s.session.serves() || isSteady() {
		return false, err
	}
	switch got, c, agrees := s.agreeingPlays(all); {
	case agrees && (dismissed.unmatched > 0 || !s.sharesState() || !isLockstep(found.spot, all)):
		s.agree(found.script, got, c)
	case found.onlyOrder:
		s.agreeInAllButOrder(found)
	default:
		// The old code may vary because it keeps state, as a counter does. Fresh processes tell.
		if dismissed.unmatched++; dismissed.unmatched <= mostUnmatched {
			return false, nil
		}
	}
	dismissed.noise++
	s.noteNoise(found)
	return true, nil
}

// agreeingPlays finds a play of the old code and one of the new that agree.
func (s *search) agreeingPlays(all []traces) (traces, contrast, bool) {
	for _, old := range all {
		for _, now := range all {
			got := traces{old[change.Old], now[change.New]}
			if c := contrastTraces(got[change.Old], got[change.New], s.holdsState()); c.name == "" && got[change.Old] != nil {
				return got, c, true
			}
		}
	}
	return traces{}, contrast{}, false
}

// isLockstep reports whether the versions differ in every play, as two counters do that are one apart.
func isLockstep(at spot, all []traces) bool {
	return !slices.ContainsFunc(all, func(got traces) bool { return steadyAt(at, got[change.Old], got[change.New]) })
}

func (s *search) agreeInAllButOrder(found suspect) {
	var unordered traces
	for side, t := range found.traces {
		copied := *t
		copied.Aspects = slices.Clone(t.Aspects)
		for i := range copied.Aspects {
			copied.Aspects[i].Sum = copied.Aspects[i].Unordered
		}
		unordered[side] = &copied
	}
	if c := contrastTraces(unordered[change.Old], unordered[change.New], s.holdsState()); c.name == "" {
		s.agree(found.script, found.traces, c)
	}
}
