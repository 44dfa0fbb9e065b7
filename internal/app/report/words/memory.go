package words

import (
	"fmt"
	"math"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// Resident lists the parts of a process's resident memory.
func Resident(r *result.Resident) string {
	bytes := func(n int64) string { return unit.Bytes(float64(n)) }
	return fmt.Sprintf("%s heap, %s stacks, %s runtime, %s code and files, %s other", bytes(r.Heap), bytes(r.Stacks), bytes(r.Runtime), bytes(r.Files), bytes(r.Rest))
}

// Throttling says how a CPU quota held a program back, and what to do about it.
func Throttling(t *result.Throttling) string {
	text := fmt.Sprintf("the container's CPU quota of %g cores ran out in %s of its periods, and stopped it for %s, so times here are too long; raise the quota",
		math.Round(t.Quota*100)/100, unit.Percent(t.Share), unit.Seconds(t.Seconds))
	// Go itself chooses no fewer than two.
	if fits := max(2, int(math.Ceil(t.Quota))); t.Procs > fits {
		text += fmt.Sprintf(", or lower GOMAXPROCS from %d to %d", t.Procs, fits)
	}
	return text
}
