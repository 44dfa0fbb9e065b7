package verify

import (
	"context"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// Request asks for the proof of a change to the source that a run measured.
type Request struct {
	project.Rerun
	Patch *Patch // nil for the edits since the run
	Options
}

// Run loads both versions and proves the change. If the budget or ctx ends once the run is open, the
// result holds what was reached by then, and there is no error.
func Run(ctx context.Context, s *project.Session, req Request) (*result.Verification, error) {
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
			err = s.AllowRuns(limited, p.Suite.Program, v.plan(1).MostRuns()+project.RunsToCheck)
		}
	}
	if err != nil && limited.Err() != nil {
		return v.CutShort(limited), nil
	}
	if err != nil {
		return nil, err
	}
	return v.Verify(limited)
}
