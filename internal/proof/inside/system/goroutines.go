package system

import (
	"bytes"
	"runtime"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/proof/inside/hook"
)

// activity is what the other goroutines are doing.
type activity struct {
	busy   bool // one can run
	inCall bool // one is in a function that the harness called
}

// The states, as a dump of goroutines gives them, in which one goes on with no help from another.
var busyStates = [][]byte{[]byte("run"), []byte("preempted"), []byte("copystack"), []byte("GC ")}

// look reads a dump of all goroutines. The runtime has no cheaper way to tell that in all supported releases.
func look() (state activity) {
	hook.HideSync()
	defer hook.ShowSync()
	var dump []byte
	for size := 1024 * (8 + runtime.NumGoroutine()); len(dump) == cap(dump); size *= 4 {
		dump = make([]byte, size)
		dump = dump[:runtime.Stack(dump, true)]
	}
	for _, stack := range bytes.Split(dump, []byte("\n\n"))[1:] {
		_, status, _ := bytes.Cut(stack, []byte("["))
		if bytes.Contains(stack, []byte("/system.fireWhenBlocked(")) {
			continue
		}
		for _, busy := range busyStates {
			state.busy = state.busy || bytes.HasPrefix(status, busy)
		}
		// The model of the file system reads real files. Other system calls may block for ever.
		if bytes.HasPrefix(status, []byte("syscall")) && bytes.Contains(stack, []byte("\nwhetproof/system.")) {
			state.busy = true
		}
		_, callers, called := bytes.Cut(stack, []byte("\nreflect.Value.call("))
		state.inCall = state.inCall || (called && bytes.Contains(callers, []byte("\n"+harnessPrefix)))
	}
	return state
}

// neverSettles is set while some goroutine seems to run without end, so that it is not waited for each time.
var neverSettles atomic.Bool

// settle waits until no other goroutine can run.
func settle() activity {
	hook.HideSync()
	defer hook.ShowSync()
	// The limit is in looks as well as in time, so that a busy machine does not cut the wait short.
	looks, patience := 50, 250*time.Millisecond
	if neverSettles.Load() {
		looks, patience = 2, 0
	}
	start := Now()
	for tried := 1; ; tried++ {
		runtime.Gosched()
		state := look()
		if !state.busy || (tried >= looks && time.Duration(Now()-start) >= patience) {
			neverSettles.Store(state.busy)
			return state
		}
		Sleep(time.Duration(tried-1) * 20 * time.Microsecond)
	}
}
