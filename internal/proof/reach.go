package proof

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/harness"
	"whet.example/whet/internal/toolchain/gotool"
)

// mostSeeds bounds the recorded calls that are kept of one function.
const mostSeeds = 60

// seeds holds the real arguments of each changed function, by its place in trial.watched.
type seeds map[int][][]*harness.Node

// reach checks that the tests or the workloads execute the changed lines, and records the
// arguments with which they call the changed functions.
func (t *trial) reach(ctx context.Context, probed probed) (seeds, error) {
	t.Progress.Step("%s: which changed lines run", t.Label)
	recorded := seeds{}
	variant := gotool.Variant{Files: probed.new}
	byTests, byWorkloads := map[int]bool{}, map[int]bool{}
	for _, w := range t.Workloads {
		reached, err := t.observe(recorded, func(env []string) (bool, error) {
			err := runBriefly(ctx, t.Suite.Of(t.new.Graph), w, workload.Job{Variant: variant, Env: env})
			if _, failed := errors.AsType[*workload.Failure](err); failed {
				return false, nil // the experiment will say whose failure it is
			}
			return true, err
		})
		if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
			t.add(check(result.CheckReach, result.Failed, "whet could not instrument the changed lines: %s", firstComplaint(broken.Output)))
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		maps.Copy(byWorkloads, reached)
		if w.Kind != "" && t.patch != nil {
			if err := t.reachByProgram(ctx, w, probed, reached); err != nil {
				return nil, err
			}
		}
		for _, f := range t.funcs {
			if f.count(reached) > 0 {
				f.Workloads = append(f.Workloads, w)
			}
		}
	}
	for _, p := range slices.DeleteFunc(slices.Clone(t.packages), func(p *gotool.Package) bool { return !t.hasTests(p) }) {
		binary, err := testBinary(ctx, t.tool, p, variant)
		if _, broken := errors.AsType[*gotool.BuildError](err); broken {
			continue // the tests check has listed it
		} else if err != nil {
			return nil, err
		}
		reached, err := t.observe(recorded, func(env []string) (bool, error) {
			r, err := t.runTests(ctx, p, binary, t.crashing[p.Path()], env)
			return len(r.crashed) == 0, err
		})
		if err != nil {
			return nil, err
		}
		maps.Copy(byTests, reached)
	}
	for _, f := range t.funcs {
		f.Checks, f.Tested = append(f.Checks, f.reachCheck(byTests, byWorkloads)), f.count(byTests) > 0
	}
	return recorded, nil
}

// reachByProgram notes which changed statements and removed branches a whole program runs.
// The removed ones show only in the old version.
func (t *trial) reachByProgram(ctx context.Context, w *run.Workload, probed probed, inNew map[int]bool) error {
	reached := maps.Clone(inNew)
	if slices.ContainsFunc(t.funcs, func(f *changedFunc) bool { return len(f.removed) > 0 }) {
		inOld, err := t.observe(seeds{}, func(env []string) (bool, error) {
			job := workload.Job{Variant: gotool.Variant{Files: probed.old}, Env: env}
			err := runBriefly(ctx, t.Suite.Of(t.Old.Graph), w, job)
			if _, failed := errors.AsType[*workload.Failure](err); failed {
				return true, nil // the comparison of the programs will tell of it
			}
			return true, err
		})
		if _, broken := errors.AsType[*gotool.BuildError](err); err != nil && !broken {
			return err
		}
		maps.Copy(reached, inOld)
	}
	for _, f := range t.funcs {
		f.byProgram = reached
	}
	return nil
}

// runBriefly runs a workload for long enough to reach its hot lines. A service gets the requests by
// which its responses are compared, which include every target of its load.
func runBriefly(ctx context.Context, suite *workload.Suite, w *run.Workload, job workload.Job) (err error) {
	if w.Kind == run.Service {
		_, err = suite.Behaviour(ctx, w, job)
		return err
	}
	job.Ops = workload.OpsFor(w, 2*time.Millisecond)
	_, err = suite.Run(ctx, w, job)
	return err
}

func (f *changedFunc) count(reached map[int]bool) int {
	n := 0
	for statement := range f.lines {
		if reached[statement] {
			n++
		}
	}
	return n
}

func (f *changedFunc) reachCheck(byTests, byWorkloads map[int]bool) result.Check {
	var missed []int
	for statement, line := range f.lines {
		if !byTests[statement] && !byWorkloads[statement] {
			missed = append(missed, line)
		}
	}
	who := "the tests and the workload execute"
	if f.count(byTests) == 0 {
		who = "the workload executes"
	} else if f.count(byWorkloads) == 0 {
		who = "the tests execute"
	}
	switch all := len(f.lines); len(missed) {
	case all:
		return check(result.CheckReach, result.Failed, "neither the tests nor the workload execute the changed lines")
	case 0:
		return check(result.CheckReach, result.Passed, "%s every changed statement", who)
	default:
		slices.Sort(missed)
		return check(result.CheckReach, result.Partial, "%s %d of %d changed statements, but not %s of the patched file",
			who, all-len(missed), all, edit.Describe(slices.Compact(missed)))
	}
}

// observe runs instrumented code and returns the statements that it reached. Recording reads
// arguments that other goroutines may be writing, so a run that crashes is repeated without it.
func (t *trial) observe(recorded seeds, run func(env []string) (whole bool, err error)) (map[int]bool, error) {
	dir, err := t.tool.TempDir("reach")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "events")
	env := []string{harness.EnvEvents + "=" + path}
	whole, err := run(append(env, harness.EnvRecord+"=1"))
	if err == nil && !whole {
		_, err = run(env)
	}
	if err != nil {
		return nil, err
	}
	reached := map[int]bool{}
	known := map[string]bool{}
	err = readLines(path, func(line []byte, e harness.Event) {
		if e.Arguments == nil {
			reached[e.Statement] = true
		} else if !known[string(line)] && len(recorded[e.Function]) < mostSeeds && len(known) < mostSeeds*len(t.watched())/2 {
			known[string(line)] = true
			recorded[e.Function] = append(recorded[e.Function], e.Arguments)
		}
	})
	return reached, err
}

// readLines decodes a file of JSON lines, which a child may have left unwritten or cut short.
func readLines[T any](path string, each func(line []byte, value T)) error {
	f, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	const longest = 1 << 20 // a longer argument would slow every generated call
	for reader := bufio.NewReader(f); ; {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return nil
		}
		var value T
		if len(line) < longest && json.Unmarshal(line, &value) == nil {
			each(line, value)
		}
	}
}
