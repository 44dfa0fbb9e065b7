package term

import (
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

// Characters become references, which no renderer takes for markup, a link, a mention or an issue's number.
var markdownEscapes = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "|", "&#124;", "\\", "&#92;", "`", "&#96;", "*", "&#42;", "_", "&#95;", "~", "&#126;", "$", "&#36;",
	"](", "]&#40;", "][", "]&#91;", "![", "!&#91;", "@", "@&#8203;", "#", "&#35;&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.", "\n", " ",
)

// markdown writes one line. Each argument is text, and only format is markup.
func (p *Printer) markdown(format string, texts ...string) {
	parts := strings.Split(format, "%s")
	for i, text := range texts {
		parts[i] += markdownEscapes.Replace(redact.Clean(text))
	}
	p.put(parts...)
}

func (p *Printer) markdownTable(rows [][]string) {
	for i, row := range rows {
		p.markdown(strings.Repeat("| %s ", len(row))+"|", row...)
		if i == 0 {
			p.put(strings.Repeat("| --- ", len(row)) + "|")
		}
	}
	p.put()
}

// ContrastMarkdown writes the result of compare for a pull request.
func (p *Printer) ContrastMarkdown(c *result.Contrast, all bool) {
	p.markdown("### whet: %s against %s\n", sideName(c.New), sideName(c.Old))
	if sentence := conclusion(c); sentence != "" {
		p.markdown("**%s**\n", sentence)
	}
	if c.Gate != nil {
		sentence, items := gateWords(c.Gate)
		p.markdown("%s\n", sentence)
		for _, item := range items {
			p.markdown("- %s", item)
		}
		if len(items) > 0 {
			p.put()
		}
	}
	if c.Bisection != nil {
		p.markdown("%s\n", bisectionWords(c.Bisection))
	}
	rows := contrastRows(c, all)
	rows[0] = []string{"Name", "Metric", "Old", "New", "New/old", "Verdict"}
	if len(c.Comparisons) > 0 {
		p.markdownTable(rows)
	}
	for _, note := range words.TableNotes(c) {
		p.markdown("%s\n", note)
	}
	p.moveTables(c.Moves, func(title string, rows [][]string) {
		p.markdown("#### %s\n", title)
		p.markdownTable(append([][]string{{"Change", "Old to new", "Line", "Function", "Source"}}, rows...))
	})
	for _, g := range c.Gaps {
		p.markdown("- **Gap:** %s. To go on: %s.", g.What+" "+g.Why, strings.ReplaceAll(g.Remedy, "`", `"`))
	}
}
