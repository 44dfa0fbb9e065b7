package workload

import (
	"context"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// model is a benchmark whose times follow from a formula.
type model struct {
	shape
	seconds func(ops float64) float64 // of the timed part
	flaw    string
}

// delay is time in which a process has no core, inside its timed part and outside it.
type delay struct{ timed, untimed float64 }

// calibrate calibrates the model on a machine that delays each process, by its number. It also returns how many there were.
func (m model) calibrate(t *testing.T, delayOf func(process int) delay) (w *run.Workload, processes int) {
	t.Helper()
	const start = 0.004
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	w = &run.Workload{Name: "BenchmarkModel"}
	c := &calibrator{shape: m.shape, w: w, run: func(_ context.Context, job Job) (Sample, error) {
		work, lost := m.seconds(float64(job.Ops)), delayOf(processes)
		processes++
		return Sample{
			Metrics: map[string]float64{result.Time: (work + lost.timed) / float64(job.Ops)},
			Wall:    duration(start + work + lost.timed + lost.untimed), CPU: duration(start + work),
		}, nil
	}}
	if err := c.calibrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return w, processes
}

var models = map[string]model{
	"steady":             {seconds: func(ops float64) float64 { return 20e-6 * ops }},
	"steady with a call": {shape: shape{setup: 3}, seconds: func(ops float64) float64 { return 3e-3 * ops }},
	"growing":            {seconds: func(ops float64) float64 { return 1.3e-9 * ops * ops }, flaw: run.GrowingCost},
	"set-up":             {shape: shape{setup: 3}, seconds: func(ops float64) float64 { return 0.04 + 2e-6*ops }, flaw: run.TimedSetup},
}

func flawsOf(w *run.Workload) (kinds string) {
	for _, flaw := range w.Flaws {
		kinds += flaw.Kind
	}
	return kinds
}

func TestNoOneDelayChangesABenchmarksFlaws(t *testing.T) {
	for name, m := range models {
		quiet, processes := m.calibrate(t, func(int) delay { return delay{} })
		if got := flawsOf(quiet); got != m.flaw {
			t.Errorf("%s has the flaws %q on a quiet machine", name, got)
		}
		for _, lost := range []delay{{timed: 0.005}, {timed: 0.15}, {timed: 0.9}, {untimed: 0.15}, {untimed: 0.9}} {
			for delayed := range processes {
				w, _ := m.calibrate(t, func(process int) delay {
					if process == delayed {
						return lost
					}
					return delay{}
				})
				if got := flawsOf(w); got != m.flaw {
					t.Errorf("%s has the flaws %q if process %d loses %+v", name, got, delayed, lost)
				}
			}
		}
	}
}

func TestAStallDoesNotEndACalibrationEarly(t *testing.T) {
	// The first three processes run 1, 20 and 400 operations, which is far too few.
	for delayed := range 3 {
		w, _ := models["steady"].calibrate(t, func(process int) delay {
			if process == delayed {
				return delay{timed: 0.15}
			}
			return delay{}
		})
		if w.OpSeconds > 21e-6 {
			t.Errorf("if process %d stalls, an operation seems to take %g s", delayed, w.OpSeconds)
		}
	}
}

func TestOnAQuietMachineGrowthIsRuledOutByOneRun(t *testing.T) {
	// They run 1, 20, 400, 6,000 and 750 operations.
	if _, processes := models["steady"].calibrate(t, func(int) delay { return delay{} }); processes != 5 {
		t.Errorf("it took %d processes", processes)
	}
}
