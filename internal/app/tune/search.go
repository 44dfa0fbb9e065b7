package tune

import (
	"cmp"
	"context"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

const (
	// tie is how close to the best of its group a milder setting must come to be preferred.
	tie = 1.05
	// mostAttempts bounds the settings of one group that are measured closely.
	mostAttempts = 2
)

func (t *Tuner) stillOpen() []*candidate {
	return slices.DeleteFunc(slices.Clone(t.candidates), func(c *candidate) bool { return !c.open() })
}

// screen measures each candidate alone, and leaves open those that look good.
func (t *Tuner) screen(ctx context.Context) error {
	open := t.stillOpen()
	for i, c := range open {
		comparisons, err := t.measure(ctx, match{new: setting{c}, plan: screenPlan, family: 1, label: c.Setting, shares: len(open) - i, fewest: fewestScreened})
		if err == nil {
			if !t.score(c, comparisons) {
				c.end(result.NoGain, "")
			}
			err = t.checkMemory(comparisons)
		}
		if err == nil && c.Kind == GC {
			t.noteGCShare(ctx, c)
		}
		if err := t.settle(c, err, result.NotTried); err != nil {
			return err
		}
	}
	t.noteLate(open, "")
	return nil
}

// noteLate makes one gap of the candidates that the clock ended.
func (t *Tuner) noteLate(candidates []*candidate, prefix string) {
	var names []string
	for _, c := range candidates {
		if c.cutShort {
			names = append(names, c.Setting)
		}
	}
	if len(names) > 0 {
		t.late(prefix + unit.List(names))
	}
}

// combining puts builds first: what suits the collector depends on what the code allocates.
var combining = []string{Deps, Go, PGO, GC, Procs}

// combine adds the best of each group, if it behaves the same and beats what was chosen before.
// So a setting that was lucky when screened cannot ride along with one that helps.
func (t *Tuner) combine(ctx context.Context) (chosen setting, err error) {
	ctx, cancel := t.until(ctx, combinedBy)
	defer cancel()
	open := t.stillOpen()
	var groups []string
	for _, c := range slices.SortedStableFunc(slices.Values(open), func(a, b *candidate) int {
		return cmp.Or(slices.Index(combining, a.Kind)-slices.Index(combining, b.Kind), cmp.Compare(a.score, b.score))
	}) {
		if !slices.Contains(groups, c.group) {
			groups = append(groups, c.group)
		}
	}
	for i, group := range groups {
		var last *candidate
		for attempts := 0; attempts < mostAttempts && (last == nil || last.Outcome == result.Refused || last.Outcome == result.NotTried || (last.Outcome == result.Unsettled && !last.cutShort)); {
			c := t.best(group)
			if c == nil {
				break
			}
			m := match{old: chosen, new: chosen.with(c), plan: stepPlan, family: len(groups), shares: len(groups) - i, fewest: fewestRounds}
			measured, err := t.step(ctx, c, m)
			if err := t.settle(c, err, result.Unsettled); err != nil {
				return nil, err
			}
			last = c
			if measured {
				attempts++
			}
			if c.Outcome == result.Chosen {
				chosen = m.new
			}
		}
		for c := t.best(group); c != nil; c = t.best(group) {
			c.end(result.Passover, "another of its kind looked better, or as good and milder")
		}
	}
	t.noteLate(open, "a closer look at ")
	return chosen, nil
}

// best returns the mildest open candidate of a group that is about as fast as any, or nil.
func (t *Tuner) best(group string) *candidate {
	rivals := slices.DeleteFunc(t.stillOpen(), func(c *candidate) bool { return c.group != group })
	if len(rivals) == 0 {
		return nil
	}
	fastest := slices.MinFunc(rivals, func(a, b *candidate) int { return cmp.Compare(a.score, b.score) })
	return rivals[slices.IndexFunc(rivals, func(c *candidate) bool { return c.score <= tie*fastest.score })]
}

// step tries one candidate on top of those chosen.
func (t *Tuner) step(ctx context.Context, c *candidate, m match) (measured bool, err error) {
	m.label = m.new.String()
	if c.Kind == GC && !t.settles(m.new) {
		c.end(result.NotTried, "with %s, too little is allocated for a sample to hold %d collections", m.old, cycles)
		return false, nil
	}
	if c.checks, err = t.check(ctx, c, m.new); err != nil {
		return false, err
	}
	comparisons, err := t.measure(ctx, m)
	if err != nil {
		return true, err
	}
	gain, reason, err := t.judge(comparisons, m)
	if len(m.old) > 0 {
		reason = "on top of " + m.old.String() + ", " + reason
	}
	c.end(result.NoGain, "%s", reason)
	if gain {
		c.end(result.Chosen, "")
	}
	return true, err
}

// confirm measures the choice against today's in fresh rounds. If a combination fails, its first
// part, which was checked alone, gets the other half of the error rate.
func (t *Tuner) confirm(ctx context.Context, chosen setting) (setting, error) {
	ctx, cancel := t.until(ctx, confirmedBy)
	defer cancel()
	defer t.noteLate(chosen, "confirming ")
	family := min(len(chosen), 2)
	for len(chosen) > 0 {
		m := match{new: chosen, plan: confirmPlan, family: family, label: "confirming " + chosen.String(), shares: 1, fewest: fewestRounds}
		comparisons, err := t.measure(ctx, m)
		gain, reason := false, ""
		if err == nil {
			gain, reason, err = t.judge(comparisons, m)
		}
		if gain {
			t.out.Winner, t.out.Comparisons = &result.Winner{Summary: reason}, comparisons
			return chosen, nil
		}
		keep := min(len(chosen)-1, 1)
		for _, c := range chosen[keep:] {
			c.end(result.NoGain, "in fresh runs, %s", reason)
			if err := t.settle(c, err, result.Unsettled); err != nil {
				return nil, err
			}
		}
		chosen = chosen[:keep]
	}
	return nil, nil
}
