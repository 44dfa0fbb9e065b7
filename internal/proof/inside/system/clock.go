package system

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"whet.example/whet/internal/proof/inside/hook"
)

// Behind the guard the clock stands still, and only Advance moves it. A call that sleeps, or waits for a timer, is
// let go on without moving it, so a version that waits less reads the same times as the other.
//
// A loop that waits until the clock shows some time would then never end. So after freeWaits waits in one call, the
// clock runs ahead by what the call has waited, in ever longer steps. The next Reset takes that back.

const freeWaits = 64

// clock is written with the timers locked. Nothing here may order the user's goroutines for the race detector, so
// the functions that use it are exempt from that.
var clock struct {
	start, now, ahead int64 // Unix nanoseconds
	read              bool

	call       int64 // counts the calls of Take and Reset
	goroutines int   // how many there were at the last Reset

	// How often and how long the call with the number waitingCall has waited.
	waitingCall, waits, waited int64
}

var started = time.Now()

// Now returns the real monotonic clock, in nanoseconds.
func Now() int64 {
	if hook.RealNow == nil {
		return int64(time.Since(started))
	}
	return hook.RealNow()
}

// Sleep waits for real.
func Sleep(d time.Duration) {
	if hook.RealSleep == nil {
		time.Sleep(d)
		return
	}
	hook.RealSleep(int64(d))
}

// freezeClockAndConfine does both under one lock, so that no timer is left to the real clock.
//
//go:norace
func freezeClockAndConfine() {
	start, err := strconv.ParseInt(os.Getenv(EnvClock), 10, 64)
	if err != nil {
		start = time.Now().UnixNano()
	}
	hook.LockTimers()
	defer hook.UnlockTimers()
	clock.start, clock.now, clock.call = start, start, 0
	for _, t := range hook.Timers() {
		if t.Period == 0 && t.Due < Now() {
			hook.RemoveTimer(t.Address)
			continue
		}
		// It starts again in full, since what is left of it differs between processes.
		t.Control.Hold()
		schedule(t)
	}
	clock.call++
	hook.SetMode(false, true)
}

//go:norace
func readClock() int64 {
	if !clock.read {
		clock.read = true
	}
	return hook.Later(clock.now, clock.ahead)
}

//go:norace
func takeClock() (read bool) {
	read, clock.read = clock.read, false
	if hook.Confining {
		clock.call++
	}
	return read
}

//go:norace
func resetClock() {
	takeClock()
	clock.ahead, clock.goroutines = 0, runtime.NumGoroutine()
}

// Rewind sets the clock back to its start, if it is further on than most. Timers keep the time that they have left.
//
//go:norace
func Rewind(most time.Duration) {
	moved := clock.now - clock.start
	if moved <= int64(most) {
		return
	}
	hook.LockTimers()
	defer hook.UnlockTimers()
	clock.now = clock.start
	for _, t := range hook.Timers() {
		t.Due -= moved
	}
}

// countWaits starts the count again if another call has begun.
//
//go:norace
func countWaits() {
	if clock.waitingCall != clock.call {
		clock.waitingCall, clock.waits, clock.waited = clock.call, 0, 0
	}
}

//go:norace
func schedule(t *hook.Timer) {
	countWaits()
	t.Due, t.Wait, t.Call = hook.Later(clock.now, t.Length), hook.Later(clock.waited, t.Length), clock.call
}

// dueTimer is a timer to fire, and its place in the order.
type dueTimer struct {
	timer *hook.Timer
	at    int64
}

//go:norace
func fire(due []dueTimer) {
	slices.SortFunc(due, func(a, b dueTimer) int { return cmp.Compare(a.at, b.at) })
	for _, d := range due {
		t := d.timer
		t.Control.Fire(hook.Later(clock.now, clock.ahead), t.Period > 0)
		if t.Period == 0 {
			hook.RemoveTimer(t.Address)
		}
	}
}

// Advance moves the clock, and fires the timers that are due. The goroutines that they wake have run when it returns.
//
//go:norace
func Advance(d time.Duration) {
	if d <= 0 || !hook.Confining {
		return
	}
	NextEpoch()
	if hook.HasTimers() || runtime.NumGoroutine() > clock.goroutines {
		// A goroutine that the last call started may not yet have set its timer.
		settle()
	}
	hook.LockTimers()
	clock.now = hook.Later(clock.now, int64(d))
	var due []dueTimer
	for _, t := range hook.Timers() {
		if t.Due > clock.now {
			continue
		}
		due = append(due, dueTimer{t, t.Due})
		if t.Period > 0 {
			t.Due = hook.Later(clock.now, t.Period-(clock.now-t.Due)%t.Period)
		}
	}
	fire(due)
	hook.UnlockTimers()
	if len(due) > 0 {
		settle()
	}
}

// waitOf returns how long the current call must wait for a timer.
//
//go:norace
func waitOf(t *hook.Timer) int64 {
	if t.Call != clock.call {
		return t.Due - clock.now
	}
	return t.Wait
}

// wait lets the current call's time pass until it has waited so long, and fires the timers that would fire meanwhile.
// Those of earlier calls are left for Advance, unless all is set. The timers must be locked.
//
//go:norace
func wait(until int64, all bool) (fired bool) {
	clock.waits++
	if clock.waits > freeWaits {
		until = max(until, hook.Later(clock.waited, clock.waited/8))
		clock.ahead = hook.Later(clock.ahead, until-clock.waited)
	}
	clock.waited = until
	var due []dueTimer
	for _, t := range hook.Timers() {
		if waitOf(t) > until || (t.Call != clock.call && !all) {
			continue
		}
		due = append(due, dueTimer{t, waitOf(t)})
		t.Wait, t.Call = hook.Later(until, t.Period), clock.call
	}
	fire(due)
	return len(due) > 0
}

// skipSleep ends a sleep at once in the goroutine that the harness called. Any other may be a loop in the
// background, which would spin, so it waits for a timer.
//
//go:norace
func skipSleep(nanoseconds int64) bool {
	if !calledByHarness() {
		return false
	}
	if runtime.NumGoroutine() > clock.goroutines {
		settle() // The call may be sleeping to let its own goroutines run.
	}
	hook.LockTimers()
	countWaits()
	fired := wait(hook.Later(clock.waited, nanoseconds), false)
	hook.UnlockTimers()
	if fired {
		settle()
	}
	runtime.Gosched()
	return true
}

// fireNext fires the timer that is due first, if the call with this number is still running and has not waited forever.
//
//go:norace
func fireNext(call int64) bool {
	const forever = int64(50 * 365 * 24 * time.Hour)
	hook.LockTimers()
	defer hook.UnlockTimers()
	countWaits()
	next := forever
	for _, t := range hook.Timers() {
		next = min(next, waitOf(t))
	}
	return call == clock.call && next < forever && wait(max(next, clock.waited), true)
}

//go:norace
func currentCall() int64 { return clock.call }

// fireWhenBlocked runs for the life of the process. It fires timers for a call that can go no further without one.
func fireWhenBlocked() {
	const shortest, longest = time.Millisecond, 32 * time.Millisecond
	for pause := shortest; ; {
		call := currentCall()
		for slept := time.Duration(0); slept < pause && call == currentCall(); slept += shortest {
			Sleep(shortest)
		}
		if call != currentCall() || !hook.HasTimers() {
			pause = shortest
			continue
		}
		// Looking stops all goroutines, so it is done less and less often in one long call, or between two.
		pause = min(2*pause, longest)
		for state := look(); !state.busy && state.inCall && fireNext(call); {
			state = settle()
			pause = shortest
		}
	}
}

// modelTime is the time for a file's stamp. It does not count as reading the clock.
//
//go:norace
func modelTime() time.Time { return time.Unix(0, clock.now) }
