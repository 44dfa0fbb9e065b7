// Package tune looks for settings that make a run's workloads faster with no change to the source.
//
// Every setting is screened alone in a few rounds. Those that look good are added one at a time,
// each only if it beats what was chosen before it. The whole is then measured in fresh rounds,
// and only those are reported as a gain.
package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
)

// The kinds of setting.
const (
	GC    = "gc"
	Procs = "procs"
	Deps  = "deps"
	Go    = "go"
	PGO   = "pgo"
)

// Kinds are in the order of screening: what is slow to build comes last.
var Kinds = []string{GC, Procs, Deps, Go, PGO}

// DefaultBudget is the time that a search takes at most, unless the user says otherwise.
const DefaultBudget = 4 * time.Minute

// The parts of the budget by which each phase must end.
const screenedBy, combinedBy, confirmedBy = 0.55, 0.8, 0.97

// Options are the user's choices.
type Options struct {
	Kinds     []string `json:"kinds"`
	MaxMemory int64    `json:"max_memory"` // in bytes; 0 for the default
	// OnlyListUpgrades is set unless the user has asked for Deps, which downloads code and runs it.
	OnlyListUpgrades bool `json:"only_list_upgrades,omitempty"`
}

// Tuner is one search.
type Tuner struct {
	Options
	Suite    *workload.Suite
	Run      *run.Run
	Progress progress.Reporter
	// Start and Budget bound the time.
	Start  time.Time
	Budget time.Duration

	out         result.Tuning
	subjects    []*subject
	candidates  []*candidate
	builds      map[string]*build // by release and upgrades
	prover      *proof.Prover
	interrupted func() bool
}

// Tune searches. If ctx ends, the record holds the outcomes that were reached by then.
func (t *Tuner) Tune(ctx context.Context) (*Record, error) {
	t.out = result.Tuning{Trials: []result.Trial{}, Comparisons: []result.Comparison{}, Gaps: []result.Gap{}}
	t.builds, t.prover = map[string]*build{}, &proof.Prover{Suite: t.Suite, Progress: t.Progress}
	t.interrupted = func() bool { return ctx.Err() != nil }
	for _, w := range t.Run.Workloads {
		t.prover.Workloads = append(t.prover.Workloads, &w)
	}
	defer func() {
		for _, b := range t.builds {
			b.suite.Tool.Close()
		}
	}()
	record := t.newRecord()
	winner, err := t.search(ctx)
	if failure, ok := errors.AsType[*workload.Failure](err); ok {
		return nil, fault.New("with no setting changed, %v", failure).Quote(failure.Output).Try("%s", failure.Remedy)
	} else if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		return nil, fault.New("%v", broken).Quote(broken.Output).Try("mend it, and capture a new run")
	} else if err != nil {
		return nil, err
	}
	if len(winner) > 0 {
		if err := t.deliver(context.WithoutCancel(ctx), winner, record); err != nil {
			return nil, err
		}
	}
	for _, c := range t.candidates {
		t.out.Trials = append(t.out.Trials, c.Trial)
	}
	record.Tuning = t.out
	return record, nil
}

func (t *Tuner) search(ctx context.Context) (setting, error) {
	early, cancel := t.until(ctx, screenedBy)
	defer cancel()
	err := t.prover.Isolate(early)
	if err == nil {
		err = t.chooseSubjects(early)
	}
	if isLate(err) {
		t.late("the search")
		return nil, nil
	} else if err != nil || len(t.subjects) == 0 {
		return nil, err
	}
	t.chooseMemory()
	propose := map[string]func(context.Context) error{GC: t.proposeGC, Procs: t.proposeProcs, Deps: t.proposeUpgrades, Go: t.proposeReleases, PGO: t.proposePGO}
	for _, kind := range Kinds {
		if !t.wants(kind) {
			continue
		}
		if err := propose[kind](early); isLate(err) {
			t.late("the search for " + topics[kind])
		} else if err != nil {
			return nil, err
		}
	}
	if err := t.screen(early); err != nil {
		return nil, err
	}
	chosen, err := t.combine(ctx)
	if err != nil {
		return nil, err
	}
	return t.confirm(ctx, chosen)
}

var topics = map[string]string{GC: "GOGC and GOMEMLIMIT", Procs: "GOMAXPROCS", Deps: "newer dependencies", Go: "other Go releases", PGO: "PGO"}

func (o Options) wants(kind string) bool { return slices.Contains(o.Kinds, kind) }

// MostRuns is how often a search can start a program.
func (o Options) MostRuns() int {
	most := map[string]int{GC: len(ladder) + 1, Procs: 3, Deps: mostModules * versionsEach, Go: mostReleases, PGO: 1}
	runs := 3 + 2*confirmPlan.MostRuns()
	if o.wants(GC) {
		runs += most[GC] // for the collector's share
	}
	for _, kind := range Kinds {
		groups := 1
		if kind == Deps {
			groups = mostModules
		}
		if o.wants(kind) && (kind != Deps || !o.OnlyListUpgrades) {
			runs += most[kind]*(screenPlan.MostRuns()+proof.MostProgramRuns) + groups*mostAttempts*stepPlan.MostRuns()
		}
	}
	return runs
}

// until returns a context that ends when a part of the budget is spent.
func (t *Tuner) until(ctx context.Context, part float64) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, t.Start.Add(time.Duration(part*float64(t.Budget))))
}

// left is the time that a phase still has.
func left(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}

// isLate reports whether the budget or an interrupt ended some work.
func isLate(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func (t *Tuner) whyLate() string {
	if t.interrupted() {
		return "whet was interrupted"
	}
	return "the budget ran out"
}

func (t *Tuner) gap(what, why, remedy string) {
	t.out.Gaps = append(t.out.Gaps, result.Gap{What: what, Why: why, Remedy: remedy})
}

func (t *Tuner) late(what string) {
	if t.interrupted() {
		t.gap(what, "was interrupted", "run `whet tune` again")
		return
	}
	t.gap(what, fmt.Sprintf("did not fit in the budget of %v", t.Budget), "raise --budget, or choose fewer kinds with --try; builds are cached, so a second try gets further")
}

// nothing notes why a kind has no setting to try.
func (t *Tuner) nothing(kind, format string, args ...any) {
	t.add(kind, topics[kind]).end(result.NotTried, format, args...)
}
