package result

import (
	"fmt"
	"math"
	"strings"

	"whet.example/whet/internal/base/unit"
)

// Comparison is one metric of one benchmark, new against old.
type Comparison struct {
	Name    string       `json:"name"`
	Package string       `json:"package"`
	Metric  string       `json:"metric"`
	Ratio   float64      `json:"ratio"`
	Low     float64      `json:"low"`
	High    float64      `json:"high"`
	Verdict SpeedVerdict `json:"verdict"`
	Old     float64      `json:"old"` // median
	New     float64      `json:"new"`
	Rounds  int          `json:"rounds"`
	Layouts int          `json:"layouts"` // builds of each side
	// OneCore is set if both sides ran at once on one core. The figures are then by CPU time, and not by the wall clock.
	OneCore bool `json:"one_core,omitempty"`
	// Per is set if a driver loaded the service, and says what the figures are of: PerDriverRun or PerRequest.
	Per string `json:"per,omitempty"`
	// MinEffect is the least change that counts, and that the verdict "same" rules out.
	MinEffect      float64 `json:"min_effect,omitempty"`
	HigherIsBetter bool    `json:"higher_is_better,omitempty"`
	// LowerIsBetter is set where the benchmark's output says so, for a unit whose name does not.
	LowerIsBetter bool `json:"lower_is_better,omitempty"`
	// Exact is set if the output declares the unit with assume=exact.
	Exact bool `json:"exact,omitempty"`
	// FromZero is set if Old is 0 and New is not. There is no ratio then, and Ratio is Unbounded.
	FromZero bool `json:"from_zero,omitempty"`
	// Needed is about how many rounds would settle a comparison that is inconclusive.
	Needed     int       `json:"rounds_needed,omitempty"`
	OldSamples []float64 `json:"old_samples,omitempty"`
	NewSamples []float64 `json:"new_samples,omitempty"`
}

// What the figures of a service under a driver can be of.
const (
	PerDriverRun = "driver run"
	PerRequest   = "request"
)

// SpeedVerdict is "better", "worse", "same" or "inconclusive". Package stats decides it.
type SpeedVerdict string

// Unbounded stands for an infinite ratio, which JSON cannot hold.
const Unbounded = 1e9

// IsRate reports whether a unit is something per second, of which more is better.
func IsRate(metric string) bool {
	return strings.HasSuffix(metric, "/s") || strings.HasSuffix(metric, "/sec")
}

// IsSize reports whether the metric is memory, which does not follow the machine's speed.
func (c Comparison) IsSize() bool { return c.Metric == Bytes || c.Metric == Allocs || c.Metric == Peak }

// HasDirection reports whether the unit says if more is better or worse. Nothing does for "hit-ratio", and its verdict takes lower as better.
func (c Comparison) HasDirection() bool {
	return c.HigherIsBetter || c.LowerIsBetter || c.IsSize() || strings.HasSuffix(c.Metric, "/op") || strings.HasSuffix(c.Metric, "-sec") || strings.HasPrefix(c.Metric, "sec/")
}

// Figure writes a value of the metric.
func (c Comparison) Figure(value float64) string {
	switch head, _, _ := strings.Cut(c.Metric, "/"); {
	case c.Metric == GCShare, c.Metric == Share && c.Name == "": // a move's; a benchmark may have a metric of that name
		return unit.Percent(value)
	case c.Metric == "B/s":
		return unit.Bytes(value) + "/s"
	case head == "sec" || strings.HasSuffix(head, "-sec"):
		return unit.Seconds(value)
	case head == "B" || strings.HasSuffix(head, "-B"):
		return unit.Bytes(value)
	case value < 100 && c.Metric != Allocs && c.Metric != Rate:
		return fmt.Sprintf("%.3g", value)
	}
	return unit.Count(value)
}

// Change writes the medians, as in "52 -> 14 allocations".
func (c Comparison) Change() string {
	change := c.Figure(c.Old) + " -> " + c.Figure(c.New)
	if c.Metric == Allocs {
		change += " allocations"
	}
	if c.OneCore && c.Metric == Time {
		change += " of CPU time on one core"
	}
	return change
}

// HasInterval reports whether the samples were enough to rule anything out.
func (c Comparison) HasInterval() bool { return c.Low > 0 || c.High < Unbounded }

// Interval writes the ratio with its bounds, as in "0.60 [0.57, 0.62]".
func (c Comparison) Interval() string {
	switch {
	case c.FromZero:
		return "from 0"
	case !c.HasInterval():
		return fmt.Sprintf("%.2f [too few rounds for an interval]", c.Ratio)
	case c.High >= Unbounded:
		return fmt.Sprintf("%.2f [%.2f or more]", c.Ratio, c.Low)
	}
	if c.Ratio > 0 && c.Ratio < 0.1 {
		// Two figures, and no exponent.
		places := func(x float64) int { return max(2, 1-int(math.Floor(math.Log10(max(x, 1e-9))))) }
		return fmt.Sprintf("%.*f [%.*f, %.*f]", places(c.Ratio), c.Ratio, places(c.Low), c.Low, places(c.High), c.High)
	}
	return fmt.Sprintf("%.2f [%.2f, %.2f]", c.Ratio, c.Low, c.High)
}

// IsSpeed reports whether this is the metric by which its workload is called faster.
func (c Comparison) IsSpeed() bool { return c.Metric == Time || c.Metric == CPU }

// Label names a service's metric. It is empty for one that its unit explains.
func (c Comparison) Label() string {
	if c.Per != "" {
		return map[string]string{CPU: "CPU per " + c.Per, Time: "time per " + c.Per}[c.Metric]
	}
	return map[string]string{CPU: "CPU per request", Rate: "requests a second", P50: "p50 latency", P99: "p99 latency"}[c.Metric]
}
