package gate

import (
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// blindSpots is the ways in which evidence with no gap could still not have failed a gate.
func (e *Evidence) blindSpots(p Policy) (gaps []result.Gap) {
	if e.Run != nil && e.Run.Status != run.Complete {
		gaps = append(gaps, result.Gap{What: "run " + e.Run.ID, Why: "was not captured to its end", Remedy: "capture a new run"})
	}
	if e.Changed != nil && len(e.Changed.Packages) == 0 {
		return gaps
	}
	kinds, known := e.kinds()
	built := e.Run != nil && !e.Run.Foreign()
	canMatch := func(t term) bool {
		shown := !known || slices.ContainsFunc(shownBy(t.kind), func(kind string) bool { return slices.Contains(kinds, kind) })
		return shown && (t.kind != fixable || built)
	}
	switch {
	case !canMatch(term{kind: anyFinding}):
		gaps = append(gaps, result.Gap{What: "what was read", Why: "is too short, or of no kind that gives findings", Remedy: "give it a profile, a goroutine dump or a longer trace"})
	case p.IsZero() || slices.ContainsFunc(p.terms, canMatch):
	case p.has(fixable) && !built:
		gaps = append(gaps, result.Gap{What: "the build", Why: "is not one that whet made, so no finding counts as fixable", Remedy: "use --fail-on rules"})
	default:
		gaps = append(gaps, result.Gap{
			What: "what was captured", Why: "cannot show " + unit.List(p.written), Remedy: "add evidence of the kind " + shownBy(p.terms[0].kind)[0] + ", or gate on something else",
		})
	}
	return gaps
}

// kinds lists those of the evidence. They are not known for a saved document whose run is not here.
func (e *Evidence) kinds() (kinds []string, known bool) {
	for _, in := range e.Inputs {
		kinds = append(kinds, in.Kinds...)
	}
	if e.Run != nil {
		for _, w := range e.Run.Workloads {
			for _, p := range w.Profiles {
				kinds = append(kinds, p.Kind)
			}
		}
	}
	known = len(kinds) > 0 || e.Run == nil
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == run.Trace })
	if slices.ContainsFunc(append([]*result.Trace{e.Trace}, e.Traces...), func(t *result.Trace) bool { return t != nil && t.Duration >= schedule.Briefest }) {
		kinds = append(kinds, run.Trace)
	}
	return kinds, known
}

// shownBy returns the kinds of evidence from which a term's findings come.
func shownBy(kind string) []string {
	costs := []string{run.CPU, run.Alloc, run.Heap, run.Mutex, run.Block}
	switch rule := rules.Named(kind); rule {
	case rules.GoroutineLeak:
		return []string{run.Goroutine, run.Leaked}
	case rules.RetainedMemory:
		return []string{run.Heap, run.GCLog}
	case rules.OffHeapMemory:
		return []string{run.Metrics}
	case rules.MemoryLimit:
		return []string{run.Metrics, run.GCLog}
	case rules.GCScan:
		return []string{run.Heap, run.Alloc}
	case rules.FalseSharing, rules.StackGrowth:
		return []string{run.CPU}
	case rules.GCPressure:
		return []string{run.Trace, run.GCLog}
	case rules.SerialWork, rules.GoroutinePerItem, rules.ChattyChannel, rules.SchedulerLatency, rules.BlockingSyscalls:
		return []string{run.Trace}
	case rules.HotSpot:
		return append(costs, run.Goroutine)
	case nil:
		if kind != fixable {
			return append(costs, run.Goroutine, run.Leaked, run.Trace, run.GCLog)
		}
	}
	return costs
}
