package mirror

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
)

// Request asks for one session, of live traffic or of a replay.
type Request struct {
	Options
	Duration time.Duration // after which it ends; zero is no limit
	Header   http.Header   // for the requests that whet makes itself

	Listen      string // the address for live traffic
	Record      string // a new file for the live requests, or none
	KeepSecrets bool   // in that file

	Replay      string // a file of requests, to send in place of live ones
	Pace        Pace
	SpeedChosen bool // Pace.Speed is the user's own, so a file with no times is refused

	NoProfiles bool
	Pprof      [2]*url.URL // where the old build's profiles are and the new one's, or nil for the usual place

	UntilStop     project.UntilStop
	ProgressEvery time.Duration // zero for ten seconds
}

// job is one call of Run.
type job struct {
	Request
	dir       string
	progress  progress.Reporter
	mirror    *Mirror
	profilers []*Profiler // the old build's first
}

// Run sends the traffic to the builds, compares their replies, and stores their profiles as runs.
// Once traffic has flowed, it returns a result also with an error.
func Run(ctx context.Context, s *project.Session, req Request) (*result.Mirror, error) {
	dir, err := s.WorkDir()
	if err != nil {
		return nil, err
	}
	j := &job{Request: req, dir: dir, progress: s.Progress, mirror: New(req.Options)}
	send := j.serve
	if req.Replay != "" {
		send = j.replay
	}
	r, err := send(ctx)
	if r == nil {
		return nil, err
	}
	j.keepProfiles(r)
	return r, cmp.Or(err, j.mirror.Err(r))
}

func (j *job) serve(ctx context.Context) (*result.Mirror, error) {
	warnings, err := j.mirror.Check(ctx, true)
	if err != nil {
		return nil, err
	}
	// From here on, a stop ends the traffic and still gives the result.
	stop, done := j.UntilStop(ctx)
	defer done()
	listener, err := net.Listen("tcp", j.Listen)
	if err != nil {
		return nil, fault.New("cannot listen: %v", err).Try("choose another address with --listen")
	}
	defer func() { _ = listener.Close() }()
	var recorder *Recorder
	if j.Record != "" {
		masker := &j.Masker
		if j.KeepSecrets {
			masker = nil
		}
		if recorder, err = NewRecorder(j.Record, masker); err != nil {
			return nil, err
		}
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		warnings = append(warnings, "other machines can reach all of "+j.Old.String()+" through whet, its profiles too")
	}
	for _, warning := range warnings {
		j.progress.Note("warning: %s", warning)
	}
	j.progress.Note("listening on http://%s for %s; Ctrl-C ends it", listener.Addr(), j.Old)
	j.during(ctx, stop, false, func(stop context.Context) { err = j.mirror.Serve(ctx, stop, listener, recorder) })
	done()
	r := j.mirror.Result()
	if recorder != nil {
		var unwritten error
		r.Recording, unwritten = recorder.Close()
		err = cmp.Or(err, unwritten)
	}
	return r, err
}

func (j *job) replay(ctx context.Context) (*result.Mirror, error) {
	log, err := traffic.ReadLog(j.Replay)
	if err != nil {
		return nil, err
	}
	if err := log.Choose(traffic.Choice{Origin: j.Old, Writes: j.Writes, Header: j.Header}); err != nil {
		return nil, err
	}
	pace := j.Pace
	if pace.Rate == 0 && pace.Speed > 0 && !log.Timed() {
		pace.Speed = 0
		if j.SpeedChosen {
			return nil, fault.New("%s does not say when each request came, so it has no pace to multiply", log.Name).Try("use --rate N, or --speed max")
		}
		log.Notes = append(log.Notes, log.Name+": not every request has a time, so they are sent as fast as they are answered")
	}
	if _, err := j.mirror.Check(ctx, false); err != nil {
		return nil, err
	}
	times := log.Times()
	if n := j.Requests; n > 0 && n < int64(len(times)) {
		times = times[:n]
	}
	due := pace.Schedule(times)
	takes := ""
	if last := due[len(due)-1]; last > 5*time.Second {
		takes = " over " + unit.Wait(last) + "; --speed or --rate changes that"
	}
	j.progress.Note("replaying %s of the %s %s%s", unit.Plural(len(due), "request"), log.Format, log.Name, takes)
	stop, done := j.UntilStop(ctx)
	j.during(ctx, stop, true, func(stop context.Context) { j.mirror.Replay(ctx, stop, log.Entry, due) })
	done()
	r := j.mirror.Result()
	r.Warnings = append(r.Warnings, log.Notes...)
	return r, nil
}

// during profiles the builds and shows progress while send runs. A replay can wait for the
// profilers to start; real traffic waits for nothing.
func (j *job) during(ctx, stop context.Context, canWait bool, send func(stop context.Context)) {
	sending, ended := context.WithCancel(ctx)
	defer ended()
	if !j.NoProfiles && (j.New != nil || canWait || j.Pprof[0] != nil) {
		j.profilers = append(j.profilers, j.mirror.Profile(ctx, sending, false, j.Pprof[0], j.Header))
		if j.New != nil {
			j.profilers = append(j.profilers, j.mirror.Profile(ctx, sending, true, j.Pprof[1], j.Header))
		}
	}
	for _, p := range j.profilers {
		if canWait {
			select {
			case <-p.Started:
			case <-stop.Done():
			}
		}
	}
	if d := j.Duration; d > 0 {
		var cancel context.CancelFunc
		stop, cancel = context.WithTimeout(stop, d)
		defer cancel()
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		send(stop)
	}()
	j.showProgress(stop, sent)
}

func (j *job) showProgress(stop context.Context, sent <-chan struct{}) {
	ticker := time.NewTicker(cmp.Or(j.ProgressEvery, 10*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-sent:
			return
		case <-ticker.C:
		}
		requests, compared, dropped := j.mirror.Progress()
		text := unit.Plural(int(requests), "request")
		if j.New != nil {
			text += ", " + unit.Count(float64(compared)) + " compared, " + unit.Count(float64(dropped)) + " dropped"
		}
		if stop.Err() != nil {
			text += "; waiting for those in flight"
		}
		j.progress.Step("%s", text)
	}
}

// keepProfiles stores each build's profiles as a run of its own. The comparison stands without them.
func (j *job) keepProfiles(r *result.Mirror) {
	for i, p := range j.profilers {
		side := []*result.Mirrored{r.Old, r.New}[i]
		cost, gaps := p.Wait()
		side.Cost = cost
		r.Gaps = append(r.Gaps, gaps...)
		if cost == nil {
			continue
		}
		stored, err := run.StoreFor(gotool.Root(j.dir)).Create(run.Manifest{Kind: run.Attach, Dir: j.dir, Patterns: []string{side.URL}, Workloads: []run.Workload{}, Gaps: []result.Gap{}})
		if err == nil {
			_, err = project.Finish(stored, p.Store(stored, side))
		}
		if err != nil {
			e := fault.From(err)
			r.Gaps = append(r.Gaps, result.Gap{What: "the profiles of " + side.URL, Why: "could not be stored: " + e.Cause, Remedy: cmp.Or(e.Remedy, "point WHET_DIR at another folder")})
			continue
		}
		side.Run = project.Describe(stored)
	}
}
