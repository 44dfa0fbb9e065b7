package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/traffic"
)

// programFlags say how to run a program, in run and again in fix.
type programFlags struct {
	load   *loadFlags
	repeat bool
	reset  string
}

func (f *programFlags) register(cmd *cobra.Command) {
	f.load = newLoadFlags(true, "stop a command after this `time`; or load a service for so long (default 4s)")
	f.load.set.StringVar(&f.load.ready, "ready", "", "wait until this `URL` answers with success (default: until the port is open)")
	cmd.Flags().BoolVar(&f.repeat, "repeat", false, "the program may be run many times")
	cmd.Flags().StringVar(&f.reset, "reset", "", "a shell `command` that undoes the program's work between two runs")
	cmd.Flags().AddFlagSet(f.load.set)
}

func (f *programFlags) program(dir string, l *limits) (*workload.Program, error) {
	p := &workload.Program{Dir: dir, Input: workload.Input{File: os.Stdin}, Repeat: f.repeat, Reset: f.reset}
	var err error
	if p.Load, err = f.load.options(l.forRequests(), 4*time.Second); err != nil {
		return nil, err
	}
	if f.load.ready != "" {
		u, err := traffic.ParseURL(f.load.ready)
		if err != nil {
			return nil, err
		}
		p.Ready = u.String()
	}
	return p, f.load.stray("duration")
}

// canAsk reports whether a person is there to answer a question.
func canAsk() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// runsPerFix is one experiment, and some runs for the checks of behaviour.
var runsPerFix = experiment.Plan{}.MostRuns() + 20

var errNeedsRepeat = fault.New("proving a fix runs the program up to %d times, and it may not be safe to run twice", runsPerFix).
	Try("add --repeat if it is; --reset CMD undoes its work between runs")

// allowRepeats gets the user's leave to run the program again: it may be a migration or a mailer.
func (p *project) allowRepeats(ctx context.Context, fixes int) error {
	program := p.suite.Program
	if program == nil || fixes == 0 {
		return nil
	}
	often := unit.Count(float64((fixes + 1) * runsPerFix))
	if program.Repeat {
		p.progress.Note("The program will run up to %s times, and again for any fix that these uncover.", often)
		return nil
	}
	if !canAsk() {
		return errNeedsRepeat
	}
	yes, err := p.ask(ctx, fmt.Sprintf("Proving %s runs the program up to %s times, and again for any fix that these uncover.", unit.Plural(fixes, "fix"), often))
	if program.Repeat = yes; !yes && err == nil {
		return fault.New("the program was not run again, so nothing was fixed").Try("run `whet fix --repeat` where that is safe; --reset CMD undoes its work between runs")
	}
	return err
}

// allowRuns gets leave to run a program so often.
func (a *app) allowRuns(ctx context.Context, program *workload.Program, runs int) (err error) {
	warning := fmt.Sprintf("The program will run up to %s times.", unit.Count(float64(runs)))
	if program.Repeat {
		a.progress.Note("%s", warning)
	} else if canAsk() {
		program.Repeat, err = a.ask(ctx, warning)
	}
	if !program.Repeat && err == nil {
		return fault.New("this runs the program up to %s times, and it may not be safe to run twice", unit.Count(float64(runs))).Try("%s", errNeedsRepeat.Remedy)
	}
	return err
}

// ask asks whether something is safe. No answer is no.
func (a *app) ask(ctx context.Context, warning string) (yes bool, err error) {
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

// revive makes a stored run's program ready to run again. Its load is the stored one. A flag that
// held a secret must have been set again, by the command line or by whet.toml.
func (f *programFlags) revive(p *project, l *limits) error {
	stored := p.run.LoadFlags
	missing := slices.DeleteFunc(slices.Clone(stored), func(word string) bool { return f.load.set.Changed(flagName(word)) })
	if holdsSecret(missing...) {
		return errSecretNeeded("load flags", missing)
	}
	if err := f.load.set.Parse(missing); err != nil {
		return err
	}
	_, err := unmask("load flags", stored, f.load.words())
	if err != nil {
		return err
	}
	if p.suite.Program, err = f.program(p.run.WorkDir, l); err != nil {
		return err
	}
	p.suite.Program.Ran = true
	p.suite.Program.Input.Spool, err = p.suite.Tool.TempDir("input")
	return err
}

// provable refuses a run whose program gives nothing to compare.
func provable(w run.Workload) error {
	switch {
	case w.Kind == run.Command && (w.Usage.Ended != run.ByItself || w.Usage.Signal != ""):
		return fault.New("%s did not end by itself, so there is no whole run to compare a fix with", w.Name).
			Try("give it work that ends, or if it is a server use --load")
	case w.Kind == run.Service && (w.Load.Requests == 0 || w.Usage.Ended == run.ByItself):
		return fault.New("%s did not last through its load, so a fix cannot be measured", w.Name).Try("mend that first")
	case w.Kind == run.Service && w.Load.MostlyErrors() != "":
		return fault.New("a fix cannot be proved on this load: %s", w.Load.MostlyErrors()).Try("check the URL, the method and the headers")
	}
	return nil
}
