// Package extract makes a benchmark of one function from its real calls in a run.
package extract

import (
	"context"
	"slices"
	"strings"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/sample"
	"whet.example/whet/internal/toolchain/source"
)

// Request asks for a benchmark of a function.
type Request struct {
	// Rerun names the run whose calls are recorded. If it has no Run, some tests are profiled first.
	project.Rerun
	Package, Tests string // choose those tests; both may be empty
	Func           string // empty for the hottest
	Write          bool   // add the benchmark to the user's tree
}

// Result is a benchmark and the run that it was made from. A part that the job did not reach is nil.
type Result struct {
	Run        *run.Run
	Extraction *result.Extraction
}

// Run records the function's calls, and leaves a draft of the benchmark in the run.
func Run(ctx context.Context, s *project.Session, req Request) (res Result, err error) {
	ctx, cancel := req.Budget.Within(ctx, 1)
	defer cancel()
	defer func() { err = req.Budget.Explain(err, "making the benchmark") }()
	if req.Run == nil {
		if req.Run, err = profileTests(ctx, s, req); err != nil {
			return res, err
		}
	}
	res.Run = req.Run
	p, err := open(ctx, s, req.Rerun)
	if err != nil {
		return res, err
	}
	defer p.Close()
	store, err := s.Store()
	if err != nil {
		return res, err
	}
	target, err := choose(p, req.Func)
	if err != nil {
		return res, err
	}
	// With Write, a draft that the user has just read is the one to save.
	if res.Extraction = storedDraft(p.Run, store, target); res.Extraction == nil || !req.Write {
		e := &extractor{Project: p, target: target, store: store}
		if res.Extraction, err = e.extract(ctx, req.Rerun); err != nil {
			return res, err
		}
	}
	if req.Write {
		err = write(p.Run, store, res.Extraction)
	}
	return res, err
}

// open loads a run's source, which must be as it was, apart from the benchmarks that this job has added.
func open(ctx context.Context, s *project.Session, given project.Rerun) (*project.Project, error) {
	if given.Run.Foreign() {
		return nil, fault.New("run %s is of a process that whet did not start, so its calls cannot be recorded", given.Run.ID).
			Try("capture one with `whet run PKG` or `whet bench PKG`, or use the package's tests with --tests .")
	}
	p, err := s.Reopen(ctx, given)
	if err != nil {
		return nil, err
	}
	tool := p.Suite.Tool
	if p.Suite.Graph, err = tool.Graph(ctx, p.Run.Packages); err == nil {
		if changed := slices.DeleteFunc(p.Run.Changed(tool.Sources(p.Suite.Graph)), sample.IsGenerated); len(changed) > 0 {
			err = fault.New("the source differs from what run %s measured", p.Run.ID).Quote(strings.Join(changed[:min(len(changed), 10)], "\n")).
				Try("measure it as it is now, with `whet %s`; or use the package's tests, with --tests .", p.Run.Kind)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.Source = source.New(tool, p.Suite.Graph, nil)
	return p, nil
}
