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

// These end a generated call that runs away, before it can exhaust the machine. New code that passes mostHeap
// leaves its function unchecked, since the limit is whet's own.
const (
	mostHeap  = 512 << 20
	mostStack = 64 << 20
)

// running is the call that has to end within its limit, or nil.
var running atomic.Pointer[runningCall]

type runningCall struct{ limit time.Duration }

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
			trace := answer(script, request.Options)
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
// ends most such calls before that, but not one that is blocked or in the standard library. A busy
// machine makes neither a call's CPU time longer, nor the number of looks at it.
func watch() {
	const interval = 10 * time.Millisecond
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	var watched *runningCall
	var began, progressed time.Duration
	idleLooks := 0
	for {
		system.Sleep(interval)
		call, now := running.Load(), spent()
		if call == nil {
			continue
		}
		if call != watched {
			watched, began = call, now
		}
		// Looking takes a little CPU time itself.
		if idleLooks++; now == began || now-progressed > interval+time.Duration(idleLooks)*interval/20 {
			idleLooks, progressed = 0, now
		}
		if now-began > call.limit || time.Duration(idleLooks)*interval > call.limit {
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
