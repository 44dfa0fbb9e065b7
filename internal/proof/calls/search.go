package calls

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/generate"
	"whet.example/whet/internal/proof/inside/wire"
	"whet.example/whet/internal/toolchain/gotool"
)

// A call of the old code is dropped if it passes the quick limits. One of the new code counts as a
// hang only if it passes the ample ones too.
var (
	quickLimits = wire.Options{Comparisons: 3_000_000, Time: 200 * time.Millisecond}
	ampleLimits = wire.Options{Comparisons: 1_000_000_000, Time: 3 * time.Second}
)

// search plays generated scripts on one host.
type search struct {
	*host
	seeds     []*pair
	catalog   *wire.Catalog
	generator *generate.Generator
	session   *session
	options   wire.Options

	played, unevenlyLazy int
	// spent is the CPU time of the old version's scripts, and the time of its restarts.
	spent time.Duration
	// restartTime is what each restart is taken to cost.
	restartTime time.Duration
	atStart     []int // the sites that run as either version starts
	// confirming is the time on the clock that went into the differences that held.
	confirming time.Duration
	// history has the scripts that ran changed code since the session started.
	history []wire.Script
	// stepsInVain counts the steps of whole histories that were played again and showed no difference.
	stepsInVain int
	// disturbed is set once the processes' package variables may be in different states.
	disturbed bool
	// What results were seen to have in the old code.
	slices, spare bool
	// dismissed counts the differences that did not hold, by where they showed.
	dismissed map[symptom]*dismissals
	// agreed has some public scripts on which the versions agree, by changed function.
	agreed map[*target][]wire.Script
}

// search is one of so many. The last does not leave what is still wanted to a later one.
func (h *host) search(ctx context.Context, hosts int, isLast bool) error {
	chooser := h.chooseSeeds()
	s := &search{host: h, seeds: chooser.chosen, options: quickLimits, dismissed: map[symptom]*dismissals{}, agreed: map[*target][]wire.Script{}}
	s.options.Lazy = !h.changesStart()
	s.restartTime = 2*startTime + min(chooser.spent, seedTime/2)
	defer s.closeSession()
	if err := s.restart(ctx); err != nil || s.session == nil {
		return err
	}
	s.catalog = s.session.processes[change.Old].catalog
	s.atStart = slices.Concat(s.catalog.AtStart, s.session.processes[change.New].catalog.AtStart)
	if why := h.needsWall(); why != "" && !s.catalog.Walled {
		for _, t := range h.targets {
			t.whyNot = why + ", and this system has no sandbox in which to call that on made-up inputs"
		}
		return nil
	}
	maps.DeleteFunc(s.catalog.Ops, func(op, _ int) bool { return h.serving[op] })
	s.generator = generate.New(h.plan, s.catalog, 1)
	for _, script := range chooser.scripts(s.catalog) {
		s.generator.AddSeed(script)
	}
	for _, t := range h.targets {
		if t.difference != nil {
			s.generator.Settle(t.number)
		}
		for _, l := range t.leads {
			s.follow(l)
		}
	}
	// A real call may take longer than a generated one should.
	for _, p := range s.seeds {
		s.options.Time = max(s.options.Time, min(4*p.calls[change.Old].Took, ampleLimits.Time))
		s.options.Comparisons = max(s.options.Comparisons, min(int(p.calls[change.Old].Took), ampleLimits.Comparisons/20))
	}
	if err := s.run(ctx, hosts, isLast); err != nil {
		return err
	}
	return s.checkState(ctx)
}

// changesStart reports whether changed code runs as the packages are initialized. Any call may then show a difference.
func (h *host) changesStart() bool {
	return slices.ContainsFunc(h.targets, func(t *target) bool { return t.Func.Name == "init" })
}

func (s *search) closeSession() {
	if s.session != nil {
		s.session.close()
		s.session = nil
	}
}

// restart replaces the session. It leaves none if the versions cannot serve.
func (s *search) restart(ctx context.Context) (err error) {
	s.closeSession()
	s.history, s.disturbed = nil, false
	// The guard's clock must not be behind the real one when it takes over.
	s.clock = time.Now().Add(2 * time.Minute).Truncate(time.Minute)
	if s.program != nil && s.launches+len(bothSides) > MostLaunches {
		s.seeds = nil
	}
	if s.session, err = s.start(ctx, launch{sides: bothSides, seeds: s.seeds, steered: true}); err != nil || s.session.serves() {
		return err
	}
	// Copying a value that another goroutine writes can crash a process.
	if len(s.seeds) > 0 {
		s.seeds = nil
		return s.restart(ctx)
	}
	s.explainStart()
	s.closeSession()
	return nil
}

// explainStart says why a process that had only to start did not.
func (s *search) explainStart() {
	old, now := s.session.processes[change.Old], s.session.processes[change.New]
	if old.catalog == nil {
		for _, t := range s.targets {
			t.whyNot = "the old code does not start behind the guard: " + gotool.FirstComplaint(old.result.Output)
		}
		return
	}
	for _, t := range s.targets {
		t.whyNot = "the new code does not start"
	}
	what := "the new code crashes as its packages are initialized: " + gotool.FirstComplaint(now.result.Output)
	s.checks = append(s.checks, result.Check{Name: result.CheckOldNew, Status: result.Failed, Detail: what})
}

func (s *search) run(ctx context.Context, hosts int, isLast bool) error {
	e := s.newEffort(hosts, isLast)
	s.generator.Want(s.wanted())
	for batch := s.fill(nil); len(batch) > 0 && s.session != nil && s.goesOn(e); {
		if err := s.session.send(s.options, batch...); err != nil {
			return err
		}
		// The next batch is made while this one is played.
		next := s.fill(nil)
		var suspects []suspect
		for i, script := range batch {
			got := s.session.receive()
			if found, isSuspect := s.consider(script, got); isSuspect {
				suspects = append(suspects, found)
			}
			if !s.session.serves() {
				next = append(batch[i+1:], next...)
				break
			}
		}
		for _, each := range suspects {
			if err := s.investigate(ctx, each); err != nil {
				return err
			}
		}
		if s.session != nil && (!s.session.serves() || s.disturbed) {
			if err := s.restart(ctx); err != nil {
				return err
			}
			s.spent += s.restartTime
		}
		if batch = next; ctx.Err() != nil {
			return ctx.Err()
		}
		const enoughResults = 200
		s.options.Exact = s.slices && !s.spare && s.played > enoughResults && slices.ContainsFunc(s.targets, func(t *target) bool { return t.Clips })
	}
	s.trace("%d scripts in %v (%v of CPU), with %d seeds; %d sites wanted", s.played, time.Since(e.began), s.spent, len(s.catalog.Calls), len(s.wanted()))
	return ctx.Err()
}

func (s *search) fill(batch []wire.Script) []wire.Script {
	for len(batch) < batchSize {
		script := s.generator.Next()
		if len(script.Steps) == 0 {
			break
		}
		batch = append(batch, script)
	}
	return batch
}

// suspect is a script on which the traces differed once.
type suspect struct {
	contrast
	script wire.Script
	traces traces
	before int // the length of the history when it was played
}

// consider learns from the traces of a script, and reports whether they differ.
func (s *search) consider(script wire.Script, got traces) (suspect, bool) {
	s.played++
	s.generator.Observe(script, got[change.Old], got[change.New])
	c := contrastTraces(got[change.Old], got[change.New], s.holdsState())
	// One version can come to changed code without the other, as through a method that it alone has.
	if old, now := got[change.Old], got[change.New]; old != nil && now != nil && old.Unobserved != now.Unobserved && !old.TooLong && !now.TooLong {
		if s.unevenlyLazy++; s.unevenlyLazy > s.played/100 {
			s.options.Lazy = false
		}
		c = contrast{}
	}
	found := suspect{contrast: c, script: script, traces: got, before: len(s.history)}
	reached := got.reached()
	const longestHistory = 5000
	if len(reached) > 0 && len(s.history) < longestHistory {
		s.history = append(s.history, script)
	}
	if old := got[change.Old]; old != nil {
		s.spent += old.CPU
		s.slices, s.spare = s.slices || old.Slices, s.spare || old.Spare
		for _, t := range s.targetsAt(reached) {
			if len(old.Unsupported) > 0 {
				t.whyNot = "it needs what the guard cannot stand in for: " + old.Unsupported[0]
			}
		}
	}
	if c.name == "" && c.asksLess {
		for _, t := range s.targetsAt(reached) {
			t.note("the new code does not always put the same questions to its callbacks, which whet takes to have no effects")
		}
	}
	if c.name == "" && (c.compared || c.doubt != "") {
		s.agree(script, got, c)
	}
	return found, c.name != "" || c.replaced != nil && s.generator.Public(script)
}

// reached lists the sites that ran in either version, with repeats.
func (t traces) reached() (sites []int) {
	for _, trace := range t {
		if trace != nil {
			sites = append(sites, slices.Concat(trace.Reached...)...)
		}
	}
	return sites
}

// counts reports whether a difference in a script would count against the change.
func (s *search) counts(script wire.Script) bool {
	if s.generator.Public(script) {
		return true
	}
	// A rewrite of whet's own has to hold in any state.
	return s.holdsState() && !slices.ContainsFunc(script.Steps, func(step wire.Step) bool { return step.Op >= 0 && !s.plan.Ops[step.Op].Public })
}

// agree credits the steps of a script that were compared.
func (s *search) agree(script wire.Script, got traces, c contrast) {
	isPublic := s.generator.Public(script)
	if c.doubt != "" && isPublic {
		for _, t := range s.targetsAt(got.reached()) {
			t.doubt(c.doubt)
		}
	}
	// What a private function leaves in private fields is all that its callers get from it.
	if c.stateDiffers && !isPublic {
		return
	}
	if isPublic {
		for op, classes := range got[change.Old].Given {
			s.noteGiven(op, classes)
		}
		s.noteAbsorbed(got)
		s.noteSigns(got)
	}
	var credited []*target
	// What ran at start-up is compared through the calls that come after it.
	if c.compared {
		for _, t := range s.credit(s.atStart) {
			t.through[script.Steps[0].Op]++
			credited = append(credited, t)
		}
	}
	for step, compared := range c.steps {
		if !compared {
			continue
		}
		for _, t := range s.credit(slices.Concat(got[change.Old].Reached[step], got[change.New].Reached[step])) {
			if t.through[script.Steps[step].Op]++; !slices.Contains(credited, t) {
				credited = append(credited, t)
			}
		}
	}
	for _, t := range credited {
		t.scripts++
		const mostKept = 400
		if isPublic && len(s.agreed[t]) < mostKept {
			s.agreed[t] = append(s.agreed[t], script)
		}
		if got[change.New].Spare && s.slices && !s.spare {
			t.note("a result now has spare capacity, so two appends to it would share memory")
		}
	}
}

// trace prints what a search does, for those who work on whet.
func (s *search) trace(format string, args ...any) {
	if tracing {
		s.Progress.Note("%s: %s", s.pkg.Path(), strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

var tracing = os.Getenv("WHET_TRACE_PROOF") != ""
