package attach

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/stats"
)

// compare describes each replica, and how it stands out from the others. Of two that differ,
// the one that uses more is named.
func compare(replicas []*replica) []result.Replica {
	var all []result.Replica
	for i, r := range replicas {
		others := slices.Delete(slices.Clone(replicas), i, i+1)
		var ways []string
		for _, m := range measures {
			if way := m.differs(r, others); way != "" {
				ways = append(ways, way)
			}
		}
		if way := busierFunction(r, others); way != "" {
			ways = append(ways, way)
		}
		r.summary.Differs = strings.Join(ways, "; ")
		all = append(all, r.summary)
	}
	return all
}

// measure is a figure by which replicas can differ: by a factor of two, and by at least some amount.
type measure struct {
	of     func(*replica) (value float64, known bool)
	least  float64
	format func(float64) string
}

var measures = []measure{
	{func(r *replica) (float64, bool) { return r.summary.Cores, len(r.cpu) > 0 }, 0.1, func(v float64) string { return fmt.Sprintf("%.2f cores", v) }},
	{func(r *replica) (float64, bool) { return float64(r.summary.Goroutines), r.summary.Goroutines > 0 }, 100, func(v float64) string { return unit.Count(v) + " goroutines" }},
	{func(r *replica) (float64, bool) { return float64(r.summary.LiveHeap), r.summary.LiveHeap > 0 }, 32 << 20, func(v float64) string { return unit.Bytes(v) + " of live heap" }},
}

func (m measure) differs(r *replica, others []*replica) string {
	var rest []float64
	for _, other := range others {
		if value, known := m.of(other); known {
			rest = append(rest, value)
		}
	}
	value, known := m.of(r)
	if !known || len(rest) == 0 {
		return ""
	}
	// It must lie beyond all the others, or one odd replica would make the rest look odd too.
	above, below := value > 2*slices.Max(rest), len(rest) > 1 && value < slices.Min(rest)/2
	if (!above && !below) || math.Abs(value-stats.Median(rest)) < m.least {
		return ""
	}
	return m.format(value) + ", where the rest have " + m.format(stats.Median(rest))
}

// shares returns the part of a replica's CPU time that each of the user's functions takes, or nil
// if it has too few samples to tell.
func shares(r *replica) map[string]float64 {
	const fewestSamples = 30
	counts, total := map[string]float64{}, 0.0
	for _, set := range r.cpu {
		for sample := range set.All() {
			total += float64(sample.Values[0])
			if i := slices.IndexFunc(sample.Frames, func(f stack.Frame) bool { return !stack.IsStandard(f) }); i >= 0 {
				counts[stack.Owner(sample.Frames[i].Function)] += float64(sample.Values[0])
			}
		}
	}
	if total < fewestSamples {
		return nil
	}
	for function := range counts {
		counts[function] /= total
	}
	return counts
}

func busierFunction(r *replica, others []*replica) string {
	const leastLead = 0.3
	own := shares(r)
	var rest []map[string]float64
	for _, other := range others {
		if s := shares(other); s != nil {
			rest = append(rest, s)
		}
	}
	for _, function := range slices.Sorted(maps.Keys(own)) {
		most := 0.0
		for _, s := range rest {
			most = max(most, s[function])
		}
		if len(rest) > 0 && own[function]-most >= leastLead {
			return fmt.Sprintf("%s of its CPU in %s, where the rest have %s at most", unit.Percent(own[function]), stack.Short(function), unit.Percent(most))
		}
	}
	return ""
}
