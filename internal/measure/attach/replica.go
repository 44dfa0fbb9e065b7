package attach

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
)

const (
	// The CPU profile comes in pieces, so that Ctrl-C or a dying service loses only the last.
	longestPiece = 5 * time.Second
	// largestDump is the number of goroutines up to which a dump is asked for. It alone says who
	// started each, but it stops the service for as long as it takes.
	largestDump = 10000
	// middleSnapshots lie between the first and the last.
	middleSnapshots = 2
)

// cumulative are the profiles that count from the service's start.
var cumulative = []string{run.Mutex, run.Block}

// begin takes the first snapshot, and the bases of the cumulative profiles.
func (r *replica) begin(ctx context.Context) {
	r.bases = map[string]string{run.Alloc: r.snapshot(ctx, "start", 0, true)}
	for _, kind := range cumulative {
		if r.wants(kind) && !r.probe {
			if body, _, err := r.profile(ctx, kind, 0); r.note(kind, err) {
				r.bases[kind] = r.store(kind+"-start", body)
			}
		}
	}
	r.readMetrics(ctx, 0)
}

func (r *replica) readMetrics(ctx context.Context, i int) {
	if !r.probe {
		return
	}
	if body, err := r.get(ctx, "metrics", 0); r.note("metrics", err) {
		r.metrics[i] = agent.ParseStats(string(body))
		if i == 0 {
			r.bases[run.Metrics] = r.store("metrics-start", body)
		} else {
			r.keep(run.Profile{Kind: run.Metrics, File: r.store("metrics", body), Base: r.bases[run.Metrics]})
		}
	}
}

// snapshot saves what can grow, and returns the heap profile's file. Heap data lags by a
// collection, so the first and the last snapshot force one.
func (r *replica) snapshot(ctx context.Context, name string, at time.Duration, collect bool) (heap string) {
	keep := func(kind string, body []byte) string {
		p := run.Profile{Kind: kind, File: r.store(kind+"-"+name, body), At: at.Seconds()}
		r.keep(p)
		return p.File
	}
	if r.wants(run.Heap, run.Alloc) {
		query := "heap?gc=0"
		if collect {
			query = "heap?gc=1"
		}
		if body, set, err := r.profile(ctx, query, 0); r.note(run.Heap, err) {
			heap, r.summary.LiveHeap = keep(run.Heap, body), set.Sum("inuse_space")
		}
	}
	if r.wants(run.Goroutine) {
		if body, set, err := r.profile(ctx, "goroutine", 0); r.note(run.Goroutine, err) {
			r.summary.Goroutines = set.Sum("goroutine")
			if r.summary.Goroutines <= largestDump {
				if dump, err := r.get(ctx, "goroutine?debug=2", 0); err == nil && bytes.HasPrefix(dump, []byte("goroutine ")) {
					body = dump
				}
			}
			keep(run.Goroutine, body)
		}
	}
	if r.wants(run.Threads) {
		if body, _, err := r.profile(ctx, "threadcreate", 0); r.note(run.Threads, err) {
			keep(run.Threads, body)
		}
	}
	if r.wants(run.Heap) {
		r.readMemory(ctx, name, at)
	}
	return heap
}

// watch takes the CPU profile, and snapshots meanwhile.
func (r *replica) watch(ctx context.Context) {
	start := time.Now()
	var cpu sync.WaitGroup
	if r.wants(run.CPU) {
		cpu.Go(func() { r.note(run.CPU, fault.Catch(func() { r.profileCPU(ctx) })) })
	}
	for i := 1; i <= middleSnapshots+1; i++ {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(start.Add(r.Duration * time.Duration(i) / (middleSnapshots + 1)))):
			if i <= middleSnapshots {
				r.snapshot(ctx, fmt.Sprint(i), time.Since(start), false)
			}
		}
	}
	cpu.Wait()
}

func (r *replica) profileCPU(ctx context.Context) {
	var covered time.Duration
	var used int64
	for piece := longestPiece; covered < r.Duration; {
		d := min(piece, r.Duration-covered)
		body, set, err := r.profile(ctx, "profile?"+seconds(d), d)
		// Before Go 1.23, a server refuses a profile that would outlast its WriteTimeout.
		if refusal, ok := errors.AsType[*refusal](err); ok && strings.Contains(refusal.text, "WriteTimeout") && d > time.Second {
			piece = max(time.Second, (d / 2).Truncate(time.Second))
			continue
		}
		if !r.note(run.CPU, err) {
			return
		}
		r.keep(run.Profile{Kind: run.CPU, File: r.store(fmt.Sprint("cpu-", len(r.cpu)+1), body), Seconds: d.Seconds()})
		covered, used, r.cpu = covered+d, used+set.Sum("cpu"), append(r.cpu, set)
		r.summary.Cores = float64(used) / float64(covered)
	}
}

// end takes the last snapshot, and the cumulative profiles.
func (r *replica) end(ctx context.Context, elapsed time.Duration) {
	r.readMetrics(ctx, 1)
	if r.metrics[0].CPU() > 0 && r.metrics[1].CPU() > 0 {
		r.summary.Cores = r.metrics[1].Usage(r.metrics[0]).Cores // counted, not sampled
	}
	r.leaks(ctx, elapsed)
	if heap := r.snapshot(ctx, "end", elapsed, true); heap != "" && r.bases[run.Alloc] != "" {
		r.keep(run.Profile{Kind: run.Alloc, File: heap, Base: r.bases[run.Alloc], Seconds: elapsed.Seconds()})
	}
	for _, kind := range cumulative {
		if r.bases[kind] == "" {
			continue
		}
		body, set, err := r.profile(ctx, kind, 0)
		if err == nil && set.Len() == 0 {
			err = fault.New("is empty: that profiling is switched off, or nothing has ever waited").
				Try("call runtime.%s at start-up, or use whet's probe.Handler, which turns it on for one window",
					map[string]string{run.Mutex: "SetMutexProfileFraction(100)", run.Block: "SetBlockProfileRate(1_000_000)"}[kind])
		}
		if r.note(kind, err) {
			r.keep(run.Profile{Kind: kind, File: r.store(kind, body), Base: r.bases[kind], Seconds: elapsed.Seconds()})
		}
	}
}

// leaks asks for the goroutines that can never run again. That costs the service a collection, and
// marks them in the dumps that follow.
func (r *replica) leaks(ctx context.Context, at time.Duration) {
	if !r.wants(run.Goroutine) {
		return
	}
	body, _, err := r.profile(ctx, "goroutineleak", 0)
	if refusal, ok := errors.AsType[*refusal](err); ok && refusal.status == http.StatusNotFound {
		return // its Go is older than 1.27
	}
	if r.note(run.Leaked, err) {
		r.keep(run.Profile{Kind: run.Leaked, File: r.store(run.Leaked, body), At: at.Seconds()})
	}
}

// contention has a probe turn its mutex and block profilers on for a window of their own.
func (r *replica) contention(ctx context.Context, d time.Duration) {
	if !r.probe {
		return
	}
	bases := map[string]string{}
	for _, kind := range cumulative {
		if body, _, err := r.profile(ctx, kind, 0); r.note(kind, err) {
			bases[kind] = r.store(kind+"-start", body)
		}
	}
	if _, err := r.get(ctx, "contention?"+seconds(d), d); !r.note(run.Mutex, err) {
		return
	}
	for kind, base := range bases {
		if body, _, err := r.profile(ctx, kind, 0); r.note(kind, err) {
			r.keep(run.Profile{Kind: kind, File: r.store(kind, body), Base: base, Seconds: d.Seconds()})
		}
	}
}

// trace takes one, and also the last that a probe's flight recorder saved.
func (r *replica) trace(ctx context.Context, d time.Duration) {
	isTrace := func(body []byte) bool { return bytes.HasPrefix(body, []byte("go 1.")) }
	body, err := r.get(ctx, "trace?"+seconds(d), d)
	if err == nil && !isTrace(body) {
		err = fault.New("is not an execution trace").Try("check any proxy in front of the service")
	}
	if r.note(run.Trace, err) {
		r.keep(run.Profile{Kind: run.Trace, File: r.store("trace", body), Seconds: d.Seconds()})
	}
	if !r.probe {
		return
	}
	if body, err := r.get(ctx, "flight", 0); err == nil && isTrace(body) {
		r.keep(run.Profile{Kind: run.Trace, File: r.store("flight", body)})
	}
}
