package evidence

import (
	"cmp"
	"slices"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// Retained is the memory of one class that was allocated under one line of the user's, however far down.
type Retained struct {
	Class string
	Line  stack.Frame
	// From and To are the bytes in use at the first snapshot and at the highest, and Objects their number then.
	From, To, Objects int64
	Allocated         int64 // since the process began
	Share             float64
	Steady            bool // it rose all along
}

// RetainedUnder follows a workload's heap snapshots. classesOf names the classes of an allocation by the frames around
// its site. Those above count too, since a library may call a driver, which is then the site.
func RetainedUnder(program *source.Program, r *run.Run, index int, classesOf func(around []stack.Frame) []string) (all []Retained) {
	const least = 1 << 20
	b := &blamer{program: program, workload: &r.Workloads[index], anyPhase: true}
	heaps := slices.DeleteFunc(slices.Clone(b.workload.Profiles), func(p run.Profile) bool { return p.Kind != run.Heap })
	slices.SortStableFunc(heaps, func(p, q run.Profile) int { return cmp.Compare(p.At, q.At) })
	type key struct {
		class string
		line  stack.Frame
	}
	type series struct{ bytes, objects, allocated []int64 }
	for _, last := range run.LastSnapshots(heaps) {
		snapshots := slices.DeleteFunc(slices.Clone(heaps), func(p run.Profile) bool { return p.Source != last.Source })
		var keys []key
		var times []float64
		var totals []int64
		byKey := map[key]*series{}
		input.EachProfile(r, snapshots, func(p run.Profile, set *stack.Set, err error) {
			if err != nil || set.Column("inuse_space") < 0 || set.Column("inuse_objects") < 0 || set.Column("alloc_space") < 0 {
				return
			}
			at := len(times)
			times, totals = append(times, p.At), append(totals, set.Sum("inuse_space"))
			for i, verdict := range b.judged(set) {
				for _, class := range classesOf(slices.Concat(verdict.cost.Beneath, verdict.cost.Above)) {
					for _, line := range append([]stack.Frame{verdict.cost.Site}, verdict.cost.Above...) {
						k := key{class, line}
						if line.File == "" {
							continue
						} else if n := len(snapshots); byKey[k] == nil {
							byKey[k], keys = &series{make([]int64, n), make([]int64, n), make([]int64, n)}, append(keys, k)
						}
						byKey[k].bytes[at] += set.Row(i)[set.Column("inuse_space")]
						byKey[k].objects[at] += set.Row(i)[set.Column("inuse_objects")]
						byKey[k].allocated[at] += set.Row(i)[set.Column("alloc_space")]
					}
				}
			}
		})
		for _, k := range keys {
			s := byKey[k]
			counts := s.bytes[:len(times)]
			peak := slices.Index(counts, slices.Max(counts))
			isCommand := b.workload.Kind == run.Command
			all = append(all, Retained{
				Class: k.class, Line: k.line, From: counts[0], To: counts[peak], Objects: s.objects[peak], Allocated: slices.Max(s.allocated),
				Share:  float64(counts[peak]) / float64(max(totals[peak], 1)),
				Steady: grows(times, counts, least) || (isCommand && grewUntilReleased(times, counts, s.allocated, least)),
			})
		}
	}
	return all
}
