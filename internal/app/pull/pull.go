// Package pull stores and diagnoses a service's profiles from a profile store.
package pull

import (
	"context"
	"os"
	"slices"

	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fleet"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

// Request asks for the profiles of one selection, or of two to set against each other.
type Request struct {
	Store      *fleet.Store
	Selections []fleet.Selection // the old side first, if there is one
	BuildFlags []string          // for reading the checkout here
}

// Result is what was pulled. A part that was not asked for, or not reached, is nil.
type Result struct {
	Run       *run.Run // the last that was stored
	Diagnosis *result.Diagnosis
	Old       *run.Run
	Contrast  *result.Contrast
}

// Run stores each selection as a run, diagnoses the last, and compares the two if there are two.
func Run(ctx context.Context, s *project.Session, req Request) (res Result, err error) {
	dir, err := s.WorkDir()
	if err != nil {
		return res, err
	}
	// Nothing is stored until both sides are here.
	pulled := make([]*fleet.Pulled, len(req.Selections))
	for i, selection := range slices.Backward(req.Selections) {
		pulled[i], err = req.Store.Pull(ctx, selection)
		if err != nil && i < len(pulled)-1 {
			return res, fault.About("for --against,", err)
		}
		if err != nil {
			return res, err
		}
	}
	for _, p := range pulled {
		r, err := keep(dir, p)
		if err != nil {
			return res, err
		}
		res.Old, res.Run = res.Run, r
	}
	res.Diagnosis, err = s.DiagnoseForeign(ctx, res.Run, req.BuildFlags)
	if err != nil || res.Old == nil {
		return res, err
	}
	side := func(r *run.Run) *compare.Saved { return &compare.Saved{Name: r.ID, Run: r, Files: input.OfRun(r)} }
	res.Contrast, err = compare.Files(ctx, side(res.Old), side(res.Run), 0)
	if err != nil {
		return res, fault.From(err).Try("both runs are stored; pull kinds that both sides have")
	}
	return res, nil
}

func keep(dir string, p *fleet.Pulled) (*run.Run, error) {
	r, err := run.StoreFor(gotool.Root(dir)).Create(run.Manifest{
		Kind: run.Pull, Dir: dir, Patterns: []string{p.Origin.Selector}, Origin: &p.Origin,
		Workloads: []run.Workload{}, Gaps: append([]result.Gap{}, p.Gaps...),
	})
	if err != nil {
		return nil, err
	}
	if err := p.Into(r); err != nil {
		_ = os.RemoveAll(r.Path) // the store still has it all
		return nil, err
	}
	_, err = project.Finish(r, nil)
	return r, err
}
