package compare

import (
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// This file compares selections from a profile store. Their totals follow the length of the range, the
// number of replicas and the traffic, so totals go by the second, and moves by the share of a side's own total.

func (s *Saved) origin() *result.Origin {
	if s.Run == nil {
		return nil
	}
	return s.Run.Origin
}

// perSecond turns totals into rates, if both sides say how long they took to gather.
func perSecond(c *result.Comparison, sets [2]*stack.Set) {
	if sets[0].Duration > 0 && sets[1].Duration > 0 {
		c.Metric += "/s"
		c.Old, c.New = c.Old/float64(sets[0].Duration)*1e9, c.New/float64(sets[1].Duration)*1e9
	}
}

// asShares makes a ledger add up to 1.
func (l *ledger) asShares() *ledger {
	for at := range l.costs {
		l.costs[at] /= max(l.total, 1e-18)
	}
	l.total = 1
	return l
}

// pulledGaps are those of the pulls themselves, and what such a comparison cannot say.
func pulledGaps(sides [2]*Saved) (gaps []result.Gap) {
	var own [2][]result.Gap
	for i, s := range sides {
		if s.origin() != nil {
			own[i] = s.Run.Gaps
		}
	}
	for i, name := range []string{"on the old side, ", "on the new side, "} {
		for _, g := range own[i] {
			if both := slices.Contains(own[1-i], g); !both {
				g.What = name + g.What
			} else if i == 1 {
				continue
			}
			gaps = append(gaps, g)
		}
	}
	return append(gaps, result.Gap{
		What: "the traffic", Why: "is not in a profile. A figure per second also follows the requests and the number of replicas, and when one share rises the others fall, " +
			"so this shows where the cost moved but not whether the code is faster",
		Remedy: "divide by your own count of requests, or time the two versions with `whet compare OLD-REF NEW-REF`",
	})
}
