package agent

import (
	"os"
	"runtime"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// Stats is a process's counters at one moment, by name.
type Stats map[string]float64

// ParseStats reads lines of a name and a number, and passes over any other.
func ParseStats(text string) Stats {
	stats := Stats{}
	for line := range strings.Lines(text) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(digits, 64); err == nil && value*0 == 0 {
			stats[name] = value
		}
	}
	return stats
}

// Since returns how much each counter has grown. With a nil start, that is since the process began.
func (s Stats) Since(start Stats) Stats {
	grown := Stats{}
	for name, value := range s {
		grown[name] = value - start[name]
	}
	return grown
}

// CPU is user and system time, in seconds.
func (s Stats) CPU() float64 { return (s["user_ns"] + s["system_ns"]) / 1e9 }

// ShareOfCPU is the part of the CPU time that some of the runtime's "cpu-seconds" make up, or 0 if that is not known.
// The runtime counts the time for which it held a core, even while another process had it. On a busy
// machine that is far more than the system counts, and only the runtime's own total compares with it.
func (s Stats) ShareOfCPU(seconds float64) float64 {
	if s.CPU() <= 0 {
		return 0
	}
	held := s["/cpu/classes/total:cpu-seconds"] - s["/cpu/classes/idle:cpu-seconds"]
	return min(1, max(0, seconds)/max(s.CPU(), held))
}

// Usage describes the time from start, or else from the process's own start, up to s.
func (s Stats) Usage(start Stats) *result.Usage {
	if s == nil {
		return &result.Usage{}
	}
	used := s.Since(start)
	u := &result.Usage{
		Wall: used["time_ns"] / 1e9, User: used["user_ns"] / 1e9, System: used["system_ns"] / 1e9, Cores: used.CPU() * 1e9 / max(used["time_ns"], 1),
		PeakRSS: int64(s["VmHWM"]) << 10, Threads: int64(s["Threads"]), Switches: int64(used["switches"]), Preemptions: int64(used["preemptions"]),
		Goroutines: int64(s["goroutines"]), LiveHeap: int64(s["/gc/heap/live:bytes"]),
		GC: &result.GC{Cycles: int64(used["gc_cycles"]), Pauses: used["gc_pause_ns"] / 1e9, LongestPause: s["gc_longest_pause_ns"] / 1e9},
	}
	u.Resident, u.Throttling = s.Resident(), s.Throttling(start, s)
	// On Linux, maxrss can be the parent's, from before the exec.
	if runtime.GOOS == "darwin" {
		u.PeakRSS = int64(s["maxrss"])
	}
	// Workers that only fill idle cores cost the program nothing.
	u.GC.Share = used.ShareOfCPU(used["/cpu/classes/gc/total:cpu-seconds"] - used["/cpu/classes/gc/mark/idle:cpu-seconds"])
	if _, known := s["read_bytes"]; known {
		u.Disk = &result.Traffic{In: int64(used["read_bytes"]), Out: int64(max(0, used["write_bytes"]-used["agent_written"]))}
	}
	return u
}

// UsageIn works out a workload's usage from its stored metrics, or returns nil.
func UsageIn(r *run.Run, w run.Workload) *result.Usage {
	for _, p := range w.Profiles {
		if p.Kind != run.Metrics || p.Base == "" {
			continue
		}
		start, startErr := os.ReadFile(r.File(p.Base))
		if end, err := os.ReadFile(r.File(p.File)); err == nil && startErr == nil {
			return ParseStats(string(end)).Usage(ParseStats(string(start)))
		}
	}
	return nil
}
