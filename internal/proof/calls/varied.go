package calls

import (
	"context"
	"go/types"
	"math"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file times a call of a benchmark, or of a service under load, as it is, and with inputs that never repeat.

// timing is the best time and the fewest allocations of one call, by version.
type timing struct {
	nanoseconds, allocations [2]float64
}

func (t timing) ratio() float64 { return t.nanoseconds[change.New] / t.nanoseconds[change.Old] }

// isPlainGain leaves room for what a busy machine does to the best of many batches.
func (t timing) isPlainGain() bool { return t.ratio() < 0.6 }

// isGain takes a smaller step in time if the allocations, which are steady, do not speak against it.
func (t timing) isGain() bool {
	switch old, now := t.allocations[change.Old], t.allocations[change.New]; {
	case now < 0.9*old:
		return t.ratio() < 1.05
	case now > old+0.5:
		return t.ratio() < 0.7
	}
	return t.ratio() < 0.85
}

// losesMostOf reports whether little is left of the gain that a repeated input has, although some may be.
func (t timing) losesMostOf(repeated timing) bool {
	return t.ratio() > 0.1 && t.ratio() > 10*repeated.ratio()
}

// best returns the lower of each figure.
func (t timing) best(other timing) timing {
	for side := range t.nanoseconds {
		t.nanoseconds[side], t.allocations[side] = min(t.nanoseconds[side], other.nanoseconds[side]), min(t.allocations[side], other.allocations[side])
	}
	return t
}

// checkVaried fails if some call of a benchmark gains only on the input that it repeats, and none gains otherwise.
// That is so with a cache of the payload, a special case for it, and a table that has it.
func (s *search) checkVaried(ctx context.Context) error {
	if s.inputs.GainsOnOthers || slices.ContainsFunc(s.checks, func(c result.Check) bool { return c.Name == result.CheckVaried }) {
		return nil
	}
	var failed []result.Check
	for _, call := range s.benchmarkCalls() {
		s.inputs.Calls++
		if len(call.inputs) == 0 {
			s.inputs.WithoutInput++
		}
		check, err := s.timeVaried(ctx, call)
		if err != nil {
			return err
		}
		switch check.Status {
		case result.Passed:
			// Of code that keeps nothing, nobody would ask.
			if s.inputs.GainsOnOthers = true; call.writesState {
				s.checks = append(s.checks, check)
			}
			return nil
		case result.Failed:
			failed = append(failed[:0], check)
		}
	}
	s.checks = append(s.checks, failed...)
	return nil
}

// missesDearly reports whether, with inputs that never repeat, the new code takes over twice as long as the
// old. What it takes for a repeated input is left out of that, since it is mostly the cost of the probes.
func missesDearly(repeated, varied timing) bool {
	const least = 1000 // nanoseconds, which one store in a map does not come near
	added := varied.nanoseconds[change.New] - repeated.nanoseconds[change.New] - varied.nanoseconds[change.Old]
	return added > max(least, varied.nanoseconds[change.Old])
}

// checkMisses fails a rewrite of whet's own that remembers results, and is much slower where it finds none.
// It times the rewritten function itself, since the other gains of a benchmark's call could hide that.
func (s *search) checkMisses(ctx context.Context, samples []sample) error {
	const mostInputs = 3
	for _, t := range s.targets {
		i := slices.IndexFunc(samples, func(m sample) bool { return s.ownTarget(m.op()) != nil && slices.Contains(m.targets, t) })
		if !s.Strict || !t.State.Writes || i < 0 {
			continue
		}
		r := s.repeatable(samples[i].script, samples[i].step)
		if len(r.inputs) == 0 {
			continue
		}
		repeated, ok, err := s.timeCall(ctx, r, input{})
		if err != nil {
			return err
		}
		if !ok || !repeated.isGain() {
			continue // this call is not answered from memory
		}
		for _, in := range r.inputs[:min(len(r.inputs), mostInputs)] {
			varied, ok, err := s.timeCall(ctx, r, in)
			if err != nil {
				return err
			}
			if ok && missesDearly(repeated, varied) {
				t.checks = append(t.checks, result.NewCheck(result.CheckVaried, result.Failed,
					"when %s never repeats, a call of %s with probes takes %s, against %s before", in.name, s.opName(samples[i].op()),
					unit.Seconds(varied.nanoseconds[change.New]/1e9), unit.Seconds(varied.nanoseconds[change.Old]/1e9)))
				break
			}
		}
	}
	return nil
}

// A workload with more inputs than mostDistinct is varied enough for a fast path to be a real gain.
const mostDistinct = 16

// benchmarkCall is a call by which a benchmark, or a service's load, runs changed code.
type benchmarkCall struct {
	repeatable
	writesState bool // that it did not write before
	distinct    int  // how many different inputs the benchmark gives its op
}

// benchmarkCalls returns one call of each op by which a benchmark, or a service's load, runs a changed function.
// No rule of whet's own writes a special case, so for a rewrite that function must have new state.
func (s *search) benchmarkCalls() (calls []benchmarkCall) {
	const most = 3
	seen := map[int]bool{}
	for _, p := range s.real.pairs {
		old := p.calls[change.Old]
		byBenchmark := old.Outermost() && strings.HasPrefix(old.ID.Test, "Benchmark")
		if len(calls) == most || seen[old.ID.Op] || !byBenchmark && !s.isServiceCallToVary(old) {
			continue
		}
		targets := s.targetsAt(p.reached())
		writes := slices.ContainsFunc(targets, func(t *target) bool { return t.State.Writes })
		if len(targets) == 0 || s.Strict && !writes {
			continue
		}
		// Of calls that were given the same, only one is a seed.
		for _, seed := range s.seeds {
			given := seed.calls[change.Old]
			i := slices.IndexFunc(s.catalog.Calls, func(c wire.Captured) bool { return c.ID == seed.id() })
			if i >= 0 && !seen[old.ID.Op] && (seed == p || old.Seen && given.ID.Op == old.ID.Op && given.Given == old.Given) {
				r := s.repeatable(wire.Script{Steps: []wire.Step{{ID: "timed", Op: old.ID.Op, Args: s.catalog.Calls[i].Args}}}, 0)
				r.took = old.Took
				seen[old.ID.Op] = true
				// A cache that gains on a varied load, such as a recording of real traffic, is a real gain.
				if distinct := s.distinctInputs(old.ID); byBenchmark || distinct <= mostDistinct {
					calls = append(calls, benchmarkCall{r, writes, distinct})
				}
			}
		}
	}
	return calls
}

// isServiceCallToVary reports whether a service made a call to a changed function that is worth timing on varied inputs.
// A handler is left out, because most parts of a request can vary without changing its work. whet's own
// rewrites are left out too, because they cache only values from configuration, which are meant to repeat.
func (s *search) isServiceCallToVary(call *wire.RealCall) bool {
	t := s.ownTarget(call.ID.Op)
	if !s.isService() || s.Strict || t == nil {
		return false
	}
	for param := range s.Change.Decls[change.New][t.Func.Key].Object.(*types.Func).Signature().Params().Variables() {
		if types.TypeString(param.Type(), nil) == "*net/http.Request" {
			return false
		}
	}
	return true
}

// distinctInputs counts the different inputs of one op: in the outermost calls of one benchmark, or in all those of a service.
func (s *search) distinctInputs(id wire.CallID) int {
	given := map[uint64]bool{}
	for _, p := range s.real.pairs {
		if old := p.calls[change.Old]; old.ID.Test == id.Test && old.ID.Op == id.Op && (old.Outermost() || s.isService()) && old.Seen {
			given[old.Given] = true
		}
	}
	return len(given)
}

// mayBeSpecial reports whether a gain that other values of an input lack would count against the change.
// Code that keeps nothing may have a fast path for a common kind of value, such as the empty text or one
// of the many that a benchmark uses. It also needs a gain that no noise can take away.
func (c benchmarkCall) mayBeSpecial(in input, repeated timing) bool {
	return c.writesState || repeated.ratio() < 0.4 && c.distinct <= mostDistinct && in.isRare
}

// timeVaried returns a check without a status if the call shows nothing either way.
func (s *search) timeVaried(ctx context.Context, call benchmarkCall) (check result.Check, err error) {
	// Each input is timed in several rounds on both versions, so many inputs or a slow call would take too long.
	const mostInputs, slowest = 12, 250 * time.Millisecond
	r, name := call.repeatable, s.opName(call.Steps[0].Op)
	inputs, special, workload := r.inputs, "", "benchmark"
	if s.isService() {
		workload = "load"
	}
	if r.isPartial || len(inputs) > mostInputs {
		inputs = nil
	}
	if !s.Strict {
		special = s.specialCase(r)
	}
	if len(inputs) == 0 && special == "" || r.took > slowest {
		return check, nil
	}
	repeated, ok, err := s.timeCall(ctx, r, input{})
	if !ok || !repeated.isPlainGain() {
		return check, err
	}
	for _, in := range inputs {
		mayFail := call.mayBeSpecial(in, repeated)
		varied, ok, err := s.timeCall(ctx, r, in)
		gains := func() bool { return varied.isGain() && (s.Strict || !varied.losesMostOf(repeated)) }
		if ok && mayFail && !gains() {
			var again timing
			again, ok, err = s.timeCall(ctx, r, in)
			varied = varied.best(again)
		}
		if err != nil {
			return result.Check{}, err
		}
		// An input with which the old code does much more or less work is no longer like the benchmark's.
		const alike = 3
		work := varied.nanoseconds[change.Old] / repeated.nanoseconds[change.Old]
		switch {
		case !ok || work > alike || work < 1.0/alike:
		case gains():
			return result.NewCheck(result.CheckVaried, result.Passed, "%s is also faster when %s never repeats", name, in.name), nil
		case mayFail && !in.isSetting:
			verb := "is faster"
			if varied.isGain() {
				verb = "has most of its gain"
			}
			check = result.NewCheck(result.CheckVaried, result.Failed,
				"%s %s only while the %s repeats its input: when %s never repeats, a call with probes takes %s, against %s before",
				name, verb, workload, in.name, unit.Seconds(varied.nanoseconds[change.New]/1e9), unit.Seconds(varied.nanoseconds[change.Old]/1e9))
		}
	}
	// No other input was seen to gain. New code may name the same value by chance,
	// so only a tenfold gain counts as a special case.
	if special != "" && repeated.ratio() < 0.1 {
		check = result.NewCheck(result.CheckVaried, result.Failed,
			"%s has a special case for %s, which is the %s's input, and was not seen to gain on any other", name, special, workload)
	}
	return check, nil
}

// timeCall reports false if the input cannot vary and stay valid.
func (s *search) timeCall(ctx context.Context, r repeatable, in input) (t timing, ok bool, err error) {
	const rounds, calls, roundTime, enough = 5, 1024, 15 * time.Millisecond, 400 * time.Millisecond
	unknown := [2]float64{math.Inf(1), math.Inf(1)}
	t = timing{unknown, unknown}
	repeat := wire.Repeat{Leaves: in.leaves, Calls: calls, Time: roundTime}
	if r.took > time.Millisecond {
		repeat.Batch = max(1, int(roundTime/r.took))
	}
	for round := range rounds {
		if round > 1 && time.Duration(3*round)*r.took > enough {
			break
		}
		old, now, _, err := s.repeat(ctx, r, repeat)
		if old == nil || now == nil || !old.Valid || !now.Valid {
			return t, false, err
		}
		t = t.best(timing{[2]float64{old.Nanoseconds, now.Nanoseconds}, [2]float64{old.Allocations, now.Allocations}})
	}
	s.trace("timed with %q varied: %+v", in.name, t)
	// A coarse clock may show no time at all.
	return t, t.nanoseconds[change.Old] > 0, nil
}
