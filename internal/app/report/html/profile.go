package html

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/app/report/callgraph"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/view"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

const (
	mostCalls = 50000 // in one tree
	mostRows  = 30000
	mostBoxes = 36 // in a call graph
)

// profile is one type of value of one kind of evidence.
type profile struct {
	ID    string   `json:"id"` // for links
	Title string   `json:"title"`
	Unit  string   `json:"unit"`
	Per   string   `json:"per,omitempty"` // what the values are divided by
	Diff  bool     `json:"diff"`
	Notes []string `json:"notes,omitempty"`
	// Parts are workloads or replicas. If there are any, they are the first level of each tree.
	Parts []int32 `json:"parts,omitempty"`
	Tree  *tree   `json:"tree"`
	// Inverted is there only if Tree is reduced. Otherwise the page turns that around.
	Inverted *tree `json:"inverted,omitempty"`
	// Rows are exact: a function, its flat and cumulative costs, and the same two before.
	Rows  [][5]float64 `json:"rows"`
	Graph *graph       `json:"graph,omitempty"`
	// Lines has a number and the two costs for each line of the functions that have a listing.
	Lines map[int32][][3]float64 `json:"lines"`

	lines map[line]*tally
}

type graph struct {
	SVG       string  `json:"svg"`
	Functions []int32 `json:"functions"` // of its boxes, in order
}

// piece is a set of stacks on its way into a profile.
type piece struct {
	*stack.Set
	part  string
	scale float64 // a negative one makes it the base
}

type line struct {
	function int32
	number   int
}

// tally is the cost of a function or a line, which counts once in a sample however it recurses.
type tally struct {
	line
	flat, cum cost
	sample    int // the last that was counted, plus one
}

func (t *tally) count(sample int, c cost, isLeaf bool) {
	if t.sample != sample+1 {
		t.sample = sample + 1
		t.cum.add(c)
	}
	if isLeaf {
		t.flat.add(c)
	}
}

// addProfile fills p from the pieces that have a type of value, and adds it unless it is empty.
func (r *Report) addProfile(p *profile, pieces []piece, valueType string) {
	pieces = slices.DeleteFunc(slices.Clone(pieces), func(pc piece) bool { return pc.Column(valueType) < 0 || pc.Len() == 0 })
	samples, rows := r.flatten(p, pieces, valueType)
	if len(samples) == 0 {
		return
	}
	p.Unit, p.Title = pieces[0].Types[pieces[0].Column(valueType)].Unit, redact.Text(p.Title)
	for id, n := p.ID, 2; slices.ContainsFunc(r.data.Profiles, func(other *profile) bool { return other.ID == p.ID }); n++ {
		p.ID = id + "-" + unit.Count(float64(n))
	}
	r.addTrees(p, samples)
	r.addRows(p, rows)
	if !p.Diff {
		p.Graph = r.draw(pieces, valueType, p.Unit)
	}
	r.data.Profiles = append(r.data.Profiles, p)
}

// flatten turns locations into functions, and adds up each function and line on the way.
func (r *Report) flatten(p *profile, pieces []piece, valueType string) (samples []sample, rows []tally) {
	p.lines = map[line]*tally{}
	inParts := slices.ContainsFunc(pieces, func(pc piece) bool { return pc.part != pieces[0].part })
	for _, pc := range pieces {
		at, column := r.locate(p, pc.Set), pc.Column(valueType)
		var start []int32
		if inParts {
			start = []int32{r.data.Functions.placeholder(pc.part)}
		}
		unknown := r.data.Functions.placeholder("(no stack)")
		rows = append(rows, make([]tally, len(r.data.Functions.Names)-len(rows))...)
		for i := range pc.Len() {
			value := float64(pc.Row(i)[column]) * pc.scale
			if value == 0 {
				continue
			}
			s := sample{path: append(make([]int32, 0, len(pc.Stack(i))+4), start...), cost: cost{max(value, 0), max(-value, 0)}}
			for depth, location := range slices.Backward(pc.Stack(i)) {
				for inlined, l := range slices.Backward(at[location]) {
					s.path = append(s.path, l.function)
					l.count(len(samples), s.cost, depth+inlined == 0)
					rows[l.function].count(len(samples), s.cost, depth+inlined == 0)
				}
			}
			if len(s.path) == len(start) {
				s.path = append(s.path, unknown)
			}
			if inParts && !slices.Contains(p.Parts, start[0]) {
				p.Parts = append(p.Parts, start[0])
			}
			samples, p.Diff = append(samples, s), p.Diff || value < 0
		}
	}
	return samples, rows
}

// locate returns the lines of each of a set's locations, innermost first.
func (r *Report) locate(p *profile, set *stack.Set) [][]*tally {
	tallyOf := func(f stack.Function, number int) *tally {
		key := line{r.data.Functions.id(f), number}
		if p.lines[key] == nil {
			p.lines[key] = &tally{line: key}
		}
		return p.lines[key]
	}
	at := make([][]*tally, len(set.Locations))
	for i, location := range set.Locations {
		for _, l := range location.Lines {
			at[i] = append(at[i], tallyOf(set.Functions[l.Function], l.Number))
		}
		if name := "<unknown>"; len(at[i]) == 0 {
			if location.Mapping >= 0 && set.Mappings[location.Mapping].File != "" {
				name = "[" + filepath.Base(set.Mappings[location.Mapping].File) + "]"
			}
			at[i] = append(at[i], tallyOf(stack.Function{Name: name}, 0))
		}
	}
	return at
}

func (r *Report) addTrees(p *profile, samples []sample) {
	rest := r.data.Functions.placeholder(lighter)
	p.Tree = grow(samples, mostCalls, rest)
	if p.Tree.dropped == 0 {
		return
	}
	total := 0.0
	for _, s := range samples {
		slices.Reverse(s.path[min(1, len(p.Parts)):])
		total += s.weight()
	}
	p.Inverted = grow(samples, mostCalls, rest)
	p.Notes = append(p.Notes, r.drop("%s: of %s, the flame graph keeps the %s heaviest calls, and %s of the cost ends in %s. The top table and the source count every stack.",
		p.Title, unit.Plural(len(samples), "stack"), unit.Count(mostCalls), unit.Percent(p.Tree.dropped/total), lighter))
}

func (r *Report) addRows(p *profile, rows []tally) {
	p.Rows = [][5]float64{}
	for id, t := range rows {
		if t.cum.weight() > 0 {
			p.Rows = append(p.Rows, [5]float64{float64(id), brief(t.flat.value), brief(t.cum.value), brief(t.flat.base), brief(t.cum.base)})
		}
	}
	slices.SortStableFunc(p.Rows, func(a, b [5]float64) int { return cmp.Compare(b[2]+b[4], a[2]+a[4]) })
	if len(p.Rows) > mostRows {
		p.Notes = append(p.Notes, r.drop("%s: the top table leaves out the lightest %s.", p.Title, unit.Plural(len(p.Rows)-mostRows, "function")))
		p.Rows = p.Rows[:mostRows]
	}
}

func (r *Report) draw(pieces []piece, valueType, valueUnit string) *graph {
	set := *pieces[0].Set
	if len(pieces) > 1 {
		b := stack.NewBuilder(set.Header)
		for _, pc := range pieces {
			b.Merge(pc.Set, 1)
		}
		set = *b.Set()
	}
	set.Default = valueType
	calls, g := view.Graph(&set, mostBoxes), new(graph)
	if len(calls.Nodes) == 0 {
		return nil
	}
	for _, n := range calls.Nodes {
		g.Functions = append(g.Functions, r.data.Functions.id(stack.Function{Name: n.Function}))
	}
	scope := &result.Scope{Type: valueType, Unit: valueUnit, Total: set.Sum(valueType)}
	g.SVG = string(callgraph.Drawing{CallGraph: calls, Scope: scope}.SVG())
	return g
}

// costlyLines returns the lines that have a cost, in order, by function.
func (p *profile) costlyLines() map[int32][]*tally {
	byFunction := map[int32][]*tally{}
	for _, t := range slices.SortedFunc(maps.Values(p.lines), func(a, b *tally) int { return a.number - b.number }) {
		if t.cum.value > 0 && t.number > 0 {
			byFunction[t.function] = append(byFunction[t.function], t)
		}
	}
	return byFunction
}
