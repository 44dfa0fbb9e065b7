package term

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/diagnose/walltime"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/optlog"
)

// View writes a table, listings, neighbours or machine code. With all, a listing has the compiler's
// decisions on every line, and not only on those with a cost.
func (p *Printer) View(v *result.View, all bool) {
	if v.Profile != nil {
		p.scope(v.Profile)
	}
	p.rows(v)
	for _, l := range v.Listings {
		p.listing(v.Profile, l, all)
	}
	for _, n := range v.Neighbours {
		p.neighbours(v.Profile, n)
	}
	for _, d := range v.Disassembled {
		p.disassembly(v.Profile, d)
	}
	if v.Hidden > 0 {
		p.put(p.paint(dim, unit.Count(float64(v.Hidden))+" more not shown; -n 0 shows all."))
	}
	if v.Export != nil {
		p.Export(v.Export)
	}
	p.Gaps(v.Gaps)
}

// Export says what was written.
func (p *Printer) Export(e *result.Export) {
	p.Line("wrote %s (%s, %s)", p.path(e.Path), e.Format, unit.Bytes(float64(e.Bytes)))
	if e.Reduced != "" {
		p.item(dim, "to keep it small: ", e.Reduced+". --from and --to give a part in full.")
	}
}

// Page says where a report was written.
func (p *Printer) Page(e *result.Export) {
	p.Line("wrote %s (%s)", p.path(e.Path), unit.Bytes(float64(e.Bytes)))
	if e.Reduced != "" {
		p.item(dim, "", "Some detail was left out to keep it small; the end of its summary says what.")
	}
}

// name keeps a name from a profile on one line.
func name(text string) string { return strings.NewReplacer("\n", `\n`, "\t", " ").Replace(text) }

// symbol leaves out long type arguments, which can hold whole struct shapes.
func symbol(text string) string {
	if short := stack.Elided(text); len(text)-len(short) > 40 {
		text = short
	}
	return name(text)
}

func (p *Printer) scope(s *result.Scope) {
	line := unit.Quantity(s.Total, s.Unit) + " of " + s.Type
	if s.Kind != s.Type {
		line += " (" + s.Kind + ")"
	}
	if s.Duration > 0 {
		line += " in " + unit.Seconds(float64(s.Duration)/1e9)
	}
	if s.Base != nil {
		line += ", against " + unit.Quantity(*s.Base, s.Unit) + " in the base"
	}
	if s.Kept != s.Total {
		line += fmt.Sprintf("; the filters keep %s (%s)", unit.Quantity(s.Kept, s.Unit), unit.Percent(float64(s.Kept)/float64(max(s.Total, 1))))
	}
	p.put(p.paint(bold, name(line)), p.paint(plain, "   "+name(fileList(s.Files))))
	if len(s.Files) > 1 && s.Kind != run.CPU && s.Kind != walltime.Kind && !slices.Contains(schedule.WaitKinds, s.Kind) && !strings.HasPrefix(s.Files[0], "run ") {
		p.put(p.paint(yellow, "These are added together. If they are snapshots of one process, name only the last, or use --base."))
	}
	var more []string
	if others := slices.DeleteFunc(slices.Concat(s.Types, s.Others), func(t string) bool { return t == s.Type || t == "samples" }); len(others) > 0 {
		more = append(more, "--type "+strings.Join(others, ", "))
	}
	if len(s.Labels) > 0 {
		more = append(more, "--group "+strings.Join(s.Labels[:min(len(s.Labels), 10)], ", "))
	}
	if len(more) > 0 {
		p.put(p.paint(dim, name("also: "+strings.Join(more, "   "))))
	}
	p.put()
}

// amount writes a value in a column. In a difference, a rise has a sign too.
func amount(s *result.Scope, value int64) string {
	text := unit.Quantity(value, s.Unit)
	if value == 0 {
		text = "."
	} else if s.Base != nil && value > 0 {
		text = "+" + text
	}
	return fmt.Sprintf("%11s", text)
}

func percent(share float64) string { return fmt.Sprintf(" %6.2f%%", 100*share) }

func (p *Printer) rows(v *result.View) {
	totals := map[string]int64{}
	for _, g := range v.Groups {
		totals[g.Value] = g.Total
	}
	for i, row := range v.Rows {
		if i == 0 || row.Group != v.Rows[i-1].Group {
			if i > 0 {
				p.put()
			}
			if total := totals[row.Group]; v.Groups != nil {
				p.put(p.paint(cyan, name(row.Group)), p.paint(plain, fmt.Sprintf("   %s (%s)", unit.Quantity(total, v.Profile.Unit), unit.Percent(v.Profile.Share(total)))))
			}
			p.put(p.paint(dim, fmt.Sprintf("%11s%8s%11s", "flat", "", "cum")))
		}
		label := cmp.Or(symbol(row.Function), row.Package, row.Module)
		if row.Line > 0 {
			label += fmt.Sprintf("  %s:%d", p.path(row.File), row.Line)
		} else if row.File != "" {
			label = strings.TrimSpace(label + "  " + p.path(row.File))
		}
		s := v.Profile
		p.put(amount(s, row.Flat), p.paint(dim, percent(s.Share(row.Flat))), amount(s, row.Cum), p.paint(dim, percent(s.Share(row.Cum))), "   ", p.paint(plain, name(label)))
	}
}

func (p *Printer) heading(s *result.Scope, row result.Row) {
	where := ""
	if row.File != "" {
		where = "   " + strings.TrimSuffix(fmt.Sprintf("%s:%d", p.path(row.File), row.Line), ":0")
	}
	p.put(p.paint(bold, symbol(row.Function)), p.paint(plain, name(where)))
	if s != nil {
		p.put(p.paint(bold, amount(s, row.Flat)+amount(s, row.Cum)), p.paint(dim, "   flat and cum, "+unit.Percent(s.Share(row.Cum))+" of the total"))
	}
}

func (p *Printer) listing(s *result.Scope, l result.Listing, all bool) {
	p.heading(s, l.Row)
	gutter := ""
	if s != nil {
		gutter = strings.Repeat(" ", 22)
	}
	if l.NoSource != "" {
		p.put(gutter, "   ", p.paint(yellow, "its source "+l.NoSource))
	}
	for i, line := range l.Lines {
		costs, style, hot := "", plain, line.Flat != 0 || line.Cum != 0
		if s != nil {
			costs = amount(s, line.Flat) + amount(s, line.Cum)
		}
		if hot {
			style = bold
		}
		code := strings.ReplaceAll(line.Source, "\t", "    ")
		p.put(p.paint(style, costs), p.paint(dim, fmt.Sprintf("%7d |", line.Line)), p.paint(style, strings.TrimRight(" "+code, " ")))
		indent := gutter + p.paint(dim, "        | ") + strings.Repeat(" ", len(code)-len(strings.TrimLeft(code, " ")))
		for j, d := range line.Compiler {
			same := func(e result.Decision) bool { return e.Message == d.Message && len(e.Path) == 0 }
			if (s == nil || all || hot || i == 0 || d.Kind == optlog.Branch) && !slices.ContainsFunc(line.Compiler[:j], same) {
				p.decision(indent, d, len(line.Compiler)-len(slices.DeleteFunc(slices.Clone(line.Compiler), same)), l.File)
			}
		}
	}
	p.put()
}

func (p *Printer) decision(indent string, d result.Decision, times int, file string) {
	style := yellow
	if slices.Contains([]string{optlog.Inlined, optlog.Inlinable, optlog.Branch, optlog.Direct, optlog.OnStack}, d.Kind) {
		style = green
	}
	if times > 1 {
		d.Message += fmt.Sprintf(" (%d times)", times)
	}
	p.put(indent, p.paint(style, "^ "+name(d.Message)))
	for _, step := range d.Path {
		where := fmt.Sprintf("line %d", step.Line)
		if step.File != file {
			where = fmt.Sprintf("%s:%d", path.Base(step.File), step.Line)
		}
		if runes := []rune(step.Expression); len(runes) > 70 {
			step.Expression = string(runes[:67]) + "..."
		}
		p.put(indent, p.paint(dim, name(fmt.Sprintf("    by %s   (%s, %s)", step.Expression, step.Why, where))))
	}
}

func (p *Printer) neighbours(s *result.Scope, n result.Neighbours) {
	p.heading(s, n.Row)
	for i, edges := range [][]result.Edge{n.Callers, n.Callees} {
		for j, e := range edges {
			label, share := "", 0.0
			if j == 0 {
				label = []string{"called by", "calls"}[i]
			}
			if n.Cum != 0 {
				share = float64(e.Value) / float64(n.Cum)
			}
			note := ""
			if e.Inlined {
				note = " (inlined)"
			}
			p.put(p.paint(cyan, fmt.Sprintf("%11s", label)), amount(s, e.Value), p.paint(dim, percent(share)), "   ", p.paint(plain, symbol(e.Function)),
				p.paint(dim, note))
		}
	}
	p.put()
}

func (p *Printer) disassembly(s *result.Scope, d result.Disassembly) {
	p.heading(s, d.Row)
	for i, in := range d.Instructions {
		if i == 0 || in.Line != d.Instructions[i-1].Line || in.File != d.Instructions[i-1].File {
			p.put(strings.Repeat(" ", 25), p.paint(cyan, name(fmt.Sprintf("%s:%d", path.Base(in.File), in.Line))), p.paint(dim, strings.TrimRight(name("   "+in.Source), " ")))
		}
		style := plain
		if in.Flat != 0 || in.Cum != 0 {
			style = bold
		}
		p.put(p.paint(style, amount(s, in.Flat)+amount(s, in.Cum)), p.paint(dim, fmt.Sprintf("%12x  ", in.Address)), p.paint(style, name(in.Text)))
	}
	p.put()
}
