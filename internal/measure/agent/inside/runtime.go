//go:build go1.21

package inside

import (
	"time"
	_ "unsafe" // for go:linkname
)

// This file uses the runtime's internals. whet checks that the toolchain has them, and
// otherwise builds with fallback.go.txt in its place.

type exitHook struct {
	F            func()
	RunOnFailure bool
}

//go:linkname addExitHook internal/runtime/exithook.Add
func addExitHook(exitHook)

//go:linkname forcedGCPeriod runtime.forcegcperiod
var forcedGCPeriod int64

// onExit runs f when main returns or the program calls os.Exit.
func onExit(f func()) { addExitHook(exitHook{F: f, RunOnFailure: true}) }

// collectSoon makes the runtime collect garbage shortly, without a timer that would hide a deadlock.
func collectSoon() (restore func()) {
	usual := forcedGCPeriod
	forcedGCPeriod = int64(50 * time.Millisecond)
	return func() { forcedGCPeriod = usual }
}
