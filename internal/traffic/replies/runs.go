package replies

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// Exchange is a request and its reply.
type Exchange struct {
	Request traffic.Entry
	Reply   *Reply
	// Repeated is set if an earlier request of the run was made from the same target.
	Repeated bool
	// Variant says how the request differs from the load's own, as in "without its Cookie header".
	// It is empty for the load's own.
	Variant string
}

// Likeness is what some runs of two builds of a service show.
type Likeness struct {
	Compared   int
	Variants   int    // compared besides
	Difference string // the first one
	Noise      string // the first part of a reply that was left out
	Uncompared string // the first reply that could not be compared, and why
}

// CompareRuns compares runs that were each sent the same requests in the same order, so that every
// request is judged alone, by the replies that all the runs gave to it. Each side needs one run.
func CompareRuns(old, candidate [][]Exchange) Likeness {
	// A time limit can shorten a run's load, so the variants that follow it are lined up apart.
	v := compareInOrder(only(old, false), only(candidate, false))
	variants := compareInOrder(only(old, true), only(candidate, true))
	v.Variants = variants.Compared
	v.Difference, v.Noise = cmp.Or(v.Difference, variants.Difference), cmp.Or(v.Noise, variants.Noise)
	if more := MoreErrors(old, candidate); more != "" {
		v.Difference = strings.TrimSuffix(more+"; "+v.Difference, "; ")
	}
	return v
}

// only returns the runs with just their variants, or just the load's own requests.
func only(runs [][]Exchange, variants bool) [][]Exchange {
	kept := make([][]Exchange, len(runs))
	for i, run := range runs {
		kept[i] = slices.DeleteFunc(slices.Clone(run), func(x Exchange) bool { return (x.Variant != "") != variants })
	}
	return kept
}

func compareInOrder(old, candidate [][]Exchange) (v Likeness) {
	all := slices.Concat(old, candidate)
	for i, x := range slices.MaxFunc(all, func(a, b []Exchange) int { return len(a) - len(b) }) {
		path, _, _ := strings.Cut(x.Request.URI, "?")
		name := fmt.Sprintf("request %d (%s %s)", i+1, x.Request.Method, path)
		if x.Variant != "" {
			name = fmt.Sprintf("%s %s %s", x.Request.Method, path, x.Variant)
		}
		var found Findings
		if slices.ContainsFunc(all, func(run []Exchange) bool { return len(run) <= i }) {
			found.Uncompared = map[string]int64{TimeLimit: 1}
		} else {
			found = compareRequest(x.Request, repliesTo(i, old), repliesTo(i, candidate))
		}
		if len(found.Differences) > 0 && v.Difference == "" {
			d := found.Differences[0]
			v.Difference = fmt.Sprintf("the response to %s differs in its %s: old %q, new %q", name, partName(d), d.Old, d.New)
		}
		if len(found.Noise) > 0 && v.Noise == "" {
			v.Noise = fmt.Sprintf("%s of the response to %s", partName(found.Noise[0]), name)
		}
		if len(found.Uncompared) > 0 && !x.Repeated && v.Uncompared == "" {
			v.Uncompared = fmt.Sprintf("the response to %s %s", name, Explain(firstKey(found.Uncompared)))
		}
		if len(found.Uncompared) == 0 && old[0][i].Reply.Err == nil {
			v.Compared++
		}
	}
	return v
}

func partName(d result.Difference) string {
	if d.Kind == kindValue || d.Field == fieldReply {
		return d.Field
	}
	return d.Field + " (" + d.Kind + ")"
}

func firstKey(counts map[string]int64) string { return slices.Min(slices.Collect(maps.Keys(counts))) }

func repliesTo(i int, runs [][]Exchange) (replies []*Reply) {
	for _, run := range runs {
		replies = append(replies, run[i].Reply)
	}
	return replies
}

// compareRequest returns the findings of the first run of the candidate that differs, or else of the last.
func compareRequest(request traffic.Entry, old, candidate []*Reply) Findings {
	var found, differing Findings
	for _, reply := range candidate {
		c := New(Rules{Exact: true})
		p := c.Begin(request, old[0], reply)
		for _, again := range old[1:] {
			p.Control(again, OtherProcess)
		}
		c.Add(p)
		found = c.Findings()
		switch {
		case len(found.Differences) > 0 && (len(p.varied) == 0 || reply.Status != old[0].Status || reply.Err != nil):
			return found
		case len(found.Differences) > 0:
			differing = found
		case len(p.varied) > 0 && len(found.Uncompared) == 0 && !slices.ContainsFunc(candidate, func(r *Reply) bool { return r.Status != reply.Status || r.Err != nil }):
			// With noise about, one run that agrees shows that the others' difference is noise too.
			return found
		}
	}
	if len(differing.Differences) > 0 {
		return differing
	}
	return found
}

// MoreErrors says so if the candidate failed a larger share of its requests than the old build, by
// more than chance allows. Where the old build never failed, one failure is enough. Variants do not
// count, since many are meant to fail.
func MoreErrors(old, candidate [][]Exchange) string {
	old, candidate = only(old, false), only(candidate, false)
	count := func(runs [][]Exchange) (failed, all float64) {
		for _, run := range runs {
			for i, x := range run {
				if i >= len(old[0]) || Obstacle(old[0][i].Reply, x.Reply) != "" {
					continue
				}
				all++
				if x.Reply.Failed() {
					failed++
				}
			}
		}
		return failed, all
	}
	oldFailed, oldAll := count(old)
	failed, all := count(candidate)
	if oldAll == 0 {
		return ""
	}
	expected := oldFailed / oldAll * all
	if failed <= expected+deviations*math.Sqrt(expected*(1+all/oldAll)) {
		return ""
	}
	return fmt.Sprintf("the new code failed %s of its requests, and the old code %s", unit.Percent(failed/all), unit.Percent(oldFailed/oldAll))
}
