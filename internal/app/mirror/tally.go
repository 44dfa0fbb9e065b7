package mirror

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic/load"
)

// outcome is all that was seen of one compared request.
type outcome struct {
	pair
	new     *reply
	route   string
	changes map[key]change
	varied  map[key]bool // between two replies of the old build
	erratic map[key]bool // and otherwise than a clock does
	checked bool         // the old build answered again, with the same status
	byCopy  bool         // and that was a second process
}

// tally adds up outcomes, in an amount of memory that does not grow with their number.
type tally struct {
	Options
	routes             routes
	old, new           load.Meter
	compared, answered atomic.Int64 // answered by the candidate

	mu      sync.Mutex
	byRoute map[string]*routeTally
	keys    int
	varied  map[key]bool // in any route
	aliases map[[2]string]bool
}

type routeTally struct {
	compared         int64
	oldTime, newTime time.Duration
	evidence         map[key]*evidence
}

const mostKeys = 50_000

func newTally(o Options) *tally {
	return &tally{
		Options: o, old: load.NewMeter(o.Buckets), new: load.NewMeter(o.Buckets),
		routes:  routes{names: map[string]map[string]bool{}, known: map[string]bool{}},
		byRoute: map[string]*routeTally{}, varied: map[key]bool{}, aliases: map[[2]string]bool{},
	}
}

// worthRechecking reports whether another reply of the old build could change the verdict. Once a
// difference is well confirmed one try is enough, which spares the old build.
func (t *tally) worthRechecking(o outcome, tries int) bool {
	const wellConfirmed = 20
	t.mu.Lock()
	defer t.mu.Unlock()
	for k := range o.changes {
		var confirmed int64
		if route := t.byRoute[o.route]; route != nil && route.evidence[k] != nil {
			confirmed = route.evidence[k].confirmed
		}
		if !o.varies(k) && !o.changes[k].isTiming() && (confirmed < wellConfirmed || (tries == 0 && !o.checked)) {
			return true
		}
	}
	return false
}

func (t *tally) add(o outcome) {
	t.old.Add(o.old.status, nil, len(o.Body), len(o.old.body), o.old.latency)
	t.new.Add(o.new.status, o.new.err, len(o.Body), len(o.new.body), o.new.latency)
	if o.new.err == nil {
		t.answered.Add(1)
	}
	t.compared.Add(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	route := t.byRoute[o.route]
	if route == nil {
		route = &routeTally{evidence: map[key]*evidence{}}
		t.byRoute[o.route] = route
	}
	route.compared, route.oldTime, route.newTime = route.compared+1, route.oldTime+o.old.latency, route.newTime+o.new.latency
	for k := range o.varied {
		if e := t.evidence(route, k); e != nil {
			if e.varied++; o.erratic[k] {
				e.erratic++
			}
			t.varied[k] = true
		}
	}
	for k, c := range o.changes {
		why := t.excuse(o, k, c)
		e := t.evidence(route, k)
		if e == nil && why == "" {
			// Past the limit a difference loses its name, but not its effect on the verdict.
			e = route.entry(key{field: "(other fields)", kind: kindValue})
		} else if e == nil {
			continue
		}
		first := &e.real
		switch {
		case why != "":
			e.excused, e.why, first = e.excused+1, cmp.Or(e.why, why), &e.noise
		case o.offClock(k, c):
			e.offClock++
		case o.checked:
			e.confirmed++
		default:
			e.unchecked++
		}
		if first.request == "" {
			const longest = 300
			uri := t.Masker.URI(o.URI)
			first.request = o.Method + " " + uri[:min(len(uri), longest)]
			old, new := c.example(t.Masker)
			first.old, first.new = strings.Clone(old), strings.Clone(new) // or they keep whole bodies alive
		}
	}
}

// evidence returns nil for a new key when there are too many.
func (t *tally) evidence(route *routeTally, k key) *evidence {
	if route.evidence[k] == nil {
		if t.keys >= mostKeys {
			return nil
		}
		t.keys++
	}
	return route.entry(k)
}

func (r *routeTally) entry(k key) *evidence {
	if r.evidence[k] == nil {
		r.evidence[k] = &evidence{}
	}
	return r.evidence[k]
}

// describe lists the routes, their differences and their noise, the commonest first.
func (t *tally) describe(r *result.Mirror) {
	r.Routes, r.Differences, r.Noise = []result.Route{}, []result.Difference{}, []result.Difference{}
	for name, route := range t.byRoute {
		real, noise := map[key]result.Difference{}, map[key]result.Difference{}
		// The words of one field make one row, that of the word which differed most often.
		keep := func(rows map[key]result.Difference, k key, count int64, x example, why string) {
			row := result.Difference{Route: name, Field: k.field, Kind: k.kind, Count: count, Of: route.compared, Request: x.request, Old: x.old, New: x.new, Why: why}
			if k.word = 0; count > 0 && commonestFirst(row, rows[k]) < 0 {
				rows[k] = row
			}
		}
		for k, e := range route.evidence {
			// Routes share headers and members such as a request's id, but not statuses or lines.
			shared := k.kind == kindValue && (strings.HasPrefix(k.field, fieldHeader) || strings.HasPrefix(k.field, fieldBody+"."))
			count := e.differences(shared && t.varied[k] && e.unchecked*2 > route.compared) + e.wrongTimes()
			keep(real, k, count, e.real, "")
			keep(noise, k, e.excused+e.confirmed+e.unchecked+e.offClock-count, cmp.Or(e.noise, e.real), cmp.Or(e.why, whyVaries))
		}
		for _, row := range real {
			r.Differences = append(r.Differences, row)
		}
		for _, row := range noise {
			r.Noise = append(r.Noise, row)
		}
		n := route.compared
		r.Routes = append(r.Routes, result.Route{Route: name, Compared: route.compared, Differs: len(real) > 0, OldMean: route.oldTime / time.Duration(n), NewMean: route.newTime / time.Duration(n)})
	}
	slices.SortFunc(r.Differences, commonestFirst)
	slices.SortFunc(r.Noise, commonestFirst)
	slices.SortFunc(r.Routes, func(a, b result.Route) int {
		return cmp.Or(cmp.Compare(b.Compared, a.Compared), cmp.Compare(a.Route, b.Route))
	})
}

func commonestFirst(a, b result.Difference) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Old, b.Old))
}
