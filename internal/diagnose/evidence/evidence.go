// Package evidence charges a workload's cost to the lines that the user can change.
//
// Each sample goes to its innermost frame outside the standard library. CPU time, the
// collector's time and time lost to waiting are put in one unit, seconds, and each cost is a
// share of its own workload's total.
package evidence

import (
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/phases"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// Kind is the sort of cost.
type Kind int

// The kinds of cost.
const (
	CPU    Kind = iota
	Alloc       // allocation; its share is that of the collector's background time
	Lock        // other goroutines waited for a lock that this line released
	Wait        // this line waited on a channel or a condition, with nothing else to run
	Leak        // goroutines that this line started pile up; its share is of all goroutines
	Live        // memory that this line allocated is still in use
	Parked      // goroutines are stopped on this line
)

// Cost is one stack's part of one workload.
type Cost struct {
	Workload int // index in the run
	Kind     Kind
	Site     stack.Frame   // the line that is charged
	Beneath  []stack.Frame // the mechanism, outermost first
	Caller   stack.Frame   // the nearest frame above in the user's own modules, if any
	// Above is the next few calls, innermost first. Of the standard library's frames among them it has
	// only those that the user's lines call, and with no File. In an application it goes on to the
	// user's own call, however deep in a dependency the site is, and may skip frames on the way.
	Above []stack.Frame
	// Inner is the line in a dependency that bore the cost, if the cost has been given to the user's own call.
	Inner   stack.Frame
	Share   float64
	Samples int     // of the CPU profile
	Bytes   float64 // per operation
	Allocs  float64
	Size    int64 // of each allocation, if it is known
	// Amount is set for saved files, which have no operation to divide by: seconds, bytes or goroutines.
	Amount float64
	// Counted is set if the cost is beneath a query or a request, and the run has counts of those.
	Counted bool
}

// RaisedTo returns the cost as that of one of the calls above it, which is given by its place in Above.
func (c Cost) RaisedTo(i int) Cost {
	raised, call := c, c.Above[i]
	raised.Site, raised.Above, raised.Caller = call, c.Above[i+1:], stack.Frame{}
	raised.Beneath = slices.Concat(c.Above[:i], []stack.Frame{c.Site}, c.Beneath)
	slices.Reverse(raised.Beneath[:i])
	isCaller := func(f stack.Frame) bool { return f.File != "" && f.Function != call.Function }
	if next := slices.IndexFunc(raised.Above, isCaller); next >= 0 {
		raised.Caller = raised.Above[next]
	}
	return raised
}

// Weigh returns the costs of one of a run's workloads, and what is missing from them.
func Weigh(program *source.Program, r *run.Run, index int) ([]Cost, []result.Gap) {
	s := &scale{run: r, blamer: blamer{program: program, workload: &r.Workloads[index], files: map[string]phases.File{}}}
	if s.workload.Kind == run.Saved {
		s.weighSaved()
	} else {
		s.weighCaptured()
	}
	for i := range s.costs {
		s.costs[i].Workload = index
		s.costs[i].Share /= max(s.total, 1e-9)
	}
	return s.costs, s.gaps
}

func (s *scale) weighCaptured() {
	cpu := s.read(run.CPU, "cpu", "samples")
	// A benchmark can be too odd for its timed part to be found. Its own code then is all there is.
	if none := cpu.sum(charged) == 0; none && s.workload.Kind == "" && cpu.sum(harness) > s.profile(run.CPU).Seconds/2 {
		s.anyPhase = true
		cpu = s.read(run.CPU, "cpu", "samples")
		if cpu.sum(charged) > s.profile(run.CPU).Seconds*1.2 {
			s.anyPhase, cpu = false, nil // more than was timed, so it is set-up after all
		}
	}
	allocs := s.read(run.Alloc, "alloc_space", "alloc_objects")
	s.discountSetup(cpu, allocs)
	cpu = chargeDials(cpu, allocs)
	if len(allocs) > 0 {
		giveBarriersToCollector(cpu)
	}

	for _, e := range cpu.charged() {
		e.cost.Samples = int(e.count)
		s.add(CPU, e.cost, e.value)
	}
	s.total += cpu.sum(nobody)
	s.addAllocs(allocs, cpu.sum(collector))
	busy := s.total
	looping := slices.DeleteFunc(slices.Clone(cpu), func(e entry) bool { return !e.looping })
	s.addWaits(busy + looping.sum(harness))
	s.noteBlindSpots(cpu, busy)
}

// scale adds up one workload. Until the end, a cost's Share is in seconds of the CPU window.
type scale struct {
	blamer
	run   *run.Run
	costs []Cost
	total float64
	gaps  []result.Gap
}

// entry is a judged stack, with its value in seconds or bytes.
type entry struct {
	blame
	value, count float64
}

type entries []entry

func (es entries) charged() entries {
	return slices.DeleteFunc(slices.Clone(es), func(e entry) bool { return e.class != charged || e.value <= 0 })
}

func (es entries) sum(classes ...class) float64 {
	total := 0.0
	for _, e := range es {
		if slices.Contains(classes, e.class) {
			total += e.value
		}
	}
	return total
}

func (s *scale) add(kind Kind, c Cost, seconds float64) {
	c.Kind, c.Share = kind, seconds
	s.costs = append(s.costs, c)
	s.total += seconds
}

// profiles returns those of one kind. There are several if replicas were merged.
func (s *scale) profiles(kind string) []run.Profile {
	return slices.DeleteFunc(slices.Clone(s.workload.Profiles), func(p run.Profile) bool { return p.Kind != kind })
}

// profile adds up what those of one kind cover.
func (s *scale) profile(kind string) (all run.Profile) {
	for _, p := range s.profiles(kind) {
		all.File, all.Ops, all.Seconds = p.File, all.Ops+p.Ops, all.Seconds+p.Seconds
	}
	return all
}

func (s *scale) gap(what, why, remedy string) {
	s.gaps = append(s.gaps, result.Gap{What: what + " of " + s.workload.Name, Why: why, Remedy: remedy})
}

// CPUPerOp returns the seconds of one operation in a benchmark's CPU profile, or 0 if that is not known.
// Unlike wall time, it leaves out what a busy machine gave to other programs.
func CPUPerOp(r *run.Run, w *run.Workload) (seconds float64) {
	profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return p.Kind != run.CPU || p.Ops == 0 })
	input.EachProfile(r, profiles, func(p run.Profile, set *stack.Set, err error) {
		if err == nil {
			seconds = float64(set.Sum("cpu")) / 1e9 / float64(p.Ops)
		}
	})
	return seconds
}

// discountSetup takes out the set-up that stacks do not give away, such as work on other
// goroutines. It shows in a process of one operation, and runs at most twice in a longer one.
func (s *scale) discountSetup(cpu, allocs entries) {
	loose := func(es entries) map[string]float64 {
		seconds := map[string]float64{}
		for _, e := range es.charged() {
			seconds[e.cost.Site.Function] += e.value
		}
		return seconds
	}
	isTimed := func(e entry) bool { return e.timed }
	once := loose(slices.DeleteFunc(s.read(run.Setup, "cpu", "samples"), isTimed))
	all := loose(slices.DeleteFunc(slices.Clone(cpu), isTimed))
	for _, es := range []entries{cpu, allocs} {
		for i, e := range es {
			if function := e.cost.Site.Function; e.class == charged && once[function] > 0 && !isTimed(e) {
				keep := max(0, 1-2.5*once[function]/max(all[function], 1e-9))
				es[i].value, es[i].count = e.value*keep, e.count*keep
			}
		}
	}
}

// giveBarriersToCollector counts write barriers as the collector's work. They run only during a collection,
// so they are caused by what allocates, and not by the line that happens to store a pointer then.
func giveBarriersToCollector(cpu entries) {
	for i, e := range cpu {
		if e.class == charged && beneath(e, "gcWriteBarrier", "runtime.gcWriteBarrier", "runtime.wbBufFlush") {
			cpu[i].class = collector
		}
	}
}

// addAllocs shares the collector's background time among the allocation sites, by bytes.
func (s *scale) addAllocs(allocs entries, collecting float64) {
	allocated, own := allocs.sum(charged, nobody, harness), allocs.sum(charged, nobody)
	if allocated == 0 {
		s.total += collecting
		return
	}
	// A b.N benchmark runs one operation more than it reports.
	ops := float64(max(1, s.profile(run.Alloc).Ops))
	if s.workload.Per() == "second" {
		ops = max(s.profile(run.Alloc).Seconds, 1e-3)
	} else if perOp := s.workload.Metrics[result.Bytes]; perOp > 0 {
		ops = min(max(own/perOp, ops), ops+1)
	}
	for _, e := range allocs.charged() {
		e.cost.Bytes, e.cost.Allocs = e.value/ops, e.count/ops
		s.add(Alloc, e.cost, collecting*e.value/allocated)
	}
	s.total += collecting * allocs.sum(nobody) / allocated
}

// fewestSeconds of CPU time, 15 samples, are needed to rank lines.
const fewestSeconds = 0.15

func (s *scale) noteBlindSpots(cpu entries, busy float64) {
	switch {
	case s.profile(run.CPU).File == "":
	case busy < fewestSeconds && s.workload.Kind == run.Command:
		s.gap("the CPU profile", "has too few samples to rank lines by: the program is too short, or mostly waits",
			"give it more work, or add --repeat to sample many runs of it")
	case busy < fewestSeconds && s.workload.Kind != "":
		s.gap("the CPU profile", "has too few samples to rank lines by: the service was nearly idle", "send it more load with --load, or raise -d")
	case busy < fewestSeconds:
		s.gap("the CPU profile", "has too few samples to rank lines by", "raise --benchtime, and --budget if it is set; a benchmark that mostly waits gives few samples")
	case cpu.sum(nobody) > 0.4*s.total && s.workload.Load != nil:
		s.gap(unit.Percent(cpu.sum(nobody)/s.total)+" of the cost", "is in the network, the HTTP server and the scheduler, under no line of yours",
			"that is usual for light requests; a fix to your own lines can save only the rest")
	case cpu.sum(nobody) > 0.4*s.total:
		s.gap(unit.Percent(cpu.sum(nobody)/s.total)+" of the cost", "is in the scheduler or the standard library's own goroutines, under no line of yours",
			"this usually means many short goroutines, hand-overs on channels, or network traffic")
	}
}
