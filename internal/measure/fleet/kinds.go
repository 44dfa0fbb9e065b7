package fleet

import (
	"cmp"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/measure/run"
)

// kind is a kind of profile as the stores keep it: as one series for each type of value.
type kind struct {
	kind     string
	workload string   // in a run, as for files
	name     string   // of the series, by the stores' own agents
	columns  []string // the one that it is measured by is last
}

// kinds is in the order in which their findings matter.
var kinds = []kind{
	{run.CPU, "CPU", "process_cpu", []string{"samples", "cpu"}},
	{run.Heap, "live heap", "memory", []string{"inuse_objects", "inuse_space"}},
	{run.Alloc, "allocation", "memory", []string{"alloc_objects", "alloc_space"}},
	{run.Mutex, "lock waits", "mutex", []string{"contentions", "delay"}},
	{run.Block, "blocking", "block", []string{"contentions", "delay"}},
	{run.Goroutine, "goroutines", "goroutine", []string{"goroutine"}},
	{run.Threads, run.Threads, "threadcreate", []string{"threadcreate"}},
}

// Kinds are those that can be pulled and pushed.
func Kinds() (names []string) {
	for _, k := range kinds {
		names = append(names, k.kind)
	}
	return names
}

// column is the type's name in Go's own profiles.
func (t profileType) column() string {
	if t.SampleType == "goroutines" {
		return "goroutine"
	}
	return t.SampleType
}

func (t profileType) kind() string {
	for _, k := range kinds {
		switch {
		case !slices.Contains(k.columns, t.column()):
		case k.kind == run.CPU && t.SampleType == "samples" && (t.PeriodType != "cpu" || t.Name == "wall"):
		case (k.kind == run.Mutex || k.kind == run.Block) && !strings.Contains(t.Name, k.name):
		default:
			return k.kind
		}
	}
	return prof.Other
}

// family is the types that come from the same profiles, with the one to measure by last.
type family []profileType

func (f family) main() profileType { return f[len(f)-1] }

// families lists the ways in which a store has a kind, the best first: differences before
// counters, and Go's own profiler before others.
func (k kind) families(types []profileType) (found []family) {
	for _, column := range k.columns {
		for _, t := range types {
			if t.kind() != k.kind || t.column() != column {
				continue
			}
			i := slices.IndexFunc(found, func(f family) bool {
				return f[0].Name == t.Name && f[0].PeriodType == t.PeriodType && f[0].Delta == t.Delta && f.main().column() != column
			})
			switch {
			case i < 0:
				found = append(found, family{t})
			case k.kind == run.CPU: // each follows from the other, and Parca answers with time for both
				found[i] = family{t}
			default:
				found[i] = append(found[i], t)
			}
		}
	}
	rank := func(f family) int {
		place := 0
		if !f.main().Delta {
			place += 2
		}
		if f.main().Name != k.name {
			place++
		}
		return place
	}
	slices.SortStableFunc(found, func(a, b family) int { return cmp.Compare(rank(a), rank(b)) })
	return slices.DeleteFunc(found, func(f family) bool { return k.kind != run.CPU && f.main().column() != k.columns[len(k.columns)-1] })
}
