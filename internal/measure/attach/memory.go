package attach

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"whet.example/whet/internal/measure/run"
)

// readMemory stores the service's counters beside a snapshot. A service without them still gives its profiles,
// so a failure here is no gap.
func (r *replica) readMemory(ctx context.Context, name string, at time.Duration) {
	query := "heap?debug=1"
	if r.probe {
		query = "metrics"
	}
	body, err := r.get(ctx, query, 0)
	if !r.probe {
		body = memStats(body, time.Now())
	}
	if err == nil && len(body) > 0 {
		r.keep(run.Profile{Kind: run.Metrics, File: r.store("memory-"+name, body), At: at.Seconds()})
	}
}

var memStatsLine = regexp.MustCompile(`(?m)^# (\w+) = (\d+)`)

// memStatsNames gives a probe's names for the figures at the end of a heap profile in text.
var memStatsNames = map[string]string{
	"Sys": "/memory/classes/total:bytes", "HeapReleased": "/memory/classes/heap/released:bytes", "Stack": "/memory/classes/heap/stacks:bytes",
	"NextGC": "/gc/heap/goal:bytes", "NumGC": "gc_cycles", "NumForcedGC": "/gc/cycles/forced:gc-cycles", "MaxRSS": "peak_rss_bytes",
}

// memStats returns those figures as lines of a name and a number, or nil if the text has none.
func memStats(text []byte, now time.Time) (lines []byte) {
	const longestTrailer = 64 << 10
	for _, m := range memStatsLine.FindAllSubmatch(text[max(0, len(text)-longestTrailer):], -1) {
		if name := memStatsNames[string(m[1])]; name != "" {
			lines = fmt.Appendf(lines, "%s %s\n", name, m[2])
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Appendln(lines, "time_ns", now.UnixNano())
}
