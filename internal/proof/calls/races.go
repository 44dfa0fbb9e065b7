package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/guard"
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file plays pairs of calls under the race detector. The old version is built only if the new one races.

// dataRace is the way to differ in which two goroutines of the new code race.
const dataRace = "data race"

const (
	leastRacePairs, mostRacePairs = 30, 150
	raceTime                      = 2 * time.Second
	mostRaceStops                 = 6
	// The detector reports a race once, so the search starts again without the pairs in which the old code has one too.
	mostRaceRounds = 3
)

// raceOptions sends the reports to a file that the harness reads. The old code has to report a
// race each time, or it would seem free of one that it has shown before.
func raceOptions(side int, private string) string {
	options := fmt.Sprintf(`GORACE=halt_on_error=0 atexit_sleep_ms=0 exitcode=0 log_path="%s"`, filepath.Join(private, wire.RaceLog))
	if side == change.Old {
		options += " suppress_equal_stacks=0 suppress_equal_addresses=0"
	}
	return options
}

// memoryFor is the bound on a process. The race detector maps far more than it uses, so it has only the harness's own.
func memoryFor(race bool) uint64 {
	if race {
		return 0
	}
	return processMemory
}

// racing is a search's host, built with the race detector.
type racing struct {
	*search
	built *host
	// known has the kinds of pair that need no more looking at.
	known map[pairKind]bool
	spent time.Duration // on the new code
}

type foundRace struct {
	callPair
	wire.Race
}

func (s *search) checkRaces(ctx context.Context, samples []sample) error {
	samples = slices.DeleteFunc(slices.Clone(samples), func(m sample) bool { return m.find(mayRace) == nil })
	// A change that is rejected already is not worth another build.
	if len(samples) == 0 || s.differs() {
		return nil
	}
	s.closeSession()
	s.Progress.Step("%s: calls from two goroutines, with -race", s.Label)
	built := *s.host
	defer func() { s.launches = built.launches }()
	r := &racing{search: s, built: &built, known: map[pairKind]bool{}}
	if ok, err := r.build(ctx, change.New, samples); !ok {
		return err
	}
	// Small scripts make differences that can be read.
	slices.SortStableFunc(samples, func(a, b sample) int {
		return cmp.Or(cmp.Compare(a.cost/time.Millisecond, b.cost/time.Millisecond), cmp.Compare(sizeOf(a.script), sizeOf(b.script)))
	})
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(b.workToShare(), a.workToShare()) })
	// Real values need their tests run first, which is slow and uses the package's variables before the pairs do.
	for _, isReal := range []bool{false, true} {
		some := slices.DeleteFunc(slices.Clone(samples), func(m sample) bool { return usesRealValues(m.script) != isReal })
		if err := r.check(ctx, s.pairs(some, mostRacePairs), samples); err != nil || s.differs() {
			return err
		}
	}
	return nil
}

// workToShare is the size of the arguments of a call that starts goroutines, up to a bound, and 0 for any
// other. Those goroutines can race with each other only if more than one has work to do.
func (m sample) workToShare() int {
	const enough = 256
	if m.find(func(t *target) bool { return t.State.Starts }) == nil {
		return 0
	}
	return min(sizeOf(wire.Script{Steps: m.script.Steps[m.step : m.step+1]}), enough)
}

// build reports false if a version does not build with the detector, which needs a C compiler on most systems.
func (r *racing) build(ctx context.Context, side int, samples []sample) (ok bool, err error) {
	h := r.built
	if h.variants[side].Race {
		return true, nil
	}
	for each, plain := range r.variants {
		v, err := guard.Variant(ctx, h.tool, gotool.Variant{Files: plain.Files, Alone: plain.Alone, Race: true}, nil)
		if err != nil {
			return false, err
		}
		if each == side {
			h.variants[side] = v
		}
		// The user's tests run in the same build, unless it hides them.
		if h.program == nil && (h.runsTests || !h.HasTests(h.pkg)) && r.raceVariants[each] == nil {
			v.Alone = false
			r.raceVariants[each] = &v
		}
	}
	if h.program != nil {
		h.binaries[side], err = h.suite(side).Build(ctx, h.program, h.variants[side])
	} else {
		h.binaries[side], err = h.tool.BuildTest(ctx, h.pkg, h.variants[side])
	}
	broken, isBroken := errors.AsType[*gotool.BuildError](err)
	if !isBroken {
		return err == nil, err
	}
	for _, m := range samples {
		if t := m.find(func(t *target) bool { return t.State.Unlocks }); t != nil {
			t.doubt("its use of locks or atomics has changed, and it does not build with -race: " + gotool.FirstComplaint(broken.Output))
		}
	}
	return false, nil
}

// open starts a process that has the real values of some pairs, as far as their tests are quick. It
// returns nil if none serves.
func (r *racing) open(ctx context.Context, side int, pairs []callPair) (*session, error) {
	var seeds []*pair
	var took time.Duration
	tests := map[string]bool{}
	for _, p := range pairs {
		if len(r.seeds) == 0 {
			break
		}
		for _, seed := range neededBy(p.Script, r.seeds, r.catalog) {
			test := seed.id().Test
			if slices.Contains(seeds, seed) || !tests[test] && len(seeds) > 0 && took+r.real.took[test] > seedTime/4 {
				continue
			}
			if seeds = append(seeds, seed); !tests[test] {
				tests[test], took = true, took+r.real.took[test]
			}
		}
	}
	if r.program != nil && len(seeds) > 0 && r.built.launches >= MostLaunches {
		return nil, nil
	}
	in, err := r.built.start(ctx, launch{sides: []int{side}, seeds: seeds})
	if err == nil && !in.serves() {
		in.close()
		r.trace("the build with -race does not serve: %s", in.processes[side].result.Output)
		return nil, nil
	}
	return in, err
}

func (r *racing) check(ctx context.Context, pairs []callPair, samples []sample) error {
	for range mostRaceRounds {
		pairs = slices.DeleteFunc(pairs, func(p callPair) bool {
			return r.known[p.kind] || p.isSettled() || p.kind.shared && p.find(touchesReceiver) == nil || r.spent > 2*raceTime && p.isSlow()
		})
		if len(pairs) == 0 {
			break
		}
		found, err := r.findRaces(ctx, pairs)
		if len(found) == 0 || err != nil {
			return err
		}
		if ok, err := r.build(ctx, change.Old, samples); !ok {
			return err
		}
		if err := r.judge(ctx, found); err != nil {
			return err
		}
	}
	return nil
}

// touchesReceiver is false if a change can race only on package variables, which calls with a receiver each show as well.
func touchesReceiver(t *target) bool {
	fn := t.Func.Versions[change.New]
	return t.State.WritesFields || t.State.Unlocks || mayRace(t) && t.Concurrent && fn.Decl.Recv != nil
}

// findRaces returns the first race of the new code in each kind of pair.
func (r *racing) findRaces(ctx context.Context, pairs []callPair) (found []foundRace, err error) {
	in, err := r.open(ctx, change.New, pairs)
	if in == nil {
		return nil, err
	}
	defer in.close()
	began := time.Now()
	for i, p := range pairs {
		if spent := time.Since(began); !in.serves() || spent > raceTime && (i >= leastRacePairs || spent > longestCheck) {
			break
		}
		if r.known[p.kind] || time.Since(began) > raceTime && p.isSlow() {
			continue
		}
		all, err := r.playForRaces(in, p)
		if err != nil {
			return nil, err
		}
		for _, got := range all {
			switch overlap := overlapOf(got[change.New]); {
			case overlap == nil || r.known[p.kind]:
			case len(overlap.Races) > 0:
				found, r.known[p.kind] = append(found, foundRace{p, overlap.Races[0]}), true
			case overlap.Unread:
				p.find(mayRace).doubt("the race detector reported a race, and whet could not read the report")
			}
		}
	}
	r.spent += time.Since(began)
	r.trace("%d pairs for races in %v, of which %d race", len(pairs), time.Since(began), len(found))
	return found, ctx.Err()
}

// playForRaces stops the first call at some sites too, since a lock or a pool that both calls use
// orders what comes before it in one and after it in the other.
func (r *racing) playForRaces(in *session, p callPair) ([]traces, error) {
	p.Steps = p.Steps[:p.first()+2]
	serial, err := r.playPair(in, p, serialOrders...)
	if err != nil {
		return nil, err
	}
	stops := stopsIn(serial[0], mostRaceStops)
	stopped, err := r.playPair(in, p, stops...)
	return slices.Concat(serial, stopped), err
}

// judge reports the races that the old code does not have.
func (r *racing) judge(ctx context.Context, found []foundRace) error {
	var pairs []callPair
	for _, f := range found {
		pairs = append(pairs, f.callPair)
	}
	in, err := r.open(ctx, change.Old, pairs)
	if in == nil {
		return err
	}
	defer in.close()
	var before []wire.Race
	// A race on a shared receiver says nothing of calls that have one each, so those come first.
	for _, f := range slices.Concat(withReceivers(found, false), withReceivers(found, true)) {
		explained, err := r.playOld(in, f.callPair, &before)
		if err != nil {
			return err
		}
		if explained != nil && !slices.ContainsFunc(before, func(old wire.Race) bool { return sameFunctions(old, f.Race) }) {
			r.reportRace(f, explained)
		}
	}
	return nil
}

func withReceivers(found []foundRace, shared bool) []foundRace {
	return slices.DeleteFunc(slices.Clone(found), func(f foundRace) bool { return f.kind.shared != shared })
}

func sameFunctions(a, b wire.Race) bool {
	one, other := a.Uses[0].Function, a.Uses[1].Function
	return one == b.Uses[0].Function && other == b.Uses[1].Function || one == b.Uses[1].Function && other == b.Uses[0].Function
}

// playOld returns an explanation of a pair if the old code has no race in it, and nil otherwise. A
// second call that races with itself was never meant for two goroutines. It adds to the races that were seen.
func (r *racing) playOld(in *session, p callPair, seen *[]wire.Race) (*wire.Trace, error) {
	p.Steps = p.Steps[:p.first()+2]
	pairs := slices.Repeat([]callPair{p}, replays)
	if p.kind.first != p.kind.second {
		other := p.sample
		other.step = slices.IndexFunc(other.script.Steps, func(step wire.Step) bool { return step.Op == p.kind.second })
		for _, m := range []sample{p.sample, other} {
			pairs = append(pairs, r.pairOf(m, m.step, asSampled, pairKind{m.op(), m.op(), p.kind.shared}))
		}
	}
	for i, each := range pairs {
		all, err := r.playForRaces(in, each)
		if err != nil {
			return nil, err
		}
		races := false
		for _, got := range all {
			overlap := overlapOf(got[change.Old])
			if overlap == nil {
				races = races || i < replays
				continue
			}
			*seen = slices.Concat(*seen, overlap.Earlier, overlap.Races)
			races = races || len(overlap.Races) > 0 || overlap.Unread
		}
		if races {
			return nil, nil
		}
	}
	all, err := r.playPair(in, p, schedule{explain: true})
	if err != nil || overlapOf(all[0][change.Old]) == nil {
		return nil, err
	}
	return all[0][change.Old], nil
}

func (r *racing) reportRace(f foundRace, explained *wire.Trace) {
	blamed := cmp.Or(f.find(func(t *target) bool { return t.holds(f.Uses[0]) || t.holds(f.Uses[1]) }), f.find(mayRace))
	what := fmt.Sprintf("%s and %s, with nothing to order the two", describeAccess(f.Uses[0]), describeAccess(f.Uses[1]))
	calls := r.opName(f.kind.first) + " and " + r.opName(f.kind.second)
	if f.kind.first == f.kind.second {
		calls = r.opName(f.kind.first)
	}
	if !r.isShared(f.callPair) && (!f.Started || f.find(func(t *target) bool { return t.State.Starts }) == nil) {
		if len(blamed.doubts) == 0 {
			blamed.doubt(fmt.Sprintf("it now has a data race if two goroutines call %s, and whet cannot tell whether any do: %s", calls, what))
		}
		return
	}
	if blamed.difference != nil {
		return
	}
	said := fmt.Sprintf("if two goroutines call %s, the new code has a data race that the old does not: %s", calls, what)
	script := wire.Script{Steps: f.Steps[:f.first()+2]}
	r.reportState(blamed, script, traces{explained}, spot{len(script.Steps) - 1, dataRace}, said)
	r.checks = append(r.checks, result.NewCheck(result.CheckRace, result.Failed, "%s", said))
}

// holds reports whether an access is in the new version of the function.
func (t *target) holds(a wire.Access) bool {
	fn := t.Func.Versions[change.New]
	return fn != nil && filepath.Base(a.File) == filepath.Base(fn.File.Path) && fn.File.Covers(fn.Decl, a.Line)
}

func describeAccess(a wire.Access) string {
	verb := "reads"
	if a.Writes {
		verb = "writes"
	}
	return fmt.Sprintf("one %s at %s:%d", verb, filepath.Base(a.File), a.Line)
}

var declaration = regexp.MustCompile(`^\w+ := `)

// inTwoGoroutines turns the statements of a race into those of its test. They end in the first call,
// the values of the second, and the second.
func inTwoGoroutines(list []statement) []statement {
	second := len(list) - 1
	first := second - 1
	for first > 0 && declaration.MatchString(list[first].source) {
		first--
	}
	source := fmt.Sprintf("done := make(chan bool)\ngo func() {\ndefer close(done)\n%s\n}()\n%s\n<-done", list[first].source, list[second].source)
	return slices.Concat(list[:first], list[first+1:second], []statement{{source: source}})
}
