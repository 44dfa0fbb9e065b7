package diagnose

import (
	"slices"

	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/rules/spin"
)

// spins makes a finding of each loop that spins, and returns the costs that those do not explain.
func (d *diagnoser) spins(costs []evidence.Cost) (rest []evidence.Cost) {
	for index := range d.run.Workloads {
		own := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return c.Workload != index })
		// A loop that only yields may have no cost of its own. Files are diagnosed one kind at a time.
		if len(own) == 0 && d.run.OfFiles() {
			continue
		}
		for _, c := range own {
			d.ran = append(append(d.ran, c.Site), c.Above...)
		}
		taken := map[int]bool{}
		_ = d.program.Try("the search for loops that spin", func() { taken = d.spinsOf(index, own) }) // nameFailures reports it
		for i, c := range own {
			if !taken[i] {
				rest = append(rest, c)
			}
		}
	}
	return rest
}

func (d *diagnoser) spinsOf(index int, costs []evidence.Cost) (taken map[int]bool) {
	taken = map[int]bool{}
	finder := spin.Finder{Bodies: d.resources().Bodies, Costs: costs, Snapshots: d.snapshotsOf(index)}
	finder.Yielding, finder.Switching = d.schedulerShares(index)
	// A command's loops have mostly ended by its last snapshot.
	if w := &d.run.Workloads[index]; w.Kind == run.Command && finder.NeedsSnapshots() {
		finder.Snapshots = blocked.ReadAll(d.program, d.run, w)
	}
	for _, s := range finder.Find() {
		known := slices.IndexFunc(d.Findings, func(f result.Finding) bool {
			return f.Rule == spin.Rule.Name && f.File == s.At.File && f.Line == s.At.Line
		})
		hit := &rules.Hit{Rule: spin.Rule, Costs: []evidence.Cost{{Workload: index, Kind: evidence.CPU, Site: s.At, Share: s.Scheduler}}}
		for _, i := range s.Costs {
			c := costs[i]
			c.Site, c.Caller, c.Above, taken[i] = s.At, stack.Frame{}, nil, true
			hit.Costs = append(hit.Costs, c)
		}
		if known >= 0 { // in another benchmark
			continue
		}
		f := d.add(hit, d.declared(s.At))
		f.Message, f.Advice, f.Likely, f.Cost, f.MostGain, f.Mechanisms = s.Message, s.Advice, s.Likely, result.OfCPU, 0, []result.Mechanism{}
		d.spinning = append(d.spinning, s.Covers)
	}
	return taken
}

// schedulerShares returns the parts of a program's CPU time that went to Gosched, and to other switches and to timers.
// Those samples are on the scheduler's own stack, so they have no line of the user's.
func (d *diagnoser) schedulerShares(index int) (yielding, switching float64) {
	const fewestSamples = 5
	w := &d.run.Workloads[index]
	var all float64
	profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.CPU || w.Kind == "" })
	input.EachProfile(d.run, profiles, func(_ run.Profile, set *stack.Set, err error) {
		if err != nil || set.Column("samples") < 0 {
			return
		}
		var outermost []stack.Frame
		for i := range set.Len() {
			samples, locations := float64(set.Row(i)[set.Column("samples")]), set.Stack(i)
			outermost, all = set.AppendFrames(outermost[:0], locations[max(0, len(locations)-2):]), all+samples
			if blocked.Through(outermost, "runtime.gosched_m") {
				yielding += samples
			} else if blocked.Through(outermost, "runtime.mcall") {
				switching += samples
			}
		}
	})
	if yielding+switching < fewestSamples {
		return 0, 0
	}
	return yielding / all, switching / all
}

// isTraceOfSpin reports whether a finding is how a loop that spins looks in a trace.
func (d *diagnoser) isTraceOfSpin(f result.Finding) bool {
	return f.FromTrace && slices.ContainsFunc(d.spinning, func(covers func(stack.Frame) bool) bool { return covers(stack.Frame{File: f.File, Line: f.Line}) })
}
