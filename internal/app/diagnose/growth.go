package diagnose

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// growth lists what grows in some workloads, and makes a finding of each line of the user's that
// leaks goroutines or memory. A benchmark's heap is left out: it grows with the number of operations.
func (d *diagnoser) growth(from, to int) {
	grown := map[int][]evidence.Growth{}
	for i := from; i < to; i++ {
		grown[i] = evidence.Grown(d.program, d.run, i)
		for _, g := range grown[i] {
			if d.run.Workloads[i].Kind != "" {
				d.Growth = append(d.Growth, result.Growth{
					Kind: g.Kind, Function: g.Site.Function, File: g.Site.File, Line: g.Site.Line, From: g.From, To: g.To, Replica: g.Source,
				})
			}
		}
	}
	// One function can leak both.
	d.leaks(run.Goroutine, grown)
	d.leaks(run.Heap, grown)
}

// leaks makes the findings of one kind, from what grew in each workload.
func (d *diagnoser) leaks(kind string, grown map[int][]evidence.Growth) {
	var leaks []evidence.Cost
	worst := map[stack.Frame]evidence.Growth{}
	for _, i := range slices.Sorted(maps.Keys(grown)) {
		w := d.run.Workloads[i]
		for _, g := range grown[i] {
			if g.Kind != kind || !g.Own || (kind == run.Heap && w.Kind == "") {
				continue
			}
			known, again := worst[g.Site]
			if g.To-g.From > known.To-known.From {
				worst[g.Site] = g
			}
			if !again || w.Kind == "" { // replicas are one workload
				leaks = append(leaks, evidence.Cost{Workload: i, Kind: evidence.Leak, Site: g.Site, Share: g.Share})
			}
		}
	}
	var kept []*keptMemory
	for _, costs := range groupBy(leaks, d.declaration) {
		g := worst[ranked(costs, func(c evidence.Cost) int { return c.Site.Line })[0][0].Site]
		if g.Kind == run.Heap {
			kept = append(kept, d.keptBy(g, costs))
			continue
		}
		f := d.add(&rules.Hit{Rule: rules.GoroutineLeak, Costs: costs}, d.declared(g.Site))
		for _, c := range costs {
			d.noteGoroutines(f, c.Site, worst[c.Site].Stuck)
		}
		f.Likely = !g.Steady || g.Released // a command may wait for them all before it ends
		if f.Likely {
			f.Message = "goroutines that are started here have piled up"
		}
		f.Cost, f.Message = result.OfGoroutines, fmt.Sprintf("%s: from %s to %s", f.Message, unit.Count(float64(g.From)), unit.Count(float64(g.To)))
		if cause, advice := d.stall(g.Stuck, g.Site); cause != "" {
			f.Message, f.Advice = f.Message+"; "+cause, advice
		}
		where := fmt.Sprintf("%s in %s (%s:%d)", cmp.Or(g.State, "waiting"), stack.Short(g.Stuck.Function), filepath.Base(g.Stuck.File), g.Stuck.Line)
		f.Mechanisms = []result.Mechanism{{Name: where, Share: 1}}
	}
	for _, parts := range byStore(kept) {
		d.retained(parts)
	}
}

// stall says why goroutines that were started on one line cannot get past another, if the source shows it.
func (d *diagnoser) stall(stuck, start stack.Frame) (cause, advice string) {
	// Without source, the leak is still a finding.
	fn, _ := d.program.FuncAt(d.program.Locate(stuck), stuck.Line)
	starter, _ := d.program.FuncAt(d.program.Locate(start), start.Line)
	return causeIn(fn, func() (string, string) { return rules.Stall(fn, stuck.Line, starter, start.Line) })
}

// keptMemory is the growing memory that one function allocates.
type keptMemory struct {
	evidence.Growth // of its heaviest line
	costs           []evidence.Cost
	cause, advice   string
	store           *types.Var // the map or slice that keeps it, if that is known
	isStorer        bool       // the function is also the one that adds to the store
}

func (d *diagnoser) keptBy(g evidence.Growth, costs []evidence.Cost) *keptMemory {
	k := &keptMemory{Growth: g, costs: costs}
	fn, _ := d.program.FuncAt(d.program.Locate(g.Site), g.Site.Line) // without source, the growth is still a finding
	k.cause, k.advice = causeIn(fn, func() (string, string) {
		store, storer := rules.KeptIn(fn, g.Site.Line)
		k.store, k.isStorer = store, storer == fn
		return rules.Keeper(fn, g.Site.Line)
	})
	return k
}

// byStore groups the memory that one map or slice keeps, since its keys, its values and its own room are one fault.
// The function that adds to it comes first unless its part is small, so that the finding's id does not depend on
// which of two similar parts is the larger.
func byStore(all []*keptMemory) (groups [][]*keptMemory) {
	const leastPart = 0.25
	slices.SortStableFunc(all, func(a, b *keptMemory) int { return cmp.Compare(b.To, a.To) })
	for _, k := range all {
		i := slices.IndexFunc(groups, func(group []*keptMemory) bool { return k.store != nil && group[0].store == k.store })
		switch {
		case i < 0:
			groups = append(groups, []*keptMemory{k})
		case k.isStorer && !groups[i][0].isStorer && float64(k.To) >= leastPart*float64(groups[i][0].To):
			groups[i] = slices.Insert(groups[i], 0, k)
		default:
			groups[i] = append(groups[i], k)
		}
	}
	return groups
}

// retained makes one finding, on the line of the first part.
func (d *diagnoser) retained(parts []*keptMemory) {
	first, where := parts[0], "here"
	costs, from, to, isSteady := first.costs, first.From, first.To, first.Steady
	var facts []string
	for _, other := range parts[1:] {
		for _, c := range other.costs {
			c.Site = first.Site
			costs = append(costs, c)
		}
		from, to, isSteady = from+other.From, to+other.To, isSteady || other.Steady
		where = "here and in " + unit.Plural(len(parts)-1, "other function")
		facts = append(facts, fmt.Sprintf("Of that, %s is allocated in %s.", unit.Bytes(float64(other.To)), d.placeOf(other.Site)))
	}
	f := d.add(&rules.Hit{Rule: rules.RetainedMemory, Costs: costs}, d.declared(first.Site))
	// A command that is building its result grows steadily too.
	building := d.run.Workloads[costs[0].Workload].Kind == run.Command
	f.Cost, f.Likely, f.Amount, f.Mechanisms = result.OfMemory, !isSteady || building, float64(to), []result.Mechanism{}
	f.Message = fmt.Sprintf("memory that is allocated %s grew from %s to %s", where, unit.Bytes(float64(from)), unit.Bytes(float64(to)))
	f.Facts = append(f.Facts, facts...)
	if first.cause != "" {
		f.Message, f.Advice = f.Message+": "+first.cause, first.advice
	}
}
