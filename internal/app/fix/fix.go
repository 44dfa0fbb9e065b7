// Package fix turns findings into proven patches.
//
// It works in passes. A pass plans at most one rewrite for each function, checks their behaviour,
// and times each on top of those accepted before it. Then it profiles again, since a fix
// uncovers the next cost. At the end the whole patch is confirmed with fresh runs.
package fix

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const mostPasses = 4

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

// candidate is a rewrite on its way to a verdict.
type candidate struct {
	result.Fix
	finding   result.Finding
	pass      int
	base      *source.Program // that the plan's offsets refer to
	plan      *rules.Plan
	decls     []string // its function and the callers that change with it, as proof names them
	shares    bool
	idle      bool            // its rule has IdleBranches
	workloads []*run.Workload // that execute its changed lines
}

func (c *candidate) label() string { return stack.Short(c.Function) }

func (c *candidate) end(verdict result.Verdict, format string, args ...any) {
	c.Verdict, c.Reason = verdict, fmt.Sprintf(format, args...)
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
}

// Fix tries the diagnosis's findings. When ctx ends, the verdicts so far are kept, and the rest is withheld.
func (o *Optimizer) Fix(ctx context.Context, d *diagnose.Diagnosis) (*Outcome, error) {
	o.start()
	// Nothing is written without the last confirmation, so time is kept back for it.
	passCtx := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		reserve := min(time.Until(deadline)/3, 4*time.Second+experiment.Estimate(o.prover.Workloads))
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
	return out, nil
}

func (o *Optimizer) passes(ctx context.Context, d *diagnose.Diagnosis) error {
	for pass := 1; ; pass++ {
		batch, waiting := o.plan(d, pass)
		if len(batch) > 0 {
			o.announce(ctx, batch, pass)
		}
		if err := o.try(ctx, batch); err != nil || len(batch) == 0 {
			o.giveUp(waiting, "")
			return err
		}
		improved := slices.DeleteFunc(batch, func(c *candidate) bool { return c.Verdict != result.Accepted })
		if pass == mostPasses {
			o.giveUp(waiting, "its function has had as many rewrites as one run makes; apply the patch and run whet again")
			return nil
		}
		if len(improved) == 0 {
			continue // those that waited get their turn
		}
		var err error
		if d, err = o.profileAgain(ctx, improved, waiting); err != nil {
			o.giveUp(waiting, "")
			return err
		}
		o.giveUp(slices.DeleteFunc(waiting, func(f result.Finding) bool { return d.Hits[f.ID] != nil }),
			"it no longer shows in the profile after the other fix to its function")
	}
}

func (o *Optimizer) add(f result.Finding, pass int) *candidate {
	c := &candidate{finding: f, pass: pass, base: o.current, Fix: result.Fix{
		ID: f.ID, Rule: f.Rule, Function: f.Function, File: f.File, Line: o.originalLine(f.File, f.Line), Module: f.Module,
		Checks: []result.Check{}, Comparisons: []result.Comparison{},
	}}
	o.candidates = append(o.candidates, c)
	return c
}

// originalLine maps a line of the current source to the user's own file.
func (o *Optimizer) originalLine(path string, line int) int {
	original, err := o.Program.Files.Read(path)
	if current, changed := o.current.Files[path]; changed && err == nil {
		return edit.LineBefore(original, current, line)
	}
	return line
}

// giveUp lists findings that never had their turn. With no reason, the budget is to blame.
func (o *Optimizer) giveUp(findings []result.Finding, reason string) {
	for _, f := range findings {
		if c := o.add(f, 0); reason != "" {
			c.end(result.Withheld, "%s", reason)
		}
	}
}

// plan makes candidates of the findings that have not had their turn. It returns those with a
// rewrite to prove, and the findings that must wait because their function already has one.
func (o *Optimizer) plan(d *diagnose.Diagnosis, pass int) (batch []*candidate, waiting []result.Finding) {
	names := rules.Names{}
	for _, f := range o.Ranker.order(d.Findings) {
		hit := d.Hits[f.ID]
		if hit == nil || !hit.Rule.Rewrites() || !o.Selection.wants(f) || slices.ContainsFunc(o.candidates, func(c *candidate) bool { return c.ID == f.ID }) {
			continue
		}
		taken := func(decl string) bool {
			return slices.ContainsFunc(batch, func(c *candidate) bool { return c.File == f.File && slices.Contains(c.decls, decl) })
		}
		if o.Selection.hasRewrite(f) && taken(source.DeclName(hit.Func.Decl)) {
			waiting = append(waiting, f)
			continue
		}
		planFor := hit.Plan
		if len(o.Selection.Only) > 0 {
			planFor = hit.PlanOnRequest
		}
		plan, refusals := planFor(names)
		if plan != nil && slices.ContainsFunc(plan.Funcs, func(f rules.FuncName) bool { return taken(f.Name) }) {
			waiting = append(waiting, f)
			continue
		}
		c := o.add(f, pass)
		if plan == nil {
			c.end(result.Withheld, "%s", o.describe(f, refusals))
			c.Advice = f.Advice
			continue
		}
		c.plan, c.Summary, c.Caveat, c.shares = plan, plan.Summary, plan.Caveat, hit.Rule.SharesState
		c.idle = hit.Rule.IdleBranches
		for _, f := range plan.Funcs {
			c.decls = append(c.decls, f.Name)
		}
		safe := result.Check{Name: result.CheckPreconditions, Status: result.Passed, Detail: "types and data flow make the rewrite safe"}
		if len(refusals) > 0 {
			safe.Detail += "; left as it is: " + o.describe(f, refusals)
		}
		c.Checks = append(c.Checks, safe)
		batch = append(batch, c)
	}
	return batch, waiting
}

// describe joins the reasons for which a finding's sites are left alone.
func (o *Optimizer) describe(f result.Finding, refusals []rules.Refusal) string {
	var reasons []string
	for _, r := range refusals {
		if slices.ContainsFunc(reasons, func(known string) bool { return strings.HasPrefix(known, r.Reason) }) {
			continue
		}
		if r.Line != 0 && r.Line != f.Line {
			r.Reason += fmt.Sprintf(" (line %d)", o.originalLine(f.File, r.Line))
		}
		reasons = append(reasons, r.Reason)
	}
	return strings.Join(reasons, "; ")
}

// checkTime is a guess at the checks of behaviour, which mostly wait for the go command.
const checkTime = 10 * time.Second

func (o *Optimizer) announce(ctx context.Context, batch []*candidate, pass int) {
	estimate := checkTime + experiment.Estimate(o.prover.Workloads[:min(len(o.prover.Workloads), mostConfirming)])
	for _, c := range batch {
		estimate += 2*time.Second + experiment.Estimate(o.timedOn(c, o.prover.Workloads))
	}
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

// profileAgain diagnoses the current code, on the workloads that the fixes have changed most.
func (o *Optimizer) profileAgain(ctx context.Context, improved []*candidate, waiting []result.Finding) (*diagnose.Diagnosis, error) {
	var workloads []run.Workload
	choose := func(c *candidate) {
		for _, w := range o.timedOn(c, o.prover.Workloads)[:1] {
			if !slices.ContainsFunc(workloads, func(known run.Workload) bool { return sameWorkload(&known, w) }) {
				workloads = append(workloads, *w)
			}
		}
	}
	for _, c := range improved {
		choose(c)
	}
	for _, f := range waiting {
		choose(&candidate{finding: f})
	}
	dir, err := o.Suite.Tool.TempDir("run")
	if err != nil {
		return nil, err
	}
	r := &run.Run{Path: dir, Manifest: run.Manifest{Kind: run.Recheck, Procs: o.Run.Procs}}
	again := capture.Capture{Suite: o.Suite, Variant: gotool.Variant{Files: o.current.Files}, Run: r, Counts: true, Progress: prefixed{o.Progress, "profiling again: "}}
	if err := again.Profile(ctx, workloads); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if fault.IsDiskFull(err) {
		return nil, err
	} else if err != nil {
		o.gaps = append(o.gaps, result.Gap{What: "the profile after the fixes", Why: "was not captured: " + err.Error(), Remedy: "apply the patch and run whet again"})
	}
	// The code is faster now, so a round needs more operations to last as long.
	for _, fresh := range r.Workloads {
		for _, w := range o.prover.Workloads {
			if sameWorkload(w, &fresh) {
				w.OpSeconds = max(fresh.OpSeconds, w.OpSeconds/2)
			}
		}
	}
	o.noteAfter(r)
	return diagnose.Run(o.current, r), nil
}

func sameWorkload(a, b *run.Workload) bool { return a.Name == b.Name && a.Package == b.Package }

// prefixed labels the steps of a part of the work, and keeps its estimate from replacing the whole's.
type prefixed struct {
	progress.Reporter
	prefix string
}

func (p prefixed) Step(format string, args ...any) { p.Reporter.Step(p.prefix+format, args...) }
func (prefixed) Left(time.Duration)                {}
