package evidence

import (
	"cmp"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// Readings is the counters of one process at some moments, oldest first.
type Readings []agent.Stats

// ReadingsOf returns those of each process of a workload.
func ReadingsOf(r *run.Run, w *run.Workload) (processes []Readings) {
	bySource := map[string]Readings{}
	for _, p := range w.Profiles {
		if p.Kind != run.Metrics {
			continue
		}
		for _, name := range []string{p.Base, p.File} {
			if text, err := os.ReadFile(r.File(name)); err == nil && name != "" {
				bySource[p.Source] = append(bySource[p.Source], agent.ParseStats(string(text)))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bySource)) {
		readings := bySource[name]
		slices.SortFunc(readings, func(a, b agent.Stats) int { return cmp.Compare(a["time_ns"], b["time_ns"]) })
		processes = append(processes, readings)
	}
	return processes
}

// Last returns the newest. There must be one.
func (rs Readings) Last() agent.Stats { return rs[len(rs)-1] }

// Largest returns the reading in which a figure is largest.
func (rs Readings) Largest(figure func(agent.Stats) float64) agent.Stats {
	return slices.MaxFunc(rs, func(a, b agent.Stats) int { return cmp.Compare(figure(a), figure(b)) })
}

// Grows reports whether a figure rose all along, and by least or more.
func (rs Readings) Grows(figure func(agent.Stats) float64, least float64) bool {
	var times []float64
	var counts []int64
	for _, s := range rs {
		times, counts = append(times, (s["time_ns"]-rs[0]["time_ns"])/1e9), append(counts, int64(figure(s)))
	}
	return len(rs) > 0 && grows(times, counts, int64(least))
}

// Gain is how much a figure rose from the first reading to the last.
func (rs Readings) Gain(figure func(agent.Stats) float64) float64 {
	return figure(rs.Last()) - figure(rs[0])
}

// Collecting returns the program's own collections from the first reading to the last, without those that whet
// forced. share is their part of the CPU time, or 0 if the readings do not have it.
func (rs Readings) Collecting() (cycles, share float64) {
	used := rs.Last().Since(rs[0])
	forced, known := used["agent_gc_cycles"]
	if !known {
		forced = used["/gc/cycles/forced:gc-cycles"]
	}
	// A forced collection puts off the next one, so those count that the program's allocation called for anyway.
	room := rs.Last()["/gc/heap/goal:bytes"] - rs.Last()["/gc/heap/live:bytes"]
	due := math.Floor(used["alloc_bytes"] / max(room, 1))
	cycles = max(used["gc_cycles"]-forced, min(used["gc_cycles"], due))
	if cycles <= 0 {
		return 0, 0
	}
	all := used.ShareOfCPU(used["/cpu/classes/gc/total:cpu-seconds"])
	own := all * cycles / used["gc_cycles"]
	return cycles, own / max(own+1-all, 1e-9)
}

// LiveHeap returns what each line holds in a workload's last heap profile, with Amount in bytes and Allocs in
// objects, and the size of that heap. For a command it takes the one before, if much was let go at the end.
func LiveHeap(program *source.Program, r *run.Run, index int) (costs []Cost, size float64) {
	w := r.Workloads[index]
	// What a benchmark sets up is in the heap too, so all stacks are judged as those of a saved file.
	s := &scale{run: r, blamer: blamer{program: program, workload: &run.Workload{Kind: run.Saved, Package: w.Package, Profiles: w.Profiles}}}
	snapshots := s.profiles(run.Heap)
	if w.Kind == "" {
		snapshots = s.profiles(run.Alloc)
	}
	if len(snapshots) == 0 {
		return nil, 0
	}
	slices.SortStableFunc(snapshots, func(a, b run.Profile) int { return cmp.Compare(b.At, a.At) })
	live := s.readSome(run.Heap, snapshots[:1], "inuse_space", "inuse_objects")
	if w.Kind == run.Command && len(snapshots) > 1 {
		if before := s.withoutGarbage(snapshots[1]); before.sum(charged) > 1.5*live.sum(charged) {
			live = before
		}
	}
	size = live.sum(charged, nobody, harness)
	for _, e := range live.charged() {
		e.cost.Workload, e.cost.Kind, e.cost.Amount, e.cost.Allocs, e.cost.Share = index, Live, e.value, e.count, e.value/size
		costs = append(costs, e.cost)
	}
	return costs, size
}

// withoutGarbage reads a heap profile of a busy program, in which all that was allocated during the last collection
// counts as live. It leaves out the stacks that hold only a small part of what they have allocated.
func (s *scale) withoutGarbage(p run.Profile) (kept entries) {
	const leastKept = 0.25
	made := s.readSome(run.Heap, []run.Profile{p}, "alloc_space", "alloc_objects")
	for i, e := range s.readSome(run.Heap, []run.Profile{p}, "inuse_space", "inuse_objects") {
		if i < len(made) && e.value >= leastKept*made[i].value {
			kept = append(kept, e)
		}
	}
	return kept
}

// MostGoroutines returns the goroutines of the snapshot that has most, the largest group first.
func MostGoroutines(r *run.Run, w *run.Workload) (groups []dump.Group) {
	most := int64(0)
	snapshots := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.Goroutine })
	input.EachProfile(r, snapshots, func(_ run.Profile, set *stack.Set, err error) {
		if err == nil && set.Sum("goroutine") > most {
			most, groups = set.Sum("goroutine"), dump.Groups(set)
		}
	})
	return groups
}

// Seen returns the declared functions that some of a workload's profiles show to have run, with their CPU samples.
func Seen(r *run.Run, w *run.Workload) map[string]int {
	seen := map[string]int{}
	profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.CPU && p.Kind != run.Alloc })
	for i := range profiles {
		profiles[i].Base = "" // what ran before the capture has run too
	}
	input.EachProfile(r, profiles, func(_ run.Profile, set *stack.Set, err error) {
		if err != nil {
			return // Weigh names that gap
		}
		samples, column := map[string]int{}, set.Column("samples")
		for sample := range set.All() {
			n := 0
			if column >= 0 {
				n = int(sample.Values[column])
			}
			for _, f := range sample.Frames {
				samples[f.Function] += n
			}
		}
		for function, n := range samples {
			seen[strings.Clone(stack.Owner(function))] += n
		}
	})
	return seen
}
