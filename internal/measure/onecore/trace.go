package onecore

import (
	"context"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/stack"
)

// onlyComputes reads the execution trace of one process. It returns an Unfit unless the timed part
// of the benchmark ran in one goroutine, with no wait and no system call.
func onlyComputes(ctx context.Context, path string) error {
	t := timedPart{infrastructure: map[uint64]bool{mainGoroutine: true}, beside: map[uint64]bool{}}
	info, err := exectrace.Read(ctx, path, func(e *exectrace.Event) error {
		t.add(e)
		return nil
	})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil || info.Why != nil || t.goroutine == 0:
		return Unfit("its execution trace cannot be read")
	case t.unfit != "":
		return t.unfit
	}
	for g := range t.beside {
		if !t.infrastructure[g] {
			return Unfit("another goroutine works or waits beside it")
		}
	}
	return nil
}

// mainGoroutine waits in package testing while a benchmark runs.
const mainGoroutine = 1

// timedPart follows a benchmark's timer through a trace.
type timedPart struct {
	goroutine uint64 // that started the timer last
	timing    bool
	unfit     Unfit // the first reason since the timer was reset
	// beside has the other goroutines that ran since the timer was reset.
	beside map[uint64]bool
	// infrastructure has the goroutines that are known to belong to the runtime or to package testing.
	infrastructure map[uint64]bool
}

func (t *timedPart) add(e *exectrace.Event) {
	t.identify(e)
	if e.Kind == exectrace.Log && e.Text == markCategory {
		switch e.Message {
		case markStart:
			t.goroutine, t.timing = e.G, true
		case markStop:
			t.timing = false
		case markReset:
			t.unfit = ""
			clear(t.beside)
		case markOwnTime:
			t.unfit = "it reports a time of its own"
		}
	} else if t.timing && t.unfit == "" {
		t.unfit = t.judge(e)
	}
}

// judge notes the other goroutines, and says why an event in the timed part makes the benchmark unfit, if it does.
func (t *timedPart) judge(e *exectrace.Event) Unfit {
	if e.Kind != exectrace.Create && e.Kind != exectrace.Change {
		return ""
	}
	var frames []stack.Frame
	if e.Stack != nil {
		frames = e.Stack.Frames
	}
	switch {
	case e.Kind == exectrace.Create:
		if e.By == t.goroutine && !isMemoryManagement(frames) {
			return "it starts a goroutine"
		}
	case e.G != t.goroutine:
		t.beside[e.G] = true
	case e.State == exectrace.Syscall && !isLazySetUp(frames):
		return "it makes a system call"
	case e.State == exectrace.Waiting && slices.Contains(waits, e.Text) && !isMemoryManagement(frames):
		return Unfit("it waits (" + e.Text + ")")
	}
	return ""
}

// waits are the reasons for which code can make its goroutine wait. The others are the collector's and the scheduler's.
var waits = []string{"sleep", "network", "select", "sync", "sync.(*Cond).Wait", "chan send", "chan receive", "forever", "unspecified", "synctest", "wait until GC ends"}

// isMemoryManagement reports whether a stack is in an allocation, which may start or help a
// collection, or in the timer's count of allocations. Both can wait for the runtime's own locks.
func isMemoryManagement(frames []stack.Frame) bool {
	return slices.ContainsFunc(frames, func(f stack.Frame) bool {
		return strings.HasPrefix(f.Function, "runtime.mallocgc") || f.Function == "runtime.gcStart" || f.Function == "runtime.ReadMemStats"
	})
}

// isLazySetUp reports whether a stack is in code that runs only once, as when the first time.Parse reads the local time zone.
func isLazySetUp(frames []stack.Frame) bool {
	return slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Function == "sync.(*Once).doSlow" })
}

// identify learns what a goroutine is from the function in which it begins. For one that is older
// than the trace, that is the last frame of its stack.
func (t *timedPart) identify(e *exectrace.Event) {
	own := e.Stack
	switch {
	case e.Kind == exectrace.Create:
		own = e.Start
	case e.Kind == exectrace.Status:
	case e.Kind == exectrace.Change && e.By == e.G: // when one goroutine wakes another, the stack is that of the first
	default:
		return
	}
	if own == nil || len(own.Frames) == 0 {
		return
	}
	root := own.Frames[len(own.Frames)-1].Function
	// A goroutine that is interrupted in a function with no frame has a stack of the interruption alone.
	if strings.HasPrefix(root, "runtime.asyncPreempt") {
		return
	}
	if pkg, _ := stack.Split(root); slices.Contains([]string{"runtime", "runtime/trace", "unique", "testing"}, pkg) {
		t.infrastructure[e.G] = true
	}
}
