package term

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules"
)

func between(since, until time.Time) string {
	const layout = "2006-01-02 15:04:05"
	return since.Local().Format(layout) + " to " + until.Local().Format(layout+" MST")
}

func originWords(o *result.Origin) string { return o.Selector + ", " + between(o.Since, o.Until) }

// Origin introduces a pulled run.
func (p *Printer) Origin(o *result.Origin) {
	p.put(p.paint(bold, o.Selector), p.paint(plain, fmt.Sprintf(" from %s at %s", o.Store, o.URL)))
	p.Line("%s\n", between(o.Since, o.Until))
}

// Pulled says what can be done with a pulled run.
func (p *Printer) Pulled(id string, d *result.Diagnosis, c Commands) {
	p.Line("Saved as run %s.", id)
	if slices.ContainsFunc(d.Findings, func(f result.Finding) bool { return rules.Named(f.Rule) != nil && rules.Named(f.Rule).Rewrites() }) {
		p.Line("To prove fixes in this order on a local workload: `whet bench PKG --fix --rank-by %s`.", id)
		return
	}
	p.Offer(d, c)
}

// Catalog lists what a store has. Unless all is set, long lists are cut.
func (p *Printer) Catalog(c *result.Catalog, all bool) {
	p.Origin(&result.Origin{Store: c.Store, URL: c.URL, Selector: cmp.Or(c.Selector, "All profiles"), Since: c.Since, Until: c.Until})
	if len(c.Types) == 0 {
		p.Line("There are none in that range; --since widens it.")
		return
	}
	rows := [][]string{{"kind", "profile type"}}
	for _, t := range c.Types {
		rows = append(rows, []string{t.Kind, t.ID})
	}
	p.table(rows)
	p.put()
	const mostValues = 10
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		values := c.Labels[name]
		if !all && len(values) > mostValues {
			values = append(values[:mostValues:mostValues], fmt.Sprintf("and %d more, which --all shows", len(values)-mostValues))
		}
		p.item(bold, redact.Clean(name)+": ", strings.Join(values, ", "))
	}
	switch {
	case c.Selector != "":
	case len(c.Services) == 0:
		p.Line("No label names a service. `--selector '{}' --list` shows the labels that there are.")
	default:
		rows = [][]string{{"service", "by the label"}}
		for _, s := range c.Services {
			rows = append(rows, []string{s.Name, s.Label})
		}
		p.table(rows)
		p.Line("\nAdd --service NAME to pull one, and --list with it to see its labels.")
	}
}

// Pushed says what a store has taken, which is not all unless done is set.
func (p *Printer) Pushed(pushed *result.Pushed, done bool) {
	var kinds, labels []string
	for _, sent := range pushed.Profiles {
		text := totals(result.Totals{Kind: sent.Kind, Values: sent.Totals})
		if !sent.Whole {
			text += ", which is only a part of it"
		}
		p.item(bold, fmt.Sprintf("%-11s ", sent.Kind), text)
		kinds = append(kinds, sent.Kind)
	}
	for _, name := range slices.Sorted(maps.Keys(pushed.Labels)) {
		labels = append(labels, fmt.Sprintf("%s=%q", name, pushed.Labels[name]))
	}
	p.Gaps(pushed.Gaps)
	if done {
		p.Line("Pushed to %s at %s, as {%s}.", pushed.Store, pushed.URL, strings.Join(labels, ","))
	} else if len(kinds) > 0 {
		p.Line("The store has taken these. If you push again, leave %s out of --profiles.", unit.List(kinds))
	}
}

// ranking says how the fixes stand to the findings of the run that ranks them.
func (p *Printer) ranking(o *result.Optimization) {
	if o.Ranking == nil {
		return
	}
	if len(o.Ranking.Findings) == 0 {
		p.Line("Run %s has no findings to rank by.\n", o.Ranking.Run)
		return
	}
	rows, missed := [][]string{{"in run " + o.Ranking.Run, "", "", "here"}}, 0
	for _, f := range o.Ranking.Findings {
		here := map[string]string{result.Unreached: "not reached", result.Light: "runs, but is no finding here", result.Reached: "reached; no fix was tried"}[f.Reach]
		for _, verdict := range slices.Backward(verdictOrder) {
			if slices.ContainsFunc(o.Fixes, func(fix result.Fix) bool { return fix.Verdict == verdict && slices.Contains(f.Local, fix.ID) }) {
				here = "reached; fix " + string(verdict)
			}
		}
		if f.Reach != result.Reached {
			missed++
		}
		rows = append(rows, []string{unit.Percent(f.Share) + " of " + strings.Replace(f.Cost, result.OfCPU, "CPU", 1), stack.Short(f.Function), "[" + f.Rule + "]", here})
	}
	p.table(rows)
	if missed > 0 {
		them := "them"
		if missed == 1 {
			them = "it"
		}
		p.item(yellow, "", fmt.Sprintf("The local workload does not reach, or hardly reaches, %d of %s there, so it can prove no fix for %s. Add a benchmark or a load that does that work, with inputs like that run's.",
			missed, unit.Plural(len(o.Ranking.Findings), "finding"), them))
	}
	p.put()
}
