//go:build go1.21

package inside

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"time"
)

var (
	longestPause uint64 // since the last mark
	seenCycles   uint32
	ownCycles    int // that the agent forced

	limitFromEnv = os.Getenv("GOMEMLIMIT") != "" && os.Getenv("GOMEMLIMIT") != "off"

	// systemFigures are those that are wanted from Linux's files on the process.
	systemFigures = []string{"VmHWM", "VmRSS", "VmData", "RssAnon", "RssFile", "RssShmem", "Threads", "read_bytes", "write_bytes"}
)

// stats returns lines of a name and a number: the process's usage, and every runtime metric that is one number.
func stats() []byte {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	for ; seenCycles < m.NumGC; seenCycles++ {
		longestPause = max(longestPause, m.PauseNs[seenCycles%uint32(len(m.PauseNs))])
	}
	b := fmt.Appendf(usage(), "time_ns %d\nalloc_bytes %d\nalloc_objects %d\ngc_cycles %d\ngc_pause_ns %d\ngc_longest_pause_ns %d\nagent_written %d\n",
		time.Now().UnixNano(), m.TotalAlloc, m.Mallocs, m.NumGC, m.PauseTotalNs, longestPause, written)
	fromEnv := 0
	if limitFromEnv {
		fromEnv = 1
	}
	b = fmt.Appendf(b, "agent_gc_cycles %d\ngomemlimit_is_set %d\n", ownCycles, fromEnv)
	if maps, err := os.ReadFile("/proc/self/maps"); err == nil {
		b = fmt.Appendln(b, "mappings", bytes.Count(maps, []byte("\n")))
	}
	if live := mostLive.Load(); live > 0 {
		b = fmt.Appendln(b, "most_live", live)
	}
	own := 1
	if piece != nil {
		own++
	}
	b = fmt.Appendln(b, "goroutines", max(1, runtime.NumGoroutine()-own))
	for _, file := range []string{"/proc/self/status", "/proc/self/io"} {
		content, _ := os.ReadFile(file) // only Linux has them
		for _, line := range strings.Split(string(content), "\n") {
			if name, value, _ := strings.Cut(line, ":"); slices.Contains(systemFigures, name) {
				b = fmt.Appendln(b, name, strings.Fields(value)[0])
			}
		}
	}
	var samples []metrics.Sample
	for _, d := range metrics.All() {
		if d.Kind != metrics.KindFloat64Histogram && !strings.HasPrefix(d.Name, "/godebug") {
			samples = append(samples, metrics.Sample{Name: d.Name})
		}
	}
	metrics.Read(samples)
	for _, s := range samples {
		if s.Value.Kind() == metrics.KindUint64 {
			b = fmt.Appendln(b, s.Name, s.Value.Uint64())
		} else if s.Value.Kind() == metrics.KindFloat64 {
			b = fmt.Appendln(b, s.Name, s.Value.Float64())
		}
	}
	return b
}
