package cli

import (
	"os"
	"slices"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/mcp"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

type mcpFlags struct {
	mcp.Options
	vouch, assume []string
	build         buildFlags
}

func (a *app) mcpCommand() *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a coding agent by the Model Context Protocol",
		Long: `Offers the tools diagnose, explain, fix, verify, compare and extract on standard input and output.
Your editor or agent starts it. It works only under the folder that it starts in, and these flags are
the only way to allow it more.`,
		Example: `  claude mcp add whet -- whet mcp
  whet mcp -C ~/src/shop --write --repeat`,
		Args: atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd, &f) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.Write, "write", false, "the tools may change your files")
	flags.BoolVar(&f.Repeat, "repeat", false, "a program may be run many times")
	flags.StringVar(&f.Reset, "reset", "", "a shell `command` that undoes a program's work between two runs")
	flags.BoolVar(&f.RemoteLoad, "remote-load", false, "load may go to other hosts than this one")
	flags.StringArrayVar(&f.vouch, "vouch", nil, "answer for any change to this `function` yourself, as for verify (repeatable)")
	flags.StringArrayVar(&f.assume, "assume", nil, "state a `precondition`, as for verify (repeatable)")
	f.build.register(cmd)
	return cmd
}

func (a *app) serve(cmd *cobra.Command, f *mcpFlags) (err error) {
	a.out.Out = os.Stderr // under --json, an error's document would reach the client
	if f.Verify, err = usersWord(f.vouch, f.assume); err != nil {
		return err
	}
	if f.Dir, err = a.session.WorkDir(); err != nil {
		return err
	}
	f.Version, f.BuildFlags, f.Flags = ownBuild().Version, f.build.list(), flagReader{a}
	// The two streams are the protocol's alone, so no job and no program that it starts may have them.
	in, out := os.Stdin, os.Stdout
	if os.Stdin, err = os.Open(os.DevNull); err != nil {
		return err
	}
	os.Stdout = os.Stderr
	return mcp.Serve(cmd.Context(), f.Options, in, out)
}

// flagReader reads for the server what is kept as flags.
type flagReader struct{ *app }

// Rerun says how to run a stored run again, with no flag given.
func (flagReader) Rerun(s *project.Session, r *run.Run) (project.Rerun, error) {
	var f rerunFlags
	cmd := new(cobra.Command)
	f.register(cmd)
	return (&app{session: *s}).rerun(cmd, &f, r.Path, nil)
}

// Workload reads some words, and then a workload's own settings. It passes over a word that only the other kind of workload has.
func (flagReader) Workload(w *config.Workload, dir string, words []string) (*mcp.Workload, error) {
	var (
		bench   benchFlags
		program runFlags
		cmd     = new(cobra.Command)
		flags   = cmd.Flags()
	)
	common := &bench.measureFlags
	if w.IsProgram {
		common = &program.measureFlags
		program.programFlags.register(cmd)
		program.profiles.register(cmd, run.ProgramProfiles)
		flags.BoolVar(&program.exactAllocs, "exact-allocs", false, "")
	} else {
		flags.StringVar(&bench.bench, "bench", ".", "")
		flags.StringVar(&bench.tests, "tests", "", "")
		timeFlag(flags, &bench.benchtime, "benchtime", 0, "")
		traceFlag(cmd, &bench.trace)
	}
	common.register(cmd)
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return flags.Lookup(flagName(word)) == nil })
	if err := flags.Parse(words); err != nil {
		return nil, fault.New("%v", err).Try("leave that argument out for its default")
	}
	if err := applySettings(flags, w.Flags, dir); err != nil {
		return nil, err
	}
	learnSecrets(cmd, nil)
	read := &mcp.Workload{BuildFlags: common.build.list(), Timeout: common.limits.timeout, IsProgram: w.IsProgram}
	if !w.IsProgram {
		read.Bench, read.Tests, read.Window, read.Trace = bench.bench, bench.tests, bench.benchtime, bench.trace
		return read, common.limits.check()
	}
	read.LoadFlags = program.load.words()
	read.Live = capture.Live{Profiles: program.profiles, ExactAllocs: program.exactAllocs, Limit: program.load.Duration, Warmup: program.load.warmup}
	read.Program = func(dir string) (*workload.Program, error) { return program.program(dir, &common.limits) }
	if err := program.profiles.check(run.ProgramProfiles); err != nil {
		return nil, err
	}
	return read, common.limits.check()
}
