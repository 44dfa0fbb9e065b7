package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// ratio is a comparison with its small drawings. Places are percentages of their width.
type ratio struct {
	result.Comparison
	Repeats          bool   // the row above is of the same workload
	Class            string // its verdict, unless the metric has no direction
	Words            string // its verdict, with what that rests on
	Interval         string
	At, From, To     string
	OldDots, NewDots string // paths
	Chart            int    // of the rounds, if there are dots
}

// ratios puts comparisons on one logarithmic scale, with 1 in the middle.
func (p *page) ratios(all []result.Comparison) (rows []ratio) {
	const narrowest, widest = 1.1, 100
	reach := math.Log(narrowest)
	for _, c := range all {
		for _, value := range []float64{c.Ratio, c.Low, c.High} {
			if value > 0 && value < stats.Unbounded && (value == c.Ratio || c.High < stats.Unbounded) {
				reach = max(reach, min(math.Abs(math.Log(value)), math.Log(widest)))
			}
		}
	}
	place := func(value float64) string {
		return fmt.Sprintf("%.1f%%", 50+46*min(max(math.Log(max(value, 1e-9))/reach, -1), 1))
	}
	for i, c := range all {
		row := ratio{Comparison: c, Class: string(c.Verdict), At: place(c.Ratio), From: place(c.Low), To: place(c.High)}
		row.Interval, row.Words = c.Interval(), string(c.Verdict)
		if p.Contrast != nil {
			row.Interval, row.Words = words.Ratio(c, p.Contrast), words.Verdict(c, p.Contrast.Paired)
		}
		row.Repeats = i > 0 && all[i-1].Name == c.Name && all[i-1].Package == c.Package
		if !c.HasDirection() && (c.Verdict == stats.Better || c.Verdict == stats.Worse) {
			row.Class = "changed"
		}
		if both := slices.Concat(c.OldSamples, c.NewSamples); len(c.OldSamples) > 0 && len(c.NewSamples) > 0 {
			low, high := slices.Min(both), slices.Max(both)
			row.OldDots, row.NewDots, row.Chart = dots(c.OldSamples, low, high, 6), dots(c.NewSamples, low, high, 16), p.rounds(c)
		}
		rows = append(rows, row)
	}
	return rows
}

// dots is a path with a point for each sample, in a box that is 100 wide.
func dots(samples []float64, low, high float64, y int) string {
	var points []string
	for _, s := range slices.Sorted(slices.Values(samples)) {
		x := 50.0
		if high > low {
			x = 4 + 92*(s-low)/(high-low)
		}
		points = append(points, fmt.Sprintf("M%.0f %dh0", x, y))
	}
	return strings.Join(slices.Compact(points), "")
}

// costRatios divides the new build's CPU time, allocation and live heap by the old one's. A ratio is 0 if either figure is mostly chance.
func costRatios(old, fresh *result.Cost) []float64 {
	ratios := []float64{over(fresh.CPUPerRequest, old.CPUPerRequest), over(fresh.BytesPerRequest, old.BytesPerRequest), over(fresh.LiveHeap, old.LiveHeap)}
	for i, figure := range []func(*result.Cost) string{words.CPUPerRequest, words.AllocatedPerRequest, words.LiveHeap} {
		if figure(old) == words.TooFewSamples || figure(fresh) == words.TooFewSamples {
			ratios[i] = 0
		}
	}
	return ratios
}

// describeMove writes a line's cost on the two sides.
func describeMove(m result.Move) map[string]string {
	c, class, sign := result.Comparison{Metric: m.Metric}, "worse", "+"
	if m.New < m.Old {
		class, sign = "better", "−"
	}
	return map[string]string{"Old": c.Figure(m.Old), "New": c.Figure(m.New), "Change": sign + c.Figure(math.Abs(m.New-m.Old)), "Class": class}
}

// strongest returns the comparison with a verdict that a person would quote: a speed before any other, and then the largest change.
func strongest(all []result.Comparison, verdict stats.Verdict) (best result.Comparison, found bool) {
	all = slices.DeleteFunc(slices.Clone(all), func(c result.Comparison) bool { return c.Verdict != verdict || !c.HasDirection() })
	if len(all) == 0 {
		return best, false
	}
	return slices.MaxFunc(all, func(a, b result.Comparison) int {
		switch {
		case a.IsSpeed() && !b.IsSpeed():
			return 1
		case b.IsSpeed() && !a.IsSpeed():
			return -1
		}
		return cmp.Compare(math.Abs(math.Log(a.Ratio)), math.Abs(math.Log(b.Ratio)))
	}), true
}

// quote says what a comparison shows, as in "BenchmarkSlug is 1.68× faster".
func quote(c result.Comparison) string {
	switch {
	case c.FromZero:
		return fmt.Sprintf("%s goes from 0 to %s in %s", c.Name, c.Figure(c.New), cmp.Or(c.Label(), c.Metric))
	case c.IsSpeed() && c.Ratio > 0 && c.Ratio < 1:
		return fmt.Sprintf("%s is %.2f× faster", c.Name, 1/c.Ratio)
	case c.IsSpeed() && c.Ratio > 1:
		return fmt.Sprintf("%s is %.2f× slower", c.Name, c.Ratio)
	case c.Ratio < 1:
		return fmt.Sprintf("%s has %s less %s", c.Name, unit.Percent(1-c.Ratio), cmp.Or(c.Label(), c.Metric))
	}
	return fmt.Sprintf("%s has %s more %s", c.Name, unit.Percent(c.Ratio-1), cmp.Or(c.Label(), c.Metric))
}
