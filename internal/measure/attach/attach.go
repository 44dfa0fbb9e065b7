// Package attach captures running services through /debug/pprof.
package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

// Options describe a capture.
type Options struct {
	Addresses []string
	Transport load.Transport
	Header    http.Header
	Duration  time.Duration
	Profiles  []string      // the kinds that are wanted
	Load      *load.Options // nil leaves the traffic to others
	Warmup    time.Duration
}

// Session is the services that answered.
type Session struct {
	Options
	Gaps     []result.Gap
	replicas []*replica
}

// replica is one service, and what has been captured of it.
type replica struct {
	*endpoint
	*Session
	run    *run.Run
	prefix string // of its files

	mu       sync.Mutex
	profiles []run.Profile
	gaps     []result.Gap
	stored   error
	summary  result.Replica
	cpu      []*stack.Set
	bases    map[string]string // the first files of cumulative profiles, by kind
	metrics  [2]agent.Stats
}

// Find looks for each service's profiles. One that does not answer is a gap, and an error only
// if none does.
func Find(ctx context.Context, o Options, report progress.Reporter) (*Session, error) {
	s := &Session{Options: o}
	for i, address := range o.Addresses {
		e, err := newEndpoint(address, o)
		if err != nil {
			return nil, err
		}
		s.replicas = append(s.replicas, &replica{endpoint: e, Session: s, prefix: fmt.Sprintf("%03d-", i+1), summary: result.Replica{URL: e.name}})
	}
	report.Step("looking for profiles")
	s.each(func(r *replica) { r.note("", r.find(ctx)) })
	seen := map[string]bool{}
	s.replicas = slices.DeleteFunc(s.replicas, func(r *replica) bool {
		if seen[r.key()] {
			return true
		}
		seen[r.key()] = true
		s.Gaps = append(s.Gaps, r.gaps...)
		if r.open {
			s.Gaps = append(s.Gaps, result.Gap{
				What: "warning: " + r.name, Why: "gives its profiles to anyone who can reach it; they reveal code, and let a stranger slow it down",
				Remedy: "serve them on loopback, or behind credentials",
			})
		}
		return len(r.gaps) > 0
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if len(s.replicas) == 0 {
		return nil, run.Failure(s.Gaps)
	}
	return s, nil
}

// Names lists the services that answered.
func (s *Session) Names() (names []string) {
	for _, r := range s.replicas {
		names = append(names, r.name)
	}
	return names
}

func (s *Session) each(do func(*replica)) {
	var group sync.WaitGroup
	for _, r := range s.replicas {
		group.Go(func() { r.note("", fault.Catch(func() { do(r) })) })
	}
	group.Wait()
}

func (s *Session) wants(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(s.Profiles, kind) })
}

// Capture fills a run. If ctx ends first, what was captured until then is kept.
func (s *Session) Capture(ctx context.Context, r *run.Run, report progress.Reporter) error {
	w := run.Workload{Kind: run.Live, Name: unit.List(s.Names()), Profiles: []run.Profile{}}
	if len(s.replicas) > 1 {
		w.Name = unit.Plural(len(s.replicas), "replica")
	}
	if s.Load != nil {
		if _, err := s.Load.Prepare(ctx); err != nil {
			return err
		}
	}
	var sent int64
	window := func(step string, d time.Duration, do func(*replica)) (got *result.Load) {
		if ctx.Err() != nil {
			return nil
		}
		report.Step("%s", step)
		var loading sync.WaitGroup
		if s.Load != nil {
			o := *s.Load
			o.Sweeps = true
			o.First, o.Duration = sent, d
			if d != s.Duration {
				o.Ramp, o.EachSecond = 0, nil
			}
			loading.Go(func() {
				defer fault.ExitOnPanic()
				got = load.Run(ctx, o)
				sent += got.Requests
			})
		}
		s.each(do)
		loading.Wait()
		return got
	}
	report.Left(s.Warmup + s.Duration + 2*time.Second)
	if s.Load != nil && s.Warmup > 0 {
		if got := window("warming up", s.Warmup, func(*replica) {}); got != nil && got.Err() != nil {
			return got.Err()
		}
	}
	s.each(func(p *replica) { p.run = r; p.begin(ctx) })
	start := time.Now()
	w.Load = window("profiling "+w.Name, s.Duration, func(p *replica) { p.watch(ctx) })
	elapsed := time.Since(start)
	s.each(func(p *replica) { p.end(context.WithoutCancel(ctx), elapsed) })
	side := min(s.Duration, 2*time.Second)
	if s.wants(run.Mutex, run.Block) && slices.ContainsFunc(s.replicas, func(p *replica) bool { return p.probe }) {
		window("mutex and block profiles", side, func(p *replica) { p.contention(ctx, side) })
	}
	if s.wants(run.Trace) {
		window("a trace", side, func(p *replica) { p.trace(ctx, side) })
	}
	return s.finish(r, w, elapsed)
}

func (s *Session) finish(r *run.Run, w run.Workload, elapsed time.Duration) error {
	w.Usage = &result.Usage{Wall: elapsed.Seconds()}
	if only := s.replicas[0]; len(s.replicas) == 1 && only.metrics[0] != nil && only.metrics[1] != nil {
		w.Usage = only.metrics[1].Usage(only.metrics[0])
	}
	for _, p := range s.replicas {
		if p.stored != nil {
			return p.stored
		}
		p.client.CloseIdleConnections()
		w.Profiles, r.Gaps = append(w.Profiles, p.profiles...), append(r.Gaps, p.gaps...)
		r.Procs = max(r.Procs, int(p.metrics[1]["/sched/gomaxprocs:threads"]), 2)
	}
	w.Usage.Cores, w.Usage.Goroutines, w.Usage.LiveHeap = 0, 0, 0
	for _, p := range s.replicas {
		w.Usage.Cores, w.Usage.Goroutines, w.Usage.LiveHeap = w.Usage.Cores+p.summary.Cores, w.Usage.Goroutines+p.summary.Goroutines, w.Usage.LiveHeap+p.summary.LiveHeap
	}
	if len(w.Profiles) == 0 {
		return run.Failure(append(r.Gaps, result.Gap{What: "the capture", Why: "ended before any profile came", Remedy: "let it run for its whole time"}))
	}
	if w.Load != nil && w.Load.Requests > 0 {
		// The CPU profiler misses much of a service that wakes only briefly.
		const enoughCores = 0.25
		if !slices.ContainsFunc(s.replicas, func(p *replica) bool { return p.metrics[1].CPU() == 0 && p.summary.Cores < enoughCores }) {
			w.Usage.CPUPerRequest = w.Usage.Cores * elapsed.Seconds() / float64(w.Load.Requests)
		}
		if i := slices.IndexFunc(w.Profiles, func(p run.Profile) bool { return p.Kind == run.Alloc }); i >= 0 {
			w.Profiles[i].Ops = int(w.Load.Requests) // of all replicas together
		}
	}
	if len(s.replicas) > 1 {
		r.Replicas = compare(s.replicas)
	}
	r.Workloads = append(r.Workloads, w)
	return r.Save()
}

// note records that something could not be had, once for each cause. It reports whether err is nil.
func (r *replica) note(kind string, err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return err == nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	e := fault.From(err)
	what := r.name
	if kind != "" {
		what = "the " + kind + " profile of " + r.name
	}
	if !slices.ContainsFunc(r.gaps, func(g result.Gap) bool { return g.What == what || (g.Why == e.Cause && g.Remedy == e.Remedy) }) {
		r.gaps = append(r.gaps, result.Gap{What: what, Why: e.Cause, Remedy: cmp.Or(e.Remedy, "try again"), Detail: e.Detail})
	}
	return false
}

// store saves a file, and returns its name in the run.
func (r *replica) store(name string, content []byte) string {
	file, err := r.run.Store(r.prefix+name, content)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored = cmp.Or(r.stored, err)
	return file
}

func (r *replica) keep(p run.Profile) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.Source = r.name
	if r.wants(p.Kind) || p.Kind == run.Metrics || p.Kind == run.Leaked {
		r.profiles = append(r.profiles, p)
	}
}
