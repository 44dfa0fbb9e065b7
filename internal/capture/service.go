package capture

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/load"
	"whet.example/whet/internal/run"
	"whet.example/whet/internal/workload"
)

// A service gets its windows one after another: a warm-up; the CPU profile, from which its speed
// is read too; then contention, exact allocations and a trace, each for this long at most.
const sideWindow = time.Second

// loading is one run of a service.
type loading struct {
	*session
	*workload.Running
	sent    int64
	elapsed time.Duration // under load
}

func (s *session) service(ctx context.Context) error {
	signals, restore := s.divert()
	defer restore()
	s.Progress.Step("starting %s", s.w.Name)
	var log *serviceLog
	var output *os.File
	if s.Console != nil {
		var err error
		if log, err = newServiceLog(s.Suite.Tool, s.Console, s.Progress); err != nil {
			return err
		}
		defer func() { log.close(s.w.Usage == nil || s.w.Usage.Ended == run.ByItself) }()
		output = log.file
	}
	r, collectLog, err := s.start(ctx, workload.Launch{Words: []string{sampledRate, "serve", "exit:cpu:off", "exit:trace:off"}}, output)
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
		s.w.StartSeconds = time.Since(r.Started).Seconds() + 0.1
		log.hush(true)
		err = l.windows(limited)
		log.hush(r.Ended()) // the words of a crash may still be on their way, and close shows them whole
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
	err = errors.Join(err, s.keepSeries(r), s.keepJoined(run.Profile{Kind: run.CPU, Ops: int(s.w.Load.Requests), Seconds: s.w.Load.Duration.Seconds()}, r.CPUPieces()))
	s.noteMissing()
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
func (l *loading) send(ctx context.Context, step string, d time.Duration) *load.Result {
	l.Progress.Step("%s", step)
	o := *l.Suite.Program.Load
	if o.First = l.sent; d > 0 {
		o.Duration, o.Ramp, o.EachSecond = d, 0, nil
	}
	got := l.Send(ctx, o)
	l.sent, l.elapsed = l.sent+got.Requests, l.elapsed+got.Duration
	return got
}

// look takes a snapshot between two windows, and returns its name.
func (l *loading) look() string {
	name := strconv.Itoa(len(l.series))
	l.Ask(slices.Concat(l.when("settle", run.Goroutine), l.when("gc", run.Alloc, run.Heap), l.snapshot(name, l.elapsed.Seconds()))...)
	return name
}

func (l *loading) windows(ctx context.Context) error {
	main := time.Duration(0)
	if l.Console == nil {
		main = 4 * l.Warmup
	}
	l.Progress.Left(l.Warmup + max(main, l.Suite.Program.Load.Duration) + 3*sideWindow)
	if l.Warmup > 0 {
		if err := l.send(ctx, "warming up", l.Warmup).Err(); err != nil && !l.Ended() {
			return err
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
	l.Ask(append([]string{"stats:metrics-start", "mark"}, l.when("cpu:on", run.CPU)...)...)
	got := l.send(ctx, "under load, with the CPU profiler", main)
	l.Ask("stats:metrics", "cpu:off")
	if err := got.Err(); err != nil && !l.Ended() {
		return err
	}
	l.noteSpeed(got)
	whole := func(kind, base string) run.Profile {
		return run.Profile{Kind: kind, Base: base, Ops: int(got.Requests), Seconds: got.Duration.Seconds()}
	}
	err := l.keep(l.Running, "metrics", whole(run.Metrics, "metrics-start"))
	if after := l.look(); !l.ExactAllocs {
		err = errors.Join(err, l.keep(l.Running, "heap-"+after, whole(run.Alloc, "heap-"+before)))
	}
	if err != nil || l.Console == nil {
		return err
	}
	return l.sideWindows(ctx, min(sideWindow, max(got.Duration/2, sideWindow/10)))
}

func (l *loading) noteSpeed(got *load.Result) {
	u := l.Stats("metrics").Usage(l.Stats("metrics-start"))
	n := float64(max(got.Requests, 1))
	u.Wall, u.Cores, u.CPUPerRequest = got.Duration.Seconds(), (u.User+u.System)/got.Duration.Seconds(), (u.User+u.System)/n
	u.Network = &run.Traffic{In: got.BytesSent, Out: got.BytesReceived, Scope: "load"}
	l.w.Usage, l.w.Load, l.w.OpSeconds = u, got, got.Duration.Seconds()/n
}

func (l *loading) sideWindows(ctx context.Context, d time.Duration) (err error) {
	window := func(step string, open, shut []string, keep func(run.Profile) error) {
		if err != nil || ctx.Err() != nil || !l.Ask(open...) {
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
	// Allocation is counted here, where the CPU profiler's own does not add to it.
	window("under load, with the mutex and block profilers",
		append(l.when("contention:on", run.Mutex, run.Block), "stats:a"), append([]string{"stats:b"}, l.when("contention:off write:mutex:mutex write:block:block", run.Mutex, run.Block)...),
		func(p run.Profile) error {
			used := l.Stats("b").Since(l.Stats("a"))
			l.w.Usage.BytesPerRequest, l.w.Usage.AllocsPerRequest = used["alloc_bytes"]/float64(p.Ops), used["alloc_objects"]/float64(p.Ops)
			return errors.Join(as(p, run.Mutex), as(p, run.Block))
		})
	if l.wants(run.Trace) {
		window("under load, with the tracer", []string{"trace:on"}, []string{"trace:off"}, func(p run.Profile) error { return as(p, run.Trace) })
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
