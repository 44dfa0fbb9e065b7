package requests

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
)

// Read returns what a workload's service counted, or nil if it counted nothing.
func Read(r *run.Run, w *run.Workload) (*hook.Report, error) {
	for _, p := range w.Profiles {
		if p.Kind == run.Requests {
			report := new(hook.Report)
			if err := r.Read(p.File, report); err != nil {
				return nil, fmt.Errorf("%s: %w", r.File(p.File), err)
			}
			return report, nil
		}
	}
	return nil, nil
}

// Latency returns the distribution of a route's latencies, or nil if none of its requests ended.
func Latency(route *hook.Route) *result.Latency {
	if route.Requests <= 0 {
		return nil
	}
	starts := slices.Sorted(maps.Keys(route.Latencies))
	quantile := func(q float64) time.Duration {
		left := int64(math.Ceil(q * float64(route.Requests)))
		for _, start := range starts {
			if left -= route.Latencies[start]; left <= 0 {
				return min(start+hook.BucketWidth(start)/2, route.Longest)
			}
		}
		return route.Longest
	}
	return &result.Latency{
		Mean: route.Time / time.Duration(route.Requests), P50: quantile(0.5), P90: quantile(0.9), P99: quantile(0.99), P999: quantile(0.999), Max: route.Longest,
	}
}

// Words returns the parts of the paths in a report's routes, or nil if it has no routes.
func Words(report *hook.Report) map[string]bool {
	if report == nil || len(report.Routes) == 0 {
		return nil
	}
	words := map[string]bool{}
	for _, route := range report.Routes {
		for word := range strings.SplitSeq(route.Name, "/") {
			words[word] = true
		}
	}
	return words
}
