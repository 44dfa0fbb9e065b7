package verify

import (
	"context"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// Request asks for the proof of a change to the source that a run measured.
type Request struct {
	project.Rerun
	Patch *Patch // nil for the edits since the run
	Options
	// Keep makes the edits the new baseline if they are accepted. Message, if set, is the subject of their commit.
	Keep    bool
	Message string
}

// Run loads both versions and proves the change. If the budget or ctx ends once the run is open, the
// result holds what was reached by then, and there is no error.
func Run(ctx context.Context, s *project.Session, req Request) (*result.Verification, error) {
	if req.Keep && req.Patch != nil {
		return nil, fault.New("--keep takes the edits in your files, and not a patch").Try("apply the patch with `git apply`, and leave out --patch")
	}
	limited, cancel := req.Budget.Within(ctx, 1)
	defer cancel()
	here, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	p, err := s.Reopen(ctx, req.Rerun)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if err := p.Provable(); err != nil {
		return nil, err
	}
	v := &Verifier{Suite: p.Suite, Run: p.Run, Progress: s.Progress, Options: req.Options}
	err = v.Load(limited, req.Patch, here)
	if err == nil && p.Run.Kind == run.Program && v.RunsCode() {
		err = p.PrepareProgram(req.Rerun)
		if err == nil {
			runs := v.plan(1).MostRuns() + project.RunsToCheck
			if req.Keep {
				runs *= 2 // the total is timed too, and the new baseline is profiled
			}
			err = s.AllowRuns(limited, p.Suite.Program, runs)
		}
	}
	if err != nil && limited.Err() != nil {
		return v.CutShort(limited), nil
	}
	if err != nil {
		return nil, err
	}
	verification, err := v.Verify(limited)
	if err != nil || !req.Keep {
		return verification, err
	}
	return v.keep(limited, s, req)
}
