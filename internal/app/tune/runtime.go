package tune

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/workload"
)

const (
	mib = 1 << 20
	// The default bound is so many times today's peak, and no less than leastMemory.
	memoryFactor = 3
	leastMemory  = 128 * mib
	// A limit is this part of the bound, since the runtime may overshoot it.
	limitPart = 0.9
	// A limit is at least so many times the live heap. Near it, the collector runs without pause.
	limitMargin = 3
	// leastShare of the CPU time must go to collecting for a setting to be worth trying.
	leastShare = 0.03
)

// ladder is the multiples of today's GOGC that are tried.
var ladder = []float64{2, 4, 8, 16}

// collector is a GOGC, negative for off, and a GOMEMLIMIT or 0.
type collector struct {
	percent int
	limit   int64
}

func (c collector) env() []string {
	env := []string{"GOGC=off"}
	if c.percent >= 0 {
		env[0] = "GOGC=" + strconv.Itoa(c.percent)
	}
	if c.limit > 0 {
		env = append(env, fmt.Sprintf("GOMEMLIMIT=%dMiB", c.limit/mib))
	}
	return env
}

// headroom is how much the workload allocates between two collections. Nil is today's collector.
func (w *subject) headroom(c *collector) float64 {
	const smallestGoal = 4 * mib // at GOGC=100
	r := w.runtime
	if c == nil {
		c = &collector{percent: r.Percent}
	}
	room := float64(1 << 60)
	if c.percent >= 0 {
		room = max((r.Live+r.Roots)*float64(c.percent)/100, smallestGoal*float64(c.percent)/100-r.Live)
	}
	for _, limit := range []int64{c.limit, r.Limit} {
		if limit > 0 {
			room = min(room, max(float64(limit)-r.Live, mib))
		}
	}
	return room
}

// largest is the greatest figure of any workload whose runtime is known.
func (t *Tuner) largest(figure func(*subject) float64) (most float64) {
	for _, w := range t.subjects {
		if w.runtime != nil {
			most = max(most, figure(w))
		}
	}
	return most
}

func (t *Tuner) peak() float64 { return t.largest(func(w *subject) float64 { return w.runtime.Peak }) }

func (t *Tuner) chooseMemory() {
	t.out.MaxMemory = t.MaxMemory
	if t.MaxMemory == 0 {
		bound := max(int64(memoryFactor*t.peak())/mib*mib, leastMemory)
		if machine := proc.Memory(); machine > 0 {
			bound = min(bound, max(machine/2, int64(t.peak())))
		}
		t.out.MaxMemory, t.out.MaxMemoryDefault = bound, true
	} else if t.peak() > float64(t.MaxMemory) {
		t.gap("--max-memory", fmt.Sprintf("is below today's peak of %s, so only settings that add no memory can be chosen", unit.Bytes(t.peak())),
			"raise it, or hold less: `whet runs show` says what allocates")
	}
}

// obeys reports whether every workload takes a setting from the environment. One that sets its
// own would give the same samples under every name.
func (t *Tuner) obeys(ctx context.Context, kind string, env []string, took func(*workload.Runtime) bool) (bool, error) {
	for _, w := range t.subjects {
		r := w.runtime
		if r != nil {
			var err error
			if r, err = t.Suite.Inspect(ctx, w.Workload, workload.Job{Ops: 1, Env: env}); isFailure(err) {
				continue // screening will say so
			} else if err != nil {
				return false, err
			}
		}
		switch {
		case r == nil:
			t.gap(topics[kind], "could not be tried: "+w.Name+" ended without a report of its runtime", "let it return from main or call os.Exit")
			return false, nil
		case !took(r):
			call := map[string]string{GC: "debug.SetGCPercent or debug.SetMemoryLimit", Procs: "runtime.GOMAXPROCS"}[kind]
			t.gap(topics[kind], "could not be tried: "+w.Name+" sets its own, whatever the environment says", "have it call "+call+" only if the variable is not set")
			return false, nil
		}
	}
	return true, nil
}

func (t *Tuner) proposeGC(ctx context.Context) error {
	// Values that no program would choose, and that cannot make it grow or thrash.
	odd, ownLimit := collector{percent: 97, limit: 1<<50 + mib}, false
	if ok, err := t.obeys(ctx, GC, odd.env(), func(r *workload.Runtime) bool {
		ownLimit = ownLimit || r.Limit != odd.limit
		return r.Percent == odd.percent
	}); !ok {
		return err
	}
	today := t.subjects[0].runtime
	share := t.largest(func(w *subject) float64 { return w.runtime.Share * float64(min(w.runtime.Cycles, 1)) })
	// A large heap can go without a collection for longer than it was watched.
	seldom := slices.ContainsFunc(t.subjects, func(w *subject) bool {
		_, settled := t.ops(w, nil)
		return !settled && w.bytesPerOp() > 0 && w.runtime.Live > 16*mib
	})
	switch {
	case today.Percent < 0:
		t.nothing(GC, "GOGC is off in the environment")
		return nil
	case share < leastShare && !seldom:
		t.nothing(GC, "the collector takes %s of the CPU time", unit.Percent(share))
		return nil
	case ownLimit:
		t.gap("GOMEMLIMIT", "was not tried: the program sets its own, whatever the environment says", "have it call debug.SetMemoryLimit only if the variable is not set")
	}
	collectors := t.collectors(today.Percent, !ownLimit && today.Limit == 0)
	if len(collectors) == 0 {
		t.gap(topics[GC], fmt.Sprintf("could not be tried: with a peak of %s today, a larger heap does not fit in %s", unit.Bytes(t.peak()), unit.Bytes(float64(t.out.MaxMemory))),
			"raise --max-memory, if there is more")
	}
	var long []string
	for _, col := range collectors {
		c := t.add(GC, strings.Join(col.env(), " "))
		c.env, c.collector = col.env(), &col
		c.caveat = "a higher GOGC lets the heap grow in proportion to what is live, so check the peak with real data"
		if col.limit > 0 {
			c.caveat = fmt.Sprintf("the limit suits a live heap of %s, as measured; if yours comes near the limit, the collector will run without pause", unit.Bytes(t.live()))
		}
		if !t.settles(setting{c}) {
			c.end(result.NotTried, "no sample would hold %d collections", cycles)
			long = append(long, c.Setting)
		}
	}
	if len(long) > 0 {
		t.gap(unit.List(long), fmt.Sprintf("could not be measured: %d collections would take longer than a sample's %s", cycles, unit.Seconds(t.longestSample().Seconds())),
			"raise --budget, which lengthens the samples")
	}
	return nil
}

// noteGCShare runs each workload once more under a collector's setting, to show what its memory buys.
// The figure decides nothing, so a run that fails or is late only leaves it out.
func (t *Tuner) noteGCShare(ctx context.Context, c *candidate) {
	for _, w := range t.subjects {
		ops, settled := t.ops(w, setting{c})
		if !settled || w.runtime == nil || w.runtime.Share == 0 {
			continue
		}
		if r, err := t.Suite.Inspect(ctx, w.Workload, workload.Job{Ops: ops, Env: c.env}); err == nil && r != nil {
			today := w.runtime.Share
			c.Figures = append(c.Figures, result.Figure{Name: w.Name, Package: w.Package, Metric: result.GCShare, Old: today, New: r.Share, Ratio: r.Share / today})
		}
	}
}

func (t *Tuner) live() float64 { return t.largest(func(w *subject) float64 { return w.runtime.Live }) }

// settles reports whether any workload can show what a setting does to the collector.
func (t *Tuner) settles(s setting) bool {
	return slices.ContainsFunc(t.subjects, func(w *subject) bool {
		_, settled := t.ops(w, s)
		return settled
	})
}

// collectors lists the settings that should stay within the bound, smallest heap first.
func (t *Tuner) collectors(today int, mayLimit bool) (all []collector) {
	bound := float64(t.out.MaxMemory)
	limit := int64(limitPart*bound-t.largest(func(w *subject) float64 { return w.runtime.Outside })) / mib * mib
	if !mayLimit || float64(limit) < limitMargin*t.live()+8*mib || float64(limit) < t.peak() {
		limit = 0
	}
	step := func(factor float64) {
		c := collector{percent: int(factor * float64(max(today, 50)))}
		if t.largest(func(w *subject) float64 { return w.runtime.Peak + w.headroom(&c) - w.headroom(nil) }) > bound {
			return
		}
		if t.MaxMemory > 0 {
			c.limit = limit // a bound that the user gave must hold on other data too
		}
		all = append(all, c)
	}
	for _, factor := range ladder {
		step(factor)
	}
	if len(all) == 0 {
		step(1.5)
	}
	if limit > 0 {
		all = append(all, collector{percent: -1, limit: limit})
	}
	return all
}

func (t *Tuner) proposeProcs(ctx context.Context) error {
	today := int(t.largest(func(w *subject) float64 { return float64(w.runtime.Procs) }))
	var counts []int
	for _, n := range []int{min(2*today, runtime.NumCPU()), today / 2, today / 4} {
		if n > 0 && n != today {
			counts = append(counts, n)
		}
	}
	odd := today + 1
	if ok, err := t.obeys(ctx, Procs, []string{"GOMAXPROCS=" + strconv.Itoa(odd)}, func(r *workload.Runtime) bool { return r.Procs == odd }); !ok {
		return err
	}
	if len(counts) == 0 {
		t.nothing(Procs, "there is one core")
	}
	for _, n := range counts {
		c := t.add(Procs, "GOMAXPROCS="+strconv.Itoa(n))
		c.env = []string{c.Setting}
		c.caveat = fmt.Sprintf("GOMAXPROCS was measured against %d, on %s and with what else ran on them; it may not suit another machine or more load", today, unit.Plural(runtime.NumCPU(), "core"))
	}
	return nil
}
