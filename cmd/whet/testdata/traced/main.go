// Traced writes a trace of one kind of work to a file: traced WORK FILE.
package main

import (
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"sync"
	"syscall"
	"time"
)

var sink []byte

//go:noinline
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

func each(n int, work func()) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(work)
	}
	wg.Wait()
}

// serve has a pool of workers behind a server, and clients that each send so many requests.
func serve(clients, requests int, job, pause time.Duration) {
	jobs := make(chan chan bool)
	for range 4 {
		go func() {
			for done := range jobs {
				spin(job)
				done <- true
			}
		}()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ctx, task := trace.NewTask(r.Context(), "request")
		defer task.End()
		trace.Log(ctx, "token", "hunter22")
		trace.WithRegion(ctx, "job", func() {
			done := make(chan bool)
			jobs <- done
			<-done
		})
	}))
	defer server.Close()
	each(clients, func() {
		for range requests {
			if reply, err := http.Get(server.URL); err == nil {
				_ = reply.Body.Close()
			}
			time.Sleep(pause)
		}
	})
}

// block reads from a pipe that Go's poller does not know, so that its thread waits.
func block() {
	var ends [2]int
	_ = syscall.Pipe(ends[:])
	time.AfterFunc(200*time.Millisecond, func() { _ = syscall.Close(ends[1]) })
	_, _ = syscall.Read(ends[0], make([]byte, 1))
}

func litter() {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		sink = make([]byte, 64<<10)
		sink[0] = 1
	}
}

// batch hands over a few long jobs, which make no call, so that a worker's time runs out near the channel.
func batch(workers, buffer int) {
	jobs := make(chan int, buffer)
	go func() {
		for range 400 {
			jobs <- 1_500_000
		}
		close(jobs)
	}()
	each(workers, func() {
		for steps := range jobs {
			x := 1
			for i := range steps {
				x = x*31 + i
			}
			runtime.KeepAlive(x)
		}
	})
}

var works = map[string]func(){
	"idle":     func() { serve(2, 20, time.Millisecond, 20*time.Millisecond) },
	"pair":     func() { batch(2, 0) },
	"queue":    func() { batch(2, 8) },
	"syscalls": func() { each(40, block) },
	"garbage": func() {
		kept := make([]*int, 200000)
		for i := range kept {
			kept[i] = new(int)
		}
		litter()
		runtime.KeepAlive(kept)
	},
	"crowd": func() { each(16*runtime.GOMAXPROCS(0), func() { spin(1500 * time.Millisecond) }) },
	// This has every kind of event, and is long enough for several generations.
	"everything": func() {
		_ = pprof.StartCPUProfile(io.Discard)
		defer pprof.StopCPUProfile()
		next, stop := iter.Pull(slices.Values([]int{1, 2, 3}))
		next()
		stop()
		serve(8, 100, 50*time.Microsecond, 12*time.Millisecond)
		each(3, block)
		litter()
		time.Sleep(400 * time.Millisecond)
	},
}

func main() {
	f, _ := os.Create(os.Args[2])
	defer f.Close()
	if os.Args[1] == "flight" {
		recorder := trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: 100 * time.Millisecond})
		_ = recorder.Start()
		works["everything"]()
		_, _ = recorder.WriteTo(f)
		return
	}
	_ = trace.Start(f)
	defer trace.Stop()
	works[os.Args[1]]()
}
