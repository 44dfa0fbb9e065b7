package calls

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file runs a host's tests and workloads on both versions, and compares their real calls.

// recordTime bounds a recording of a package's tests. The calls that were made by then are compared.
const recordTime = 15 * time.Second

// realCalls is what a host's tests and workloads did.
type realCalls struct {
	pairs    []*pair
	suspects []*pair
	// took is the time that each test, subtest and benchmark spent outside its subtests.
	took map[string]time.Duration
}

// pair is one call as each version made it.
type pair struct {
	calls [2]*wire.RealCall
	// inOrder is set if the test had made the same outermost calls up to this one. Any difference in
	// the state of its arguments is then the versions' own doing.
	inOrder bool
	// differing is the aspect in which they part, if they were given the same.
	differing string
}

func (p *pair) id() wire.CallID { return p.calls[change.Old].ID }

func (p *pair) reached() []int {
	return slices.Concat(p.calls[change.Old].Reached, p.calls[change.New].Reached)
}

// record runs the versions one after the other, since tests may use a port or a file of their own.
func (h *host) record(ctx context.Context) error {
	h.real.took = map[string]time.Duration{}
	if h.runsTests {
		err := h.recordBoth(nil, func(side int, env []string) error {
			limited, cancel := context.WithTimeout(ctx, recordTime)
			defer cancel()
			if err := h.RunTests(limited, side, h.pkg, h.binaries[side], env); limited.Err() == nil || ctx.Err() != nil {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, w := range h.workloads {
		if err := h.recordBoth(w, func(side int, env []string) error { return h.runWorkload(ctx, side, w, env) }); err != nil {
			return err
		}
	}
	return nil
}

// runWorkload runs a workload for long enough to reach its hot lines. A service gets the requests
// by which its responses are compared. Other checks tell of a workload that fails.
func (h *host) runWorkload(ctx context.Context, side int, w *run.Workload, env []string) (err error) {
	job := workload.Job{Variant: h.variants[side], Env: env, Ops: briefOps(w)}
	if w.Kind == "" {
		_, err = h.suite(side).Run(ctx, w, job)
	} else {
		// The harness writes its records out every few hundredths of a second.
		job.Then = func() { time.Sleep(200 * time.Millisecond) }
		h.launches++
		_, err = h.suite(side).Behaviour(ctx, w, job)
	}
	if _, failed := errors.AsType[*workload.Failure](err); failed {
		return nil
	}
	return err
}

func briefOps(w *run.Workload) int {
	const most = 64
	return min(workload.OpsFor(w, 2*time.Millisecond), most)
}

// recordOnce returns the records of one process, which may have crashed or been cut short.
func (h *host) recordOnce(s wire.Setup, run func(env []string) error) (records []*wire.RealCall, err error) {
	file, err := os.CreateTemp(h.dir, "records")
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	s.Records = file.Name()
	env, err := environment(h.dir, s)
	if err == nil {
		err = run(env)
	}
	for decoder := gob.NewDecoder(bufio.NewReader(file)); err == nil; {
		record := new(wire.RealCall)
		if decoder.Decode(record) != nil {
			break
		}
		records = append(records, record)
	}
	return records, err
}

// recordBoth compares the real calls of a workload, or with nil those of the tests.
func (h *host) recordBoth(w *run.Workload, run func(side int, env []string) error) error {
	var byTest [2]map[string][]*wire.RealCall
	var tests []string
	for side := range byTest {
		records, err := h.recordOrReuse(side, w, func(env []string) error { return run(side, env) })
		if err != nil {
			return err
		}
		byTest[side] = map[string][]*wire.RealCall{}
		for _, r := range records {
			if r.ID.Op == wire.Period {
				h.notePeriod(side, w, r)
				continue
			}
			// A call that starts a service runs all of its requests, and its results show nothing of those.
			if r.Lasting && h.isService() {
				h.serving[r.ID.Op] = true
			}
			if r.Lasting || h.serving[r.ID.Op] {
				continue
			}
			if side == change.Old && byTest[side][r.ID.Test] == nil {
				tests = append(tests, r.ID.Test)
			}
			byTest[side][r.ID.Test] = append(byTest[side][r.ID.Test], r)
		}
	}
	for _, test := range tests {
		h.compareTest(byTest[change.Old][test], byTest[change.New][test])
	}
	return nil
}

func (h *host) notePeriod(side int, w *run.Workload, period *wire.RealCall) {
	if side == change.Old {
		h.real.took[period.ID.Test] += period.Took
	}
	for _, site := range period.Reached {
		state := &h.sites[site]
		state.byTests, state.byWorkload = state.byTests || w == nil, state.byWorkload || w != nil
		state.byProgram = state.byProgram || h.program != nil
	}
	for _, t := range h.targetsAt(period.Reached) {
		if w != nil && !slices.Contains(t.workloads, w) {
			t.workloads = append(t.workloads, w)
		}
	}
}

// pairUp finds the calls of one test that the versions were given alike.
//
// As long as a test makes the same outermost calls, any difference in private state is the
// versions' own doing, so those calls are paired by their order. The rest are paired only if the
// private state of their arguments is the same too.
func pairUp(before, after []*wire.RealCall) (pairs []*pair, unpaired []*wire.RealCall) {
	type input struct {
		op           int
		outermost    bool
		given, state uint64
	}
	inner := func(r *wire.RealCall) bool { return !r.Outermost() }
	olds, news := slices.DeleteFunc(slices.Clone(before), inner), slices.DeleteFunc(slices.Clone(after), inner)
	paired := map[*wire.RealCall]bool{}
	for i := range min(len(olds), len(news)) {
		if olds[i].ID != news[i].ID || olds[i].Given != news[i].Given {
			break
		}
		pairs, paired[olds[i]], paired[news[i]] = append(pairs, &pair{calls: [2]*wire.RealCall{olds[i], news[i]}, inOrder: true}), true, true
	}
	waiting := map[input][]*wire.RealCall{}
	inputOf := func(r *wire.RealCall) input { return input{r.ID.Op, r.Outermost(), r.Given, r.GivenState} }
	for _, r := range after {
		if !paired[r] && r.Seen {
			waiting[inputOf(r)] = append(waiting[inputOf(r)], r)
		}
	}
	for _, r := range before {
		if queue := waiting[inputOf(r)]; !paired[r] && r.Seen && len(queue) > 0 {
			waiting[inputOf(r)] = queue[1:]
			pairs, paired[r], paired[queue[0]] = append(pairs, &pair{calls: [2]*wire.RealCall{r, queue[0]}}), true, true
		}
	}
	return pairs, slices.DeleteFunc(slices.Concat(before, after), func(r *wire.RealCall) bool { return paired[r] })
}

func (h *host) compareTest(before, after []*wire.RealCall) {
	pairs, unpaired := pairUp(before, after)
	for _, r := range unpaired {
		h.noteUncompared(r)
		h.pairByPlace(r, after)
	}
	for _, r := range before {
		if r.Seen && !r.Outermost() {
			h.noteGiven(r.ID.Op, r.Classes)
		}
	}
	for i, p := range pairs {
		h.real.pairs = append(h.real.pairs, p)
		old, now := p.calls[change.Old], p.calls[change.New]
		op := h.plan.Ops[old.ID.Op]
		v := contrastCalls(old, now, h.holdsState())
		p.differing = v.name
		// Private state that differs may do so rightly, and shows in later calls if it does not.
		isFollowed := i+1 < len(pairs) && pairs[i+1].calls[change.Old].Outermost()
		switch {
		case v.name != "" && op.Public:
			h.real.suspects = append(h.real.suspects, p)
		case v.name != "" && !old.Outermost() && h.ownTarget(old.ID.Op) != nil:
			h.ownTarget(old.ID.Op).absorbed[kindOf(v.name)]++
		case v.name == "" && v.compared && (!v.stateDiffers || op.Public && old.Outermost() && isFollowed):
			h.creditRealCall(p)
			continue
		}
		h.noteUncompared(old)
		h.noteUncompared(now)
	}
}

// pairByPlace keeps an old call that was given something else than the new, such as the time. It
// cannot be compared, but may serve as a seed.
func (h *host) pairByPlace(old *wire.RealCall, after []*wire.RealCall) {
	if len(old.Reached) == 0 {
		return
	}
	if i := slices.IndexFunc(after, func(r *wire.RealCall) bool { return r.ID == old.ID }); i >= 0 && after[i] != old {
		h.real.pairs = append(h.real.pairs, &pair{calls: [2]*wire.RealCall{old, after[i]}})
	}
}

func (h *host) creditRealCall(p *pair) {
	targets := h.credit(p.reached())
	if len(targets) > 0 {
		h.realCalls++
	}
	for _, t := range targets {
		t.realCalls++
		t.through[p.id().Op]++
	}
}

// noteUncompared marks the sites of a call that did something to the outside, which was not seen
// to agree. That the whole program then gave the same output says too little about them.
func (h *host) noteUncompared(r *wire.RealCall) {
	if slices.ContainsFunc(r.Aspects, func(a wire.Aspect) bool { return a.Name == wire.Changes || a.Name == wire.Output && h.isService() }) {
		for _, site := range r.Reached {
			h.sites[site].uncompared = true
		}
	}
}

func (h *host) isService() bool { return h.program != nil && h.program.Kind == run.Service }

// confirmRealCalls looks again at the real calls that differed and that no script has explained.
// A program is not run again for this, since its runs are counted.
func (h *host) confirmRealCalls(ctx context.Context) error {
	const mostTried = 3
	tried := map[int]bool{}
	for _, p := range h.real.suspects {
		if h.program != nil || len(tried) == mostTried || h.differs() {
			break
		}
		if tried[p.id().Op] || len(h.targetsAt(p.reached())) == 0 && h.realCalls > 0 && p.differing != wire.Results {
			continue
		}
		tried[p.id().Op] = true
		if err := h.confirmRealCall(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// confirmRealCall runs a call's test alone. It differs if the old code does one thing every time,
// before and after the new code has done another every time. The old code has to be steady for
// longer, since a map of two keys is walked in its rarer order one time in eight.
func (h *host) confirmRealCall(ctx context.Context, p *pair) error {
	const newRuns, leastOldRuns, mostOldRuns, longest = 4, 6, 40, 3 * time.Second
	var runs [2][]*wire.RealCall
	for start := time.Now(); len(runs[change.Old]) < mostOldRuns; {
		side := change.Old
		if len(runs[change.New]) < min(len(runs[change.Old]), newRuns) {
			side = change.New
		} else if len(runs[change.Old]) >= leastOldRuns && time.Since(start) > longest {
			break
		}
		again, err := h.repeatCall(ctx, side, p.calls[side])
		if again == nil || err != nil {
			return err
		}
		runs[side] = append(runs[side], again)
		if differs := contrastCalls(runs[change.Old][0], again, h.holdsState()).name != ""; differs != (side == change.New) {
			return nil
		}
	}
	old, now := runs[change.Old][0], runs[change.New][0]
	v := contrastCalls(old, now, h.holdsState())
	d := &difference{
		host: h, spot: v.spot, op: p.id().Op, counts: true, test: p.id().Test,
		traces: [2]*wire.Trace{{Aspects: old.Aspects}, {Aspects: now.Aspects}},
	}
	h.report(d, p.reached())
	return nil
}

// repeatCall returns a call as its test makes it when it runs alone, or nil if it is then given something else.
func (h *host) repeatCall(ctx context.Context, side int, call *wire.RealCall) (*wire.RealCall, error) {
	s := h.setup()
	s.Explain, s.Explained = true, call.ID.Test
	records, err := h.recordOnce(s, func(env []string) error {
		_, err := proc.Run(ctx, h.testCommand(side, []string{call.ID.Test}, env))
		return err
	})
	i := slices.IndexFunc(records, func(r *wire.RealCall) bool { return r.ID == call.ID && r.Seen && r.Given == call.Given })
	if i < 0 {
		return nil, err
	}
	return records[i], err
}

// testCommand runs only some tests and benchmarks of a test binary.
func (h *host) testCommand(side int, names, env []string) proc.Cmd {
	tests, benchmarks := []string{"^$"}, []string{}
	ops := 0
	for _, name := range names {
		if strings.HasPrefix(name, "Benchmark") {
			benchmarks = append(benchmarks, workload.Only(name).String())
		} else if name != "" {
			tests = append(tests, workload.Only(name).String())
		}
	}
	for _, w := range h.workloads {
		if slices.Contains(names, w.Name) && (ops == 0 || briefOps(w) < ops) {
			ops = briefOps(w)
		}
	}
	args := []string{"-test.parallel=1", "-test.run=" + strings.Join(tests, "|")}
	if len(benchmarks) > 0 {
		args = append(args, "-test.bench="+strings.Join(benchmarks, "|"), fmt.Sprintf("-test.benchtime=%dx", max(ops, 1)))
	}
	if len(h.workloads) > 0 {
		args = append(args, h.Suite.Args...)
	}
	return h.Suite.Command(h.pkg, h.binaries[side], args, env)
}
