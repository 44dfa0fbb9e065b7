package term

import (
	"strings"

	"whet.example/whet/internal/rules"
)

// Rules lists the rules.
func (p *Printer) Rules(all []*rules.Rule) {
	rows := [][]string{{"rule", "what it finds"}}
	for _, r := range all {
		rows = append(rows, []string{r.Name, r.Message})
	}
	p.table(rows)
	p.Line("\n`whet explain RULE` teaches one.")
}

// Manual writes a rule's page.
func (p *Printer) Manual(r *rules.Rule) {
	p.put(p.paint(bold, r.Name+": "+r.Message), "\n")
	p.item(plain, "", r.Manual.Mechanism)
	if r.Manual.Gain != "" {
		p.put()
		p.item(green, "Measured: ", r.Manual.Gain)
	}
	for _, example := range [][2]string{{"Before", r.Manual.Before}, {"After", r.Manual.After}} {
		p.put("\n", p.paint(bold, example[0]), "\n")
		p.quote("    ", strings.ReplaceAll(example[1], "\t", "    "))
	}
	p.put("\n", p.paint(bold, "whet rewrites it when"))
	p.item(plain, "  ", r.Manual.RewrittenWhen)
	if len(r.Manual.WithheldWhen) > 0 {
		p.put("\n", p.paint(bold, "It leaves the code as it is when"))
	}
	for _, reason := range r.Manual.WithheldWhen {
		p.item(plain, "  - ", reason)
	}
}
