package profile

import (
	"context"
	"os"
	"slices"
	"time"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// AgainRequest asks for a new run of a stored run's workloads, on the source as it is now.
type AgainRequest struct {
	project.Rerun
	Ready  *workload.Program // the run's program, with the user's leave to repeat it; nil for benchmarks
	Window time.Duration     // for each benchmark's CPU profile
	// Created is shown the new run once it has the source, and before it has a profile. Its error ends the job.
	Created func(*run.Run) error
}

// Again profiles and diagnoses every workload of a run once more. If it fails, it leaves no run.
func Again(ctx context.Context, s *project.Session, req AgainRequest) (res fix.Result, err error) {
	p, err := s.Reopen(ctx, req.Rerun)
	if err != nil {
		return res, err
	}
	defer p.Close()
	before := req.Run
	p.Suite.Program = req.Ready
	if p.Suite.Graph, err = p.Suite.Tool.Graph(ctx, before.Packages); err != nil {
		return res, err
	}
	manifest := before.Manifest
	manifest.Sources, manifest.Workloads, manifest.Gaps = run.SumFiles(p.Suite.Tool.Sources(p.Suite.Graph)), []run.Workload{}, []result.Gap{}
	if p.Run, err = run.StoreFor(before.Root).Create(manifest); err != nil {
		return res, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(p.Run.Path)
		}
	}()
	if err := req.Created(p.Run); err != nil {
		return res, err
	}
	if err := req.capture(ctx, p); err != nil {
		return res, err
	}
	if len(p.Run.Workloads) < len(before.Workloads) {
		return res, run.Failure(append(p.Run.Gaps, result.Gap{What: "a workload", Why: "could not be profiled again", Remedy: "capture a new run"}))
	}
	options := Options{Note: project.NoteOf(before)}
	return options.conclude(ctx, p, nil)
}

func (req AgainRequest) capture(ctx context.Context, p *project.Project) error {
	workloads := slices.Clone(req.Run.Workloads)
	kinds := slices.DeleteFunc(slices.Clone(run.ProgramProfiles), func(kind string) bool {
		return kind != run.CPU && !slices.ContainsFunc(workloads[0].Profiles, func(p run.Profile) bool { return p.Kind == kind })
	})
	c := capture.Capture{Suite: p.Suite, Run: p.Run, Progress: p.Progress, Window: req.Window, Trace: slices.Contains(kinds, run.Trace), Counts: true}
	if req.Ready == nil {
		for i := range workloads {
			workloads[i].Flaws = nil
		}
		return c.Profile(ctx, workloads)
	}
	w := run.Workload{Kind: workloads[0].Kind, Package: workloads[0].Package, Name: workloads[0].Name}
	live := capture.Live{Profiles: kinds, Warmup: time.Second}
	if w.Kind == run.Service {
		// A service gets all its windows only if its log has somewhere to go.
		discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer func() { _ = discard.Close() }()
		live.Console = discard
	}
	if err := c.Program(ctx, w, live); err != nil {
		return err
	}
	return c.Count(ctx)
}
