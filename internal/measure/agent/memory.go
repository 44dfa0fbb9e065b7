package agent

import (
	"math"
	"os"

	"whet.example/whet/internal/base/cgroup"
	"whet.example/whet/internal/formats/result"
)

// Linux gives a process's memory in units of this many bytes.
const kib = 1024

// GoMemory is what the runtime has taken from the system and not given back. Some of it may never have been touched.
func (s Stats) GoMemory() float64 {
	return s["/memory/classes/total:bytes"] - s["/memory/classes/heap/released:bytes"]
}

// StackMemory is that of the goroutines' stacks.
func (s Stats) StackMemory() float64 { return s["/memory/classes/heap/stacks:bytes"] }

// ResidentOffHeap is the resident memory that is neither Go's nor a file's. It is too low, and may be negative,
// by as much of Go's memory as was never touched.
func (s Stats) ResidentOffHeap() float64 { return (s["RssAnon"]+s["RssShmem"])*kib - s.GoMemory() }

// MappedOffHeap is the writable memory that is not Go's, touched or not.
func (s Stats) MappedOffHeap() float64 {
	return (s["VmData"]+s["RssShmem"])*kib - s["/memory/classes/total:bytes"]
}

// Resident divides the resident memory. It returns nil where the system does not give it.
func (s Stats) Resident() *result.Resident {
	if s["RssAnon"] == 0 {
		return nil
	}
	heap := s["/memory/classes/heap/objects:bytes"] + s["/memory/classes/heap/unused:bytes"] + s["/memory/classes/heap/free:bytes"]
	left := (s["RssAnon"] + s["RssShmem"]) * kib
	take := func(n float64) int64 {
		n = math.Ceil(max(0, min(n, left)))
		left -= n
		return int64(n)
	}
	r := &result.Resident{Total: int64(left + s["RssFile"]*kib), Files: int64(s["RssFile"] * kib)}
	// If not all of Go's memory is resident, each part is taken to lack the same share.
	touched := min(1, left/max(s.GoMemory(), 1))
	r.Stacks = take(touched * s.StackMemory())
	r.Runtime = take(touched * (s.GoMemory() - heap - s.StackMemory()))
	r.Heap = take(heap)
	r.Rest = r.Total - r.Files - r.Stacks - r.Runtime - r.Heap
	return r
}

// Quota reads the counters of whet's own CPU quota, which the programs that it starts share.
func Quota() Stats { return ParseStats(string(cgroup.Counters(os.DirFS("/")))) }

// Throttling describes the time from start up to s. It returns nil if a quota seldom or never ran out.
// program has the counters of the program that ran.
func (s Stats) Throttling(start, program Stats) *result.Throttling {
	const leastShare, fewestPeriods = 0.05, 3
	used := s.Since(start)
	share := used["throttled_periods"] / max(used["quota_periods"], 1)
	if share < leastShare || used["throttled_periods"] < fewestPeriods {
		return nil
	}
	return &result.Throttling{Quota: s["quota_cores"], Share: share, Seconds: used["throttled_ns"] / 1e9, Procs: int(program["/sched/gomaxprocs:threads"])}
}
