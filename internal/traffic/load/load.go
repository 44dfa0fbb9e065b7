// Package load sends HTTP requests and gRPC calls, in a closed loop or at a fixed rate, and measures the replies.
package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// Transport is how to reach a server.
type Transport struct {
	TLS       *tls.Config // nil uses the system's roots
	Socket    string      // a Unix socket to dial, whatever the URL's host
	HTTP2     bool        // over plain http, with prior knowledge (h2c)
	Close     bool        // no keep-alive
	Redirects int         // how many to follow
	Timeout   time.Duration
}

// Dial connects to a host and port, or to the socket that stands for them.
func (t Transport) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	dialer, network := net.Dialer{Timeout: t.Timeout, KeepAlive: -1}, "tcp"
	if t.Socket != "" {
		network, address = "unix", t.Socket
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, closed: make(chan struct{})}, nil
}

// Options describe a run. It ends at Requests or Duration, whichever is set and comes first.
type Options struct {
	Transport
	Source      *traffic.Source
	GRPC        Codec // needed if the source has gRPC calls
	First       int64 // the number of the first request
	Requests    int64
	Duration    time.Duration
	Connections int           // at a fixed rate, the most to open
	Rate        float64       // requests a second; zero means a closed loop
	Ramp        time.Duration // over which the rate rises from zero
	Buckets     []time.Duration
	// Sweeps is for a load that is being profiled: see sweep.
	Sweeps bool
	// RouteWords, if set, are the only parts of paths that may stand in the names of routes.
	RouteWords map[string]bool
	// Shard, if set, is the part of the load to send. The other options are of the whole, apart from Connections.
	Shard *Shard
	// Reuse, if set, carries what one run learned of the server to the next.
	Reuse *Reuse
	// OwnsProcess lets a closed loop set GOMAXPROCS, since nothing else of weight is running.
	OwnsProcess bool
	// EachSecond, if set, is told of the second that has just passed.
	EachSecond func(result.Second)
}

// sender makes one request at a time. abort may be called from another goroutine.
type sender interface {
	send(i int64) reply
	abort()
	close()
}

// reply is how one request ended.
type reply struct {
	status         int
	sent, received int64
	err            error
	message        string        // that came with a gRPC status
	route          int           // among the source's
	waited         time.Duration // by whet, which is not part of the latency
}

type generator struct {
	Options
	own, step int64 // it sends request own, and every step-th one after it
	start     time.Time
	recorder  *recorder
	routeOf   []uint16
	cores     *cores
	newSender func() sender
	http2Only func() bool // asks the server, the first time
	stopped   atomic.Bool // no more requests start
	abandoned atomic.Bool // and those in flight are dropped

	mu      sync.Mutex
	workers []*worker
	running sync.WaitGroup
}

// worker is one connection's worth of requests.
type worker struct {
	sender
	stripe *stripe
	// deadline is when the request in flight times out, from the start; or idle, or expired.
	deadline atomic.Int64
	mu       sync.Mutex // held while it is being aborted
	jobs     chan job   // at a fixed rate
}

const (
	idle    = 0
	expired = -1
)

// Run sends the load. If ctx ends first, it drops the requests in flight and reports the rest.
func Run(ctx context.Context, o Options) *result.Load {
	g := &generator{Options: o, step: 1, recorder: newRecorder(o.Buckets)}
	var routes []string
	routes, g.routeOf = o.Source.RoutesIn(o.RouteWords)
	g.recorder.countRoutes(routes)
	if o.Shard != nil {
		g.own, g.step, g.recorder.keepSeconds = int64(o.Shard.Index), int64(o.Shard.Plan.Shards), true
	}
	if o.Requests == 0 {
		g.Requests = math.MaxInt64
	}
	if o.Duration == 0 {
		g.Duration = math.MaxInt64 / 2
	}
	if o.HTTP2 || o.Redirects > 0 || o.Source.HasGRPC() {
		client := o.NewClient(o.Connections)
		defer client.Close()
		g.newSender = func() sender { return &clientSender{client: client, source: o.Source} }
	} else {
		wire := &wire{Transport: o.Transport, source: o.Source, reuse: cmp.Or(o.Reuse, &Reuse{})}
		g.newSender = func() sender { return &wireSender{wire: wire} }
	}
	if o.OwnsProcess && o.Rate == 0 {
		g.cores = startOnOneCore()
	}
	g.http2Only = sync.OnceValue(func() bool { return g.needsHTTP2(ctx) })
	cpu := proc.OwnCPU()
	g.start = time.Now()
	done, watched := make(chan struct{}), make(chan struct{})
	go func() {
		g.watch(ctx, done)
		close(watched)
	}()
	var pace pacing
	if o.Rate > 0 {
		pace = g.fixedRate()
	} else {
		g.closedLoop()
	}
	g.running.Wait()
	elapsed := time.Since(g.start)
	close(done)
	<-watched
	g.cores.restore()
	r := g.recorder.result(elapsed)
	r.Connections, r.TargetRate, r.ClientCPU = len(g.workers), o.Rate/float64(g.step), (proc.OwnCPU() - cpu).Seconds()
	if o.Rate > 0 && !g.stopped.Load() {
		// The last request stands for the whole gap that follows it.
		r.Rate = float64(r.Requests) / max(elapsed, dueAt(r.Requests*g.step, o.Rate, o.Ramp)).Seconds()
	}
	r.HTTP2Only = g.recorder.onlyHungUp(1) && g.http2Only()
	r.EndedEarly = g.endedEarly(ctx, r)
	limit := generatorLimit(r, pace, runtime.GOMAXPROCS(0))
	addWarnings(r, pace, limit)
	if o.Shard != nil {
		r.Record = g.outcome(r, pace, limit).lines(g.recorder.seconds)
	}
	return r
}

// endedEarly says how far the load came if it was stopped before its end, and why.
func (g *generator) endedEarly(ctx context.Context, r *result.Load) string {
	if !g.stopped.Load() || r.Requests*g.step+g.own >= g.Requests {
		return ""
	}
	why := "no request could connect"
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		why = "it was interrupted"
	} else if errors.Is(cause, context.DeadlineExceeded) {
		why = "its time ran out"
	} else if cause != nil {
		why = cause.Error()
	} else if r.HTTP2Only {
		why = "the server speaks only HTTP/2"
	}
	return fmt.Sprintf("the load ended early, after %s and %s: %s", unit.Seconds(r.Duration.Seconds()), unit.Plural(int(r.Requests), "request"), why)
}

func (g *generator) addWorker() *worker {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := &worker{sender: g.newSender(), stripe: g.recorder.stripes[len(g.workers)%len(g.recorder.stripes)]}
	g.workers = append(g.workers, w)
	return w
}

func (g *generator) closedLoop() {
	var next atomic.Int64
	for range min(int64(g.Connections), g.Requests) {
		w := g.addWorker()
		g.running.Go(func() {
			defer w.close()
			defer fault.ExitOnPanic()
			for now := time.Since(g.start); now < g.Duration && !g.stopped.Load(); {
				i := g.own + (next.Add(1)-1)*g.step
				if i >= g.Requests {
					return
				}
				now = g.do(w, job{i, now})
			}
		})
	}
}

// job is a request's number, and the time from which its latency counts.
type job struct {
	index int64
	due   time.Duration
}

// do makes one request, and returns the time at which it ended.
func (g *generator) do(w *worker, j job) time.Duration {
	w.deadline.Store(int64(j.due + g.Timeout))
	r := w.send(g.First + j.index)
	now := time.Since(g.start)
	if w.deadline.Swap(idle) == expired {
		w.mu.Lock()
		w.close()
		w.mu.Unlock()
		if g.abandoned.Load() {
			return now
		}
		r.status, r.err = 0, errTimeout
	}
	r.route = g.route(j.index)
	w.stripe.add(r, now-j.due-r.waited)
	return now
}

func (g *generator) route(index int64) int { return int(g.routeOf[g.Source.At(g.First+index)]) }

// watch times out requests, which is cheaper than a timer for each, and reports each second.
func (g *generator) watch(ctx context.Context, done <-chan struct{}) {
	ticker := time.NewTicker(min(max(g.Timeout/20, time.Millisecond), 20*time.Millisecond))
	defer ticker.Stop()
	probed := false
	for second := 1; ; {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		now := time.Since(g.start)
		g.cores.adapt(now)
		if ctx.Err() != nil {
			g.abandoned.Store(true)
		}
		if ctx.Err() != nil || g.recorder.unreachable() {
			g.stopped.Store(true)
		}
		if !probed && g.recorder.onlyHungUp(enoughFailures) {
			probed = true
			go func() {
				if g.http2Only() {
					g.stopped.Store(true)
				}
			}()
		}
		g.mu.Lock()
		for _, w := range g.workers {
			w.expire(now, g.abandoned.Load())
		}
		g.mu.Unlock()
		if now >= time.Duration(second)*time.Second {
			if s := g.recorder.flush(second); g.EachSecond != nil {
				g.EachSecond(s)
			}
			second++
		}
	}
}

func (w *worker) expire(now time.Duration, always bool) {
	deadline := w.deadline.Load()
	if deadline == idle || (deadline > int64(now) && !always) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// An expired request is aborted again, in case it was between two connections the first time.
	if w.deadline.CompareAndSwap(deadline, expired) {
		w.abort()
	}
}
