package mirror

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
)

const (
	// A CPU profile's length is fixed beforehand and a session's is not, so it comes in pieces that grow.
	longestPiece = 5
	// longestProfile bounds what a mirror that runs for days costs the service and the disk.
	longestProfile = 5 * time.Minute
	largestProfile = 64 << 20
)

// Profiler takes the profiles of one build while requests reach it.
type Profiler struct {
	// Started is closed when profiling has begun, or has failed to.
	Started <-chan struct{}

	server *server
	base   *url.URL
	header http.Header
	done   chan struct{}

	files    map[string][]byte
	profiles []run.Profile
	cost     result.Cost
	seconds  float64
	gaps     []result.Gap
}

// Profile starts to profile the old or the new build, until stop ends. at is the folder of its
// profiles; nil means /debug/pprof on its own address.
func (m *Mirror) Profile(ctx, stop context.Context, candidate bool, at *url.URL, header http.Header) *Profiler {
	started := make(chan struct{})
	p := &Profiler{Started: started, server: m.old, header: http.Header{}, done: make(chan struct{}), files: map[string][]byte{}}
	if candidate {
		p.server = m.new
	}
	for name, values := range header {
		p.header[http.CanonicalHeaderKey(name)] = values
	}
	p.base = cmp.Or(at, p.server.origin)
	if strings.Trim(p.base.Path, "/") == "" {
		p.base = p.base.JoinPath("/debug/pprof")
	}
	go func() {
		defer close(p.done)
		defer fault.ExitOnPanic()
		stop, cancel := context.WithTimeout(stop, longestProfile)
		defer cancel()
		p.capture(ctx, stop, started)
	}()
	return p
}

// snapshot is a build's counters at one moment.
type snapshot struct {
	heap     *stack.Set
	stats    agent.Stats // nil unless it serves whet's probe
	requests int64
	at       time.Time
}

func (p *Profiler) capture(ctx, stop context.Context, started chan<- struct{}) {
	first, err := p.snapshot(ctx, "start")
	if err != nil {
		close(started)
		p.gap("CPU and memory", err)
		return
	}
	// The profiler starts a moment after it is asked to, and nothing says when.
	time.AfterFunc(50*time.Millisecond, func() { close(started) })
	var cpu int64
	for piece := 1; piece == 1 || stop.Err() == nil; piece++ {
		seconds := min(1+piece/4, longestPiece)
		name := fmt.Sprint("cpu-", piece)
		set, err := p.profile(ctx, name, fmt.Sprint("profile?seconds=", seconds), time.Duration(seconds)*time.Second)
		if err != nil {
			p.gap("the CPU", err)
			cpu, p.cost.CPUSamples = 0, 0 // a part would pass for a cheaper build
			<-stop.Done()
			break
		}
		p.profiles = append(p.profiles, run.Profile{Kind: run.CPU, File: name, Seconds: float64(seconds)})
		cpu, p.cost.CPUSamples = cpu+set.Sum("cpu"), p.cost.CPUSamples+set.Sum("samples")
	}
	last, err := p.snapshot(ctx, "end")
	if err != nil {
		p.gap("CPU and memory", err)
		return
	}
	p.measure(first, last, time.Duration(cpu))
	p.cost.LiveHeap = p.liveHeap(ctx, last)
}

// liveHeap prefers the runtime's own count: the profile's estimate of a few megabytes can be off by half.
func (p *Profiler) liveHeap(ctx context.Context, last snapshot) (size int64) {
	if live := last.stats.Usage(nil).LiveHeap; live > 0 {
		return live
	}
	// Only the text form ends with that count.
	if text, err := p.get(ctx, "heap?gc=1&debug=1", 0); err == nil {
		_, after, _ := bytes.Cut(text, []byte("\n# HeapAlloc = "))
		if _, err := fmt.Fscan(bytes.NewReader(after), &size); err == nil && size > 0 {
			return size
		}
	}
	return last.heap.Sum("inuse_space")
}

func (p *Profiler) snapshot(ctx context.Context, name string) (s snapshot, err error) {
	// Heap data lags by a collection.
	if s.heap, err = p.profile(ctx, "heap-"+name, "heap?gc=1", 0); err != nil {
		return s, err
	}
	if body, err := p.get(ctx, "metrics", 0); err == nil && bytes.HasPrefix(body, []byte("whet_probe ")) {
		s.stats = agent.ParseStats(string(body))
	}
	s.requests, s.at = p.server.sent.Load(), time.Now()
	return s, nil
}

// measure shares the cost among all the requests that the build got. The old one gets more: those
// that were not copied, and those that it was asked again.
func (p *Profiler) measure(first, last snapshot, cpu time.Duration) {
	c := &p.cost
	c.Requests, c.Sampled = last.requests-first.requests, true
	p.seconds = last.at.Sub(first.at).Seconds()
	p.profiles = append(p.profiles,
		run.Profile{Kind: run.Heap, File: "heap-end", At: p.seconds},
		run.Profile{Kind: run.Alloc, File: "heap-end", Base: "heap-start", Ops: int(c.Requests), Seconds: p.seconds})
	if c.Requests == 0 {
		return
	}
	n := float64(c.Requests)
	perRequest := func(column string) float64 {
		return float64(max(0, allocated(last.heap, column)-allocated(first.heap, column))) / n
	}
	c.CPUPerRequest, c.BytesPerRequest, c.AllocsPerRequest = cpu.Seconds()/n, perRequest("alloc_space"), perRequest("alloc_objects")
	if first.stats.CPU() > 0 && last.stats.CPU() > 0 {
		c.CPUPerRequest, c.PeakRSS, c.Sampled = last.stats.Since(first.stats).CPU()/n, last.stats.Usage(first.stats).PeakRSS, false
	}
}

// allocated leaves out what profiling allocates, which is megabytes for each profile.
func allocated(heap *stack.Set, valueType string) (sum int64) {
	column := heap.Column(valueType)
	if column < 0 {
		return 0
	}
	for sample := range heap.All() {
		if !slices.ContainsFunc(sample.Frames, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "runtime/pprof.") }) {
			sum += sample.Values[column]
		}
	}
	return sum
}

func (p *Profiler) gap(what string, err error) {
	e := fault.From(err)
	p.gaps = append(p.gaps, result.Gap{What: what + " of " + p.server.origin.String(), Why: "could not be measured: " + e.Cause, Remedy: e.Remedy})
}

const offerProfiles = "import net/http/pprof or serve whet's probe.Handler; if that is on another address, give it with --old-pprof or --new-pprof"

func (p *Profiler) get(ctx context.Context, what string, takes time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, takes+p.server.timeout)
	defer cancel()
	name, query, _ := strings.Cut(what, "?")
	u := p.base.JoinPath(name)
	u.RawQuery = query
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = p.header.Clone(), p.header.Get("Host")
	response, err := p.server.transport.RoundTrip(request)
	var body []byte
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		body, err = io.ReadAll(io.LimitReader(response.Body, largestProfile))
	}
	switch {
	case err != nil:
		return nil, fault.New("%s gave no reply: %v", u.Path, err).Try("check that the service is running")
	case bytes.Contains(body, []byte("already in use")) && response.StatusCode != http.StatusOK:
		return nil, fault.New("another client or a continuous profiler is using its profiler").Try("try again when that has ended")
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return nil, fault.New("%s answers with status %d", u.Path, response.StatusCode).Try("pass credentials with --bearer, --basic or -H")
	case response.StatusCode != http.StatusOK:
		return nil, fault.New("%s answers with status %d", u.Path, response.StatusCode).Try(offerProfiles)
	}
	return body, nil
}

// profile fetches a pprof file, and keeps it under a name.
func (p *Profiler) profile(ctx context.Context, name, what string, takes time.Duration) (*stack.Set, error) {
	body, err := p.get(ctx, what, takes)
	if err != nil {
		return nil, err
	}
	set, err := prof.Parse(body)
	if err != nil || len(set.Types) == 0 {
		return nil, fault.New("%s answers with something that is not a profile", p.base.Path).Try(offerProfiles)
	}
	p.files[name] = body
	return set, nil
}

// Wait returns what the build used, or nil, once the last piece of its profile has come.
func (p *Profiler) Wait() (*result.Cost, []result.Gap) {
	<-p.done
	if p.cost.Requests > 0 {
		return &p.cost, p.gaps
	}
	if len(p.gaps) == 0 && p.server.sent.Load() > 0 {
		p.gap("CPU and memory", fault.New("no request came while it was profiled").Try("send traffic throughout the first %s", unit.Wait(longestProfile)))
	}
	return nil, p.gaps
}

// Store puts the profiles into a run, like one of `whet attach`. It is called after Wait.
func (p *Profiler) Store(r *run.Run, side *result.Mirrored) (err error) {
	stored := map[string]string{}
	for name, content := range p.files {
		if stored[name], err = r.Store(name, content); err != nil {
			return err
		}
	}
	c := p.cost
	w := run.Workload{Kind: run.Live, Name: side.URL, Load: side.Load, Usage: &result.Usage{
		Wall: p.seconds, Cores: c.CPUPerRequest * float64(c.Requests) / p.seconds, LiveHeap: c.LiveHeap, PeakRSS: c.PeakRSS,
		CPUPerRequest: c.CPUPerRequest, BytesPerRequest: c.BytesPerRequest, AllocsPerRequest: c.AllocsPerRequest,
	}}
	for _, profile := range p.profiles {
		profile.File, profile.Base, profile.Source = stored[profile.File], stored[profile.Base], side.URL
		w.Profiles = append(w.Profiles, profile)
	}
	r.Workloads, r.Gaps, r.Procs = append(r.Workloads, w), append(r.Gaps, p.gaps...), 2
	return nil
}
