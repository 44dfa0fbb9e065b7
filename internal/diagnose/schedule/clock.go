package schedule

import (
	"math"
	"time"

	"whet.example/whet/internal/formats/result"
)

// levels is how many goroutines are doing what, right now.
type levels struct {
	running   int // the program's own, outside the collector
	held      int // in a system call, with a core
	runnable  int // the program's own
	collector int // workers that are not idle ones, and assists
	onThread  int // all that run
	inSyscall int
	stopped   bool // the world, for the collector
	procs     int
	heap      float64
	goal      float64
}

func (l *levels) gcCores() int {
	if l.stopped {
		return l.procs
	}
	return min(l.collector, l.procs)
}

// clock adds up the levels over time.
type clock struct {
	levels
	from, now int64 // nothing before from counts

	work, kept, serial, gc, capacity float64 // core-nanoseconds
	// alone is the time during which just one of the program's goroutines was at work, with a core to spare.
	alone              int64
	peak, peakSyscalls int
	peakHeap           float64

	step  int64
	steps []step

	lost      float64 // the collector's part of the cores, added up over time
	lostRate  float64
	gcChanges []gcChange
}

type step struct{ cores, gc, runnable, threads, heap, goal float64 }

// gcChange is a moment at which the collector's part of the cores changed.
type gcChange struct {
	time int64
	lost float64
}

const (
	mostSteps     = 400
	mostGCChanges = 1 << 19
)

func (c *clock) advance(to int64) {
	start := max(c.now, c.from)
	c.now = to
	if to <= start {
		return
	}
	span, busy, gc := float64(to-start), c.running+c.held, float64(c.gcCores())
	c.work, c.kept, c.gc, c.capacity = c.work+span*float64(c.running), c.kept+span*float64(c.held), c.gc+span*gc, c.capacity+span*float64(c.procs)
	if busy == 1 && c.runnable == 0 {
		c.serial += span
		if c.procs > 1 {
			c.alone += to - start
		}
	}
	c.peak, c.peakSyscalls, c.peakHeap = max(c.peak, c.onThread+c.inSyscall), max(c.peakSyscalls, c.inSyscall), max(c.peakHeap, c.heap)
	if rate := gc / float64(max(c.procs, 1)); rate != c.lostRate || c.gcChanges == nil {
		c.noteGCChange(start)
		c.lostRate = rate
	}
	c.lost += span * c.lostRate
	for (to-c.from)/mostSteps >= c.step {
		c.coarsen()
	}
	for start < to {
		if start-c.from >= int64(len(c.steps))*c.step {
			c.steps = append(c.steps, step{})
		}
		s, end := &c.steps[len(c.steps)-1], min(to, c.from+int64(len(c.steps))*c.step)
		span, start = float64(end-start), end
		s.cores, s.gc, s.runnable, s.threads = s.cores+span*float64(busy), s.gc+span*gc, s.runnable+span*float64(c.runnable), s.threads+span*float64(c.onThread+c.inSyscall)
		s.heap, s.goal = max(s.heap, c.heap), max(s.goal, c.goal)
	}
}

// coarsen doubles the step, since the trace's length is not known until its end.
func (c *clock) coarsen() {
	c.step = max(2*c.step, 1000)
	merged := c.steps[:0]
	for i := 0; i < len(c.steps); i += 2 {
		a, b := c.steps[i], step{}
		if i+1 < len(c.steps) {
			b = c.steps[i+1]
		}
		merged = append(merged, step{a.cores + b.cores, a.gc + b.gc, a.runnable + b.runnable, a.threads + b.threads, max(a.heap, b.heap), max(a.goal, b.goal)})
	}
	c.steps = merged
}

// noteGCChange records one. When there are too many, it drops those between short stretches, which blurs only the shortest windows.
func (c *clock) noteGCChange(at int64) {
	for grain, full := int64(time.Microsecond), len(c.gcChanges) >= mostGCChanges; full && len(c.gcChanges) > mostGCChanges/2; grain *= 2 {
		kept := c.gcChanges[:1]
		for i, b := range c.gcChanges[1:] {
			if i+2 == len(c.gcChanges) || b.time-kept[len(kept)-1].time >= grain || c.gcChanges[i+2].time-b.time >= grain {
				kept = append(kept, b)
			}
		}
		c.gcChanges = kept
	}
	c.gcChanges = append(c.gcChanges, gcChange{at, c.lost})
}

func (c *clock) series() result.TraceSeries {
	s := result.TraceSeries{Step: c.step}
	for i, step := range c.steps {
		span := float64(min(c.step, c.now-c.from-int64(i)*c.step))
		mean := func(sum float64) float64 { return math.Round(sum/span*1000) / 1000 }
		s.Cores, s.GC, s.Runnable = append(s.Cores, mean(step.cores)), append(s.GC, mean(step.gc)), append(s.Runnable, mean(step.runnable))
		s.Threads, s.Heap, s.Goal = append(s.Threads, mean(step.threads)), append(s.Heap, step.heap), append(s.Goal, step.goal)
	}
	return s
}

// utilisation gives the curve for windows from 10 µs up, in steps of 1, 2 and 5.
func (c *clock) utilisation() []result.Utilisation {
	gcChanges, curve := append(c.gcChanges, gcChange{c.now, c.lost}), []result.Utilisation{}
	for decade := int64(10 * time.Microsecond); decade < 1<<58; decade *= 10 {
		for _, window := range []int64{decade, 2 * decade, 5 * decade} {
			if window <= c.now-c.from {
				curve = append(curve, result.Utilisation{Window: window, Least: max(0, 1-worstLoss(gcChanges, window)/float64(window))})
			}
		}
	}
	return curve
}

// worstLoss is the most that is lost in any window. One end of the worst is always at a change.
func worstLoss(gcChanges []gcChange, window int64) (worst float64) {
	first, last := gcChanges[0].time, gcChanges[len(gcChanges)-1].time
	for _, shift := range []int64{window, -window} {
		j := 0 // the stretch that holds the window's other end
		for _, b := range gcChanges {
			if other := b.time + shift; other >= first && other <= last {
				for j+2 < len(gcChanges) && gcChanges[j+1].time < other {
					j++
				}
				from, to := gcChanges[j], gcChanges[j+1]
				lost := from.lost + (to.lost-from.lost)*float64(other-from.time)/float64(max(to.time-from.time, 1))
				worst = max(worst, math.Abs(lost-b.lost))
			}
		}
	}
	return worst
}
