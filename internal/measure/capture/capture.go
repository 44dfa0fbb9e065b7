// Package capture profiles workloads into a run. Each profiler gets a process of its own, so
// that one cannot distort another.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// The CPU profiler takes 100 samples a second, so the window sets the smallest share that shows.
const (
	longestWindow  = 3 * time.Second
	usualWindow    = 700 * time.Millisecond // when there are many workloads
	shortestWindow = 250 * time.Millisecond // under a tight budget
	usualTotal     = 45 * time.Second
	// overhead is calibration, the count of goroutines, and the time that the CPU profiler takes to stop.
	overhead = 550 * time.Millisecond
)

// windows gives each profiler's time, as a part of the CPU profiler's.
var windows = map[string]float64{run.CPU: 1, run.Alloc: 0.2, run.Mutex: 0.1, run.Block: 0.1, run.Setup: 0, run.Trace: 0.2}

// Capture is the profiling of some workloads of one variant.
type Capture struct {
	Suite    *workload.Suite
	Variant  gotool.Variant
	Run      *run.Run
	Progress progress.Reporter
	// Window is how long the CPU profiler runs on each workload. Zero chooses by their number.
	Window time.Duration
	Trace  bool // take an execution trace too
	Counts bool // Profile ends with Count
	// Untried names the benchmarks that the budget has already left out. They share one gap with those that Profile leaves out.
	Untried []string

	unrepeatable bool // the program did something else when it was run again
}

var usualKinds = []string{run.CPU, run.Alloc, run.Mutex, run.Block}

func (c *Capture) kinds() []string {
	if c.Run.Kind == run.Recheck {
		return []string{run.CPU, run.Alloc}
	}
	if c.Trace {
		return slices.Concat(usualKinds, []string{run.Trace})
	}
	return slices.Clone(usualKinds)
}

// timeLeft is the time until ctx's deadline, or very long if it has none.
func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return math.MaxInt64 / 2
}

func (c *Capture) cost(workloads []run.Workload, window time.Duration) time.Duration {
	return cost(c.kinds(), workloads, window)
}

// cost predicts how long some kinds of profile of the workloads take, with a given CPU window.
func cost(kinds []string, workloads []run.Workload, window time.Duration) time.Duration {
	var total time.Duration
	for i := range workloads {
		w := &workloads[i]
		total += overhead + 3*workload.Expected(w, 1)
		for _, kind := range kinds {
			total += workload.Expected(w, 1) + time.Duration(windows[kind]*float64(window))
		}
	}
	return total
}

// window is the longest CPU window, up to most, with which the workloads end in time.
func (c *Capture) window(ctx context.Context, workloads []run.Workload, most time.Duration) time.Duration {
	window := most
	for window > shortestWindow && c.cost(workloads, window) > timeLeft(ctx)*9/10 {
		window = window * 9 / 10
	}
	return window
}

func (c *Capture) usual(workloads []run.Workload) time.Duration {
	if c.Window > 0 {
		return c.Window
	}
	window := min(longestWindow, max(usualWindow, usualTotal/time.Duration(len(workloads))))
	if c.Run.Kind == run.Recheck {
		return max(usualWindow, window/2)
	}
	return window
}

// Estimate predicts how long Profile takes.
func (c *Capture) Estimate(ctx context.Context, workloads []run.Workload) time.Duration {
	return min(timeLeft(ctx), c.cost(workloads, c.window(ctx, workloads, c.usual(workloads))))
}

// Profile captures the workloads, saving the run after each file. What fails, or does not fit
// before ctx's deadline, becomes a gap. It is an error if nothing was captured.
func (c *Capture) Profile(ctx context.Context, workloads []run.Workload) error {
	usual := c.usual(workloads)
	if c.Run.Kind != run.Recheck && c.cost(workloads, shortestWindow) > timeLeft(ctx) {
		workloads = breadthFirst(workloads)
	}
	fits := func(w run.Workload) bool {
		return c.cost([]run.Workload{w}, min(usual, shortestWindow)) < timeLeft(ctx)
	}
	// If none is expected to fit, the first is tried all the same: a part of its profiles is worth having.
	noneFits := !slices.ContainsFunc(workloads, fits)
	var leftOut []string
	for i, w := range workloads {
		if !fits(w) && (i > 0 || !noneFits) {
			leftOut = append(leftOut, w.Name)
			continue
		}
		window := c.window(ctx, workloads[i:], usual)
		c.Progress.Left(min(timeLeft(ctx), c.cost(workloads[i:], window)))
		err := c.profile(ctx, w, window, fmt.Sprintf("%s (%d of %d)", w.Name, i+1, len(workloads)))
		if failure, ok := errors.AsType[*workload.Failure](err); ok {
			c.Run.Gaps = append(c.Run.Gaps, failureGap(failure))
		} else if errors.Is(err, context.DeadlineExceeded) {
			leftOut = append(leftOut, w.Name)
		} else if err != nil {
			c.Run.Gaps = append(c.Run.Gaps, result.Gap{What: NameAll(w.Name, len(workloads)-i), Why: "did not finish, since whet was stopped", Remedy: "run `whet bench` again"})
			return err
		}
	}
	leftOut = append(leftOut, c.Untried...)
	if len(leftOut) > 0 {
		c.Run.Gaps = append(c.Run.Gaps, OverBudget(NameAll(leftOut[0], len(leftOut))))
	}
	if len(c.Run.Workloads) == 0 {
		return run.Failure(c.Run.Gaps)
	}
	if err := c.Run.Save(); err != nil || !c.Counts {
		return err
	}
	return c.Count(ctx)
}

// breadthFirst puts one case of every benchmark before the second of any, and takes the packages
// in turn, so that what a budget cuts off is what is most like the rest.
func breadthFirst(workloads []run.Workload) []run.Workload {
	type place struct{ variant, benchmark int }
	places, variants, benchmarks := map[[2]string]place{}, map[[2]string]int{}, map[string][]string{}
	for _, w := range workloads {
		top, _, _ := strings.Cut(w.Name, "/")
		if !slices.Contains(benchmarks[w.Package], top) {
			benchmarks[w.Package] = append(benchmarks[w.Package], top)
		}
		places[[2]string{w.Package, w.Name}] = place{variants[[2]string{w.Package, top}], slices.Index(benchmarks[w.Package], top)}
		variants[[2]string{w.Package, top}]++
	}
	return slices.SortedStableFunc(slices.Values(workloads), func(a, b run.Workload) int {
		p, q := places[[2]string{a.Package, a.Name}], places[[2]string{b.Package, b.Name}]
		return cmp.Or(p.variant-q.variant, p.benchmark-q.benchmark)
	})
}

// NameAll names some benchmarks by the first of them and their number.
func NameAll(first string, count int) string {
	if count == 1 {
		return first
	}
	return first + " and " + unit.Plural(count-1, "later benchmark")
}

func (c *Capture) profile(ctx context.Context, w run.Workload, window time.Duration, label string) error {
	if w.Kind != "" {
		return c.Program(ctx, w, Live{Profiles: c.kinds(), Warmup: window / 4})
	}
	c.Progress.Step("%s: timing", label)
	if err := c.Suite.Calibrate(ctx, &w, c.Variant); err != nil {
		return err
	}
	if w.Exit != 0 {
		c.Run.Gaps = append(c.Run.Gaps, result.Gap{
			What: w.Name, Why: fmt.Sprintf("failed with exit status %d, so they may stop short of their usual work", w.Exit),
			Remedy: "mend them, or choose others with --tests",
		})
	}
	w.Profiles = nil
	kinds := c.kinds()
	// Set-up that runs on other goroutines cannot be told from its stacks, so it is measured.
	if w.Tests == "" && w.StartSeconds > window.Seconds()/20 && workload.OpsFor(&w, window) >= 20 {
		kinds = slices.Insert(kinds, 1, run.Setup)
	}
	index := len(c.Run.Workloads)
	for _, kind := range kinds {
		c.Progress.Step("%s: %s profile", label, kind)
		p, cpu, err := c.record(ctx, &w, kind, index, time.Duration(windows[kind]*float64(window)))
		if longer := longerWindow(window, cpu); err == nil && kind == run.CPU && longer > 0 && c.mayTakeLonger(ctx) {
			c.Progress.Step("%s: a longer %s profile, for more samples", label, kind)
			p, _, err = c.record(ctx, &w, kind, index, longer)
		}
		if err != nil {
			return err
		}
		w.Profiles = append(w.Profiles, p)
		c.Run.Workloads = append(c.Run.Workloads[:index], w)
		if err := c.Run.Save(); err != nil {
			return err
		}
	}
	if c.Run.Kind == run.Recheck {
		return nil
	}
	c.Progress.Step("%s: goroutines", label)
	return c.goroutines(ctx, &c.Run.Workloads[index], index)
}

// mayTakeLonger reports whether the user has left the time to whet.
func (c *Capture) mayTakeLonger(ctx context.Context) bool {
	_, hasBudget := ctx.Deadline()
	return c.Window == 0 && !hasBudget
}

// longerWindow returns the window in which to profile again a workload that used little CPU time, as on a
// busy machine. It returns 0 if there were samples enough, or if a longer window would still give too few.
func longerWindow(window, cpu time.Duration) time.Duration {
	const mostTimes = 4
	// Short windows are for many workloads, which would all be profiled again.
	if window < longestWindow/2 || cpu > window/3 || cpu < window/40 {
		return 0
	}
	return time.Duration(min(mostTimes, float64(window)/float64(cpu)) * float64(window))
}

// record runs one process under one profiler, and also returns the CPU time of that process.
func (c *Capture) record(ctx context.Context, w *run.Workload, kind string, index int, window time.Duration) (run.Profile, time.Duration, error) {
	p := run.Profile{Kind: kind, Ops: workload.OpsFor(w, window)}
	// The test binary does not write into the run, because its labels and logs are not masked yet.
	dir, err := c.Suite.Tool.TempDir("profile")
	if err != nil {
		return p, 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, kind)
	var flags []string
	switch kind {
	case run.CPU, run.Setup:
		flags = []string{"-test.cpuprofile=" + file}
	case run.Alloc:
		flags = []string{"-test.memprofile=" + file, fmt.Sprintf("-test.memprofilerate=%d", allocRate(w, p.Ops))}
	case run.Trace:
		flags = []string{"-test.trace=" + file}
	case run.Mutex:
		flags = []string{"-test.mutexprofile=" + file}
	case run.Block:
		flags = []string{"-test.blockprofile=" + file, "-test.blockprofilerate=10000"}
	}
	sample, err := c.Suite.Run(ctx, w, workload.Job{Variant: c.Variant, Ops: p.Ops, Flags: flags})
	if err == nil {
		p.Seconds = min(sample.Metrics[result.Time]*float64(p.Ops), sample.Wall.Seconds())
		err = c.verify(ctx, w, kind, file, sample.Output)
	}
	if err == nil {
		p.File, err = c.store(file, fmt.Sprintf("%03d-%s", index+1, kind))
	}
	return p, sample.CPU, err
}

// store copies a file into the run, and returns its name there. A file that is missing or empty gives "".
func (c *Capture) store(from, name string) (string, error) {
	if info, err := os.Stat(from); err != nil || info.Size() == 0 {
		return "", nil
	}
	file, err := os.Open(from)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return c.Run.StoreFrom(name, file)
}

// allocRate samples about 30,000 allocations, enough for shares good to a percent. Heavy
// set-up is sampled at the same rate, and must not crawl.
func allocRate(w *run.Workload, ops int) int {
	const runtimeDefault = 512 << 10
	bytes, known := w.Metrics[result.Bytes]
	if !known {
		return runtimeDefault / 16
	}
	least := 1.0
	if w.StartSeconds > 0.05 {
		least = 4096
	}
	return int(min(max(bytes*float64(ops)/30000, least), runtimeDefault))
}

// verify checks that a profile is whole: the CPU profiler drops its write errors.
func (c *Capture) verify(ctx context.Context, w *run.Workload, kind, file, output string) error {
	if kind == run.Trace && exectrace.Check(ctx, file) == nil {
		return nil
	} else if _, err := prof.Read(file); err == nil {
		return nil
	}
	if err := os.WriteFile(file, make([]byte, 256<<10), 0o600); fault.IsDiskFull(err) {
		return err
	}
	return &workload.Failure{
		Name: w.Name, Why: "wrote no " + kind + " profile", Output: workload.Excerpt(output),
		Remedy: "check that the test code does not start or stop a profiler of its own",
	}
}
