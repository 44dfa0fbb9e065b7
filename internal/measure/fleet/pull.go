package fleet

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// Selection is some of a store's profiles.
type Selection struct {
	Service string
	Selector
	Span
	Kinds []string
	Type  string // a kind, a sample type or the store's name for one type, to pull only that
}

// Pulled is a selection's merged profiles, one of each kind.
type Pulled struct {
	Origin result.Origin
	Gaps   []result.Gap
	merged []*merged
}

// merged is one kind, over the whole span.
type merged struct {
	kind
	family
	*stack.Set
	covered   []Span // in order
	snapshots int    // that it is the mean of
}

// Pull fetches a selection. It fails if nothing matches.
func (s *Store) Pull(ctx context.Context, sel Selection) (*Pulled, error) {
	p, now := &Pulled{}, time.Now()
	if sel.Until.After(now.Add(step)) {
		p.gap("the range", "was clipped: it ends in the future, at "+clock(sel.Until), "check the zone of --until, or pull again once that time has passed")
		sel.Until = now.Truncate(time.Second).Add(time.Second)
	}
	s.Progress.Step("asking %s what it has", s.base.Host)
	types, err := s.allTypes(ctx, sel.Span)
	if err != nil {
		return nil, err
	}
	selector, services, err := s.resolve(ctx, sel)
	if err != nil {
		return nil, err
	}
	wanted, err := sel.wanted(types)
	if err != nil {
		return nil, err
	}
	for _, w := range wanted {
		m, err := s.first(ctx, w, selector, sel.Span)
		if err != nil && (len(p.merged) == 0 || ctx.Err() != nil) {
			return nil, err
		} else if err != nil {
			e := fault.From(err)
			p.Gaps = append(p.Gaps, result.Gap{What: "the " + w.kind.kind + " profile", Why: "was not pulled: " + e.Cause, Remedy: e.Remedy, Detail: e.Detail})
		} else if m != nil {
			p.merged = append(p.merged, m)
		}
	}
	if len(p.merged) == 0 {
		return nil, s.noMatch(ctx, sel, selector, types, services)
	}
	p.Origin = result.Origin{Store: s.Kind, URL: redact.Text(s.Address()), Selector: redact.Output(selector.String()), Since: sel.Since.UTC(), Until: sel.Until.UTC()}
	p.noteRange(s.Kind, sel.Span, now)
	p.noteProfiles(sel)
	return p, nil
}

func (p *Pulled) gap(what, why, remedy string) {
	p.Gaps = append(p.Gaps, result.Gap{What: what, Why: why, Remedy: remedy})
}

// resolve turns the service's name into a matcher, on the first label that has it.
func (s *Store) resolve(ctx context.Context, sel Selection) (selector Selector, services []Label, err error) {
	if sel.Service == "" {
		return sel.Selector, nil, nil
	}
	label := s.serviceLabel()
	services, err = s.allServices(ctx, sel.Span)
	if i := slices.IndexFunc(services, func(l Label) bool { return l.Value == sel.Service }); i >= 0 {
		label = services[i].Name
	}
	if slices.ContainsFunc(sel.Selector, func(m Matcher) bool { return m.Name == label && m.Op == "=" }) {
		return sel.Selector, services, err // as when one service is set against another
	}
	return append(Selector{{label, "=", sel.Service}}, sel.Selector...), services, err
}

// want is a kind, and where to look for it.
type want struct {
	kind
	families []family
}

func (sel Selection) wanted(types []profileType) (wanted []want, err error) {
	named := func(t profileType) bool {
		return slices.Contains([]string{t.id, t.joined(), t.kind(), t.SampleType}, sel.Type)
	}
	for _, k := range kinds {
		families := slices.DeleteFunc(k.families(types), func(f family) bool { return sel.Type != "" && !slices.ContainsFunc(f, named) })
		if len(families) > 0 && (sel.Type != "" || slices.Contains(sel.Kinds, k.kind)) {
			wanted = append(wanted, want{k, families})
		}
	}
	if sel.Type == "" || len(wanted) > 0 || len(types) == 0 {
		return wanted, nil
	}
	var ids []string
	for _, t := range types {
		ids = append(ids, t.id)
		if named(t) {
			k := kind{kind: t.kind(), workload: t.kind()}
			return []want{{k, []family{{t}}}}, nil
		}
	}
	return nil, fault.New("the store has no profiles of the type %q %s", sel.Type, sel.Span).Quote(lines(ids)).Try("give --type one of these")
}

// first returns the first family of a kind that has profiles, or nil.
func (s *Store) first(ctx context.Context, w want, selector Selector, span Span) (*merged, error) {
	for _, f := range w.families {
		m := &merged{kind: w.kind, family: f}
		if err := s.fetch(ctx, m, selector, span); err != nil {
			return nil, err
		} else if m.Set != nil {
			return m, nil
		}
	}
	return nil, nil
}

func (s *Store) fetch(ctx context.Context, m *merged, selector Selector, span Span) error {
	var all *stack.Builder
	var points []point
	err := s.each(span, func(piece Span) error {
		s.Progress.Step("pulling the %s profile %s", m.kind.kind, piece)
		// A piece counts only when it is whole, since it may be asked for again in halves.
		sets := make([]*stack.Set, len(m.family))
		for i, t := range slices.Backward(m.family) {
			set, err := s.merge(ctx, query{t, selector, piece})
			if err != nil || (set == nil && t == m.main()) {
				return err
			}
			sets[i] = set
		}
		more, err := s.points(ctx, query{m.main(), selector, piece})
		if err != nil {
			return err
		}
		for _, at := range more {
			at.Since, at.Until = latest(at.Since, piece.Since), earliest(at.Until, piece.Until)
			points = append(points, at)
		}
		if all == nil {
			all = stack.NewBuilder(m.header())
		}
		for i, set := range sets {
			if set != nil {
				all.Merge(m.single(set, i), 1)
			}
		}
		return nil
	})
	if err != nil || all == nil {
		return err
	}
	m.Set, m.covered = all.Set(), covered(points)
	m.Time = span.Since.UnixNano()
	if m.main().Delta {
		m.Duration = int64(cmp.Or(total(m.covered), span.length()))
	} else {
		m.average(points)
	}
	if m.kind.kind == run.CPU {
		m.countSamples()
	}
	return nil
}

var cpuTime = stack.Type{Name: "cpu", Unit: "nanoseconds"}

// usualPeriod is that of Go's CPU profiler.
const usualPeriod = int64(10 * time.Millisecond)

// header owes nothing to the store's own, whose times and periods mean nothing after a merge.
func (m *merged) header() stack.Header {
	t := m.main()
	h := stack.Header{Kind: m.kind.kind, PeriodType: stack.Type{Name: t.PeriodType, Unit: t.PeriodUnit}, Period: 1, Default: t.column()}
	if m.kind.kind == run.CPU {
		h.Types, h.PeriodType, h.Default = []stack.Type{{Name: "samples", Unit: "count"}, cpuTime}, cpuTime, ""
		return h
	}
	for _, t := range m.family {
		h.Types = append(h.Types, stack.Type{Name: t.column(), Unit: t.SampleUnit})
	}
	return h
}

// single makes an answer hold just the value of the family's type i, under the header's name for it.
func (m *merged) single(set *stack.Set, i int) *stack.Set {
	t, factor := m.family[i], int64(1)
	from, to := set.Column(t.SampleType), stack.Type{Name: t.column(), Unit: t.SampleUnit}
	if from < 0 {
		from = set.DefaultColumn()
	}
	if m.kind.kind == run.CPU {
		// Pyroscope gives every CPU profile a period of one second.
		to = cpuTime
		if set.Types[from].Unit == "count" && set.Period > 1 && set.Period < int64(time.Second) {
			factor = set.Period
		} else if set.Types[from].Unit == "count" {
			factor = usualPeriod
		}
	}
	values := make([]int64, set.Len())
	for i := range values {
		values[i] = set.Row(i)[from] * factor
	}
	set.Types, set.Values = []stack.Type{to}, values
	return set
}

// countSamples finds the profiler's period, of which every time is a multiple. Findings and moves
// need the number of samples to tell a cost from chance.
func (m *merged) countSamples() {
	m.Period = 0
	for i := range m.Len() {
		for rest := max(0, m.Row(i)[1]); rest != 0; {
			m.Period, rest = rest, m.Period%rest
		}
	}
	if m.Period%usualPeriod == 0 || m.Period < int64(100*time.Microsecond) {
		m.Period = usualPeriod
	}
	for i := range m.Len() {
		m.Row(i)[0] = (m.Row(i)[1] + m.Period/2) / m.Period
	}
}

// average turns the sum of snapshots, which grows with the range, into one snapshot.
func (m *merged) average(points []point) {
	count := 0.0
	for _, at := range points {
		count += at.count
	}
	m.snapshots = int(math.Round(count))
	if m.snapshots < 1 {
		return
	}
	// What rounding takes from one stack goes to the next, so that many rare stacks do not vanish.
	n, owed := int64(m.snapshots), make([]int64, len(m.Types))
	for i, value := range m.Values {
		column := i % len(owed)
		value += owed[column]
		m.Values[i] = (value + n/2) / n
		owed[column] = value - m.Values[i]*n
	}
}

// covered joins the points' spans.
func covered(points []point) (spans []Span) {
	slices.SortFunc(points, func(a, b point) int { return a.Since.Compare(b.Since) })
	for _, at := range points {
		switch last := len(spans) - 1; {
		case at.length() <= 0:
		case last >= 0 && !at.Since.After(spans[last].Until):
			spans[last].Until = latest(spans[last].Until, at.Until)
		default:
			spans = append(spans, at.Span)
		}
	}
	return spans
}

func total(spans []Span) (sum time.Duration) {
	for _, s := range spans {
		sum += s.length()
	}
	return sum
}

// Into stores the profiles in a run, each kind as a workload.
func (p *Pulled) Into(r *run.Run) error {
	for i, m := range p.merged {
		file, err := r.Store(fmt.Sprintf("%03d-%s", i+1, m.kind.kind), prof.Bytes(m.Set))
		if err != nil {
			return err
		}
		profile := run.Profile{
			Kind: m.kind.kind, File: file, Name: m.main().id, Seconds: time.Duration(m.Duration).Seconds(), Snapshots: m.snapshots, Totals: map[string]int64{},
		}
		for _, t := range m.Types {
			profile.Totals[t.Name] = m.Sum(t.Name)
		}
		r.Workloads = append(r.Workloads, run.Workload{Kind: run.Saved, Name: m.workload, Metrics: map[string]float64{}, Profiles: []run.Profile{profile}})
	}
	return nil
}
