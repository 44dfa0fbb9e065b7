// Package callgraph draws a call graph as SVG, or writes it for Graphviz.
package callgraph

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Drawing is a graph and what it was taken over.
type Drawing struct {
	*view.CallGraph
	Scope *result.Scope
}

func (d Drawing) value(v int64) string {
	return unit.Quantity(v, d.Scope.Unit) + " (" + unit.Percent(d.Scope.Share(v)) + ")"
}

func (d Drawing) part(v int64) float64 { return min(1, math.Abs(d.Scope.Share(v))) }

func (d Drawing) legend() []string {
	lines := []string{
		fmt.Sprintf("%s: %s in all", d.Scope.Type, unit.Quantity(d.Scope.Total, d.Scope.Unit)),
		"A larger box has more cost of its own, and a more coloured one more with its callees.",
	}
	if d.Scope.Base != nil {
		lines[0] += ", against " + unit.Quantity(*d.Scope.Base, d.Scope.Unit) + " before. Blue is less"
	}
	if d.Dropped > 0 {
		lines = append(lines, fmt.Sprintf("Left out: %s. A dashed call passes through some of them.", unit.Plural(d.Dropped, "lighter function")))
	}
	return lines
}

func (d Drawing) label(n result.Row) []string {
	const longest = 44
	pkg, name, _ := strings.Cut(stack.Short(n.Function), ".")
	lines := slices.DeleteFunc([]string{pkg, name}, func(s string) bool { return s == "" })
	for i, line := range lines {
		if runes := []rune(line); len(runes) > longest {
			lines[i] = string(runes[:longest-1]) + "…"
		}
	}
	if n.Flat != 0 {
		lines = append(lines, d.value(n.Flat))
	}
	if n.Cum != n.Flat {
		lines = append(lines, "of "+d.value(n.Cum))
	}
	return lines
}

// colours are orange for cost and blue for a saving, which people who are colour-blind can tell apart too.
func (d Drawing) colours(v int64) (fill, stroke string) {
	mix := func(from, to [3]float64) string {
		t := math.Sqrt(d.part(v))
		return fmt.Sprintf("#%02x%02x%02x", int(from[0]+t*(to[0]-from[0])), int(from[1]+t*(to[1]-from[1])), int(from[2]+t*(to[2]-from[2])))
	}
	pale, grey := [3]float64{248, 248, 246}, [3]float64{160, 160, 160}
	if v < 0 {
		return mix(pale, [3]float64{150, 195, 240}), mix(grey, [3]float64{20, 90, 180})
	}
	return mix(pale, [3]float64{253, 180, 130}), mix(grey, [3]float64{190, 70, 0})
}

func (d Drawing) fontSize(n result.Row) float64 { return math.Round(10 + 14*math.Sqrt(d.part(n.Flat))) }

func (d Drawing) callLabel(c view.Call) string {
	if text := unit.Quantity(c.Value, d.Scope.Unit); !c.Inlined || c.Indirect {
		return text
	}
	return unit.Quantity(c.Value, d.Scope.Unit) + " inlined"
}

func oneLine(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(redact.Clean(text))
}

// DOT writes the graph in Graphviz's language.
func (d Drawing) DOT() []byte {
	quote := func(lines ...string) string {
		escaped := make([]string, len(lines))
		for i, line := range lines {
			escaped[i] = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace(oneLine(line))
		}
		return `"` + strings.Join(escaped, `\n`) + `"`
	}
	var b bytes.Buffer
	fmt.Fprintf(&b, "digraph whet {\n\tlabel=%s\n\tlabelloc=t\n\tnode [shape=box style=filled fontname=Helvetica]\n\tedge [fontname=Helvetica fontsize=10]\n", quote(d.legend()...))
	for i, n := range d.Nodes {
		fill, stroke := d.colours(n.Cum)
		fmt.Fprintf(&b, "\tn%d [label=%s tooltip=%s fontsize=%g fillcolor=%q color=%q]\n", i, quote(d.label(n)...), quote(n.Function), d.fontSize(n), fill, stroke)
	}
	for _, c := range d.Calls {
		_, stroke := d.colours(c.Value)
		style := "solid"
		if c.Indirect {
			style = "dashed"
		}
		fmt.Fprintf(&b, "\tn%d -> n%d [label=%s penwidth=%.1f weight=%d color=%q style=%s]\n",
			c.From, c.To, quote(" "+d.callLabel(c)), 1+5*d.part(c.Value), 1+int(100*d.part(c.Value)), stroke, style)
	}
	b.WriteString("}\n")
	return b.Bytes()
}

// text also leaves out the two characters that XML forbids and that are not control codes.
func text(s string) string {
	return html.EscapeString(strings.NewReplacer("\ufffe", "", "\uffff", "").Replace(oneLine(s)))
}

// textWidth is that of a monospaced font, which is the only kind that can be measured without having it.
func textWidth(s string, size float64) float64 {
	return float64(utf8.RuneCountInString(oneLine(s))) * size * 0.61
}

const (
	lineHeight = 1.25
	labelSize  = 10.0
	legendSize = 12.0
	arrow      = 8.0
)

// SVG draws the graph.
func (d Drawing) SVG() []byte {
	boxes := make([]*box, len(d.Nodes))
	for i, n := range d.Nodes {
		lines := d.label(n)
		boxes[i] = &box{height: float64(len(lines))*d.fontSize(n)*lineHeight + 10}
		for _, line := range lines {
			boxes[i].width = max(boxes[i].width, textWidth(line, d.fontSize(n))+16)
		}
	}
	edges := make([]edge, len(d.Calls))
	for i, c := range d.Calls {
		edges[i] = edge{c.From, c.To, 1 + 20*d.part(c.Value), textWidth(d.callLabel(c), labelSize) + 2}
	}
	routes, size := arrange(boxes, edges)
	legend := d.legend()
	top := float64(len(legend))*legendSize*1.5 + margin/2
	for _, line := range legend {
		size.x = max(size.x, textWidth(line, legendSize)+2*margin)
	}
	var b bytes.Buffer
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" fill="#1c1c1c">`+
		"\n"+`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n", size.x, size.y+top)
	for i, line := range legend {
		fmt.Fprintf(&b, `<text x="%g" y="%g" font-size="%g">%s</text>`+"\n", margin, margin+float64(i)*legendSize*1.5, legendSize, text(line))
	}
	fmt.Fprintf(&b, `<g transform="translate(0 %g)">`+"\n", top)
	for i, c := range slices.Backward(d.Calls) { // the heaviest on top
		d.drawCall(&b, c, routes[i])
	}
	for i, n := range d.Nodes {
		d.drawNode(&b, n, boxes[i])
	}
	b.WriteString("</g>\n</svg>\n")
	return b.Bytes()
}

func (d Drawing) drawNode(b *bytes.Buffer, n result.Row, at *box) {
	fill, stroke := d.colours(n.Cum)
	size := d.fontSize(n)
	fmt.Fprintf(b, `<g class="function" font-size="%g" text-anchor="middle"><title>%s</title><rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="4" fill="%s" stroke="%s"/>`,
		size, text(n.Function), at.x-at.width/2, at.y-at.height/2, at.width, at.height, fill, stroke)
	for i, line := range d.label(n) {
		fmt.Fprintf(b, `<text x="%.1f" y="%.1f">%s</text>`, at.x, at.y-at.height/2+5+(float64(i)+0.78)*size*lineHeight, text(line))
	}
	b.WriteString("</g>\n")
}

// port spreads the calls that meet a box along its side, in the order in which they come.
func port(at *box, links []link, next *box) float64 {
	before := 0
	for _, l := range links {
		if l.to.x < next.x {
			before++
		}
	}
	span := min(at.width*0.8, 22*float64(len(links)))
	return at.x + span*((float64(before)+0.5)/float64(len(links))-0.5)
}

func (d Drawing) drawCall(b *bytes.Buffer, c view.Call, r route) {
	first, last := r.boxes[0], r.boxes[len(r.boxes)-1]
	// The line runs straight down through each layer, and curves between them.
	points := []point{{port(first, first.down, r.boxes[1]), first.y + first.height/2}}
	for _, bend := range r.boxes[1 : len(r.boxes)-1] {
		points = append(points, point{bend.x, bend.y - bend.height/2}, point{bend.x, bend.y + bend.height/2})
	}
	points = append(points, point{port(last, last.up, r.boxes[len(r.boxes)-2]), last.y - last.height/2})
	back := -arrow
	if r.reversed {
		slices.Reverse(points)
		back = arrow
	}
	tip := points[len(points)-1]
	points[len(points)-1].y += back
	path := fmt.Sprintf("M%.1f %.1f", points[0].x, points[0].y)
	for i, p := range points[1:] {
		middle := (points[i].y + p.y) / 2
		path += fmt.Sprintf("C%.1f %.1f %.1f %.1f %.1f %.1f", points[i].x, middle, p.x, middle, p.x, p.y)
	}
	_, stroke := d.colours(c.Value)
	width := 1 + 5*d.part(c.Value)
	dashes := ""
	if c.Indirect {
		dashes = ` stroke-dasharray="5 4"`
	}
	fmt.Fprintf(b, `<g class="call"><title>%s</title><path d="%s" fill="none" stroke="%s" stroke-width="%.1f"%s/>`,
		text(d.Nodes[c.From].Function+" -> "+d.Nodes[c.To].Function+": "+d.value(c.Value)), path, stroke, width, dashes)
	fmt.Fprintf(b, `<path d="M%.1f %.1fl%.1f %gh%.1fz" fill="%s"/><text x="%.1f" y="%.1f" font-size="%g">%s</text></g>`+"\n",
		tip.x, tip.y, -3-width/2, back, 6+width, stroke, r.boxes[1].x+3+width/2, r.boxes[1].y+4, labelSize, text(d.callLabel(c)))
}
