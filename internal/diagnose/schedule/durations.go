package schedule

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"whet.example/whet/internal/formats/result"
)

// durations gathers a distribution. The zero value is empty.
type durations struct {
	result.Distribution
	histogram *hdrhistogram.Histogram
}

func (d *durations) add(ns int64) {
	const longest = int64(24 * time.Hour)
	if d.histogram == nil {
		d.histogram = hdrhistogram.New(1, longest, 2)
	}
	_ = d.histogram.RecordValue(min(max(ns, 0), longest)) // it is in range
	d.Count, d.Total, d.Max = d.Count+1, d.Total+ns, max(d.Max, ns)
}

func (d *durations) done() result.Distribution {
	if d.histogram != nil {
		for percentile, to := range map[float64]*int64{50: &d.P50, 90: &d.P90, 99: &d.P99, 99.9: &d.P999} {
			*to = min(d.histogram.ValueAtPercentile(percentile), d.Max)
		}
	}
	return d.Distribution
}
