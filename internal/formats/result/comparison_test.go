package result

import "testing"

func TestAChangeIsWrittenInTheMetricsUnit(t *testing.T) {
	for _, c := range []struct {
		metric        string
		before, after float64
		want          string
		hasDirection  bool
	}{
		{Time, 0.0125, 3e-6, "12.5 ms -> 3 µs", true},
		{P99, 2, 0.5, "2 s -> 500 ms", true},
		{Bytes, 214000, 64, "214 KB -> 64 B", true},
		{Peak, 5e9, 1e6, "5 GB -> 1 MB", true},
		{Allocs, 1200, 9, "1,200 -> 9 allocations", true},
		{"hit-ratio", 0.98765, 0.5, "0.988 -> 0.5", false},
	} {
		got := Comparison{Name: "BenchmarkA", Metric: c.metric, Old: c.before, New: c.after}
		if got.Change() != c.want || got.HasDirection() != c.hasDirection {
			t.Errorf("%s: got %q, and a direction: %t", c.metric, got.Change(), got.HasDirection())
		}
	}
}

func TestInterval(t *testing.T) {
	for want, c := range map[string]Comparison{
		"0.60 [0.57, 0.62]":                     {Ratio: 0.6, Low: 0.571, High: 0.624},
		"0.025 [0.0012, 0.11]":                  {Ratio: 0.025, Low: 0.0012, High: 0.11},
		"3.00 [2.00 or more]":                   {Ratio: 3, Low: 2, High: Unbounded},
		"2.00 [too few rounds for an interval]": {Ratio: 2, High: Unbounded},
		"from 0":                                {Ratio: Unbounded, FromZero: true},
	} {
		if got := c.Interval(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
