package calls

import (
	"context"
	"slices"
	"time"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/generate"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file decides what becomes of a suspect. One that is no noise has to hold in fresh processes, and is then shrunk.

const (
	// replays is how often a suspect is played again in its session.
	replays = 6
	// A map of two keys is walked in its rarer order one time in eight, so the old code is called
	// steady only after many plays.
	steadyPlays = 80
	longScript  = 60 // steps
	// After so many differences in an op that did not hold, ever fewer are looked into.
	mostUnconfirmed = 4
	// A whole history can take a minute to play. After so many steps of those that showed nothing, only its end is played.
	mostStepsInVain = 3000
	// Shrinking may take so much CPU time, of which a fresh process is taken to cost startTime.
	shrinkTime, startTime = 2 * time.Second, 8 * time.Millisecond
)

const (
	starvedText = "on some input the new code needs more memory than whet gives a generated call"
)

// symptom is an aspect of the calls of an op.
type symptom struct {
	op     int
	aspect string
}

type dismissals struct {
	// The old code varied in its session, with or without ever agreeing with the new.
	noise, unmatched int
	// The difference did not show in fresh processes, or the old code varied from one to the next.
	unconfirmed int
}

func (s *search) dismissalsOf(found suspect) *dismissals {
	key := symptom{found.op(), found.name}
	if s.dismissed[key] == nil {
		s.dismissed[key] = &dismissals{}
	}
	return s.dismissed[key]
}

func (found suspect) op() int { return found.script.Steps[found.step].Op }

func (s *search) investigate(ctx context.Context, found suspect) error {
	if found.name == "" {
		return s.weighQuestions(found)
	}
	blamed := s.blame(found.traces.reached(), found.op())
	if found.name == crash && blamed == nil {
		blamed = s.ownTarget(found.op())
	}
	counts, dismissed := s.counts(found.script), s.dismissalsOf(found)
	switch {
	case blamed != nil && blamed.difference != nil, blamed == nil && (!counts || s.differs()):
		return nil
	case !s.realValuesMatch(s.session, found.script, counts):
		return nil
	case !counts && (dismissed.unconfirmed >= mostUnconfirmed || !s.wantsLead(blamed, found)):
		return nil
	}
	if found.name != crash && s.session.serves() {
		if isNoise, err := s.isNoise(found); isNoise || err != nil {
			return err
		}
	}
	if !counts {
		return s.addLead(ctx, blamed, found)
	}
	if dismissed.unconfirmed >= mostUnconfirmed {
		// Each would be as costly, but to pass over them all would be to say "the same" without looking.
		if s.noteNoise(found); blamed != nil && dismissed.unconfirmed > blamed.unconfirmed {
			blamed.unconfirmed, blamed.unconfirmedIn = dismissed.unconfirmed, found.op()
		}
		if dismissed.unconfirmed++; dismissed.unconfirmed&(dismissed.unconfirmed-1) != 0 {
			return nil
		}
	}
	began := time.Now()
	d, err := s.pinDown(ctx, found)
	if err != nil {
		return err
	}
	if d == nil {
		s.trace("not confirmed: %s of %s", found.name, s.opName(found.op()))
		dismissed.unconfirmed++
		return nil
	}
	d.counts = true
	s.confirming += time.Since(began)
	if t := s.report(d, d.traces.reached()); t != nil {
		s.generator.Settle(t.number)
	}
	return nil
}

// settleUnconfirmed doubts a function if its differences that did not hold are many beside the calls that agreed.
// That is known only at the end, since a search can meet much noise before its first agreements.
func (c *comparison) settleUnconfirmed(t *target) {
	if t.unconfirmed >= 4*mostUnconfirmed && t.scripts < 2*t.unconfirmed {
		t.doubt("old and new often differ in " + c.opName(t.unconfirmedIn) + ", but not when the calls are made again in fresh processes")
	}
}

// pinDown returns the smallest form of a suspect that holds in fresh processes: alone, or else
// after the scripts that came before it. It returns nil if there is none.
func (s *search) pinDown(ctx context.Context, found suspect) (*difference, error) {
	script := found.script
	if s.program != nil {
		if d, err := s.pinDownInProgram(ctx, found); d != nil || err != nil || usesRealValues(script) {
			return d, err
		}
	}
	history := s.history[:min(found.before, len(s.history))]
	const recent = 100
	for _, earlier := range []int{0, 8, recent, len(history)} {
		if earlier > recent && s.stepsInVain > mostStepsInVain {
			break
		}
		if earlier > 0 {
			before := slices.DeleteFunc(slices.Clone(history[max(0, len(history)-earlier):]), func(each wire.Script) bool { return !s.counts(each) })
			script = generate.Join(append(before, found.script)...)
		}
		d, err := s.tryFresh(ctx, script, found.name)
		if d != nil && d.fitful && s.ranSharedState(d) {
			// It may need what its own first play left behind, and the witness then has to hold those calls too.
			var twice *difference
			if twice, err = s.tryFresh(ctx, generate.Join(script, script), found.name); twice != nil && !twice.fitful && twice.step >= len(script.Steps) {
				d = twice
			}
		}
		if err != nil {
			return nil, err
		}
		if d != nil {
			return s.shrinkAndConfirm(ctx, d)
		}
		if earlier > recent {
			s.stepsInVain += len(script.Steps)
		}
		if !s.sharesState() || earlier >= found.before || found.name == crash {
			break
		}
	}
	// Only what earlier scripts left behind can explain it.
	s.disturbed = s.disturbed || s.program == nil && s.dismissalsOf(found).unconfirmed == 1
	return nil, nil
}

func (c *comparison) sharesState() bool {
	return slices.ContainsFunc(c.targets, func(t *target) bool { return t.SharesState })
}

// ranSharedState reports whether a difference's script ran changed code that may keep state between scripts.
func (c *comparison) ranSharedState(d *difference) bool {
	// Every script counts as running the initializers.
	return slices.ContainsFunc(c.targetsAt(d.traces.reached()), func(t *target) bool { return t.SharesState && t.Func.Name != "init" })
}

func usesRealValues(script wire.Script) (uses bool) {
	script.Walk(func(n *wire.Node) { uses = uses || n.Real != "" })
	return uses
}

// freshPlays is what some scripts did in processes that had played none.
type freshPlays struct {
	all []traces // nil traces for a process that could not start
	// starved is set if the new code ran out of memory, and unlike if its real values were not as the old code's.
	starved, unlike bool
}

func (s *search) inFresh(ctx context.Context, sides []int, options wire.Options, scripts ...wire.Script) (f freshPlays, err error) {
	var seeds []*pair
	if s.program == nil && len(s.seeds) > 0 {
		seeds = neededBy(scripts[0], s.seeds, s.catalog)
	}
	fresh, err := s.start(ctx, launch{sides: sides, seeds: seeds})
	if err != nil {
		return f, err
	}
	defer fresh.close()
	if !s.realValuesMatch(fresh, scripts[0], true) {
		return freshPlays{all: make([]traces, len(scripts))}, nil
	}
	f.unlike = !s.realValuesMatch(fresh, scripts[0], false)
	f.all, err = fresh.play(options, scripts...)
	now := fresh.processes[change.New]
	f.starved = now != nil && now.starved()
	return f, err
}

func cpuOf(all []traces) (spent time.Duration) {
	for _, got := range all {
		if old := got[change.Old]; old != nil {
			spent += old.CPU
		}
	}
	return spent
}

func (s *search) explaining(script wire.Script) wire.Options {
	options := ampleLimits
	options.Explain, options.Exact, options.Here = true, s.options.Exact, s.homeOf(script)
	return options
}

// tryFresh returns a script's difference in fresh processes, or nil. The new code gets several
// plays, since one that depends on scheduling or on the order of a map does not show every time.
// If the suspected way to differ is a hang it gets one, since each takes seconds.
func (s *search) tryFresh(ctx context.Context, script wire.Script, suspected string) (*difference, error) {
	const plays = 8
	options := s.explaining(script)
	scripts := []wire.Script{script}
	isLong := len(script.Steps) > longScript
	options.Explain = len(script.Steps) <= 4*longScript // its facts would fill the memory
	if !isLong && suspected != crash {
		scripts = slices.Repeat(scripts, plays)
	}
	// A test may give the versions other values by chance, as when it walks a map, and so may a long history.
	// The difference then has to show every time.
	const unlikeRuns = 5
	for runs := 1; ; runs++ {
		fresh, err := s.inFresh(ctx, bothSides, options, scripts...)
		if err != nil {
			return nil, err
		}
		if fresh.starved && fresh.all[0][change.Old] != nil {
			for _, t := range s.targetsAt(fresh.all[0].reached()) {
				t.doubt(starvedText)
			}
			return nil, nil
		}
		if d := s.differenceIn(script, fresh.all); d == nil || !fresh.unlike && !isLong || runs == unlikeRuns {
			return d, nil
		}
	}
}

// differenceIn returns the first difference in some plays of a script, or nil.
func (s *search) differenceIn(script wire.Script, all []traces) *difference {
	var d *difference
	agreeing := 0
	for _, got := range all {
		c := contrastTraces(got[change.Old], got[change.New], s.holdsState())
		if c.name == "" {
			agreeing++
		} else if d == nil {
			d = &difference{host: s.host, spot: c.spot, script: script, traces: got, op: script.Steps[c.step].Op, fitful: agreeing > 0}
		}
		// Code that is slow and not stuck is no hang, and nor is code that was slow before.
		if c.name == crash && got[change.Old].Work > quickLimits.Comparisons*10 {
			return nil
		}
	}
	if d != nil && !s.ranSharedState(d) {
		d.fitful = agreeing > 0
	}
	return d
}

func (s *search) shrinkAndConfirm(ctx context.Context, d *difference) (*difference, error) {
	if steady, err := s.isSteady(ctx, d, false); !steady || err != nil {
		return nil, err
	}
	small, err := s.shrink(ctx, d)
	if err != nil {
		return nil, err
	}
	shrunk, err := s.tryFresh(ctx, small, d.name)
	for _, each := range []*difference{shrunk, d} {
		if each == nil || err != nil {
			continue
		}
		var steady bool
		if steady, err = s.isSteady(ctx, each, true); steady {
			return each, err
		}
	}
	return nil, err
}

// isSteady reports whether the old code always does the same where the new differs. That must also
// hold if the caller leaves alone what the old code goes on using, since nothing was promised of that.
func (s *search) isSteady(ctx context.Context, d *difference, thoroughly bool) (bool, error) {
	options := s.explaining(d.script)
	options.Explain, options.Detached = false, true
	plays, processes := 1, 1
	if thoroughly {
		plays, processes = steadyPlays, 5
		// A long history has many calls that may vary, and leave the package in another state.
		if len(d.script.Steps) > longScript {
			plays, processes = 1, steadyPlays
		}
	}
	for i, start := 0, time.Now(); i < processes; i++ {
		fresh, err := s.inFresh(ctx, []int{change.Old}, options, slices.Repeat([]wire.Script{d.script}, plays)...)
		all := fresh.all
		if err != nil || !steadyAt(d.spot, d.traces[change.Old], all[0][change.Old]) {
			return false, err
		}
		// Later plays differ if the code keeps state. Then only fresh processes can tell.
		if slices.ContainsFunc(all, func(got traces) bool { return !steadyAt(d.spot, all[0][change.Old], got[change.Old]) }) {
			processes = steadyPlays
		}
		const fewest, longest = 12, 5 * time.Second
		if plays, options.Detached = 1, false; i >= fewest && time.Since(start) > longest {
			break
		}
	}
	return true, nil
}

// shrink makes a script smaller. Where the change keeps state, each try needs fresh processes.
func (s *search) shrink(ctx context.Context, d *difference) (small wire.Script, err error) {
	options := s.options
	options.Lazy = false
	needsFresh := s.ranSharedState(d) && !usesRealValues(d.script) || d.name == crash || s.session == nil || !s.session.serves()
	plays := 1
	if d.fitful {
		plays = 6
	}
	var spent time.Duration
	small = s.generator.Shrink(d.script, func(script wire.Script) bool {
		if err != nil || len(script.Steps) == 0 || spent > shrinkTime {
			return false
		}
		var all []traces
		if scripts := slices.Repeat([]wire.Script{script}, plays); needsFresh {
			var fresh freshPlays
			fresh, err = s.inFresh(ctx, bothSides, options, scripts...)
			all = fresh.all
			if spent += startTime; d.name == crash || usesRealValues(script) {
				spent += options.Time / 2
			}
		} else if s.session.serves() {
			all, err = s.session.play(options, scripts...)
		}
		spent += cpuOf(all)
		shrunk := s.differenceIn(script, all)
		return shrunk != nil && (shrunk.name == crash) == (d.name == crash) && s.realValuesMatch(s.session, script, true)
	})
	return small, err
}

// pinDownInProgram confirms a difference in the running session, since a fresh process would have
// to run the whole program first.
func (s *search) pinDownInProgram(ctx context.Context, found suspect) (*difference, error) {
	if found.name == crash || s.session == nil || !s.session.serves() || len(s.seeds) == 0 {
		return nil, nil
	}
	confirm := func(script wire.Script) (*difference, error) {
		options := s.explaining(script)
		all, err := s.session.play(options, slices.Repeat([]wire.Script{script}, steadyPlays)...)
		d := s.differenceIn(script, all)
		if d == nil || d.name == crash || err != nil {
			return nil, err
		}
		options.Detached = true
		detached, err := s.session.play(options, script)
		if slices.ContainsFunc(append(all, detached...), func(got traces) bool { return !steadyAt(d.spot, d.traces[change.Old], got[change.Old]) }) {
			return nil, err
		}
		return d, err
	}
	// The two copies of a real value may hold other times or ids, which is no fault of the change.
	if !s.realValuesMatch(s.session, found.script, false) {
		return nil, nil
	}
	d, err := confirm(found.script)
	if d == nil || err != nil {
		return nil, err
	}
	small, err := s.shrink(ctx, d)
	if err != nil || !s.session.serves() {
		return d, err
	}
	if shrunk, err := confirm(small); shrunk != nil || err != nil {
		return shrunk, err
	}
	return d, nil
}

// realValuesMatch reports whether the real values that a script names are in the same state in both
// versions. If ownDoing is set, they may also differ by what each version made of the same calls.
func (s *search) realValuesMatch(in *session, script wire.Script, ownDoing bool) bool {
	if !in.serves() || slices.Contains(in.processes[:], nil) {
		return true // there is nothing to tell by
	}
	for _, seed := range neededBy(script, s.seeds, s.catalog) {
		var sums [2]uint64
		for side, p := range in.processes {
			if i := slices.IndexFunc(p.catalog.Calls, func(c wire.Captured) bool { return c.ID == seed.id() }); i >= 0 {
				sums[side] = p.catalog.Calls[i].Sum
			}
		}
		if sums[change.Old] != sums[change.New] && (!ownDoing || !seed.inOrder) {
			return false
		}
	}
	return true
}
