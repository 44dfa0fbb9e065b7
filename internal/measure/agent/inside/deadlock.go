//go:build go1.21

package inside

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// The runtime reports a deadlock only when nothing at all can run, so a profiler turns that
// crash into a hang. When the program looks stuck, the agent therefore stops completely. If the
// program only waits for a timer, the next garbage collection brings the agent back.

// asleepFile has the goroutines for as long as the agent is stopped, since the crash runs no exit hook.
const asleepFile = "goroutine-asleep"

var (
	checkEvery = time.Second
	nextCheck  = time.Now().Add(checkEvery)
	lastCPU    time.Duration
)

func mayBeDeadlocked() bool {
	if time.Now().Before(nextCheck) {
		return false
	}
	cpu := cpuTime()
	idle := cpu-lastCPU < checkEvery/10
	lastCPU, nextCheck = cpu, time.Now().Add(checkEvery)
	if !idle {
		return false
	}
	dump := make([]byte, min(runtime.NumGoroutine()*2000+10000, 8<<20))
	goroutines := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")[1:]
	for _, goroutine := range goroutines {
		header, _, _ := strings.Cut(goroutine, "\n")
		_, state, _ := strings.Cut(header, "[")
		waits := strings.HasPrefix(state, "chan ") || strings.HasPrefix(state, "select") || strings.HasPrefix(state, "sync.") || strings.HasPrefix(state, "semacquire")
		if !waits && !strings.Contains(goroutine, "runtime/pprof.profileWriter") && !strings.Contains(goroutine, "created by runtime") {
			return false
		}
	}
	save(asleepFile, []byte(strings.Join(goroutines, "\n\n")))
	checkEvery = min(2*checkEvery, 8*time.Second)
	return true
}

func pauseUntilCollection() {
	if !programs {
		endPiece()
	}
	wantTrace(false)
	restore := collectSoon()
	runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
		restore()
		_ = os.Remove(filepath.Join(dir, asleepFile))
		go serve()
	})
}
