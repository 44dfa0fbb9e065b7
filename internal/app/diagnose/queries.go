package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/requests/hook"
	"whet.example/whet/internal/measure/run"
)

// sent is the queries and requests that one workload sent, joined with its source.
type sent struct {
	workload   int
	statements []*hook.Statement
	paths      []*queryPath
	// busy is the time of each route's requests, without their waits for a connection. The route "" has the time of the window.
	busy map[string]time.Duration
}

// queryPath is the calls of a statement that came by one way through the user's code.
type queryPath struct {
	*hook.Statement
	counts hook.Counts
	// requests is the most of its route's requests that can have taken it.
	requests int64
	own      []stack.Frame // the user's frames, innermost first
	// callers is how many of own may be what repeats the call. Those further out are above a handler or a template.
	callers int
	line    stack.Frame // the one of own to show, if there is any
	// libraries are the packages beneath the user's code, through which the call went.
	libraries []string
	// neighbours has the lines on which each function sends anything, on any path.
	neighbours map[string][]int
	isReported bool // a finding has taken its costs
}

// queries makes the findings about a workload's queries. Of its costs, it returns those that they do not own.
func (d *diagnoser) queries(index int, costs []evidence.Cost) []evidence.Cost {
	s, err := d.readSent(index)
	if err != nil {
		d.gapOnce(result.Gap{What: "the counts of queries", Why: "cannot be read: " + err.Error(), Remedy: "capture the run again"})
	}
	if s == nil {
		return costs
	}
	d.tabulateQueries(s)
	d.queryPaths = append(d.queryPaths, s.paths...)
	if slices.ContainsFunc(s.statements, func(s *hook.Statement) bool { return s.Text == hook.OtherStatements }) {
		d.gapOnce(result.Gap{
			What: "some statements", Why: "were counted together as " + hook.OtherStatements + ", because there were too many to tell apart",
			Remedy: "profile fewer routes at a time; if the program builds names of tables or columns from data, each name makes another statement",
		})
	}
	// nameFailures reports what this returns.
	_ = d.program.Try("the diagnosis of queries", func() {
		costs = d.slowQueries(s, d.perItemCalls(s, costs))
		d.reconnects(s)
	})
	return s.markCounted(costs)
}

// readSent returns nil if the workload has no counts.
func (d *diagnoser) readSent(index int) (*sent, error) {
	w := &d.run.Workloads[index]
	report, err := requests.Read(d.run, w)
	if report == nil || report.Extensions[hook.QueriesName] == nil {
		return nil, err
	}
	var counted hook.Queries
	if err := json.Unmarshal(report.Extensions[hook.QueriesName], &counted); err != nil {
		return nil, err
	}
	s := &sent{workload: index, statements: counted.Statements, busy: map[string]time.Duration{"": windowTime(w)}}
	for _, route := range report.Routes {
		s.busy[route.Name] = route.Time - counted.PoolWait[route.Name]
	}
	sending, drivers := map[string]time.Duration{}, map[string][]string{}
	for _, statement := range counted.Statements {
		sending[statement.Route] += statement.Total().Time
		if drivers[statement.Driver] == nil {
			drivers[statement.Driver] = d.withDependencies(statement.Driver)
		}
		s.paths = append(s.paths, d.pathsOf(statement, drivers[statement.Driver], w)...)
	}
	s.noteNeighbours()
	// Calls that are made side by side can add up to more than the time that passes.
	for route, took := range sending {
		s.busy[route] = max(s.busy[route], took, 1)
	}
	return s, nil
}

// withDependencies returns a driver's import path, and those of the modules' packages that it is built on, such as a database engine.
func (d *diagnoser) withDependencies(driver string) []string {
	paths := []string{driver}
	for i := 0; i < len(paths); i++ {
		p := d.program.Graph.Package(paths[i])
		if p == nil || p.Standard {
			continue
		}
		for _, path := range p.Imports {
			if next := d.program.Graph.Package(path); next != nil && !next.Standard && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// windowTime is how long a workload's queries were counted. For a command that keeps several cores busy, it is the CPU time.
func windowTime(w *run.Workload) time.Duration {
	seconds := 0.0
	if i := slices.IndexFunc(w.Profiles, func(p run.Profile) bool { return p.Kind == run.Requests }); i >= 0 {
		seconds = w.Profiles[i].Seconds
	}
	if w.Kind == run.Command && w.Usage != nil {
		seconds = max(w.Usage.Wall, w.Usage.User+w.Usage.System)
	}
	return time.Duration(seconds * float64(time.Second))
}

// shareOfAll returns the part that some of a route's time is of the time of all requests, or for no route of the window.
func (s *sent) shareOfAll(route string, took time.Duration) float64 {
	if route == "" {
		return s.shareOfRoute(route, took)
	}
	var all time.Duration
	for name, busy := range s.busy {
		if name != "" {
			all += max(busy, 0)
		}
	}
	return float64(took) / float64(all)
}

func (s *sent) shareOfRoute(route string, took time.Duration) float64 {
	return float64(took) / float64(s.busy[route])
}

// pathsOf merges the stacks of a statement that differ only outside the user's code.
func (d *diagnoser) pathsOf(statement *hook.Statement, driver []string, w *run.Workload) (paths []*queryPath) {
	byFrames := map[string]*queryPath{}
	for _, counted := range statement.Paths {
		p := &queryPath{Statement: statement, libraries: slices.Clone(driver)}
		isCutOff := false
		for _, frame := range counted.Stack {
			f := stack.Frame(frame)
			place := d.program.Locate(f)
			switch pkg, _ := stack.Split(f.Function); {
			case isUsers(place, w):
				f.File = place.File
				if p.own = append(p.own, f); !isCutOff {
					p.callers++
				}
			case len(p.own) == 0 && !slices.Contains(p.libraries, pkg) && pkg != "runtime":
				p.libraries = append(p.libraries, pkg)
			case len(p.own) > 0 && (pkg == "text/template" || f.Function == "net/http.HandlerFunc.ServeHTTP"):
				isCutOff = true
			}
		}
		key := fmt.Sprint(p.own)
		if byFrames[key] == nil {
			p.line = d.lineToShow(p.own)
			byFrames[key], paths = p, append(paths, p)
		}
		byFrames[key].counts.Add(counted.Counts)
		byFrames[key].requests += cmp.Or(counted.Requests, statement.Requests)
	}
	return paths
}

// requestsOf returns the number of requests that took some paths of one statement. It is 1 outside any request.
// One route can serve several kinds of request, so the statement's own number may include others.
func requestsOf(paths ...*queryPath) float64 {
	var sum int64
	for _, p := range paths {
		sum += p.requests
	}
	return float64(max(min(sum, paths[0].Requests), 1))
}

// tabulateQueries gives each of the diagnosis's routes its queries, and the diagnosis itself all others.
func (d *diagnoser) tabulateQueries(s *sent) {
	type row struct {
		route, text string
		line        stack.Frame
	}
	rows := map[row]*hook.Counts{}
	for _, p := range s.paths {
		if !p.IsQuery() {
			continue
		}
		key := row{p.Route, p.Text, p.line}
		if rows[key] == nil {
			rows[key] = new(hook.Counts)
		}
		rows[key].Add(p.counts)
	}
	byRoute := map[string][]result.Query{}
	for key, counts := range rows {
		q := result.Query{Statement: key.text, Count: counts.Calls, Time: counts.Time, Rows: counts.Rows, Errors: counts.Errors}
		if key.line.File != "" {
			q.Function, q.File, q.Line = d.name(key.line), key.line.File, key.line.Line
		}
		byRoute[key.route] = append(byRoute[key.route], q)
	}
	for _, list := range byRoute {
		slices.SortFunc(list, func(a, b result.Query) int {
			return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Statement, b.Statement), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
		})
	}
	d.Queries = byRoute[""]
	for i := range d.Routes {
		route := &d.Routes[i]
		route.Queries = byRoute[route.Route]
		served, queries := float64(max(route.Requests, 1)), int64(0)
		for j, q := range route.Queries {
			route.Queries[j].PerRequest = float64(q.Count) / served
			if !controlsTransaction(q.Statement) {
				queries += q.Count
			}
		}
		route.QueriesPerRequest = float64(queries) / served
	}
}

func controlsTransaction(statement string) bool {
	return slices.Contains([]string{"begin", "start", "commit", "end", "rollback", "savepoint", "release"}, sqltext.Describe(statement).Verb)
}

// spelled returns a statement for the end of a sentence.
func spelled(s *hook.Statement) string {
	const longest = 160
	if !s.IsQuery() {
		return strings.ToUpper(s.Kind) + " " + s.Text
	}
	return sqltext.Shorten(s.Text, longest)
}

// placeOf names a frame for a sentence.
func (d *diagnoser) placeOf(f stack.Frame) string {
	return fmt.Sprintf("%s (%s:%d)", stack.Short(d.name(f)), filepath.Base(f.File), f.Line)
}

// timeOf says what part of its route's time some time is.
func (s *sent) timeOf(route string, took time.Duration) string {
	return unit.Percent(s.shareOfRoute(route, took)) + " of the time of " + cmp.Or(route, "the program")
}
