package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
	"whet.example/whet/internal/traffic/replies"
)

// programRuns is how often the new program must differ, with the old one steady, for that to count.
const programRuns = 4

// MostProgramRuns is how often CompareProgram can start a program.
const MostProgramRuns = 2*programRuns + 1

// programs compares whole commands by their exit status and output, services by their responses, and both by
// the files that they write.
func (t *trial) programs(ctx context.Context) error {
	for _, w := range t.Workloads {
		if w.Kind == "" {
			continue
		}
		t.Progress.Step("%s: old against new %s", t.label, w.Name)
		c, err := t.compareProgram(ctx, w)
		if err != nil {
			return err
		}
		t.add(c)
		// A driver may check nothing, so a line is not compared just because it ran under one.
		if workload.IsDriven(w) {
			for _, f := range t.calls {
				for i := range f.Missed {
					f.Missed[i].ByProgram = false
				}
			}
		}
	}
	return nil
}

func (t *trial) compareProgram(ctx context.Context, w *run.Workload) (result.Check, error) {
	last := change.Old
	observe := func(side int, version *source.Program) Observer {
		return func() ([]workload.Aspect, error) {
			last = side
			return t.Suite.Of(version.Graph).Behaviour(ctx, w, workload.Job{Variant: gotool.Variant{Files: version.Files}})
		}
	}
	old, changed := observe(change.Old, t.old), observe(change.New, t.new)
	if t.releases {
		old, changed = untilOldStops(old, changed)
	}
	c, err := CompareProgram(w, old, changed)
	failure, failed := errors.AsType[*workload.Failure](err)
	switch _, broken := errors.AsType[*gotool.BuildError](err); {
	case !failed && !broken:
		return c, err
	case last == change.Old || (failed && failure.AtLimit): // which is no sign against the change
		c = result.NewCheck(result.CheckProgram, result.Unknown, "on the %s code, %v", []string{"old", "new"}[last], err)
		if failed {
			c.Remedy = failure.Remedy
		}
		return c, nil
	}
	return result.NewCheck(result.CheckProgram, result.Failed, "on the new code, %v", err), nil
}

// Observer runs one side of a program once.
type Observer func() ([]workload.Aspect, error)

// CompareProgram holds the new side to what the old side steadily does. It stops at an observer's first error.
func CompareProgram(w *run.Workload, old, changed Observer) (result.Check, error) {
	var runs [2][][]workload.Aspect
	var v replies.Likeness
	var files filesLikeness
	// The old runs stand on both sides of the new, so that a reading of the clock shows as noise.
	for sides := []int{change.Old, change.New, change.Old}; len(runs[change.New]) < programRuns; sides = sides[len(sides)-2:] {
		for _, side := range sides {
			aspects, err := []Observer{old, changed}[side]()
			if err != nil {
				return result.Check{}, err
			}
			runs[side] = append(runs[side], aspects)
		}
		if w.Kind == run.Service {
			v = replies.CompareRuns(workload.Exchanges(runs[change.Old]), workload.Exchanges(runs[change.New]))
		} else {
			v = compareOutput(runs)
		}
		files = compareWritten(writtenBy(runs[change.Old]), writtenBy(runs[change.New]))
		if v.Difference == "" && files.difference == "" {
			break
		}
	}
	c := judgeProgram(w, v, files)
	c.Detail = redact.Text(c.Detail)
	return c, nil
}

func judgeProgram(w *run.Workload, v replies.Likeness, files filesLikeness) result.Check {
	unknown := func(why, remedy string) result.Check {
		return result.Check{Name: result.CheckProgram, Status: result.Unknown, Detail: why, Remedy: remedy}
	}
	switch {
	case v.Difference != "" || files.difference != "":
		return result.NewCheck(result.CheckProgram, result.Failed, "%s", cmp.Or(v.Difference, files.difference))
	case v.Uncompared != "":
		return unknown(v.Uncompared, "raise --timeout if the request is slow, or capture a run whose load leaves it out")
	case files.doubt != "":
		return unknown(files.doubt, "if another process did that, stop it and try again; if the program did, undo that between runs with --reset CMD")
	case v.Compared == 0 && !workload.IsDriven(w):
		return result.NewCheck(result.CheckProgram, result.Skipped, "the old code gave nothing to compare")
	}
	c := result.NewCheck(result.CheckProgram, result.Passed, "old and new give the same exit status and output")
	if workload.IsDriven(w) {
		c.Status, c.Detail = result.Partial, "whet sees none of the replies, but old and new both pass the driver"
	} else if w.Kind == run.Service {
		c.Detail = "old and new give the same " + unit.Plural(v.Compared, "response")
	}
	if v.Variants > 0 {
		c.Detail += ", also to " + unit.Plural(v.Variants, "variant") + " of the requests"
	}
	if files.compared > 0 {
		c.Detail += ", and write the same " + unit.Plural(files.compared, "file")
	}
	if noise := cmp.Or(v.Noise, files.noise); noise != "" {
		c.Status = result.Partial
		c.Detail += ", apart from what varies between runs of the old code, as in the " + noise
	}
	if len(files.leftOut) > 0 {
		c.Status = result.Partial
		c.Detail += "; not compared: " + files.listLeftOut()
	}
	return c
}

// compareOutput compares the runs of a command.
func compareOutput(runs [2][][]workload.Aspect) (v replies.Likeness) {
	shortest := slices.MinFunc(slices.Concat(runs[:]...), func(a, b []workload.Aspect) int { return len(a) - len(b) })
	for i, aspect := range shortest {
		if aspect.Files != nil {
			continue
		}
		var texts [2][]string
		for side := range runs {
			for _, aspects := range runs[side] {
				texts[side] = append(texts[side], aspects[i].Text)
			}
		}
		was, is, noisy := contrast(texts[change.Old], texts[change.New])
		if v.Compared++; noisy && v.Noise == "" {
			v.Noise = aspect.Name
		}
		if was != is && v.Difference == "" {
			v.Difference = "the " + aspect.Name + " differs: " + quoteDifference(was, is)
		}
	}
	return v
}

// quoteDifference shows where two texts part. It masks them first, since half a secret is not recognised.
func quoteDifference(was, is string) string {
	was, is = redact.Output(was), redact.Output(is)
	if was == is {
		return "in a secret, which is not shown"
	}
	was, is = unit.AroundDifference(was, is)
	return fmt.Sprintf("old %q, new %q", was, is)
}

var (
	// timeTaken is a duration, or a figure under a name that says that it is one.
	timeTaken = regexp.MustCompile(`\b\d[\d.]*[nµum]?s\b|(?i:took|elapsed|duration|latency)\w*["=: ]+\d[\d.]*(?:[nµum]?s\b)?`)
	word      = regexp.MustCompile(`[^\s,"'=<>&()\[\]{}]+|(?s:.)`)
	digits    = regexp.MustCompile(`\d[\d.]*(?:[nµum]?s)?`)
)

// views are ways to cut a text into parts, from the strictest on. Sorted lines come before words,
// or else a mere change of order would pass for words that vary.
var views = []struct {
	cut     func(string) []string
	mayVary bool // parts that differ are left out, where otherwise the view does not fit
}{
	{func(text string) []string { return slices.Sorted(strings.Lines(text)) }, false},
	{func(text string) []string { return word.FindAllString(text, -1) }, true},
	{func(text string) []string { return slices.Sorted(strings.Lines(digits.ReplaceAllString(text, "0"))) }, false},
}

// contrast compares old texts with new ones, in the strictest view in which the old ones agree.
// was and is are equal if nothing differs, and both empty with noise if the old ones agree in no view.
func contrast(old, changed []string) (was, is string, noisy bool) {
	if !slices.ContainsFunc(old, func(text string) bool { return text != old[0] }) {
		differing := slices.IndexFunc(changed, func(text string) bool { return text != old[0] })
		return old[0], changed[max(differing, 0)], false
	}
	// Once some of the times taken vary, one that is steady in the old code may still be shorter in the new.
	times := timeTaken.FindAllString(old[0], -1)
	if slices.ContainsFunc(old[1:], func(text string) bool { return !slices.Equal(timeTaken.FindAllString(text, -1), times) }) {
		old, changed = withoutTimes(old), withoutTimes(changed)
	}
	for _, view := range views {
		first := view.cut(old[0])
		varies, steady := make([]bool, len(first)), true
		for _, text := range old[1:] {
			parts := view.cut(text)
			steady = steady && len(parts) == len(first) && (view.mayVary || slices.Equal(parts, first))
			for i := 0; steady && i < len(parts); i++ {
				varies[i] = varies[i] || parts[i] != first[i]
			}
		}
		if !steady {
			continue
		}
		masked := func(text string) string {
			parts := view.cut(text)
			for i := range min(len(parts), len(varies)) {
				if varies[i] {
					parts[i] = "*"
				}
			}
			return strings.Join(parts, "")
		}
		// With noise about, one new run that agrees shows that the others' difference is noise too.
		for _, text := range changed {
			if was, is = masked(old[0]), masked(text); was == is {
				break
			}
		}
		return was, is, true
	}
	return "", "", true
}

func withoutTimes(texts []string) []string {
	masked := make([]string, len(texts))
	for i, text := range texts {
		masked[i] = timeTaken.ReplaceAllStringFunc(text, func(taken string) string { return digits.ReplaceAllString(taken, "0s") })
	}
	return masked
}
