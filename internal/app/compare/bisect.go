package compare

import (
	"context"
	"errors"
	"math"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/git"
)

// The outcomes of trying a commit.
const (
	good, bad, skipped = "good", "bad", "skipped"
)

// bisection looks for the commit that made one metric of one workload worse.
type bisection struct {
	*Live
	*result.Bisection
	timedCase
	// line is the ratio that parts good from bad: half of the regression.
	line float64
}

// harm is a comparison's ratio, turned so that more is worse.
func harm(c result.Comparison) stats.Interval {
	in := stats.Interval{Ratio: c.Ratio, Low: c.Low, High: c.High}
	if c.HigherIsBetter {
		return in.Inverse()
	}
	return in
}

func (l *Live) bisect(ctx context.Context) error {
	if !l.Bisect {
		return nil
	}
	worse := l.changes(func(c result.Comparison) bool { return c.Verdict == stats.Worse && c.HasDirection() })
	if len(worse) == 0 {
		l.gap(result.Gap{What: "the bisection", Why: "was not run, since nothing is shown to be worse", Remedy: "if a comparison is inconclusive, raise --rounds"})
		return nil
	}
	c := l.result.Comparisons[worse[0]]
	b := &bisection{Live: l, timedCase: l.timed[worse[0]], line: math.Sqrt(harm(c).Ratio)}
	b.Bisection = &result.Bisection{Name: c.Name, Metric: c.Metric, Steps: []result.BisectStep{}}
	l.result.Bisection = b.Bisection
	return b.search(ctx)
}

func (b *bisection) search(ctx context.Context) error {
	repo, tip := b.New.Repo, b.New.Commit
	if tip.ID == "" {
		var err error
		if tip, err = repo.Resolve(ctx, "HEAD"); err != nil {
			return err
		}
		outcome := good
		if dirty, err := repo.Dirty(ctx); err != nil {
			return err
		} else if !dirty {
			outcome = bad
		} else if tip.ID != b.Old.Commit.ID {
			if outcome, err = b.try(ctx, tip); err != nil {
				return err
			}
		}
		if outcome == good {
			b.Subject = "the edits that are not committed"
			return b.confirm(ctx, tip, git.Commit{})
		}
	}
	goods, tried := []string{b.Old.Commit.ID}, map[string]bool{tip.ID: true}
	for {
		suspects, err := repo.Suspects(ctx, tip.ID, goods)
		if err != nil {
			return err
		}
		b.Suspects = suspects
		next := slices.IndexFunc(suspects, func(id string) bool { return !tried[id] })
		if next < 0 {
			break
		}
		commit, err := repo.Resolve(ctx, suspects[next])
		if err != nil {
			return err
		}
		tried[commit.ID] = true
		if outcome, err := b.try(ctx, commit); err != nil {
			return err
		} else if outcome == good {
			goods = append(goods, commit.ID)
		} else if outcome == bad {
			tip = commit
		}
	}
	if len(b.Suspects) != 1 {
		return nil
	}
	b.Commit, b.Subject, b.Suspects = tip.ID, tip.Subject, nil
	parent, err := repo.Resolve(ctx, tip.ID+"^")
	if err != nil {
		return ctx.Err() // the first commit has none
	}
	return b.confirm(ctx, parent, tip)
}

// at builds the one workload at a commit. It returns nil if that commit does not build or lacks it.
func (b *bisection) at(ctx context.Context, c git.Commit) (*side, error) {
	v, req := b.New, b.Request
	v.Commit = c
	if c.ID != "" {
		v.Name = c.Short()
	}
	req.Patterns = []string{b.w.Package}
	if b.Program == nil {
		req.Names = workload.Only(b.w.Name)
	}
	s, err := b.open(ctx, v, req)
	if err == nil && s.workload(b.w) != nil {
		return s, nil
	}
	s.close()
	if ctx.Err() != nil || fault.IsDiskFull(err) {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	return nil, nil
}

// against times two sides, and returns the metric in question, or nil if one of them fails.
func (b *bisection) against(ctx context.Context, before, after *side, plan experiment.Plan) (*result.Comparison, error) {
	e := b.experiment(b.timedCase, before, after, plan)
	e.Label, e.Deadline = "bisecting, at "+after.Name, part(ctx, 0.3)
	comparisons, err := e.Run(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, failed := errors.AsType[*workload.Failure](err); failed {
		return nil, nil
	}
	if i := slices.IndexFunc(comparisons, func(c result.Comparison) bool { return c.Metric == b.Metric }); i >= 0 {
		return &comparisons[i], err
	}
	return nil, err
}

// try sorts a commit by the side of the line that it is on. A wrong turn is never undone, so it measures until that is sure.
func (b *bisection) try(ctx context.Context, commit git.Commit) (string, error) {
	step := result.BisectStep{Commit: commit.ID, Subject: commit.Subject, Outcome: skipped}
	s, err := b.at(ctx, commit)
	if s != nil {
		defer s.close()
		plan := b.plan(ctx, 1)
		plan.OneCore = plan.OneCore && b.Metric == result.Time
		plan.Layouts, plan.Settled = -1, func(comparisons []result.Comparison) bool {
			return !slices.ContainsFunc(comparisons, func(c result.Comparison) bool {
				return c.Metric == b.Metric && harm(c).Low < b.line && harm(c).High > b.line
			})
		}
		var c *result.Comparison
		if c, err = b.against(ctx, b.sides[0], s, plan); c != nil {
			step.Ratio, step.Outcome = c.Ratio, good
			if harm(*c).Ratio > b.line {
				step.Outcome = bad
			}
		}
	}
	if err == nil {
		b.Steps = append(b.Steps, step)
	}
	return step.Outcome, err
}

// confirm times the suspect against its parent, in rounds that had no part in choosing it.
func (b *bisection) confirm(ctx context.Context, parent, suspect git.Commit) error {
	var sides [2]*side
	for i, commit := range []git.Commit{parent, suspect} {
		s, err := b.at(ctx, commit)
		if s == nil {
			return err
		}
		defer s.close()
		sides[i] = s
	}
	var err error
	b.Alone, err = b.against(ctx, sides[0], sides[1], b.plan(ctx, 1))
	b.Confirmed = b.Alone != nil && b.Alone.Verdict == stats.Worse
	return err
}
