package view

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"unique"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// call is the cost that passes from one node to another.
type call struct {
	value    int64
	sample   int  // the last that was counted, plus one
	outlined bool // in some sample it was a real call
	direct   bool // in some sample no node was skipped between the two
}

// calls counts each pair of neighbours once in a sample, and leaves out a node's calls to itself.
// It takes the pairs that have a wanted node. With skipOthers it takes the pairs of wanted nodes that have none between them.
func (g *graph) calls(column int, wanted []bool, skipOthers bool) map[[2]int32]*call {
	calls := map[[2]int32]*call{}
	for i := range g.Len() {
		value := g.Values[i*len(g.Types)+column]
		caller, skipped := int32(-1), false
		for _, l := range slices.Backward(g.Stack(i)) {
			nodes := g.at(l)
			for depth, n := range slices.Backward(nodes) {
				if skipOthers && !wanted[n] {
					skipped = true
					continue
				}
				if pair := [2]int32{caller, n}; value != 0 && caller >= 0 && caller != n && (wanted[caller] || wanted[n]) {
					c := calls[pair]
					if c == nil {
						c = new(call)
						calls[pair] = c
					}
					if c.sample != i+1 {
						c.sample, c.value, c.outlined, c.direct = i+1, c.value+value, c.outlined || depth == len(nodes)-1, c.direct || !skipped
					}
				}
				caller, skipped = n, false
			}
		}
	}
	return calls
}

func (g *graph) matching(pattern *regexp.Regexp) []bool {
	wanted := make([]bool, len(g.nodes))
	for i, n := range g.nodes {
		wanted[i] = pattern.MatchString(n.name)
	}
	return wanted
}

// only zeroes the costs of the nodes that are not wanted.
func only(costs []cost, wanted []bool) []cost {
	for i := range costs {
		if !wanted[i] {
			costs[i] = cost{}
		}
	}
	return costs
}

// ErrNoMatch is the error for a pattern that picks nothing.
var ErrNoMatch = fault.New("no function with samples matches the pattern").Try("`whet top --cum` lists the functions")

// Peek gives the callers and callees of the functions that match.
func Peek(ctx context.Context, q *Query, pattern *regexp.Regexp) (*result.View, error) {
	type part struct {
		share
		calls map[[2]int32]*call
	}
	type whole struct {
		*table
		calls map[[2]string]call
	}
	all, v, err := read(ctx, q, reducer[part, whole]{
		reduce: func(s *stack.Set, column int) part {
			g := newGraph(s, byFunction)
			wanted := g.matching(pattern)
			return part{share{nodes: g.nodes, costs: only(g.costs(column), wanted)}, g.calls(column, wanted, false)}
		},
		start: func(stack.Header, int) whole { return whole{newTable(), map[[2]string]call{}} },
		fold: func(w whole, p part, sign int64) {
			w.add(p.nodes, p.costs, sign)
			for pair, c := range p.calls {
				key := [2]string{p.nodes[pair[0]].name, p.nodes[pair[1]].name}
				key = [2]string{unique.Make(key[0]).Value(), unique.Make(key[1]).Value()} // and not all of a file's strings
				w.calls[key] = call{value: w.calls[key].value + sign*c.value, outlined: w.calls[key].outlined || c.outlined}
			}
		},
	})
	if err != nil {
		return nil, err
	}
	callers, callees := map[string][]result.Edge{}, map[string][]result.Edge{}
	for pair, c := range all.calls {
		if c.value != 0 {
			callees[pair[0]] = append(callees[pair[0]], result.Edge{Function: pair[1], Value: c.value, Inlined: !c.outlined})
			callers[pair[1]] = append(callers[pair[1]], result.Edge{Function: pair[0], Value: c.value, Inlined: !c.outlined})
		}
	}
	sorted := func(edges []result.Edge) []result.Edge {
		slices.SortFunc(edges, func(a, b result.Edge) int {
			return cmp.Or(cmp.Compare(abs(b.Value), abs(a.Value)), cmp.Compare(a.Function, b.Function))
		})
		return append([]result.Edge{}, edges...)
	}
	for _, row := range all.rows(true) {
		v.Neighbours = append(v.Neighbours, result.Neighbours{Row: row, Callers: sorted(callers[row.Function]), Callees: sorted(callees[row.Function])})
	}
	if len(v.Neighbours) == 0 {
		return nil, ErrNoMatch
	}
	return v, nil
}
