package capture

import (
	"os"
	"time"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// asleepFile is the dump that the agent leaves while it steps aside for the runtime to see a deadlock.
const asleepFile = "goroutine-asleep"

// keepLastDump stores the goroutines of a program that the runtime has ended for a deadlock. No exit hook runs then.
func (s *session) keepLastDump(r *workload.Running) error {
	const crashed = 2
	if _, err := os.Stat(r.File("goroutine-end")); err == nil || r.Wait().Exit != crashed {
		return nil
	}
	return s.keep(r, asleepFile, run.Profile{Kind: run.Goroutine, At: r.Wait().Wall.Seconds(), Cause: "fatal error: all goroutines are asleep - deadlock!"})
}

// hangsForGood reports whether a command has been idle between its last two snapshots, and they show that it can
// never end. Go does not notice that while any goroutine waits for a timer, a signal or the network.
func (w *watch) hangsForGood() bool {
	const earliest, idleCores = 8 * time.Second, 0.05
	n := len(w.series)
	if w.IsDeadlocked == nil || n < 2 || n == w.judged || w.series[n-1].at < earliest.Seconds()*0.9 {
		return false
	}
	w.judged = n
	earlier, later := w.series[n-2], w.series[n-1]
	before, after := w.Stats(readingName(earlier.name)), w.Stats(readingName(later.name))
	if before == nil || after == nil || after.Since(before).CPU() > idleCores*(later.at-earlier.at) {
		return false
	}
	var sets []*stack.Set
	for _, m := range []moment{earlier, later} {
		set, err := input.Stacks(w.File("goroutine-" + m.name))
		if err != nil {
			return false
		}
		sets = append(sets, set)
	}
	return w.IsDeadlocked(sets[0], sets[1])
}
