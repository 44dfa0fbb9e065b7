package capture

import (
	"testing"
	"time"
)

func TestAProfileWithFewSamplesIsTakenAgainIfThatHelps(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name              string
		window, cpu, want time.Duration
	}{
		{"an idle machine", 3000 * ms, 2900 * ms, 0},
		{"a busy machine", 3000 * ms, 1000 * ms, 9000 * ms},
		{"a very busy machine", 3000 * ms, 120 * ms, 12000 * ms},
		{"a benchmark that sleeps", 3000 * ms, 20 * ms, 0},
		{"one of many benchmarks", 700 * ms, 100 * ms, 0},
	} {
		if got := longerWindow(c.window, c.cpu); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
