package capture

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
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

// Found is the workloads that run, and gaps for those that do not.
type Found struct {
	Suite     *workload.Suite
	Packages  []string // the roots of the suite's graph
	Workloads []run.Workload
	Gaps      []run.Gap
}

// Two of the reasons that a gap can give.
const (
	DoesNotCompile = "does not compile"
	OverBudget     = "did not fit in the budget"
)

// NoBenchmarks is the error for packages that have none. Starter is a file to begin with.
type NoBenchmarks struct {
	Fault   *fault.Error
	Starter string
}

func (e *NoBenchmarks) Error() string { return e.Fault.Error() }
func (e *NoBenchmarks) Unwrap() error { return e.Fault }

// Find builds the packages and tries each workload once. One that does not build or run is a
// gap, and an error only if no other is left.
func Find(ctx context.Context, tool *gotool.Tool, req Request, report progress.Reporter) (*Found, error) {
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
		if names[p.Path()] = req.Names.Matching(declared); len(names[p.Path()]) > 0 || !complete {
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
	for _, name := range chosen {
		if err := f.addPackage(ctx, graph.Package(name), names[name], req, report); err != nil {
			return nil, err
		}
	}
	if len(f.Workloads) > 0 {
		return f, nil
	}
	if len(f.Gaps) > 0 {
		return nil, run.Failure(f.Gaps)
	}
	return nil, fault.New("no benchmark that matches %q gave a result", req.Names).
		Try("check that they are not all skipped, and that the pattern matches their sub-benchmarks too")
}

func (f *Found) addPackage(ctx context.Context, p *gotool.Package, names []string, req Request, report progress.Reporter) error {
	report.Step("building %s", p.Path())
	if _, err := f.Suite.Tool.BuildTest(ctx, p, gotool.Variant{}); err != nil {
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			f.Gaps = append(f.Gaps, buildGap(broken))
			return nil
		}
		return err
	}
	if req.Tests {
		name := "tests of " + p.Name
		f.Workloads = append(f.Workloads, run.Workload{Package: p.Path(), Name: name, Tests: req.Names.String()})
		return nil
	}
	for _, name := range names {
		// A benchmark that hangs must leave time for the others.
		timeout := min(req.Timeout, timeLeft(ctx)/3)
		if timeout < time.Second && len(f.Workloads) > 0 {
			f.Gaps = append(f.Gaps, overBudget(name))
			continue
		}
		report.Step("trying %s", name)
		d, err := f.Suite.Discover(ctx, p, name, req.Names, timeout)
		if err != nil {
			return err
		}
		if d.Output != "" && len(d.Failures) == 0 {
			report.Note("%s prints:\n%s", name, d.Output)
		}
		f.Workloads = append(f.Workloads, d.Workloads...)
		for _, failure := range d.Failures {
			f.Gaps = append(f.Gaps, failureGap(failure))
		}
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
		return fault.New("there is no test in %s", where).Try("leave out --tests to get a starter benchmark")
	}
	p := pkgs[0]
	for _, other := range pkgs {
		if len(other.GoFiles) > len(p.GoFiles) {
			p = other
		}
	}
	if broken, ok := errors.AsType[*gotool.BuildError](tool.Build(ctx, p, nil)); ok {
		return run.Failure([]run.Gap{buildGap(broken)})
	}
	remedy := fmt.Sprintf("save the starter benchmark as bench_test.go in %s, give it real input, and run whet again", p.Dir)
	if tests, _ := workload.Declared(p, "Test"); len(tests) > 0 {
		remedy += "; or profile the tests with `whet bench --tests . " + where + "`"
	}
	return &NoBenchmarks{Fault: fault.New("there is no benchmark in %s", where).Try("%s", remedy), Starter: workload.Starter(p)}
}

func buildGap(broken *gotool.BuildError) run.Gap {
	return run.Gap{
		What: broken.Package, Why: DoesNotCompile, Detail: strings.TrimSpace(broken.Output),
		Remedy: "mend it until `go test " + broken.Package + "` builds",
	}
}

func failureGap(f *workload.Failure) run.Gap {
	return run.Gap{What: f.Name, Why: f.Why, Remedy: f.Remedy, Detail: f.Output}
}

func overBudget(what string) run.Gap {
	return run.Gap{What: what, Why: OverBudget, Remedy: "raise --budget, or choose fewer benchmarks with --bench"}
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
	w := run.Workload{Kind: run.Command, Package: mains[0], Name: path.Base(mains[0])}
	if program.Load != nil {
		w.Kind = run.Service
	}
	f := &Found{Packages: mains, Workloads: []run.Workload{w}, Suite: &workload.Suite{Tool: tool, Graph: graph, Args: req.Args, Timeout: req.Timeout, Program: program}}
	_, err = f.Suite.Build(ctx, &w, gotool.Variant{})
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		gap := buildGap(broken)
		gap.Remedy = "mend it until `go build " + broken.Package + "` works"
		return nil, run.Failure([]run.Gap{gap})
	}
	return f, err
}
