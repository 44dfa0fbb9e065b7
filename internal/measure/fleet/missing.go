package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// This file says what a pull did not get, and why.

const lookbackRemedy = "pull a later range, or raise the store's max_query_lookback"

// noMatch names the first thing that is at fault: the range, the service, the labels or the kinds.
func (s *Store) noMatch(ctx context.Context, sel Selection, selector Selector, types []profileType, services []Label) error {
	if s.Kind == Pyroscope && time.Since(sel.Until) > lookback && len(types) == 0 {
		return fault.New("the range %s was clipped to nothing: unless it is told otherwise, Pyroscope looks back only 7 days", sel.Span).Try(lookbackRemedy)
	}
	e := fault.New("no profiles match %s %s", selector, sel.Span)
	var names []string
	for _, l := range services {
		names = append(names, l.Value)
	}
	switch {
	case len(types) == 0:
		return e.Quote("the store has no profiles at all in that range").Try("widen it with --since; check the tenant, if the store has several")
	case len(names) > 0 && !slices.Contains(names, sel.Service):
		// The likeliest come first, since the list may be cut.
		unlike := func(name string) bool {
			a, b := strings.ToLower(name), strings.ToLower(sel.Service)
			return !strings.Contains(a, b) && !strings.Contains(b, a)
		}
		slices.Sort(names)
		names = slices.Compact(names)
		alike := slices.DeleteFunc(slices.Clone(names), unlike)
		names = append(alike, slices.DeleteFunc(names, func(name string) bool { return !unlike(name) })...)
		return e.Quote("the services in that range are:\n" + lines(names)).Try("give --service one of these, or widen the range with --since")
	}
	// What follows only adds to the message, so its own errors are dropped.
	if has, _, _ := s.survey(ctx, types, selector, sel.Span); len(has) > 0 {
		var ids []string
		for _, t := range has {
			ids = append(ids, t.id)
		}
		return e.Quote("it has only other types of profile:\n" + lines(ids)).Try("change --profiles, or give --type one of these")
	}
	var broad Selector
	if sel.Service != "" && len(selector) > len(sel.Selector) {
		broad = selector[:1]
	}
	_, labels, _ := s.survey(ctx, types, broad, sel.Span)
	var told []string
	for _, m := range sel.Selector {
		if values := labels[m.Name]; len(values) > 0 {
			told = append(told, m.Name+" is one of: "+strings.ReplaceAll(lines(values), "\n", ", "))
		} else if len(labels) > 0 {
			told = append(told, "no profile has the label "+m.Name)
		}
	}
	return e.Quote(strings.Join(told, "\n")).Try("check the labels, which --list shows, or widen the range with --since")
}

// lines lists the first few of some names.
func lines(names []string) string {
	const most = 20
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, "\n")
}

// noteRange says if the profiles start well after the range does. No store tells that it has clipped one.
func (p *Pulled) noteRange(store string, span Span, now time.Time) {
	var first, last time.Time
	for _, m := range p.merged {
		if len(m.covered) == 0 {
			continue
		}
		last = latest(last, m.covered[len(m.covered)-1].Until)
		if first.IsZero() || m.covered[0].Since.Before(first) {
			first = m.covered[0].Since
		}
	}
	p.Origin.First, p.Origin.Last = first.UTC(), last.UTC()
	switch edge := now.Add(-lookback); {
	case store == Pyroscope && span.Since.Before(edge.Add(-step)) && (first.IsZero() || first.After(edge.Add(-step))):
		p.gap("the range", "was clipped: it has nothing before "+clock(edge)+", and unless it is told otherwise, Pyroscope looks back only 7 days", lookbackRemedy)
	case !first.IsZero() && first.Sub(span.Since) > max(span.length()/10, 5*step):
		p.gap("the range", "has profiles only from "+clock(first)+": there were none before, or the store has clipped it to what it still keeps",
			"if you expected more, check the store's retention")
	}
}

// noteProfiles says where the profiles are not what their kind suggests.
func (p *Pulled) noteProfiles(sel Selection) {
	var counters, sums, truncated []string
	missing := slices.Clone(sel.Kinds)
	for _, m := range p.merged {
		kind := m.kind.kind
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == kind })
		if !m.main().Delta && m.snapshots == 0 {
			sums = append(sums, kind)
		} else if !m.main().Delta && (kind == run.Alloc || kind == run.Mutex || kind == run.Block) {
			counters = append(counters, kind)
		}
		if slices.Contains(m.Functions, stack.Function{Name: "other"}) {
			truncated = append(truncated, kind)
		}
		if kind == run.CPU {
			p.noteCPU(m.Set)
		}
	}
	// A kind that failed has its gap. Few services send threads.
	missing = slices.DeleteFunc(missing, func(kind string) bool {
		return sel.Type != "" || (kind == run.Threads && len(sel.Kinds) == len(kinds)) ||
			slices.ContainsFunc(p.Gaps, func(g result.Gap) bool { return g.What == "the "+kind+" profile" })
	})
	for _, g := range []struct {
		kinds       []string
		why, remedy string
	}{
		{missing, "had no samples in the store for this selection", "have the service or its agent send them; --profiles leaves them out"},
		{counters, "counted from the start of each process, and not only in the range", "have Parca scrape them with `delta: true`"},
		{sums, "came as the sum of all snapshots in the range, since the store did not say how many there were", "go by shares, and not by amounts"},
		{truncated, "had the lightest stacks lumped together by the store, as \"other\"", "raise its max_flamegraph_nodes_default"},
	} {
		if len(g.kinds) > 0 {
			p.gap("profiles of "+unit.List(g.kinds), g.why, g.remedy)
		}
	}
}

func (p *Pulled) noteCPU(set *stack.Set) {
	starts, mixed := map[[2]string]int{}, ""
	for _, f := range set.Functions {
		// A generic function or a package's initialiser can have several bodies under one name.
		if key := [2]string{f.Name, f.File}; f.Start != 0 && stack.Owner(f.Name) == f.Name && !strings.HasSuffix(f.Name, ".init") {
			if known := starts[key]; known != 0 && known != f.Start {
				mixed = f.Name
			}
			starts[key] = f.Start
		}
	}
	if mixed != "" {
		p.gap("the selection", "mixes several builds: "+stack.Short(mixed)+" starts on different lines, so no one checkout matches it",
			"choose one version with --label, or a range with no release in it")
	}
	if !slices.ContainsFunc(set.Functions, func(f stack.Function) bool { return f.Start != 0 }) {
		p.gap("the CPU profile", "does not say on which line each function starts, so the compiler cannot use it for PGO",
			"profile the service with Go's own profiler, and not only from outside it")
	}
}
