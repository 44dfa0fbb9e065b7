package evidence

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// idleEnough is the part of the wall time that must pass with no CPU in use before waiting
// counts. Less than that can be the machine's other work.
const idleEnough = 0.4

// addWaits counts waiting only as far as it left cores idle: a goroutine that waits while
// others keep the cores busy costs nothing.
func (s *scale) addWaits(busy float64) {
	if s.run.Kind == run.Recheck {
		return
	}
	wall := s.profile(run.CPU).Seconds
	// The system's count is whole, where a profile that is saved in pieces has holes.
	if u := s.workload.Usage; s.workload.Kind == run.Command && u != nil {
		if used := u.Cores * wall; wall > 0 && used > 0.5 && busy < 0.4*used && u.Wall > 0.2 {
			s.gap(unit.Percent(1-busy/used)+" of the CPU time", "is not in its profile", "it probably went to child processes: run whet on those")
		}
		busy = max(busy, u.Cores*wall)
	}
	locks := slices.DeleteFunc(s.read(run.Mutex, "delay", "contentions").charged(), func(e entry) bool {
		return !beneath(e, "sync.") // the runtime's own locks are not the user's to change
	})
	blocked := s.read(run.Block, "delay", "contentions").charged()
	// A mutex profiler that starts while a lock has a queue misses it until that queue has been
	// empty, which for the worst locks is never. The block profile has them, on the line that waits.
	from := run.Mutex
	if queued := slices.DeleteFunc(slices.Clone(blocked), func(e entry) bool { return !onLock(e) }); s.workload.Kind != "" && queued.sum(charged) > 3*locks.sum(charged) {
		locks, from = queued, run.Block
	}
	unused := wall*float64(max(s.run.Procs, 1)) - busy
	if s.workload.Kind == run.Service {
		unused -= s.workload.Load.ClientCPU * wall / s.workload.Load.Duration.Seconds() // the load came from this machine
	}
	lost := s.spread(Lock, locks, from, unused)

	// A benchmark that waits for its workers, and a worker that waits for work, are healthy.
	waits := slices.DeleteFunc(blocked, func(e entry) bool {
		return !e.anchored || e.inTest || onLock(e) || beneath(e, "sync.(*WaitGroup)")
	})
	idle := wall - busy
	if idle < idleEnough*wall {
		return
	}
	idle -= lost + s.spread(Wait, waits, run.Block, idle-lost)
	if served := s.workload.Kind == run.Service || s.workload.Kind == run.Live; idle > wall/2 && idle > 0.1 && !served { // a server idles between requests
		s.gap(unit.Percent(idle/wall)+" of the time", "passed with no CPU in use, and with no wait on a lock or channel that explains it",
			"look for sleeps and for disk or network waits, which these profiles cannot see; or the machine was busy")
	}
}

// spread adds waits, scaled to the CPU window and to at most limit, and returns their sum.
func (s *scale) spread(kind Kind, es entries, profile string, limit float64) float64 {
	if len(es) == 0 || limit <= 0 {
		return 0
	}
	scale := s.profile(run.CPU).Seconds / max(s.profile(profile).Seconds, 1e-3)
	if s.workload.Kind == "" {
		scale = float64(s.profile(run.CPU).Ops) / float64(s.profile(profile).Ops)
	}
	sum := min(limit, es.sum(charged)*scale)
	factor := sum / es.sum(charged)
	for _, e := range es {
		s.add(kind, e.cost, e.value*factor)
	}
	return sum
}

func onLock(e entry) bool { return beneath(e, "sync.(*Mutex)", "sync.(*RWMutex)") }

func beneath(e entry, prefixes ...string) bool {
	return slices.ContainsFunc(e.cost.Beneath, func(f stack.Frame) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
	})
}
