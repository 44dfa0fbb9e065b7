// Package view computes what pprof's views show: top, lines, callers and callees, stacks.
//
// Every figure is a sum over samples, so each file is reduced by itself, on any core, and dropped.
package view

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/parallel"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/diagnose/walltime"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
)

// Query says what to look at.
type Query struct {
	Files, Base []input.File
	Choice      Choice
	Filter      Filter
	Window      schedule.Options // of traces
}

// reducer turns each set into a part, on any core, and folds the parts into a whole, in order.
type reducer[Part, Whole any] struct {
	reduce func(s *stack.Set, column int) Part
	start  func(h stack.Header, column int) Whole
	fold   func(whole Whole, part Part, sign int64)
}

// piece is one set, reduced.
type piece[Part any] struct {
	header      stack.Header
	column      int // -1 if it is not chosen, and then there is no more
	part        Part
	labels      []string
	spelling    spelling
	total, kept int64
}

// kindTotal adds up the pieces of one kind.
type kindTotal[Whole any] struct {
	result.Scope
	whole    Whole
	spelling spelling
	named    string // a file of this kind that the user named
}

type reading[Part, Whole any] struct {
	reducer[Part, Whole]
	query      *Query
	choice     Choice
	kindTotals []*kindTotal[Whole]
	rejects    input.Rejects
	gaps       []result.Gap
	others     []string // kinds that were not chosen
	types      []string // of those
	unfit      []result.Gap
}

// errMixed ends a reading that must start again, because the files would each show another type.
var errMixed = errors.New("mixed types")

func read[Part, Whole any](ctx context.Context, q *Query, red reducer[Part, Whole]) (Whole, *result.View, error) {
	var none Whole
	r := &reading[Part, Whole]{reducer: red, query: q, choice: q.Choice}
	err := r.files(ctx, q.Files, nil)
	if errors.Is(err, errMixed) {
		r = &reading[Part, Whole]{reducer: red, query: q, choice: r.choice}
		err = r.files(ctx, q.Files, nil)
	}
	if err != nil {
		return none, nil, err
	}
	p, err := r.choose()
	if err != nil {
		return none, nil, err
	}
	gaps := slices.Concat(r.rejects.Gaps(), r.unfit, r.gaps)
	if len(q.Base) > 0 {
		base := &reading[Part, Whole]{reducer: red, query: q, choice: Choice{p.Kind, p.Type}}
		if err := base.subtract(ctx, p); err != nil {
			return none, nil, err
		}
		gaps = slices.Concat(gaps, base.rejects.Gaps(), base.unfit, base.gaps)
	}
	gaps = append(gaps, p.spelling.gaps()...)
	if p.Total == 0 && p.Base == nil {
		gaps = append(gaps, NoSamples(p.Kind, p.Files[0]))
	} else if p.Kept == 0 && p.Base == nil {
		gaps = append(gaps, result.Gap{What: "the filters", Why: "leave no samples", Remedy: "each is a regular expression for a function or a file; `whet top` shows names and labels"})
	}
	return p.whole, &result.View{Schema: result.Schema, Profile: &p.Scope, Gaps: append([]result.Gap{}, gaps...)}, nil
}

// subtract takes the base from a total. Of a folder, it takes only the kind that is most like the total's.
func (r *reading[Part, Whole]) subtract(ctx context.Context, p *kindTotal[Whole]) error {
	p.Base = new(int64)
	for _, exact := range []bool{true, false} {
		used := false
		r.rejects, r.gaps, r.unfit = input.Rejects{}, nil, nil
		err := r.files(ctx, r.query.Base, func(f input.File, pc piece[Part], sign int64) error {
			if exact && !f.Named && pc.header.Kind != p.Kind {
				return nil
			}
			used, *p.Base = true, *p.Base+sign*pc.total
			return r.add(p, f, pc, -sign)
		})
		if err != nil || used {
			return err
		}
	}
	if len(r.others) > 0 {
		return fault.New("cannot subtract %s from %s", input.Describe(r.others...), input.Describe(p.Kind)).Try("give --base a profile of the same kind")
	}
	return r.rejects.Failure()
}

// files reads some files into piles, or else hands each piece to take.
func (r *reading[Part, Whole]) files(ctx context.Context, files []input.File, take func(input.File, piece[Part], int64) error) error {
	if take == nil {
		take = r.addPiece
	}
	type outcome struct {
		content *input.Content
		kinds   []string
		pieces  []piece[Part]
	}
	choice := r.choice
	return parallel.Each(ctx, r.narrow(files), func(f input.File) outcome {
		o := outcome{content: input.Read(ctx, f)}
		if o.content.Format == unpack.Trace && (f.Named || f.Kind != "" || choice.isWait()) { // a folder's is read only on request
			r.addWaits(ctx, f, o.content)
		} else if o.content.Err == nil && f.Named && r.query.Window != (schedule.Options{}) {
			o.content.Err = fault.New("is not an execution trace, so it has no times for --from and --to").Try("leave them out")
		}
		for _, p := range o.content.Profiles {
			if !p.Earlier {
				o.pieces = append(o.pieces, r.piece(asInRun(p.Set, f), choice))
			}
		}
		o.kinds, o.content.Profiles = o.content.Kinds(), nil
		if o.content.Format == unpack.Trace {
			o.kinds = schedule.WaitKinds
		}
		return o
	}, func(f input.File, o outcome) error {
		if o.content.Err != nil {
			r.rejects.Add(f, o.content)
			return nil
		}
		used, sign := false, int64(1)
		if f.Subtract {
			sign = -1
		}
		for _, pc := range o.pieces {
			if pc.column < 0 {
				r.types = union(r.types, typeNames(pc.header)...)
				continue
			}
			if err := take(f, pc, sign); err != nil {
				return err
			}
			used = true
		}
		r.others = union(r.others, o.kinds...)
		if used {
			r.gaps = append(r.gaps, o.content.Gaps...)
		} else if f.Named && len(o.pieces) == 0 && o.kinds[0] != input.Executable {
			r.unfit = append(r.unfit, result.Gap{What: f.Name, Why: "is " + input.Describe(o.kinds...) + ", not a profile", Remedy: "`whet analyze` reads it"})
		}
		return nil
	})
}

// addWaits gives a trace its four profiles, or on request that of its requests' wall time.
func (r *reading[Part, Whole]) addWaits(ctx context.Context, f input.File, c *input.Content) {
	if r.query.Choice.Kind == walltime.Kind {
		a, err := walltime.Analyze(ctx, f.Path, r.query.Window.From, r.query.Window.To)
		if c.Err = err; err == nil {
			c.Profiles = append(c.Profiles, input.Profile{Set: a.Profile()})
		}
		return
	}
	a, err := schedule.Analyze(ctx, f.Name, f.Path, r.query.Window)
	c.Err = err
	if err == nil {
		for _, set := range a.Profiles {
			c.Profiles = append(c.Profiles, input.Profile{Set: set})
		}
		c.Gaps = a.Gaps
	}
}

// runTypes gives the types of each kind in a run, so that the other kinds need not be read.
var runTypes = map[string]string{
	run.CPU: "samples cpu", run.Heap: "alloc_objects alloc_space inuse_objects inuse_space", run.Alloc: "alloc_objects alloc_space inuse_objects inuse_space",
	run.Mutex: "contentions delay", run.Block: "contentions delay", run.Goroutine: "goroutine", run.Threads: "threadcreate",
	run.Leaked: "goroutineleak",
}

// narrow leaves out those of a run's files that will not be chosen.
func (r *reading[Part, Whole]) narrow(files []input.File) []input.File {
	best := ""
	for _, f := range files {
		types := strings.Fields(runTypes[f.Kind])
		if f.Kind == run.Trace {
			r.others = union(r.others, schedule.WaitKinds...)
			if r.choice.isWait() || (best == "" && r.choice == Choice{}) {
				best = f.Kind
			}
		}
		if len(types) == 0 {
			continue
		}
		r.others, r.types = union(r.others, f.Kind), union(r.types, types...)
		fits := (r.choice.Kind == "" || alike(r.choice.Kind, f.Kind)) && (r.choice.Type == "" || slices.Contains(types, r.choice.Type))
		if fits && (best == "" || best == run.Trace || r.choice.rank(f.Kind) < r.choice.rank(best)) {
			best = f.Kind
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(f input.File) bool { return f.Kind != "" && f.Kind != best })
}

// asInRun gives a set what its run knows of it.
func asInRun(s *stack.Set, f input.File) *stack.Set {
	if f.Kind == "" {
		return s
	}
	if f.Kind != run.Trace {
		s.Kind, s.Default = f.Kind, map[string]string{run.Alloc: "alloc_space", run.Heap: "inuse_space"}[f.Kind]
	}
	for i, labels := range s.LabelSets {
		s.LabelSets[i] = slices.Concat(labels, f.Labels)
	}
	s.LabelSets = append(s.LabelSets, f.Labels)
	for i, at := range s.Labeled {
		if at < 0 {
			s.Labeled[i] = int32(len(s.LabelSets) - 1)
		}
	}
	return s
}

func (r *reading[Part, Whole]) piece(s *stack.Set, choice Choice) piece[Part] {
	p := piece[Part]{header: s.Header, column: choice.column(s)}
	if p.column < 0 {
		return p
	}
	keys := map[string]bool{}
	for _, labels := range s.LabelSets {
		for _, l := range labels {
			keys[l.Key] = true
		}
	}
	p.spelling = spellingOf(s)
	kept := r.query.Filter.Apply(s)
	p.labels, p.total, p.kept, p.part = slices.Collect(maps.Keys(keys)), weight(s, p.column), weight(kept, p.column), r.reduce(kept, p.column)
	return p
}

// weight counts a negative value as positive, as pprof does in a file that is itself a difference.
func weight(s *stack.Set, column int) (sum int64) {
	for i := column; i < len(s.Values); i += len(s.Types) {
		sum += abs(s.Values[i])
	}
	return sum
}

func abs(n int64) int64 { return max(n, -n) }

func union(list []string, more ...string) []string {
	for _, name := range more {
		if i, found := slices.BinarySearch(list, name); !found {
			list = slices.Insert(list, i, strings.Clone(name))
		}
	}
	return list
}

func typeNames(h stack.Header) (names []string) {
	for _, t := range h.Types {
		names = append(names, t.Name)
	}
	return names
}

// addPiece keeps a folder's heap profile apart from its allocation profile: they hold the same samples.
func (r *reading[Part, Whole]) addPiece(f input.File, pc piece[Part], sign int64) error {
	kind, t := pc.header.Kind, pc.header.Types[pc.column]
	i := slices.IndexFunc(r.kindTotals, func(p *kindTotal[Whole]) bool {
		return p.Kind == kind || (f.Named && p.named != "" && alike(p.Kind, kind))
	})
	if i < 0 {
		i, r.kindTotals = len(r.kindTotals), append(r.kindTotals, &kindTotal[Whole]{
			Scope: result.Scope{Kind: kind, Type: t.Name, Unit: t.Unit, Types: typeNames(pc.header), Labels: []string{}}, whole: r.start(pc.header, pc.column),
		})
	}
	p := r.kindTotals[i]
	if t.Name != p.Type && r.choice.Type == "" {
		r.choice.Type = t.Name
		if slices.Contains(typeNames(pc.header), p.Type) && t.Name != "alloc_space" {
			r.choice.Type = p.Type
		}
		if slices.Contains(p.Types, r.choice.Type) {
			return errMixed
		}
	}
	if f.Named {
		p.named = cmp.Or(p.named, f.Name)
	}
	if p.Kind == prof.Contention {
		p.Kind = kind
	}
	p.Total, p.Kept, p.Labels = p.Total+sign*pc.total, p.Kept+sign*pc.kept, union(p.Labels, pc.labels...)
	if sign > 0 {
		p.Files, p.Duration = append(p.Files, f.Name), p.Duration+pc.header.Duration
	}
	return r.add(p, f, pc, sign)
}

func (r *reading[Part, Whole]) add(p *kindTotal[Whole], f input.File, pc piece[Part], sign int64) error {
	if t := pc.header.Types[pc.column]; t.Name != p.Type || t.Unit != p.Unit {
		return fault.New("%s cannot be merged with %s: one has %s in %s, and the other %s in %s", f.Name, p.Files[0], t.Name, t.Unit, p.Type, p.Unit).Try("look at each by itself")
	}
	p.spelling |= pc.spelling
	r.fold(p.whole, pc.part, sign)
	return nil
}

// choose picks the kind to show.
func (r *reading[Part, Whole]) choose() (*kindTotal[Whole], error) {
	r.kindTotals = slices.DeleteFunc(r.kindTotals, func(p *kindTotal[Whole]) bool { return len(p.Files) == 0 })
	slices.SortStableFunc(r.kindTotals, func(a, b *kindTotal[Whole]) int { return r.choice.rank(a.Kind) - r.choice.rank(b.Kind) })
	named := slices.DeleteFunc(slices.Clone(r.kindTotals), func(p *kindTotal[Whole]) bool { return p.named == "" })
	profiles := slices.DeleteFunc(slices.Clone(r.others), func(kind string) bool { return !slices.Contains(kinds, kind) })
	switch {
	case len(named) > 1 && named[0].named != named[1].named:
		a, b := named[0], named[1]
		return nil, fault.New("%s and %s cannot be merged: one is %s, and the other %s", a.named, b.named, input.Describe(a.Kind), input.Describe(b.Kind)).
			Try("name files of one kind, or choose with --type %s or --type %s; `whet analyze` takes any mix", a.Kind, b.Kind)
	case len(r.kindTotals) > 0:
		p := slices.Concat(named, r.kindTotals)[0]
		p.Others = slices.DeleteFunc(profiles, func(kind string) bool { return kind == p.Kind || (p.named != "" && alike(kind, p.Kind)) })
		return p, nil
	case len(profiles) > 0 && len(r.rejects.Gaps()) == 0:
		return nil, fault.New("there is no %s here, only %s", cmp.Or(strings.Trim(r.choice.Kind+":"+r.choice.Type, ":"), "profile to show by default"), input.Describe(profiles...)).
			Try("give --type one of %s", strings.Join(union(r.types, profiles...), ", "))
	case len(r.unfit) > 0:
		return nil, run.Failure(slices.Concat(r.unfit, r.rejects.Gaps()))
	case len(r.others) > 0 && len(r.rejects.Gaps()) == 0:
		return nil, fault.New("there is no profile here, only %s", input.Describe(r.others...)).Try("name a profile; `whet analyze` reads logs too")
	}
	return nil, r.rejects.Failure()
}
