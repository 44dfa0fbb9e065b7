package words

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// Limit writes a threshold as its user gave it, as in "2.5%".
func Limit(share float64) string { return fmt.Sprintf("%.3g%%", share*100) }

// Verdict says a verdict with what it rests on.
func Verdict(c result.Comparison, paired bool) string {
	switch {
	case c.Verdict == stats.Same:
		return "same, within " + Limit(c.MinEffect)
	case c.Verdict != stats.Inconclusive && !c.HasDirection():
		return map[stats.Verdict]string{stats.Better: "lower", stats.Worse: "higher"}[c.Verdict]
	case c.Needed > 0:
		what := "samples"
		if paired {
			what = "rounds"
		}
		return fmt.Sprintf("inconclusive; about %s %s would settle it", unit.Count(float64(c.Needed)), what)
	}
	return string(c.Verdict)
}

const strayNote = "old and new are each side's median. new/old is from rounds side by side, which the machine's drift does not reach, so it can differ from their quotient."

// ratiosDifferFromColumns reports whether a reader who divides the columns would get another figure than the ratio.
func ratiosDifferFromColumns(c *result.Contrast) bool {
	return c.Paired && slices.ContainsFunc(c.Comparisons, func(row result.Comparison) bool {
		return row.IsSpeed() && row.Old > 0 && math.Abs(row.New/row.Old/row.Ratio-1) > 0.03
	})
}

// TableNotes say what a reader needs in order to understand the table's figures.
func TableNotes(c *result.Contrast) (notes []string) {
	if ratiosDifferFromColumns(c) {
		notes = append(notes, strayNote)
	}
	var byCPUTime []string
	for _, row := range c.Comparisons {
		if row.OneCore && row.IsSpeed() {
			byCPUTime = append(byCPUTime, row.Name)
		}
	}
	if len(byCPUTime) > 0 {
		notes = append(notes, "For "+unit.List(byCPUTime)+", the time is CPU time, with both sides at once on one core. "+
			"It includes the collector's work, so it can be above what go test prints.")
	}
	return notes
}

// Ratio writes a comparison's ratio with its interval. Pulled runs have no rounds that could give it one.
func Ratio(row result.Comparison, c *result.Contrast) string {
	if c.Old.Origin == nil && c.New.Origin == nil {
		return row.Interval()
	}
	ratio, _, _ := strings.Cut(row.Interval(), " [")
	return ratio
}

// WhatWithheldIs explains the verdict on a change.
const WhatWithheldIs = `"withheld" means not proved either way.`

// Outcome says what became of a fix and why, so that its verdict needs no explanation.
func Outcome(f result.Fix) string {
	switch {
	case f.Verdict == result.Accepted:
		return f.Reason
	case f.Verdict == result.Rejected:
		return withReason("whet tried a rewrite, and left it out", f.Reason)
	case len(f.Checks) == 0:
		return NotRewritten(f.Reason)
	}
	return withReason("whet has a rewrite but did not prove it, so it is left out", f.Reason)
}

// Checks returns those of the patch, and then those of each function.
func Checks(v *result.Verification) []result.Check {
	checks := slices.Clone(v.Checks)
	for _, f := range v.Functions {
		checks = append(checks, f.Checks...)
	}
	return checks
}

// Behaviour says what the verdict on behaviour rests on.
func Behaviour(v *result.Verification) string {
	leftOut := slices.ContainsFunc(Checks(v), func(c result.Check) bool {
		return c.Name != result.CheckSpeed && (c.Status == result.Partial || c.Status == result.Skipped)
	})
	switch {
	case v.Behaviour == result.BehaviourChanged:
		return "the old code and the new differ"
	case v.Behaviour == result.BehaviourUnknown:
		return "no difference was shown, but not all of the change was compared"
	case leftOut:
		return "no check found a difference, but those marked partial or skipped left something out"
	}
	return "no check found a difference"
}

// Speed is the verdict on speed, with what would settle it.
func Speed(v *result.Verification) string {
	speed := string(v.Speed)
	if len(v.Comparisons) == 0 {
		speed += ": the change was not timed"
	} else if v.RoundsNeeded > 0 {
		speed += ": about " + unit.Plural(v.RoundsNeeded, "round") + " would settle it"
	}
	return speed
}

// Standings counts the findings by how they compare with the baseline, as in "1 new, 3 accepted".
func Standings(d *result.Diagnosis) string {
	counts := map[result.Standing]int{}
	for _, f := range d.Findings {
		counts[f.Standing]++
	}
	parts := []string{fmt.Sprintf("%d new", counts[result.New])}
	for _, s := range []result.Standing{result.Grown, result.Borderline, result.Known} {
		if counts[s] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[s], s))
		}
	}
	if gone := len(d.Baseline.Gone); gone > 0 {
		parts = append(parts, fmt.Sprintf("%d no longer found", gone))
	}
	if gaps := len(d.Baseline.Gaps); gaps > 0 {
		parts = append(parts, "and "+unit.Plural(gaps, "gap")+" that the baseline accepts")
	}
	return strings.Join(parts, ", ")
}

// Gate is the gate's outcome, in a sentence.
func Gate(d *result.Diagnosis) string {
	terms := " (--fail-on " + strings.Join(d.Gate.FailOn, ",") + ")."
	var causes []string
	if n := len(d.Gate.Failures) - len(d.Gate.Missing); n > 0 {
		causes = append(causes, unit.Plural(n, "finding"))
	}
	if n := len(d.Gate.Missing); n > 0 {
		causes = append(causes, unit.Plural(n, "gap")+" in the evidence")
	}
	switch {
	case len(causes) > 0:
		return "The gate failed on " + unit.List(causes) + terms
	case d.Changed != nil && len(d.Changed.Packages) == 0:
		return "The gate had nothing to judge: the change touches no workload" + terms
	}
	return "The gate passed" + terms
}
