// Package replies is the one comparison of HTTP responses, for live traffic and for whole programs.
//
// Two replies to one request are cut into parts: the status, each word of a header, each field of
// JSON, each word of a line. A part in which the candidate differs from the old build is a
// difference, unless a second reply of the old build differs there too; then it is noise. A pair of
// replies that one of whet's own limits kept from being compared is neither, and is counted apart.
package replies

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// Rules say what is compared, and how examples are shown.
type Rules struct {
	Ignore []string // fields and headers
	Masker traffic.Masker
	// Exact also compares how a reply is spelled and sent, as a change that is meant to be only faster requires.
	Exact bool
}

// Comparison adds up pairs of replies, in an amount of memory that does not grow with their number.
// It is safe for concurrent use.
type Comparison struct {
	Rules
	routes traffic.Routes

	mu         sync.Mutex
	byRoute    map[string]*routeTally
	keys       int
	aliases    map[[2]string]bool
	uncompared map[string]int64
}

type routeTally struct {
	compared, checked int64
	oldTime, newTime  time.Duration
	evidence          map[key]*evidence
}

const mostKeys = 50_000

// New starts a comparison.
func New(rules Rules) *Comparison {
	return &Comparison{Rules: rules, byRoute: map[string]*routeTally{}, aliases: map[[2]string]bool{}, uncompared: map[string]int64{}}
}

// Pair is all that was seen of one request.
type Pair struct {
	rules    Rules
	request  traffic.Entry
	route    string
	old, new *Reply
	changes  map[key]change
	obstacle string

	varied     map[key]bool // between two replies of the old build
	erratic    map[key]bool // and otherwise than a clock does
	checked    bool         // the old build gave a second reply, with the same status
	askedAgain bool         // and that came after the candidate's
	byCopy     bool         // and from another process
}

// Begin compares the replies of the two builds to one request. The pair counts once it is given to Add.
func (t *Comparison) Begin(request traffic.Entry, old, candidate *Reply) *Pair {
	d := t.diff(old, candidate)
	return &Pair{
		rules: t.Rules, request: request, route: t.routes.Of(request.Method, request.URI), old: old, new: candidate,
		changes: d.changes, obstacle: d.obstacle, varied: map[key]bool{}, erratic: map[key]bool{},
	}
}

// Source says where a second reply of the old build comes from.
type Source int

// The sources, from the weakest evidence to the strongest.
const (
	EarlierRequest Source = iota // the traffic itself held the same request before
	SameProcess
	OtherProcess
)

// Control takes in another reply of the old build, by which noise is told.
func (o *Pair) Control(again *Reply, from Source) {
	d := o.rules.diff(o.old, again)
	if d.obstacle == TimeLimit || d.obstacle == ClientLimit {
		return
	}
	if again.Status == o.old.Status {
		o.checked, o.askedAgain, o.byCopy = true, o.askedAgain || from != EarlierRequest, o.byCopy || from == OtherProcess
	}
	for k, c := range d.changes {
		o.varied[k], o.erratic[k] = true, o.erratic[k] || !c.keepsTime()
	}
}

// WorthRechecking reports whether another reply of the old build could change the verdict. Once a
// difference is well confirmed one try is enough, which spares the old build.
func (t *Comparison) WorthRechecking(o *Pair, tries int) bool {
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

// Add counts a pair.
func (t *Comparison) Add(o *Pair) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Noise in a part of a large body changes its digest, and hides whatever else has changed.
	if digest := (key{field: fieldBody, kind: kindDigest}); o.varied[digest] && o.changes[digest] != (change{}) {
		o.obstacle = TooLarge
	}
	if o.obstacle != "" {
		t.uncompared[o.obstacle]++
	}
	if o.obstacle == TimeLimit || o.obstacle == ClientLimit {
		return
	}
	route := t.byRoute[o.route]
	if route == nil {
		route = &routeTally{evidence: map[key]*evidence{}}
		t.byRoute[o.route] = route
	}
	route.compared, route.oldTime, route.newTime = route.compared+1, route.oldTime+o.old.Latency, route.newTime+o.new.Latency
	if o.checked {
		route.checked++
	}
	for k := range o.varied {
		if e := t.evidence(route, k); e != nil {
			e.varied++
			if o.erratic[k] {
				e.erratic++
			}
		}
	}
	for k, c := range o.changes {
		why := t.noiseReason(o, k, c)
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
		case k.kind == kindValue && c.looksRandom():
			e.doubtful, first = e.doubtful+1, &e.doubt
		default:
			e.unchecked++
		}
		if first.request == "" {
			const longest = 300
			uri := t.Masker.URI(o.request.URI)
			first.request = o.request.Method + " " + uri[:min(len(uri), longest)]
			old, new := c.example(t.Masker)
			first.old, first.new = strings.Clone(old), strings.Clone(new) // or they keep whole bodies alive
		}
	}
}

// evidence returns nil for a new key when there are too many.
func (t *Comparison) evidence(route *routeTally, k key) *evidence {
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

// Findings are the routes, their differences and their noise, the commonest first.
type Findings struct {
	Routes             []result.Route
	Differences, Noise []result.Difference
	// Unsettled lists the fields whose values look random, and of which the old build gave no second reply.
	Unsettled []result.Difference
	// Uncompared counts the pairs that could not be compared whole, by the reason.
	Uncompared map[string]int64
}

// Findings describes the pairs that were added.
func (t *Comparison) Findings() Findings {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := Findings{Routes: []result.Route{}, Differences: []result.Difference{}, Noise: []result.Difference{}, Unsettled: []result.Difference{}, Uncompared: maps.Clone(t.uncompared)}
	mostlyVaries := map[key]bool{} // on some route
	for _, route := range t.byRoute {
		for k, e := range route.evidence {
			if e.varied*2 > route.checked {
				mostlyVaries[k] = true
			}
		}
	}
	for name, route := range t.byRoute {
		real, noise, unsettled := map[key]result.Difference{}, map[key]result.Difference{}, map[key]result.Difference{}
		var doubtful int64
		// The words of one field make one row, that of the word which differed most often.
		keep := func(rows map[key]result.Difference, k key, count int64, x example, why string) {
			row := result.Difference{Route: name, Field: k.field, Kind: k.kind, Count: count, Of: route.compared, Request: x.request, Old: x.old, New: x.new, Why: why}
			k.word = 0
			if count > 0 && commonestFirst(row, rows[k]) < 0 {
				rows[k] = row
			}
		}
		for k, e := range route.evidence {
			// Routes share headers and members such as a request's id, but not statuses or lines.
			shared := k.kind == kindValue && (strings.HasPrefix(k.field, fieldHeader) || strings.HasPrefix(k.field, fieldBody+"."))
			elsewhere := shared && mostlyVaries[k] && (e.unchecked+e.doubtful)*2 > route.compared
			count := e.differences(route.checked, elsewhere) + e.wrongTimes()
			keep(real, k, count, cmp.Or(e.real, e.doubt), "")
			rest := e.excused + e.confirmed + e.unchecked + e.doubtful + e.offClock - count
			if e.varied == 0 && e.confirmed == 0 && !elsewhere {
				keep(unsettled, k, e.doubtful, e.doubt, "")
				rest, doubtful = rest-e.doubtful, max(doubtful, e.doubtful)
			}
			keep(noise, k, rest, cmp.Or(e.noise, e.real, e.doubt), cmp.Or(e.why, whyVaries))
			if k.kind == kindDigest && e.varied > 0 && count == 0 && e.unchecked+e.confirmed > 0 {
				r.Uncompared[TooLarge] += e.unchecked + e.confirmed
			}
		}
		if doubtful > 0 {
			r.Uncompared[LooksRandom] += doubtful
		}
		r.Differences = slices.AppendSeq(r.Differences, maps.Values(real))
		r.Noise = slices.AppendSeq(r.Noise, maps.Values(noise))
		r.Unsettled = slices.AppendSeq(r.Unsettled, maps.Values(unsettled))
		n := route.compared
		r.Routes = append(r.Routes, result.Route{Route: name, Compared: route.compared, Differs: len(real) > 0, OldMean: route.oldTime / time.Duration(n), NewMean: route.newTime / time.Duration(n)})
	}
	slices.SortFunc(r.Differences, commonestFirst)
	slices.SortFunc(r.Noise, commonestFirst)
	slices.SortFunc(r.Routes, func(a, b result.Route) int {
		return cmp.Or(cmp.Compare(b.Compared, a.Compared), cmp.Compare(a.Route, b.Route))
	})
	slices.SortFunc(r.Unsettled, commonestFirst)
	return r
}

func commonestFirst(a, b result.Difference) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Old, b.Old))
}
