package fix

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// Options choose the fixes, and what becomes of them.
type Options struct {
	Selection
	Write  bool     // apply the accepted fixes to the user's own modules
	RankBy *run.Run // whose costs order the fixes, or nil
	// MayWrite, if set, is asked about each file before any is written, and may refuse it.
	MayWrite func(path string) error
}

// Request asks for the fixes of a stored run.
type Request struct {
	project.Rerun
	Options
}

// Result is a run with its findings and its fixes. A part that a job did not reach is nil.
type Result struct {
	Run       *run.Run
	Diagnosis *result.Diagnosis
	Record    *Record
}

// SetRecord adds the fixes to a result that has its diagnosis, and their gaps to those of the diagnosis.
func (r *Result) SetRecord(record *Record) {
	r.Record = record
	if record != nil {
		r.Diagnosis.Gaps = append(r.Diagnosis.Gaps, record.Gaps...)
	}
}

// Run diagnoses a stored run, whose source must be as it was, and fixes its findings.
func Run(ctx context.Context, s *project.Session, req Request) (res Result, err error) {
	ctx, cancel := req.Budget.Within(ctx, 1)
	defer cancel()
	p, err := s.ReopenUnchanged(ctx, req.Rerun)
	if err != nil {
		return res, err
	}
	defer p.Close()
	if p.Run.Kind == run.Program {
		if err := p.PrepareProgram(req.Rerun); err != nil {
			return res, err
		}
	}
	res.Diagnosis, err = p.Diagnose(project.Change{})
	if err != nil {
		return res, err
	}
	res.Run = p.Run
	record, err := Project(ctx, p, req.Options)
	res.SetRecord(record)
	return res, err
}

// Project proves and delivers the fixes of a project that has been diagnosed. If ctx is cancelled, or
// the files cannot be written, it returns the verdicts with the error, and no file has changed.
func Project(ctx context.Context, p *project.Project, o Options) (*Record, error) {
	record := Stored(p.Run)
	if err := checkIDs(p, o.Only, record); err != nil {
		return nil, err
	}
	ranker, rankingGaps := rankerFor(ctx, p, o.RankBy)
	// With Write, a patch that the user has just read is the one to apply.
	if !o.Write || !record.Covers(o.Selection) {
		var err error
		record, err = proveAndDeliver(ctx, p, o.Selection, ranker)
		if err != nil {
			return nil, err
		}
	} else if ranker != nil {
		record.Ranking = ranker.Rank(record.Fixes, p.Run, p.Diagnosis.Findings)
	}
	record.Gaps = append(record.Gaps, rankingGaps...)
	if errors.Is(ctx.Err(), context.Canceled) {
		return record, ctx.Err()
	}
	if o.Write && len(record.Files) > 0 && !record.Unconfirmed {
		for path := range record.Files {
			if o.MayWrite != nil && o.MayWrite(path) != nil {
				return record, o.MayWrite(path)
			}
		}
		return record, record.Write(p.Run)
	}
	return record, nil
}

func proveAndDeliver(ctx context.Context, p *project.Project, selection Selection, ranker *Ranker) (*Record, error) {
	if err := p.Provable(); err != nil && !mendsFailingLoad(p, selection) {
		return nil, err
	}
	if err := allowRepeats(ctx, p, selection.Count(p.Diagnosis.Findings)); err != nil {
		return nil, err
	}
	o := Optimizer{Suite: p.Suite, Program: p.Source, Run: p.Run, Selection: selection, Progress: p.Progress, Ranker: ranker}
	outcome, err := o.Fix(ctx, p.Diagnosis)
	if err != nil {
		return nil, err
	}
	if err := p.CheckUnchanged(ctx); err != nil {
		return nil, err
	}
	return Deliver(p.Run, p.Source, selection, outcome)
}

// checkIDs refuses an id in Only that names nothing. One in Skip may name a finding that only another fix uncovers.
func checkIDs(p *project.Project, only []string, record *Record) error {
	for _, id := range only {
		earlier := record != nil && slices.ContainsFunc(record.Fixes, func(f result.Fix) bool { return f.ID == id })
		if rules.Named(id) == nil && p.Diagnosis.Hits[id] == nil && !earlier {
			return fault.New("run %s has no finding with the id %s", p.Run.ID, id).Try("`whet runs show %s` lists its findings", p.Run.ID)
		}
	}
	return nil
}

// allowRepeats gets the user's leave to run a program as often as so many fixes need.
func allowRepeats(ctx context.Context, p *project.Project, fixes int) (err error) {
	program := p.Suite.Program
	if program == nil || fixes == 0 {
		return nil
	}
	often := unit.Count(float64((fixes+1)*project.RunsPerFix)) + " times, and again for any fix that these uncover"
	if program.Repeat {
		p.Progress.Note("The program will run up to %s.%s", often, project.AnnounceVariants(program))
		return nil
	}
	if !p.Frontend.CanAsk() {
		return project.ErrNeedsRepeat
	}
	warning := fmt.Sprintf("Proving %s runs the program up to %s.%s", unit.Plural(fixes, "fix"), often, project.AnnounceVariants(program))
	program.Repeat, err = p.Frontend.Ask(ctx, warning)
	if err == nil && !program.Repeat {
		return fault.New("the program was not run again, so nothing was fixed").
			Try("run `whet fix --repeat` where that is safe; --reset CMD undoes its work between runs")
	}
	return err
}
