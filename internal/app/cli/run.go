package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

type runFlags struct {
	measureFlags
	programFlags
	exactAllocs bool
	profiles    profileList
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run PKG [-- ARGS]",
		Short: "Build and profile a program, or a service under load",
		Long: `Builds a main package, with no edit to it, runs it, and lists the lines that cost the most. Its
input, arguments and signals work as they do without whet; its output goes to standard error.
With --load, whet waits until the service is ready, warms it up, loads it and stops it.
In a project with a whet.toml, PKG can be the name of a workload, or left out for the usual one.`,
		Example: `  whet run ./cmd/report -- -in big.csv                 a command
  whet run ./cmd/worker -d 20s                         one that does not end by itself
  whet run ./cmd/api --load localhost:8080/items       a service under load
  whet run ./cmd/api --load localhost:8080/items --fix --repeat`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.diagnoses = true
			if err := cmp.Or(f.check(), f.profiles.check(run.ProgramProfiles)); err != nil {
				return err
			}
			if f.reset != "" && !f.repeat && !f.fix {
				return fault.New("--reset runs between two runs, and there would be only one").Try("add --repeat")
			}
			if f.fix && !f.repeat && !canAsk() {
				return errNeedsRepeat
			}
			patterns, passed := positional(cmd, args)
			return a.runProgram(cmd.Context(), &f, cmp.Or(strings.Join(patterns, ""), "."), passed)
		},
	}
	cmd.Flags().SortFlags = false
	f.profiles.register(cmd, run.ProgramProfiles)
	cmd.Flags().BoolVar(&f.exactAllocs, "exact-allocs", false, "record every allocation, which is slow")
	f.measureFlags.register(cmd)
	f.programFlags.register(cmd)
	return cmd
}

func (a *app) runProgram(ctx context.Context, f *runFlags, pattern string, args []string) error {
	workDir, err := a.workDir()
	if err = cmp.Or(err, a.findRanking(&f.fixes)); err != nil {
		return err
	}
	program, err := f.program(workDir, &f.limits)
	if err != nil {
		return err
	}
	dir, patterns := locate(workDir, []string{pattern})
	ctx, cancel := f.limits.within(ctx, 1)
	defer cancel()
	tool, err := source.OpenTool(ctx, dir, f.build.list())
	var found *capture.Found
	if err == nil {
		defer tool.Close()
		found, err = capture.FindProgram(ctx, tool, capture.Request{Patterns: patterns, Args: args, Timeout: f.limits.timeout}, program, a.progress)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return f.limits.spent("building the program")
	} else if err != nil {
		return err
	}
	if f.fix || f.repeat {
		if program.Input.Spool, err = tool.TempDir("input"); err != nil {
			return err
		}
	}
	manifest := newManifest(run.Program, found, patterns, f.build.list())
	manifest.WorkDir, manifest.LoadFlags = workDir, f.load.words()
	r, err := run.StoreFor(gotool.Root(dir)).Create(manifest)
	if err != nil {
		return err
	}
	live := capture.Live{Profiles: f.profiles, ExactAllocs: f.exactAllocs, Limit: f.load.Duration, Warmup: f.load.warmup, Console: os.Stderr, Divert: a.signals.divert}
	if program.Load != nil {
		program.Load.EachSecond = a.progress.Second
	}
	limited, cancel := f.limits.forCapture(ctx, f.fix)
	defer cancel()
	err = (&capture.Capture{Suite: found.Suite, Run: r, Progress: a.progress}).Program(limited, found.Workloads[0], live)
	if failure, ok := errors.AsType[*workload.Failure](err); ok {
		err = fault.New("%v", failure).Quote(failure.Output).Try("%s", failure.Remedy)
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = f.limits.spent("starting the program")
	}
	if err := a.finish(r, err); err != nil {
		return err
	}
	return cmp.Or((&project{app: a, run: r, suite: found.Suite}).report(ctx, &f.measureFlags), allFailed(r.Workloads[0].Load))
}
