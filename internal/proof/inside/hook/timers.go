package hook

import "sync"

// EnvClock is set in a process that will engage the guard.
const EnvClock = "WHET_PROOF_CLOCK"

// Package time sets these as it starts.
var (
	// Engaging reports whether EnvClock is set. Only then are timers listed before the guard is engaged.
	Engaging  bool
	RealNow   func() int64 // the monotonic clock, in nanoseconds
	RealSleep func(nanoseconds int64)
)

// TimerControl is a timer or ticker of package time.
type TimerControl interface {
	// Hold keeps the real clock from firing it.
	Hold()
	// Fire sends the time on its channel, or starts its function.
	Fire(unixNano int64, again bool)
	HasChannel() bool
}

// Timer is a timer that has not yet fired or been stopped.
type Timer struct {
	Control        TimerControl
	Address        uintptr
	Length, Period int64
	// Due is by the real clock until the guard is engaged, and then in Unix nanoseconds.
	Due int64
	// Wait is how long the call with the number Call must have waited for it to fire.
	Wait, Call int64

	next *Timer
}

// Schedule sets a timer's Due, Wait and Call once the guard is engaged. It is called with the timers locked.
var Schedule func(t *Timer)

// The timers are listed here, because initializers make some before package system starts. The table is made of
// linked lists since the race detector watches a map even in functions that are exempt from it.
var timers struct {
	sync.Mutex
	buckets        [251]*Timer
	count, pruneAt int
}

// LockTimers locks the list of timers, unseen by the race detector.
func LockTimers() {
	HideSync()
	timers.Lock()
}

// UnlockTimers ends LockTimers.
func UnlockTimers() {
	timers.Unlock()
	ShowSync()
}

// SetTimer lists a timer in place of any at the same address. If its Length is not positive, it only removes that one.
//
//go:norace
func SetTimer(control TimerControl, address uintptr, length, period int64) {
	LockTimers()
	defer UnlockTimers()
	RemoveTimer(address)
	if length <= 0 {
		return
	}
	if timers.count >= timers.pruneAt {
		pruneTimers()
	}
	bucket := &timers.buckets[address%uintptr(len(timers.buckets))]
	t := &Timer{Control: control, Address: address, Length: length, Period: period, next: *bucket}
	if Confining {
		Schedule(t)
	} else {
		t.Due = Later(RealNow(), length)
	}
	*bucket = t
	timers.count++
}

// Later adds two numbers of nanoseconds, and gives the largest number for one that is too large.
func Later(at, length int64) int64 {
	const largest = 1<<63 - 1
	if length > largest-at {
		return largest
	}
	return at + length
}

// RemoveTimer takes a timer off the list, which must be locked.
//
//go:norace
func RemoveTimer(address uintptr) {
	for link := &timers.buckets[address%uintptr(len(timers.buckets))]; *link != nil; link = &(*link).next {
		if (*link).Address == address {
			*link = (*link).next
			timers.count--
			return
		}
	}
}

// Timers returns the list, which must be locked.
//
//go:norace
func Timers() []*Timer {
	if timers.count == 0 {
		return nil
	}
	all := make([]*Timer, 0, timers.count)
	for _, t := range &timers.buckets {
		for ; t != nil; t = t.next {
			all = append(all, t)
		}
	}
	return all
}

// HasTimers needs no lock, and so may be out of date.
//
//go:norace
func HasTimers() bool { return timers.count > 0 }

// pruneTimers forgets timers that the real clock has fired. Behind the guard it forgets those with a channel that
// calls long past have left, as time.After does, which would otherwise look like a leak.
//
//go:norace
func pruneTimers() {
	const (
		leastLimit = 256
		longPast   = 256 // calls
	)
	var current Timer
	if Confining {
		Schedule(&current)
	}
	now := RealNow()
	for _, t := range Timers() {
		fired := !Confining && t.Due < now
		abandoned := Confining && t.Call > 0 && t.Call < current.Call-longPast && t.Control.HasChannel()
		if t.Period == 0 && (fired || abandoned) {
			RemoveTimer(t.Address)
		}
	}
	timers.pruneAt = max(leastLimit, 2*timers.count)
}
