package probe

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

// readMetrics returns lines of a name and a number. The first tells whet that this is a probe.
func readMetrics() []byte {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	b := fmt.Appendf(nil, "whet_probe 1\ntime_ns %d\nalloc_bytes %d\nalloc_objects %d\ngc_cycles %d\ngc_pause_ns %d\n",
		time.Now().UnixNano(), m.TotalAlloc, m.Mallocs, m.NumGC, m.PauseTotalNs)
	b = fmt.Appendln(b, "goroutines", runtime.NumGoroutine())
	for _, d := range metrics.All() {
		sample := []metrics.Sample{{Name: d.Name}}
		switch d.Kind {
		case metrics.KindUint64:
			metrics.Read(sample)
			b = fmt.Appendln(b, d.Name, sample[0].Value.Uint64())
		case metrics.KindFloat64:
			metrics.Read(sample)
			b = fmt.Appendln(b, d.Name, sample[0].Value.Float64())
		}
	}
	return appendUsage(b)
}
