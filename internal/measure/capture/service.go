package capture

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// A service gets its windows one after another: a warm-up; the CPU and allocation profiles, with the counts of routes;
// the user's own load, from which its speed is read; then contention, a trace, each route's allocation and exact allocations.
// The CPU profiler's buffers alone make a small heap collect more often, so it is off for the speed.
const (
	longestCPUWindow = 10 * time.Second
	sideWindow       = time.Second
)

// loading is one run of a service.
type loading struct {
	*session
	*workload.Running
	cpu     run.Profile
	sent    int64
	elapsed time.Duration // under load
	// counted is the report that ended the CPU window, which alone has the route of each request.
	counted    *hook.Report
	oneAtATime bool
}

func (s *session) service(ctx context.Context) error {
	var hooked requests.Hooked
	if s.Console != nil {
		hooked = s.addHooks(ctx)
	}
	signals, restore := s.catchSignals()
	defer restore()
	s.Progress.Step("starting %s", s.w.Name)
	var log *programLog
	var output *os.File
	if s.Console != nil {
		var err error
		if log, err = newProgramLog(s.Suite.Tool, s.Console, s.Progress); err != nil {
			return err
		}
		defer func() { log.close(s.w.Usage == nil || s.w.Usage.Ended == run.ByItself) }()
		output = log.file
	}
	r, collectLog, err := s.start(ctx, workload.Launch{Words: []string{sampledRate, "serve", "exit:cpu:off", "exit:" + stopRequests, "exit:trace:off"}}, output)
	if err != nil {
		return err
	}
	defer r.Close()
	// A signal ends the load; the service gets it once the window is saved.
	limited, stop := context.WithCancel(ctx)
	defer stop()
	var ending atomic.Value
	go relay(r, signals, func(sig os.Signal) { ending.Store(sig); stop() })

	l := &loading{session: s, Running: r}
	if err = s.Suite.AwaitReady(limited, s.w, r); err == nil {
		resume := log.holdFor(s.Suite.Program.Load.Source.Login)
		err = s.Suite.Connect(limited, s.w, r)
		resume()
	}
	if err == nil {
		s.w.StartSeconds = time.Since(r.Started).Seconds() + 0.1
		log.limitOutput(true)
		err = l.windows(limited)
		log.limitOutput(r.Ended()) // the words of a crash may still be on their way, and close shows them whole
	}
	how := run.AfterLoad
	if sig, ok := ending.Load().(os.Signal); r.Ended() {
		how = run.ByItself
	} else if s.Progress.Step("stopping %s", s.w.Name); ok {
		how = run.BySignal
		r.Signal(sig)
		r.Await(grace)
	}
	if how == run.AfterLoad && ctx.Err() == nil {
		r.Stop(grace)
	}
	r.Stop(0)
	if err = errors.Join(err, collectLog()); s.w.Usage == nil {
		return err
	}
	s.noteEnding(r, how)
	err = errors.Join(err, s.keepSeries(r), l.keepRequests(hooked), s.keepJoined(l.cpu, r.CPUPieces()))
	if l.CanSend() {
		s.noteMissing()
	} else {
		l.noteSkippedWindows()
	}
	return err
}

// relay calls first for the first signal that asks for an end, and passes on the others.
func relay(r *workload.Running, signals <-chan os.Signal, first func(os.Signal)) {
	for count := 0; ; {
		select {
		case <-r.Done():
			return
		case sig := <-signals:
			if !ends(sig) {
				r.Signal(sig)
			} else if count++; count == 1 {
				first(sig)
			} else {
				pass(r, sig, count, nil)
			}
		}
	}
}

// send continues the sequence of requests, for a time if it is not zero.
func (l *loading) send(ctx context.Context, step string, d time.Duration) *result.Load {
	l.Progress.Step("%s", step)
	o := *l.Suite.Program.Load
	o.First = l.sent
	if d > 0 {
		o.Duration, o.Ramp, o.EachSecond, o.Sweeps = d, 0, nil, true
	}
	if l.oneAtATime {
		o.Connections = 1
	}
	got := l.Send(ctx, o)
	l.noteDriver(got)
	l.sent, l.elapsed = l.sent+got.Requests, l.elapsed+got.Duration
	return got
}

// look takes a snapshot between two windows, and returns its name.
func (l *loading) look() string {
	name := strconv.Itoa(len(l.series))
	l.Ask(slices.Concat(l.when("settle", run.Goroutine), l.leakWords(), l.when("gc", run.Alloc, run.Heap), l.snapshot(name, l.elapsed.Seconds()))...)
	return name
}

func (l *loading) windows(ctx context.Context) error {
	asked := l.Suite.Program.Load.Duration
	profiled := min(cmp.Or(asked, longestCPUWindow), longestCPUWindow)
	if l.Console == nil { // a second look, after a fix
		profiled = 4 * l.Warmup
	}
	// How long a driver takes is not known, and it may have only the one run.
	isDriven := l.Suite.Program.Driver != ""
	if !isDriven {
		l.Progress.Left(l.Warmup + profiled + asked + 2*sideWindow)
	}
	if l.Warmup > 0 && !isDriven {
		l.Ask("stats:metrics-start")
		warm := l.send(ctx, "warming up", l.Warmup)
		if err := warm.Err(); err != nil && !l.Ended() {
			return err
		}
		if l.Console != nil && asked > 0 && l.wants(run.CPU) && l.Ask("stats:metrics") {
			cores := l.Stats("metrics").Since(l.Stats("metrics-start")).CPU() / warm.Duration.Seconds()
			profiled = lengthened(profiled, cores)
			l.Progress.Left(profiled + asked + 2*sideWindow)
		}
	}
	before := l.look()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if l.Ended() {
		return &workload.Failure{
			Name: l.w.Name, Why: "exited with status " + strconv.Itoa(l.Wait().Exit) + " while it was warmed up", Remedy: "mend it, or profile its first requests with --warmup 0",
		}
	}
	// Its figures stand only if the service, or the user's patience, ends before the next window.
	got := l.measure(ctx, "under load, with the CPU profiler", profiled, append(l.when("cpu:on", run.CPU), countRequests))
	l.counted = l.report()
	if err := got.Err(); err != nil && !l.Ended() {
		return err
	}
	l.cpu = run.Profile{Kind: run.CPU, Ops: int(got.Requests), Seconds: got.Duration.Seconds()}
	var err error
	if after := l.look(); !l.ExactAllocs {
		err = l.keep(l.Running, "heap-"+after, run.Profile{Kind: run.Alloc, Base: "heap-" + before, Ops: l.cpu.Ops, Seconds: l.cpu.Seconds})
	}
	if err != nil || l.Console == nil || ctx.Err() != nil || l.Ended() {
		return err
	}
	if l.CanSend() {
		got = l.measure(ctx, "under load, with the profilers off", 0, nil)
	}
	return errors.Join(l.keep(l.Running, "metrics", run.Profile{Kind: run.Metrics, Base: "metrics-start"}),
		l.sideWindows(ctx, min(sideWindow, max(got.Duration/2, sideWindow/10))))
}

// lengthened returns the CPU window for a service that uses so many cores. A light one needs longer for its samples.
func lengthened(window time.Duration, cores float64) time.Duration {
	const wantedSeconds, mostTimes, longest = 2, 3, 30 * time.Second // of CPU time, which is 200 samples
	// Whoever asks for so short a load wants a quick look.
	if window < 2*time.Second {
		return window
	}
	needed := time.Duration(wantedSeconds / max(cores, 0.01) * float64(time.Second))
	return max(window, min(needed, mostTimes*window, longest))
}

// measure sends load, and makes it the source of the service's speed and usage.
func (l *loading) measure(ctx context.Context, step string, d time.Duration, words []string) *result.Load {
	l.Ask(append([]string{"start-readings", "stats:metrics-start", "mark"}, words...)...)
	quota := agent.Quota()
	got := l.send(ctx, step, d)
	var end agent.Stats // none if it died
	var series []result.Moment
	if l.Ask("stats:metrics", "cpu:off", stopRequests, "save-readings:series") {
		end, series = l.Stats("metrics"), l.Series("series")
	}
	if l.w.Usage != nil && got.Requests == 0 {
		return got
	}
	start := l.Stats("metrics-start")
	u, used := end.Usage(start), end.Since(start)
	u.Throttling = agent.Quota().Throttling(quota, end)
	n := float64(max(got.Requests, 1))
	u.Wall, u.Cores, u.CPUPerRequest = got.Duration.Seconds(), used.CPU()/got.Duration.Seconds(), used.CPU()/n
	u.BytesPerRequest, u.AllocsPerRequest = used["alloc_bytes"]/n, used["alloc_objects"]/n
	u.Network, u.Series = &result.Traffic{In: got.BytesSent, Out: got.BytesReceived, Scope: "load"}, series
	if got.Driver != nil {
		u.DriverRuns, u.Network = got.Requests, nil
	}
	l.w.Usage, l.w.Load, l.w.OpSeconds = u, got, got.Duration.Seconds()/n
	return got
}

func (l *loading) sideWindows(ctx context.Context, d time.Duration) (err error) {
	window := func(step string, open, shut []string, keep func(run.Profile) error) {
		if err != nil || ctx.Err() != nil || !l.CanSend() || !l.Ask(open...) {
			return
		}
		got := l.send(ctx, step, d)
		if l.Ask(shut...) && got.Requests > 0 {
			err = keep(run.Profile{Ops: int(got.Requests), Seconds: got.Duration.Seconds()})
		}
	}
	as := func(p run.Profile, kind string) error {
		p.Kind = kind
		return l.keep(l.Running, kind, p)
	}
	if l.wants(run.Mutex, run.Block) {
		window("under load, with the mutex and block profilers", []string{"contention:on"}, []string{"contention:off", "write:mutex:mutex", "write:block:block"},
			func(p run.Profile) error { return errors.Join(as(p, run.Mutex), as(p, run.Block)) })
	}
	if l.wants(run.Trace) {
		window("under load, with the tracer", []string{"trace:on", traceRequests}, []string{stopRequests, "trace:off"},
			func(p run.Profile) error { return as(p, run.Trace) })
	}
	if l.wants(run.Alloc) {
		l.measureAllocations(ctx, d)
	}
	if ctx.Err() == nil {
		l.look()
	}
	// This comes last, since a heap profile is scaled by the rate at which it is written.
	if l.ExactAllocs {
		window("under load, recording every allocation", []string{"rate:1", "gc", "write:allocs:alloc-start"}, []string{"gc", "write:allocs:alloc", "rate:0"},
			func(p run.Profile) error {
				p.Base = "alloc-start"
				return as(p, run.Alloc)
			})
	}
	return err
}
