package profile

import (
	"context"
	"errors"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// ProgramRequest asks for a run of a command, or of a service under load.
type ProgramRequest struct {
	capture.Request // with one pattern, for the main package
	Options
	Program   *workload.Program
	Live      capture.Live
	LoadFlags []string // the load as the run is to store it, with its secrets masked
}

// Program builds and profiles a program, stores the run and diagnoses it.
func Program(ctx context.Context, s *project.Session, req ProgramRequest) (fix.Result, error) {
	const building = "building the program"
	workDir, err := s.WorkDir()
	if err != nil {
		return fix.Result{}, err
	}
	dir, patterns := project.Locate(workDir, req.Patterns)
	req.Patterns = patterns
	ctx, cancel := req.Budget.Within(ctx, 1)
	defer cancel()
	tool, err := source.OpenTool(ctx, dir, req.BuildFlags)
	if err != nil {
		return fix.Result{}, req.Budget.Explain(err, building)
	}
	defer tool.Close()
	found, err := capture.FindProgram(ctx, tool, req.Request, req.Program, s.Progress)
	if err != nil {
		return fix.Result{}, req.Budget.Explain(err, building)
	}
	if req.Fix != nil || req.Program.Repeat {
		req.Program.Input.Spool, err = tool.TempDir("input")
		if err != nil {
			return fix.Result{}, err
		}
	}
	manifest := newManifest(run.Program, found, patterns, req.BuildFlags)
	manifest.WorkDir, manifest.LoadFlags = workDir, req.LoadFlags
	r, err := run.StoreFor(gotool.Root(dir)).Create(manifest)
	if err != nil {
		return fix.Result{}, err
	}
	limited, cancel := req.forCapture(ctx)
	defer cancel()
	req.Live.IsDeadlocked = func(earlier, later *stack.Set) bool {
		return diagnose.IsDeadlocked(source.New(tool, found.Suite.Graph, nil), earlier, later)
	}
	c := capture.Capture{Suite: found.Suite, Run: r, Progress: s.Progress}
	err = c.Program(limited, found.Workloads[0], req.Live)
	if err == nil {
		err = c.Count(limited)
	}
	if failure, ok := errors.AsType[*workload.Failure](err); ok {
		err = fault.New("%v", failure).Quote(failure.Output).Try("%s", failure.Remedy)
	} else {
		err = req.Budget.Explain(err, "starting the program")
	}
	return req.conclude(ctx, &project.Project{Session: s, Run: r, Suite: found.Suite}, err)
}
