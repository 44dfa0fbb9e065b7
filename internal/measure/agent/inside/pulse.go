//go:build go1.21

package inside

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

// pulse is a few counters at one moment. Taking one stops nothing and allocates nothing.
type pulse struct {
	at, cpu    time.Duration
	goroutines int
	values     [len(pulseMetrics)]uint64
}

var (
	pulseMetrics = [...]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}}

	pulses     []pulse // nil unless they are wanted
	pulseStart time.Time
	pulseGap   time.Duration
)

func startPulses() {
	const most = 256
	pulses, pulseStart, pulseGap = make([]pulse, 0, most), time.Now(), 250*time.Millisecond
	takePulse()
}

// takePulse takes one if it is due. When there is no more room, every second one goes.
func takePulse() {
	if pulses == nil || time.Since(pulseStart) < time.Duration(len(pulses))*pulseGap {
		return
	}
	if len(pulses) == cap(pulses) {
		for i := range pulses[:len(pulses)/2] {
			pulses[i] = pulses[2*i]
		}
		pulses, pulseGap = pulses[:len(pulses)/2], 2*pulseGap
	}
	p := pulse{at: time.Since(pulseStart), cpu: cpuTime(), goroutines: runtime.NumGoroutine()}
	metrics.Read(pulseMetrics[:])
	for i, s := range pulseMetrics {
		if s.Value.Kind() == metrics.KindUint64 {
			p.values[i] = s.Value.Uint64()
		}
	}
	pulses = append(pulses, p)
}

// savePulses writes a line of numbers for each, and takes no more.
func savePulses(name string) {
	var b []byte
	for _, p := range pulses {
		b = fmt.Appendln(b, int64(p.at), int64(p.cpu), p.goroutines, p.values[0], p.values[1], p.values[2])
	}
	pulses = nil
	save(name, b)
}
