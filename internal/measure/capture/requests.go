package capture

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// The agent's words for the hooks. An agent with no hooks ignores them.
const (
	countRequests    = "requests:" + hook.Count
	traceRequests    = "requests:" + hook.Trace
	measureRequests  = "requests:" + hook.Allocations
	stopRequests     = "requests:" + hook.Off
	requestsFileName = "requests"
)

// addHooks gives this session a build of the program that can follow its requests and queries. No other run gets that build.
func (s *session) addHooks(ctx context.Context) requests.Hooked {
	s.Progress.Step("building %s with hooks for its routes and queries", s.w.Name)
	hooked := requests.Hook(ctx, s.Suite, s.w, s.Variant)
	own := *s.Capture
	own.Variant = hooked.Variant
	s.Capture = &own
	s.Run.Gaps, s.Run.Paths = append(s.Run.Gaps, hooked.Gaps...), s.Suite.Tool.Unlinker()
	return hooked
}

// report reads what the hooks have counted so far, or returns nil. The first call follows the CPU window.
// It adds that window's CPU time, and keeps the values in paths out of the names of the load's own routes from then on.
func (l *loading) report() *hook.Report {
	report := readReport(l.Running)
	if l.counted == nil && report != nil {
		report.CPU = time.Duration((l.w.Usage.User + l.w.Usage.System) * float64(time.Second))
		l.Suite.Program.Load.RouteWords = requests.Words(report)
	}
	return report
}

func readReport(r *workload.Running) *hook.Report {
	content, err := os.ReadFile(r.File(requestsFileName))
	report := new(hook.Report)
	if err != nil || json.Unmarshal(content, report) != nil {
		return nil
	}
	return report
}

// measureAllocations sends one request at a time, since the runtime counts allocation only for the whole process.
// It goes on for a few more windows while a route has not had its turn.
func (l *loading) measureAllocations(ctx context.Context, d time.Duration) {
	if l.w.Load.ErrorKinds[result.ErrorTimeout] > 0 {
		return // each window could take a whole timeout
	}
	mostWindows := 3
	if l.Suite.Program.Driver != "" {
		mostWindows = 1 // it sends as it always does, so only the requests that happen to be alone count
	}
	for range mostWindows {
		report := l.report()
		if report == nil || !slices.ContainsFunc(report.Routes, func(r *hook.Route) bool { return r.Requests > 0 && r.Alone == 0 }) {
			return
		}
		if ctx.Err() != nil || !l.CanSend() || !l.Ask(measureRequests) {
			return
		}
		l.oneAtATime = true
		got := l.send(ctx, "one request at a time, for each route's allocation", d)
		l.oneAtATime = false
		if !l.Ask(stopRequests) || got.Duration > sideWindow+d { // its requests are too slow for more turns
			return
		}
	}
}

// keepRequests stores the hooks' report, and gives the samples in the pieces of the CPU profile their routes.
func (l *loading) keepRequests(hooked requests.Hooked) error {
	report := l.report()
	if l.counted == nil { // the service ended in the first window
		l.counted = report
	}
	if report == nil || len(report.Routes) == 0 {
		l.noteNoRoutes(hooked, report)
	}
	if !hooked.OK {
		return nil
	}
	err := labelPieces(l.Running, l.counted)
	if report == nil || len(report.Routes) == 0 {
		return err
	}
	if l.counted != nil {
		report.CPU = l.counted.CPU
	}
	return errors.Join(err, l.storeReport(report, l.cpu))
}

// keepQueries is keepRequests for a command with hooks, which counts from its start to its end.
func (s *session) keepQueries(r *workload.Running, whole run.Profile) error {
	report := readReport(r)
	err := labelPieces(r, report)
	if report == nil {
		s.gap("the counts of queries and requests", "were lost, because the program ended before it could save them", "if it crashed or was killed, mend it and run whet again")
		return err
	}
	return errors.Join(err, s.storeReport(report, whole))
}

// labelPieces gives the samples in the pieces of the CPU profile their routes.
func labelPieces(r *workload.Running, counted *hook.Report) error {
	var sets []*stack.Set
	var paths []string
	for _, path := range r.CPUPieces() {
		if set, err := prof.Read(path); err == nil { // Join leaves out the others too
			sets, paths = append(sets, set), append(paths, path)
		}
	}
	requests.LabelRoutes(sets, counted)
	var err error
	for i, set := range sets {
		err = errors.Join(err, os.WriteFile(paths[i], prof.Bytes(set), 0o600))
	}
	return err
}

// storeReport adds the hooks' report to the workload. It covers what a profile does.
func (s *session) storeReport(report *hook.Report, covered run.Profile) error {
	report.BySerial, report.FirstSerial = nil, 0
	p := run.Profile{Kind: run.Requests, File: "requests.json", Ops: covered.Ops, Seconds: covered.Seconds}
	s.w.Profiles = append(s.w.Profiles, p)
	return s.Run.Write(p.File, report)
}

// noteNoRoutes says why a service that answered has no routes, unless a gap in its hooks says so already.
func (l *loading) noteNoRoutes(hooked requests.Hooked, report *hook.Report) {
	switch {
	case l.Console == nil, len(hooked.Gaps) > 0, l.w.Load == nil, l.w.Load.Requests == 0:
	case l.w.Load.Driver != nil && l.Suite.Program.Ready.Address == "": // a worker has none
	case hooked.OK && report == nil:
		l.Run.Gaps = append(l.Run.Gaps, result.Gap{What: "the routes", Why: "were lost, because the service ended before it could save them", Remedy: "mend it and run whet again"})
	default:
		l.Run.Gaps = append(l.Run.Gaps, result.Gap{
			What: "the routes", Why: "are missing, because no request went through net/http, gRPC or fasthttp in this process",
			Remedy: `to see CPU time by route, serve each request under pprof.Do with a label "route"`,
		})
	}
}
