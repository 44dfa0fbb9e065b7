package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

// address is where the service must listen.
func (p *Program) address() string {
	if p.Load.Socket != "" {
		return p.Load.Socket
	}
	return load.Address(p.Load.Source.Requests[0].Origin)
}

func (p *Program) listening(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := p.Load.Dial(ctx, "", p.address())
	return err == nil && conn.Close() == nil
}

// checkFree makes sure that the load will not go to some other process.
func (p *Program) checkFree(ctx context.Context) error {
	if p.listening(ctx) {
		return fault.New("something already listens on %s, and would get the load", p.address()).
			Try("stop it, or use another port; to profile a server that is already running, use `whet attach`")
	}
	return nil
}

func (p *Program) ready(ctx context.Context) bool {
	if p.Ready == "" {
		return p.listening(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.Ready, nil)
	if err != nil {
		return false
	}
	client := p.Load.Client(1)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < 300
}

// AwaitReady waits until a service takes requests.
func (s *Suite) AwaitReady(ctx context.Context, w *run.Workload, r *Running) error {
	p := s.Program
	for pause := 2 * time.Millisecond; !p.ready(ctx); pause = min(pause*5/4, 100*time.Millisecond) {
		f := &Failure{Name: w.Name, Remedy: "check its arguments, and that it listens where --load points"}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.Done():
			f.Why = fmt.Sprintf("exited with status %d before it was ready on %s", r.Wait().Exit, p.address())
		case <-time.After(pause):
			if time.Since(r.Started) < s.Timeout {
				continue
			}
			f.Why = fmt.Sprintf("was not ready on %s within %s", p.address(), unit.Wait(s.Timeout))
			f.Remedy += "; raise --timeout if it is slow to start"
			f.AtLimit = true
		}
		f.Output = Excerpt(r.Output())
		return f
	}
	return nil
}

// Send loads a service until the options are met, ctx ends or the service does.
func (r *Running) Send(ctx context.Context, o load.Options) *result.Load {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-r.Done():
			cancel(errors.New("the service exited"))
		case <-ctx.Done():
		}
	}()
	return load.Run(ctx, o)
}

// roundGrace is how long a service gets to shut down between the rounds of a proof.
const roundGrace = 2 * time.Second

// serve starts a service with all profilers off, uses it, and stops it.
func (s *Suite) serve(ctx context.Context, w *run.Workload, job Job, use func(*Running) error) error {
	words := append([]string{"rate:0", "serve"}, job.words...)
	r, err := s.Start(ctx, w, Launch{Variant: job.Variant, Words: words, Env: job.Env, prepared: job.prepared})
	if err != nil {
		return err
	}
	defer r.Close()
	if err = s.AwaitReady(ctx, w, r); err == nil {
		err = use(r)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil && r.Ended() {
		err = &Failure{Name: w.Name, Why: fmt.Sprintf("exited with status %d under load", r.Wait().Exit), Output: Excerpt(r.Output())}
	}
	if err == nil && job.Then != nil {
		job.Then()
	}
	r.Stop(roundGrace)
	return err
}

// timeService sends a fixed number of requests, the same ones in every round.
func (s *Suite) timeService(ctx context.Context, w *run.Workload, job Job) (sample Sample, err error) {
	start := time.Now()
	err = s.serve(ctx, w, job, func(r *Running) error {
		o := *s.Program.Load
		o.Requests, o.Duration, o.Ramp, o.EachSecond = int64(job.Ops+3)/4, s.Timeout, 0, nil
		r.Send(ctx, o)
		o.First, o.Requests = o.Requests, int64(job.Ops)
		r.Ask("stats:start")
		got := r.Send(ctx, o)
		if !r.Ask("stats:end") || got.Requests == 0 {
			return &Failure{Name: w.Name, Why: "stopped answering under load", Output: Excerpt(r.Output()), AtLimit: !r.Ended()}
		}
		if err := checkErrors(w, got); err != nil {
			return err
		}
		n := float64(got.Requests)
		sample.stats = r.Stats("end")
		used := sample.stats.Since(r.Stats("start"))
		sample.Metrics = map[string]float64{
			result.CPU: used.CPU() / n, result.Rate: got.Rate, result.P50: got.Latency.P50.Seconds(), result.P99: got.Latency.P99.Seconds(),
			result.Bytes: used["alloc_bytes"] / n, result.Allocs: used["alloc_objects"] / n,
		}
		if job.Usage {
			addPeak(sample.Metrics, sample.stats)
		}
		return nil
	})
	sample.Wall = time.Since(start)
	return sample, err
}

// checkErrors refuses a round that failed more often than the profiled load, since failing is often
// quicker than working. Where the profile had no dropped request and no 5xx, one is too many. A 4xx
// gets more room, since it follows from which of the targets a round happens to send.
func checkErrors(w *run.Workload, got *result.Load) error {
	if got.ErrorKinds[result.ErrorLimit] > 0 {
		return fault.New("whet ran out of descriptors or ports while it timed %s", w.Name).Try("lower -c, keep connections alive, or raise `ulimit -n`")
	}
	n := float64(got.Requests)
	share := func(count int64) float64 { return float64(count) / float64(max(w.Load.Requests, 1)) }
	serverErrors := func(r *result.Load) int64 { return r.Errors - r.ErrorKinds["4xx"] - r.ErrorKinds[result.ErrorLimit] }
	expected := n * share(serverErrors(w.Load))
	const deviations = 4
	if float64(got.Errors)/n <= 1.5*share(w.Load.Errors)+0.01+deviations*math.Sqrt(expected)/n && float64(serverErrors(got)) <= 1.5*expected+deviations*math.Sqrt(expected) {
		return nil
	}
	why := fmt.Sprintf("failed %s of its requests, against %s when it was profiled", unit.Percent(float64(got.Errors)/n), unit.Percent(share(w.Load.Errors)))
	return &Failure{Name: w.Name, Why: why, AtLimit: got.ErrorKinds[result.ErrorTimeout] == got.Errors}
}
