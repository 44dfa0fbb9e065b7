package values

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/types"
	"maps"
	"os"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/values/counter"
)

// Report is what one process counted.
type Report = counter.Report

// ReadReport reads the file that a process has saved.
func ReadReport(path string) (*Report, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	report := new(Report)
	return report, json.Unmarshal(data, report)
}

// usualShare is the part of all values that a usual length or number of turns covers.
const usualShare = 0.99

// Counts turns a report into counts by function. The process ran so many operations; a program has 0.
func (o *Overlay) Counts(report *Report, ops int64) Set {
	set := Set{}
	for id, s := range o.sites {
		tally := report.Sites[id]
		if tally == nil {
			continue
		}
		counts := set.For(s.fn)
		switch at := Offset(s.fn, s.node); s.node.(type) {
		case *ast.FuncDecl, *ast.FuncLit:
			counts.Bodies[at] = s.call(tally, ops)
		case *ast.CallExpr:
			counts.Calls[at] = s.call(tally, ops)
		default:
			counts.Loops[at] = loop(tally, ops)
		}
	}
	return set
}

func share(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func (s site) call(t *counter.Tally, ops int64) *Call {
	c := &Call{
		N: t.Events, PerOp: share(t.Events, ops), Capped: t.Events >= counter.MostEvents, Distinct: t.Tuples.Count, Many: t.Tuples.Many,
		Repeated: share(t.Repeated, t.Exact), Unchanged: share(t.Unchanged, t.Returned),
	}
	args := describeAll(t.Args, s.args)
	c.Receiver, c.Args, c.Results = args[0], args[1:], describeAll(t.Results, s.results)
	return c
}

func describeAll(counted []*counter.Value, static []types.Type) []*Value {
	all := make([]*Value, len(static))
	for i, v := range counted[:min(len(counted), len(static))] {
		if v != nil {
			all[i] = describe(v, static[i])
		}
	}
	return all
}

func describe(v *counter.Value, static types.Type) *Value {
	out := &Value{
		N: v.N, Distinct: v.Distinct.Count, Many: v.Distinct.Many, MaxLen: v.MaxLen,
		Empty: share(v.Lengths[0], v.N), ASCII: share(v.ASCII, v.N), Nil: share(v.Nil, v.N), True: share(v.True, v.N),
		Small:     share(v.Small, v.N),
		MedianLen: min(covering(v.Lengths, 0.5), v.MaxLen), UsualLen: min(covering(v.Lengths, usualShare), v.MaxLen),
	}
	if !types.IsInterface(static) && static.String() != "reflect.Value" {
		return out
	}
	if _, isParameter := types.Unalias(static).(*types.TypeParam); isParameter {
		out.Nil = share(v.Nil+v.NilInterface, v.N)
	} else {
		out.Nil = share(v.NilInterface, v.N)
	}
	const mostTypes, longestName = 8, 120
	names := slices.SortedFunc(maps.Keys(v.Types), func(a, b string) int { return cmp.Or(cmp.Compare(v.Types[b], v.Types[a]), cmp.Compare(a, b)) })
	for _, name := range names[:min(len(names), mostTypes)] {
		out.Types = append(out.Types, TypeShare{unit.Shorten(name, longestName), share(v.Types[name], v.N)})
	}
	return out
}

// covering returns the least length that covers a part of a histogram.
func covering(histogram map[int]int64, part float64) int {
	var all, seen int64
	for _, n := range histogram {
		all += n
	}
	for _, bucket := range slices.Sorted(maps.Keys(histogram)) {
		seen += histogram[bucket]
		if share(seen, all) >= part {
			return counter.Largest(bucket)
		}
	}
	return 0
}

func loop(t *counter.Tally, ops int64) *Loop {
	// An entry ended in a bucket if it reached that one and not the next.
	ended := map[int]int64{0: t.Events - t.Reached[1]}
	for bucket, n := range t.Reached {
		ended[bucket] = n - t.Reached[bucket+1]
	}
	return &Loop{
		Entries: t.Events, Turns: t.Turns, PerOp: share(t.Events, ops), Capped: max(t.Events, t.Turns) >= counter.MostEvents,
		Empty: share(ended[0], t.Events), UsualTurns: covering(ended, usualShare),
	}
}
