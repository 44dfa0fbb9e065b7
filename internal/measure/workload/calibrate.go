package workload

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// calibration is how long a workload must run for its speed to be known.
const calibration = 80 * time.Millisecond

// calibrator finds a workload's speed, and on the way, whether its benchmark can be trusted.
type calibrator struct {
	*Suite
	shape
	w       *run.Workload
	variant gotool.Variant
	once    float64 // seconds that are timed and do not repeat
	light   bool    // a process costs little to start
	env     []string
}

// Calibrate measures w with all profilers off, and fills in its metrics, timings and flaws.
// Later processes run a fixed number of operations, so that their length can be planned.
func (s *Suite) Calibrate(ctx context.Context, w *run.Workload, v gotool.Variant) error {
	c := &calibrator{Suite: s, w: w, variant: v}
	isBenchmark := w.Kind == "" && w.Tests == ""
	if isBenchmark {
		c.shape = shapeOf(s.Graph.Package(w.Package), w.Name)
	}
	w.StartSeconds, w.OpSeconds, w.MostOps, w.Flaws = 0, 0, 0, nil
	for ops := 1; ; {
		if err := c.measure(ctx, ops); err != nil {
			return err
		}
		next := min(OpsFor(w, calibration*3/2), c.step(ops))
		if float64(ops)*w.OpSeconds < calibration.Seconds() && next > ops {
			ops = next
		} else if isBenchmark {
			return c.checkGrowth(ctx, ops)
		} else {
			return nil
		}
	}
}

// step goes slowly where the work may follow b.N: Fib(1000) never ends.
func (c *calibrator) step(ops int) int {
	switch {
	case c.count+c.index > 0 && ops < 100 && c.light:
		return ops + 1 + ops/4
	case c.light:
		return 20 * ops
	}
	return 1000 * ops
}

// time returns the seconds that some operations take in all, and the process's sample.
func (c *calibrator) time(ctx context.Context, ops int) (float64, Sample, error) {
	sample, err := c.Run(ctx, c.w, Job{Variant: c.variant, Ops: ops, Env: c.env})
	// A benchmark can report a time of its own making, but cannot outlast its process.
	return min(sample.Metrics[result.Time]*float64(ops), sample.Wall.Seconds()), sample, err
}

func (c *calibrator) measure(ctx context.Context, ops int) error {
	total, sample, err := c.time(ctx, ops)
	if err != nil {
		return err
	}
	w, wall := c.w, sample.Wall.Seconds()
	if ops == 1 {
		if err := c.checkSetup(ctx, total); err != nil {
			return err
		}
	}
	timed := max(total-c.once, total/1000) / float64(ops)
	w.Metrics, w.OpSeconds, w.Exit = sample.Metrics, timed, sample.Exit
	if ops == 1 {
		w.StartSeconds = wall - timed
		// On a busy machine, most of a start is the wait for a core.
		c.light = w.StartSeconds < 0.05 || (sample.cpu < 50*time.Millisecond && w.StartSeconds < 0.5)
	} else {
		// Work under a stopped timer takes time too. Set-up runs twice in a b.N benchmark.
		w.OpSeconds = max(timed, (wall-3*w.StartSeconds)/float64(ops))
	}
	return nil
}

// leastWork is the quickest of some tries, and no more than the CPU time of the process. On a busy machine
// a short run fits in one turn on a core and a long one does not, which is no growth.
func (c *calibrator) leastWork(ctx context.Context, ops, tries int) (float64, error) {
	seconds := math.Inf(1)
	for range tries {
		total, sample, err := c.time(ctx, ops)
		if err != nil {
			return 0, err
		}
		seconds = min(seconds, total, cmp.Or(sample.cpu.Seconds(), total))
	}
	return seconds, nil
}

func (c *calibrator) flaw(kind string, line int, remedy, format string, args ...any) {
	c.w.Flaws = append(c.w.Flaws, result.Flaw{Kind: kind, File: c.file, Line: cmp.Or(line, c.start), Why: fmt.Sprintf(format, args...), Remedy: remedy})
}

// checkSetup finds set-up that is timed, and costs eight operations or more: many then take hardly longer than two.
// One will not do, since the first of a process also pays for what is made lazily.
func (c *calibrator) checkSetup(ctx context.Context, first float64) error {
	const noticeable, slow, longest, worth = 0.002, 0.5, 2.0, 8.0
	if c.setup == 0 || first < noticeable || first > longest {
		return nil
	}
	few, _, err := c.time(ctx, 2)
	if err != nil || few < noticeable || (first > slow && few > 1.7*first) {
		return err
	}
	again, _, err := c.time(ctx, 2)
	few = min(few, again)
	if err != nil || few < noticeable {
		return err
	}
	ops := 8
	more, _, err := c.time(ctx, ops)
	if err == nil && more < 3*few && more < longest {
		// A busy machine can double any of these times, but hides little in sixteen times the work.
		ops = 32
		more, _, err = c.time(ctx, ops)
	}
	if each := max(0, more-few) / float64(ops-2); err == nil && few-2*each > worth*each {
		c.once = few - 2*each
		c.flaw(run.TimedSetup, c.setup, "call b.ResetTimer() after it, or write the loop as `for b.Loop()`", "has %s of set-up inside its timed part", unit.Seconds(c.once))
	}
	return err
}

// checkGrowth compares the cost of an operation with that in a run an eighth as long.
func (c *calibrator) checkGrowth(ctx context.Context, ops int) error {
	const part, grown, firstCollections = 8, 3.0, 16 << 20
	w, grows := c.w, false
	var before, after float64
	if ops >= 2*part && c.once == 0 && w.StartSeconds < 0.5 {
		short, _, err := c.time(ctx, ops/part)
		before, after = short/float64(ops/part), w.Metrics[result.Time]
		if err == nil && after > grown*before && after > 20e-9 {
			// A short run can end before the first collection, and so seem cheaper. Then neither collects.
			if w.Metrics[result.Bytes]*float64(ops/part) < firstCollections {
				c.env = []string{"GOGC=off"}
			}
			after, err = c.leastWork(ctx, ops, 3)
			after /= float64(ops)
			grows = after > grown*before
		}
		if err != nil {
			return err
		}
	}
	const fixed = "give the code an input of fixed size, and use b.N only to count"
	change := fmt.Sprintf("an operation takes %s in a run of %s, and %s in a run of %s", unit.Seconds(before), unit.Count(float64(ops/part)), unit.Seconds(after), unit.Count(float64(ops)))
	switch {
	case grows && c.count > 0:
		c.flaw(run.CountAsInput, c.count, fixed, "uses b.N as an input: %s", change)
	case c.looped:
		c.flaw(run.CountAsInput, c.count, fixed, "uses b.N as an input, so each run measures other work")
	case grows && c.index > 0:
		c.flaw(run.GrowingCost, c.index, fixed, "passes on its loop's index, and its cost grows with b.N: %s", change)
	case grows:
		c.flaw(run.GrowingCost, 0, "start each operation from the same state; something is probably added to and never emptied", "has a cost that grows with b.N: %s", change)
	case ops == maxOps && w.Metrics[result.Time] < 0.05e-9:
		c.flaw(run.RemovedWork, 0, "put the work in `for b.Loop()`", "does not repeat its work b.N times")
	}
	if grows {
		w.MostOps = ops // a longer run may never end
	}
	return nil
}
