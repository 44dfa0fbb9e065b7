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
	// If there are any Parts, they are the first level of each tree.
	Parts []*part `json:"parts,omitempty"`
	Tree  *tree   `json:"tree"`
	// Inverted is there only if Tree is reduced. Otherwise the page turns that around.
	Inverted *tree `json:"inverted,omitempty"`
	// Rows are exact: a function, its flat and cumulative costs, and the same two before.
	Rows [][5]float64 `json:"rows"`
	detail
}

type graph struct {
	SVG       string  `json:"svg"`
	Functions []int32 `json:"functions"` // of its boxes, in order
}

// piece is a set of stacks on its way into a profile.
type piece struct {
	*stack.Set
	part    string
	isRoute bool    // it is a part even if it is the only one
	scale   float64 // a negative one makes it the base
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
	inParts := isInParts(pieces) // even if only one of them has samples, the page must say which
	pieces = slices.DeleteFunc(slices.Clone(pieces), func(pc piece) bool { return pc.Column(valueType) < 0 || pc.Len() == 0 })
	for _, pc := range pieces {
		for i := range pc.Functions {
			pc.Functions[i].Name = r.symbol(pc.Functions[i].Name)
		}
	}
	samples, rows := r.flatten(p, pieces, valueType, inParts)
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
		r.drawParts(p, pieces, valueType)
	}
	r.data.Profiles = append(r.data.Profiles, p)
}

// flatten turns locations into functions, and adds up each function and line on the way.
func (r *Report) flatten(p *profile, pieces []piece, valueType string, inParts bool) (samples []sample, rows []tally) {
	p.lines = map[line]*tally{}
	for _, pc := range pieces {
		at, column := r.locate(&p.detail, pc.Set), pc.Column(valueType)
		var start []int32
		var atInPart [][]*tally
		if inParts && pc.Sum(valueType) != 0 {
			start = []int32{r.data.Functions.placeholder(pc.part)}
			if p.part(start[0]) == nil {
				p.Parts = append(p.Parts, &part{Name: start[0], detail: detail{lines: map[line]*tally{}}})
			}
			atInPart = r.locate(&p.part(start[0]).detail, pc.Set)
		} else if inParts {
			continue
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
					if inParts {
						atInPart[location][inlined].count(len(samples), s.cost, depth+inlined == 0)
					}
					rows[l.function].count(len(samples), s.cost, depth+inlined == 0)
				}
			}
			if len(s.path) == len(start) {
				s.path = append(s.path, unknown)
			}
			samples, p.Diff = append(samples, s), p.Diff || value < 0
		}
	}
	return samples, rows
}

// locate returns the lines of each of a set's locations, innermost first.
func (r *Report) locate(d *detail, set *stack.Set) [][]*tally {
	tallyOf := func(f stack.Function, number int) *tally {
		key := line{r.data.Functions.id(f), number}
		if d.lines[key] == nil {
			d.lines[key] = &tally{line: key}
		}
		return d.lines[key]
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

// shareOf is a function's share, with its callees, of a profile or of one part. It is the figure that the page's script shows.
func (p *profile) shareOf(function int32, in *part) float64 {
	var total, own float64
	isCounted, depthFound := in == nil, -1
	for i, id := range p.Tree.Functions {
		depth := p.Tree.Depths[i]
		if depth == 0 && in != nil {
			isCounted = id == in.Name
		}
		if depth <= depthFound {
			depthFound = -1
		}
		if id == function && depthFound < 0 {
			depthFound = depth
		}
		if isCounted {
			total += p.Tree.Self[i]
		}
		if isCounted && depthFound >= 0 {
			own += p.Tree.Self[i]
		}
	}
	// The whole has exact rows, even where its tree is reduced.
	if i := slices.IndexFunc(p.Rows, func(row [5]float64) bool { return int32(row[0]) == function }); i >= 0 && in == nil {
		own = p.Rows[i][2]
	}
	return over(own, total)
}

// costlyLines returns the lines that have a cost, in order, by function.
func (d *detail) costlyLines() map[int32][]*tally {
	byFunction := map[int32][]*tally{}
	for _, t := range slices.SortedFunc(maps.Values(d.lines), func(a, b *tally) int { return a.number - b.number }) {
		if t.cum.value > 0 && t.number > 0 {
			byFunction[t.function] = append(byFunction[t.function], t)
		}
	}
	return byFunction
}
