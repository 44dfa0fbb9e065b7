package calls

import (
	"cmp"
	"slices"

	"whet.example/whet/internal/proof/change"
)

// blame chooses the changed function that most likely causes a difference in a call of an op:
// one that is known to differ on its own, or else the one whose code has least often run without
// a difference. It returns nil if no changed code ran.
func (c *comparison) blame(reached []int, op int) *target {
	targets := c.targetsAt(reached)
	if len(targets) == 0 {
		return nil
	}
	const often = 20
	agreeing := map[*target]int{}
	for _, t := range targets {
		agreeing[t] = often
	}
	for _, site := range reached {
		if t := c.targetOf[site]; c.Change.Sites[site].Needed {
			agreeing[t] = min(agreeing[t], c.sites[site].agreeing)
		}
	}
	rank := func(t *target) int {
		switch {
		case t.difference != nil:
			return 0
		case t.absorbed != [aspectKinds]int{} || slices.ContainsFunc(t.leads, func(l *lead) bool { return !l.madeUp }):
			return 1
		case len(t.leads) > 0:
			return 2
		}
		return 3
	}
	// Of equals, a new helper is likelier than the function that hands its work to it, and that than any other.
	nearness := func(t *target) int {
		switch {
		case t.Func.Versions[change.Old] == nil:
			return 0
		case t.Op == op:
			return 1
		}
		return 2
	}
	return slices.MinFunc(targets, func(a, b *target) int {
		return cmp.Or(rank(a)-rank(b), agreeing[a]-agreeing[b], nearness(a)-nearness(b))
	})
}
