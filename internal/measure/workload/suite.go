// Package workload finds and runs the things that whet measures: benchmarks, packages' tests,
// commands and services.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/perf/benchfmt"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// Suite runs the workloads of one build graph.
type Suite struct {
	Tool    *gotool.Tool
	Graph   *gotool.Graph
	Args    []string // the user's arguments for the workloads' test binaries, or for the program
	Program *Program // nil for benchmarks and tests
	// Timeout is how long one benchmark or test may take, beyond the time that it was asked to run.
	Timeout time.Duration
	// LeastOps lengthens the processes of some workloads, whatever a job asks for.
	LeastOps map[*run.Workload]int
}

// Of returns the suite for another version of the code, whose packages may have other files.
func (s *Suite) Of(graph *gotool.Graph) *Suite {
	other := *s
	other.Graph = graph
	return &other
}

// Job is one process of a workload.
type Job struct {
	Variant gotool.Variant
	Ops     int
	Flags   []string
	Env     []string
	// Usage adds the CPU time per operation and the peak memory to the metrics, where they can be known.
	Usage bool
	// Cores, if set, are the only cores that a test binary may run on.
	Cores []int
	// Then, if set, is called by Behaviour once a service has answered its last request, while it still runs.
	// No timeout applies meanwhile. The service is stopped when Then returns, and may end in any way from
	// the moment that Then is called. Then is not called if the service has ended by then, which is
	// no error if a variant of a request ended it.
	Then func()
	// Untimed lifts a command's timeout, so that it can be kept waiting at its exit. Behaviour then returns
	// when the command ends. To end it sooner, cancel the context: the command is killed, and the error is the
	// context's cause. CommandTimeout gives the limit that the caller should keep until the command waits.
	Untimed bool

	words    []string // more for the agent
	prepared func()   // see Launch
}

// Sample is what one process measured.
type Sample struct {
	Metrics map[string]float64 // per operation, by unit
	Wall    time.Duration
	CPU     time.Duration // of a test binary's process
	Exit    int
	Output  string

	stats agent.Stats // of a program, at its end
}

// Run builds the job's variant if need be, and runs the workload once. If the workload itself
// fails, the error is a *Failure.
func (s *Suite) Run(ctx context.Context, w *run.Workload, job Job) (Sample, error) {
	job.Ops = max(job.Ops, s.LeastOps[w])
	switch w.Kind {
	case run.Command:
		return s.timeCommand(ctx, w, job)
	case run.Service:
		return s.timeService(ctx, w, job)
	}
	binary, err := s.Build(ctx, w, job.Variant)
	if err != nil {
		return Sample{}, err
	}
	args := benchArgs(exact(w.Name), job.Ops)
	if w.Tests != "" {
		args = []string{"-test.run=" + w.Tests, fmt.Sprintf("-test.count=%d", job.Ops)}
	}
	cmd := s.Command(s.Graph.Package(w.Package), binary, slices.Concat(args, job.Flags, s.Args), job.Env)
	cmd.Timeout += 3 * Expected(w, job.Ops)
	cmd.Peak, cmd.Cores = job.Usage, job.Cores
	var metrics map[string]float64
	panicked := false
	cmd.Line = func(line string) bool {
		if name, m := parseResult(line); m != nil && (metrics == nil || isResultOf(name, w.Name)) {
			metrics = m
		}
		panicked = panicked || isCrash(line)
		return false
	}
	res, err := proc.Run(ctx, cmd)
	if err != nil {
		return Sample{}, err
	}
	if !res.OK() {
		if full := fault.DiskFull(res.Output); full != nil {
			return Sample{}, full
		}
	}
	// Tests that fail still do their work, and can still be profiled.
	if w.Tests != "" && !res.TimedOut && (res.Exit == 0 || !panicked) {
		metrics = map[string]float64{result.Time: res.Wall.Seconds() / float64(job.Ops)}
	}
	if metrics == nil && res.OK() && !slices.Contains(job.Env, oneThread) {
		job.Env = append(slices.Clone(job.Env), oneThread)
		if _, err := s.Run(ctx, w, job); err != nil {
			return Sample{}, err
		}
	}
	if metrics == nil || res.TimedOut || (w.Tests == "" && res.Exit != 0) {
		return Sample{}, newFailure(w.Name, res, cmd.Timeout)
	}
	if job.Usage {
		addUsage(metrics, res, job.Ops)
	}
	return Sample{Metrics: metrics, Wall: res.Wall, Exit: res.Exit, Output: res.Output, CPU: res.CPU}, nil
}

// oneThread makes a benchmark's panic show. With more threads, the testing package can go on to
// the next benchmark, or even exit with success, before the panic is printed.
const oneThread = "GOMAXPROCS=1"

// Command runs a package's test binary where go test would: in the package's folder.
func (s *Suite) Command(p *gotool.Package, binary string, args, env []string) proc.Cmd {
	dir := s.Tool.TestDir(p)
	return proc.Cmd{
		Path: binary, Args: append([]string{"-test.paniconexit0"}, args...),
		Dir: dir, Env: append(s.Tool.Environ(dir), env...), Timeout: s.Timeout,
	}
}

func benchArgs(pattern string, ops int) []string {
	return []string{"-test.run=^$", "-test.bench=" + pattern, fmt.Sprintf("-test.benchtime=%dx", ops), "-test.benchmem"}
}

// Expected predicts the wall time of a process that runs ops operations.
func Expected(w *run.Workload, ops int) time.Duration {
	return time.Duration((w.StartSeconds + float64(ops)*w.OpSeconds) * float64(time.Second))
}

// maxOps is the testing package's own limit.
const maxOps = 1_000_000_000

// OpsFor returns how many operations fill a span of time.
func OpsFor(w *run.Workload, d time.Duration) int {
	if w.Kind == run.Command || IsDriven(w) {
		return 1
	}
	return int(min(max(d.Seconds()/max(w.OpSeconds, 1e-10), 1), float64(cmp.Or(w.MostOps, maxOps))))
}

// A benchmark that prints puts its own output between its name and its result.
var resultLine = regexp.MustCompile(`(?:(Benchmark\S*) *\t)? *(\d+\t *[-\d.e+]+ \S+(?:\t *\S+ \S+)*\t *\d+ B/op\t *\d+ allocs/op)$`)

// parseResult reads a benchmark's result, which is nil for any other line. The name may be empty.
func parseResult(line string) (name string, metrics map[string]float64) {
	if !strings.HasSuffix(line, " allocs/op") {
		return "", nil
	}
	m := resultLine.FindStringSubmatch(line)
	if m == nil {
		return "", nil
	}
	reader := benchfmt.NewReader(strings.NewReader("BenchmarkX "+m[2]), "")
	if !reader.Scan() {
		return "", nil
	}
	res, ok := reader.Result().(*benchfmt.Result)
	if !ok {
		return "", nil
	}
	metrics = map[string]float64{}
	for _, v := range res.Values {
		if v.Value*0 == 0 { // JSON has no NaN or infinity
			metrics[v.Unit] = v.Value
		}
	}
	return m[1], metrics
}

var procsSuffix = regexp.MustCompile(`-\d+$`)

// isResultOf allows for a stored name, which has a mask where it held a secret.
func isResultOf(printed, name string) bool {
	return redact.Matches(name, printed) || redact.Matches(name, procsSuffix.ReplaceAllString(printed, ""))
}

// Failure is a benchmark or a package's tests that failed, crashed or never ended.
type Failure struct {
	Name   string
	Why    string // follows the name, as in "panicked"
	Output string
	Remedy string
	// AtLimit is set if it ran out of time or memory, which does not show that the code is wrong.
	AtLimit bool
}

func (f *Failure) Error() string { return f.Name + " " + f.Why }

func isCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}

func newFailure(name string, res proc.Result, timeout time.Duration) *Failure {
	f := &Failure{Name: name, Output: Excerpt(res.Output), Remedy: "mend it until it passes under `go test`, or choose others with --bench"}
	switch {
	case res.TimedOut:
		f.Why, f.AtLimit = "did not end within "+unit.Wait(timeout), true
		f.Output = stuckAt(res.Output)
		f.Remedy = "if it is only slow, raise --timeout and --budget; otherwise mend it, or choose others with --bench"
	case slices.ContainsFunc(strings.Split(res.Output, "\n"), isCrash):
		f.Why = "panicked"
	case strings.Contains(res.Output, "--- FAIL"):
		f.Why = "failed"
	case res.Exit == -1:
		f.Why, f.AtLimit = "was killed, perhaps for using too much memory", true
	case res.Exit != 0:
		f.Why = fmt.Sprintf("exited with status %d", res.Exit)
	default:
		f.Why = "printed no result"
		f.Remedy = "check that it is not skipped, that its name is the same in every run, and that TestMain calls m.Run"
	}
	return f
}
