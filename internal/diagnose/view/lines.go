package view

import (
	"context"
	"regexp"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// Lines gives the cost of each line of the functions that match, with no source. A listing's Line is
// where its function starts, or 0. It also returns the extent of every function in those files.
func Lines(ctx context.Context, q *Query, pattern *regexp.Regexp) (*result.View, stack.Extents, error) {
	type part struct {
		functions, lines share
		extents          []stack.Extent
	}
	type whole struct {
		functions, lines *table
		extents          stack.Extents
	}
	inFile := namer{name: byLine.name}
	all, v, err := read(ctx, q, reducer[part, whole]{
		reduce: func(s *stack.Set, column int) part {
			f, l := newGraph(s, inFile), newGraph(s, byLine)
			wanted, files := f.matching(pattern), map[string]bool{}
			names := map[string]bool{}
			for i, n := range f.nodes {
				names[n.name], files[n.file] = wanted[i], files[n.file] || wanted[i]
			}
			lines := make([]bool, len(l.nodes))
			for i, n := range l.nodes {
				lines[i] = names[n.name]
			}
			return part{
				share{nodes: f.nodes, costs: only(f.costs(column), wanted)}, share{nodes: l.nodes, costs: only(l.costs(column), lines)},
				slices.DeleteFunc(s.Extents(), func(f stack.Extent) bool { return !files[cleanPath(f.File)] }),
			}
		},
		start: func(stack.Header, int) whole { return whole{newTable(), newTable(), stack.Extents{}} },
		fold: func(w whole, p part, sign int64) {
			w.functions.add(p.functions.nodes, p.functions.costs, sign)
			w.lines.add(p.lines.nodes, p.lines.costs, sign)
			if sign > 0 {
				w.extents.Add(p.extents)
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	first, lines := map[node]int{}, map[node][]result.SourceLine{}
	for f := range all.extents {
		key := node{name: f.Name, file: cleanPath(f.File)}
		first[key] = max(first[key], f.Start)
	}
	for _, row := range all.lines.rows(true) {
		key := node{name: row.Function, file: row.File}
		lines[key] = append(lines[key], result.SourceLine{Line: row.Line, Flat: row.Flat, Cum: row.Cum})
	}
	for _, row := range all.functions.rows(true) {
		key := node{name: row.Function, file: row.File}
		slices.SortFunc(lines[key], func(a, b result.SourceLine) int { return a.Line - b.Line })
		row.Line = first[key]
		v.Listings = append(v.Listings, result.Listing{Row: row, Lines: append([]result.SourceLine{}, lines[key]...)})
	}
	if len(v.Listings) == 0 {
		return nil, nil, ErrNoMatch
	}
	return v, all.extents, nil
}
