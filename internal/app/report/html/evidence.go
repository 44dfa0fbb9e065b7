package html

import (
	"cmp"
	"context"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// shown is one type of value that gets a flame graph.
type shown struct{ id, valueType, title string }

// kinds are in the order in which the page offers them. One with no types shows all that its files have.
var kinds = []struct {
	kind  string
	types []shown
}{
	{run.CPU, []shown{{"cpu", "cpu", "CPU time"}}},
	{run.Alloc, []shown{{"alloc", "alloc_space", "Allocated bytes"}, {"objects", "alloc_objects", "Allocated objects"}}},
	{run.Heap, []shown{{"heap", "inuse_space", "Live heap"}, {"live-objects", "inuse_objects", "Live objects"}}},
	{run.Mutex, []shown{{"mutex", "delay", "Lock waits"}}},
	{run.Block, []shown{{"block", "delay", "Blocking"}}},
	{prof.Contention, []shown{{"contention", "delay", "Contention"}}},
	{run.Goroutine, []shown{{"goroutine", "goroutine", "Goroutines"}}},
	{run.Leaked, []shown{{"leaked", "goroutineleak", "Leaked goroutines"}}},
	{run.Threads, []shown{{"threads", "threadcreate", "Threads created"}}},
	{prof.Other, nil},
}

func profilesOf(w run.Workload, kind string) []run.Profile {
	profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != kind })
	if run.IsSnapshot(kind) {
		return run.LastSnapshots(profiles)
	}
	return profiles
}

// read returns some workloads' sets of one kind. What cannot be read is a gap.
func (r *Report) read(from *run.Run, workloads []run.Workload, kind string) (pieces []piece) {
	names := partNames(workloads)
	for _, w := range workloads {
		part := names[workloadKey{w.Package, w.Name}]
		input.EachProfile(from, profilesOf(w, kind), func(p run.Profile, set *stack.Set, err error) {
			if err != nil {
				r.Gaps = append(r.Gaps, result.Gap{What: "the flame graph", Why: "lacks " + p.File + ", which cannot be read: " + err.Error(), Remedy: "capture it again"})
				return
			}
			if p.Base != "" { // estimates can fall a little, which is no difference to show
				for i, value := range set.Values {
					set.Values[i] = max(value, 0)
				}
			}
			pieces = append(pieces, piece{Set: set, part: cmp.Or(p.Source, part), scale: 1})
		})
	}
	return pieces
}

// typesIn returns what to show of some pieces. Another profiler's files may have none of the usual types.
func typesIn(pieces []piece, usual []shown) []shown {
	if len(usual) > 0 && slices.ContainsFunc(pieces, func(pc piece) bool { return pc.Column(usual[0].valueType) >= 0 }) {
		return usual
	}
	const most = 8
	var all []shown
	for _, pc := range pieces {
		for _, t := range pc.Types {
			if s := (shown{"values", t.Name, "Profile of " + t.Name}); !slices.Contains(all, s) && len(all) < most {
				all = append(all, s)
			}
		}
	}
	return all
}

// AddRun adds a run's profiles, the part of its traces that is in a window, and its GC logs.
func (r *Report) AddRun(ctx context.Context, from *run.Run, window schedule.Options) error {
	if r.extents == nil {
		r.extents = stack.Extents{}
	}
	r.parts = partNames(from.Workloads)
	for _, k := range kinds {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		pieces := r.read(from, from.Workloads, k.kind)
		for _, pc := range pieces {
			r.extents.Add(pc.Extents())
		}
		pieces = r.byRoute(pieces)
		for _, t := range typesIn(pieces, k.types) {
			r.addProfile(&profile{ID: t.id, Title: t.title}, pieces, t.valueType)
		}
	}
	r.addCollections(ctx, from)
	return r.addTraces(ctx, from, window)
}

// Side is the workloads on one side of a change, and the run that holds their files.
type Side struct {
	Run       *run.Run
	Workloads []run.Workload
}

// SideOf is all of a run.
func SideOf(r *run.Run) Side { return Side{r, r.Workloads} }

// AddChange adds differential profiles, workload by workload if the sides have any in common.
// It reports whether they had a kind of profile in common.
func (r *Report) AddChange(before, after Side, notes ...string) bool {
	const mostWorkloads = 8
	known, shared := len(r.data.Profiles), 0
	for _, w := range after.Workloads {
		i := slices.IndexFunc(before.Workloads, func(old run.Workload) bool { return old.Name == w.Name && old.Package == w.Package })
		if i < 0 || w.Kind == run.Saved {
			continue
		}
		shared++
		if shared <= mostWorkloads {
			r.addChange(" in "+w.Name, Side{before.Run, before.Workloads[i : i+1]}, Side{after.Run, []run.Workload{w}}, notes)
		}
	}
	if shared == 0 {
		r.addChange("", before, after, notes)
	} else if shared > mostWorkloads {
		r.drop("The last %s have no differential flame graph.", unit.Plural(shared-mostWorkloads, "workload"))
	}
	return len(r.data.Profiles) > known
}

func (r *Report) addChange(where string, before, after Side, notes []string) {
	for _, k := range kinds {
		old, fresh := r.read(before.Run, before.Workloads, k.kind), r.read(after.Run, after.Workloads, k.kind)
		if len(old) == 0 || len(fresh) == 0 {
			continue
		}
		oldOps, newOps, per := before.operations(k.kind), after.operations(k.kind), ""
		if oldOps > 0 && newOps > 0 {
			per = after.Workloads[0].Per()
		} else {
			oldOps, newOps = 1, 1
		}
		var pieces []piece
		for _, pc := range old {
			pieces = append(pieces, piece{Set: pc.Set, scale: -1 / oldOps})
		}
		for _, pc := range fresh {
			pieces = append(pieces, piece{Set: pc.Set, scale: 1 / newOps})
		}
		for _, t := range typesIn(pieces, k.types) {
			notes := notes
			if per != "" && k.kind == run.CPU {
				notes = append(slices.Clone(notes), "These are sampled in one run of each side, so their totals differ from the timed rounds'.")
			}
			pieces := pieces
			if before.Run.Origin != nil || after.Run.Origin != nil {
				pieces = levelled(pieces, len(old), t.valueType)
				notes = append(slices.Clone(notes), "The old side is scaled to the new side's total, since ranges, replicas and traffic differ. This shows how shares moved.")
			}
			r.addProfile(&profile{ID: "change-" + t.id, Title: "Change: " + t.title + where, Per: per, Diff: true, Notes: notes}, pieces, t.valueType)
		}
	}
}

// levelled scales the first few pieces, which are the old side's, to weigh as much as the rest.
func levelled(pieces []piece, old int, valueType string) []piece {
	sum := func(pieces []piece) (total float64) {
		for _, pc := range pieces {
			total += float64(pc.Sum(valueType))
		}
		return max(total, 1)
	}
	pieces = slices.Clone(pieces)
	scale := -sum(pieces[old:]) / sum(pieces[:old])
	for i := range pieces[:old] {
		pieces[i].scale = scale
	}
	return pieces
}

// operations is how many a side's profiles of one kind cover, or 0 if that is not known.
func (s Side) operations(kind string) (ops float64) {
	if len(s.Workloads) != 1 || run.IsSnapshot(kind) {
		return 0
	}
	if w := s.Workloads[0]; w.Kind == run.Live && w.Load != nil {
		kind = run.Alloc // its CPU profile is in pieces, over the same requests
	}
	for _, p := range profilesOf(s.Workloads[0], kind) {
		ops = max(ops, float64(p.Ops)) // each replica's profile has the number for all of them
	}
	return ops
}
