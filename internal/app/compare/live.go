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
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

const (
	usualRounds = 192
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
	Bisect    bool
	Progress  progress.Reporter
	// Profiled, if set, is shown the profiles of one workload on the two sides, before they are removed.
	Profiled func(before, after *run.Run)

	sides  [2]*side
	result *result.Contrast
	// timed is the case behind each comparison.
	timed []timedCase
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

// Run compares the versions. What does not fit before ctx's deadline becomes a gap.
func (l *Live) Run(ctx context.Context) (*result.Contrast, error) {
	for i, v := range []Version{l.Old, l.New} {
		s, err := l.open(ctx, v, l.Request)
		defer s.close()
		if l.sides[i] = s; err != nil {
			return nil, err
		}
	}
	if l.Program != nil {
		var err error
		if l.Program.Input.Spool, err = l.sides[0].tool.TempDir("input"); err != nil {
			return nil, err
		}
	}
	l.result = result.NewContrast(l.sides[0].describe(), l.sides[1].describe())
	l.result.Paired = true
	shared := l.shared()
	if err := l.measure(ctx, shared); err != nil {
		return nil, err
	}
	if len(l.result.Comparisons) == 0 {
		return nil, l.nothingCompared()
	}
	for _, step := range []struct {
		what string
		run  func(context.Context) error
	}{{"the check that both sides behave alike", l.behaviour}, {"the search for the lines that changed", l.locate}, {"the bisection", l.bisect}} {
		if err := step.run(ctx); errors.Is(err, context.DeadlineExceeded) {
			l.overBudget(step.what)
		} else if err != nil {
			return nil, err
		}
	}
	return l.result, nil
}

func (l *Live) gap(g result.Gap) { l.result.Gaps = append(l.result.Gaps, g) }

func (l *Live) overBudget(what string) {
	l.gap(result.Gap{What: what, Why: capture.OverBudget, Remedy: "raise --budget, or choose fewer benchmarks with --bench"})
}

func (l *Live) nothingCompared() error {
	if len(l.result.Gaps) == 0 {
		return fault.New("nothing was compared").Try("check that both sides have the same benchmarks")
	}
	return run.Failure(l.result.Gaps)
}

// shared returns the workloads that both sides have, and notes the others.
func (l *Live) shared() (both []*run.Workload) {
	for i, s := range l.sides {
		other := l.sides[1-i]
		var alone []string
		for j := range s.Workloads {
			w := &s.Workloads[j]
			failed := slices.ContainsFunc(other.Gaps, func(g run.Gap) bool { return w.Name == g.What || strings.HasPrefix(w.Name, g.What+"/") })
			switch {
			case other.workload(w) != nil && i == 0:
				both = append(both, w)
			case other.workload(w) != nil:
			case !failed:
				alone = append(alone, w.Name)
			case i == 0 && !slices.ContainsFunc(other.Gaps, func(g run.Gap) bool { return g.Why == capture.OverBudget }):
				l.result.Broken = append(l.result.Broken, w.Name)
			}
		}
		l.result.Gaps = append(l.result.Gaps, oneSided(alone, s.Name)...)
		for _, g := range s.Gaps {
			g.Why, g.Detail = g.Why+" in "+s.Name, s.atHome(g.Detail)
			l.gap(g)
		}
	}
	return both
}

func oneSided(names []string, side string) []result.Gap {
	const most = 10
	if len(names) == 0 {
		return nil
	}
	g := result.Gap{What: names[0], Why: "is only in " + side + ", so it is not compared", Remedy: "give it the same name on both sides"}
	if len(names) > 1 {
		g.What, g.Why = unit.Plural(len(names), "benchmark"), "are only in "+side+", so they are not compared"
		g.Detail, g.Remedy = strings.Join(names[:min(len(names), most)], "\n"), "give them the same names on both sides"
	}
	return []result.Gap{g}
}

// part returns the time at which a part of what is left of ctx's time is spent, or the zero time.
func part(ctx context.Context, share float64) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Now().Add(time.Duration(share * float64(time.Until(deadline))))
	}
	return time.Time{}
}

func (l *Live) measure(ctx context.Context, workloads []*run.Workload) error {
	procs, end := l.Procs, part(ctx, timedPart)
	if len(procs) == 0 {
		procs = []int{0}
	}
	if l.Bisect {
		end = part(ctx, timedBeforeBisect)
	}
	cases := len(workloads) * len(procs)
	for i, w := range workloads {
		err := l.calibrate(ctx, w)
		for j := 0; j < len(procs) && err == nil; j++ {
			c, done := timedCase{w, procs[j]}, i*len(procs)+j
			e := l.experiment(c, l.sides[0], l.sides[1], l.plan(ctx, cases))
			if e.Family, e.Label = cases, fmt.Sprintf("%d of %d", done+1, cases); !end.IsZero() {
				e.Deadline = time.Now().Add(time.Until(end) / time.Duration(cases-done))
			}
			var comparisons []result.Comparison
			comparisons, err = e.Run(ctx)
			for _, got := range comparisons {
				got.Name = c.name()
				l.result.Comparisons, l.timed = append(l.result.Comparisons, got), append(l.timed, c)
			}
		}
		broken, _ := errors.AsType[*experiment.Broken](err)
		if failure, ok := errors.AsType[*workload.Failure](err); ok {
			l.failed(failure, broken.New)
		} else if errors.Is(err, context.DeadlineExceeded) {
			l.overBudget(fmt.Sprintf("%s, and %d more after it,", w.Name, len(workloads)-i-1))
			for _, left := range workloads[i:] {
				l.result.Unmeasured = append(l.result.Unmeasured, left.Name)
			}
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *Live) experiment(c timedCase, before, after *side, plan experiment.Plan) *experiment.Experiment {
	return &experiment.Experiment{Old: c.on(before), New: c.on(after), Workloads: []*run.Workload{c.w}, Plan: plan, Usage: l.Program != nil, Progress: l.Progress}
}

func (l *Live) failed(f *workload.Failure, isNew bool) {
	s := l.sides[0]
	if isNew {
		s, l.result.Broken = l.sides[1], append(l.result.Broken, f.Name)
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
				What: w.Name, Why: fmt.Sprintf("exits with status %d, so it may stop short of its work", w.Exit),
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
