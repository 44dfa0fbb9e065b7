package fix

import (
	"context"
	"os"
	"path"
	"slices"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// After is the last profiles that were taken of the fixed code. A report sets them against the run's own.
type After struct {
	Fixes     []string       `json:"fixes"` // the ids of those that the code had
	Workloads []run.Workload `json:"workloads"`

	scratch *run.Run
}

func (o *Optimizer) noteAfter(r *run.Run) {
	o.after = &After{Workloads: r.Workloads, scratch: r}
	for _, c := range o.accepted() {
		o.after.Fixes = append(o.after.Fixes, c.ID)
	}
}

// keep stores the profiles in a fix's folder. It returns nil if they are of a fix that was rejected later.
func (a *After) keep(fixes []result.Fix, folder string, store func(name string, content []byte) (string, error)) (*After, error) {
	if a == nil || slices.ContainsFunc(fixes, func(f result.Fix) bool { return f.Verdict != result.Accepted && slices.Contains(a.Fixes, f.ID) }) {
		return nil, nil
	}
	for _, w := range a.Workloads {
		for i := range w.Profiles {
			for _, name := range []*string{&w.Profiles[i].File, &w.Profiles[i].Base} {
				if *name == "" {
					continue
				}
				content, err := os.ReadFile(a.scratch.File(*name))
				if err == nil {
					_, err = store(*name, content)
				}
				if err != nil {
					return nil, err
				}
				*name = path.Join(folder, *name)
			}
		}
	}
	return a, nil
}

// profileAgain diagnoses the current code, on the workloads that the fixes have changed most, and those of the findings that wait.
func (o *Optimizer) profileAgain(ctx context.Context, improved []*candidate) (*diagnose.Diagnosis, error) {
	var workloads []run.Workload
	choose := func(c *candidate) {
		for _, w := range o.timedOn(c, o.prover.Workloads)[:1] {
			if !slices.ContainsFunc(workloads, func(known run.Workload) bool { return sameWorkload(&known, w) }) {
				workloads = append(workloads, *w)
			}
		}
	}
	for _, c := range improved {
		choose(c)
	}
	for _, c := range o.candidates {
		if c.again {
			choose(c)
		}
	}
	dir, err := o.Suite.Tool.TempDir("run")
	if err != nil {
		return nil, err
	}
	r := &run.Run{Path: dir, Manifest: run.Manifest{Kind: run.Recheck, Procs: o.Run.Procs}}
	again := capture.Capture{
		Suite: o.Suite.Of(o.current.Graph), Variant: gotool.Variant{Files: o.current.Files}, Run: r, Counts: true,
		Progress: prefixed{o.Progress, "profiling again: "},
	}
	if err := again.Profile(ctx, workloads); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if fault.IsDiskFull(err) {
		return nil, err
	} else if err != nil {
		o.gaps = append(o.gaps, result.Gap{What: "the profile after the fixes", Why: "was not captured: " + err.Error(), Remedy: "apply the patch and run whet again"})
	}
	// The code is faster now, so a round needs more operations to last as long.
	for _, fresh := range r.Workloads {
		for _, w := range o.prover.Workloads {
			if sameWorkload(w, &fresh) {
				w.OpSeconds = max(fresh.OpSeconds, w.OpSeconds/2)
			}
		}
	}
	o.noteAfter(r)
	d := diagnose.Run(o.current, r)
	for _, c := range o.candidates {
		if c.again && !c.wasTried() && d.Hits[c.ID] == nil {
			c.end(result.Withheld, "it no longer shows in the profile after the other fixes")
			c.Advice = ""
		}
	}
	return d, nil
}

func sameWorkload(a, b *run.Workload) bool { return a.Name == b.Name && a.Package == b.Package }

// prefixed labels the steps of a part of the work, and keeps its estimate from replacing the whole's.
type prefixed struct {
	progress.Reporter
	prefix string
}

func (p prefixed) Step(format string, args ...any) { p.Reporter.Step(p.prefix+format, args...) }
func (prefixed) Left(time.Duration)                {}
