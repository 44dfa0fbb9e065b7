package calls

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file starts the checks of what a change does to the state that calls share: serial orders
// (orders.go), memory (memory.go), speed on varied inputs (varied.go) and races (races.go).
// They build on the scripts on which the search found the versions to agree.

// longestCheck bounds a check whose least number of tries takes long.
const longestCheck = 15 * time.Second

// sample is a step of a public script on which the versions agree, and which runs changed code.
type sample struct {
	script  wire.Script
	step    int
	sites   []int
	targets []*target     // that it runs
	cost    time.Duration // the CPU time of its script
	leaves  bool          // only the new code left a goroutine running
}

func (m sample) op() int { return m.script.Steps[m.step].Op }

// isSlow reports whether it gets no time beyond a check's usual, however few have been tried by then.
func (m sample) isSlow() bool { return m.cost > time.Millisecond || usesRealValues(m.script) }

// find returns the first of its targets for which something holds, or nil.
func (m sample) find(holds func(*target) bool) *target {
	if i := slices.IndexFunc(m.targets, holds); i >= 0 {
		return m.targets[i]
	}
	return nil
}

// isSettled reports whether a function that it runs is known to differ.
func (m sample) isSettled() bool {
	return m.find(func(t *target) bool { return t.difference != nil }) != nil
}

// mayRace reports whether the change can add a data race.
func (c *comparison) mayRace() bool {
	return slices.ContainsFunc(c.targets, mayRace)
}

func (t *target) mayKeep() bool { return t.State.MayRace() || t.State.Stores || t.State.Uncopies }

// checkState runs the checks for the functions that no earlier host has served.
func (s *search) checkState(ctx context.Context) error {
	if s.differs() {
		return nil
	}
	if err := s.checkVaried(ctx); err != nil || !slices.ContainsFunc(s.targets, (*target).mayKeep) {
		return err
	}
	samples, err := s.samples(ctx)
	if err != nil {
		return err
	}
	for _, check := range []func(context.Context, []sample) error{s.checkMisses, s.checkOrders, s.checkMemory, s.checkRaces} {
		if err := cmp.Or(check(ctx, samples), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// samples plays the scripts again, to learn which of their steps run which functions.
func (s *search) samples(ctx context.Context) (samples []sample, err error) {
	const mostScripts, atOnce, sampleTime = 1200, 8, 500 * time.Millisecond
	wanted := slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return !t.mayKeep() || t.sampled || len(s.agreed[t]) == 0 })
	for _, t := range wanted {
		t.sampled = true
		scripts := slices.DeleteFunc(slices.Clone(s.agreed[t]), func(script wire.Script) bool { return script.Fail != "" })
		var spent time.Duration
		for some := range slices.Chunk(scripts[:min(len(scripts), mostScripts/len(wanted))], atOnce) {
			all, err := s.playOn(ctx, s.options, some...)
			if err != nil {
				return nil, err
			}
			for i, got := range all {
				samples = append(samples, s.samplesIn(some[i], got, wanted)...)
			}
			if spent += cpuOf(all); spent > sampleTime/time.Duration(len(wanted)) {
				break
			}
		}
	}
	// The quick ones come first, and otherwise keep their order.
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.cost/time.Millisecond, b.cost/time.Millisecond) })
	return samples, nil
}

func (s *search) samplesIn(script wire.Script, got traces, wanted []*target) (samples []sample) {
	for step, compared := range contrastTraces(got[change.Old], got[change.New], s.holdsState()).steps {
		sites := slices.Concat(got[change.Old].Reached[step], got[change.New].Reached[step])
		m := sample{script: script, step: step, sites: sites, targets: s.targetsAt(sites), cost: got[change.Old].CPU}
		if compared && m.op() >= 0 && m.find(func(t *target) bool { return slices.Contains(wanted, t) }) != nil {
			m.leaves = (got[change.New].Signs[step]&^got[change.Old].Signs[step])&wire.LeavesGoroutine != 0
			samples = append(samples, m)
		}
	}
	return samples
}

// playOn plays scripts in the search's session, which it starts again if a process has ended.
func (s *search) playOn(ctx context.Context, options wire.Options, scripts ...wire.Script) ([]traces, error) {
	if ok, err := s.hasSession(ctx); !ok || len(scripts) == 0 {
		return make([]traces, len(scripts)), err
	}
	return s.session.play(options, scripts...)
}

func (s *search) hasSession(ctx context.Context) (ok bool, err error) {
	if s.session != nil && !s.session.serves() {
		err = s.restart(ctx)
	}
	return s.session != nil && err == nil, err
}

// stepOf returns the ID of the step that declares a variable.
func stepOf(ref string) string {
	name := strings.TrimLeft(ref, "*&")
	return name[:max(0, strings.LastIndexAny(name, "ar"))]
}

// withNeeds returns the steps that are wanted, and those whose variables they or some later steps use.
// What the caller does after each is left out.
func withNeeds(steps []wire.Step, isWanted func(i int) bool, later ...wire.Step) (kept []wire.Step) {
	needed := map[string]bool{}
	note := func(steps ...wire.Step) {
		wire.Script{Steps: steps}.Walk(func(n *wire.Node) { needed[stepOf(n.Ref)] = true })
	}
	note(later...)
	for i, step := range slices.Backward(steps) {
		if isWanted(i) || needed[step.ID] {
			note(step)
			step.Then = ""
			kept = append(kept, step)
		}
	}
	slices.Reverse(kept)
	return kept
}

// reportState notes a difference that is put in words, and blames it on a function.
func (s *search) reportState(t *target, script wire.Script, explained traces, at spot, said string) {
	d := &difference{host: s.host, spot: at, script: script, traces: explained, op: script.Steps[at.step].Op, counts: true, said: said}
	s.report(d, t.Func.Sites)
}

// byRank orders values so that the first of each kind come before the second of any.
func byRank[T any, K comparable](values []T, kindOf func(T) K) []T {
	var ranks [][]T
	counts := map[K]int{}
	for _, v := range values {
		kind := kindOf(v)
		if counts[kind] == len(ranks) {
			ranks = append(ranks, nil)
		}
		ranks[counts[kind]] = append(ranks[counts[kind]], v)
		counts[kind]++
	}
	return slices.Concat(ranks...)
}

func sizeOf(script wire.Script) (size int) {
	script.Walk(func(n *wire.Node) { size += 8 + len(n.Text) })
	return size + 32*len(script.Steps)
}
