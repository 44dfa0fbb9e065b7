package evidence

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/source"
)

// weighSaved weighs files of one kind. Nothing says that files of other kinds cover the same time or
// the same process, so each share is of its own kind's total.
func (s *scale) weighSaved() {
	switch kind := s.workload.Profiles[0].Kind; kind {
	case run.CPU:
		s.savedCPU()
	case run.Alloc:
		s.amounts(Alloc, s.read(kind, "alloc_space", "alloc_objects"), func(entry) bool { return true })
	case run.Heap:
		s.amounts(Live, s.readSome(kind, run.LastSnapshots(s.profiles(kind)), "inuse_space", "inuse_objects"), func(entry) bool { return true })
	case run.Mutex:
		s.amounts(Lock, s.read(kind, "delay", "contentions"), func(e entry) bool { return beneath(e, "sync.") })
	case run.Block:
		es := s.read(kind, "delay", "contentions")
		s.amounts(Lock, es, onLock)
		// A worker that waits for work is healthy. A request that waits, and a sender that is held up, are not.
		s.total = 0
		s.amounts(Wait, es, func(e entry) bool {
			return !onLock(e) && !e.inTest && (e.anchored || beneath(e, "runtime.chansend"))
		})
	}
}

func (s *scale) amounts(kind Kind, es entries, counts func(entry) bool) {
	for _, e := range es.charged() {
		e.cost.Amount = e.value
		if counts(e) {
			e.cost.Kind, e.cost.Share = kind, e.value
			s.costs = append(s.costs, e.cost)
		}
	}
	s.total += es.sum(charged, nobody, collector, harness)
}

// savedCPU has no allocation profile to go by, so it shares the collector's time by the time spent allocating.
func (s *scale) savedCPU() {
	cpu := s.read(run.CPU, "cpu", "samples")
	allocating := slices.DeleteFunc(cpu.charged(), func(e entry) bool { return !beneath(e, "runtime.mallocgc") })
	for _, e := range cpu.charged() {
		e.cost.Samples, e.cost.Amount = int(e.count+0.5), e.value
		s.add(CPU, e.cost, e.value)
	}
	factor := cpu.sum(collector) / allocating.sum(charged)
	for _, e := range allocating {
		s.add(Alloc, e.cost, e.value*factor)
	}
	s.total = cpu.sum(charged, nobody, collector, harness)
	if s.total > 0 && s.total < fewestSeconds {
		s.gaps = append(s.gaps, result.Gap{What: "the CPU profile", Why: "has too few samples to rank lines by", Remedy: "take one while the program is busy, for 10 s or more"})
	} else if rest := cpu.sum(nobody); rest > 0.4*s.total {
		s.gaps = append(s.gaps, result.Gap{
			What: unit.Percent(rest/s.total) + " of the CPU time", Why: "is under no line of yours: in the scheduler, the network, or code that has no symbols", Remedy: "`whet top` shows where",
		})
	}
}

// Stopped returns where some goroutines are in the user's terms: on their innermost line that the
// user can change, or else on the one that started them. With neither, it is the first outside the runtime.
func Stopped(program *source.Program, g dump.Group) (at stack.Frame, own bool) {
	b := &blamer{program: program, workload: &run.Workload{Kind: run.Saved}}
	if a := b.goroutine(g, true); a.Own {
		return a.Stuck, true
	}
	for _, f := range g.Frames {
		if f.Function != "runtime.goexit" {
			at = f
		}
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "internal/") {
			break
		}
	}
	return at, false
}
