package term

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

// tuneColumns are the metrics that a table of settings can have, in order.
var tuneColumns = [][2]string{{result.Time, "time"}, {result.CPU, "CPU"}, {result.P50, "p50"}, {result.P99, "p99"}, {result.GCShare, "GC"}, {result.Peak, "peak memory"}}

// Tuning writes every setting that was tried, and the winner. save is the words of the command that writes its files.
func (p *Printer) Tuning(t *result.Tuning, save []string) {
	if t.MaxMemoryDefault {
		p.item(dim, "memory: ", fmt.Sprintf("a peak of %s at most, by default; --max-memory sets it", unit.Bytes(float64(t.MaxMemory))))
		p.put()
	}
	p.trials(t.Trials)
	p.Gaps(t.Gaps)
	switch measured := slices.ContainsFunc(t.Trials, func(trial result.Trial) bool { return len(trial.Figures) > 0 }); {
	case t.Winner != nil:
		p.confirmed(t.Comparisons)
		p.winner(t.Winner, t.Written, save)
	case len(t.Gaps) == 0:
		p.Line("Nothing helps: keep the settings that you have.")
	case measured:
		p.Line("Nothing was shown to help; the gaps say what is still open.")
	default:
		p.Line("Nothing was measured; the gaps say why.")
	}
}

func (p *Printer) trials(trials []result.Trial) {
	var all []result.Figure
	for _, trial := range trials {
		all = append(all, trial.Figures...)
	}
	columns := slices.DeleteFunc(slices.Clone(tuneColumns), func(column [2]string) bool { return len(figuresOf(all, column[0])) == 0 })
	several := slices.ContainsFunc(all, func(f result.Figure) bool { return f.Name != all[0].Name || f.Package != all[0].Package })
	rows := [][]string{{"screened, in a few rounds"}, {"as it is"}}
	for _, column := range columns {
		rows[0], rows[1] = append(rows[0], column[1]), append(rows[1], todayCell(figuresOf(all, column[0]), several))
	}
	rows[0] = append(rows[0], "")
	for _, trial := range trials {
		row := []string{trial.Setting}
		for _, column := range columns {
			row = append(row, trialCell(figuresOf(trial.Figures, column[0]), several))
		}
		if len(trial.Figures) > 0 {
			rows = append(rows, append(row, string(trial.Outcome)))
		}
	}
	if len(all) > 0 {
		p.table(rows)
		p.item(dim, "", "Each ratio is to rounds of today's setting beside it, not to the first row.")
		p.put()
	}
	explained := slices.DeleteFunc(slices.Clone(trials), func(trial result.Trial) bool { return trial.Reason == "" })
	for _, trial := range explained {
		s := dim
		if trial.Outcome == result.Refused {
			s = red
		}
		p.item(s, fmt.Sprintf("%-12s", trial.Outcome), trial.Setting+": "+trial.Reason)
	}
	if len(explained) > 0 {
		p.put()
	}
}

func figuresOf(figures []result.Figure, metric string) []result.Figure {
	return slices.DeleteFunc(slices.Clone(figures), func(f result.Figure) bool { return f.Metric != metric })
}

// todayCell is the old side of all trials together. Of several workloads, only the highest peak or share means anything.
func todayCell(figures []result.Figure, several bool) string {
	var values []float64
	for _, f := range figures {
		values = append(values, f.Old)
	}
	switch c := (result.Comparison{Metric: figures[0].Metric}); {
	case !several:
		return c.Figure(stats.Median(values))
	case c.Metric == result.Peak, c.Metric == result.GCShare:
		return c.Figure(slices.Max(values))
	}
	return "1.00x"
}

// trialCell is one workload's figure and ratio; of several, the highest peak or share, or the geometric mean.
func trialCell(figures []result.Figure, several bool) string {
	if len(figures) == 0 {
		return "-"
	}
	most, logs := 0.0, 0.0
	for _, f := range figures {
		most, logs = max(most, f.New), logs+math.Log(f.Ratio)
	}
	switch c, ratio := (result.Comparison{Metric: figures[0].Metric}), math.Exp(logs/float64(len(figures))); {
	case c.Metric == result.Peak, c.Metric == result.GCShare:
		return c.Figure(most)
	case several:
		return fmt.Sprintf("%.2fx", ratio)
	default:
		return fmt.Sprintf("%s %.2fx", c.Figure(most), ratio)
	}
}

func (p *Printer) confirmed(comparisons []result.Comparison) {
	labels := map[string]string{result.Rate: "requests a second", result.Bytes: "allocated"}
	for _, column := range tuneColumns {
		labels[column[0]] = column[1]
	}
	rows := [][]string{{"the winner, in fresh runs", "", "old -> new", "new/old", ""}}
	last := ""
	for _, c := range comparisons {
		if labels[c.Metric] == "" || (c.Metric == result.Bytes && c.Verdict != stats.Better && c.Verdict != stats.Worse) {
			continue
		}
		name := c.Name
		if c.Package+c.Name == last {
			name = ""
		}
		rows, last = append(rows, []string{name, labels[c.Metric], c.Change(), c.Interval(), string(c.Verdict)}), c.Package+c.Name
	}
	p.table(rows)
	p.put()
}

func (p *Printer) winner(w *result.Winner, written, save []string) {
	p.put(p.paint(green, "confirmed"), " ", p.paint(bold, w.Summary))
	step := func(label string, words ...string) {
		p.put(fixMargin, p.paint(cyan, label), p.paint(bold, p.command(words)))
	}
	if len(w.Get) > 0 {
		step("upgrade:    ", append([]string{"go", "get"}, w.Get...)...)
	}
	if w.Toolchain != "" {
		step("build with: ", "GOTOOLCHAIN="+w.Toolchain)
	}
	if w.Profile != "" {
		step("build with: ", "-pgo="+w.Profile)
	}
	if len(w.Env) > 0 {
		step("run with:   ", w.Env...)
	}
	for _, c := range w.Checks {
		if c.Status == result.Passed {
			p.item(dim, fixMargin+c.Name+": ", c.Detail)
		} else {
			p.item(yellow, fmt.Sprintf("%s%s (%s): ", fixMargin, c.Name, c.Status), c.Detail)
		}
	}
	for _, caveat := range w.Caveats {
		p.item(yellow, fixMargin+"take care: ", caveat)
	}
	p.put()
	if len(w.Files) == 0 {
		p.next("use the settings above where you build and run the program.")
	}
	for _, file := range written {
		p.Line("changed %s", p.path(file))
	}
	if len(written) > 0 && len(w.Get) > 0 {
		p.Line("`go mod tidy` drops the sums of the old versions.")
	}
	if len(w.Files) > 0 && len(written) == 0 {
		var names []string
		for _, file := range slices.Sorted(maps.Keys(w.Files)) {
			names = append(names, filepath.Base(file))
		}
		p.next("`%s` saves %s.", p.command(save), unit.List(names))
	}
}
