package workload

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// calibration is how long a workload must run for its speed to be known.
const calibration = 80 * time.Millisecond

// calibrator finds a workload's speed, and on the way, whether its benchmark can be trusted.
//
// A busy machine can add any delay to a run, and never shortens one. So a run that decides
// something is repeated if its process waited, and the quickest counts.
type calibrator struct {
	shape
	w     *run.Workload
	run   func(context.Context, Job) (Sample, error)
	once  float64 // seconds that are timed and do not repeat
	light bool    // a process costs little to start
	env   []string
}

// timing is the outcome of one process.
type timing struct {
	Sample
	ops   int
	total float64 // seconds that the operations took in all
}

// work is the seconds of one operation, and no more than its part of the process's CPU time. On a busy
// machine a short run fits in one turn on a core and a long one does not, which is no growth.
func (t timing) work() float64 {
	return min(t.total, cmp.Or(t.CPU.Seconds(), t.total)) / float64(t.ops)
}

// waited reports whether the process was on a core for less than a share of its time.
func (t timing) waited(share float64) bool {
	return t.CPU > 0 && t.CPU.Seconds() < share*t.Wall.Seconds()
}

// A process that is on a core for a smaller share of its time than these was held up, or did little but wait.
const heldUp, stalled = 0.9, 0.125

// Calibrate measures w with all profilers off, and fills in its metrics, timings and flaws.
// Later processes run a fixed number of operations, so that their length can be planned.
func (s *Suite) Calibrate(ctx context.Context, w *run.Workload, v gotool.Variant) error {
	c := &calibrator{w: w, run: func(ctx context.Context, job Job) (Sample, error) {
		job.Variant = v
		return s.Run(ctx, w, job)
	}}
	if c.isBenchmark() {
		c.shape = shapeOf(s.Graph.Package(w.Package), w.Name)
	}
	return c.calibrate(ctx)
}

func (c *calibrator) isBenchmark() bool { return c.w.Kind == "" && c.w.Tests == "" }

func (c *calibrator) calibrate(ctx context.Context) error {
	w := c.w
	w.StartSeconds, w.OpSeconds, w.MostOps, w.Flaws = 0, 0, 0, nil
	for ops := 1; ; {
		last, err := c.measure(ctx, ops)
		if err != nil {
			return err
		}
		next := min(OpsFor(w, calibration*3/2), c.step(ops))
		if float64(ops)*w.OpSeconds < calibration.Seconds() && next > ops {
			ops = next
		} else if c.isBenchmark() {
			return c.checkGrowth(ctx, last)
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

// quickest times some operations, and again for as long as doubt holds of the quickest run, up to so many tries.
func (c *calibrator) quickest(ctx context.Context, ops, tries int, doubt func(timing) bool) (best timing, err error) {
	for try := 0; try == 0 || (try < tries && doubt(best)); try++ {
		sample, err := c.run(ctx, Job{Ops: ops, Env: c.env})
		if err != nil {
			return timing{}, err
		}
		// A benchmark can report a time of its own making, but cannot outlast its process.
		got := timing{sample, ops, min(sample.Metrics[result.Time]*float64(ops), sample.Wall.Seconds())}
		if try == 0 {
			best = got
		}
		// The timed part and the rest of the process can each be delayed alone.
		wall := min(best.Wall, got.Wall)
		if got.total < best.total {
			best = got
		}
		best.Wall, best.CPU = wall, min(best.CPU, got.CPU)
	}
	return best, nil
}

func (c *calibrator) measure(ctx context.Context, ops int) (timing, error) {
	const longestStall = 2.0
	w := c.w
	// One stall could end the calibration early, and every later process would then be far too short.
	// Only a benchmark is sure to be safe to run once more.
	got, err := c.quickest(ctx, ops, 2, func(t timing) bool {
		wall := t.Wall.Seconds()
		return c.isBenchmark() && t.waited(stalled) && wall > calibration.Seconds() && wall > 2*w.StartSeconds && wall < longestStall
	})
	if err != nil {
		return got, err
	}
	if ops == 1 {
		if err := c.checkSetup(ctx, got.total); err != nil {
			return got, err
		}
	}
	wall, timed := got.Wall.Seconds(), max(got.total-c.once, got.total/1000)/float64(ops)
	w.Metrics, w.OpSeconds, w.Exit = got.Metrics, timed, got.Exit
	if ops == 1 {
		w.StartSeconds = wall - timed
		// On a busy machine, most of a start is the wait for a core.
		c.light = w.StartSeconds < 0.05 || (got.CPU < 50*time.Millisecond && w.StartSeconds < 0.5)
	} else {
		// Work under a stopped timer takes time too. Set-up runs twice in a b.N benchmark.
		w.OpSeconds = max(timed, (wall-3*w.StartSeconds)/float64(ops))
	}
	return got, nil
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
	isAllWork := func(few timing) bool { return few.total < noticeable || (first > slow && few.total > 1.7*first) }
	few, err := c.quickest(ctx, 2, 2, func(t timing) bool { return !isAllWork(t) })
	if err != nil || isAllWork(few) {
		return err
	}
	isLonger := func(more timing) bool { return more.total >= 3*few.total }
	mayBeDelay := func(more timing) bool { return isLonger(more) && more.waited(heldUp) && more.total < longest }
	more, err := c.quickest(ctx, 8, 2, mayBeDelay)
	if err == nil && !isLonger(more) && more.total < longest {
		// A busy machine can double any of these times, but hides little in sixteen times the work.
		more, err = c.quickest(ctx, 32, 2, mayBeDelay)
	}
	if err != nil {
		return err
	}
	each := max(0, more.total-few.total) / float64(more.ops-few.ops)
	if once := few.total - 2*each; once > worth*each {
		c.once = once
		c.flaw(run.TimedSetup, c.setup, "call b.ResetTimer() after it, or write the loop as `for b.Loop()`", "has %s of set-up inside its timed part", unit.Seconds(c.once))
	}
	return nil
}

// growth compares the cost of an operation in a long run with that in a run an eighth as long.
// If it has grown, growth says by how much. Otherwise it returns "".
func (c *calibrator) growth(ctx context.Context, long timing) (string, error) {
	const part, grown, leastCost, firstCollections = 8, 3.0, 20e-9, 16 << 20
	if long.ops < 2*part || long.work() <= leastCost || c.once > 0 || c.w.StartSeconds >= 0.5 {
		return "", nil
	}
	// The short run of a growing cost can be over in a millisecond, so one lost turn on a core would hide the growth.
	tries := 2
	if c.light {
		tries = 5
	}
	short, err := c.quickest(ctx, long.ops/part, tries, func(t timing) bool { return t.waited(heldUp) && long.work() <= grown*t.work() })
	hasGrown := func(t timing) bool { return t.work() > grown*short.work() }
	if err != nil || !hasGrown(long) {
		return "", err
	}
	// A short run can end before the first collection, and so seem cheaper. Then neither collects.
	if long.Metrics[result.Bytes]*float64(short.ops) < firstCollections {
		c.env = []string{"GOGC=off"}
	}
	if long, err = c.quickest(ctx, long.ops, 3, hasGrown); err != nil || !hasGrown(long) {
		return "", err
	}
	return fmt.Sprintf("an operation takes %s in a run of %s, and %s in a run of %s",
		unit.Seconds(short.work()), unit.Count(float64(short.ops)), unit.Seconds(long.work()), unit.Count(float64(long.ops))), nil
}

// checkGrowth finds a benchmark whose work depends on b.N in any other way than by repeating.
func (c *calibrator) checkGrowth(ctx context.Context, last timing) error {
	change, err := c.growth(ctx, last)
	if err != nil {
		return err
	}
	w, ops, grows := c.w, last.ops, change != ""
	const fixed = "give the code an input of fixed size, and use b.N only to count"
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
