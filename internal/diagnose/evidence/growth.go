package evidence

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// Growth is something of which a process had steadily more, over a series of snapshots.
type Growth struct {
	Kind   string      // run.Heap, run.Goroutine or run.Threads
	Site   stack.Frame // that allocates it, or starts it; empty for threads
	Own    bool        // the user can change the site
	Source string      // the replica
	From   int64
	To     int64
	Share  float64 // of all there is of its kind, at the end
	Steady bool    // it rose all along; otherwise the last snapshot merely has more than the first
	// Released is set if a command let go of it as it ended. To and Share are then of the snapshot before.
	Released bool

	// Where most of such goroutines are, and in what state, if that is known.
	Stuck stack.Frame
	State string
}

// The least growth that counts. A heap profile has one sample for every 512 KB.
var leastGrowth = map[string]int64{run.Goroutine: 8, run.Threads: 8, run.Heap: 3 << 20}

// Grown returns what grows in one of a run's workloads, the largest share first.
func Grown(program *source.Program, r *run.Run, index int) []Growth {
	b := &blamer{program: program, workload: &r.Workloads[index], anyPhase: true}
	series := map[[2]string][]run.Profile{}
	for _, p := range b.workload.Profiles {
		if key := [2]string{p.Kind, p.Source}; leastGrowth[p.Kind] > 0 {
			series[key] = append(series[key], p)
		}
	}
	var all []Growth
	for _, snapshots := range series {
		slices.SortFunc(snapshots, func(a, b run.Profile) int { return cmp.Compare(a.At, b.At) })
		all = append(all, b.grown(r, snapshots)...)
	}
	slices.SortFunc(all, func(a, b Growth) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.To-b.From, a.To-a.From), cmp.Compare(a.Site.Function+a.Source, b.Site.Function+b.Source))
	})
	return all
}

// amount is part of one snapshot.
type amount struct {
	Growth
	n         int64
	allocated int64 // bytes since the process began, of which n are live
}

func (b *blamer) grown(r *run.Run, snapshots []run.Profile) []Growth {
	var times []float64
	counts, largest := map[stack.Frame][]int64{}, map[stack.Frame]amount{}
	allocated := map[stack.Frame][]int64{}
	var totals []int64
	kind, least, creators := snapshots[0].Kind, leastGrowth[snapshots[0].Kind], true
	if kind == run.Goroutine { // only a dump says who started one; if one snapshot is not a dump, none may rely on that
		input.EachProfile(r, snapshots, func(_ run.Profile, set *stack.Set, err error) { creators = creators && (err != nil || dump.Is(set)) })
	}
	input.EachProfile(r, snapshots, func(p run.Profile, set *stack.Set, err error) {
		if err != nil {
			return
		}
		if kind == run.Heap && b.workload.Kind == run.Saved {
			least = max(4*set.Period, 64<<10)
		}
		times, totals = append(times, p.At), append(totals, 0)
		last := len(times) - 1
		alike := map[Growth]int64{}
		for _, a := range b.amounts(set, kind, creators) {
			a.Site.Function = stack.Elided(a.Site.Function)
			if counts[a.Site] == nil {
				counts[a.Site], allocated[a.Site] = make([]int64, len(snapshots)), make([]int64, len(snapshots))
			}
			counts[a.Site][last] += a.n
			allocated[a.Site][last] += a.allocated
			totals[last] += a.n
			alike[a.Growth] += a.n
			if alike[a.Growth] > largest[a.Site].n {
				largest[a.Site] = amount{Growth: a.Growth, n: alike[a.Growth]}
			}
		}
	})
	var grown []Growth
	for site := range maps.Keys(counts) {
		g, c := largest[site].Growth, counts[site][:len(times)]
		g.Steady = grows(times, c, least)
		// Goroutines that can run are a backlog of work, which main has waited for.
		isWork := g.State == "runnable" || g.State == "running"
		if !g.Steady && !isWork && b.workload.Kind == run.Command && grewUntilReleased(times, c, allocated[site], least) {
			g.Steady, g.Released, c = true, true, c[:len(c)-1]
		}
		if g.Steady || (b.workload.Kind == run.Saved && rose(c, least)) {
			g.Kind, g.Source, g.From, g.To = kind, snapshots[0].Source, c[0], c[len(c)-1]
			g.Share = float64(g.To) / float64(totals[len(c)-1])
			grown = append(grown, g)
		}
	}
	return grown
}

// grewUntilReleased reports whether counts rose all along, and fell only in the last snapshot. That of a command
// is taken after main has returned, when its variables are dead and its deferred calls have run.
// allocated is what the site had allocated by each snapshot, and is all zeros for what is not memory.
func grewUntilReleased(times []float64, counts, allocated []int64, least int64) bool {
	end := len(counts) - 1
	if end < 1 || counts[end] >= counts[end-1] || !grows(times[:end], counts[:end], least) {
		return false
	}
	// A snapshot of a busy program also has the garbage of one collection, and the goroutines of one batch. Those
	// do not rise time after time, and are a small part of what was allocated.
	const fewestRises, leastKept = 3, 0.25
	rises := 0
	for i := 1; i < end; i++ {
		if counts[i] > counts[i-1] {
			rises++
		}
	}
	if rises < min(fewestRises, end-1) {
		return false
	}
	made := allocated[end-1] - allocated[0]
	if made <= 0 {
		return true
	}
	// The site may have stopped before the end. What it allocated since then tells how much it would have held.
	kept := float64(counts[end-1]-counts[0]) / float64(made)
	wouldHold := counts[end-1] + int64(kept*float64(allocated[end]-allocated[end-1]))
	return kept >= leastKept && grows(times, append(slices.Clone(counts[:end]), wouldHold), least)
}

// rose reports whether the last count is clearly above the first.
func rose(counts []int64, least int64) bool {
	return counts[len(counts)-1]-counts[0] >= max(least, counts[0]/10)
}

// grows reports whether counts rose all along. A pool or a cache that fills up rises only at first.
func grows(times []float64, counts []int64, least int64) bool {
	last := len(counts) - 1
	if last < 2 || counts[last]-counts[0] < least {
		return false
	}
	gain, rises := float64(counts[last]-counts[0]), 0
	for i := range last {
		if float64(counts[i]-counts[i+1]) > gain/10 {
			return false
		} else if counts[i+1] > counts[i] {
			rises++
		}
	}
	// from is the last snapshot that leaves a fifth of the time or more after it.
	from := last - 1
	for from > 1 && times[last]-times[from] < (times[last]-times[0])/5 {
		from--
	}
	return rises >= 2 && float64(counts[last]-counts[from])*(times[last]-times[0]) >= gain*(times[last]-times[from])/4
}

func (b *blamer) amounts(set *stack.Set, kind string, creators bool) (amounts []amount) {
	switch value := set.Column("inuse_space"); {
	case kind == run.Goroutine:
		for _, g := range dump.Groups(set) {
			amounts = append(amounts, b.goroutine(g, creators))
		}
	case kind == run.Threads:
		amounts = []amount{{n: set.Sum("threadcreate")}}
	case value >= 0:
		made := set.Column("alloc_space")
		for i, verdict := range b.judged(set) {
			a := amount{Growth: Growth{Site: verdict.cost.Site, Own: true}, n: set.Row(i)[value]}
			if made >= 0 {
				a.allocated = set.Row(i)[made]
			}
			if verdict.class != charged {
				frames := set.AppendFrames(nil, set.Stack(i))
				if verdict.class != nobody || len(frames) == 0 {
					continue
				}
				a.Site, a.Own = frames[0], false
			}
			amounts = append(amounts, a)
		}
	}
	return amounts
}

// goroutine charges one to the go statement, if that is the user's, and else to their outermost line in it.
func (b *blamer) goroutine(g dump.Group, creators bool) amount {
	// A dump of a benchmark is taken moments after it, when a sleeper may just not be done yet.
	if b.workload.Kind == "" && (g.State == "sleep" || g.State == "runnable" || g.State == "running") {
		return amount{}
	}
	a := amount{n: g.Count, Growth: Growth{State: g.State}}
	// Only some forms of dump show the wrapper that the compiler writes for a go statement.
	candidates := slices.DeleteFunc(slices.Clone(g.Frames), func(f stack.Frame) bool { return strings.Contains(f.Function, ".gowrap") })
	if creators && g.Creator.Function != "" {
		candidates = append(candidates, g.Creator)
	}
	for _, f := range candidates {
		if place := b.program.Locate(f); b.changeable(place) && !isMeasuring(f) {
			f.File = place.File
			a.Site, a.Own, a.Stuck = f, true, cmp.Or(a.Stuck, f)
		} else if !a.Own && !strings.HasPrefix(f.Function, "runtime.") {
			a.Site = f
		}
	}
	return a
}
