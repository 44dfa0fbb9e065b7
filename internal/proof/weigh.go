package proof

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/harness"
)

// verdict is what the runs of a duel show.
type verdict struct {
	agreeing    int // inputs that reached the change, and whose ending and results were compared
	noisy       int
	differing   []int // in order
	explanation map[int]string
}

// plainest explains the difference on the shortest input. A wrong result shows again in the next
// call's look at it, so such a difference comes last.
func (v verdict) plainest(old outcomes) string {
	echo := func(i int) int { return strings.Count(v.explanation[i], harness.Earlier) }
	return v.explanation[slices.MinFunc(v.differing, func(a, b int) int {
		return cmp.Or(echo(a)-echo(b), len(old[a].Input)-len(old[b].Input))
	})]
}

// steady returns the part of an input's outcome that all runs agree on, or false.
func steady(runs []outcomes, input, part int) (harness.Part, bool) {
	var first harness.Part
	for i, run := range runs {
		o := run[input]
		if part >= len(o.Parts) || (i > 0 && o.Parts[part].Sum != first.Sum) {
			return first, false
		}
		first = o.Parts[part]
	}
	return first, true
}

func weigh(runs [2][]outcomes) verdict {
	v := verdict{explanation: map[int]string{}}
	order := slices.Sorted(maps.Keys(runs[oldSide][0]))
	for _, i := range order {
		for part := range runs[oldSide][0][i].Parts {
			if _, ok := steady(runs[oldSide], i, part); !ok {
				v.noisy++
				break
			}
		}
	}
	for _, i := range order {
		before := runs[oldSide][0][i]
		if slices.ContainsFunc(runs[oldSide], func(run outcomes) bool { return len(run[i].Parts) == 0 }) {
			continue
		}
		if !slices.ContainsFunc(runs[newSide], func(run outcomes) bool { return len(run[i].Parts) > 0 }) {
			v.differing = append(v.differing, i)
			v.explanation[i] = fmt.Sprintf("on (%s), the old code ends and the new code hangs or crashes the process", shorten(before.Input, 200))
			break // the process may have made no later call
		}
		if difference, compared := differ(runs, i, v.noisy > 0); difference != "" {
			v.differing, v.explanation[i] = append(v.differing, i), fmt.Sprintf("on (%s), %s", shorten(before.Input, 200), difference)
		} else if compared && runs[newSide][0][i].Reached {
			v.agreeing++
		}
	}
	return v
}

// differ describes the first part of an input's outcome that differs. Where the old code is
// noisy, the new must differ steadily; where it is not, any run that differs counts.
func differ(runs [2][]outcomes, input int, noisy bool) (difference string, compared bool) {
	const endingAndResults = 2
	compared = true
	for part := range runs[oldSide][0][input].Parts {
		before, ok := steady(runs[oldSide], input, part)
		if _, newSteady := steady(runs[newSide], input, part); !ok || (noisy && !newSteady) {
			compared = compared && part >= endingAndResults
			continue
		}
		for _, run := range runs[newSide] {
			if after := run[input].Parts; part < len(after) && after[part].Sum != before.Sum {
				was, is := aroundDifference(before.Text, after[part].Text)
				return fmt.Sprintf("the %s differ: old %s, new %s", before.Name, was, is), compared
			}
		}
	}
	return "", compared
}

// aroundDifference cuts two texts down to where they part.
func aroundDifference(a, b string) (string, string) {
	const lead, width = 50, 140
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(s string) string {
		if same > lead {
			s = "..." + strings.ToValidUTF8(s[same-lead:], "")
		}
		if s == "" {
			return "nothing"
		}
		return shorten(s, width)
	}
	return cut(a), cut(b)
}
