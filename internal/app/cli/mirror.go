package cli

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/spf13/cobra"

	"whet.example/whet/internal/app/mirror"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/report/html"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
)

func (a *app) mirrorCommand() *cobra.Command {
	var f mirrorFlags
	var page pageFlags
	cmd := &cobra.Command{
		Use:   "mirror OLD [NEW]",
		Short: "Send the same real traffic to two builds, and compare their replies and costs",
		Long: `A reverse proxy that passes each request to OLD, and a copy to NEW, whose reply is compared and
discarded. NEW cannot slow or break the real path. With --replay, the requests come from a file.
Only GET, HEAD and OPTIONS are copied or replayed, unless --allow-writes is given. Headers and
credentials in flags go with replayed requests and those for profiles; live ones keep their own.
The exit status is 1 if the builds answer differently, and 3 if a copy's reply could not be compared.`,
		Example: `  whet mirror localhost:8080 localhost:8081 --listen :8000       compare on live traffic, until Ctrl-C
  whet mirror localhost:8080 --record traffic.jsonl              only record
  whet mirror localhost:8080 localhost:8081 --replay access.log --speed max`,
		Args: atMost(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return usageError(cmd, "mirror needs the address of the current build, and that of the candidate")
			}
			plan, err := f.plan(args)
			if err != nil {
				return err
			}
			dir, err := a.session.WorkDir()
			if err != nil {
				return err
			}
			if err := page.start(a, false); err != nil {
				return err
			}
			s := &mirrorSession{app: a, flags: &f, page: &page, plan: plan, dir: dir, mirror: mirror.New(plan.Options)}
			if f.replay != "" {
				return s.replay(cmd.Context())
			}
			return s.serve(cmd.Context())
		},
	}
	f.register(cmd)
	page.register(cmd)
	return cmd
}

// mirrorSession is one `whet mirror`.
type mirrorSession struct {
	*app
	flags  *mirrorFlags
	page   *pageFlags
	plan   mirrorPlan
	dir    string
	mirror *mirror.Mirror

	profilers []*mirror.Profiler // the old build's first
}

func (s *mirrorSession) serve(ctx context.Context) error {
	warnings, err := s.mirror.Check(ctx, true)
	if err != nil {
		return err
	}
	// From here on, Ctrl-C ends the traffic and still gives the result.
	stop, done := s.signals.untilSignal(ctx)
	defer done()
	listener, err := net.Listen("tcp", s.flags.listen)
	if err != nil {
		return fault.New("cannot listen: %v", err).Try("choose another address with --listen")
	}
	defer func() { _ = listener.Close() }()
	var recorder *mirror.Recorder
	if s.flags.record != "" {
		masker := &s.plan.Masker
		if s.flags.keepSecrets {
			masker = nil
		}
		if recorder, err = mirror.NewRecorder(s.flags.record, masker); err != nil {
			return err
		}
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		warnings = append(warnings, "other machines can reach all of "+s.plan.Old.String()+" through whet, its profiles too")
	}
	for _, warning := range warnings {
		s.progress.Note("warning: %s", warning)
	}
	s.progress.Note("listening on http://%s for %s; Ctrl-C ends it", listener.Addr(), s.plan.Old)
	s.during(ctx, stop, false, func(stop context.Context) { err = s.mirror.Serve(ctx, stop, listener, recorder) })
	done()
	r := s.mirror.Result()
	if recorder != nil {
		var unwritten error
		r.Recording, unwritten = recorder.Close()
		err = cmp.Or(err, unwritten)
	}
	return s.report(r, err)
}

func (s *mirrorSession) replay(ctx context.Context) error {
	log, err := traffic.ReadLog(s.flags.replay)
	if err != nil {
		return err
	}
	if err := log.Choose(traffic.Choice{Origin: s.plan.Old, Writes: s.plan.Writes, Header: s.plan.header}); err != nil {
		return err
	}
	pace := mirror.Pace{Speed: float64(s.flags.speed), Rate: s.flags.load.Rate}
	if pace.Rate == 0 && pace.Speed > 0 && !log.Timed() {
		if pace.Speed = 0; s.flags.set.Changed("speed") {
			return fault.New("%s does not say when each request came, so it has no pace to multiply", log.Name).Try("use --rate N, or --speed max")
		}
		log.Notes = append(log.Notes, log.Name+": not every request has a time, so they are sent as fast as they are answered")
	}
	if _, err := s.mirror.Check(ctx, false); err != nil {
		return err
	}
	times := log.Times()
	if n := s.plan.Requests; n > 0 && n < int64(len(times)) {
		times = times[:n]
	}
	due := pace.Schedule(times)
	takes := ""
	if last := due[len(due)-1]; last > 5*time.Second {
		takes = " over " + unit.Wait(last) + "; --speed or --rate changes that"
	}
	s.progress.Note("replaying %s of the %s %s%s", unit.Plural(len(due), "request"), log.Format, log.Name, takes)
	stop, done := s.signals.untilSignal(ctx)
	s.during(ctx, stop, true, func(stop context.Context) { s.mirror.Replay(ctx, stop, log.Entry, due) })
	done()
	r := s.mirror.Result()
	r.Warnings = append(r.Warnings, log.Notes...)
	return s.report(r, nil)
}

// during profiles the builds and shows progress while send runs. A replay can wait for the
// profilers to start; real traffic waits for nothing.
func (s *mirrorSession) during(ctx, stop context.Context, canWait bool, send func(stop context.Context)) {
	sending, ended := context.WithCancel(ctx)
	defer ended()
	if !s.flags.noProfiles && (s.plan.New != nil || canWait || s.plan.pprof[0] != nil) {
		s.profilers = append(s.profilers, s.mirror.Profile(ctx, sending, false, s.plan.pprof[0], s.plan.header))
		if s.plan.New != nil {
			s.profilers = append(s.profilers, s.mirror.Profile(ctx, sending, true, s.plan.pprof[1], s.plan.header))
		}
	}
	for _, p := range s.profilers {
		if canWait {
			select {
			case <-p.Started:
			case <-stop.Done():
			}
		}
	}
	if d := s.flags.load.Duration; d > 0 {
		var cancel context.CancelFunc
		stop, cancel = context.WithTimeout(stop, d)
		defer cancel()
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		send(stop)
	}()
	s.showProgress(stop, sent)
}

func (s *mirrorSession) showProgress(stop context.Context, sent <-chan struct{}) {
	every := 10 * time.Second // in a log, each is a line
	if term.IsTerminal(s.errs.Out) {
		every = time.Second
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-sent:
			return
		case <-ticker.C:
		}
		requests, compared, dropped := s.mirror.Progress()
		text := unit.Plural(int(requests), "request")
		if s.plan.New != nil {
			text += ", " + unit.Count(float64(compared)) + " compared, " + unit.Count(float64(dropped)) + " dropped"
		}
		if stop.Err() != nil {
			text += "; waiting for those in flight"
		}
		s.progress.Step("%s", text)
	}
}

// keepProfiles stores each build's profiles as a run of its own. The comparison stands without them.
func (s *mirrorSession) keepProfiles(r *result.Mirror) {
	for i, p := range s.profilers {
		side := []*result.Mirrored{r.Old, r.New}[i]
		cost, gaps := p.Wait()
		if side.Cost, r.Gaps = cost, append(r.Gaps, gaps...); cost == nil {
			continue
		}
		stored, err := run.StoreFor(gotool.Root(s.dir)).Create(run.Manifest{Kind: run.Attach, Dir: s.dir, Patterns: []string{side.URL}, Workloads: []run.Workload{}, Gaps: []run.Gap{}})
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

// report prints the result, also if the session ended with an error.
func (s *mirrorSession) report(r *result.Mirror, err error) error {
	s.keepProfiles(r)
	s.show(func(p *term.Printer) { p.Mirror(r, s.flags.all) })
	document := map[string]any{"schema": result.Schema, "mirror": r, "gaps": r.Gaps}
	if err := cmp.Or(err, s.mirror.Err(r), s.page.finish(s.app, html.Story{Mirror: r, Gaps: r.Gaps})); err != nil {
		s.fields = document
		return err
	}
	switch err := s.emit(document); {
	case err != nil:
		return err
	case r.New == nil && r.Old.Load.OnlyErrors() && s.flags.replay != "":
		return allFailed(r.Old.Load)
	case r.New == nil, r.Verdict == result.MirrorSame:
		return nil
	case r.Verdict == result.MirrorUncompared:
		return undecided("no difference was found, but " + r.Gaps[0].What + " " + r.Gaps[0].Why)
	}
	routes := map[string]bool{}
	for _, d := range r.Differences {
		routes[d.Route] = true
	}
	return gateFailed("the builds answer differently on " + unit.Plural(len(routes), "route"))
}
