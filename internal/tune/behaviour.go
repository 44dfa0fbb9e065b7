package tune

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/experiment"
	"whet.example/whet/internal/redact"
	"whet.example/whet/internal/result"
	"whet.example/whet/internal/run"
	"whet.example/whet/internal/unit"
	"whet.example/whet/internal/workload"
)

// behaviourRuns is the most that one check takes: three of the new side, each between two of the old.
const behaviourRuns = 7

// checkProgram compares a command's exit status and output, or a service's responses.
func (t *Tuner) checkProgram(ctx context.Context, w *run.Workload, side experiment.Side) (c result.Check, err error) {
	var olds, news [][]workload.Aspect
	var difference, noisy string
	for i := range behaviourRuns {
		if i%2 == 1 {
			aspects, err := side.Suite.BehaviourIn(ctx, w, workload.Job{Variant: side.Variant, Env: side.Env})
			if err != nil {
				return c, rejection(err)
			}
			news = append(news, aspects)
			continue
		}
		aspects, err := t.Suite.BehaviourIn(ctx, w, workload.Job{})
		if err != nil {
			return c, err
		}
		if olds = append(olds, aspects); i == 0 {
			continue
		}
		if difference, noisy = differ(olds, news); difference == "" {
			break
		}
	}
	c = result.Check{Name: result.CheckProgram, Status: result.Passed, Detail: "old and new give the same exit status and output"}
	if w.Kind == run.Service {
		c.Detail = "old and new give the same " + unit.Plural(len(olds[0])/2, "response")
	}
	if difference != "" {
		return c, rejected(redact.Text(difference))
	} else if noisy != "" {
		c.Status, c.Detail = result.Partial, c.Detail+", apart from what varies between runs of the old build, as in the "+noisy
	}
	return c, nil
}

// differ returns the first difference that is not noise, and the first aspect that has noise.
func differ(olds, news [][]workload.Aspect) (difference, noisy string) {
	texts := func(runs [][]workload.Aspect, i int) (all []string) {
		for _, aspects := range runs {
			all = append(all, aspects[i].Text)
		}
		return all
	}
	for i, aspect := range slices.MinFunc(slices.Concat(olds, news), func(a, b []workload.Aspect) int { return len(a) - len(b) }) {
		before, after := texts(olds, i), texts(news, i)
		odd := slices.IndexFunc(after, func(text string) bool { return text != before[0] })
		if !allEqual(before) {
			if noisy == "" {
				noisy = aspect.Name
			}
			// With noise about, one new run that agrees shows that the others' difference is noise too.
			if slices.ContainsFunc(after, func(text string) bool { return resembles(text, before) }) {
				continue
			}
		}
		if odd >= 0 {
			was, is := fromDifference(before[0], after[odd])
			return fmt.Sprintf("the %s differs: old %q, new %q", aspect.Name, was, is), noisy
		}
	}
	return "", noisy
}

func allEqual(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return text != texts[0] })
}

var (
	words  = regexp.MustCompile(`[^\s,"'=<>&()\[\]{}]+`)
	number = regexp.MustCompile(`\d[\d.]*(?:[nµum]?s)?`)
)

// resembles reports whether a text is like some old ones in all that they have in common: their
// lines in any order, or else the words that never vary, or else their lines but for numbers.
func resembles(text string, olds []string) bool {
	sorted := func(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
	first := words.FindAllString(olds[0], -1)
	varies := make([]bool, len(first))
	for _, old := range olds[1:] {
		for i, word := range words.FindAllString(old, len(first)) {
			varies[i] = varies[i] || word != first[i]
		}
	}
	steadyWords := func(text string) string {
		i := -1
		return words.ReplaceAllStringFunc(text, func(word string) string {
			if i++; i < len(varies) && varies[i] {
				return "*"
			}
			return word
		})
	}
	for _, view := range []func(string) string{sorted, steadyWords, func(text string) string { return sorted(number.ReplaceAllString(text, "0")) }} {
		want := view(olds[0])
		if !slices.ContainsFunc(olds[1:], func(old string) bool { return view(old) != want }) {
			return view(text) == want
		}
	}
	return true
}

// fromDifference cuts two texts down to where they part.
func fromDifference(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	from := max(0, same-20)
	return shorten(a[from:], 60), shorten(b[from:], 60)
}
