// Shop writes every kind of profile of itself into the current folder, and then ends as its argument says.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	sink string
	kept [][]byte
	mu   sync.Mutex
)

//go:noinline
func receipt(n int) (s string) {
	for i := range n {
		s += strconv.Itoa(i) + ","
	}
	return s
}

func small(n int) int { return n*n%7 + n%3 }

func fib(n int) int {
	if n < 2 {
		return small(n)
	}
	a := fib(n - 1)
	return a + fib(n-2)
}

//go:noinline
func remember() { kept = append(kept, make([]byte, 1<<20)) }

//go:noinline
func hold() {
	mu.Lock()
	time.Sleep(2 * time.Millisecond)
	mu.Unlock()
}

func waitForPrice(c chan int, started *sync.WaitGroup) {
	started.Done()
	<-c
}

func write(file, name string, debug int) {
	f, _ := os.Create(file)
	_ = pprof.Lookup(name).WriteTo(f, debug)
	_ = f.Close()
}

// cpuTime is what a profile's samples follow. On a busy machine, the clock runs ahead of it.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func spin(route string, d time.Duration, work func()) {
	pprof.Do(context.Background(), pprof.Labels("route", route), func(context.Context) {
		for start := cpuTime(); cpuTime()-start < d; {
			work()
		}
	})
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	var started, workers sync.WaitGroup
	wait := func(n int) {
		for range n {
			started.Add(1)
			go waitForPrice(make(chan int), &started)
		}
		started.Wait()
		time.Sleep(50 * time.Millisecond)
	}
	wait(40)
	if len(os.Args) > 1 && os.Args[1] == "deadlock" {
		select {}
	} else if len(os.Args) > 1 {
		panic(fmt.Errorf("no price at https://me:%s@host", "hunter22"))
	}
	cpu, _ := os.Create("cpu.prof")
	_ = pprof.StartCPUProfile(cpu)
	spin("/receipt", 900*time.Millisecond, func() { sink = receipt(400) })
	spin("/fib", 300*time.Millisecond, func() { sink = strconv.Itoa(fib(22)) })
	pprof.StopCPUProfile()
	for range 4 {
		workers.Go(func() {
			for range 10 {
				hold()
			}
		})
	}
	workers.Wait()
	time.Sleep(20 * time.Millisecond)
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "mutex", "block", "goroutine", "threadcreate"} {
		write(name+".prof", name, 0)
		write(name+".txt", name, 1)
	}
	write("dump.txt", "goroutine", 2)
	for range 64 {
		remember()
	}
	wait(30)
	runtime.GC()
	write("later-heap.prof", "heap", 0)
	write("later-dump.txt", "goroutine", 2)
}
