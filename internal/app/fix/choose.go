package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file chooses, by timing, which rewrites of a pass are worth proving, and in which variant.
//
// The code with all of them is timed beside the same code without one group of them. That shows what
// each group adds where it is easiest to see, with the other costs gone. A screening is quick and is no
// claim: only the confirmation of the whole patch is.

const (
	// A rewrite has to save this share of the time or of the memory for each line that it adds: 1% for 25 lines.
	pricePerLine = 0.0004
	// leastGain is what even the shortest has to save.
	leastGain = 0.005
	// A finding that weighs less than ownShare is too small to time alone, so it is timed with others of its rule.
	ownShare = 0.04
	// Each group and each variant costs a build, so their numbers are bounded.
	mostGroups, mostVariants = 8, 4
	timePerSide              = 1200 * time.Millisecond
)

// choose gives a verdict to the candidates that are not worth proving.
func (o *Optimizer) choose(ctx context.Context, batch []*candidate) error {
	for rest := batch; len(rest) > 0; {
		// Those that weigh most in the same workload are screened together.
		heaviest := func(c *candidate) *run.Workload { return o.timedOn(c, o.prover.Workloads)[0] }
		first := heaviest(rest[0])
		cluster := slices.DeleteFunc(slices.Clone(rest), func(c *candidate) bool { return heaviest(c) != first })
		if err := o.screen(ctx, batch, cluster); err != nil {
			return err
		}
		rest = open(without(rest, cluster...))
	}
	return nil
}

// groupsOf divides candidates into those that are timed as one, the heaviest group first.
func groupsOf(candidates []*candidate) (groups [][]*candidate) {
	const few = 4
	isSmall := func(c *candidate) bool {
		return len(candidates) > few && c.finding.Share < ownShare && !c.alone && len(c.options) == 1
	}
	for _, c := range candidates {
		i := slices.IndexFunc(groups, func(g []*candidate) bool { return isSmall(c) && isSmall(g[0]) && g[0].Rule == c.Rule })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	for {
		slices.SortStableFunc(groups, func(a, b []*candidate) int { return cmp.Compare(shareOf(b), shareOf(a)) })
		last := len(groups) - 1
		if last < mostGroups {
			return groups
		}
		groups = append(groups[:last-1], slices.Concat(groups[last-1], groups[last]))
	}
}

// version is the code of a pass with some of its rewrites, and how it did beside the code with all of them.
type version struct {
	files gotool.Files
	lines int // that it adds to the pass's base
	experiment.Screened
}

func (o *Optimizer) versionOf(plans []*rules.Plan) (*version, error) {
	changed, err := rules.Apply(o.current, plans)
	v := &version{files: o.current.Files.With(changed)}
	for path, after := range changed {
		if !strings.HasSuffix(path, "_test.go") {
			before, _ := o.current.Files.Read(path) // a new file has nothing before
			v.lines += len(edit.ChangedLines(before, after))
		}
	}
	return v, err
}

// contest is one group's part in a screening.
type contest struct {
	group    []*candidate
	without  *version
	variants map[*rules.Plan]*version // of a group of one
}

// screen judges some of a pass's candidates, on top of all its others.
func (o *Optimizer) screen(ctx context.Context, batch, cluster []*candidate) error {
	if batch, cluster = open(batch), open(cluster); len(cluster) == 0 {
		return nil
	}
	all, err := o.versionOf(plansOf(batch))
	if err != nil {
		return err
	}
	contests, versions, err := o.contests(batch, cluster)
	if err != nil {
		return err
	}
	workloads := o.screenedOn(cluster)
	err = o.time(ctx, all.files, versions, workloads, labelOf(cluster))
	if _, isBroken := brokenCheck(err); isBroken {
		if err := o.dropBroken(ctx, batch, workloads, err); err != nil {
			return err
		}
		return o.screen(ctx, batch, cluster)
	} else if err != nil {
		return err
	}
	var spared []*candidate
	isRedundant := false
	for _, c := range contests {
		if err := o.judge(ctx, c, all, workloads); err != nil {
			return err
		}
		// Two rewrites that remove the same cost each seem to add nothing. So if several heavy ones do, the
		// heaviest is timed again without the others.
		if c.group[0].Verdict != "" && shareOf(c.group) >= ownShare && experiment.Speed(c.group[0].Comparisons) != stats.Worse {
			isRedundant = spared != nil
			if spared == nil {
				spared = c.group
			}
		}
	}
	if !isRedundant {
		return nil
	}
	for _, c := range spared {
		c.Verdict = ""
	}
	return o.screen(ctx, batch, spared)
}

// contests prepares the versions that show what each group adds, and what its variants would.
func (o *Optimizer) contests(batch, cluster []*candidate) (contests []*contest, versions []*version, err error) {
	variants := 0
	for _, group := range groupsOf(cluster) {
		others := plansOf(without(batch, group...))
		c := &contest{group: group, variants: map[*rules.Plan]*version{}}
		if c.without, err = o.versionOf(others); err != nil {
			return nil, nil, err
		}
		contests, versions = append(contests, c), append(versions, c.without)
		for _, plan := range group[0].options {
			if len(group) > 1 || plan == group[0].plan || plan.DoesLess || variants == mostVariants {
				continue
			}
			if c.variants[plan], err = o.versionOf(append(slices.Clone(others), plan)); err != nil {
				return nil, nil, err
			}
			versions, variants = append(versions, c.variants[plan]), variants+1
		}
	}
	return contests, versions, nil
}

// screenedOn chooses the few workloads that judge some candidates. The whole patch is timed on more.
func (o *Optimizer) screenedOn(cluster []*candidate) (workloads []*run.Workload) {
	const most = 3
	for _, c := range cluster {
		for i, w := range o.timedOn(c, o.prover.Workloads) {
			if (i == 0 || c.shareIn(w) > 0) && len(workloads) < most && !slices.Contains(workloads, w) {
				workloads = append(workloads, w)
			}
		}
	}
	return workloads
}

func (o *Optimizer) side(files gotool.Files) experiment.Side {
	return experiment.Side{Suite: o.Suite, Variant: gotool.Variant{Files: files}}
}

// time screens some versions against a base.
func (o *Optimizer) time(ctx context.Context, base gotool.Files, versions []*version, workloads []*run.Workload, label string) error {
	s := experiment.Screening{Base: o.side(base), Workloads: workloads, Progress: o.Progress, Label: label}
	for _, v := range versions {
		s.Candidates = append(s.Candidates, o.side(v.files))
	}
	s.Time = time.Duration(len(versions)+1) * max(timePerSide*time.Duration(len(workloads)), experiment.Estimate(workloads)/2)
	screened, err := s.Run(ctx)
	for i, each := range screened {
		versions[i].Screened = each
	}
	return err
}

// dropBroken gives a verdict to at least one of some candidates that together do not build, or break a
// workload. It adds them one by one, and blames the first with which that happens.
func (o *Optimizer) dropBroken(ctx context.Context, batch []*candidate, workloads []*run.Workload, together error) (err error) {
	versions := make([]*version, len(batch))
	for i := range batch {
		if versions[i], err = o.versionOf(plansOf(batch[:i+1])); err != nil {
			return err
		}
	}
	err = o.time(ctx, o.current.Files, versions, workloads, labelOf(batch))
	check, isBroken := brokenCheck(err)
	if err != nil && !isBroken {
		return err
	}
	i := slices.IndexFunc(versions, func(v *version) bool { return v.Err != nil })
	switch {
	case isBroken: // the old code fails too
	case i < 0:
		check = result.Check{Name: result.CheckWorkload, Status: result.Unknown, Detail: fmt.Sprintf("once, with the fixes of its pass, %v", together)}
	default:
		if check, isBroken = brokenCheck(versions[i].Err); !isBroken {
			return versions[i].Err
		}
		batch = batch[i : i+1]
		// It was type-checked alone, so it may well build once the others are made.
		batch[0].again = check.Name == result.CheckBuild && i > 0
	}
	for _, c := range batch {
		c.setCheck(check)
		c.decide()
	}
	return nil
}

// brokenCheck makes a check of an error that is a failure to build or to run, and reports false for any other.
func brokenCheck(err error) (result.Check, bool) {
	if build, ok := errors.AsType[*gotool.BuildError](err); ok {
		return result.NewCheck(result.CheckBuild, result.Failed, "with the change, %v: %s", build, gotool.FirstComplaint(build.Output)), true
	}
	return proof.FailedWorkload(err)
}

// judge chooses a group's variant, and gives the group a verdict unless it is worth proving.
func (o *Optimizer) judge(ctx context.Context, c *contest, all *version, workloads []*run.Workload) error {
	first, best := c.group[0], all
	// The others need it, as when it declares what they use.
	if c.without.Err != nil {
		for _, each := range c.group {
			each.group = first
			each.setCheck(result.NewCheck(result.CheckSpeed, result.Partial, "it could not be timed apart from the other fixes"))
		}
		return nil
	}
	for _, plan := range first.options {
		if v := c.variants[plan]; v != nil && v.Err == nil && v.beats(best) {
			best = v
			first.use(plan)
		}
	}
	comparisons := between(c.without.Comparisons, best.Comparisons)
	// A loss in one workload may be the luck of a build, and would cost the gain in another.
	if gains, loses := hasVerdict(comparisons, stats.Better), experiment.Speed(comparisons) == stats.Worse; gains && loses {
		surer, _, err := o.measure(ctx, c.without.files, best.files, workloads, labelOf(c.group))
		if err != nil {
			return err
		}
		if len(surer) > 0 {
			comparisons = surer
		}
	}
	speed := weigh(comparisons, shareOf(c.group), o.price(best.lines-c.without.lines))
	if len(c.group) > 1 {
		speed.Detail += ", together with " + unit.Plural(len(c.group)-1, "other small fix")
	}
	for _, each := range c.group {
		each.group, each.Comparisons = first, comparisons
		each.setCheck(speed)
		if speed.Status == result.Passed || speed.Status == result.Partial {
			continue
		}
		each.decide()
		// One of them may be hiding the gain of the others.
		if len(c.group) > 1 && experiment.Speed(comparisons) == stats.Worse {
			each.again, each.alone = true, true
		}
		if o.Suite.Program != nil && experiment.Speed(comparisons) != stats.Worse {
			each.Advice = sameWork
		}
	}
	return nil
}

// sameWork is the advice for a program that may no longer run the code that it was profiled in.
const sameWork = "give it the same standard input as before; if it skips work that it has done once, undo that with --reset CMD"

// price is the gain that earns so many lines. A fix that the user has named may have any length, and so may
// one whose worth lies in another run than the one that is timed.
func (o *Optimizer) price(lines int) float64 {
	if len(o.Selection.Only) > 0 || o.Ranker != nil {
		return leastGain
	}
	return max(leastGain, pricePerLine*float64(lines))
}

// timedOn chooses, of the given workloads, the few that judge a candidate: those where its
// finding weighs most, and the quickest, since a fix for large inputs can lose on small ones.
func (o *Optimizer) timedOn(c *candidate, workloads []*run.Workload) []*run.Workload {
	const heaviest = 2
	sorted := slices.Clone(workloads)
	slices.SortStableFunc(sorted, func(a, b *run.Workload) int { return cmp.Compare(c.shareIn(b), c.shareIn(a)) })
	if len(sorted) <= heaviest {
		return sorted
	}
	quickest := slices.MinFunc(sorted[heaviest:], func(a, b *run.Workload) int { return cmp.Compare(a.OpSeconds, b.OpSeconds) })
	return append(sorted[:heaviest], quickest)
}

func (c *candidate) shareIn(w *run.Workload) float64 {
	if i := slices.IndexFunc(c.finding.Benchmarks, func(b result.Weight) bool { return b.Name == w.Name && b.Package == w.Package }); i >= 0 {
		return c.finding.Benchmarks[i].Share
	}
	return 0
}
