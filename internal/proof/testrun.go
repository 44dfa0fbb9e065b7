package proof

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// testResult is one run of a package's tests.
type testResult struct {
	passed map[string]bool // by name, subtests included; false if it failed or never ended
	// reported has the tests that failed in so many words, unlike those that never ended.
	reported map[string]bool
	// crashed names the top-level tests that were running when the process died or hung.
	crashed []string
	ok      bool
	// parallel is set if some test asked to run beside others.
	parallel bool
	// atLimit is set if the process ran out of time, or was killed from outside, as for its memory.
	atLimit bool
	output  map[string]string // of each test that did not pass
	// cutAt is the first test that was not run, if whet ended the process between two tests.
	cutAt string
}

// suiteName stands for a failure that belongs to no test, such as TestMain's.
const suiteName = "TestMain"

// failed lists the tests that did not pass.
func (r testResult) failed() []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.passed)), func(name string) bool { return r.passed[name] })
	if len(names) == 0 && !r.ok {
		return []string{suiteName}
	}
	return names
}

// count returns how many top-level tests passed.
func (r testResult) count() int {
	n := 0
	for name, passed := range r.passed {
		if passed && !isSubtest(name) {
			n++
		}
	}
	return n
}

func isSubtest(name string) bool { return strings.Contains(name, "/") }

// testBinary builds a package's tests. A dependency's are built on their own if they need
// modules that the user's go.sum lacks.
func testBinary(ctx context.Context, tool *gotool.Tool, pkg *gotool.Package, v gotool.Variant) (string, error) {
	binary, err := tool.BuildTest(ctx, pkg, v)
	if _, broken := errors.AsType[*gotool.BuildError](err); broken && tool.Cached(pkg.Module) {
		v.Alone = true
		if binary, aloneErr := tool.BuildTest(ctx, pkg, v); aloneErr == nil || ctx.Err() != nil {
			return binary, aloneErr
		}
	}
	return binary, err
}

// testRun says how to run a test binary.
type testRun struct {
	pkg              *gotool.Package
	binary           string
	skip, env, flags []string
	// The run ends before the test that cutAt names, or before the first that would start after the limit, if
	// either is set. A test that has started is never cut short, so one that hangs still shows.
	cutAt string
	limit time.Duration
}

// endsAt returns the name of the top-level test that a line of output starts, if the run is to end before it.
func (r testRun) endsAt(line string, spent time.Duration) string {
	name, starts := strings.CutPrefix(line, workload.Marker+"=== RUN   ")
	if starts && !isSubtest(name) && (name == r.cutAt || r.limit > 0 && spent > r.limit) {
		return name
	}
	return ""
}

func (p *Prover) runTests(ctx context.Context, r testRun) (testResult, error) {
	pkg := r.pkg
	args := slices.Concat([]string{"-test.v=test2json"}, workload.Skip(r.skip), r.flags)
	if slices.ContainsFunc(p.Workloads, func(w *run.Workload) bool { return w.Package == pkg.Path() && w.Kind == "" }) {
		args = append(args, p.Suite.Args...)
	}
	// A test may print without end, so only the first lines after each marked one are kept.
	const mostLines = 40
	var output bytes.Buffer
	plainLines := 0
	cmd := p.Suite.Command(pkg, r.binary, args, r.env)
	cmd.OnePipe = true // only its position says which test a panic belongs to
	running, stop := context.WithCancel(ctx)
	defer stop()
	began, cutAt := time.Now(), ""
	cmd.Line = func(line string) bool {
		if cutAt = cmp.Or(cutAt, r.endsAt(line, time.Since(began))); cutAt != "" {
			stop()
			return true
		}
		marked := strings.Contains(line, workload.Marker)
		if plainLines++; marked {
			plainLines = 0
		}
		if plainLines <= mostLines {
			output.WriteString(line + "\n")
		}
		return marked
	}
	res, err := proc.Run(running, cmd)
	if err != nil && (cutAt == "" || ctx.Err() != nil) {
		return testResult{}, err
	}
	if full := fault.DiskFull(res.Output); full != nil && !res.OK() {
		return testResult{}, full
	}
	events, err := p.Suite.Tool.TestEvents(ctx, &output)
	if cutAt != "" {
		return readCutTests(events, cutAt), err
	}
	return readTests(events, res), err
}

// readCutTests sums up a process that whet ended between two tests. Parallel tests were still waiting for their turn, and do not count.
func readCutTests(events []gotool.TestEvent, cutAt string) testResult {
	r := readTests(events, proc.Result{})
	maps.DeleteFunc(r.passed, func(name string, passed bool) bool { return !passed && !r.reported[name] })
	r.ok, r.cutAt = len(r.reported) == 0, cutAt
	return r
}

// readTests sums up the events of one process.
func readTests(events []gotool.TestEvent, res proc.Result) testResult {
	r := testResult{passed: map[string]bool{}, reported: map[string]bool{}, output: map[string]string{}, ok: res.OK(), atLimit: res.TimedOut || res.Exit == -1}
	running := map[string]bool{}
	lastFailed, ended := "", false
	for _, e := range events {
		if e.Action == "output" {
			name := e.Test
			if name == "" {
				name = suiteName
			}
			r.output[name] += e.Output
			continue
		}
		if e.Test == "" {
			ended = ended || e.Action == "pass" || e.Action == "fail"
			continue
		}
		switch e.Action {
		case "run":
			r.passed[e.Test], running[e.Test] = false, true
		case "cont":
			running[e.Test] = true
		case "pause":
			r.parallel = true
			delete(running, e.Test)
		case "pass":
			r.passed[e.Test] = true
			delete(running, e.Test)
			delete(r.output, e.Test)
		case "skip":
			delete(r.passed, e.Test)
			delete(running, e.Test)
		case "fail":
			lastFailed, r.reported[e.Test] = e.Test, true
			delete(running, e.Test)
		}
	}
	if r.ok || ended {
		return r
	}
	r.crashed = slices.DeleteFunc(slices.Sorted(maps.Keys(running)), isSubtest)
	if top, _, _ := strings.Cut(lastFailed, "/"); len(r.crashed) == 0 && top != "" {
		r.crashed = []string{top} // a test that panics is reported as failed first
	}
	return r
}

// why quotes what a failed test printed. A subtest's panic is printed after its parent has ended.
func (r testResult) why(name string) string {
	text := r.output[name]
	if top, _, isSub := strings.Cut(name, "/"); isSub {
		text += r.output[top]
	}
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.Contains(line, "--- FAIL") })
	return unit.Shorten(strings.Join(strings.Fields(workload.Excerpt(strings.Join(lines, "\n"))), " "), 240)
}
