package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

// Connect readies the load for a process that has just become ready: it logs in, and learns the methods of gRPC calls.
func (s *Suite) Connect(ctx context.Context, w *run.Workload, r *Running) (err error) {
	if s.Program.Driver != "" {
		_, r.driving.settles = r.awaitIdle(ctx, startPatience)
		return nil
	}
	r.login, err = s.Program.Load.Prepare(ctx)
	if refused, ok := errors.AsType[*load.LoginError](err); ok {
		// It may be this build that is wrong, and not the user's scenario.
		return &Failure{Name: w.Name, Why: "cannot be logged in to: " + refused.Error(), Output: refused.Fault.Detail, Remedy: refused.Fault.Remedy, AtLimit: refused.AtLimit}
	}
	return err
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
	if r.suite.Program.Driver != "" {
		return r.drive(ctx, o.Duration)
	}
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
		err = s.Connect(ctx, w, r)
	}
	if err == nil {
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
	if s.Program.Driver != "" {
		return s.timeDriven(ctx, w, job)
	}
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
		sample = r.sampleOf(job, float64(got.Requests))
		sample.Metrics[result.Rate], sample.Metrics[result.P50], sample.Metrics[result.P99] = got.Rate, got.Latency.P50.Seconds(), got.Latency.P99.Seconds()
		return nil
	})
	sample.Wall = time.Since(start)
	return sample, err
}

// sampleOf divides what a service used between the readings "start" and "end" among so many operations.
func (r *Running) sampleOf(job Job, ops float64) Sample {
	sample := Sample{stats: r.Stats("end")}
	used := sample.stats.Since(r.Stats("start"))
	sample.Metrics = map[string]float64{result.CPU: used.CPU() / ops, result.Bytes: used["alloc_bytes"] / ops, result.Allocs: used["alloc_objects"] / ops}
	if job.Usage {
		addPeak(sample.Metrics, sample.stats)
	}
	return sample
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
	expected := n * share(load.ServerErrors(w.Load))
	const deviations = 4
	if float64(got.Errors)/n <= 1.5*share(w.Load.Errors)+0.01+deviations*math.Sqrt(expected)/n && float64(load.ServerErrors(got)) <= 1.5*expected+deviations*math.Sqrt(expected) {
		return nil
	}
	why := fmt.Sprintf("failed %s of its requests, against %s when it was profiled", unit.Percent(float64(got.Errors)/n), unit.Percent(share(w.Load.Errors)))
	return &Failure{Name: w.Name, Why: why, AtLimit: got.ErrorKinds[result.ErrorTimeout] == got.Errors}
}
