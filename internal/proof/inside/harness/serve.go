package harness

import (
	"bufio"
	"encoding/gob"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync/atomic"
	"time"

	replies "whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

const (
	mostHeap  = 512 << 20
	mostStack = 64 << 20
)

// deadline is when the current call must have ended, on system.Now's clock, or 0.
var deadline atomic.Int64

// serve engages the guard, and answers requests until whet ends the process.
func serve() {
	requests, err := system.OpenOwn(setup.Requests, os.O_RDONLY)
	must(err)
	traces, err := system.OpenOwn(setup.Replies, os.O_WRONLY|os.O_APPEND)
	must(err)
	phase.Store(serving)
	must(system.Engage(setup.Private))
	debug.SetMaxStack(mostStack)
	debug.SetGCPercent(400)
	startCoverage()
	go watch()

	// Each trace is written at once, so that after a crash the first missing one names the script.
	out := gob.NewEncoder(traces)
	must(out.Encode(newCatalog()))
	in := gob.NewDecoder(bufio.NewReaderSize(&wire.Tail{File: requests, Wait: func(tries int) bool {
		system.Sleep(wire.Pause(tries))
		return true
	}}, 1<<16))
	for before := spent(); ; {
		var request wire.Request
		must(in.Decode(&request))
		if request.Limits {
			replies.KeepShared(request.Replies)
		}
		for i, script := range request.Scripts {
			trace := play(script, request.Options)
			if i == len(request.Scripts)-1 {
				now := spent()
				trace.CPU, before = now-before, now
			}
			must(out.Encode(trace))
		}
		covered.save()
	}
}

// watch ends the process if a call takes too long or too much memory. The count of comparisons
// ends most such calls before that, but not one that is blocked or in the standard library.
func watch() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for {
		system.Sleep(10 * time.Millisecond)
		due := deadline.Load()
		if due == 0 {
			continue
		}
		if system.Now() > due && deadline.Load() == due {
			system.Exit(wire.ExitTime)
		}
		if metrics.Read(heap); heap[0].Value.Uint64() > mostHeap {
			// Most of it may be garbage.
			runtime.GC()
			if metrics.Read(heap); heap[0].Value.Uint64() > mostHeap {
				system.Exit(wire.ExitMemory)
			}
		}
	}
}

// awaitSignal starts to serve in a service, once whet has sent its load.
func awaitSignal() {
	for {
		system.Sleep(20 * time.Millisecond)
		// whet learns from the process's id when it has crashed.
		if file, err := system.OpenOwn(setup.Signal, os.O_WRONLY); err == nil {
			_, err = file.WriteString(strconv.Itoa(os.Getpid()))
			must(err)
			must(file.Close())
			takeOver()
		}
	}
}
