package workload

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// Declared lists a package's top-level functions of one kind, "Benchmark" or "Test", from its
// source. It is not complete if a file does not parse.
func Declared(p *gotool.Package, kind string) (names []string, complete bool) {
	complete = true
	for _, path := range p.Files(p.TestGoFiles, p.XTestGoFiles) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			complete = false
			continue
		}
		for _, decl := range file.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if !ok || fn.Recv != nil || fn.Name.Name == "TestMain" {
				continue
			}
			rest, ok := strings.CutPrefix(fn.Name.Name, kind)
			if next, _ := utf8.DecodeRuneInString(rest); ok && !unicode.IsLower(next) {
				names = append(names, fn.Name.Name)
			}
		}
	}
	return names, complete
}

// Matching keeps the top-level names that the pattern selects.
func (p Pattern) Matching(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.within(name) == "" })
}

// Discovery is what one top-level benchmark holds.
type Discovery struct {
	Workloads []run.Workload // with rough timings
	Failures  []*Failure
	Skipped   []string
	Units     string // the lines in which it declared its units, for benchlog.ParseUnits
	Output    string // the beginning of what it printed itself
}

// maxCrashes bounds how often a benchmark is started again to get past a crashing sub-benchmark.
const maxCrashes = 4

// Discover runs a top-level benchmark for one operation, the only way to learn its sub-benchmarks.
// If ctx ends, those that had run by then come with the error.
func (s *Suite) Discover(ctx context.Context, p *gotool.Package, name string, pattern Pattern, timeout time.Duration) (Discovery, error) {
	binary, err := s.Tool.BuildTest(ctx, p, gotool.Variant{})
	if err != nil {
		return Discovery{}, err
	}
	var failures []*Failure
	var env []string
	for {
		var failed []string
		for _, f := range failures {
			failed = append(failed, f.Name)
		}
		args := slices.Concat(benchArgs(pattern.within(name), 1), []string{"-test.v=test2json"}, Skip(failed), s.Args)
		l := &listing{pkg: p.Path(), current: name}
		cmd := s.Command(p, binary, args, env)
		cmd.Timeout, cmd.Line = timeout, l.read
		start := time.Now()
		res, err := proc.Run(ctx, cmd)
		if err != nil {
			return l.discovery(time.Since(start), append(failures, l.failures...)), err
		}
		if full := fault.DiskFull(res.Output); full != nil && !res.OK() {
			return Discovery{}, full
		}
		crashed := !res.OK() && !l.ended
		if env == nil && !res.TimedOut && (crashed || l.untimed || slices.ContainsFunc(strings.Split(res.Output, "\n"), isCrash)) {
			env = []string{oneThread}
			continue
		}
		failures = append(failures, l.failures...)
		if crashed || (!res.OK() && len(l.failures) == 0) {
			failures = append(failures, newFailure(l.current, res, timeout))
		}
		if crashed && l.current != name && len(failures) < maxCrashes && !slices.Contains(failed, l.current) {
			continue
		}
		if res.OK() && !l.ended && len(l.workloads) == 0 {
			l.skipped = append(l.skipped, name) // TestMain returned without running anything
		}
		return l.discovery(res.Wall, failures), nil
	}
}

// discovery divides the time that a process spent outside its workloads among them.
func (l *listing) discovery(wall time.Duration, failures []*Failure) Discovery {
	start := wall.Seconds()
	for _, w := range l.workloads {
		start -= w.OpSeconds
	}
	for i := range l.workloads {
		l.workloads[i].StartSeconds = max(0, start) / float64(len(l.workloads))
	}
	return Discovery{Workloads: l.workloads, Failures: failures, Skipped: l.skipped, Units: l.units, Output: clean(strings.Join(l.printed, "\n"))}
}

// listing follows the output of benchmarks that run under -test.v=test2json.
type listing struct {
	pkg       string
	current   string
	recent    []string // lines since the current benchmark began
	printed   []string
	workloads []run.Workload
	failures  []*Failure
	skipped   []string
	units     string
	ended     bool
	untimed   bool // a result had no time, as after a panic
}

func (l *listing) read(line string) (progress bool) {
	const mostLines = 10
	_, frame, framed := strings.Cut(line, Marker)
	if name, ok := strings.CutPrefix(frame, "=== RUN   "); ok {
		l.current, l.recent = name, nil
		return true
	}
	if _, metrics := parseResult(line); metrics != nil {
		l.workloads = append(l.workloads, run.Workload{Package: l.pkg, Name: l.current, OpSeconds: metrics[result.Time]})
		return true
	}
	if name, ok := strings.CutPrefix(frame, "--- FAIL: "); ok {
		// A parent fails with its sub-benchmark, which says more.
		if !slices.ContainsFunc(l.failures, func(f *Failure) bool { return strings.HasPrefix(f.Name, name+"/") }) {
			output := strings.Join(append(l.recent, frame), "\n")
			l.failures = append(l.failures, newFailure(name, proc.Result{Exit: 1, Output: output}, 0))
		}
		return true
	}
	if name, ok := strings.CutPrefix(frame, "--- SKIP: "); ok {
		l.skipped = append(l.skipped, name)
	}
	l.units += benchlog.UnitLine(line)
	l.untimed = l.untimed || strings.HasSuffix(line, " allocs/op")
	l.ended = l.ended || frame == "PASS" || frame == "FAIL"
	if !framed && !boilerplate.MatchString(line) {
		l.recent = append(l.recent[max(0, len(l.recent)-mostLines):], line)
		if len(l.printed) < mostLines {
			l.printed = append(l.printed, line)
		}
	}
	return false
}
