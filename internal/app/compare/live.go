package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	usualRounds = 192
	leastRounds = 8 // under a budget, it is better to judge some workloads than to leave all with too few rounds
	mostLayouts = 20
	// Unless the user sets the rounds or a budget, a workload's rounds get a share of usualTime, within these bounds.
	usualTime, leastPatience, mostPatience = 4 * time.Minute, 6 * time.Second, 30 * time.Second
	// timedPart is how much of a budget's rest goes to the rounds, when profiles or a bisection may follow.
	timedPart, timedBeforeBisect = 0.8, 0.25
)

// Live builds two versions and times them.
type Live struct {
	Old, New  Version
	Request   capture.Request
	Program   *workload.Program // nil for benchmarks
	Procs     []int             // values of GOMAXPROCS; none leaves it alone
	Rounds    int               // at most; 0 chooses
	MinEffect float64
	Limit     *float64 // of the gate, if there is one
	Bisect    bool
	Progress  progress.Reporter
	// Profiled, if set, is shown the profiles of one workload on the two sides, before they are removed.
	Profiled func(before, after *run.Run)

	sides  [2]*side
	result *result.Contrast
	// timed is the case behind each comparison.
	timed []timedCase
	units benchlog.Units
	// leftOut is those of the unmeasured workloads that there was no time for.
	leftOut []string
}

// timedCase is one workload at one GOMAXPROCS.
type timedCase struct {
	w     *run.Workload
	procs int
}

func (c timedCase) name() string {
	if c.procs == 0 {
		return c.w.Name
	}
	return fmt.Sprintf("%s-%d", c.w.Name, c.procs)
}

func (c timedCase) on(s *side) experiment.Side {
	if c.procs == 0 {
		return experiment.Side{Suite: s.Suite}
	}
	return experiment.Side{Suite: s.Suite, Env: []string{fmt.Sprint("GOMAXPROCS=", c.procs)}}
}

func (l *Live) plan(ctx context.Context, cases int) experiment.Plan {
	p := experiment.Plan{Rounds: cmp.Or(l.Rounds, usualRounds), Layouts: mostLayouts, MinEffect: l.MinEffect, Everything: true}
	p.Least, p.Units = leastRounds, l.units
	// One core says nothing of other values of GOMAXPROCS, or of how two runtimes use the other cores.
	p.OneCore = len(l.Procs) == 0 && l.Old.Go == l.New.Go
	p.Layouts = max(p.Layouts, p.Rounds/10)
	p.Patience = min(max(usualTime/time.Duration(cases), leastPatience), mostPatience)
	if _, limited := ctx.Deadline(); limited || l.Rounds > 0 {
		p.Patience = 1 << 62
	}
	return p
}

// MostRuns is about how often a program can be started.
func (l *Live) MostRuns() int {
	const besides, bisection = 60, 12
	runs := l.plan(context.Background(), 1).MostRuns()*max(1, len(l.Procs)) + besides
	if l.Bisect {
		runs *= bisection
	}
	return runs
}

// Run compares the versions. What does not fit before ctx's deadline becomes a gap, and is an error only if
// nothing else was compared and there is no gate to judge that. If ctx is cancelled, or ends before both
// sides are built, the contrast so far comes with the error.
func (l *Live) Run(ctx context.Context) (*result.Contrast, error) {
	l.result = result.NewContrast(result.Side{Name: l.Old.Name, Commit: l.Old.Commit.ID}, result.Side{Name: l.New.Name, Commit: l.New.Commit.ID})
	l.result.Paired = true
	for i, v := range []Version{l.Old, l.New} {
		s, err := l.open(ctx, v, l.Request)
		defer s.close()
		l.sides[i] = s
		if err != nil {
			return l.result, err
		}
	}
	if l.Program != nil {
		var err error
		if l.Program.Input.Spool, err = l.sides[0].tool.TempDir("input"); err != nil {
			return nil, err
		}
	}
	l.result.Old, l.result.New = l.sides[0].describe(), l.sides[1].describe()
	l.units = benchlog.ParseUnits(l.sides[1].Units, l.sides[0].Units)
	if err := l.measure(ctx, l.shared()); err != nil {
		return l.result, err
	}
	if len(l.result.Comparisons) == 0 {
		return l.result, l.nothingCompared()
	}
	for _, step := range []struct {
		what string
		run  func(context.Context) error
	}{{behaviourCheck, l.behaviour}, {"the search for the lines that changed", l.locate}, {"the bisection", l.bisect}} {
		if err := step.run(ctx); err != nil && ctx.Err() != nil {
			l.gap(outOfTime(ctx, step.what))
		} else if err != nil {
			return nil, err
		}
	}
	return l.result, interruption(ctx)
}

// interruption returns ctx's error, unless that is only the end of the budget.
func interruption(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return nil
}

// outOfTime is the gap for what the budget or an interruption left undone.
func outOfTime(ctx context.Context, what string) result.Gap {
	if interruption(ctx) != nil {
		return result.Gap{What: what, Why: "did not finish, since whet was stopped", Remedy: "run `whet compare` again"}
	}
	return capture.OverBudget(what)
}

func (l *Live) gap(g result.Gap) { l.result.Gaps = append(l.result.Gaps, g) }

func (l *Live) nothingCompared() error {
	switch {
	case l.Limit != nil && len(l.result.Broken)+len(l.result.Unmeasured) > 0:
		return nil
	case len(l.result.Gaps) == 0:
		return fault.New("nothing was compared").Try("check that both sides have the same benchmarks")
	}
	return run.Failure(l.result.Gaps)
}

// part returns the time at which a part of what is left of ctx's time is spent, or the zero time.
func part(ctx context.Context, share float64) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Now().Add(time.Duration(share * float64(time.Until(deadline))))
	}
	return time.Time{}
}

// measure times the workloads, and lists their comparisons in the order of the workloads.
func (l *Live) measure(ctx context.Context, workloads []*run.Workload) error {
	procs, end := l.Procs, part(ctx, timedPart)
	if len(procs) == 0 {
		procs = []int{0}
	}
	if l.Bisect {
		end = part(ctx, timedBeforeBisect)
	}
	var cases []timedCase
	for _, w := range workloads {
		for _, n := range procs {
			cases = append(cases, timedCase{w, n})
		}
	}
	queue := slices.Clone(cases)
	if !end.IsZero() {
		// The quickest come first, so that a slow workload gets the time that they leave, and cannot use up theirs.
		pace := map[*run.Workload]time.Duration{}
		for _, w := range workloads {
			pace[w] = workload.Expected(w, 1) + workload.Expected(l.sides[1].workload(w), 1)
		}
		slices.SortStableFunc(queue, func(a, b timedCase) int { return cmp.Compare(pace[a.w], pace[b.w]) })
	}
	got, failed := map[timedCase][]result.Comparison{}, map[*run.Workload]bool{}
	for i, c := range queue {
		if failed[c.w] {
			continue
		}
		err := ctx.Err()
		if err == nil && c.procs == procs[0] {
			err = l.calibrate(ctx, c.w)
		}
		if err == nil {
			got[c], err = l.time(ctx, c, i, len(queue), end)
		}
		failure, isFailure := errors.AsType[*workload.Failure](err)
		switch broken, _ := errors.AsType[*experiment.Broken](err); {
		case err == nil:
		case ctx.Err() != nil: // whatever went wrong then, whet's stopping may have caused it
			if len(got[c]) == 0 {
				l.unmeasured(c.name(), capture.Untried)
			}
		case isFailure:
			failed[c.w] = true
			l.failed(failure, broken.New)
		default:
			return err
		}
	}
	for _, c := range cases {
		for _, comparison := range got[c] {
			comparison.Name = c.name()
			l.result.Comparisons, l.timed = append(l.result.Comparisons, comparison), append(l.timed, c)
		}
	}
	if len(l.leftOut) > 0 {
		l.gap(outOfTime(ctx, capture.NameAll(l.leftOut[0], len(l.leftOut))))
	}
	return interruption(ctx)
}

// time runs the experiment for one of all the cases. It gets an equal share of the time until end with those after it.
func (l *Live) time(ctx context.Context, c timedCase, done, all int, end time.Time) ([]result.Comparison, error) {
	plan := l.plan(ctx, all)
	if l.Limit != nil {
		plan.Open = func(c result.Comparison) bool { return isUnsettled(c, *l.Limit) }
	}
	e := l.experiment(c, l.sides[0], l.sides[1], plan)
	e.Family, e.Label = all, fmt.Sprintf("%d of %d", done+1, all)
	if !end.IsZero() {
		share := time.Until(end) / time.Duration(all-done)
		e.Deadline = time.Now().Add(share)
		// Overtime comes out of the shares of the later cases, so it leaves them half of what there is.
		e.Overtime = time.Now().Add(min(experiment.OpenPatience*share, time.Until(part(ctx, 0.5))))
	}
	return e.Run(ctx)
}

func (l *Live) experiment(c timedCase, before, after *side, plan experiment.Plan) *experiment.Experiment {
	return &experiment.Experiment{Old: c.on(before), New: c.on(after), Workloads: []*run.Workload{c.w}, Plan: plan, Usage: l.Program != nil, Progress: l.Progress}
}

// failed notes a workload that failed on one side. Only the new side's own failure counts against it.
func (l *Live) failed(f *workload.Failure, isNew bool) {
	s := l.sides[0]
	if isNew {
		s = l.sides[1]
	}
	if isNew && !f.AtLimit {
		l.result.Broken = append(l.result.Broken, f.Name)
	} else {
		l.result.Unmeasured = append(l.result.Unmeasured, f.Name)
	}
	why := strings.Replace(f.Why, "when it was profiled", "in the first run of "+l.Old.Name, 1)
	l.gap(result.Gap{What: f.Name, Why: why + ", in " + s.Name, Detail: s.atHome(f.Output), Remedy: cmp.Or(f.Remedy, "mend it")})
}

// calibrate sizes a workload's rounds by its slower side, and notes what is wrong with the benchmark itself.
func (l *Live) calibrate(ctx context.Context, w *run.Workload) error {
	l.Progress.Step("trying %s", w.Name)
	if l.Program != nil {
		err := tryProgram(ctx, l.sides[0], w)
		if err == nil && w.Kind == run.Command && w.Exit != 0 {
			l.gap(result.Gap{
				What: w.Name, Why: fmt.Sprintf("exits with status %d, %s", w.Exit, stopsShort),
				Remedy: "check its arguments, which go after --; `whet run` shows its output",
			})
		}
		return experiment.BrokenSide(err, false)
	}
	after := l.sides[1].workload(w)
	for i, own := range []*run.Workload{w, after} {
		if err := l.sides[i].Suite.Calibrate(ctx, own, gotool.Variant{}); err != nil {
			return experiment.BrokenSide(err, i == 1)
		}
	}
	w.OpSeconds, w.StartSeconds, w.MostOps = max(w.OpSeconds, after.OpSeconds), max(w.StartSeconds, after.StartSeconds), cmp.Or(w.MostOps, after.MostOps)
	for _, flaw := range after.Flaws {
		l.gap(result.Gap{What: w.Name, Why: flaw.Why + ", in " + l.New.Name, Remedy: flaw.Remedy})
	}
	return nil
}
