package proof

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/harness"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const (
	mostInputs = 2000
	// An input on which the old code takes longer than scoutLimit is dropped. The rest get
	// ample time, so that only a call that never ends runs out of it.
	scoutLimit = 10 * time.Millisecond
	scoutTime  = 2 * time.Second
	// A busy machine finds few inputs in that time, so the search goes on for longer while it has fewer than this.
	fewInputs   = 100
	longScout   = 4 * scoutTime
	callLimit   = 2 * time.Second
	childMemory = 2 << 30
	// Where the old code's outcomes vary by themselves, a difference must hold in this many runs of each side.
	confirmations = 8
)

// oldAgainstNew calls each changed function on the same inputs in both builds.
func (t *trial) oldAgainstNew(ctx context.Context, probed probed, recorded seeds) error {
	for _, p := range t.packages {
		pkg, err := t.Old.Check(p)
		if err != nil {
			return err
		}
		var places []int
		for i, f := range t.funcs {
			if f.old.Package == pkg {
				places = append(places, i)
			}
		}
		if err := t.compareFuncs(ctx, pkg, places, probed, recorded); err != nil {
			return err
		}
	}
	return nil
}

// compareFuncs compares some functions of one package, given by their places in t.funcs, through one driver.
func (t *trial) compareFuncs(ctx context.Context, pkg *source.Package, places []int, probed probed, recorded seeds) error {
	d := &driver{pkg: pkg, imports: map[string]string{}}
	targets := map[int]int{} // by place
	for _, i := range places {
		if target, err := d.add(t.funcs[i]); err != nil {
			t.funcs[i].Checks = append(t.funcs[i].Checks, check(result.CheckOldNew, result.Skipped, "%v", err))
		} else {
			targets[i] = target
		}
	}
	if len(targets) == 0 {
		return nil
	}
	t.Progress.Step("%s: old against new on generated inputs", t.Label)
	binaries, err := t.buildDrivers(ctx, pkg.Package, d, probed)
	broken, isBroken := errors.AsType[*gotool.BuildError](err)
	if err != nil && !isBroken {
		return err
	}
	for _, i := range slices.Sorted(maps.Keys(targets)) {
		var c result.Check
		switch {
		case isBroken && len(targets) > 1:
			// One function that cannot be called must not keep the others from being compared.
			if err := t.compareFuncs(ctx, pkg, []int{i}, probed, recorded); err != nil {
				return err
			}
			continue
		case isBroken:
			c = check(result.CheckOldNew, result.Skipped, "whet could not build a caller for it: %s", firstComplaint(broken.Output))
		default:
			if c, err = t.duel(ctx, binaries, targets[i], recorded[i]); err != nil {
				return err
			}
		}
		t.funcs[i].Checks = append(t.funcs[i].Checks, c)
	}
	return nil
}

// The two sides of a comparison.
const (
	oldSide = iota
	newSide
)

func (t *trial) buildDrivers(ctx context.Context, p *gotool.Package, d *driver, probed probed) (binaries [2]string, err error) {
	harnessPath, harnessFiles := t.harnessFor(p)
	extra := harnessFiles.With(d.file(harnessPath))
	var group errgroup.Group
	for side, files := range []gotool.Files{probed.old, probed.new} {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			binaries[side], err = t.tool.BuildTest(ctx, p, gotool.Variant{Files: files.With(extra)})
			return err
		})
	}
	return binaries, group.Wait()
}

// duel is the comparison of one function.
type duel struct {
	tool     *gotool.Tool
	binaries [2]string
	job      harness.Job
	starved  bool // the new code ran out of the memory that whet gives it
}

// outcomes holds one process's outcomes, by input.
type outcomes map[int]harness.Outcome

func (t *trial) duel(ctx context.Context, binaries [2]string, target int, recorded [][]*harness.Node) (result.Check, error) {
	dir, err := t.tool.TempDir("duel")
	if err != nil {
		return result.Check{}, err
	}
	d := &duel{tool: t.tool, binaries: binaries, job: harness.Job{Target: target, Seeds: filepath.Join(dir, "seeds"), Out: filepath.Join(dir, "out")}}
	data, err := json.Marshal(recorded)
	if err == nil {
		err = os.WriteFile(d.job.Seeds, data, 0o600)
	}
	if err == nil {
		err = d.scout(ctx, cmp.Or(t.Inputs, mostInputs))
	}
	if err != nil {
		return result.Check{}, err
	}
	return d.compare(ctx)
}

// call runs one side in a child process, in an empty folder.
func (d *duel) call(ctx context.Context, side int, job harness.Job) (outcomes, error) {
	dir, err := d.tool.TempDir("call")
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(job.Out) // so that a child that cannot start leaves no outcomes
	res, err := proc.Run(ctx, proc.Cmd{
		Path: d.binaries[side], Args: []string{"-test.run=^" + driverTest + "$"}, Dir: dir,
		Env: append(d.tool.Environ(dir), harness.EnvJob+"="+string(encoded)), Timeout: 30 * scoutTime, MaxMemory: childMemory,
	})
	if err == nil {
		err = fault.DiskFull(res.Output)
	}
	if err != nil {
		return nil, err
	}
	d.starved = d.starved || (side == newSide && ranOutOfMemory(res))
	got := outcomes{}
	return got, readLines(job.Out, func(_ []byte, o harness.Outcome) { got[o.Index] = o })
}

const starvedText = "on some input the new code needs more memory than whet gives a generated call"

// ranOutOfMemory reports whether a harness's process met one of whet's bounds on its memory.
func ranOutOfMemory(res proc.Result) bool {
	return res.Exit == harness.ExitMemory || (res.Exit == -1 && !res.TimedOut) ||
		strings.Contains(res.Output, "runtime: out of memory") || strings.Contains(res.Output, "cannot allocate memory")
}

// scout finds the inputs on which the old code ends quickly, and limits the job to those.
func (d *duel) scout(ctx context.Context, inputs int) error {
	const mostBarren = 5 // processes in a row that die before their first outcome
	job := d.job
	job.To, job.Limit = inputs, scoutLimit
	barren := 0
	for start := time.Now(); job.From < inputs && barren < mostBarren; {
		spent := time.Since(start)
		if job.Budget = scoutTime - spent; job.Budget <= 0 && job.From-len(d.job.Skip) < fewInputs {
			job.Budget = min(scoutTime/2, longScout-spent)
		}
		if job.Budget <= 0 {
			break
		}
		got, err := d.call(ctx, oldSide, job)
		if err != nil {
			return err
		}
		if barren++; len(got) > 0 {
			barren = 0
		}
		for i, o := range got {
			if o.TooLong {
				d.job.Skip = append(d.job.Skip, i)
			}
		}
		// The input after the last outcome crashed the process, if anything did.
		d.job.To = job.From + len(got)
		d.job.Skip, job.From = append(d.job.Skip, d.job.To), d.job.To+1
	}
	d.job.Limit = callLimit
	return nil
}

func (d *duel) compare(ctx context.Context) (result.Check, error) {
	// The old runs stand on both sides of the new, so that a reading of the clock shows as noise.
	var runs [2][]outcomes
	take := func(sides ...int) error {
		for _, side := range sides {
			got, err := d.call(ctx, side, d.job)
			if err != nil {
				return err
			}
			runs[side] = append(runs[side], got)
		}
		return nil
	}
	if err := take(oldSide, newSide, oldSide); err != nil {
		return result.Check{}, err
	}
	v := weigh(runs)
	for len(v.differing) > 0 && len(runs[newSide]) < confirmations && (v.noisy > 0 || len(runs[newSide]) < 2) {
		// Inputs beyond the first few differences would only cost time.
		d.job.To = min(d.job.To, v.differing[min(len(v.differing)-1, 100)]+1)
		if err := take(newSide, oldSide); err != nil {
			return result.Check{}, err
		}
		for i := range runs[oldSide] {
			maps.DeleteFunc(runs[oldSide][i], func(index int, _ harness.Outcome) bool { return index >= d.job.To })
		}
		v = weigh(runs)
	}
	noise := ""
	if v.noisy > 0 {
		noise = fmt.Sprintf("; on %s, parts of the outcome vary from run to run of the old code, and were not compared", unit.Plural(v.noisy, "input"))
	}
	switch {
	case len(v.differing) > 0 && d.starved:
		return check(result.CheckOldNew, result.Unknown, starvedText), nil
	case len(v.differing) > 0:
		return check(result.CheckOldNew, result.Failed, "%s", redact.Text(v.plainest(runs[oldSide][0]))), nil
	case len(runs[oldSide][0]) == 0:
		return check(result.CheckOldNew, result.Skipped, "the old code did not finish any generated input, in an empty folder and within the limits"), nil
	case v.agreeing == 0:
		return check(result.CheckOldNew, result.Skipped, "no generated input with a steady outcome reached the changed lines%s", noise), nil
	}
	return check(result.CheckOldNew, result.Passed, "%s%s", agreement(v.agreeing), noise), nil
}

func agreement(inputs int) string {
	if inputs == 1 {
		return "old and new agree on the one generated input that reaches the changed lines"
	}
	return fmt.Sprintf("old and new agree on %s that reach the changed lines", unit.Plural(inputs, "generated input"))
}
