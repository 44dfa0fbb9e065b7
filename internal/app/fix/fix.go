// Package fix turns findings into proven patches.
//
// It works in passes. A pass plans the rewrites of all findings that do not get in each other's way
// (candidate.go). It times them together, picks the best variant of each, and takes away those that do
// not earn their lines (choose.go). The rest are proved together (prove.go). Then it profiles again,
// since a fix uncovers the next cost (after.go). At the end the whole patch is tested and timed in
// fresh runs (confirm.go), and that is the figure to quote.
package fix

import (
	"context"
	"errors"
	"slices"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const (
	mostPasses = 6
	// leastShare is the cost that the findings of a later pass must have together, for it to be worth its time.
	leastShare = 0.02
	// checkTime is a guess at the checks of behaviour, which mostly wait for the go command.
	checkTime = 20 * time.Second
	// timePerFix is what a budget must have left for each candidate of a pass.
	timePerFix = 10 * time.Second
)

// Selection chooses fixes by id or by rule.
type Selection struct {
	Only []string `json:"only"`
	Skip []string `json:"skip"`
}

func (s Selection) wants(f result.Finding) bool {
	names := func(list []string) bool { return slices.Contains(list, f.ID) || slices.Contains(list, f.Rule) }
	return (len(s.Only) == 0 || names(s.Only)) && !names(s.Skip)
}

// hasRewrite reports whether a finding has a rewrite to prove. One that can change behaviour counts only if it is named.
func (s Selection) hasRewrite(f result.Finding) bool {
	return f.Fixable || (f.OnRequest && len(s.Only) > 0)
}

// Count returns how many of the findings are chosen and have a rewrite.
func (s Selection) Count(findings []result.Finding) int {
	return len(slices.DeleteFunc(slices.Clone(findings), func(f result.Finding) bool { return !s.hasRewrite(f) || !s.wants(f) }))
}

// Optimizer fixes the findings of one run.
type Optimizer struct {
	Suite     *workload.Suite
	Program   *source.Program // as it was measured
	Run       *run.Run
	Selection Selection
	Progress  progress.Reporter
	Ranker    *Ranker // or nil, for the run's own order

	prover     *proof.Prover
	current    *source.Program // with the fixes accepted so far
	candidates []*candidate
	gaps       []result.Gap
	after      *After
}

// Outcome is the verdicts, and the files that the accepted fixes change.
type Outcome struct {
	Fixes       []result.Fix
	Comparisons []result.Comparison
	Gaps        []result.Gap
	Files       gotool.Files
	Ranking     *result.Ranking
	// Unconfirmed is set if time ended before the accepted fixes were tested and timed together.
	Unconfirmed bool
	after       *After
	commits     []commit
}

// Fix tries the diagnosis's findings. When ctx ends, the verdicts so far are kept, and the rest is withheld.
func (o *Optimizer) Fix(ctx context.Context, d *diagnose.Diagnosis) (*Outcome, error) {
	o.start()
	// Nothing is written without the last confirmation, so time is kept back for it.
	passCtx := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		reserve := min(time.Until(deadline)/3, 2*checkTime+experiment.Estimate(o.prover.Workloads))
		passCtx, cancel = context.WithDeadline(ctx, deadline.Add(-reserve))
		defer cancel()
	}
	err := o.passes(passCtx, d)
	if errors.Is(err, context.DeadlineExceeded) {
		o.gaps = append(o.gaps, result.Gap{What: "the search for fixes", Why: "was cut short by the budget", Remedy: "raise --budget, or choose fixes with --only"})
	} else if err != nil && ctx.Err() == nil {
		return nil, err
	}
	out, err := o.finish(ctx)
	if err == nil {
		out.Ranking = o.Ranker.Rank(out.Fixes, o.Run, d.Findings)
	}
	return out, err
}

func (o *Optimizer) start() {
	o.current = o.Program
	o.prover = &proof.Prover{Suite: o.Suite, Progress: o.Progress}
	for _, w := range o.Run.Workloads {
		o.prover.Workloads = append(o.prover.Workloads, &w)
	}
}

func (o *Optimizer) finish(ctx context.Context) (*Outcome, error) {
	comparisons, err := o.confirm(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	why, remedy := "the budget ran out", "raise --budget, or choose fewer fixes with --only"
	if errors.Is(ctx.Err(), context.Canceled) {
		why, remedy = "whet was interrupted", "run `whet fix` again"
	}
	out := &Outcome{Fixes: []result.Fix{}, Comparisons: append([]result.Comparison{}, comparisons...), Gaps: o.gaps, Unconfirmed: err != nil, after: o.after}
	if out.Unconfirmed {
		out.Gaps = append(out.Gaps, result.Gap{What: "the whole patch", Why: "was not tested and timed in fresh runs, so --write does not apply it: " + why, Remedy: remedy})
	}
	for _, c := range o.candidates {
		if c.Verdict == "" {
			c.end(result.Withheld, "%s before it was proved", why)
			c.Advice = remedy
		}
		if c.Verdict == result.Accepted && out.Unconfirmed {
			c.Checks = append(c.Checks, result.Check{Name: result.CheckWholePatch, Status: result.Skipped, Detail: why + " before all fixes were tried together"})
		}
		if c.Verdict == result.Accepted {
			out.Files = o.current.Files
		}
		out.Fixes = append(out.Fixes, c.Fix)
	}
	out.commits, err = o.commits()
	return out, err
}

func (o *Optimizer) passes(ctx context.Context, d *diagnose.Diagnosis) error {
	began := time.Now()
	for pass := 1; pass <= mostPasses; pass++ {
		batch := o.plan(d, pass)
		if len(batch) == 0 {
			return nil
		}
		deadline, hasBudget := ctx.Deadline()
		if pass > 1 && len(o.Selection.Only) == 0 && shareOf(batch) < leastForPass(time.Since(began), hasBudget) {
			o.leave(batch)
			return nil
		}
		// A pass that is cut short gives nothing, so under a tight budget it takes only the first findings.
		if room := max(1, int(time.Until(deadline)/timePerFix)); hasBudget && room < len(batch) {
			for _, c := range batch[room:] {
				c.postpone("--budget left no time for it after the other fixes")
			}
			batch = batch[:room]
		}
		o.announce(ctx, batch, pass)
		if err := o.try(ctx, batch); err != nil {
			return err
		}
		if improved := withoutReleases(withVerdict(batch, result.Accepted)); len(improved) > 0 {
			var err error
			if d, err = o.profileAgain(ctx, improved); err != nil {
				return err
			}
		}
	}
	return nil
}

// leastForPass is the share of the cost for which one more pass is made. With no budget it grows with
// the time that the user has waited: 2% for a minute, 8% after two, and 18% after three.
func leastForPass(waited time.Duration, hasBudget bool) float64 {
	if hasBudget {
		return leastShare
	}
	return leastShare * max(1, waited.Minutes()*waited.Minutes())
}

// leave withholds the candidates of a pass that is not made.
func (o *Optimizer) leave(batch []*candidate) {
	for _, c := range batch {
		if c.earlier != nil && c.earlier.wasTried() {
			c.Fix = c.earlier.Fix
			continue
		}
		c.end(result.Withheld, "what is left to fix is %s of the cost, which is not worth another pass", unit.Percent(shareOf(batch)))
		c.Advice = "apply the patch and run whet again, or give the search more time with --budget"
	}
}

// try gives each candidate of a pass its verdict, and makes the accepted ones current.
func (o *Optimizer) try(ctx context.Context, batch []*candidate) error {
	var files []string
	for _, c := range batch {
		for _, plan := range c.options {
			files = append(files, filesOf(plan)...)
		}
	}
	if err := o.prover.Prepare(ctx, o.current, files); err != nil {
		return err
	}
	if err := o.choose(ctx, withoutReleases(batch)); err != nil {
		return err
	}
	return o.prove(ctx, open(batch))
}

func (o *Optimizer) announce(ctx context.Context, batch []*candidate, pass int) {
	estimate := checkTime + experiment.Estimate(o.prover.Workloads[:min(len(o.prover.Workloads), mostConfirming)])
	estimate += time.Duration(min(len(batch), mostGroups)+1) * (2*time.Second + timePerSide)
	if deadline, ok := ctx.Deadline(); ok {
		estimate = min(estimate, time.Until(deadline))
	}
	what := unit.Plural(len(batch), "fix")
	if pass > 1 {
		what += " more"
	}
	o.Progress.Note("Proving %s: about %s, plus the time that your tests take.", what, unit.Wait(estimate))
	o.Progress.Left(estimate)
}
