package diagnose

import (
	"cmp"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules"
)

// In some code the cost is spread over many sites, and each has too few samples for a finding. Their
// rewrites still add up, so those that whet can fix are findings if together they are significant.
const (
	minSmallShare = 0.003
	// minSmallAllocs is a part of a workload's allocations. The heap profile has far more samples than the
	// CPU profile, so it shows sites that the other has missed by chance.
	minSmallAllocs = 0.02
	fewestSmall    = 3
	mostSmall      = 8
	minSmallTotal  = 0.02
)

// smallHit is a hit that is too light to be a finding on its own.
type smallHit struct {
	*rules.Hit
	identity string
}

// noteAllocations adds up the allocations of each workload.
func (d *diagnoser) noteAllocations(costs []evidence.Cost) {
	d.allocs = map[int]float64{}
	for _, c := range costs {
		d.allocs[c.Workload] += c.Allocs
	}
}

// mayBeSmall reports whether some costs are large enough to be one of many small sites, in a run that whet can fix.
func (d *diagnoser) mayBeSmall(costs []evidence.Cost) bool {
	if d.run.Foreign() {
		return false
	}
	return slices.ContainsFunc(groupBy(costs, byWorkload), func(costs []evidence.Cost) bool {
		allocs := 0.0
		for _, c := range costs {
			allocs += c.Allocs
		}
		allocatesMuch := allocs > 0 && allocs >= minSmallAllocs*d.allocs[costs[0].Workload]
		return total(costs) >= minSmallShare || (total(costs) > 0 && allocatesMuch)
	})
}

// explainSmall makes findings of the heaviest small hits that have a rewrite, if there are enough of them.
func (d *diagnoser) explainSmall() {
	if !areEnough(d.small) {
		return // and no rewrite need be worked out
	}
	slices.SortStableFunc(d.small, func(a, b smallHit) int { return cmp.Compare(total(b.Costs), total(a.Costs)) })
	var fixable []smallHit
	for _, hit := range d.small[:min(len(d.small), 2*mostSmall)] {
		if plan, _ := hit.Forecast(); plan != nil && len(fixable) < mostSmall {
			fixable = append(fixable, hit)
		}
	}
	if !areEnough(fixable) {
		return
	}
	for _, hit := range fixable {
		d.add(hit.Hit, hit.identity)
	}
}

func areEnough(hits []smallHit) bool {
	var costs []evidence.Cost
	for _, hit := range hits {
		costs = append(costs, hit.Costs...)
	}
	return len(hits) >= fewestSmall && significant(costs, minSmallTotal)
}
