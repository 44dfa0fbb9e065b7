package view

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// node is what a frame counts towards.
type node struct {
	name, file string
	line       int
}

// graph is a set whose frames have been turned into nodes.
type graph struct {
	*stack.Set
	nodes []node
	// The nodes of location i are of[starts[i]:starts[i+1]], innermost first.
	starts, of []int32
}

// namer says what a function's frames count towards. byLine divides that further.
type namer struct {
	name   func(stack.Function) node
	byLine bool
}

var byFunction = namer{name: func(f stack.Function) node { return node{name: f.Name} }}

var byLine = namer{name: func(f stack.Function) node { return node{name: f.Name, file: cleanPath(f.File)} }, byLine: true}

func cleanPath(file string) string {
	if file == "" {
		return ""
	}
	return filepath.ToSlash(filepath.Clean(file))
}

// nameless is what pprof calls a location that has no symbols.
func nameless(s *stack.Set, l stack.Location) string {
	if l.Mapping >= 0 && s.Mappings[l.Mapping].File != "" {
		return "[" + filepath.Base(s.Mappings[l.Mapping].File) + "]"
	}
	return "<unknown>"
}

func newGraph(s *stack.Set, by namer) *graph {
	g := &graph{Set: s, nodes: make([]node, 0, len(s.Functions)), starts: make([]int32, 1, len(s.Locations)+1), of: make([]int32, 0, len(s.Locations))}
	index := make(map[node]int32, len(s.Functions))
	intern := func(n node) int32 {
		id, ok := index[n]
		if !ok {
			id = int32(len(g.nodes))
			index[n], g.nodes = id, append(g.nodes, n)
		}
		return id
	}
	functions := make([]int32, len(s.Functions))
	for i, f := range s.Functions {
		functions[i] = intern(by.name(f))
	}
	for _, l := range s.Locations {
		for _, line := range l.Lines {
			id := functions[line.Function]
			if n := g.nodes[id]; n == (node{}) {
				id = intern(node{name: nameless(s, l)})
			} else if n.line = line.Number; by.byLine {
				id = intern(n)
			}
			g.of = append(g.of, id)
		}
		if len(l.Lines) == 0 {
			g.of = append(g.of, intern(node{name: nameless(s, l)}))
		}
		g.starts = append(g.starts, int32(len(g.of)))
	}
	return g
}

func (g *graph) at(location int32) []int32 { return g.of[g.starts[location]:g.starts[location+1]] }

// cost is what one node has gathered.
type cost struct {
	flat, cum int64
	sample    int // the last that was counted, plus one: recursion must not count one twice
}

// count adds a sample to its nodes' costs.
func (g *graph) count(costs []cost, sample int, value int64) {
	locations := g.Stack(sample)
	if value == 0 || len(locations) == 0 {
		return
	}
	costs[g.of[g.starts[locations[0]]]].flat += value
	for _, l := range locations {
		for _, n := range g.at(l) {
			if c := &costs[n]; c.sample != sample+1 {
				c.sample, c.cum = sample+1, c.cum+value
			}
		}
	}
}

func (g *graph) costs(column int) []cost {
	costs := make([]cost, len(g.nodes))
	for i := range g.Len() {
		g.count(costs, i, g.Values[i*len(g.Types)+column])
	}
	return costs
}

// table is the costs of nodes, over any number of sets.
type table struct {
	index map[node]int
	nodes []node
	costs []cost
}

func newTable() *table { return &table{index: map[node]int{}} }

func (t *table) add(nodes []node, costs []cost, sign int64) {
	for i, c := range costs {
		if c.flat == 0 && c.cum == 0 {
			continue
		}
		at, ok := t.index[nodes[i]]
		if !ok {
			kept := node{strings.Clone(nodes[i].name), strings.Clone(nodes[i].file), nodes[i].line} // and not all of a file's strings
			at, t.nodes, t.costs = len(t.nodes), append(t.nodes, kept), append(t.costs, cost{})
			t.index[kept] = at
		}
		t.costs[at].flat, t.costs[at].cum = t.costs[at].flat+sign*c.flat, t.costs[at].cum+sign*c.cum
	}
}

// rows leaves out the nodes whose costs cancel.
func (t *table) rows(byCum bool) []result.Row {
	rows := make([]result.Row, 0, len(t.nodes))
	for i, n := range t.nodes {
		if c := t.costs[i]; c.flat != 0 || c.cum != 0 {
			rows = append(rows, result.Row{Function: n.name, File: n.file, Line: n.line, Flat: c.flat, Cum: c.cum})
		}
	}
	slices.SortFunc(rows, func(a, b result.Row) int {
		if order := cmp.Compare(abs(b.Flat), abs(a.Flat)); order != 0 && !byCum {
			return order
		}
		if order := cmp.Compare(abs(b.Cum), abs(a.Cum)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(abs(b.Flat), abs(a.Flat)), cmp.Compare(a.Function, b.Function), cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return rows
}
