package project

import (
	"context"
	"fmt"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// A program may be a migration or a mailer, so it is run a second time only with the user's leave.

// RunsToCheck bounds the runs for the checks of one change's behaviour: up to 9 that compare the whole
// program, 8 of an instrumented build, and some to profile it again or to repeat a check.
const RunsToCheck = 28

// RunsPerFix is one experiment, and the runs for the checks of behaviour.
var RunsPerFix = experiment.Plan{}.MostRuns() + RunsToCheck

// ErrNeedsRepeat refuses to prove a fix on a program that may not be run again.
var ErrNeedsRepeat = fault.New("proving a fix runs the program up to %d times, and it may not be safe to run twice", RunsPerFix).
	Try("add --repeat if it is; --reset CMD undoes its work between runs")

// AllowRuns gets leave to run a program so often.
func (s *Session) AllowRuns(ctx context.Context, program *workload.Program, runs int) (err error) {
	often := unit.Count(float64(runs))
	warning := fmt.Sprintf("The program will run up to %s times.%s", often, AnnounceVariants(program))
	if program.Repeat {
		s.Progress.Note("%s", warning)
	} else if s.Frontend.CanAsk() {
		program.Repeat, err = s.Frontend.Ask(ctx, warning)
	}
	if !program.Repeat && err == nil {
		return fault.New("this runs the program up to %s times, and it may not be safe to run twice", often).Try("%s", ErrNeedsRepeat.Remedy)
	}
	return err
}

// AnnounceVariants returns a sentence, after a space, on the requests that a service gets besides its
// load, or on its driver. It is empty if there is neither.
func AnnounceVariants(program *workload.Program) string {
	if program.Load == nil {
		return ""
	}
	if program.Driver != "" {
		return " So will its driver."
	}
	n := len(program.Load.Source.Variants())
	if n == 0 && program.Load.Source.Login == nil {
		return ""
	}
	count := unit.Plural(n, "variant")
	if program.Load.Source.Login != nil {
		count = "variants" // how many depends on the cookies that the log-in gets
	}
	return fmt.Sprintf(" In the runs that check its behaviour, it also gets %s of your GET and HEAD requests, "+
		"each with a credential or a parameter left out or changed.", count)
}

// Provable refuses a run whose program gives nothing to compare.
func (p *Project) Provable() error {
	w := p.Run.Workloads[0]
	switch {
	case w.Kind == run.Command && (w.Usage.Ended != run.ByItself || w.Usage.Signal != ""):
		return fault.New("%s did not end by itself, so there is no whole run to compare a fix with", w.Name).
			Try("give it work that ends, or if it is a server use --load")
	case w.Kind == run.Service && (w.Load.Requests == 0 || w.Usage.Ended == run.ByItself):
		return fault.New("%s did not last through its load, so a fix cannot be measured", w.Name).Try("mend that first")
	case w.Kind == run.Service && w.Load.MostlyErrors() != "":
		return fault.New("a fix cannot be proved on this load: %s", w.Load.MostlyErrors()).Try("%s", w.Load.Remedy())
	}
	return nil
}
