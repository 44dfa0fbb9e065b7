// Package gate decides whether findings should fail a build.
//
// Findings come from samples, so two runs of the same code differ. A gate must not fail on that
// difference, and must not pass because a capture went wrong.
package gate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// Evidence is a diagnosis, and what else a gate must know of it.
type Evidence struct {
	*result.Diagnosis
	Run   *run.Run             // nil for files
	Fixes *result.Optimization // nil if none was tried
}

func workloadName(pkg, name string) string { return strings.TrimSpace(pkg + " " + name) }

// heaviest names the workload that a finding's share is of.
func heaviest(f *result.Finding) string {
	if len(f.Benchmarks) == 0 {
		return ""
	}
	return workloadName(f.Benchmarks[0].Package, f.Benchmarks[0].Name)
}

func (e *Evidence) workloads() (names []string) {
	if e.Run != nil {
		for _, w := range e.Run.Workloads {
			names = append(names, workloadName(w.Package, w.Name))
		}
	}
	for _, f := range e.Findings {
		names = append(names, heaviest(&f))
	}
	return sortedSet(names)
}

// seconds is a finding's part of one operation, or 0 if that is not known.
func (e *Evidence) seconds(f *result.Finding) float64 {
	if f.FromTrace || (f.Cost != result.OfCPU && f.Cost != result.OfWaiting) {
		return 0
	}
	switch u := e.Program; {
	case u != nil && (f.Per == "request" || u.DriverRuns > 0):
		return f.Share * u.CPUPerRequest
	case u != nil && f.Per == "run":
		return f.Share * (u.User + u.System)
	}
	for _, b := range e.Benchmarks {
		if workloadName(b.Package, b.Name) == heaviest(f) {
			return f.Share * b.Metrics[result.Time]
		}
	}
	return 0
}

// mended reports whether this very command wrote a finding's fix.
func (e *Evidence) mended(f *result.Finding) bool {
	return e.Fixes != nil && slices.Contains(e.Fixes.Written, f.File) &&
		slices.ContainsFunc(e.Fixes.Fixes, func(fix result.Fix) bool { return fix.ID == f.ID && fix.Verdict == result.Accepted })
}

// Compare sets each finding's standing, and says what else the baseline has to do with the evidence.
func (b *Baseline) Compare(e *Evidence) *result.Baseline {
	for i := range e.Findings {
		e.Findings[i].Standing = b.standing(e, &e.Findings[i])
	}
	return &result.Baseline{Gone: b.gone(e), Gaps: slices.DeleteFunc(append([]result.Gap{}, e.Gaps...), func(g result.Gap) bool { return !b.acceptsGap(g) })}
}

func (b *Baseline) acceptsGap(g result.Gap) bool {
	is, name := weigh(g)
	return b != nil && is != broken && slices.Contains(b.Gaps, name)
}

func (b *Baseline) standing(e *Evidence, f *result.Finding) result.Standing {
	accepted := b.entry(f)
	switch {
	case accepted != nil && (hasGrown(*accepted, f, e.seconds(f)) || b.hasNewLines(*accepted, f)):
		return result.Grown
	case accepted != nil:
		return result.Known
	case len(f.Benchmarks) > 0 && f.Benchmarks[0].Package != "" && !slices.Contains(b.Workloads, heaviest(f)):
		return result.New // the baseline had no chance to miss it
	case b.couldHaveMissed(f):
		return result.Borderline
	}
	return result.New
}

// sure is how many standard errors of a share are not put down to chance.
const sure = 3

// hasGrown asks for both a larger share, which a fix elsewhere gives too, and more time, which a slower machine gives too.
func hasGrown(accepted result.Accepts, f *result.Finding, seconds float64) bool {
	const times, points = 3, 0.1
	return accepted.Workload == heaviest(f) && accepted.Seconds > 0 && seconds >= times*accepted.Seconds &&
		f.Share-sure*f.Noise >= max(times*accepted.Share, accepted.Share+points)
}

// hasNewLines reports whether a function has the same fault in more places than before. With no more
// lines than before, one that is unknown has probably only been edited.
func (b *Baseline) hasNewLines(accepted result.Accepts, f *result.Finding) bool {
	known := strings.Fields(accepted.Lines)
	if accepted.Fingerprint != f.Identity() || len(known) == 0 || len(f.Lines) <= len(known) || f.Share == 0 {
		return false
	}
	added := *f
	added.Share = 0
	for _, line := range f.Lines {
		if line.Source != "" && !slices.Contains(known, lineHash(line)) {
			added.Share += line.Share
		}
	}
	part := added.Share / f.Share
	added.Samples, added.Noise = int(part*float64(f.Samples)), f.Noise*math.Sqrt(part)
	return added.Share > 0 && !b.couldHaveMissed(&added)
}

// couldHaveMissed reports whether another run of the same code may well have put a finding below the share from which it is reported.
func (b *Baseline) couldHaveMissed(f *result.Finding) bool {
	// A share of plain or more is too large to have been missed. floor is the least share that is reported.
	const fewestSamples, plain = 3, 0.25
	floor := 0.01
	switch f.Rule {
	case rules.SerialWork.Name:
		return f.Share < 1.5*0.25
	case rules.SchedulerLatency.Name:
		return true // it comes and goes with whatever else keeps the machine busy
	case rules.GCPressure.Name:
		return f.Share < 1.5*0.1
	case rules.HotSpot.Name:
		floor = 0.02
	}
	if f.Cost == result.OfGoroutines || f.Cost == result.OfMemory || f.Cost == result.OfResident {
		return f.Likely // a leak is told by its growth, whatever its share
	}
	// Shares also vary between runs and machines beyond what sampling explains, so a small one is always in doubt.
	least := 3 * floor
	// Below a rule's own floor, the cost would have been in the baseline all the same, as a part of its function.
	if own := rules.LeastShare(f.Rule); own > floor && slices.ContainsFunc(b.Findings, func(a result.Accepts) bool { return sameFunction(a, f) }) {
		floor, least = own, own+2*floor
	}
	oneSample := f.Noise / math.Sqrt(float64(max(f.Samples, 1)))
	return f.Share < plain && (f.Share < least || f.Share-sure*f.Noise < max(floor, fewestSamples*oneSample))
}

// Judge marks the findings that fail. If b is not nil, it has been compared with the evidence.
func (p Policy) Judge(e *Evidence, b *Baseline) *result.Judgement {
	j := &result.Judgement{FailOn: p.written, Failures: []string{}, Missing: []result.Gap{}}
	for i := range e.Findings {
		f := &e.Findings[i]
		// Scheduler latency is always borderline, so a gate that names it could otherwise never fail.
		doubtful := f.Standing == result.Borderline && (f.Rule != rules.SchedulerLatency.Name || !p.has(f.Rule))
		f.Fails = p.matches(f) && f.Standing != result.Known && !doubtful && !e.mended(f)
		if f.Fails {
			j.Failures = append(j.Failures, describe(f))
		}
	}
	for _, g := range e.Gaps {
		if is, _ := weigh(g); !b.acceptsGap(g) && (is == broken || is == habit || (is == brief && p.needsWaits()) || (is == unconfirmed && p.needsSource()) || p.has(anyGap)) {
			j.Missing = append(j.Missing, g)
		}
	}
	j.Missing = append(j.Missing, e.blindSpots(p)...)
	for _, g := range j.Missing {
		j.Failures = append(j.Failures, "evidence is missing: "+g.What+" "+g.Why)
	}
	j.Passed = len(j.Failures) == 0
	return j
}

func describe(f *result.Finding) string {
	text := fmt.Sprintf("%s (%s)", f.Rule, unit.Percent(f.Share))
	if f.Function != "" {
		text = fmt.Sprintf("%s in %s (%s)", f.Rule, stack.Short(f.Function), unit.Percent(f.Share))
	}
	if f.Standing != "" {
		text = string(f.Standing) + ": " + text
	}
	return text
}
