package cli

import (
	"bufio"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// programFlags say how to run a program, in run and again in fix.
type programFlags struct {
	load   *loadFlags
	repeat bool
	reset  string
}

func (f *programFlags) register(cmd *cobra.Command) {
	f.load = newLoadFlags(true, "stop a command after this `time`; or load a service for so long (default 4s)")
	f.load.set.StringVar(&f.load.driver, "driver", "", "a shell `command` that loads the service in place of --load, such as k6, ghz or a test")
	f.load.set.StringVar(&f.load.ready, "ready", "",
		"the `sign` that the service is ready: a URL's success, tcp://HOST:PORT, log:TEXT in its output, or a time (default: the port of --load is open)")
	cmd.Flags().BoolVar(&f.repeat, "repeat", false, "the program may be run many times")
	cmd.Flags().StringVar(&f.reset, "reset", "", "a shell `command` that undoes the program's work between two runs")
	cmd.Flags().AddFlagSet(f.load.set)
}

func (f *programFlags) program(dir string, l *limits) (*workload.Program, error) {
	p := &workload.Program{Dir: dir, Input: workload.Input{File: os.Stdin}, Repeat: f.repeat, Reset: f.reset, Driver: f.load.driver}
	var err error
	if p.Load, err = f.load.options(l.forRequests(), 4*time.Second); err != nil {
		return nil, err
	}
	if f.load.ready != "" {
		if p.Ready, err = workload.ParseReady(f.load.ready); err != nil {
			return nil, err
		}
	}
	return p, f.load.stray("duration")
}

// CanAsk reports whether a person is there to answer a question.
func (*app) CanAsk() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// Ask asks whether something is safe. No answer is no.
func (a *app) Ask(ctx context.Context, warning string) (yes bool, err error) {
	a.progress.Pause()
	a.errs.Line("%s Is that safe? [y/N]", warning)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case line := <-answer:
		return line == "y" || line == "yes", nil
	}
}

// stored returns a stored run's program, with the load that the run stored. A flag that held a secret
// must have been set again, by the command line or by whet.toml.
func (f *programFlags) stored(r *run.Run, l *limits) (*workload.Program, error) {
	missing := slices.DeleteFunc(slices.Clone(r.LoadFlags), func(word string) bool { return f.load.set.Changed(flagName(word)) })
	if project.HoldsSecret(missing...) {
		return nil, project.SecretNeeded("load flags", missing)
	}
	if err := f.load.set.Parse(missing); err != nil {
		return nil, err
	}
	if _, err := project.Unmask("load flags", r.LoadFlags, f.load.words()); err != nil {
		return nil, err
	}
	return f.program(r.WorkDir, l)
}
