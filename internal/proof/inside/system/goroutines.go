package system

import (
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/proof/inside/hook"
)

// activity is what the other goroutines are doing.
type activity struct {
	busy   bool // one can run
	inCall bool // one is waiting in a function that the harness called
}

// look reads a dump of all goroutines. The runtime has no cheaper way to tell that in all supported releases.
func look() (state activity) {
	hook.HideSync()
	defer hook.ShowSync()
	var dump []byte
	for size := 1024 * (8 + runtime.NumGoroutine()); len(dump) == cap(dump); size *= 4 {
		dump = make([]byte, size)
		dump = dump[:runtime.Stack(dump, true)]
	}
	for _, stack := range strings.Split(string(dump), "\n\n")[1:] {
		if strings.Contains(stack, "/system.fireWhenBlocked(") {
			continue
		}
		_, status, _ := strings.Cut(stack, "[")
		state.busy = state.busy || isBusy(status, stack)
		_, callers, called := strings.Cut(stack, "\nreflect.Value.call(")
		// A real sleep in a call is the guard's own, as it waits for other goroutines. No timer ends that or a system call.
		waiting := !strings.HasPrefix(status, "sleep") && !strings.HasPrefix(status, "syscall")
		if waiting && called && strings.Contains(callers, "\n"+harnessPrefix) {
			state.inCall = true
		}
	}
	return state
}

// isBusy reports whether a goroutine will go on with no help from another.
func isBusy(status, stack string) bool {
	switch {
	case strings.HasPrefix(status, "syscall"):
		// The model of the file system reads real files. Other system calls may block forever.
		return strings.Contains(stack, "\nwhetproof/system.") || strings.Contains(stack, "._Cfunc_")
	case strings.HasPrefix(status, "semacquire"):
		// If it is not waiting in package sync or internal/poll, it is waiting for the collector.
		return !strings.Contains(stack, ".runtime_Semacquire")
	}
	for _, busy := range []string{"run", "preempted", "copystack", "GC ", "garbage collection", "wait for GC", "stopping the world"} {
		if strings.HasPrefix(status, busy) {
			return true
		}
	}
	return false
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
