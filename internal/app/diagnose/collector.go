package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

const (
	// Below this much data with pointers, a collection is short whatever the data's form.
	leastScanned = 32 << 20
	// heavyScan is the collector's share of the CPU, idle workers included, from which live pointers are a finding.
	heavyScan = 0.2
	// The heap is at its limit if the room for garbage is under this part of what GOGC would give it.
	tightRoom = 0.4
)

func liveBytes(s agent.Stats) float64 { return s["/gc/heap/live:bytes"] }

func isCollection(c evidence.Cost) bool {
	return c.Kind == evidence.Alloc || (c.Kind == evidence.CPU && passesThrough(c, "runtime.gcAssistAlloc", "runtime.deductSweepCredit", "runtime.GC"))
}

// collector explains a collector that takes much of the CPU, if the cause is the live heap and not the garbage.
func (p process) collector() {
	share := p.collectorShare()
	if share < heavyGC {
		return
	}
	f, found := p.memoryLimit(share)
	if !found && share >= heavyScan {
		f, found = p.pointerScan(share)
	}
	if found {
		p.insert(f, isCollection)
		p.dropFindings(func(e result.Finding) bool {
			return e.Rule == rules.GCPressure.Name && slices.ContainsFunc(e.Benchmarks, func(w result.Weight) bool { return w.Name == p.w.Name })
		})
	}
}

// settled returns the readings from the time when the live heap had reached its size. Building a heap keeps the
// collector busy too, but that passes.
func (p process) settled() evidence.Readings {
	// One reading can be far too high, since all that is allocated during a collection counts as live.
	var late []float64
	for _, s := range p.readings[len(p.readings)/2:] {
		late = append(late, liveBytes(s))
	}
	full := 0.7 * slices.Sorted(slices.Values(late))[(len(late)-1)/2]
	return p.readings[slices.IndexFunc(p.readings, func(s agent.Stats) bool { return liveBytes(s) >= full }):]
}

// collectorShare is the collector's part of the CPU time, from the runtime's counters or else from the profiles.
func (p process) collectorShare() float64 {
	const fewestCycles = 2
	if len(p.readings) > 0 {
		cycles, share := p.settled().Collecting()
		if cycles < fewestCycles {
			return 0
		}
		if p.readings.Last().CPU() > 0 {
			return share
		}
	} else if p.w.Kind == run.Command || p.w.Kind == run.Service {
		return 0
	}
	if p.w.Kind == run.Saved && p.w.Profiles[0].Kind != run.CPU {
		return 0
	}
	return min(1, total(costsWhere(p.costs, isCollection)))
}

// liveHeap returns what each line holds. Saved files have the heap in a workload of its own.
func (p process) liveHeap() (costs []evidence.Cost, size float64) {
	index := p.index
	if p.w.Kind == run.Saved {
		if index = slices.IndexFunc(p.run.Workloads, func(w run.Workload) bool { return w.Profiles[0].Kind == run.Heap }); index < 0 {
			return nil, 0
		}
	}
	costs, size = evidence.LiveHeap(p.program, p.run, index)
	for i, c := range costs {
		// What a dependency allocates is held by the user's variable.
		if m := p.program.Locate(c.Site).Package.Module; m != nil && !m.Main && c.Caller.File != "" {
			costs[i].Site, costs[i].Caller = c.Caller, stack.Frame{}
		}
	}
	return costs, size
}

// holder is a part of the live heap, with the line that allocated most of it.
type holder struct {
	rules.Holding
	at             evidence.Cost
	bytes, objects float64
	share          float64
}

// holders divides most of the live heap by the variables that keep it, largest first.
func (p process) holders(live []evidence.Cost) (all []holder) {
	const mostLines = 8
	lines := ranked(live, func(c evidence.Cost) string { return fmt.Sprint(c.Site.File, c.Site.Line) })
	for _, line := range lines[:min(len(lines), mostLines)] {
		h := holder{at: line[0]}
		if fn := p.funcAt(h.at.Site); fn != nil {
			h.Holding = rules.HoldingOf(fn, h.at.Site.Line)
		}
		i := slices.IndexFunc(all, func(other holder) bool { return other.Holder == h.Holder && h.Holder != "" })
		if i < 0 {
			i, all = len(all), append(all, h)
		} else if all[i].Object == "" {
			all[i].Object = h.Object
		}
		for _, c := range line {
			all[i].bytes, all[i].objects, all[i].share = all[i].bytes+c.Amount, all[i].objects+c.Allocs, all[i].share+c.Share
		}
	}
	slices.SortStableFunc(all, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	return all
}

func (h holder) describe() string {
	text := fmt.Sprintf("%s of the live heap, %s in about %s objects, ", unit.Percent(h.share), unit.Bytes(h.bytes), unit.Count(h.objects))
	if h.Holder == "" {
		return text + "is allocated in " + stack.Short(h.at.Site.Function) + "."
	}
	return text + "is held by " + h.Holder + "."
}

// isAtLimit reports whether the memory limit leaves the heap much less room than GOGC would.
func isAtLimit(s agent.Stats) bool {
	const none = math.MaxInt64 / 2
	if limit, known := s["/gc/gomemlimit:bytes"]; !known || limit >= none || liveBytes(s) == 0 {
		return false
	}
	// With GOGC=off the figure is huge, and the room is held against the default.
	usual := liveBytes(s) * min(s["/gc/gogc:percent"], 100) / 100
	return s["/gc/heap/goal:bytes"]-liveBytes(s) < tightRoom*usual
}

func (p process) memoryLimit(share float64) (f result.Finding, found bool) {
	if len(p.readings) == 0 {
		return f, false
	}
	settled, last := p.settled(), p.readings.Last()
	_, knowsLimit := last["/gc/gomemlimit:bytes"]
	tight := slices.DeleteFunc(slices.Clone(settled), func(s agent.Stats) bool { return !isAtLimit(s) })
	if knowsLimit && 2*len(tight) < len(settled) {
		return f, false
	}
	live, size := p.liveHeap()
	// A heap profile's size is an estimate, so the goal must be well under the usual one.
	if goal := last["/gc/heap/goal:bytes"]; !knowsLimit && (size < leastLive*4 || goal == 0 || goal > size*(1+tightRoom)) {
		return f, false
	}
	holders := append(p.holders(live), holder{})
	f = p.newFinding(rules.MemoryLimit, holders[0].at, result.OfCPU, share)
	if holders[0].bytes > 0 {
		f.Facts = append(f.Facts, holders[0].describe())
	}
	cycles, _ := settled.Collecting()
	seconds := settled.Gain(func(s agent.Stats) float64 { return s["time_ns"] / 1e9 })
	f.Facts = append(f.Facts, fmt.Sprintf("The collector ran %s times in %s.", unit.Count(cycles), unit.Seconds(seconds)))
	if !knowsLimit {
		f.Likely = true
		f.Message = fmt.Sprintf("the live heap of about %s has no room below its goal of %s, as under a GOMEMLIMIT that is too low",
			unit.Bytes(size), unit.Bytes(last["/gc/heap/goal:bytes"]))
		f.Advice = "raise GOMEMLIMIT, or GOGC if that is set low; or keep less"
		return f, true
	}
	worst := tight.Largest(liveBytes)
	limit, heap := worst["/gc/gomemlimit:bytes"], liveBytes(worst)
	f.Message = fmt.Sprintf("the live heap of %s leaves the garbage collector no room under the memory limit of %s", unit.Bytes(heap), asSet(limit))
	f.Facts = append(f.Facts, p.limitSource(worst))
	if stacks := worst.StackMemory(); stacks > limit/4 {
		f.Facts = append(f.Facts, "Goroutines' stacks take "+unit.Bytes(stacks)+" of it.")
	}
	// The runtime needs some memory of its own, which counts too.
	const runtimeNeeds, mib = 16 << 20, 1 << 20
	enough := math.Ceil((2*heap + worst.StackMemory() + runtimeNeeds) / mib)
	f.Advice = fmt.Sprintf("raise the limit to %.0fMiB or more, if the machine has that; or keep less in memory", enough)
	if limit < mib {
		f.Advice = "the limit is in bytes unless it has a unit, such as MiB: " + f.Advice
	}
	return f, true
}

// asSet gives a limit in the unit that its user would have written too.
func asSet(limit float64) string {
	if mib := limit / (1 << 20); mib == math.Floor(mib) {
		return fmt.Sprintf("%s (%.0fMiB)", unit.Bytes(limit), mib)
	}
	return unit.Bytes(limit)
}

// limitSource says where the memory limit was set.
func (p process) limitSource(s agent.Stats) string {
	sources := rules.LimitSetters(p.program)
	if set, known := s["gomemlimit_is_set"]; set > 0 || (!known && len(sources) == 0) {
		sources = slices.Insert(sources, 0, "GOMEMLIMIT in the environment")
	}
	if len(sources) == 0 {
		return "The limit was set while the program ran, by a call that whet did not find."
	}
	return "The limit comes from " + strings.Join(sources, " or from ") + "."
}

func (p process) pointerScan(share float64) (f result.Finding, found bool) {
	counted := len(p.readings) > 0 && liveBytes(p.readings.Last()) > 0
	if counted {
		// This figure also counts garbage until the next collection, so the lowest is nearest the truth.
		scanned := p.settled().Largest(func(s agent.Stats) float64 { return -s["/gc/scan/heap:bytes"] })["/gc/scan/heap:bytes"]
		if scanned < 0.7*leastScanned {
			return f, false
		}
	}
	live, size := p.liveHeap()
	// What still grows is a leak, and has its own finding.
	live = costsWhere(live, func(c evidence.Cost) bool {
		return !slices.ContainsFunc(p.Growth, func(g result.Growth) bool {
			return g.Kind == run.Heap && g.File == c.Site.File && g.Line == c.Site.Line && g.To > 2*g.From && p.isStillGrowing()
		})
	})
	if size < leastScanned || total(live) < 0.5 {
		return f, false
	}
	const leastPart, smallObject = 0.15, 256
	holders := p.holders(live)
	i := slices.IndexFunc(holders, func(h holder) bool {
		hasPointers := h.Pointers || (counted && !h.Flat)
		// A cache of large buffers has pointers too, but few for its size.
		return hasPointers && h.share >= leastPart && (counted || h.bytes/h.objects <= smallObject)
	})
	if i < 0 {
		return f, false
	}
	h := holders[i]
	f = p.newFinding(rules.GCScan, h.at, result.OfCPU, share)
	what := "the data that is allocated here"
	if name, _, _ := strings.Cut(h.Holder, " ("); name != "" {
		what = name + ","
	}
	f.Message = what + " is full of pointers, and each garbage collection follows them all"
	f.Facts = []string{h.describe()}
	if h.Object != "" {
		f.Facts = append(f.Facts, "Its objects are of the type "+h.Object+".")
	}
	f.Advice, f.Likely = cmp.Or(h.Advice, f.Advice)+"; or raise GOGC, to collect less often", !counted
	if counted {
		p.dropFindings(func(e result.Finding) bool {
			return e.Rule == rules.RetainedMemory.Name && e.Function == f.Function && !p.isStillGrowing()
		})
	}
	return f, true
}

// isStillGrowing reports whether the live heap as a whole rose until the end. Without counters, it may have.
func (p process) isStillGrowing() bool {
	if len(p.readings) == 0 || liveBytes(p.readings.Last()) == 0 {
		return true
	}
	return p.readings.Grows(liveBytes, liveBytes(p.readings.Last())/3)
}
