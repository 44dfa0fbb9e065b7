package stats

import (
	"math"
	"slices"

	dist "github.com/aclements/go-moremath/stats"
)

// mostUnpaired bounds the samples of a side that are used, since every pair of them is formed.
const mostUnpaired = 1000

// Unpaired estimates the ratio of two independent sets of samples, by inverting the Mann-Whitney test.
// It holds only if the machine was the same for both sets, which nothing in them can show.
func Unpaired(before, after []float64, alpha float64) Interval {
	before, after = downsample(before), downsample(after)
	var logs []float64
	for _, b := range before {
		for _, a := range after {
			logs = append(logs, logRatio(b, a))
		}
	}
	m, n := len(before), len(after)
	k := criticalU(m, n, alpha)
	if k < 0 && min(m, n) > 1 && criticalU(m, n, aloneAlpha) >= 0 {
		return invert(logs, 0).Union(welch(before, after, alpha)) // see aloneAlpha
	}
	return invert(logs, k)
}

// Exact is the ratio of values that have no noise, so that one sample of each side is enough.
// If the samples of a side differ all the same, the interval holds the ratio of every pair.
func Exact(before, after []float64) Interval {
	ratio := func(b, a float64) float64 { return min(Ratio(b, a), Unbounded) }
	return Interval{
		Ratio: ratio(Median(before), Median(after)),
		Low:   ratio(slices.Max(before), slices.Min(after)),
		High:  ratio(slices.Min(before), slices.Max(after)),
	}
}

func downsample(values []float64) []float64 {
	if len(values) <= mostUnpaired {
		return values
	}
	kept := make([]float64, mostUnpaired)
	for i := range kept {
		kept[i] = values[i*len(values)/mostUnpaired]
	}
	return kept
}

// criticalU is the largest k with P(U <= k) <= alpha/2 for sets of m and n samples, or -1 if there is none.
func criticalU(m, n int, alpha float64) int {
	const mostExact = 25
	if m == 0 || n == 0 {
		return -1
	}
	if min(m, n) > mostExact {
		mean, spread := float64(m*n)/2, math.Sqrt(float64(m*n*(m+n+1))/12)
		return int(mean - 0.5 + spread*dist.StdNormal.InvCDF(alpha/2))
	}
	// The ways to get each U are the coefficients of a Gaussian binomial, built a factor at a time.
	m, n = min(m, n), max(m, n)
	p := make([]float64, m*n/2+1)
	p[0] = 1
	for i := 1; i <= m; i++ {
		for u := len(p) - 1; u >= n+i; u-- {
			p[u] -= p[u-n-i]
		}
		for u := i; u < len(p); u++ {
			p[u] += p[u-i]
		}
		for u := range p {
			p[u] *= float64(i) / float64(n+i)
		}
	}
	return lastWithin(p, alpha/2)
}

// FewestUnpaired is how many samples of each side give Unpaired an interval, at any error rate up to 5%.
const FewestUnpaired = 4

// Across combines independent estimates of one ratio, such as those of several builds, by Student's t.
func Across(ratios []float64, alpha float64) Interval {
	logs := slices.Clone(ratios)
	for i, r := range logs {
		logs[i] = logRatio(1, r)
	}
	n, mean := float64(len(logs)), dist.Mean(logs)
	if n < 2 {
		return invert(logs, -1)
	}
	half := dist.InvCDF(dist.TDist{V: n - 1})(1-alpha/2) * dist.StdDev(logs) / math.Sqrt(n)
	return Interval{fromLog(mean), fromLog(mean - half), fromLog(mean + half)}
}

// Needed estimates how many samples would turn an inconclusive interval from n of them into a verdict.
func (in Interval) Needed(n int, minEffect float64) int {
	if in.Low <= 0 || in.High >= Unbounded {
		return max(2*n, 12)
	}
	half, change, effect := math.Log(in.High/in.Low)/2, math.Abs(math.Log(in.Ratio)), math.Log(1+minEffect)
	// The interval must shrink until it leaves out either 1 or the minimum effect. Part of the estimate is noise.
	room := max(0.8*(change-half/2), effect/2)
	// More rounds bring more looks at the data, each of which widens the interval.
	needed := 1.5 * float64(n) * max(1, (half/room)*(half/room))
	step := max(1, math.Pow(10, math.Floor(math.Log10(needed))-1))
	return int(math.Ceil(needed/step) * step)
}
