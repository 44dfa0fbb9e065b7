package diagnose

import (
	"cmp"
	"fmt"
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
	for _, costs := range groupBy(leaks, d.declaration) {
		g := worst[ranked(costs, func(c evidence.Cost) int { return c.Site.Line })[0][0].Site]
		if g.Kind == run.Heap {
			d.retained(g, costs)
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
}

// stall says why goroutines that were started on one line cannot get past another, if the source shows it.
func (d *diagnoser) stall(stuck, start stack.Frame) (cause, advice string) {
	// Without source, the leak is still a finding.
	fn, _ := d.program.FuncAt(d.program.Locate(stuck), stuck.Line)
	starter, _ := d.program.FuncAt(d.program.Locate(start), start.Line)
	return causeIn(fn, func() (string, string) { return rules.Stall(fn, stuck.Line, starter, start.Line) })
}

func (d *diagnoser) retained(g evidence.Growth, costs []evidence.Cost) {
	fn, _ := d.program.FuncAt(d.program.Locate(g.Site), g.Site.Line) // without source, the growth is still a finding
	cause, advice := causeIn(fn, func() (string, string) { return rules.Keeper(fn, g.Site.Line) })
	f := d.add(&rules.Hit{Rule: rules.RetainedMemory, Costs: costs}, d.declared(g.Site))
	// A command that is building its result grows steadily too.
	building := d.run.Workloads[costs[0].Workload].Kind == run.Command
	f.Cost, f.Likely, f.Amount, f.Mechanisms = result.OfMemory, !g.Steady || building, float64(g.To), []result.Mechanism{}
	f.Message = fmt.Sprintf("memory that is allocated here grew from %s to %s", unit.Bytes(float64(g.From)), unit.Bytes(float64(g.To)))
	if cause != "" {
		f.Message, f.Advice = f.Message+": "+cause, advice
	}
}
