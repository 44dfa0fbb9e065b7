package gclog

import (
	"slices"

	"whet.example/whet/internal/measure/stats"
)

// Summary is what one process's log shows.
type Summary struct {
	Source  string  `json:"source"`
	Cycles  int     `json:"cycles"`
	Forced  int     `json:"forced"`
	Missing int64   `json:"missing"` // between the first and the last
	Broken  int     `json:"broken"`  // by other output, and so left out of the figures below
	Seconds float64 `json:"seconds"`
	Procs   int     `json:"procs"`

	Pauses       float64 `json:"pause_seconds"`
	MedianPause  float64 `json:"median_pause_seconds"` // of the two in each cycle
	LongestPause float64 `json:"longest_pause_seconds"`
	// Share is of all the CPU time that the process could have used, without idle workers.
	Share   float64 `json:"cpu_share"`
	Assists float64 `json:"assist_share"` // the part of that which the program's own goroutines did

	FirstLive   int64   `json:"first_live_bytes"`
	LastLive    int64   `json:"last_live_bytes"`
	LargestLive int64   `json:"largest_live_bytes"`
	Goal        int64   `json:"goal_bytes"`
	Trend       string  `json:"trend"`
	Slope       float64 `json:"live_bytes_per_second"`
	Allocation  float64 `json:"allocated_bytes_per_second"`
}

// The trends of the live heap.
const (
	Unknown   = "unknown" // too few cycles
	Steady    = "steady"
	Growing   = "growing"
	Levelled  = "levelled" // it grew, and then stopped
	Shrinking = "shrinking"
)

const mib = 1 << 20

// Summarize takes the cycles of one process, of which there is at least one.
func Summarize(cycles []Cycle) Summary {
	first, last := cycles[0], cycles[len(cycles)-1]
	s := Summary{Cycles: len(cycles), Missing: last.Number - first.Number + 1 - int64(len(cycles)), Seconds: last.At - first.At, Share: last.Percent / 100, Trend: Unknown}
	whole := slices.DeleteFunc(slices.Clone(cycles), func(c Cycle) bool { return !c.Whole })
	if s.Broken = len(cycles) - len(whole); len(whole) == 0 {
		return s
	}
	var pauses []float64
	// Rates come from pairs of cycles in a row, so that missing lines do not lower them.
	var used, assists, available, allocated, seconds float64
	for i, c := range whole {
		pauses = append(pauses, c.Clock[0]/1e3, c.Clock[2]/1e3)
		s.Pauses, s.LargestLive = s.Pauses+(c.Clock[0]+c.Clock[2])/1e3, max(s.LargestLive, int64(c.Heap[2])*mib)
		if c.Forced {
			s.Forced++
		}
		if i > 0 && whole[i-1].Number == c.Number-1 {
			before := whole[i-1]
			used, assists = used+(before.CPU[0]+before.CPU[1]+before.CPU[2]+before.CPU[4])/1e3, assists+before.CPU[1]/1e3
			available, seconds = available+(c.At-before.At)*float64(c.Procs), seconds+c.At-before.At
			allocated += max(0, c.Heap[1]-before.Heap[2]) * mib
		}
	}
	// The runtime's own figure counts from the process's start, which is right only for a log that does too.
	if available > 0 && used > 0 {
		if s.Assists, s.Allocation = assists/used, allocated/seconds; first.Number > 1 {
			s.Share = min(1, used/available)
		}
	}
	end := whole[len(whole)-1]
	s.MedianPause, s.LongestPause, s.Procs = stats.Median(pauses), slices.Max(pauses), end.Procs
	s.FirstLive, s.LastLive, s.Goal = int64(whole[0].Heap[2])*mib, int64(end.Heap[2])*mib, int64(end.Goal)*mib
	s.Trend, s.Slope = trend(whole)
	return s
}

// trend compares the live heap in each quarter of the time. Medians keep one spike from being a trend.
func trend(cycles []Cycle) (string, float64) {
	const parts = 4
	start, span := cycles[0].At, cycles[len(cycles)-1].At-cycles[0].At
	if len(cycles) < parts || span <= 0 {
		return Unknown, 0
	}
	var sizes, times [parts][]float64
	for _, c := range cycles {
		part := min(parts-1, int((c.At-start)/span*parts))
		sizes[part], times[part] = append(sizes[part], c.Heap[2]), append(times[part], c.At)
	}
	var live, at []float64
	for i := range parts {
		if len(sizes[i]) > 0 {
			live, at = append(live, stats.Median(sizes[i])), append(at, stats.Median(times[i]))
		}
	}
	n := len(live) - 1
	gain, slope := live[n]-live[0], (live[n]-live[0])*mib/(at[n]-at[0])
	const leastMiB, leastPart = 3, 0.1
	switch least := max(leastMiB, leastPart*live[0]); {
	case gain <= -least:
		return Shrinking, slope
	case gain < least:
		return Steady, slope
	case n >= 2 && live[n]-live[n-1] >= gain/10 && slices.IsSorted(live):
		return Growing, slope
	}
	return Levelled, slope
}
