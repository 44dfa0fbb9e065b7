//go:build go1.21

package inside

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

// reading is a few counters at one moment. Taking one stops nothing and allocates nothing.
type reading struct {
	at, cpu    time.Duration
	goroutines int
	values     [len(readingMetrics)]uint64
}

var (
	readingMetrics = [...]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}}

	readings     []reading // nil unless they are wanted
	readingStart time.Time
	readingGap   time.Duration
)

func startReadings() {
	const most = 256
	readings, readingStart, readingGap = make([]reading, 0, most), time.Now(), 250*time.Millisecond
	takeReading()
}

// takeReading takes one if it is due. When there is no more room, every second one goes.
func takeReading() {
	if readings == nil || time.Since(readingStart) < time.Duration(len(readings))*readingGap {
		return
	}
	if len(readings) == cap(readings) {
		for i := range readings[:len(readings)/2] {
			readings[i] = readings[2*i]
		}
		readings, readingGap = readings[:len(readings)/2], 2*readingGap
	}
	p := reading{at: time.Since(readingStart), cpu: cpuTime(), goroutines: runtime.NumGoroutine()}
	metrics.Read(readingMetrics[:])
	for i, s := range readingMetrics {
		if s.Value.Kind() == metrics.KindUint64 {
			p.values[i] = s.Value.Uint64()
		}
	}
	readings = append(readings, p)
}

// saveReadings writes a line of numbers for each, and takes no more.
func saveReadings(name string) {
	var b []byte
	for _, p := range readings {
		b = fmt.Appendln(b, int64(p.at), int64(p.cpu), p.goroutines, p.values[0], p.values[1], p.values[2])
	}
	readings = nil
	save(name, b)
}
