// Package profile holds the jobs that capture a new run and diagnose it: of benchmarks, of a program,
// and of services that are already running.
package profile

import (
	"cmp"
	"context"
	"runtime"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
)

// Options are common to the jobs that build the user's code, and so can go on to fix it.
type Options struct {
	BuildFlags []string
	Budget     project.Budget
	Fix        *fix.Options          // nil to stop after the diagnosis
	Note       *project.WorkloadNote // nil unless the workload is one of whet.toml
	Change     project.Change
	// Diagnosed, if set, is shown the findings before any of them is fixed.
	Diagnosed func(*result.Diagnosis)
}

// forCapture gives profiling its part of the budget, which is smaller when fixes must be proved too.
func (o *Options) forCapture(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Fix != nil {
		return o.Budget.Within(ctx, 0.3)
	}
	return o.Budget.Within(ctx, 0.95)
}

func newManifest(kind string, found *capture.Found, patterns, buildFlags []string) run.Manifest {
	tool := found.Suite.Tool
	return run.Manifest{
		Kind: kind, Dir: tool.Dir, Patterns: patterns, Packages: found.Packages, BuildFlags: redact.Args(buildFlags), Args: redact.Args(found.Suite.Args),
		GoVersion: tool.Env.GOVERSION, Platform: tool.Env.GOOS + "/" + tool.Env.GOARCH, Procs: runtime.GOMAXPROCS(0),
		Sources: run.SumFiles(tool.Sources(found.Suite.Graph)), Workloads: []run.Workload{}, Gaps: append([]result.Gap{}, found.Gaps...),
	}
}

// conclude closes a run whose capture ended with captureErr, diagnoses it, and fixes it if that is wanted.
func (o *Options) conclude(ctx context.Context, p *project.Project, captureErr error) (res fix.Result, err error) {
	res.Run, err = project.Finish(p.Run, captureErr)
	if err != nil {
		return res, err
	}
	var noteErr error
	if o.Note != nil {
		noteErr = o.Note.Write(p.Run)
	}
	res.Diagnosis, err = p.Diagnose(o.Change)
	if err := cmp.Or(noteErr, err); err != nil {
		return res, err
	}
	timed, err := timePadding(ctx, p)
	if timed && err == nil {
		res.Diagnosis, err = p.Diagnose(o.Change)
	}
	if err != nil {
		return res, err
	}
	if o.Diagnosed != nil {
		o.Diagnosed(res.Diagnosis)
	}
	if o.Fix == nil {
		return res, nil
	}
	record, err := fix.Project(ctx, p, *o.Fix)
	res.SetRecord(record)
	return res, err
}
