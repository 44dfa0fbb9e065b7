package diagnose

import (
	"cmp"
	"fmt"
	"path/filepath"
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

// The least growth outside the heap that is a finding: if the source shows a call whose memory is not released, and
// if it does not. C's own caches and buffers account for a few megabytes in a healthy program.
const (
	leastExplainedOffHeap = 4 << 20
	leastOffHeap          = 24 << 20
)

// offHeap reports resident memory that grows and is not Go's.
func (p process) offHeap() {
	// These detectors keep memory of their own for all that the program touches.
	instrumented := slices.ContainsFunc(p.run.BuildFlags, func(flag string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		return name == "race" || name == "msan" || name == "asan"
	})
	if len(p.readings) == 0 || instrumented {
		return
	}
	if p.readings.Last().Resident() == nil {
		p.peakOffHeap()
		return
	}
	readings := p.readings
	var gain float64
	isBrief := p.w.Kind == run.Command && len(readings) <= 4
	switch {
	case isBrief:
		// Too few readings show no trend, so only the amount and the source can tell.
		gain = min(readings.Gain(agent.Stats.ResidentOffHeap), 2*readings.Gain(agent.Stats.MappedOffHeap))
	case p.w.Kind == run.Command:
		// The first reading is from before its set-up, and main may have released it all before the last.
		readings = readings[1:]
		if gain = offHeapGain(readings); gain == 0 {
			readings = readings[:len(readings)-1]
			gain = offHeapGain(readings)
		}
	default:
		gain = offHeapGain(readings)
	}
	if gain <= 0 || (isBrief && gain < leastOffHeap) {
		return
	}
	resident := readings.Last().Resident()
	f, explained := p.offHeapFinding(gain / float64(resident.Total))
	f.Likely = f.Likely || isBrief
	if !explained && (isBrief || gain < leastOffHeap) {
		delete(p.Hits, f.ID)
		return
	}
	seconds := readings.Gain(func(s agent.Stats) float64 { return s["time_ns"] / 1e9 })
	f.Message = fmt.Sprintf("memory outside Go's heap grew by %s in %s", unit.Bytes(gain), unit.Seconds(seconds)) + f.Message
	bytes := func(n int64) string { return unit.Bytes(float64(n)) }
	f.Facts = slices.Insert(f.Facts, 0, fmt.Sprintf("Of %s resident, %s is the heap, %s stacks, %s the runtime, %s code and mapped files, and %s the rest.",
		bytes(resident.Total), bytes(resident.Heap), bytes(resident.Stacks), bytes(resident.Runtime), bytes(resident.Files), bytes(resident.Rest)))
	// A service's usage was read before its last windows, in which the memory went on growing.
	if u := p.Program; u != nil && u.PeakRSS < resident.Total {
		later := *u
		later.PeakRSS, later.Resident = resident.Total, resident
		p.Program = &later
	}
	// The time on that line goes to touching new memory.
	p.insert(f, func(c evidence.Cost) bool { return c.Site.File == f.File && c.Site.Line == f.Line })
}

// offHeapGain returns how much resident memory a process gained outside Go's, or 0 if it did not rise all along.
func offHeapGain(readings evidence.Readings) (gain float64) {
	const least, fewestMappings = leastExplainedOffHeap, 50
	// Memory that was mapped once and is touched bit by bit is bounded, so the mapped amount must grow too.
	if resident := readings.Gain(agent.Stats.ResidentOffHeap); resident >= least && readings.Gain(agent.Stats.MappedOffHeap) >= resident/2 {
		if readings.Grows(agent.Stats.ResidentOffHeap, least) || readings.Grows(agent.Stats.MappedOffHeap, least) {
			gain = resident
		}
	}
	// Likewise for files: a database that reads through one mapping is no leak.
	files := func(s agent.Stats) float64 { return s["RssFile"] * 1024 }
	if readings.Grows(files, least) && readings.Grows(func(s agent.Stats) float64 { return s["mappings"] }, fewestMappings) {
		gain += readings.Gain(files)
	}
	return gain
}

// peakOffHeap is offHeap for a service that gives only the peak of its resident memory. That includes its code, and on
// Linux can be its parent's, so the source must show the leak.
func (p process) peakOffHeap() {
	last := p.readings.Last()
	peak := last["peak_rss_bytes"]
	beyond := peak - last["/memory/classes/total:bytes"]
	if beyond < max(2*leastExplainedOffHeap, peak/5) {
		return
	}
	f, explained := p.offHeapFinding(beyond / peak)
	if !explained {
		delete(p.Hits, f.ID)
		return
	}
	f.Likely = true
	f.Message = fmt.Sprintf("the peak of resident memory, %s, is %s more than Go has taken", unit.Bytes(peak), unit.Bytes(beyond)) + f.Message
	p.insert(f, nil)
}

// offHeapFinding names the call behind the memory. Its message is the end of a sentence on the amount.
// explained is set if the source shows that the call's memory is not released.
func (p process) offHeapFinding(share float64) (f result.Finding, explained bool) {
	seen := evidence.Seen(p.run, p.w)
	// rank is 0 for a call that the profiles do not show to have run.
	rank := func(u rules.Unreleased) int {
		samples, ran := seen[siteIn(u.Func, u.Line).Site.Function]
		if !ran {
			return 0
		}
		return 1 + samples
	}
	calls := slices.DeleteFunc(rules.FindUnreleased(p.program), func(u rules.Unreleased) bool {
		m := u.Func.Package.Module
		return rank(u) == 0 && (u.Guessed || m == nil || !m.Main)
	})
	slices.SortStableFunc(calls, func(a, b rules.Unreleased) int { return cmp.Compare(rank(b), rank(a)) })
	if sure := slices.IndexFunc(calls, func(u rules.Unreleased) bool { return !u.Guessed && rank(u) > 0 }); sure > 0 {
		calls[0], calls[sure] = calls[sure], calls[0]
	}
	if len(calls) > 0 {
		const mostOthers = 2
		u := calls[0]
		f = p.newFinding(rules.OffHeapMemory, siteIn(u.Func, u.Line), result.OfResident, share)
		f.Message, f.Advice, f.Likely = ": "+u.Cause, u.Advice, u.Guessed || (rank(u) == 0 && len(calls) > 1)
		for _, other := range calls[1:min(len(calls), 1+mostOthers)] {
			f.Facts = append(f.Facts, fmt.Sprintf("At %s:%d too, %s.", filepath.Base(other.Func.File.Path), other.Line, other.Cause))
		}
		return f, !u.Guessed
	}
	// Touching new memory takes time, so the call that allocates is likely to have samples.
	outside := costsWhere(p.costs, func(c evidence.Cost) bool {
		return c.Kind == evidence.CPU && passesThrough(c, "runtime.cgocall", "syscall.Mmap")
	})
	var at evidence.Cost
	if len(outside) > 0 {
		at = ranked(outside, func(c evidence.Cost) string { return fmt.Sprint(c.Site.File, c.Site.Line) })[0][0]
		at.Samples = 0
	}
	f = p.newFinding(rules.OffHeapMemory, at, result.OfResident, share)
	f.Message, f.Likely = "", true
	if len(outside) > 0 {
		f.Message = ", and most of the time outside Go is in this call"
		f.Advice = "see that all it returns is closed or freed; if it is, the C code keeps the memory, and heaptrack or Valgrind can show where"
	}
	return f, false
}

// threads reports threads that pile up, with the goroutines that hold them.
func (p process) threads() {
	// The scheduler starts up to one for each core, and a few more for system calls.
	least := int64(max(64, 2*p.run.Procs))
	i := slices.IndexFunc(p.Growth, func(g result.Growth) bool { return g.Kind == run.Threads && g.To-g.From >= least })
	if i < 0 || p.w.Kind == "" || p.w.Kind == run.Saved {
		return
	}
	threads := p.Growth[i]
	for _, g := range evidence.MostGoroutines(p.run, p.w) {
		at, own := evidence.Stopped(p.program, g)
		if !own || g.Count < (threads.To-threads.From)/2 {
			continue
		}
		cause, advice := "waits in a system call or in C", "limit how many of these calls run at once, and give them a timeout"
		if line := p.lockingLine(g.Frames); line.Function != "" {
			at, cause = line, "has locked its thread and does not end"
			advice = "end these goroutines, or call runtime.UnlockOSThread before they wait"
		} else if g.State != "syscall" {
			continue
		}
		f := p.newFinding(rules.OffHeapMemory, evidence.Cost{Site: at}, result.OfGoroutines, float64(g.Count)/float64(max(g.Count, p.w.Usage.Goroutines)))
		f.Message = fmt.Sprintf("threads grew from %s to %s, each for a goroutine that %s", unit.Count(float64(threads.From)), unit.Count(float64(threads.To)), cause)
		f.Advice, f.Facts = advice, []string{"Each thread has stacks outside Go's heap, and Go ends a program that has 10,000."}
		p.insert(f, nil)
		return
	}
}

// lockingLine returns a call of runtime.LockOSThread in one of the functions on a stack, if there is one.
func (p process) lockingLine(frames []stack.Frame) stack.Frame {
	for _, f := range frames {
		if place := p.program.Locate(f); place.Package == nil || place.Package.Standard {
			continue
		}
		if fn := p.funcAt(f); fn != nil {
			if line := rules.LocksThread(fn); line > 0 {
				return siteIn(fn, line).Site
			}
		}
	}
	return stack.Frame{}
}
