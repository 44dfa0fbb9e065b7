package ci

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// These keep a summary short enough for a comment on a pull request.
const (
	mostRows    = 25
	longestCell = 240
)

type page struct{ strings.Builder }

// line writes one. Each argument is text, and only format is markup.
func (p *page) line(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = term.Markdown(Text(text))
	}
	fmt.Fprintf(&p.Builder, format+"\n", escaped...)
}

// table writes nothing if there is no row.
func (p *page) table(title string, folded bool, heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if folded {
		p.line("<details><summary>%s (%s)</summary>\n", title, unit.Count(float64(len(rows))))
		defer p.line("</details>\n")
	} else {
		p.line("#### %s\n", title)
	}
	for i, row := range slices.Concat([][]string{heading}, rows[:min(len(rows), mostRows)]) {
		for j, cell := range row {
			row[j] = clip(cell, longestCell)
		}
		p.line(strings.Repeat("| %s ", len(row))+"|", row...)
		if i == 0 {
			p.line(strings.Repeat("| --- ", len(row)) + "|")
		}
	}
	p.line("")
	if len(rows) > mostRows {
		p.line("And %s more, which `--json` lists.\n", unit.Count(float64(len(rows)-mostRows)))
	}
}

func (p *page) problems(all []Problem, level Level, format string) {
	const most = 10
	all = slices.DeleteFunc(all, func(problem Problem) bool { return problem.Level != level })
	for _, problem := range all[:min(len(all), most)] {
		p.line(format, strings.ReplaceAll(clip(problem.Text, 2*longestCell), "`", `"`))
	}
	if len(all) > most {
		p.line("- And %s.", unit.Plural(len(all)-most, "more gap"))
	}
	if len(all) > 0 {
		p.line("")
	}
}

// clip masks before it cuts, so that no part of a secret is left.
func clip(text string, most int) string {
	if letters := []rune(Text(text)); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}

// Markdown writes a summary, for a job's page or a pull request.
func (r *Report) Markdown(to io.Writer) error {
	var p page
	if r.Run != nil {
		p.line("### whet %s %s\n", r.Run.Kind, strings.Join(r.Run.Patterns[:min(len(r.Run.Patterns), 5)], " "))
	} else {
		p.line("### whet\n")
	}
	if r.Error == nil {
		r.answer(&p)
	}
	p.problems(r.Problems(), Error, "- **%s**")
	if r.Diagnosis != nil {
		r.tables(&p)
	}
	p.problems(r.Problems(), Warning, "- %s")
	_, err := io.WriteString(to, p.String())
	return err
}

func (r *Report) answer(p *page) {
	if r.Gate != nil {
		p.line("**%s**\n", words.Gate(r.Diagnosis))
	}
	if c := r.Changed; c != nil {
		p.line("The change since %s touches %s.\n", c.Ref, unit.Plural(len(c.Packages), "package"))
		if len(c.Packages) == 0 {
			return
		}
	}
	text := unit.Plural(len(r.Findings), "finding")
	if r.Baseline != nil {
		text += ": " + words.Standings(r.Diagnosis)
	}
	if len(r.Silenced) > 0 {
		text += fmt.Sprintf("; %d more silenced", len(r.Silenced))
	}
	p.line("%s.\n", text)
}

func (r *Report) tables(p *page) {
	var open, accepted, silenced, fixes, benchmarks [][]string
	for _, n := range r.Notes() {
		where := stack.Short(n.Function)
		if n.Place.Path != "" {
			from := ""
			if n.Elsewhere {
				from = "from "
			}
			where += fmt.Sprintf(" (%s%s:%d)", from, n.Place.Path, n.Place.Line)
		} else if n.File != "" {
			where += fmt.Sprintf(" (%s:%d)", filepath.Base(n.File), n.Line)
		}
		rule := n.Rule
		if n.Likely {
			rule = "likely " + rule
		}
		switch row := []string{words.Share(n.Finding), where, rule}; {
		case n.Silence != nil:
			silenced = append(silenced, append(row, n.Silence.Reason))
		case n.Answered():
			accepted = append(accepted, row)
		default:
			open = append(open, slices.Concat([]string{n.state()}, row, []string{n.Message, strings.ReplaceAll(n.Advice, "`", `"`)}))
		}
	}
	if r.Optimization != nil {
		for _, f := range r.Fixes {
			fixes = append(fixes, []string{string(f.Verdict), stack.Short(f.Function), f.Rule, f.Reason})
		}
	}
	for _, b := range r.Benchmarks {
		benchmarks = append(benchmarks, []string{b.Name, b.Package, unit.Seconds(b.Metrics[result.Time]), "", ""})
		if bytes, ok := b.Metrics[result.Bytes]; ok {
			copy(benchmarks[len(benchmarks)-1][3:], []string{unit.Bytes(bytes), unit.Count(b.Metrics[result.Allocs])})
		}
	}
	p.table("Findings", false, []string{"State", "Cost", "Where", "Rule", "Cause", "Fix"}, open)
	p.table("Fixes", false, []string{"Verdict", "Function", "Rule", "Reason"}, fixes)
	p.table("Accepted by the baseline", true, []string{"Cost", "Where", "Rule"}, accepted)
	p.table("Silenced in the source", true, []string{"Cost", "Where", "Rule", "Reason"}, silenced)
	p.table("Benchmarks", true, []string{"Name", "Package", "Time/op", "Bytes/op", "Allocations/op"}, benchmarks)
}

func (n *Note) state() string {
	var words []string
	if n.Fails {
		words = append(words, "fails")
	}
	if n.Standing != "" {
		words = append(words, string(n.Standing))
	}
	if n.Proved() {
		words = append(words, "fix proved")
	} else if n.Fixable && n.Fix == nil {
		words = append(words, "fixable")
	}
	return strings.Join(words, ", ")
}
