package proof

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// testResult is one run of a package's tests.
type testResult struct {
	passed map[string]bool // by name, subtests included; false if it failed or never ended
	// crashed names the top-level tests that were running when the process died or hung.
	crashed []string
	ok      bool
	output  string // from the first failure
}

// failed lists the tests that did not pass.
func (r testResult) failed() []string {
	names := slices.Sorted(maps.Keys(r.passed))
	return slices.DeleteFunc(names, func(name string) bool { return r.passed[name] })
}

func (r testResult) count() int {
	n := 0
	for name, passed := range r.passed {
		if passed && !strings.Contains(name, "/") {
			n++
		}
	}
	return n
}

// testBinary builds a package's tests. A dependency's are built on their own if they need
// modules that the user's go.sum lacks.
func (p *Prover) testBinary(ctx context.Context, pkg *gotool.Package, v gotool.Variant) (string, error) {
	tool := p.Suite.Tool
	binary, err := tool.BuildTest(ctx, pkg, v)
	if _, broken := errors.AsType[*gotool.BuildError](err); broken && tool.Cached(pkg.Module) {
		v.Alone = true
		if binary, aloneErr := tool.BuildTest(ctx, pkg, v); aloneErr == nil || ctx.Err() != nil {
			return binary, aloneErr
		}
	}
	return binary, err
}

var testEvent = regexp.MustCompile(`^(?:=== (RUN|PAUSE|CONT) +(\S+)|\s*--- (PASS|FAIL|SKIP): (\S+))`)

// runTests runs a test binary, leaving out some tests.
func (p *Prover) runTests(ctx context.Context, pkg *gotool.Package, binary string, skip, env []string) (testResult, error) {
	args := append([]string{"-test.v=test2json"}, workload.Skip(skip)...)
	if slices.ContainsFunc(p.Workloads, func(w *run.Workload) bool { return w.Package == pkg.Path() && w.Kind == "" }) {
		args = append(args, p.Suite.Args...)
	}
	r := testResult{passed: map[string]bool{}}
	running := map[string]bool{}
	var recent []string
	last, ended := "", false
	cmd := p.Suite.Command(pkg, binary, args, env)
	cmd.Line = func(line string) bool {
		_, frame, framed := strings.Cut(line, workload.Marker)
		m := testEvent.FindStringSubmatch(frame)
		if m == nil {
			if ended = ended || frame == "PASS" || frame == "FAIL"; !framed && len(recent) < 40 {
				recent = append(recent, line)
			}
			return false
		}
		name := m[2] + m[4]
		running[name] = m[1] == "RUN" || m[1] == "CONT"
		switch m[1] + m[3] {
		case "RUN":
			r.passed[name], recent = false, nil
		case "PASS":
			r.passed[name] = true
		case "SKIP":
			delete(r.passed, name)
		case "FAIL":
			if last = name; r.output == "" {
				r.output = strings.Join(recent, "\n")
			}
		}
		return true
	}
	res, err := proc.Run(ctx, cmd)
	if err != nil {
		return r, err
	}
	if r.ok = res.OK(); r.ok {
		return r, nil
	}
	if full := fault.DiskFull(res.Output); full != nil {
		return r, full
	}
	if r.output == "" {
		r.output = strings.Join(recent, "\n")
	}
	if res.TimedOut {
		r.output = "it did not end"
	}
	if !ended {
		for name, active := range running {
			if active && !strings.Contains(name, "/") {
				r.crashed = append(r.crashed, name)
			}
		}
		if top, _, _ := strings.Cut(last, "/"); len(r.crashed) == 0 && top != "" {
			r.crashed = []string{top} // a test that panics is reported as failed first
		}
		slices.Sort(r.crashed)
	}
	return r, nil
}

// rememberedTests is runTests, except that a binary runs only once.
func (p *Prover) rememberedTests(ctx context.Context, pkg *gotool.Package, binary string, skip []string) (testResult, error) {
	key := binary + " " + strings.Join(skip, " ")
	if r, ok := p.tests[key]; ok {
		return r, nil
	}
	r, err := p.runTests(ctx, pkg, binary, skip, nil)
	if err == nil {
		p.tests[key] = r
	}
	return r, err
}
