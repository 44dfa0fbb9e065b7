package profile

import (
	"context"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/attach"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// AttachRequest asks for a run of services that are already running.
type AttachRequest struct {
	attach.Options
	BuildFlags []string // for reading the checkout here
	LoadFlags  []string // the load as the run is to store it, with its secrets masked
	UntilStop  project.UntilStop
}

// Attach captures running services, stores the run and diagnoses it.
func Attach(ctx context.Context, s *project.Session, req AttachRequest) (res fix.Result, err error) {
	dir, err := s.WorkDir()
	if err != nil {
		return res, err
	}
	noteUnreadableSource(ctx, s, req.BuildFlags)
	services, err := attach.Find(ctx, req.Options, s.Progress)
	if err != nil {
		return res, err
	}
	r, err := run.StoreFor(gotool.Root(dir)).Create(run.Manifest{
		Kind: run.Attach, Dir: dir, Patterns: services.Names(), LoadFlags: req.LoadFlags,
		Workloads: []run.Workload{}, Gaps: append([]result.Gap{}, services.Gaps...),
	})
	if err != nil {
		return res, err
	}
	limited, done := req.UntilStop(ctx)
	err = services.Capture(limited, r, s.Progress)
	done()
	res.Run, err = project.Finish(r, err)
	if err != nil {
		return res, err
	}
	res.Diagnosis, err = s.DiagnoseForeign(ctx, r, req.BuildFlags)
	return res, err
}

// noteUnreadableSource warns of a checkout that is too new for this whet. The capture goes on, because
// what a live process is doing may not come again, and a newer whet can diagnose the run.
func noteUnreadableSource(ctx context.Context, s *project.Session, buildFlags []string) {
	tool, done := s.OptionalGo(ctx, buildFlags)
	defer done()
	if tool == nil {
		return
	}
	if err := source.CheckLanguage(tool); err != nil {
		s.Progress.Note("%s, so causes may be missed. To mend that, %s.", err, fault.From(err).Remedy)
	}
}
