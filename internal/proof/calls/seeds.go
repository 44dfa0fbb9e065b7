package calls

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file chooses the real calls that seed the search. Every process that plays scripts has to
// run their tests first, so it prefers quick tests.

// These bound what each such process spends on the seeds before it can play.
const (
	mostSeeds = 240
	seedTime  = 600 * time.Millisecond // for all their tests
	// A site that only a slow test reaches is worth more time.
	rareSeedTime = 3 * time.Second
	// mostHistory bounds the earlier calls on a seed's objects that are copied with it.
	mostHistory = 10
)

type seedChooser struct {
	*host
	byID   map[wire.CallID]*pair
	chosen []*pair
	isIn   map[*pair]bool
	tests  map[string]bool
	spent  time.Duration
	// whole is the time of each test with its subtests.
	whole map[string]time.Duration
}

func (h *host) chooseSeeds() *seedChooser {
	s := &seedChooser{
		host: h, byID: map[wire.CallID]*pair{}, isIn: map[*pair]bool{}, tests: map[string]bool{"": true}, whole: map[string]time.Duration{},
	}
	for test, took := range h.real.took {
		for name := test; name != ""; name = parentOf(name) {
			s.whole[name] += took
		}
	}
	for _, p := range h.real.pairs {
		s.byID[p.id()] = p
	}
	const mostSuspects = 12
	for _, p := range h.real.suspects[:min(len(h.real.suspects), mostSuspects)] {
		s.add(p, rareSeedTime)
	}
	// Small calls make quick scripts, and their differences are easier to read.
	pairs := slices.Clone(h.real.pairs)
	slices.SortStableFunc(pairs, func(a, b *pair) int { return cmp.Compare(s.weight(a), s.weight(b)) })
	s.cover(pairs, true)
	s.cover(pairs, false)
	s.addVaried(pairs)
	return s
}

func parentOf(test string) string { return test[:max(0, strings.LastIndex(test, "/"))] }

// weight orders calls by cost, coarsely, so that the order hardly depends on the machine's load.
func (s *seedChooser) weight(p *pair) time.Duration {
	return (p.calls[change.Old].Took + s.whole[p.id().Test]/10).Truncate(5*time.Millisecond) + time.Duration(p.calls[change.Old].Size/50)
}

// cost is how much longer the chosen tests take with one more.
func (s *seedChooser) cost(test string) time.Duration {
	for name := test; name != ""; name = parentOf(name) {
		if s.tests[name] {
			return 0
		}
	}
	cost := s.whole[test]
	for name := parentOf(test); name != ""; name = parentOf(name) {
		cost += s.real.took[name] / 8 // its other subtests share that
	}
	return cost
}

// add chooses a call with its history, if the tests then take no longer than limit. The first seed is taken at any cost.
func (s *seedChooser) add(p *pair, limit time.Duration) bool {
	cost := s.cost(p.id().Test)
	if s.isIn[p] {
		return true
	}
	if len(s.chosen) >= mostSeeds || cost > 0 && s.spent+cost > limit && len(s.chosen) > 0 {
		return false
	}
	s.spent, s.tests[p.id().Test] = s.spent+cost, true
	for _, each := range append(s.history(p), p) {
		if !s.isIn[each] {
			s.isIn[each], s.chosen = true, append(s.chosen, each)
			s.tests[each.id().Test] = true
		}
	}
	return true
}

// cover chooses calls, outermost ones or those inside them, until they reach every site that any of them does.
func (s *seedChooser) cover(pairs []*pair, outermost bool) {
	reached := make([]bool, len(s.sites))
	for _, p := range pairs {
		if p.calls[change.Old].Outermost() != outermost {
			continue
		}
		limit, isNew := seedTime, false
		for _, site := range p.reached() {
			isNew = isNew || !reached[site]
			if !reached[site] && s.Change.Sites[site].Needed && outermost {
				limit = rareSeedTime
			}
		}
		if isNew && s.add(p, limit) {
			for _, site := range p.reached() {
				reached[site] = true
			}
		}
	}
}

// addVaried gives each op some more calls with other arguments: many for those that run changed
// code, and one or two for the rest, which make and look at values.
func (s *seedChooser) addVaried(pairs []*pair) {
	const mostRounds, fewRounds = 24, 2
	type input struct {
		op           int
		given, state uint64
	}
	known := map[input]bool{}
	byOp := map[int][]*pair{}
	var ops []int
	for _, p := range pairs {
		old := p.calls[change.Old]
		if in := (input{old.ID.Op, old.Given, old.GivenState}); !known[in] && !s.isIn[p] {
			if known[in] = true; byOp[in.op] == nil {
				ops = append(ops, in.op)
			}
			byOp[in.op] = append(byOp[in.op], p)
		}
	}
	for round := range mostRounds {
		for _, op := range ops {
			calls := byOp[op]
			// The calls are taken from all over the cheaper half, since neighbours are alike.
			i := round * max(1, len(calls)/2/mostRounds)
			if i >= len(calls) {
				continue
			}
			if len(calls[i].reached()) > 0 {
				s.add(calls[i], seedTime)
			} else if round < fewRounds && len(s.chosen) < mostSeeds/2 {
				s.add(calls[i], 0)
			}
		}
	}
}

// history lists the calls that made a call's objects, and the last that were made on them, in order.
func (s *seedChooser) history(p *pair) (calls []*pair) {
	origins := map[wire.CallID]bool{}
	for queue := []*pair{p}; len(queue) > 0; queue = queue[1:] {
		for _, origin := range queue[0].calls[change.Old].Origins {
			made := s.byID[origin.Call]
			isAffordable := origin.Call.Test == p.id().Test || s.cost(origin.Call.Test) < seedTime/10
			if made != nil && !origins[origin.Call] && isAffordable {
				origins[origin.Call], queue = true, append(queue, made)
			}
		}
	}
	if len(origins) == 0 {
		return nil
	}
	others := 0
	for _, earlier := range slices.Backward(s.real.pairs[:slices.Index(s.real.pairs, p)]) {
		if origins[earlier.id()] {
			calls = append(calls, earlier)
			continue
		}
		inReach := earlier.id().Test == p.id().Test || earlier.id().Test == "" || earlier.id().Test == parentOf(p.id().Test)
		usesThem := slices.ContainsFunc(earlier.calls[change.Old].Origins, func(o wire.Origin) bool { return origins[o.Call] })
		if inReach && usesThem && others < mostHistory {
			others, calls = others+1, append(calls, earlier)
		}
	}
	slices.Reverse(calls)
	return calls
}

// scripts returns, for each seed that has a history, a script that makes its objects as its test did.
// Such a script needs no copy of them, so the search can vary what they were made from.
func (s *seedChooser) scripts(catalog *wire.Catalog) (scripts []wire.Script) {
	captured := map[wire.CallID]wire.Captured{}
	for _, call := range catalog.Calls {
		captured[call.ID] = call
	}
	for _, p := range s.chosen {
		if len(p.reached()) == 0 {
			continue
		}
		var script wire.Script
		steps := map[wire.CallID]string{}
		for _, each := range append(s.history(p), p) {
			call, ok := captured[each.id()]
			if !ok {
				continue
			}
			step := wire.Step{ID: fmt.Sprint("s", len(script.Steps), "_"), Op: call.ID.Op, Args: slices.Clone(call.Args)}
			for _, origin := range each.calls[change.Old].Origins {
				if made := steps[origin.Call]; made != "" {
					step.Args[origin.Arg] = &wire.Node{Ref: fmt.Sprint(made, "r", origin.Result)}
				}
			}
			steps[call.ID], script.Steps = step.ID, append(script.Steps, step)
		}
		if len(script.Steps) > 1 {
			scripts = append(scripts, script.Clone())
		}
	}
	return scripts
}

// neededBy lists the seeds whose values a script names.
func neededBy(script wire.Script, seeds []*pair, catalog *wire.Catalog) (needed []*pair) {
	if len(seeds) == 0 || !usesRealValues(script) {
		return nil
	}
	named := map[string]bool{}
	script.Walk(func(n *wire.Node) { named[n.Real] = true })
	for _, call := range catalog.Calls {
		for name := range call.Leaves {
			if named[name] {
				needed = append(needed, seeds[slices.IndexFunc(seeds, func(p *pair) bool { return p.id() == call.ID })])
				break
			}
		}
	}
	return needed
}
