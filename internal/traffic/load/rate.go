package load

import (
	"math"
	"sync"
	"time"

	"whet.example/whet/internal/base/fault"
)

// dueAt is when request i is due. During the ramp the rate rises evenly from zero.
func dueAt(i int64, rate float64, ramp time.Duration) time.Duration {
	n, r := float64(i), ramp.Seconds()
	seconds := n/rate + r/2
	if n < rate*r/2 {
		seconds = math.Sqrt(2 * n * r / rate)
	}
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}

// sweep delays a request by up to 20 ms, an amount that slowly rises and falls. The kernel takes CPU samples
// at its ticks, 1 to 10 ms apart. At a steady rate a short request would always meet a tick, or never.
func sweep(due time.Duration) time.Duration {
	const most, period = 20 * time.Millisecond, 770 * time.Millisecond
	phase := float64(due%period) / float64(period)
	return due + time.Duration(float64(most)*(1-math.Abs(2*phase-1)))
}

// pacing counts the requests that did not leave on time.
type pacing struct {
	late   int64 // through the generator's own fault
	queued int64 // because every connection was busy
}

// tolerance is how late a request may leave and still count as on time.
const tolerance = 10 * time.Millisecond

// pool is the workers that have nothing to do. The last in is the first out, so that no more
// connections are used than the rate needs.
type pool struct {
	mu    sync.Mutex
	idle  []*worker
	freed chan struct{}
}

func (p *pool) put(w *worker) {
	p.mu.Lock()
	p.idle = append(p.idle, w)
	p.mu.Unlock()
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

func (p *pool) take() *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	w := p.idle[last]
	p.idle = p.idle[:last]
	return w
}

// fixedRate hands each request to a worker when it is due. Latency counts from then, also if it
// has to wait for a connection, so that a stall cannot hide. The backlog is only a number.
func (g *generator) fixedRate() (pace pacing) {
	free := &pool{freed: make(chan struct{}, 1)}
	var workers []*worker
	var blockedUntil time.Duration
	for i := g.own; i < g.Requests; i += g.step {
		due := dueAt(i, g.Rate, g.Ramp)
		if g.Sweeps {
			due = sweep(due)
		}
		if due >= g.Duration || !g.sleepUntil(due) {
			break
		}
		w := free.take()
		if w == nil && len(workers) < g.Connections {
			w = g.addPacedWorker(free)
			workers = append(workers, w)
		}
		for ; w == nil; w = free.take() {
			<-free.freed
			blockedUntil = time.Since(g.start)
		}
		late := time.Since(g.start) - due
		if late > tolerance && blockedUntil > due {
			pace.queued++
		} else if late > tolerance {
			pace.late++
		}
		if late >= g.Timeout {
			w.stripe.add(reply{err: errTimeout, route: g.route(i)}, late)
			free.put(w)
			continue
		}
		w.jobs <- job{i, due}
	}
	for _, w := range workers {
		close(w.jobs)
	}
	return pace
}

func (g *generator) addPacedWorker(free *pool) *worker {
	w := g.addWorker()
	w.jobs = make(chan job, 1)
	g.running.Go(func() {
		defer w.close()
		defer fault.ExitOnPanic()
		for j := range w.jobs {
			g.do(w, j)
			free.put(w)
		}
	})
	return w
}

// sleepUntil reports false if the run is stopped first.
func (g *generator) sleepUntil(due time.Duration) bool {
	for !g.stopped.Load() {
		// Go's timers can be a millisecond late, which would count as the server's latency.
		switch left := due - time.Since(g.start); {
		case left <= 0:
			return true
		case left > 3*time.Millisecond:
			time.Sleep(min(left-2*time.Millisecond, 50*time.Millisecond))
		default:
			preciseSleep(left)
		}
	}
	return false
}
