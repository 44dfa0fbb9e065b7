package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

type benchFlags struct {
	measureFlags
	bench, tests string
	benchtime    time.Duration
	trace        bool
}

func (a *app) benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench [PKG...] [-- TEST-BINARY-ARGS]",
		Short: "Profile benchmarks, and say which lines cost the most and why",
		Long: `Runs the packages' benchmarks under the CPU, allocation, mutex and block profilers, stores
the run, and lists the lines that cost the most. PKG is as for go test, or the name of a
workload in whet.toml. It defaults to the usual one there, or else to ".".`,
		Example: `  whet bench ./api                        every benchmark of one package
  whet bench ./... --bench 'Parse/large'  one sub-benchmark, wherever it is
  whet bench ./api --tests TestImport     a test, where there is no benchmark
  whet bench ./api --fix --budget 2m      also prove fixes, all within two minutes`,
		RunE: func(cmd *cobra.Command, args []string) error {
			a.diagnoses = true
			req, err := f.request(cmd, args)
			if err != nil {
				return err
			}
			return a.bench(cmd.Context(), &f, req)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&f.bench, "bench", ".", "run the benchmarks that match this `regexp`, as for go test")
	cmd.Flags().StringVar(&f.tests, "tests", "", "profile the tests that match this `regexp` instead")
	timeFlag(cmd.Flags(), &f.benchtime, "benchtime", 0, "profile each benchmark's CPU for this `time` (default: 3s, less when there are many)")
	traceFlag(cmd, &f.trace)
	f.register(cmd)
	return cmd
}

func (f *benchFlags) request(cmd *cobra.Command, args []string) (capture.Request, error) {
	req := capture.Request{Tests: cmd.Flags().Changed("tests"), Timeout: f.limits.timeout}
	if req.Patterns, req.Args = positional(cmd, args); len(req.Patterns) == 0 {
		req.Patterns = []string{"."}
	}
	if req.Tests && cmd.Flags().Changed("bench") {
		return req, fault.New("--bench and --tests do not go together").Try("profile benchmarks or tests, one kind in a run")
	}
	var err error
	req.Names, err = workload.ParsePattern(cmp.Or(f.tests, f.bench, "."))
	return req, cmp.Or(err, f.check())
}

func (a *app) bench(ctx context.Context, f *benchFlags, req capture.Request) error {
	dir, err := a.workDir()
	if err = cmp.Or(err, a.findRanking(&f.fixes)); err != nil {
		return err
	}
	dir, req.Patterns = locate(dir, req.Patterns)
	ctx, cancel := f.limits.within(ctx, 1)
	defer cancel()
	tool, err := source.OpenTool(ctx, dir, f.build.list())
	var found *capture.Found
	if err == nil {
		defer tool.Close()
		found, err = capture.Find(ctx, tool, req, a.progress)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return f.limits.spent("building and trying the benchmarks")
	} else if err != nil {
		return err
	}
	r, err := run.StoreFor(gotool.Root(dir)).Create(newManifest(run.Bench, found, req.Patterns, f.build.list()))
	if err != nil {
		return err
	}
	if err := a.capture(ctx, f, found, r); err != nil {
		return err
	}
	return (&project{app: a, run: r, suite: found.Suite}).report(ctx, &f.measureFlags)
}

func (a *app) capture(ctx context.Context, f *benchFlags, found *capture.Found, r *run.Run) error {
	limited, cancel := f.limits.forCapture(ctx, f.fix)
	defer cancel()
	c := capture.Capture{Suite: found.Suite, Run: r, Progress: a.progress, Window: f.benchtime, Trace: f.trace, Untried: found.Names(capture.Untried)}
	what := unit.Plural(len(found.Workloads), "benchmark")
	if found.Workloads[0].Tests != "" {
		what = "the tests of " + unit.Plural(len(found.Workloads), "package")
	}
	if len(c.Untried) > 0 {
		what = "as many benchmarks as fit in the budget"
	}
	a.progress.Note("Profiling %s: about %s.", what, unit.Wait(c.Estimate(limited, found.Workloads)))
	return a.finish(r, c.Profile(limited, found.Workloads))
}
