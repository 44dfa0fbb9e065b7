package capture

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// Request says which workloads the user wants.
type Request struct {
	Patterns []string
	Names    workload.Pattern
	Tests    bool // Names selects tests, not benchmarks
	Args     []string
	Timeout  time.Duration
}

func (r Request) kind() string {
	if r.Tests {
		return "Test"
	}
	return "Benchmark"
}

// Found is the workloads that run, and what became of the others.
type Found struct {
	Suite     *workload.Suite
	Packages  []string // the roots of the suite's graph
	Workloads []run.Workload
	Gaps      []result.Gap // for what failed or timed out
	Missed    []Missed
	Units     []byte // what the benchmarks printed of their units, for benchlog.ParseUnits
}

// Missed is a benchmark that was selected, and gave no result.
type Missed struct {
	Package, Name string
	Outcome       Outcome
}

// Outcome is why a benchmark gave no result.
type Outcome int

// The outcomes. Only Failed shows a fault in the code.
const (
	Failed  Outcome = iota
	AtLimit         // it ran out of time or memory
	Skipped
	Untried  // the budget left no time for it, or for the rest of its sub-benchmarks
	Unlisted // another sub-benchmark may have ended the process before it
)

// Names lists the benchmarks that had one outcome.
func (f *Found) Names(outcome Outcome) (names []string) {
	for _, m := range f.Missed {
		if m.Outcome == outcome {
			names = append(names, m.Name)
		}
	}
	return names
}

// DoesNotCompile is one of the reasons that a gap can give.
const DoesNotCompile = "does not compile"

// NoBenchmarks is the error for packages that have none.
type NoBenchmarks struct {
	Fault *fault.Error
	// Tested is the folder of the largest of them that has tests, or "".
	Tested string
}

func (e *NoBenchmarks) Error() string { return e.Fault.Error() }
func (e *NoBenchmarks) Unwrap() error { return e.Fault }

// Find builds the packages and tries each workload once. One that does not build or run is a
// gap, and an error only if no other is left.
func Find(ctx context.Context, tool *gotool.Tool, req Request, report progress.Reporter) (*Found, error) {
	f, err := Survey(ctx, tool, req, report)
	if err == nil && len(f.Workloads) == 0 {
		return nil, f.nothingRuns(req)
	}
	return f, err
}

func (f *Found) nothingRuns(req Request) error {
	switch {
	case len(f.Gaps) > 0:
		return run.Failure(f.Gaps)
	case len(f.Names(Untried)) > 0:
		return context.DeadlineExceeded
	}
	return fault.New("no benchmark that matches %q gave a result", req.Names).
		Try("check that they are not all skipped, and that the pattern matches their sub-benchmarks too")
}

// Survey is Find for a caller that needs to know what was missed, also if no workload is left.
func Survey(ctx context.Context, tool *gotool.Tool, req Request, report progress.Reporter) (*Found, error) {
	report.Step("listing packages")
	pkgs, err := tool.Match(ctx, req.Patterns)
	if err != nil {
		return nil, err
	}
	var chosen, all []string
	names := map[string][]string{}
	for _, p := range pkgs {
		declared, complete := workload.Declared(p, req.kind())
		all = append(all, declared...)
		// A package that does not parse is built all the same, for the compiler's words.
		names[p.Path()] = req.Names.Matching(declared)
		if len(names[p.Path()]) > 0 || !complete {
			chosen = append(chosen, p.Path())
		}
	}
	if len(chosen) == 0 {
		return nil, nothingToRun(ctx, tool, req, pkgs, all)
	}
	report.Step("compiling %s", strings.Join(req.Patterns, " "))
	graph, err := tool.Graph(ctx, chosen)
	if err != nil {
		return nil, err
	}
	f := &Found{Packages: chosen, Suite: &workload.Suite{Tool: tool, Graph: graph, Args: req.Args, Timeout: req.Timeout}}
	if err := f.tryAll(ctx, names, req, report); err != nil {
		return nil, err
	}
	if len(f.Workloads)+len(f.Missed) == 0 {
		return nil, f.nothingRuns(req)
	}
	slices.SortStableFunc(f.Workloads, func(a, b run.Workload) int { return slices.Index(chosen, a.Package) - slices.Index(chosen, b.Package) })
	return f, nil
}

// tryAll builds the packages and tries the benchmarks that are named for each.
//
// Under a deadline it stops once it has more than can be measured, so that the time goes to
// measuring. It takes the packages in turn, as Profile then does.
func (f *Found) tryAll(ctx context.Context, names map[string][]string, req Request, report progress.Reporter) error {
	var planned time.Duration // to profile one case of each benchmark so far
	// The plan is a prediction, so there is half as much again in reserve.
	hasEnough := func() bool { return planned*2/3 > timeLeft(ctx) }
	var built []*gotool.Package
	try := func(p *gotool.Package, name string) error {
		if hasEnough() {
			f.Missed = append(f.Missed, Missed{p.Path(), name, Untried})
			return nil
		}
		known := len(f.Workloads)
		err := f.tryBenchmark(ctx, p, name, req, report)
		if len(f.Workloads) > known {
			if least := cost(usualKinds, f.Workloads[known:known+1], shortestWindow); least < timeLeft(ctx) {
				planned += least
			}
		}
		return err
	}
	most := 0
	for _, path := range f.Packages {
		p := f.Suite.Graph.Package(path)
		if !hasEnough() {
			if ok, err := f.build(ctx, p, report); err != nil {
				return err
			} else if !ok {
				continue
			}
		}
		if req.Tests {
			f.Workloads = append(f.Workloads, run.Workload{Package: path, Name: "tests of " + p.Name, Tests: req.Names.String()})
		} else if len(names[path]) > 0 {
			built, most = append(built, p), max(most, len(names[path]))
			if err := try(p, names[path][0]); err != nil {
				return err
			}
		}
	}
	for i := 1; i < most; i++ {
		for _, p := range built {
			if own := names[p.Path()]; i < len(own) {
				if err := try(p, own[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// build reports whether a package's tests compile. If they do not, that is a gap.
func (f *Found) build(ctx context.Context, p *gotool.Package, report progress.Reporter) (bool, error) {
	report.Step("building %s", p.Path())
	_, err := f.Suite.Tool.BuildTest(ctx, p, gotool.Variant{})
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		f.Gaps = append(f.Gaps, buildGap(broken))
		return false, nil
	}
	return err == nil, err
}

// tryBenchmark runs one top-level benchmark once. One that hangs, or has very many sub-benchmarks,
// gets about a third of the time that is left.
func (f *Found) tryBenchmark(ctx context.Context, p *gotool.Package, name string, req Request, report progress.Reporter) error {
	const grace = time.Second // for a process that has timed out to say where it is
	share := max(timeLeft(ctx)/3, time.Second)
	limited, cancel := context.WithTimeout(ctx, share+grace)
	defer cancel()
	report.Step("trying %s", name)
	d, err := f.Suite.Discover(limited, p, name, req.Names, min(req.Timeout, share))
	miss := func(name string, outcome Outcome) { f.Missed = append(f.Missed, Missed{p.Path(), name, outcome}) }
	if err != nil && (ctx.Err() != nil || limited.Err() == nil) {
		return err
	}
	if d.Output != "" && len(d.Failures) == 0 {
		report.Note("%s prints:\n%s", name, d.Output)
	}
	f.Workloads, f.Units = append(f.Workloads, d.Workloads...), append(f.Units, d.Units...)
	for _, failure := range d.Failures {
		f.Gaps = append(f.Gaps, failureGap(failure))
		if failure.AtLimit {
			miss(failure.Name, AtLimit)
		} else {
			miss(failure.Name, Failed)
		}
	}
	for _, skipped := range d.Skipped {
		miss(skipped, Skipped)
	}
	if err != nil {
		miss(name, Untried)
	}
	return nil
}

func nothingToRun(ctx context.Context, tool *gotool.Tool, req Request, pkgs []*gotool.Package, declared []string) error {
	kind, where := strings.ToLower(req.kind()), strings.Join(req.Patterns, " ")
	if len(declared) > 0 {
		return fault.New("no %s in %s matches %q", kind, where, req.Names).
			Try("there are: %s", strings.Join(declared[:min(len(declared), 12)], ", "))
	}
	if req.Tests {
		return fault.New("there is no test in %s", where).Try("write one that does typical work, or profile a program with `whet run PKG`")
	}
	slices.SortStableFunc(pkgs, func(a, b *gotool.Package) int { return len(b.GoFiles) - len(a.GoFiles) })
	if broken, ok := errors.AsType[*gotool.BuildError](tool.Build(ctx, pkgs[0], nil)); ok {
		return run.Failure([]result.Gap{buildGap(broken)})
	}
	none := &NoBenchmarks{Fault: fault.New("there is no benchmark in %s", where).
		Try("write a test that does typical work, or profile a program that uses this code with `whet run PKG`; `whet extract` makes a benchmark from either")}
	for _, p := range pkgs {
		if tests, _ := workload.Declared(p, "Test"); len(tests) > 0 {
			none.Tested, none.Fault.Remedy = p.Dir, "profile the tests with `whet bench --tests . "+where+"`"
			break
		}
	}
	return none
}

func buildGap(broken *gotool.BuildError) result.Gap {
	return result.Gap{
		What: broken.Package, Why: DoesNotCompile, Detail: strings.TrimSpace(broken.Output),
		Remedy: "mend it until `go test " + broken.Package + "` builds",
	}
}

func failureGap(f *workload.Failure) result.Gap {
	return result.Gap{What: f.Name, Why: f.Why, Remedy: f.Remedy, Detail: f.Output}
}

// OverBudget is the gap for what a budget left no time for.
func OverBudget(what string) result.Gap {
	return result.Gap{What: what, Why: "did not fit in the budget", Remedy: "raise --budget, or choose fewer benchmarks with --bench"}
}

// FindProgram builds the one main package that the request names.
func FindProgram(ctx context.Context, tool *gotool.Tool, req Request, program *workload.Program, report progress.Reporter) (*Found, error) {
	report.Step("building %s", req.Patterns[0])
	pkgs, err := tool.Match(ctx, req.Patterns)
	if err != nil {
		return nil, err
	}
	var mains []string
	for _, p := range slices.DeleteFunc(pkgs, func(p *gotool.Package) bool { return p.Name != "main" || p.Module == nil }) {
		mains = append(mains, p.Path())
	}
	if len(mains) == 0 {
		return nil, fault.New("%s is not a main package of a module", req.Patterns[0]).Try("name the folder of a command, or profile a library with `whet bench`")
	} else if len(mains) > 1 {
		return nil, fault.New("%s holds several programs", req.Patterns[0]).Quote(strings.Join(mains, "\n")).Try("name one of them")
	}
	graph, err := tool.Graph(ctx, mains)
	if err != nil {
		return nil, err
	}
	w := run.Workload{Kind: run.Command, Package: mains[0], Name: stack.PackageName(mains[0])}
	if program.Load != nil {
		w.Kind = run.Service
	}
	f := &Found{Packages: mains, Workloads: []run.Workload{w}, Suite: &workload.Suite{Tool: tool, Graph: graph, Args: req.Args, Timeout: req.Timeout, Program: program}}
	_, err = f.Suite.Build(ctx, &w, gotool.Variant{})
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		gap := buildGap(broken)
		gap.Remedy = "mend it until `go build " + broken.Package + "` works"
		return nil, run.Failure([]result.Gap{gap})
	}
	return f, err
}
