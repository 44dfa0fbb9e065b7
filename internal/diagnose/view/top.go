package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// TopOptions shape a table of costs.
type TopOptions struct {
	By      string   // one of Grains
	Cum     bool     // sort by cumulative cost
	Rows    int      // in each group; 0 for all
	Group   string   // a label's key
	Modules []string // that are known, for code whose path has no version
}

// Grains are what top can add up by.
var Grains = []string{"function", "line", "file", "package", "module"}

func (o *TopOptions) namer() namer {
	switch o.By {
	case "line":
		return byLine
	case "file":
		return namer{name: func(f stack.Function) node { return node{file: cleanPath(f.File)} }}
	case "package":
		return namer{name: func(f stack.Function) node { return node{name: packageOf(f)} }}
	case "module":
		return namer{name: func(f stack.Function) node { return node{name: moduleOf(f, o.Modules)} }}
	}
	return byFunction
}

// share is one group's part of one set.
type share struct {
	value string
	total int64
	nodes []node
	costs []cost
}

// NoLabel is the group of the samples that lack the label.
const NoLabel = "(none)"

// divide counts each group's samples apart.
func (g *graph) divide(key string, column int) []share {
	values := []string{NoLabel} // by label set, plus one
	for _, labels := range g.LabelSets {
		var texts []string
		for _, l := range labels {
			if l.Key == key {
				texts = append(texts, l.Value())
			}
		}
		values = append(values, cmp.Or(strings.Join(texts, ","), NoLabel))
	}
	samples := map[string][]int{}
	for i, at := range g.Labeled {
		samples[values[at+1]] = append(samples[values[at+1]], i)
	}
	// There can be a group for each sample, so each takes only the nodes that it touched.
	var shares []share
	costs := make([]cost, len(g.nodes))
	for value, members := range samples {
		s := share{value: value}
		for _, i := range members {
			g.count(costs, i, g.Row(i)[column])
			s.total += g.Row(i)[column]
		}
		for _, i := range members {
			for _, l := range g.Stack(i) {
				for _, n := range g.at(l) {
					if costs[n].sample != 0 {
						s.nodes, s.costs, costs[n] = append(s.nodes, g.nodes[n]), append(s.costs, costs[n]), cost{}
					}
				}
			}
		}
		shares = append(shares, s)
	}
	return shares
}

// Top ranks functions, lines, files, packages or modules.
func Top(ctx context.Context, q *Query, o TopOptions) (*result.View, error) {
	type group struct {
		*table
		total int64
	}
	groups, v, err := read(ctx, q, reducer[[]share, map[string]*group]{
		reduce: func(s *stack.Set, column int) []share {
			g := newGraph(s, o.namer())
			if o.Group != "" {
				return g.divide(o.Group, column)
			}
			return []share{{nodes: g.nodes, costs: g.costs(column)}}
		},
		start: func(stack.Header, int) map[string]*group { return map[string]*group{} },
		fold: func(groups map[string]*group, shares []share, sign int64) {
			for _, s := range shares {
				if groups[s.value] == nil {
					groups[strings.Clone(s.value)] = &group{table: newTable()}
				}
				groups[s.value].total += sign * s.total
				groups[s.value].add(s.nodes, s.costs, sign)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	var order []result.Group
	for value, g := range groups {
		order = append(order, result.Group{Value: value, Total: g.total})
	}
	slices.SortFunc(order, func(a, b result.Group) int {
		return cmp.Or(cmp.Compare(abs(b.Total), abs(a.Total)), cmp.Compare(a.Value, b.Value))
	})
	v.Rows = []result.Row{}
	for _, g := range order {
		rows := groups[g.Value].rows(o.Cum)
		if o.Rows > 0 && len(rows) > o.Rows {
			v.Hidden, rows = v.Hidden+len(rows)-o.Rows, rows[:o.Rows]
		}
		for _, row := range rows {
			switch row.Group = g.Value; o.By {
			case "package":
				row.Function, row.Package = "", row.Function
			case "module":
				row.Function, row.Module = "", row.Function
			}
			v.Rows = append(v.Rows, row)
		}
	}
	if o.Group != "" {
		v.Groups = append([]result.Group{}, order...)
		if !slices.Contains(v.Profile.Labels, o.Group) {
			v.Gaps = append(v.Gaps, result.Gap{What: "the label " + o.Group, Why: "is on no sample", Remedy: "a program sets labels with pprof.Do; these have " + cmp.Or(strings.Join(v.Profile.Labels, ", "), "none")})
		}
	}
	return v, nil
}
