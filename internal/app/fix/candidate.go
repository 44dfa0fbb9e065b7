package fix

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// candidate is a rewrite on its way to a verdict. It has none while it is still in the running.
type candidate struct {
	result.Fix
	finding result.Finding
	rule    *rules.Rule
	pass    int
	base    *source.Program // that the offsets of its plans refer to
	// options are its plan and that plan's variants, apart from those that have failed the proof. plan is the chosen one.
	options   []*rules.Plan
	plan      *rules.Plan
	group     *candidate      // the first of those with which it was timed as one
	workloads []*run.Workload // that execute its changed lines

	// piles are the keys of the growth that it has to stop, if it releases a resource.
	piles []string

	// again is set if a later pass is to plan it afresh. Its verdict stands if none does.
	again bool
	// earlier is the candidate of the same finding that this one has replaced, or nil.
	earlier *candidate
	// alone is set once it has failed with others. It is then timed by itself, and has its functions to itself.
	alone bool
	// failed has the fingerprints of its plans that have failed the proof.
	failed []string
	// canNarrow is set if its finding has several hot sites, and its plans are for them all.
	canNarrow bool
}

func (c *candidate) label() string { return stack.Short(c.Function) }

func (c *candidate) end(verdict result.Verdict, format string, args ...any) {
	c.Verdict, c.Reason = verdict, fmt.Sprintf(format, args...)
}

// decide gives a candidate the verdict of its checks.
func (c *candidate) decide() {
	d := proof.Decide(c.Checks)
	c.end(d.Verdict, "%s", d.Check.Detail)
	c.Advice = d.Check.Remedy
}

// setCheck adds a check, in place of any that has its name.
func (c *candidate) setCheck(check result.Check) {
	c.Checks = append(slices.DeleteFunc(c.Checks, func(old result.Check) bool { return old.Name == check.Name }), check)
}

// postpone leaves a candidate to a later pass.
func (c *candidate) postpone(why string) {
	c.end(result.Withheld, "%s, and whet did not come back to it", why)
	c.again, c.Advice = true, "run whet again, after you apply any patch that it wrote"
}

// wasTried reports whether it got as far as being timed.
func (c *candidate) wasTried() bool { return len(c.Comparisons) > 0 }

func (c *candidate) use(plan *rules.Plan) {
	c.plan, c.Summary, c.Caveat = plan, plan.Summary, plan.Caveat
	c.OtherFiles = slices.DeleteFunc(filesOf(plan), func(file string) bool { return file == c.File })
}

func filesOf(plan *rules.Plan) (files []string) {
	for _, part := range plan.Parts {
		files = append(files, part.File)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// sharesFunction reports whether two candidates edit the same function.
func (c *candidate) sharesFunction(other *candidate) bool {
	return slices.ContainsFunc(c.plan.Funcs, func(f rules.FuncName) bool { return slices.Contains(other.plan.Funcs, f) })
}

// conflicts reports whether two candidates need different passes, whichever of their variants are chosen.
func (c *candidate) conflicts(other *candidate) bool {
	if (c.alone || other.alone) && c.sharesFunction(other) {
		return true
	}
	return slices.ContainsFunc(c.options, func(plan *rules.Plan) bool { return slices.ContainsFunc(other.options, plan.Conflicts) })
}

func withVerdict(candidates []*candidate, verdict result.Verdict) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.Verdict != verdict })
}

// open returns the candidates that are still in the running.
func open(candidates []*candidate) []*candidate { return withVerdict(candidates, "") }

func without(candidates []*candidate, others ...*candidate) []*candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return slices.Contains(others, c) })
}

func shareOf(candidates []*candidate) (share float64) {
	for _, c := range candidates {
		share += c.finding.Share
	}
	return share
}

func labelOf(candidates []*candidate) string {
	if len(candidates) == 1 {
		return candidates[0].label()
	}
	return unit.Plural(len(candidates), "fix")
}

func plansOf(candidates []*candidate) (plans []*rules.Plan) {
	for _, c := range candidates {
		plans = append(plans, c.plan)
	}
	return plans
}

// apply returns a pass's base with some of its candidates made.
func apply(base *source.Program, candidates []*candidate) (*source.Program, error) {
	files, err := rules.Apply(base, plansOf(candidates))
	return base.With(files), err
}

// add lists a candidate for a finding, in place of that of an earlier pass.
func (o *Optimizer) add(f result.Finding, rule *rules.Rule, pass int) *candidate {
	c := &candidate{finding: f, rule: rule, pass: pass, base: o.current, earlier: o.candidateOf(f.ID), Fix: result.Fix{
		ID: f.ID, Rule: f.Rule, Function: f.Function, File: f.File, Line: o.originalLine(f.File, f.Line), Module: f.Module,
		Checks: []result.Check{}, Comparisons: []result.Comparison{},
	}}
	if c.earlier != nil {
		c.alone, c.failed = c.earlier.alone, c.earlier.failed
	}
	o.candidates = append(without(o.candidates, c.earlier), c)
	return c
}

func (o *Optimizer) candidateOf(id string) *candidate {
	if i := slices.IndexFunc(o.candidates, func(c *candidate) bool { return c.ID == id }); i >= 0 {
		return o.candidates[i]
	}
	return nil
}

// plan makes candidates of the findings that have not had their turn, and returns those that can be tried together.
func (o *Optimizer) plan(d *diagnose.Diagnosis, pass int) (batch []*candidate) {
	names := rules.Names{}
	for _, f := range o.Ranker.order(d.Findings) {
		hit, earlier := d.Hits[f.ID], o.candidateOf(f.ID)
		if hit == nil || !hit.Rule.Rewrites() || !o.Selection.wants(f) || earlier != nil && !earlier.again {
			continue
		}
		c := o.add(f, hit.Rule, pass)
		c.piles = d.Explains[f.ID]
		refusals := o.propose(c, hit, names)
		switch {
		case len(c.options) > 0:
		case len(c.failed) > 0:
			c.Fix = earlier.Fix
			continue
		default:
			c.end(result.Withheld, "%s", o.describe(f, refusals))
			c.Advice = f.Advice
			continue
		}
		c.use(c.options[0])
		safe := result.Check{Name: result.CheckPreconditions, Status: result.Passed, Detail: "types and data flow make the rewrite safe"}
		if c.releases() {
			safe.Detail = "the source shows a path that skips the release"
		}
		if len(refusals) > 0 {
			safe.Detail += "; left as it is: " + o.describe(f, refusals)
		}
		c.Checks = append(c.Checks, safe)
		if i := slices.IndexFunc(batch, c.conflicts); i >= 0 {
			c.postpone("it had to wait for the " + batch[i].Rule + " fix to " + batch[i].label())
			continue
		}
		batch = append(batch, c)
	}
	return batch
}

// propose gives a candidate the plans that have not yet failed the proof. If all have, it falls back on
// those for the heaviest site alone, since another site may be the one that no call could reach.
func (o *Optimizer) propose(c *candidate, hit *rules.Hit, names rules.Names) []rules.Refusal {
	planFor := hit.Plan
	if len(o.Selection.Only) > 0 {
		planFor = hit.PlanOnRequest
	}
	taken := maps.Clone(names)
	plan, refusals := planFor(taken)
	if plan == nil {
		return refusals
	}
	c.options = slices.DeleteFunc(slices.Insert(slices.Clone(plan.Variants), 0, plan), func(p *rules.Plan) bool {
		return slices.Contains(c.failed, p.Fingerprint())
	})
	c.canNarrow = hit.Heaviest() != nil
	if len(c.options) == 0 && c.canNarrow {
		return o.propose(c, hit.Heaviest(), names)
	}
	maps.Copy(names, taken)
	return refusals
}

// originalLine maps a line of the current source to the user's own file.
func (o *Optimizer) originalLine(path string, line int) int {
	original, err := o.Program.Files.Read(path)
	if current, changed := o.current.Files[path]; changed && err == nil {
		return edit.LineBefore(original, current, line)
	}
	return line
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
