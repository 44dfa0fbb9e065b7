package words

import (
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// These qualify the figures of a program and of a trace.
const (
	ProfiledCommand = "These include the profilers' own work. The time includes child processes, which are not profiled."
	mostlyIdle      = "But the program is mostly idle, so cores are not what it lacks."
)

// Idle qualifies the serial share of a program that hardly works, and is otherwise empty.
func Idle(p result.Parallelism) string {
	if p.InUse() < 0.25 {
		return mostlyIdle
	}
	return ""
}

// Waited says how long a task's longest wait was, as in "664 ms for a core".
func Waited(w *result.Wait) string {
	length := unit.Quantity(w.Duration, "nanoseconds")
	if w.Part == result.PartNames[result.PartSched] {
		return length + " for a core"
	}
	return length
}

// Logged writes a size from a GC log, which has whole mebibytes and calls them MB.
func Logged(bytes int64) string {
	if bytes == 0 {
		return "under 1 MB"
	}
	return unit.Count(float64(bytes>>20)) + " MB"
}

// CrashedFirst returns a dump's groups in the order in which they are shown.
func CrashedFirst(groups []result.Goroutines) []result.Goroutines {
	crashed := slices.DeleteFunc(slices.Clone(groups), func(g result.Goroutines) bool { return !g.Crashed })
	others := slices.DeleteFunc(slices.Clone(groups), func(g result.Goroutines) bool { return g.Crashed })
	return append(crashed, others...)
}

// Uncopied says why a mirror did not compare some requests. It follows "12 that".
func Uncopied(reason string) string {
	return map[string]string{
		result.UncopiedWrite:   "may change state (see --allow-writes)",
		result.UncopiedLarge:   "sent a body past --max-body",
		result.UncopiedStream:  "streamed or upgraded",
		result.UncopiedNoReply: "had no reply from the old build",
	}[reason]
}

// TooFewSamples stands in place of a figure that is mostly chance.
const TooFewSamples = "too few samples"

const (
	// fewestCPUSamples is the number below which a CPU profile's total is mostly chance.
	fewestCPUSamples = 30
	// fewestBytes gives as many samples of allocations.
	fewestBytes = fewestCPUSamples * 512 << 10
)

// CPUPerRequest is that of one build in a mirror.
func CPUPerRequest(c *result.Cost) string {
	if c.Sampled && c.CPUSamples < fewestCPUSamples {
		return TooFewSamples
	}
	return unit.Seconds(c.CPUPerRequest)
}

// AllocatedPerRequest is that of one build in a mirror, as in "2 KB in 31".
func AllocatedPerRequest(c *result.Cost) string {
	if c.BytesPerRequest*float64(c.Requests) < fewestBytes {
		return TooFewSamples
	}
	return unit.Bytes(c.BytesPerRequest) + " in " + unit.Count(c.AllocsPerRequest)
}

// LiveHeap is that of one build in a mirror.
func LiveHeap(c *result.Cost) string {
	if c.LiveHeap == 0 {
		return TooFewSamples
	}
	return unit.Bytes(float64(c.LiveHeap))
}
