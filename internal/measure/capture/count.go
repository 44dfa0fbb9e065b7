package capture

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const (
	// countWindow is the work that is counted, by its time without the counting.
	countWindow = 10 * time.Millisecond
	// mostCountedOps is enough to see the usual values, since a benchmark repeats its payload.
	mostCountedOps       = 256
	countedRequests      = 200
	mostCountedWorkloads = 16
	// countBuildTime is a guess at the instrumented build, and countSlowdown at how much slower that runs.
	countBuildTime = 3 * time.Second
	countSlowdown  = 3
)

// Count runs the workloads once more, counts the values that their hot functions see, and stores the
// counts in the run. A program is run only if its user has allowed repeats. What fails becomes a gap.
func (c *Capture) Count(ctx context.Context) error {
	if !c.mayCount() {
		return nil
	}
	program := source.New(c.Suite.Tool, c.Suite.Graph, c.Variant.Files)
	var hot []hotFunc
	if err := fault.Catch(func() { hot = hotFuncs(program, c.Run) }); err != nil {
		return c.countGap(ctx, err)
	}
	return c.count(ctx, program, hot)
}

// CountFuncs is Count for some given functions, in the run's first workload.
func (c *Capture) CountFuncs(ctx context.Context, program *source.Program, funcs []*source.Func) error {
	var hot []hotFunc
	for _, fn := range funcs {
		hot = append(hot, hotFunc{Func: fn})
	}
	return c.count(ctx, program, hot)
}

func (c *Capture) mayCount() bool {
	if c.Suite.Program == nil || len(c.Run.Workloads) == 0 {
		return true
	}
	usage := c.Run.Workloads[0].Usage
	endedAsUsual := usage.Ended == run.AfterLoad || (c.Suite.Program.Load == nil && usage.Ended == run.ByItself && usage.Signal == "")
	return c.Suite.Program.Repeat && endedAsUsual && !c.unrepeatable
}

func (c *Capture) count(ctx context.Context, program *source.Program, hot []hotFunc) error {
	if len(hot) == 0 {
		return nil
	}
	c.Progress.Step("counting values")
	// The copies of dependencies are for this build alone. Others go on using what Go has compiled already.
	suite := *c.Suite
	suite.Tool = c.Suite.Tool.Fork()
	k := &counting{Capture: c, suite: &suite, program: program, hot: hot, counts: values.Set{}}
	var err error
	if panicked := fault.Catch(func() { err = k.all(ctx, true) }); panicked != nil {
		err = panicked
	}
	if _, broken := errors.AsType[*gotool.BuildError](err); broken {
		// Only the code for calls has to name types, so the rest may build without it.
		err = k.all(ctx, false)
	}
	if len(k.counts) > 0 {
		if err := c.Run.Write(run.CountsName, k.counts); err != nil {
			return err
		}
	}
	return c.countGap(ctx, err)
}

// countGap makes a gap of a failure to count. Only an interrupt or a full disk is an error.
func (c *Capture) countGap(ctx context.Context, err error) error {
	if err == nil || fault.IsDiskFull(err) {
		return err
	}
	if ctx.Err() != nil && !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	gap := result.Gap{What: "the values that hot code sees", Remedy: "a finding that needs those counts may be missing; the others stand"}
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		gap.Why, gap.Detail = "were not counted: the code does not build with whet's counters", workload.Excerpt(broken.Output)
	} else if failure, ok := errors.AsType[*workload.Failure](err); ok {
		gap.Why, gap.Detail = "were not all counted: with whet's counters, "+failure.Error(), failure.Output
	} else if errors.Is(err, context.DeadlineExceeded) {
		gap.Why, gap.Remedy = "were not all counted within the budget", "raise --budget"
	} else {
		gap.Why, gap.Detail = "were not counted: "+err.Error(), fault.From(err).Detail
	}
	c.Run.Gaps = append(c.Run.Gaps, gap)
	return c.Run.Save()
}

// counting is the counting of one run.
type counting struct {
	*Capture
	suite   *workload.Suite
	program *source.Program
	hot     []hotFunc // heaviest first
	counts  values.Set

	overlay *values.Overlay
	report  string // where a process saves its counts
}

// all counts each function in the workload where it weighs most. One overlay serves them all, so that
// a package is compiled once.
func (k *counting) all(ctx context.Context, withCalls bool) error {
	var chosen []int
	for _, fn := range k.hot {
		if !slices.Contains(chosen, fn.workload) && len(chosen) < mostCountedWorkloads {
			chosen = append(chosen, fn.workload)
		}
	}
	if !k.fits(ctx, &k.Run.Workloads[chosen[0]]) {
		return context.DeadlineExceeded
	}
	variant, err := k.instrument(chosen, withCalls)
	if err != nil {
		return err
	}
	var failed error
	for _, index := range chosen {
		w := &k.Run.Workloads[index]
		if !k.fits(ctx, w) {
			return context.DeadlineExceeded
		}
		counts, err := k.one(ctx, w, variant)
		if _, ok := errors.AsType[*workload.Failure](err); ok {
			failed = cmp.Or(failed, err)
			continue
		} else if err != nil {
			return err
		}
		for _, fn := range k.hot {
			key := values.Key(fn.Func)
			if counts[key] != nil && (fn.workload == index || k.counts[key] == nil) {
				k.counts[key], counts[key].Workload = counts[key], index
			}
		}
	}
	return failed
}

// fits reports whether a workload can be counted in the time that is left. A program that is stopped half way may do harm.
func (k *counting) fits(ctx context.Context, w *run.Workload) bool {
	return countBuildTime+countSlowdown*workload.Expected(w, 1) < timeLeft(ctx)
}

func (k *counting) instrument(chosen []int, withCalls bool) (gotool.Variant, error) {
	graph, tool := k.suite.Graph, k.suite.Tool
	home := graph.Package(k.Run.Workloads[chosen[0]].Package)
	if home == nil || home.Module == nil {
		return gotool.Variant{}, errors.New("the workload is not in a module")
	}
	k.overlay = values.NewOverlay(k.program, home)
	modules := map[string]*gotool.Module{home.Module.Dir: home.Module}
	for _, fn := range k.hot {
		k.overlay.Add(fn.Func, withCalls)
		modules[fn.Package.Module.Dir] = fn.Package.Module
	}
	marked := map[string]bool{}
	for _, index := range chosen {
		w := &k.Run.Workloads[index]
		if w.Kind != "" || w.Tests != "" || marked[w.Package] {
			continue
		}
		marked[w.Package] = true
		p := graph.Package(w.Package)
		modules[p.Module.Dir] = p.Module
		for _, path := range p.Files(p.TestGoFiles, p.XTestGoFiles) {
			if file, err := k.program.Parse(path); err == nil {
				k.overlay.MarkOperations(file)
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(modules)) {
		if err := tool.MakePrivate(modules[dir]); err != nil {
			return gotool.Variant{}, err
		}
	}
	dir, err := tool.TempDir("counts")
	if err != nil {
		return gotool.Variant{}, err
	}
	k.report = filepath.Join(dir, "report.json")
	files, err := k.overlay.Files()
	variant := k.Variant
	variant.Files = variant.Files.With(files)
	if !slices.ContainsFunc(chosen, func(index int) bool { return !isQuick(&k.Run.Workloads[index]) }) {
		variant.Compile = k.unoptimized(modules)
	}
	return variant, err
}

// isQuick reports whether a workload is a benchmark that takes far less time to run than to build.
func isQuick(w *run.Workload) bool {
	return w.Kind == "" && w.Tests == "" && workload.Expected(w, 2) < time.Second
}

// unoptimized returns the flags that make the compiler quick, for the packages that it has to compile anyway.
func (k *counting) unoptimized(modules map[string]*gotool.Module) map[string]string {
	const quickly = "-N -l -dwarf=false"
	flags := map[string]string{}
	for _, fn := range k.hot {
		flags[fn.Package.Path()] = quickly
	}
	for _, p := range k.suite.Graph.Packages {
		if p.Module != nil && modules[p.Module.Dir] != nil && k.suite.Tool.Cached(p.Module) {
			flags[p.Path()] = quickly
		}
	}
	return flags
}

// one counts one workload.
func (k *counting) one(ctx context.Context, w *run.Workload, v gotool.Variant) (values.Set, error) {
	p := k.suite.Graph.Package(w.Package)
	v.Files = v.Files.With(agent.SaveWithStats(k.suite.Graph, p, k.overlay.Counter, k.report))
	if w.Kind != "" {
		return k.oneProgram(ctx, w, v)
	}
	control := agent.Control{Dir: filepath.Dir(k.report)}
	job := workload.Job{Variant: agent.InTests(k.suite.Tool, k.suite.Graph, p, v), Ops: 1, Env: control.Env(agent.AtExit("stats:end")...)}
	if w.Tests == "" {
		// On one processor, RunParallel does one operation at a time.
		job.Ops, job.Flags = min(workload.OpsFor(w, countWindow), mostCountedOps), []string{"-test.cpu=1"}
		if isQuick(w) {
			job.Ops++ // the first is not counted
		}
	}
	report, err := k.run(ctx, w, job)
	if err == nil && report.Ops < int64(job.Ops) && job.Ops > 1 {
		// No loop marks each operation, so only in a process of one can a repeat within it be told.
		job.Ops = 1
		report, err = k.run(ctx, w, job)
	}
	if err != nil {
		return nil, err
	}
	return k.overlay.Counts(report, max(report.Ops-1, 1)), nil
}

func (k *counting) oneProgram(ctx context.Context, w *run.Workload, v gotool.Variant) (values.Set, error) {
	report, err := k.run(ctx, w, workload.Job{Variant: v, Ops: countedRequests})
	if err != nil {
		return nil, err
	}
	if w.Kind == run.Service {
		// A load repeats its requests, so a repeated value says nothing of the service.
		for _, tally := range report.Sites {
			tally.Repeated = 0
		}
	}
	return k.overlay.Counts(report, 0), nil
}

func (k *counting) run(ctx context.Context, w *run.Workload, job workload.Job) (*values.Report, error) {
	_ = os.Remove(k.report) // that of the process before, if any
	if _, err := k.suite.Run(ctx, w, job); err != nil {
		return nil, err
	}
	report, err := values.ReadReport(k.report)
	if err != nil {
		return nil, &workload.Failure{Name: w.Name, Why: "ended without saving its counts"}
	}
	return report, nil
}
