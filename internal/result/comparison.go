package result

import (
	"fmt"

	"whet.example/whet/internal/stats"
	"whet.example/whet/internal/unit"
)

// Comparison is one metric of one benchmark, new against old.
type Comparison struct {
	Name    string        `json:"name"`
	Package string        `json:"package"`
	Metric  string        `json:"metric"`
	Ratio   float64       `json:"ratio"`
	Low     float64       `json:"low"`
	High    float64       `json:"high"`
	Verdict stats.Verdict `json:"verdict"`
	Old     float64       `json:"old"` // median
	New     float64       `json:"new"`
	Rounds  int           `json:"rounds"`
	Layouts int           `json:"layouts"` // builds of each side
}

// Change writes the medians, as in "52 -> 14 allocations".
func (c Comparison) Change() string {
	switch c.Metric {
	case Rate:
		return unit.Count(c.Old) + " -> " + unit.Count(c.New)
	case Time, CPU, P50, P99:
		return unit.Seconds(c.Old) + " -> " + unit.Seconds(c.New)
	case Bytes:
		return unit.Bytes(c.Old) + " -> " + unit.Bytes(c.New)
	}
	return unit.Count(c.Old) + " -> " + unit.Count(c.New) + " allocations"
}

// Interval writes the ratio with its bounds, as in "0.60 [0.57, 0.62]".
func (c Comparison) Interval() string {
	if c.High >= stats.Unbounded {
		return fmt.Sprintf("%.2f [too few rounds for an interval]", c.Ratio)
	}
	if c.Ratio > 0 && c.Ratio < 0.1 {
		return fmt.Sprintf("%.2g [%.2g, %.2g]", c.Ratio, c.Low, c.High)
	}
	return fmt.Sprintf("%.2f [%.2f, %.2f]", c.Ratio, c.Low, c.High)
}

// IsSpeed reports whether this is the metric by which its workload is called faster.
func (c Comparison) IsSpeed() bool { return c.Metric == Time || c.Metric == CPU }

// Label names a service's metric. It is empty for one that its unit explains.
func (c Comparison) Label() string {
	return map[string]string{CPU: "CPU per request", Rate: "requests a second", P50: "p50 latency", P99: "p99 latency"}[c.Metric]
}
