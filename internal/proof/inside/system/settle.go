package system

import "whet.example/whet/internal/proof/inside/hook"

// Settle waits until no other goroutine can run. It reports true if it gave up on one that still can.
func Settle() (busy bool) { return settle().busy }

// HasTimers reports whether a timer could still wake a goroutine.
func HasTimers() bool { return hook.HasTimers() }
