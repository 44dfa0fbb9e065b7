package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// The deadline, not patience, ends these.
var (
	screenPlan  = experiment.Plan{Rounds: 6, Layouts: -1, Everything: true}
	stepPlan    = experiment.Plan{Rounds: 24, Patience: time.Hour, Layouts: 5, Everything: true}
	confirmPlan = experiment.Plan{Rounds: 48, Patience: time.Hour, Everything: true}
)

const (
	// fewestRounds can give an interval at the error rate of a confirmation.
	fewestRounds = 10
	// fewestScreened are enough for a median that one bad round cannot spoil.
	fewestScreened = 3
)

// match is one experiment.
type match struct {
	old, new setting
	plan     experiment.Plan
	family   int
	label    string
	// It takes one of so many shares of the phase's time, or more if it needs that for its fewest rounds.
	shares, fewest int
}

// measure runs a match. Both sides have samples of the same length.
func (t *Tuner) measure(ctx context.Context, m match) ([]result.Comparison, error) {
	t.Progress.Left(time.Until(t.Start.Add(t.Budget)))
	t.Progress.Step("%s: building", m.label)
	e := experiment.Experiment{Plan: m.plan, Family: m.family, Usage: true, Progress: t.Progress, Label: m.label}
	var err error
	if e.Old, err = t.side(ctx, m.old); err != nil {
		return nil, err
	}
	if e.New, err = t.side(ctx, m.new); err != nil {
		return nil, rejection(err)
	}
	ops := map[*run.Workload]int{}
	for _, w := range t.subjects {
		ops[w.Workload], _ = t.ops(w, m.new)
		e.Workloads = append(e.Workloads, w.Workload)
	}
	e.Old.Suite.LeastOps, e.New.Suite.LeastOps = ops, ops
	if e.Old.Suite.Tool == e.New.Suite.Tool && slices.Equal(e.Old.Variant.Flags, e.New.Variant.Flags) {
		e.Plan.Layouts = -1 // one binary has no luck of its own
	}
	if t.subjects[0].Kind == run.Command {
		e.Family *= 2 // either its time or its CPU time can win
	}
	// The last round must end before the phase does, or all of them are lost.
	round := t.roundTime(m.new)
	room, least := left(ctx)*9/10-round, time.Duration(m.fewest)*round
	if room < least {
		return nil, context.DeadlineExceeded
	}
	e.Deadline = time.Now().Add(min(room, max(room/time.Duration(m.shares), 2*least)))
	comparisons, err := e.Run(ctx)
	if broken, ok := errors.AsType[*experiment.Broken](err); ok && broken.New {
		err = rejection(err)
	}
	return comparisons, err
}

// rejected is a reason against a setting, where any other error ends the search.
type rejected string

func (r rejected) Error() string { return string(r) }

// doubted is why a setting is neither rejected nor fit to be chosen.
type doubted string

func (d doubted) Error() string { return string(d) }

func isFailure(err error) bool {
	_, failed := errors.AsType[*workload.Failure](err)
	return failed
}

// rejection blames a setting for an error of its build or its run, if that can be its fault.
func rejection(err error) error {
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		return rejected(fmt.Sprintf("%v: %s", broken, complaint(broken.Output)))
	} else if failure, ok := errors.AsType[*workload.Failure](err); ok && failure.AtLimit {
		return doubted(failure.Error())
	} else if ok {
		return rejected(strings.TrimSuffix(fmt.Sprintf("%v: %s", failure, complaint(failure.Output)), ": "))
	}
	return err
}

// unusable blames a setting for a go command that cannot load the packages with it.
func unusable(ctx context.Context, err error) error {
	if ctx.Err() != nil || fault.IsDiskFull(err) {
		return err
	}
	return rejected(strings.TrimSuffix(fmt.Sprintf("%v: %s", err, complaint(fault.From(err).Detail)), ": "))
}

// complaint is the first line of some output that says what is wrong.
func complaint(output string) string {
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "go: downloading") {
			return shorten(line, 200)
		}
	}
	return ""
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// settle ends a candidate for an error that is its own, or the clock's, and returns any other.
func (t *Tuner) settle(c *candidate, err error, whenLate result.Outcome) error {
	if reason, ok := errors.AsType[rejected](err); ok {
		c.end(result.Refused, "%s", reason)
	} else if reason, ok := errors.AsType[doubted](err); ok {
		c.end(result.Unsettled, "%s", reason)
	} else if missing, ok := errors.AsType[*gotool.ResolveError](err); ok {
		c.end(result.NotTried, "`go get` failed")
		t.out.Gaps = append(t.out.Gaps, result.Gap{
			What: c.Setting, Why: "was not tried, because `go get` failed", Detail: missing.Output, Remedy: "check the network and GOPROXY, or install the Go that it needs",
		})
	} else if isLate(err) {
		c.cutShort = true
		c.end(whenLate, "%s", t.whyLate())
	} else {
		return err
	}
	return nil
}
