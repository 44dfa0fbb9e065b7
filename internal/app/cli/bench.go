package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/profile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/workload"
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
			req, err := f.request(cmd, args)
			if err != nil {
				return err
			}
			return a.bench(cmd.Context(), &f, req)
		},
	}
	cmd.SetFlagErrorFunc(benchFlagError)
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
	req.Patterns, req.Args = positional(cmd, args)
	if len(req.Patterns) == 0 {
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
	options, err := a.profileOptions(&f.measureFlags)
	if err != nil {
		return err
	}
	res, err := profile.Bench(ctx, &a.session, profile.BenchRequest{Request: req, Options: options, Window: f.benchtime, Trace: f.trace})
	if none, ok := errors.AsType[*capture.NoBenchmarks](err); ok {
		return a.benchWithNone(ctx, f, req, none)
	}
	return a.showProfiled(res, &f.measureFlags, err)
}

func (a *app) profileOptions(f *measureFlags) (o profile.Options, err error) {
	o = profile.Options{
		BuildFlags: f.build.list(), Budget: project.Budget(f.limits.budget), Note: a.settings.note(), Change: a.settings.change,
		Diagnosed: func(d *result.Diagnosis) {
			a.doc.Diagnosis = d
			a.show(func(out *term.Printer) { out.Diagnosis(d, f.all) })
		},
	}
	if f.fix {
		o.Fix = &f.fixes.Options
		o.Fix.RankBy, err = fix.FindRanking(&a.session, f.fixes.rankBy)
	}
	return o, err
}

// showProfiled ends bench and run, whose findings have been shown, with the fixes or an offer of them.
func (a *app) showProfiled(res fix.Result, f *measureFlags, err error) error {
	if err == nil && !f.fix {
		a.show(func(out *term.Printer) { out.Offer(res.Diagnosis, commandsAfter(res.Run)) })
	}
	return a.showFixes(res, f.fixes.Selection, err)
}
