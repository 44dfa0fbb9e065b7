package tune

import (
	"cmp"
	"context"
	"time"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/run"
)

// Request asks for the best settings for a stored run.
type Request struct {
	project.Rerun // its Budget must be above zero
	Options
	// Chosen is set if the user gave the Options, so that a search with others cannot stand in for this one.
	Chosen bool
	Write  bool // save the winner's default.pgo, or its change to go.mod
}

// Run searches, and stores the outcome in the run. If ctx ends, or the winner cannot be saved, it
// returns the record with the error.
func Run(ctx context.Context, s *project.Session, req Request) (*Record, error) {
	start := time.Now()
	r := req.Run
	if r.Kind == run.Pull {
		return nil, fault.New("run %s was pulled from a store, so it has no workload to time settings on", r.ID).
			Try("name a local run; `whet export %s -o default.pgo` writes this one's profile for PGO", r.ID)
	}
	if r.Foreign() {
		return nil, fault.New("run %s is of a process that whet did not start, so it cannot be tuned", r.ID).
			Try("capture one with `whet bench PKG` or `whet run PKG`")
	}
	p, err := s.ReopenUnchanged(ctx, req.Rerun)
	if err != nil {
		return nil, err
	}
	defer p.Close()

	// With Write, a winner that the user has just read is the one to save.
	record := Stored(r)
	if record == nil || !req.Write || (req.Chosen && !record.Options.Equal(req.Options)) {
		record, err = searchAndStore(ctx, p, req, start)
		if err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil || !req.Write {
		return record, ctx.Err()
	}
	return record, record.Write()
}

func searchAndStore(ctx context.Context, p *project.Project, req Request, start time.Time) (*Record, error) {
	t := &Tuner{Options: req.Options, Suite: p.Suite, Run: p.Run, Progress: p.Progress, Start: start, Budget: time.Duration(req.Budget)}
	if p.Run.Kind == run.Program {
		if err := cmp.Or(p.Provable(), p.PrepareProgram(req.Rerun)); err != nil {
			return nil, err
		}
		asked := time.Now()
		if err := p.AllowRuns(ctx, p.Suite.Program, t.MostRuns()); err != nil {
			return nil, err
		}
		t.Start = start.Add(time.Since(asked)) // the time that the user takes to answer is not the search's
	}
	record, err := t.Tune(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.CheckUnchanged(ctx); err != nil {
		return nil, err
	}
	if err := record.Unchanged(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil && record.Winner == nil {
		return record, nil // an earlier search may say more
	}
	if err := record.Save(p.Run); fault.IsDiskFull(err) {
		return nil, err
	}
	return record, nil // a run in a read-only place can still be tuned
}
