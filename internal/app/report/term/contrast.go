package term

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/stats"
)

func sideName(s result.Side) string {
	if s.Commit != "" && !strings.HasPrefix(s.Commit, s.Name) {
		return fmt.Sprintf("%s (%.10s)", s.Name, s.Commit)
	}
	if s.Origin != nil {
		return originWords(s.Origin)
	}
	return s.Name
}

// contrastRows is the table. A workload's first metric is always in it, and the others if they changed or may have.
func contrastRows(c *result.Contrast, all bool) [][]string {
	rows := [][]string{{"", "", "old", "new", "new/old", ""}}
	several := slices.ContainsFunc(c.Comparisons, func(other result.Comparison) bool { return other.Package != c.Comparisons[0].Package })
	for i, row := range c.Comparisons {
		name := ""
		if i == 0 || row.Name != c.Comparisons[i-1].Name || row.Package != c.Comparisons[i-1].Package {
			name = row.Name
			if several {
				name = row.Package[strings.LastIndexByte(row.Package, '/')+1:] + "." + name
			}
		} else if row.Verdict == stats.Same && !all {
			continue
		}
		rows = append(rows, []string{name, row.Metric, row.Figure(row.Old), row.Figure(row.New), words.Ratio(row, c), words.Verdict(row, c.Paired)})
	}
	return rows
}

// conclusion is what can be quoted.
func conclusion(c *result.Contrast) string {
	speeds := slices.DeleteFunc(slices.Clone(c.Comparisons), func(row result.Comparison) bool { return !row.IsSpeed() })
	speeds = slices.CompactFunc(speeds, func(a, b result.Comparison) bool { return a.Name == b.Name && a.Package == b.Package })
	var missing string
	if len(c.Broken) > 0 {
		missing += " Failed on the new side only: " + unit.List(c.Broken) + "."
	}
	if len(c.Unmeasured) > 0 {
		missing += " Not measured: " + unit.List(firstFew(c.Unmeasured, 5)) + "."
	}
	if c.Old.Origin != nil || c.New.Origin != nil {
		return shareWords(c.Moves)
	}
	return strings.TrimSpace(speedWords(speeds) + missing)
}

// shareWords names the largest rise and the largest fall in the first profile that has any. Either may only mirror the other.
func shareWords(moves []result.Move) string {
	if len(moves) == 0 {
		return "No function's share moved by 2 points or more, beyond what sampling explains."
	}
	var parts []string
	for _, rose := range []bool{true, false} {
		if i := slices.IndexFunc(moves, func(m result.Move) bool { return m.Name == moves[0].Name && (m.New > m.Old) == rose }); i >= 0 {
			m := moves[i]
			verb := "fell"
			if rose {
				verb = "rose"
			}
			parts = append(parts, fmt.Sprintf("%s %s from %s to %s", stack.Short(m.Function), verb, unit.Percent(m.Old), unit.Percent(m.New)))
		}
	}
	return "In the " + moves[0].Name + ", " + strings.Join(parts, ", and ") + "."
}

func speedWords(speeds []result.Comparison) string {
	if len(speeds) == 0 {
		return ""
	}
	counts := map[stats.Verdict]int{}
	for _, row := range speeds {
		counts[row.Verdict]++
	}
	weight := func(row result.Comparison) float64 {
		return map[stats.Verdict]float64{stats.Worse: 200, stats.Better: 100}[row.Verdict] + math.Abs(math.Log(max(row.Ratio, 1e-9)))
	}
	top := slices.MaxFunc(speeds, func(a, b result.Comparison) int { return cmp.Compare(weight(a), weight(b)) })
	sentence := "No change in speed is shown"
	switch in := (stats.Interval{Ratio: top.Ratio, Low: top.Low, High: top.High}); {
	case top.FromZero:
		sentence = fmt.Sprintf("%s went from 0 to %s", top.Name, top.Figure(top.New))
	case top.Verdict == stats.Worse:
		sentence = fmt.Sprintf("%s is %.2fx slower [%.2f, %.2f]", top.Name, in.Ratio, in.Low, in.High)
	case top.Verdict == stats.Better:
		in = in.Inverse()
		sentence = fmt.Sprintf("%s is %.2fx faster [%.2f, %.2f]", top.Name, in.Ratio, in.Low, in.High)
	case counts[stats.Same] == len(speeds):
		return "The speed is the same: a change of " + words.Limit(top.MinEffect) + " is ruled out."
	case len(speeds) == 1:
		sentence += ", and none is ruled out"
	}
	if len(speeds) > 1 {
		var parts []string
		for _, v := range []stats.Verdict{stats.Worse, stats.Better, stats.Same, stats.Inconclusive} {
			if counts[v] > 0 {
				parts = append(parts, fmt.Sprint(counts[v], " ", cmp.Or(map[stats.Verdict]string{stats.Worse: "slower", stats.Better: "faster"}[v], string(v))))
			}
		}
		sentence += fmt.Sprintf("; of %d in all, %s", len(speeds), unit.List(parts))
	}
	return sentence + "."
}

// moveRow is a move's change, its place and its source.
func (p *Printer) moveRow(m result.Move) []string {
	c := result.Comparison{Metric: m.Metric}
	sign := "-"
	if m.New > m.Old {
		sign = "+"
	}
	change := sign + c.Figure(math.Abs(m.New-m.Old))
	place := fmt.Sprintf("%s:%d", p.path(m.File), m.Line)
	if m.New == 0 {
		place += " (old)"
	}
	const most = 60
	code := []rune(m.Source)
	if len(code) > most {
		code = append(code[:most-3], []rune("...")...)
	}
	return []string{change, c.Figure(m.Old) + " -> " + c.Figure(m.New), place, stack.Short(m.Function), string(code)}
}

// moveTables calls table for the moves of each workload and metric.
func (p *Printer) moveTables(moves []result.Move, table func(title string, rows [][]string)) {
	for len(moves) > 0 {
		first, rows := moves[0], [][]string(nil)
		for ; len(moves) > 0 && moves[0].Name == first.Name && moves[0].Package == first.Package && moves[0].Metric == first.Metric; moves = moves[1:] {
			rows = append(rows, p.moveRow(moves[0]))
		}
		table(fmt.Sprintf("Where %s moved in %s", first.Metric, first.Name), rows)
	}
}

func bisectionWords(b *result.Bisection) string {
	what := strings.TrimSpace(fmt.Sprintf("%.10s %s", b.Commit, b.Subject))
	switch {
	case what == "":
		var ids []string
		for _, id := range b.Suspects[:min(len(b.Suspects), 8)] {
			ids = append(ids, fmt.Sprintf("%.10s", id))
		}
		return fmt.Sprintf("The regression of %s in %s is among %s that could not be told apart: %s.", b.Metric, b.Name, unit.Plural(len(b.Suspects), "commit"), strings.Join(ids, ", "))
	case b.Confirmed:
		return fmt.Sprintf("The regression of %s in %s comes from %s: against its parent, %s.", b.Metric, b.Name, what, b.Alone.Interval())
	case b.Alone != nil:
		return fmt.Sprintf("The search for the regression in %s ends at %s, but against its parent that is %s: the cause may be spread over several commits.", b.Name, what, b.Alone.Interval())
	}
	return fmt.Sprintf("The search for the regression in %s ends at %s, which could not be timed against its parent.", b.Name, what)
}

// firstFew ends a long list with the number of the rest.
func firstFew(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], unit.Count(float64(len(items)-most))+" more")
}

func gateWords(g *result.Gate) (string, []string) {
	const most = 20
	limit := words.Limit(g.Limit)
	switch {
	case len(g.Failures) > 0:
		return "The gate of " + limit + " failed:", g.Failures
	case !g.Passed:
		return "The gate of " + limit + " could not decide:", firstFew(g.Blocking, most)
	case len(g.Undecided) > 0:
		return "The gate of " + limit + " passed, but a larger regression is not ruled out in:", firstFew(g.Undecided, most)
	}
	return "The gate of " + limit + " passed.", nil
}

// Contrast writes the result of compare.
func (p *Printer) Contrast(c *result.Contrast, all bool) {
	between := "   "
	if c.Old.Origin != nil || c.New.Origin != nil {
		between = "\n"
	}
	p.put(p.paint(dim, "old: "), p.paint(bold, sideName(c.Old)), between, p.paint(dim, "new: "), p.paint(bold, sideName(c.New)))
	p.put()
	if len(c.Comparisons) > 0 {
		p.table(contrastRows(c, all))
	}
	for _, note := range words.TableNotes(c) {
		p.item(dim, "", note)
	}
	p.put()
	p.moveTables(c.Moves, func(title string, rows [][]string) {
		p.put(p.paint(bold, title))
		p.table(append([][]string{{"change", "old -> new", "line", "", ""}}, rows...))
		p.put()
	})
	p.Gaps(c.Gaps)
	if sentence := conclusion(c); sentence != "" {
		p.item(plain, "", sentence)
	}
	if c.Bisection != nil {
		p.item(plain, "", bisectionWords(c.Bisection))
	}
	if c.Gate != nil {
		sentence, items := gateWords(c.Gate)
		colour := yellow
		if c.Gate.Passed {
			colour = green
		} else if len(c.Gate.Failures) > 0 {
			colour = red
		}
		p.put(p.paint(colour, sentence))
		p.quote("  ", strings.Join(items, "\n"))
	}
	p.afterContrast(c)
}
