package evidence

import (
	"slices"

	"whet.example/whet/internal/formats/gclog"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
)

const mib = 1 << 20

// SummarizeGC takes the cycles of one process, of which there is at least one.
func SummarizeGC(cycles []gclog.Cycle) result.GCLog {
	first, last := cycles[0], cycles[len(cycles)-1]
	s := result.GCLog{Cycles: len(cycles), Missing: last.Number - first.Number + 1 - int64(len(cycles)), Seconds: last.At - first.At, Share: last.Percent / 100, Trend: result.TrendUnknown}
	whole := slices.DeleteFunc(slices.Clone(cycles), func(c gclog.Cycle) bool { return !c.Whole })
	s.Broken = len(cycles) - len(whole)
	if len(whole) == 0 {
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
		s.Assists, s.Allocation = assists/used, allocated/seconds
		if first.Number > 1 {
			s.Share = min(1, used/available)
		}
	}
	end := whole[len(whole)-1]
	s.MedianPause, s.LongestPause, s.Procs = stats.Median(pauses), slices.Max(pauses), end.Procs
	s.FirstLive, s.LastLive, s.Goal = int64(whole[0].Heap[2])*mib, int64(end.Heap[2])*mib, int64(end.Goal)*mib
	s.Trend, s.Slope = liveHeapTrend(whole)
	return s
}

// liveHeapTrend compares the live heap in each quarter of the time. Medians keep one spike from being a trend.
func liveHeapTrend(cycles []gclog.Cycle) (string, float64) {
	const parts = 4
	start, span := cycles[0].At, cycles[len(cycles)-1].At-cycles[0].At
	if len(cycles) < parts || span <= 0 {
		return result.TrendUnknown, 0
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
		return result.TrendShrinking, slope
	case gain < least:
		return result.TrendSteady, slope
	case n >= 2 && live[n]-live[n-1] >= gain/10 && slices.IsSorted(live):
		return result.TrendGrowing, slope
	}
	return result.TrendLevelled, slope
}
