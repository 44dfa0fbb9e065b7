package probe

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"whet.example/whet/internal/base/cgroup"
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
	return appendUsage(appendSystem(b))
}

// appendSystem adds what Linux says of the process's resident memory and of its CPU quota.
func appendSystem(b []byte) []byte {
	status, _ := os.ReadFile("/proc/self/status") // other systems have none
	for line := range strings.Lines(string(status)) {
		if words := strings.Fields(line); len(words) > 1 && (strings.HasPrefix(line, "Vm") || strings.HasPrefix(line, "Rss")) {
			b = fmt.Appendln(b, strings.TrimSuffix(words[0], ":"), words[1])
		}
	}
	if maps, err := os.ReadFile("/proc/self/maps"); err == nil {
		b = fmt.Appendln(b, "mappings", bytes.Count(maps, []byte("\n")))
	}
	return append(b, cgroup.Counters(os.DirFS("/"))...)
}
