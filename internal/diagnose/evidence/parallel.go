package evidence

import (
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// mainRoots are on the stack of the one goroutine that runs a command, a benchmark or a test.
var mainRoots = []string{"runtime.main", "testing.(*B).runN", "testing.tRunner"}

// singleAccesses starts the names of the functions that do little but touch one word of memory. A lock's slow
// path is not among them: time there means that goroutines want the same lock.
// Since Go 1.24: internal/sync.
var singleAccesses = []string{
	"sync/atomic.", "internal/runtime/atomic.", "sync.(*Mutex).Lock", "sync.(*Mutex).Unlock", "internal/sync.(*Mutex).Lock", "internal/sync.(*Mutex).Unlock",
	"sync.(*RWMutex).RLock", "sync.(*RWMutex).RUnlock", "sync.(*RWMutex).Lock", "sync.(*RWMutex).Unlock", "testing.(*PB).Next", "runtime.asyncPreempt",
}

// ParallelLines returns the CPU time that goroutines other than the main one spend in a line's own instructions,
// its atomic operations and its locking. Waiting for a cache line shows there. cores is how many were in use.
func ParallelLines(program *source.Program, r *run.Run, index int) (costs []Cost, cores float64) {
	b := &blamer{program: program, workload: &r.Workloads[index]}
	profiles := slices.DeleteFunc(slices.Clone(b.workload.Profiles), func(p run.Profile) bool { return p.Kind != run.CPU })
	samples := map[stack.Frame]float64{}
	var all, used, seconds float64
	input.EachProfile(r, profiles, func(p run.Profile, set *stack.Set, err error) {
		if err != nil || column(set, "samples") == nil {
			return // Weigh names that gap
		}
		count := column(set, "samples")
		used, seconds = used+float64(set.Sum("cpu"))/1e9, seconds+p.Seconds
		for sample := range set.All() {
			all += count(sample.Values)
			if site, ok := b.parallelSite(sample.Frames); ok {
				samples[site] += count(sample.Values)
			}
		}
	})
	for site, n := range samples {
		costs = append(costs, Cost{Workload: index, Kind: CPU, Site: detached(site), Share: n / all, Samples: int(n)})
	}
	return costs, used / max(seconds, 1e-9)
}

func (b *blamer) parallelSite(frames []stack.Frame) (site stack.Frame, ok bool) {
	if slices.ContainsFunc(frames, func(f stack.Frame) bool { return slices.Contains(mainRoots, f.Function) }) {
		return site, false
	}
	for _, f := range frames {
		if slices.ContainsFunc(singleAccesses, func(start string) bool { return strings.HasPrefix(f.Function, start) }) {
			continue
		}
		place := b.program.Locate(f)
		f.File = place.File
		return f, b.changeable(place) && !isMeasuring(f)
	}
	return site, false
}
