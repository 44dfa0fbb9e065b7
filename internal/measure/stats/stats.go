// Package stats turns paired measurements into a ratio, an interval and a verdict.
//
// Timings are skewed and have outliers, so the estimate is the Hodges-Lehmann centre of the log
// ratios, and the interval inverts the Wilcoxon signed-rank test. That needs only that the log
// ratios of equal code are symmetric about zero, which shuffling the order of each pair ensures.
package stats

import (
	"math"
	"slices"

	dist "github.com/aclements/go-moremath/stats"

	"whet.example/whet/internal/formats/result"
)

// Verdict says how a new variant compares with the old one. Lower values are better.
type Verdict = result.SpeedVerdict

// The verdicts.
const (
	Better       Verdict = "better"
	Worse        Verdict = "worse"
	Same         Verdict = "same" // a change as large as the minimum effect is ruled out
	Inconclusive Verdict = "inconclusive"
)

// Interval is a ratio, new over old, with its confidence interval.
type Interval struct {
	Ratio, Low, High float64
}

// Unbounded stands for an infinite ratio, which JSON cannot hold.
const Unbounded = result.Unbounded

// Ratio is after over before. Any rise from zero is Unbounded, whatever its size.
func Ratio(before, after float64) float64 {
	switch {
	case before != 0:
		return after / before
	case after != 0:
		return Unbounded
	}
	return 1
}

// Union widens the interval to hold another. The estimate stays.
func (in Interval) Union(other Interval) Interval {
	return Interval{in.Ratio, min(in.Low, other.Low), max(in.High, other.High)}
}

// Paired estimates the ratio of after[i] to before[i], with an interval that misses the true
// ratio with probability alpha at most. With too few pairs for that, the interval is unbounded.
func Paired(before, after []float64, alpha float64) Interval {
	logs := make([]float64, len(before))
	for i := range logs {
		logs[i] = logRatio(before[i], after[i])
	}
	var averages []float64
	for i, a := range logs {
		for _, b := range logs[i:] {
			averages = append(averages, (a+b)/2)
		}
	}
	return invert(averages, criticalRank(len(logs), alpha))
}

func logRatio(before, after float64) float64 {
	return math.Log(min(max(Ratio(before, after), 1/Unbounded), Unbounded))
}

// invert gives the median of some log ratios, and the range that leaves out k of them at each end.
func invert(logs []float64, k int) Interval {
	if len(logs) == 0 {
		return Interval{1, 0, Unbounded}
	}
	slices.Sort(logs)
	in := Interval{fromLog(Median(logs)), 0, Unbounded}
	if k >= 0 {
		in.Low, in.High = fromLog(logs[k]), fromLog(logs[len(logs)-1-k])
	}
	return in
}

// fromLog rounds a ratio to six places, and one that is as good as infinite to Unbounded.
func fromLog(x float64) float64 {
	if ratio := math.Exp(x); ratio < Unbounded-1 {
		return math.Round(ratio*1e6) / 1e6
	}
	return Unbounded
}

// criticalRank is the largest k with P(W <= k) <= alpha/2 for the signed-rank sum W of n pairs,
// or -1 if there is none.
func criticalRank(n int, alpha float64) int {
	const mostExact = 60
	if x := float64(n); n > mostExact {
		return int(x*(x+1)/4 - 0.5 + math.Sqrt(x*(x+1)*(2*x+1)/24)*dist.StdNormal.InvCDF(alpha/2))
	}
	p := make([]float64, n*(n+1)/2+1)
	p[0] = 1
	for rank := 1; rank <= n; rank++ {
		for sum := len(p) - 1; sum >= 0; sum-- {
			p[sum] /= 2
			if sum >= rank {
				p[sum] += p[sum-rank] / 2
			}
		}
	}
	return lastWithin(p, alpha/2)
}

// lastWithin is the largest k for which p[0] to p[k] sum to most or less.
func lastWithin(p []float64, most float64) int {
	tail := 0.0
	for k, pk := range p {
		tail += pk
		if tail > most {
			return k - 1
		}
	}
	return len(p) - 1
}

// Inverse is the interval of old over new.
func (in Interval) Inverse() Interval {
	flip := func(x float64) float64 { return 1 / max(x, 1/Unbounded) }
	return Interval{flip(in.Ratio), flip(in.High), flip(in.Low)}
}

// Verdict judges the interval. A change counts if the interval excludes 1 and the estimate
// passes minEffect, a fraction such as 0.03.
func (in Interval) Verdict(minEffect float64) Verdict {
	switch {
	case in.High < 1 && in.Ratio <= 1-minEffect:
		return Better
	case in.Low > 1 && in.Ratio >= 1+minEffect:
		return Worse
	case in.Low > 1-minEffect && in.High < 1+minEffect:
		return Same
	}
	return Inconclusive
}

// Median returns the middle of values, which must not be empty. It leaves their order alone.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
