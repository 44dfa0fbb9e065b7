package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

// A driver is a command of the user's that loads a service in place of whet's generator. One operation
// is one run of it, together with the work that the service still has to do when it exits.

// driving is the state of the driver of one process.
type driving struct {
	runs    int64
	failure *result.Driver
	// timedOut is set if the failure is that the driver did not end.
	timedOut bool
	// settles is set if the service was idle before it had any work, so that idleness shows when the work is done.
	settles bool
}

// CanSend reports whether the service may be given more load. That is always so without a driver.
// A driver may do anything, so it runs once unless the user allows more.
func (r *Running) CanSend() bool {
	p := r.suite.Program
	switch {
	case p.Driver == "":
		return true
	case r.driving.failure != nil:
		return false
	case !p.Repeat:
		return r.driving.runs == 0
	}
	return p.Load.Requests == 0 || r.driving.runs < p.Load.Requests
}

// drive runs the driver once, and again until some time has passed. A run is never cut short, unless ctx ends.
func (r *Running) drive(ctx context.Context, d time.Duration) *result.Load {
	got := load.NewMeter(nil).Result(time.Nanosecond) // an empty one
	got.Driver = &result.Driver{}
	start := time.Now()
	for r.CanSend() && ctx.Err() == nil && (got.Requests == 0 || time.Since(start) < d) {
		began := time.Now()
		r.runDriver(ctx)
		got.Requests, got.Duration = got.Requests+1, got.Duration+time.Since(began)
		if r.driving.failure != nil {
			got.Errors, got.Driver = 1, r.driving.failure
		} else if r.driving.settles {
			// A producer that ran again at once could fill the queue faster than it is emptied.
			busy, _ := r.awaitIdle(ctx, r.suite.Timeout)
			got.Duration += busy
		}
	}
	got.Rate = float64(got.Requests) / got.Duration.Seconds()
	return got
}

func (r *Running) runDriver(ctx context.Context) {
	s := r.suite
	// A result from go test's cache would send the service nothing.
	flags := "GOFLAGS=" + strings.TrimSpace("-count=1 "+s.Tool.Env.GOFLAGS)
	res, err := proc.Run(ctx, proc.Cmd{
		Path: proc.Shell[0], Args: append(slices.Clone(proc.Shell[1:]), s.Program.Driver),
		Dir: s.Program.Dir, Env: append(os.Environ(), "PWD="+s.Program.Dir, flags), Timeout: s.Timeout,
	})
	r.driving.runs++
	// Whoever ended the context says why.
	if ctx.Err() != nil || (err == nil && res.OK()) {
		return
	}
	failure := &result.Driver{Failure: fmt.Sprintf("exited with status %d", res.Exit), Output: Excerpt(res.Output)}
	switch {
	case err != nil:
		failure.Failure = "could not be started: " + err.Error()
	case res.TimedOut:
		failure.Failure, failure.Output = "did not end within "+unit.Wait(s.Timeout), ""
		failure.Remedy = "give it less work, or raise --timeout"
	case r.driving.runs > 1:
		failure.Failure += fmt.Sprintf(" in run %d against one process", r.driving.runs)
		failure.Remedy = "if it needs a service that has just started, add -n 1"
	case res.Exit == -1:
		failure.Failure = "was ended by a signal"
	}
	failure.Remedy = cmp.Or(failure.Remedy, "check that it passes against the service without whet, and that --ready waits long enough")
	r.driving.failure, r.driving.timedOut = failure, res.TimedOut
}

const (
	// A service is idle once it has used less than idleShare of a core for idleTime.
	idleTime  = 100 * time.Millisecond
	idleShare = 0.05
	// startPatience is how long a service that is ready may take to become idle.
	startPatience = time.Second
)

// awaitIdle waits for the service to stop working, as a worker does some time after its queue was filled.
// It returns about how long the work went on.
func (r *Running) awaitIdle(ctx context.Context, patience time.Duration) (busy time.Duration, idle bool) {
	const name = "idle"
	start, lastCPU := time.Now(), -1.0
	for r.Ask("stats:"+name) && time.Since(start) < patience {
		stats := r.Stats(name)
		if lastCPU >= 0 && stats.CPU()-lastCPU < idleShare*idleTime.Seconds() {
			return busy, true
		}
		if lastCPU >= 0 {
			busy = time.Since(start)
		}
		lastCPU = stats.CPU()
		select {
		case <-ctx.Done():
			return busy, false
		case <-time.After(idleTime):
		}
	}
	return busy, false
}

// driveOnce runs the driver once, and fails if that does.
func (r *Running) driveOnce(ctx context.Context, w *run.Workload) (*result.Load, error) {
	got := r.Send(ctx, load.Options{})
	if !got.DriverFailed() {
		return got, nil
	}
	return nil, &Failure{
		Name: w.Name, Why: "failed its driver, which " + got.Driver.Failure, Output: got.Driver.Output, Remedy: got.Driver.Remedy, AtLimit: r.driving.timedOut,
	}
}

// Served is the metric for the requests that a service counted in one run of its driver, if it was built to count them.
const Served = "requests/op"

// timeDriven measures a new process of the service through one run of the driver.
func (s *Suite) timeDriven(ctx context.Context, w *run.Workload, job Job) (sample Sample, err error) {
	start := time.Now()
	err = s.serve(ctx, w, job, func(r *Running) error {
		r.Ask("requests:"+hook.Tally, "stats:start")
		got, err := r.driveOnce(ctx, w)
		if err != nil {
			return err
		}
		if !r.Ask("stats:end", "requests:"+hook.Off) {
			return &Failure{Name: w.Name, Why: "stopped answering under load", Output: Excerpt(r.Output()), AtLimit: !r.Ended()}
		}
		sample = r.sampleOf(job, 1)
		sample.Metrics[result.Time] = got.Duration.Seconds()
		// A build with no hooks saves no report.
		var report hook.Report
		if content, err := os.ReadFile(r.File("requests")); err == nil && json.Unmarshal(content, &report) == nil {
			sample.Metrics[Served] = float64(report.Tallied)
		}
		return nil
	})
	sample.Wall = time.Since(start)
	return sample, err
}

// checkDriver runs the driver once. A driven service has nothing to compare but that it passes.
func (s *Suite) checkDriver(ctx context.Context, w *run.Workload, job Job) error {
	return s.serve(ctx, w, job, func(r *Running) error {
		_, err := r.driveOnce(ctx, w)
		return err
	})
}

// IsDriven reports whether a driver loaded a workload when it was profiled.
func IsDriven(w *run.Workload) bool { return w.Load != nil && w.Load.Driver != nil }

// FewestOps is the least work that says something of a service.
func FewestOps(w *run.Workload) int {
	if IsDriven(w) {
		return 1
	}
	return 20
}
