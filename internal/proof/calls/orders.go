package calls

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file stops one call at each of its sites and lets another run. The outcome has to be that of
// one call after the other, or one that the old code gives when it is interrupted too.

// Each stop of each pair is one more play on both versions, so the pairs, their stops and their time are bounded.
const (
	leastOrderPairs, mostOrderPairs = 40, 400
	orderTime                       = 1500 * time.Millisecond
	mostStops                       = 24
	// However busy the machine is, each function is set against itself so often.
	leastOwnPairs = 6
	// Calls that race for a counter with no site between its load and its store are made so often.
	contendedCalls = 20_000
)

// outcomeOf sums up the endings and results in a trace. It is "" if the calls were not made.
func outcomeOf(t *wire.Trace) string {
	switch overlap := overlapOf(t); {
	case overlap == nil:
		return ""
	case overlap.Stuck:
		return "stuck"
	}
	var sums strings.Builder
	for _, a := range t.Aspects {
		fmt.Fprint(&sums, a.Step, a.Name, a.Unordered, ";")
	}
	return sums.String()
}

// pairPlayer plays a pair once for each schedule, on both versions.
type pairPlayer func(p callPair, schedules ...schedule) ([]traces, error)

// oddOutcome is a schedule with which the new code has an outcome that nothing explains.
type oddOutcome struct {
	schedule
	traces traces
}

func (s *search) checkOrders(ctx context.Context, samples []sample) error {
	samples = slices.DeleteFunc(slices.Clone(samples), func(m sample) bool {
		return m.find(func(t *target) bool { return mayRace(t) && slices.Contains(t.State.Indivisible, m.op()) }) == nil
	})
	pairs := slices.DeleteFunc(s.pairs(samples, 2*mostOrderPairs), func(p callPair) bool { return !s.isShared(p) })
	if err := s.rankByOrder(ctx, pairs); err != nil {
		return err
	}
	began, tried, doubtful := time.Now(), map[pairKind]int{}, 0
	for i, p := range pairs {
		const mostDoubtful = 4
		spent := time.Since(began)
		if i >= mostOrderPairs || doubtful == mostDoubtful || spent > longestCheck {
			break
		}
		isOwed := i < leastOrderPairs || p.kind.first == p.kind.second && tried[p.kind] < leastOwnPairs
		if p.isSettled() || spent > orderTime && (p.isSlow() || !isOwed) {
			continue
		}
		// Only a fresh process shows the first use of a package variable.
		player := s.inSession(ctx)
		const mostFresh = 3
		if tried[p.kind]++; i < mostFresh && !p.kind.shared && !usesRealValues(p.Script) && p.find(func(t *target) bool { return t.State.Unlocks }) != nil {
			player = s.afresh(ctx)
		}
		odd, err := findOddOutcome(player, p)
		if odd == nil && err == nil && tried[p.kind] <= mostFresh {
			odd, err = s.findLostUpdate(player, p)
		}
		if odd != nil && err == nil {
			if err = s.confirmOrder(ctx, p, *odd); p.isSettled() {
				began = time.Now().Add(-spent)
			} else {
				doubtful++
			}
		}
		if err != nil || ctx.Err() != nil {
			return err
		}
	}
	for _, p := range pairs {
		if t := p.find(func(t *target) bool { return t.State.StoresLoaded && t.difference == nil }); t != nil {
			t.doubt("it stores what it has just loaded from an atomic, which loses an update if two goroutines do so at once")
		}
	}
	s.trace("%d pairs for serial orders, in %v", len(pairs), time.Since(began))
	return nil
}

// rankByOrder moves forward the pairs on one receiver whose outcome depends on which call is first,
// such as two that each want the last item. A check that is no longer under the lock shows only in those.
func (s *search) rankByOrder(ctx context.Context, pairs []callPair) error {
	const leastPairs = 200
	var places []int
	var dependent, others []callPair
	play, began := s.inSession(ctx), time.Now()
	for i, p := range pairs {
		if spent := time.Since(began); spent > orderTime && (len(places) >= leastPairs || spent > longestCheck/2) {
			break
		}
		if !p.kind.shared || p.isSlow() || p.find(func(t *target) bool { return t.State.Unlocks }) == nil {
			continue
		}
		serial, err := play(p, serialOrders...)
		if err != nil {
			return err
		}
		if places = append(places, i); outcomeOf(serial[0][change.Old]) != outcomeOf(serial[1][change.Old]) {
			dependent = append(dependent, p)
		} else {
			others = append(others, p)
		}
	}
	// They take turns with the others, among which a deadlock or a lost update may be.
	dependent = byRank(dependent, func(p callPair) pairKind { return p.kind })
	for turn, place := range places {
		if len(others) == 0 || len(dependent) > 0 && turn%2 == 0 {
			pairs[place], dependent = dependent[0], dependent[1:]
		} else {
			pairs[place], others = others[0], others[1:]
		}
	}
	return nil
}

func (s *search) inSession(ctx context.Context) pairPlayer {
	return func(p callPair, schedules ...schedule) ([]traces, error) {
		if ok, err := s.hasSession(ctx); !ok {
			return make([]traces, len(schedules)), err
		}
		return s.playPair(s.session, p, schedules...)
	}
}

// afresh plays each schedule in new processes. A pair with real values would need its tests run each time, so it stays in the session.
func (s *search) afresh(ctx context.Context) pairPlayer {
	return func(p callPair, schedules ...schedule) (all []traces, err error) {
		if usesRealValues(p.Script) {
			return s.inSession(ctx)(p, schedules...)
		}
		for _, each := range schedules {
			fresh, err := s.start(ctx, launch{sides: bothSides})
			if err != nil {
				return nil, err
			}
			got, err := s.playPair(fresh, p, each)
			if fresh.close(); err != nil {
				return nil, err
			}
			all = append(all, got...)
		}
		return all, nil
	}
}

// findOddOutcome returns nil if every outcome of the new code is explained.
func findOddOutcome(play pairPlayer, p callPair) (*oddOutcome, error) {
	serial, err := play(p, serialOrders...)
	if err != nil {
		return nil, err
	}
	explained := map[string]bool{"": true}
	for _, got := range serial {
		for _, t := range got {
			if outcomeOf(t) == "" || t.Overlap.Stuck {
				return nil, nil
			}
			explained[outcomeOf(t)] = true
		}
	}
	schedules := stopsIn(serial[0], mostStops)
	stopped, err := play(p, append(schedules, serialOrders[0])...)
	// Outcomes cannot be compared if each play changes the next, or if they vary by themselves.
	if err != nil || outcomeOf(stopped[len(schedules)][change.Old]) != outcomeOf(serial[0][change.Old]) {
		return nil, err
	}
	for _, got := range stopped {
		explained[outcomeOf(got[change.Old])] = true
	}
	for i, each := range schedules {
		if !explained[outcomeOf(stopped[i][change.New])] {
			return &oddOutcome{each, stopped[i]}, nil
		}
	}
	return nil, nil
}

// findLostUpdate lets two goroutines make the same call many times. All serial orders of those are alike.
func (s *search) findLostUpdate(play pairPlayer, p callPair) (*oddOutcome, error) {
	usesAtomics := func(t *target) bool {
		now := s.Change.Decls[change.New][t.Func.Key]
		return t.State.Unlocks && now.Uses["sync/atomic"]
	}
	isScalar := func(n *wire.Node) bool { return len(n.Kids) == 0 && n.Ref == "" && n.Real == "" }
	first, second := p.Steps[p.first()], p.Steps[p.first()+1]
	if first.Op != second.Op || p.find(usesAtomics) == nil || s.plan.Ops[first.Op].Method != p.kind.shared {
		return nil, nil
	}
	for i, arg := range first.Args {
		other := second.Args[i]
		if (i > 0 || !p.kind.shared) && (!isScalar(arg) || arg.Bits != other.Bits || string(arg.Text) != string(other.Text)) {
			return nil, nil
		}
	}
	contended := schedule{stop: wire.Nowhere, times: contendedCalls}
	all, err := play(p, schedule{times: 1}, schedule{times: 2})
	if err != nil || all[1][change.Old] == nil || all[1][change.New] == nil {
		return nil, err
	}
	if all, err = play(p, schedule{times: contendedCalls}, contended, contended, schedule{times: contendedCalls}); err != nil {
		return nil, err
	}
	serial := outcomeOf(all[0][change.Old])
	if serial == "" || slices.ContainsFunc(all, func(got traces) bool { return outcomeOf(got[change.Old]) != serial }) {
		return nil, nil
	}
	for _, got := range all[1:3] {
		if outcome := outcomeOf(got[change.New]); outcome != "" && outcome != serial && outcomeOf(all[0][change.New]) == serial {
			return &oddOutcome{contended, got}, nil
		}
	}
	return nil, nil
}

// confirmOrder shrinks a pair, and reports it if its odd outcome holds in fresh processes.
func (s *search) confirmOrder(ctx context.Context, p callPair, odd oddOutcome) (err error) {
	candidates := []callPair{p}
	if odd.times == 0 {
		deadline, small := time.Now().Add(shrinkTime/4), p
		small.Script = s.generator.Shrink(p.Script, func(script wire.Script) bool {
			if small.Script = script; err != nil || time.Now().After(deadline) {
				return false
			}
			var found *oddOutcome
			found, err = findOddOutcome(s.inSession(ctx), small)
			return found != nil
		})
		candidates = []callPair{small, p}
	}
	for _, each := range candidates {
		if err == nil && !p.isSettled() {
			err = s.reportOrder(s.afresh(ctx), each, odd.times > 0)
		}
	}
	return err
}

func (s *search) reportOrder(play pairPlayer, p callPair, contended bool) error {
	find := findOddOutcome
	if contended {
		find = s.findLostUpdate
	}
	odd, err := find(play, p)
	if odd == nil || err != nil {
		return err
	}
	// The old code gets more stops, and more plays in which to vary by itself.
	serial := []schedule{{explain: true, finely: true, times: odd.times}, {explain: true, swap: true, times: odd.times}}
	odd.explain = true
	explained, err := play(p, append(serial, odd.schedule, odd.schedule)...)
	if err != nil {
		return err
	}
	more := slices.Repeat([]schedule{{times: odd.times}, {swap: true, times: odd.times}, {stop: wire.Nowhere, times: odd.times}}, replays)
	for _, each := range stopsIn(traces{explained[0][change.Old]}, 2*mostStops) {
		if each.finely = true; !contended {
			more = append(more, each)
		}
	}
	others, err := play(p, more...)
	if err != nil {
		return err
	}
	shown := explained[len(serial)]
	outcome := outcomeOf(shown[change.New])
	if outcome == "" || overlapOf(shown[change.Old]) == nil || !contended && outcome != outcomeOf(explained[len(serial)+1][change.New]) {
		return nil
	}
	for i, got := range slices.Concat(explained, others) {
		if outcomeOf(got[change.Old]) == outcome || i < len(serial) && (outcomeOf(got[change.New]) == outcome || got[change.Old] == nil) {
			return nil
		}
	}
	blamed := p.find(mayRace)
	step, what := s.describeOutcome(p, shown[change.New], explained[0][change.Old], explained[1][change.Old])
	when := fmt.Sprintf("if two goroutines each call %s %s times", s.opName(p.kind.first), unit.Count(contendedCalls))
	if site := shown[change.New].Overlap.Site; site >= 0 {
		blamed = s.targetOf[site]
		when = fmt.Sprintf("if another goroutine calls %s while %s is about to run line %d", s.opName(p.kind.second), blamed.Func.Name, s.Change.Sites[site].Line)
	}
	s.reportState(blamed, p.Script, shown, spot{step, wire.Results}, redact.Text(when+", "+what))
	return nil
}

// describeOutcome finds a result that the old code gives in neither order, and returns its step.
func (s *search) describeOutcome(p callPair, now, inOrder, swapped *wire.Trace) (step int, what string) {
	second := p.first() + 1
	if now.Overlap.Stuck {
		return second, "they wait for each other for ever, which the old code does not"
	}
	last := second
	for _, a := range now.Aspects {
		at := spot{a.Step, a.Name}
		was, wasSwapped := aspectsOf(inOrder.Aspects)[at], aspectsOf(swapped.Aspects)[at]
		if a.Unordered != was.Unordered || a.Unordered != wasSwapped.Unordered {
			last = max(last, a.Step)
		}
		if a.Unordered == was.Unordered || a.Unordered == wasSwapped.Unordered {
			continue
		}
		name := s.opName(p.Steps[a.Step].Op)
		if a.Name == wire.Ending {
			return max(second, a.Step), name + " ends in another way than in either order of the old code"
		}
		for i, f := range a.Facts[:min(len(a.Facts), len(was.Facts))] {
			if f != was.Facts[i] && f.Expr == was.Facts[i].Expr {
				expr := markedPath.ReplaceAllString(markedVar.ReplaceAllLiteralString(f.Expr, name+"(…)"), "")
				before, after := unit.AroundDifference(was.Facts[i].Value, f.Value)
				return max(second, a.Step), fmt.Sprintf("%s is %s, and with one call after the other it is %s", expr, after, before)
			}
		}
	}
	return last, "the results fit neither order of the two calls"
}
