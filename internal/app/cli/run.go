package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/profile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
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
With --driver, a command of yours sends the load: once, or with --repeat for each kind of profile.
In a project with a whet.toml, PKG can be the name of a workload, or left out for the usual one.`,
		Example: `  whet run ./cmd/report -- -in big.csv                 a command
  whet run ./cmd/worker -d 20s                         one that does not end by itself
  whet run ./cmd/api --load localhost:8080/items       a service under load
  whet run ./cmd/api --load localhost:8080/items --fix --repeat
  whet run ./cmd/api --driver 'k6 run load.js' --ready tcp://localhost:8080`,
		Args: func(cmd *cobra.Command, args []string) error {
			if own, _ := positional(cmd, args); len(own) > 1 {
				return fault.New("%q is one argument too many", own[1]).Try("put the program's own arguments after --")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(f.check(), f.profiles.check(run.ProgramProfiles)); err != nil {
				return err
			}
			if f.reset != "" && !f.repeat && !f.fix {
				return fault.New("--reset runs between two runs, and there would be only one").Try("add --repeat")
			}
			if f.fix && !f.repeat && !a.CanAsk() {
				return project.ErrNeedsRepeat
			}
			patterns, passed := positional(cmd, args)
			return a.runProgram(cmd.Context(), &f, cmp.Or(strings.Join(patterns, ""), "."), passed)
		},
	}
	cmd.SetFlagErrorFunc(programFlagError)
	cmd.Flags().SortFlags = false
	f.profiles.register(cmd, run.ProgramProfiles)
	offerChoices(cmd, "profiles", run.ProgramProfiles)
	cmd.Flags().BoolVar(&f.exactAllocs, "exact-allocs", false, "record every allocation, which is slow")
	f.measureFlags.register(cmd)
	f.programFlags.register(cmd)
	return cmd
}

func (a *app) runProgram(ctx context.Context, f *runFlags, pattern string, args []string) error {
	dir, err := a.session.WorkDir()
	if err != nil {
		return err
	}
	options, err := a.profileOptions(&f.measureFlags)
	if err != nil {
		return err
	}
	program, err := f.program(dir, &f.limits)
	if err != nil {
		return err
	}
	if program.Load != nil {
		program.Load.EachSecond = a.progress.Second
	}
	res, err := profile.Program(ctx, &a.session, profile.ProgramRequest{
		Request: capture.Request{Patterns: []string{pattern}, Args: args, Timeout: f.limits.timeout},
		Options: options, Program: program, LoadFlags: f.load.words(),
		Live: capture.Live{
			Profiles: f.profiles, ExactAllocs: f.exactAllocs, Limit: f.load.Duration, Warmup: f.load.warmup,
			Console: os.Stderr, WholeOutput: f.all, Divert: a.signals.divert,
		},
	})
	if err := a.showProfiled(res, &f.measureFlags, err); err != nil {
		return err
	}
	return allFailed(res.Run.Workloads[0].Load)
}
