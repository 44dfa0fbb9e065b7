package compare

import (
	"cmp"
	"context"
	"errors"
	"time"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// Request asks how two versions differ in speed and memory.
type Request struct {
	// Words are the sides and then the packages. The sides are git refs, two folders of source, two Go
	// releases, or two saved things.
	Words     []string
	MinEffect float64  // the least change that counts, or 0 for the usual
	Limit     *float64 // the most regression that the gate allows, or nil for no gate
	Budget    project.Budget
	// Profiled, if set, is shown the profiles of the two sides, before they are removed.
	Profiled func(before, after *run.Run)
	// CheckSaved, if set, is shown each saved side before it is read, and may refuse it.
	CheckSaved func(*analyze.Inputs) error

	// The rest is for sides that whet builds and runs. LiveOption names an option of this kind that the
	// user gave, if there is one, so that saved sides can refuse it.
	LiveOption                     string
	Bench                          string // a pattern, as for go test
	Args                           []string
	Timeout                        time.Duration
	Procs                          []int
	Rounds                         int
	Bisect                         bool
	OldGo, NewGo                   string
	BuildFlags, OldFlags, NewFlags []string
	// Program says how to run the package from a folder, and returns nil if its benchmarks are meant.
	Program func(dir string) (*workload.Program, error)
}

// Run compares the two sides, and judges the result by the gate. If ctx ends after something was
// measured, it returns that with the error.
func Run(ctx context.Context, s *project.Session, req Request) (*result.Contrast, error) {
	const building = "building the two sides"
	// The rest of the budget is for removing the copies and writing the result.
	limited, cancel := req.Budget.Within(ctx, 0.98)
	defer cancel()
	contrast, err := req.compare(limited, s)
	isOverBudget := errors.Is(limited.Err(), context.DeadlineExceeded)
	switch {
	case err == nil:
	case ctx.Err() != nil && contrast != nil && len(contrast.Comparisons) > 0:
	case !isOverBudget, contrast != nil && len(contrast.Gaps) > 0:
		return nil, err
	case req.Limit == nil:
		return nil, req.Budget.Spent(building)
	default: // a gate reports that it could not decide
		contrast = cmp.Or(contrast, result.NewContrast(result.Side{Name: "the old side"}, result.Side{Name: "the new side"}))
		contrast.Gaps = append(contrast.Gaps, capture.OverBudget(building))
		err = nil
	}
	if req.Limit != nil {
		contrast.Gate = Gate(contrast, *req.Limit)
	}
	return contrast, err
}

// effect is the least change that counts, or 0 for the usual. A gate must be able to see all that it forbids.
func (req *Request) effect() float64 {
	const usual, least = 0.03, 0.001
	if req.Limit == nil || cmp.Or(req.MinEffect, usual) <= *req.Limit {
		return req.MinEffect
	}
	return max(*req.Limit, least)
}

func (req *Request) compare(ctx context.Context, s *project.Session) (*result.Contrast, error) {
	dir, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	saved, err := areSaved(ctx, s, dir, req.Words)
	if err != nil {
		return nil, err
	}
	if saved {
		return req.compareSaved(ctx, s)
	}
	names, err := workload.ParsePattern(cmp.Or(req.Bench, "."))
	if err != nil {
		return nil, err
	}
	program, err := req.Program(dir)
	if err != nil {
		return nil, err
	}
	live := &Live{
		Request: capture.Request{Names: names, Args: req.Args, Timeout: req.Timeout}, Program: program,
		Procs: req.Procs, Rounds: req.Rounds, MinEffect: req.effect(), Limit: req.Limit, Bisect: req.Bisect,
		Progress: s.Progress, Profiled: req.Profiled,
	}
	if err := req.chooseVersions(ctx, live, dir); err != nil {
		return nil, err
	}
	if program != nil {
		if err := s.AllowRuns(ctx, program, live.MostRuns()); err != nil {
			return nil, err
		}
	}
	return live.Run(ctx)
}

func (req *Request) compareSaved(ctx context.Context, s *project.Session) (*result.Contrast, error) {
	if req.Words[0] == "-" && req.Words[1] == "-" {
		return nil, analyze.ErrStdinTwice
	}
	if req.LiveOption != "" {
		return nil, fault.New("%s is for sides that whet runs, and these are saved", req.LiveOption).Try("leave it out, or give git refs")
	}
	var sides [2]*Saved
	var found [2]*analyze.Inputs
	for i, name := range req.Words {
		in, err := analyze.Gather(ctx, s, []string{name})
		if err != nil {
			return nil, err
		}
		defer in.Close()
		if req.CheckSaved != nil {
			if err := req.CheckSaved(in); err != nil {
				return nil, err
			}
		}
		found[i], sides[i] = in, &Saved{Name: name, Files: in.Files}
		if len(in.Runs) > 0 {
			sides[i].Run = in.Runs[0]
		}
	}
	contrast, err := Files(ctx, sides[0], sides[1], req.effect())
	if err != nil || req.Profiled == nil {
		return contrast, err
	}
	before, err := found[0].AsRun(ctx, s.Progress)
	if err != nil {
		return contrast, err
	}
	after, err := found[1].AsRun(ctx, s.Progress)
	if err != nil {
		return contrast, err
	}
	req.Profiled(before, after)
	return contrast, nil
}
