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
	var t timedPart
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
	return nil
}

// timedPart follows a benchmark's timer through a trace.
type timedPart struct {
	goroutine uint64 // that started the timer last
	timing    bool
	unfit     Unfit // the first reason since the timer was reset
}

func (t *timedPart) add(e *exectrace.Event) {
	if e.Kind == exectrace.Log && e.Text == markCategory {
		switch e.Message {
		case markStart:
			t.goroutine, t.timing = e.G, true
		case markStop:
			t.timing = false
		case markReset:
			t.unfit = ""
		case markOwnTime:
			t.unfit = "it reports a time of its own"
		}
	} else if t.timing && t.unfit == "" {
		t.unfit = t.judge(e)
	}
}

// judge says why an event in the timed part makes the benchmark unfit, or returns "".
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
		// When one goroutine wakes another, the stack is that of the first.
		if e.By == e.G && runsUsersCode(frames) {
			return "another goroutine works or waits beside it"
		}
	case e.State == exectrace.Syscall:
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

// runsUsersCode is false for the goroutines of the runtime and of the tracer, and for those that
// are in package testing, where they wait for the benchmark to end.
func runsUsersCode(frames []stack.Frame) bool {
	inRuntime := func(f stack.Frame) bool {
		return strings.HasPrefix(f.Function, "runtime.") || strings.HasPrefix(f.Function, "runtime/trace.") || strings.HasPrefix(f.Function, "unique.")
	}
	if len(frames) == 0 {
		return false
	}
	if root := frames[len(frames)-1]; inRuntime(root) && root.Function != "runtime.main" {
		return false
	}
	caller := slices.IndexFunc(frames, func(f stack.Frame) bool { return !inRuntime(f) })
	return caller >= 0 && !strings.HasPrefix(frames[caller].Function, "testing.")
}
