package diagnose_test

import (
	"testing"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/measure/fixture"
)

// The time of these loops is under no line of the user's, and the last snapshot no longer shows them.
func TestSpinThatEndsBeforeTheCommand(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, "-- main.go --\n"+memoryProgram)
	if m.Suite.Tool.Env.GOOS == "windows" {
		t.Skip("the program uses mmap")
	}
	for _, c := range []struct {
		scheduler, paused string
		goroutines        int64
		want              string
	}{
		{"runtime.gosched_m", "runtime.Gosched await", 1, "main.await"},
		{"runtime.park_m", "time.Sleep poll", 50, "main.poll"},
		{"runtime.park_m", "time.Sleep poll", 1, ""}, // one sleeper counts once, however many snapshots show it
	} {
		r := newStatedRun(t, m)
		r.cpu(map[string]int64{c.scheduler + " runtime.mcall": 100})
		for second := range 3 {
			r.goroutines(float64(second), map[string][]int64{c.paused: {c.goroutines}})
		}
		r.goroutines(3, map[string][]int64{"runtime.main": {1}})
		got := ""
		for _, f := range diagnose.Run(m.Program, r.Run).Findings {
			if f.Rule == "busy-wait" {
				got += f.Function
			}
		}
		if got != c.want {
			t.Errorf("%d in %s: got busy-wait in %q, want %q", c.goroutines, c.paused, got, c.want)
		}
	}
}
