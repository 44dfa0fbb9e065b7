package diagnose

import (
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/rules/deadlock"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/unclosed"
	"whet.example/whet/internal/toolchain/source"
)

// hangState is what the searches for deadlocks, unreleased resources and spins share.
type hangState struct {
	analysis  *unclosed.Analysis
	snapshots map[int][]*blocked.Snapshot // by workload
	ran       []stack.Frame               // the user's lines that have a cost
	spinning  []func(stack.Frame) bool    // whether a line is one of a spin that has its finding
	first     []string                    // the ids of the findings that come before all others
}

func (d *diagnoser) resources() *unclosed.Analysis {
	if d.analysis == nil {
		d.analysis = unclosed.New(paths.In(d.program))
	}
	return d.analysis
}

// snapshotsOf returns the goroutines of each process of a workload. Those that a benchmark leaves behind are only counted.
func (d *diagnoser) snapshotsOf(index int) []*blocked.Snapshot {
	if d.snapshots == nil {
		d.snapshots = map[int][]*blocked.Snapshot{}
	}
	if _, done := d.snapshots[index]; !done && d.run.Workloads[index].Kind != "" {
		d.snapshots[index] = blocked.Read(d.program, d.run, &d.run.Workloads[index])
	}
	return d.snapshots[index]
}

// hangs finds the deadlocks and the unreleased resources. It comes last, because each replaces the vaguer findings
// of the same cause, and goes before all others: nothing else matters while a program hangs.
func (d *diagnoser) hangs() {
	var e unclosed.Evidence
	workload := 0
	for i := range d.run.Workloads {
		w := &d.run.Workloads[i]
		if w.Kind == "" {
			continue
		}
		snapshots := d.snapshotsOf(i)
		if timedOut := blocked.TimedOut(d.program, d.run, w); timedOut != nil {
			snapshots = append(slices.Clone(snapshots), timedOut)
		}
		// nameFailures reports what these return.
		_ = d.program.Try("the search for deadlocks", func() { d.deadlocks(i, snapshots) })
		if len(snapshots) > 0 {
			workload = i
		}
		d.gather(&e, i, snapshots)
	}
	if err := d.program.Try("the search for resources that are not closed", func() { d.unclosed(workload, e) }); err != nil {
		d.Piles = nil
	}
	d.Findings = slices.DeleteFunc(d.Findings, d.isTraceOfSpin)
	place := func(f result.Finding) int { return slices.Index(append(slices.Clone(d.first), f.ID), f.ID) }
	slices.SortStableFunc(d.Findings, func(a, b result.Finding) int { return place(a) - place(b) })
}

func (d *diagnoser) deadlocks(index int, snapshots []*blocked.Snapshot) {
	var told []stack.Frame
	for _, s := range snapshots {
		for _, story := range deadlock.Find(d.resources(), s) {
			d.replace(story.Groups, func(result.Finding) bool { return false })
			if slices.Contains(told, story.At) { // another replica has the same
				continue
			}
			told = append(told, story.At)
			cost := evidence.Cost{Workload: index, Kind: evidence.Parked, Site: story.At, Share: float64(story.Count()) / float64(s.Total), Amount: float64(story.Count())}
			f := d.add(&rules.Hit{Rule: deadlock.Rule, Costs: []evidence.Cost{cost}}, d.declared(story.At))
			f.Cost, f.Message, f.Advice, f.Facts, f.Likely, f.Mechanisms = result.OfGoroutines, story.Message, story.Advice, story.Facts, story.Likely, []result.Mechanism{}
			d.first = append(d.first, f.ID)
			d.explainSilence(story.Groups, "the deadlock")
		}
	}
}

// replace removes the findings that only describe some goroutines which wait, and any others that match.
func (d *diagnoser) replace(groups []*blocked.Group, matches func(result.Finding) bool) {
	lines, functions, ids := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, g := range groups {
		for _, f := range g.Own {
			lines[lineOf(f)], functions[d.declared(f)] = true, true
		}
		if len(g.Own) > 0 {
			ids[d.goroutineFindings[lineOf(g.Own[0])]] = true
		}
	}
	d.Findings = slices.DeleteFunc(d.Findings, func(f result.Finding) bool {
		isOnStack := lines[lineOf(stack.Frame{File: f.File, Line: f.Line})]
		isEffect := ids[f.ID] || ((f.Cost == result.OfWaiting || f.Rule == "lock-contention") && functions[stack.Owner(f.Function)]) || (f.Cost == result.OfGoroutines && isOnStack)
		if slices.Contains(d.first, f.ID) || (!isEffect && !matches(f)) {
			return false
		}
		delete(d.Hits, f.ID)
		return true
	})
}

// explainSilence rewords the gaps which take a program that hangs for one that has nothing to do, or whose load is wrong.
func (d *diagnoser) explainSilence(stopped []*blocked.Group, cause string) {
	if !slices.ContainsFunc(stopped, func(g *blocked.Group) bool { return len(g.Own) > 0 }) {
		return
	}
	remedy := "mend " + cause + " first, and then run whet again"
	d.Gaps = slices.Clone(d.Gaps)
	for i := range d.Gaps {
		switch gap := &d.Gaps[i]; {
		case strings.HasPrefix(gap.Why, "has too few samples"):
			gap.Why, gap.Remedy = "has too few samples to rank lines by: goroutines are stuck", remedy
		case strings.HasPrefix(gap.Why, "mostly failed"), strings.HasPrefix(gap.Why, "passed with no CPU in use"):
			gap.Remedy = remedy
		}
	}
}

// IsDeadlocked reports whether two snapshots of a command show for sure that its main goroutine can never go on.
func IsDeadlocked(program *source.Program, earlier, later *stack.Set) (sure bool) {
	_ = program.Try("the search for deadlocks", func() { // after a failure the command is left to run
		stories := deadlock.Find(unclosed.New(paths.In(program)), blocked.Of(program, "", earlier, later))
		sure = slices.ContainsFunc(stories, func(s *deadlock.Story) bool { return !s.Likely && s.StopsMain() })
	})
	return sure
}

// holderOf says which goroutine holds the lock that others wait for on a line, or returns "".
func (d *diagnoser) holderOf(index int, at stack.Frame) (holder string) {
	for _, s := range d.snapshotsOf(index) {
		if holder == "" {
			_ = d.program.Try("the search for a lock's holder", func() { holder = deadlock.Holder(d.resources(), s, at) }) // nameFailures reports it
		}
	}
	return holder
}
