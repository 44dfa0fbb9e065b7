package stats

import (
	"math"
	"slices"

	dist "github.com/aclements/go-moremath/stats"
)

// A rank test of a few samples has a least p-value, however far apart the sides are: 0.002 for six
// against six. An error rate that is divided among forty benchmarks is below that, so even a
// tenfold slowdown could never be shown.
//
// If the samples are enough for a rank test of one benchmark alone, the interval is then the union
// of two: the range of all the ratios, which is the widest that a rank test gives, and Student's t
// on the logarithms at the error rate that was asked for. A claim thus needs sides that do not
// overlap, and that are far apart for their spread.

// aloneAlpha is the error rate of a rank test of one benchmark alone.
const aloneAlpha = 0.05

// PairedFew is Paired with an interval also for pairs that are too few for the rank test at alpha.
func PairedFew(before, after []float64, alpha float64) Interval {
	in := Paired(before, after, alpha)
	if criticalRank(len(before), alpha) >= 0 || criticalRank(len(before), aloneAlpha) < 0 {
		return in
	}
	ratios := make([]float64, len(before))
	for i := range ratios {
		ratios[i] = Ratio(before[i], after[i])
	}
	in.Low, in.High = fromLog(logRatio(1, slices.Min(ratios))), fromLog(logRatio(1, slices.Max(ratios)))
	return in.Union(Across(ratios, alpha))
}

// welch estimates the ratio of two independent sets, of two samples or more each, by Welch's t on their logarithms.
func welch(before, after []float64, alpha float64) Interval {
	// Zero has no logarithm, so it counts as a value far below any that is measured.
	const zero = 1e-30
	var mean, variance, weight [2]float64
	for i, samples := range [2][]float64{before, after} {
		logs := make([]float64, len(samples))
		for j, sample := range samples {
			logs[j] = math.Log(max(sample, zero))
		}
		n := float64(len(logs))
		mean[i], variance[i] = dist.Mean(logs), dist.Variance(logs)/n
		weight[i] = variance[i] * variance[i] / (n - 1)
	}
	change, half := mean[1]-mean[0], 0.0
	if total := variance[0] + variance[1]; total > 0 {
		freedom := total * total / (weight[0] + weight[1])
		half = dist.InvCDF(dist.TDist{V: freedom})(1-alpha/2) * math.Sqrt(total)
	}
	return Interval{fromLog(change), fromLog(change - half), fromLog(change + half)}
}
