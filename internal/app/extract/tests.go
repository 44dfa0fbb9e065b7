package extract

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"whet.example/whet/internal/app/profile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// testWindow gives a hot function samples enough to be chosen, and to compare with its benchmark.
const testWindow = 2 * time.Second

// profileTests captures and stores a run of some tests.
func profileTests(ctx context.Context, s *project.Session, req Request) (*run.Run, error) {
	names, err := workload.ParsePattern(cmp.Or(req.Tests, "."))
	if err != nil {
		return nil, err
	}
	patterns := []string{cmp.Or(req.Package, ".")}
	if req.Package == "" && req.Func != "" {
		if patterns, err = packagesDeclaring(ctx, s, req); err != nil {
			return nil, err
		}
	}
	res, err := profile.Bench(ctx, s, profile.BenchRequest{
		Request: capture.Request{Patterns: patterns, Names: names, Tests: true, Args: req.Args, Timeout: req.Timeout},
		Options: profile.Options{BuildFlags: req.BuildFlags}, Window: testWindow,
	})
	return res.Run, err
}

// packagesDeclaring lists the packages in and beneath the current folder that have the function.
func packagesDeclaring(ctx context.Context, s *project.Session, req Request) (paths []string, err error) {
	dir, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	tool, err := source.OpenTool(ctx, dir, req.BuildFlags)
	if err != nil {
		return nil, err
	}
	defer tool.Close()
	pkgs, err := tool.Match(ctx, []string{"./..."})
	if err != nil {
		return nil, err
	}
	found, err := named(source.New(tool, gotool.NewGraph(pkgs), nil), req.Func, "in this folder or beneath it")
	for _, d := range found {
		paths = append(paths, d.Place.Package.Path())
	}
	return slices.Compact(paths), err
}

// InPlaceOfBenchmarks is for a bench that found no benchmark. It drafts one of the hottest function in the tests.
// Its error is always the one for bench to end with.
func InPlaceOfBenchmarks(ctx context.Context, s *project.Session, none *capture.NoBenchmarks, given project.Rerun) (Result, error) {
	if none.Tested == "" {
		return Result{}, none
	}
	s.Progress.Note("There is no benchmark, so whet makes one from the tests in %s.", filepath.Base(none.Tested))
	res, err := Run(ctx, s, Request{Rerun: given, Package: none.Tested})
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return res, err
	case err != nil:
		none.Fault.Detail = "whet could not make one from the tests: " + fault.From(err).Cause
	default:
		none.Fault.Remedy = "add the one that whet has made with `whet extract '" + stack.Short(res.Extraction.Function) + "' --write`; or " + none.Fault.Remedy
	}
	return res, none
}
