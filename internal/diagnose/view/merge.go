package view

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Merge returns all that a query keeps as one set, whose default type is the chosen one.
func Merge(ctx context.Context, q *Query) (*stack.Set, *result.View, error) {
	b, v, err := read(ctx, q, reducer[*stack.Set, *stack.Builder]{
		reduce: func(s *stack.Set, _ int) *stack.Set { return s },
		start: func(h stack.Header, column int) *stack.Builder {
			h.Duration, h.Default = 0, h.Types[column].Name
			return stack.NewBuilder(h)
		},
		fold: func(b *stack.Builder, s *stack.Set, sign int64) {
			b.Merge(s, sign)
			if sign > 0 {
				b.Cover(s.Header)
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	return b.Set(), v, nil
}

// Folded writes a line for each stack: its functions from the root, joined by semicolons, and its value.
// clean makes a name safe to show.
func Folded(to io.Writer, s *stack.Set, clean func(string) string) error {
	g := newGraph(s, byFunction)
	separators := strings.NewReplacer(";", ",", "\n", " ", "\t", " ")
	names := make([]string, len(g.nodes))
	for i, n := range g.nodes {
		names[i] = separators.Replace(clean(n.name))
	}
	// Stacks that differ only in their lines become one.
	b := stack.NewBuilder(stack.Header{Types: []stack.Type{{}}})
	var path []int32
	column := s.DefaultColumn()
	for i := range s.Len() {
		path = path[:0]
		for _, l := range s.Stack(i) {
			path = append(path, g.at(l)...)
		}
		slices.Reverse(path)
		b.AddAt(path, nil, s.Row(i)[column])
	}
	stacks, out := b.Set(), bufio.NewWriterSize(to, 64<<10)
	for i, value := range stacks.Values {
		if line := out.AvailableBuffer(); value != 0 && len(stacks.Stack(i)) > 0 {
			for _, n := range stacks.Stack(i) {
				line = append(append(line, names[n]...), ';')
			}
			line[len(line)-1] = ' '
			_, _ = out.Write(append(strconv.AppendInt(line, value, 10), '\n')) // Flush reports any error
		}
	}
	return out.Flush()
}

// CallGraph is the heaviest functions and the calls among them.
type CallGraph struct {
	Nodes   []result.Row // by cumulative cost
	Calls   []Call       // heaviest first
	Dropped int          // functions
}

// Call joins two nodes, by their places.
type Call struct {
	From, To int
	Value    int64
	Inlined  bool
	Indirect bool // only through functions that were dropped
}

// Graph keeps at most so many functions, of those with half a percent of the total or more.
func Graph(s *stack.Set, most int) *CallGraph {
	g, column := newGraph(s, byFunction), s.DefaultColumn()
	costs, total := g.costs(column), weight(s, column)
	var kept []int
	out := &CallGraph{}
	for i, c := range costs {
		if c.flat != 0 || c.cum != 0 {
			out.Dropped++
			if max(abs(c.cum), abs(c.flat)) >= total/200 {
				kept = append(kept, i)
			}
		}
	}
	// A function's own cost counts for more, or long chains of mere callers would take every place.
	score := func(i int) float64 { return float64(abs(costs[i].cum)) + 4*float64(abs(costs[i].flat)) }
	byName := func(a, b int) int { return cmp.Compare(g.nodes[a].name, g.nodes[b].name) }
	slices.SortFunc(kept, func(a, b int) int { return cmp.Or(cmp.Compare(score(b), score(a)), byName(a, b)) })
	kept = kept[:min(len(kept), most)]
	slices.SortFunc(kept, func(a, b int) int { return cmp.Or(cmp.Compare(abs(costs[b].cum), abs(costs[a].cum)), byName(a, b)) })
	wanted, place := make([]bool, len(g.nodes)), map[int32]int{}
	for i, n := range kept {
		wanted[n], place[int32(n)] = true, i
		out.Nodes = append(out.Nodes, result.Row{Function: g.nodes[n].name, Flat: costs[n].flat, Cum: costs[n].cum})
	}
	out.Dropped -= len(kept)
	var all []Call
	for pair, c := range g.calls(column, wanted, true) {
		all = append(all, Call{From: place[pair[0]], To: place[pair[1]], Value: c.value, Inlined: !c.outlined, Indirect: !c.direct})
	}
	slices.SortFunc(all, func(a, b Call) int { return cmp.Or(cmp.Compare(abs(b.Value), abs(a.Value)), a.From-b.From, a.To-b.To) })
	// Every function keeps its heaviest caller. Other calls stay if they matter to the whole.
	called := map[int]bool{}
	for _, c := range all {
		least := total / 500
		if c.Indirect {
			least = total / 100
		}
		if c.Value != 0 && (!called[c.To] || (abs(c.Value) >= least && len(out.Calls) < 2*len(kept))) {
			called[c.To], out.Calls = true, append(out.Calls, c)
		}
	}
	return out
}

// Address is the cost of one instruction.
type Address struct {
	stack.Location
	Flat, Cum int64
}

// Addresses gives the cost at each address of a merged set, and of each function as the binary has it:
// with the calls that were inlined in it.
func Addresses(s *stack.Set) ([]Address, map[string]result.Row) {
	type key struct {
		mapping int32
		address uint64
	}
	count := func(of []int32, nodes int) []cost {
		g := &graph{Set: s, nodes: make([]node, nodes), of: of}
		for i := range int32(len(of) + 1) {
			g.starts = append(g.starts, i)
		}
		return g.costs(s.DefaultColumn())
	}
	var addresses []Address
	var byAddress, byName []int32
	places, names := map[key]int32{}, map[string]int32{}
	for _, l := range s.Locations {
		k, name := key{l.Mapping, l.Address}, ""
		if _, ok := places[k]; !ok {
			places[k], addresses = int32(len(addresses)), append(addresses, Address{Location: l})
		}
		if len(l.Lines) > 0 {
			name = s.Frame(l.Lines[len(l.Lines)-1]).Function
		}
		if _, ok := names[name]; !ok {
			names[name] = int32(len(names))
		}
		byAddress, byName = append(byAddress, places[k]), append(byName, names[name])
	}
	for i, c := range count(byAddress, len(addresses)) {
		addresses[i].Flat, addresses[i].Cum = c.flat, c.cum
	}
	functions, costs := map[string]result.Row{}, count(byName, len(names))
	for name := range maps.Keys(names) {
		functions[name] = result.Row{Function: name, Flat: costs[names[name]].flat, Cum: costs[names[name]].cum}
	}
	return addresses, functions
}
