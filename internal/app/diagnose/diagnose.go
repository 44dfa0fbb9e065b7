// Package diagnose turns a run and its source into ranked findings.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// Below these shares of a benchmark, a cost is not worth a reader's time.
const (
	minRuleShare    = 0.01
	minHotSpotShare = 0.02
	// minLeftoverShare is for the rest of a function that already has a finding.
	minLeftoverShare = 0.05
	// One or two CPU samples are chance, whatever their share.
	minSamples = 3
)

// Diagnosis is the findings, and for each the rule's hit, from which a fix can be planned.
type Diagnosis struct {
	result.Diagnosis
	Hits map[string]*rules.Hit // by finding id
	// Piles says what has piled up that an unreleased resource would explain, by key. Explains has the keys of each finding, by id.
	// Piles is nil if the search has failed, which must not pass for a lack of growth.
	Piles    map[string]string
	Explains map[string][]string
	// Suspects is the data that may be falsely shared, for the caller to time.
	Suspects []Suspect
}

// Run diagnoses a run against the source that it measured.
func Run(program *source.Program, r *run.Run) *Diagnosis {
	return diagnose(program, r, analyzeTraces(context.Background(), r))
}

func diagnose(program *source.Program, r *run.Run, traces []traced) *Diagnosis {
	d := &diagnoser{program: program, run: r, Diagnosis: &Diagnosis{Hits: map[string]*rules.Hit{}, Diagnosis: result.Diagnosis{
		Replicas: r.Replicas, Benchmarks: []result.Benchmark{}, Findings: []result.Finding{}, Gaps: []result.Gap{},
	}}}
	defer d.setAside()
	defer d.nameFailures()
	d.Gaps = append(d.Gaps, r.Gaps...)
	defer d.adviseOnPasswords()
	defer d.nameRoutes(d.routes())
	defer d.hangs()
	if r.OfFiles() {
		d.saved(traces)
		return d.Diagnosis
	}
	d.loadCounts()
	var costs []evidence.Cost
	for i, w := range r.Workloads {
		more, gaps := evidence.Weigh(program, r, i)
		d.Program = w.Usage
		d.noteLoad(w.Load)
		if w.Kind == "" {
			d.Benchmarks = append(d.Benchmarks, result.Benchmark{Name: w.Name, Package: w.Package, Metrics: w.Metrics, Flaws: d.flaws(&w, more)})
		}
		d.Gaps = append(d.Gaps, gaps...)
		costs = append(costs, d.queries(i, more)...)
	}
	d.explainAll(costs)
	d.growth(0, len(r.Workloads))
	for i := range r.Workloads {
		d.leaked(i)
	}
	d.traces(traces)
	rank(d.Findings)
	d.memory(costs)
	return d.Diagnosis
}

// loadCounts gives the program the run's counts of values, if it has any.
func (d *diagnoser) loadCounts() {
	var counts values.Set
	err := d.run.Read(run.CountsName, &counts)
	if err == nil {
		d.program.Counts = counts
	} else if !errors.Is(err, fs.ErrNotExist) {
		d.gapOnce(result.Gap{What: "the counts of values", Why: "cannot be read: " + err.Error(), Remedy: "capture the run again"})
	}
}

// rank puts the heaviest first, but a leak before what it can cause: a hot spot in its own function,
// and for goroutines, memory that grows. Work that no line of the user's asks for comes last.
func rank(findings []result.Finding) {
	slices.SortFunc(findings, func(a, b result.Finding) int {
		switch {
		case a.Uncalled && !b.Uncalled:
			return 1
		case b.Uncalled && !a.Uncalled:
			return -1
		}
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.ID, b.ID))
	})
	for _, rule := range []*rules.Rule{rules.RetainedMemory, rules.GoroutineLeak} {
		at := slices.IndexFunc(findings, func(f result.Finding) bool { return f.Rule == rule.Name })
		if at < 0 {
			continue
		}
		leak := findings[at]
		effect := slices.IndexFunc(findings[:at], func(f result.Finding) bool {
			return f.Rule == rules.RetainedMemory.Name || (f.Rule == rules.HotSpot.Name && f.Function == leak.Function)
		})
		if effect >= 0 {
			copy(findings[effect+1:], findings[effect:at])
			findings[effect] = leak
		}
	}
}

type diagnoser struct {
	*Diagnosis
	program *source.Program
	run     *run.Run

	hangState
	goroutineFindings map[string]string // their ids, by lineOf
	allocs            map[int]float64   // per operation, by workload
	small             []smallHit
	faults            map[string][]*rules.Hit // those that chargeOwnCalls found in dependencies, by declaration
	queryPaths        []*queryPath
}

func (d *diagnoser) gapOnce(gap result.Gap) {
	if !slices.Contains(d.Gaps, gap) {
		d.Gaps = append(d.Gaps, gap)
	}
}

// nameFailures makes a gap of each analysis that panicked, since it may have had a finding to make.
func (d *diagnoser) nameFailures() {
	for _, f := range d.program.Failures() {
		d.gapOnce(result.Gap{What: f.What, Why: "failed, so a finding may be missing: " + f.Err.Cause, Detail: f.Err.Detail, Remedy: f.Err.Remedy})
	}
}

// causeIn runs a search for a finding's cause in a function, if there is one. The finding stands even if the search panics.
func causeIn(fn *source.Func, search func() (cause, advice string)) (cause, advice string) {
	if fn != nil {
		_ = fn.Try("the search for a cause", func() { cause, advice = search() }) // nameFailures reports it
	}
	return cause, advice
}

// groupBy groups costs by a key, in the order of the keys.
func groupBy[K cmp.Ordered](costs []evidence.Cost, key func(evidence.Cost) K) [][]evidence.Cost {
	byKey := map[K][]evidence.Cost{}
	for _, c := range costs {
		k := key(c)
		byKey[k] = append(byKey[k], c)
	}
	var groups [][]evidence.Cost
	for _, k := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, byKey[k])
	}
	return groups
}

func total(costs []evidence.Cost) float64 {
	sum := 0.0
	for _, c := range costs {
		sum += c.Share
	}
	return sum
}

// ranked groups costs by a key, heaviest group first.
func ranked[K cmp.Ordered](costs []evidence.Cost, key func(evidence.Cost) K) [][]evidence.Cost {
	groups := groupBy(costs, key)
	slices.SortStableFunc(groups, func(a, b []evidence.Cost) int { return cmp.Compare(total(b), total(a)) })
	return groups
}

// partition returns the costs that pass a test, and the others.
func partition(costs []evidence.Cost, passes func(evidence.Cost) bool) (passing, others []evidence.Cost) {
	for _, c := range costs {
		if passes(c) {
			passing = append(passing, c)
		} else {
			others = append(others, c)
		}
	}
	return passing, others
}

func byWorkload(c evidence.Cost) int { return c.Workload }

// declared names the function around a frame's line, or else what the profile says.
func (d *diagnoser) declared(f stack.Frame) string {
	place := d.program.Locate(f)
	if file := d.program.Source(place); file != nil {
		pkg := place.Package.Path()
		if place.Package.Name == "main" && strings.HasPrefix(f.Function, "main.") { // only in its tests does it go by its path
			pkg = "main"
		}
		// A package that is known only from the symbol is the caller's, if this was inlined there.
		if decl := file.DeclAt(f.Line); decl != nil && decl.Name.Name != "init" && (!place.Untyped || file.Syntax.Name.Name == place.Package.Name) {
			return stack.Symbol(pkg, source.DeclName(decl))
		}
	}
	return stack.Owner(f.Function)
}

// declaration is a key for the function around a cost. Its line tells apart those that profiles name alike:
// the init functions of a file, and the function literals of its variables.
func (d *diagnoser) declaration(c evidence.Cost) string {
	line := 0
	if file := d.program.Source(d.program.Locate(c.Site)); file != nil {
		if decl := file.FuncDeclAt(c.Site.Line); decl != nil {
			line = file.Line(decl.Pos())
		}
	}
	return fmt.Sprint(c.Site.File, " ", d.declared(c.Site), " ", line)
}

// identity names a function in the ids of its findings.
func (d *diagnoser) identity(fn *source.Func, site stack.Frame) string {
	if fn != nil && fn.Stored != nil {
		return stack.Symbol(fn.Package.Path(), fn.Decl.Name.Name)
	}
	return d.declared(site)
}

// name is a frame's function as the profile has it, unless inlining renamed it. Type arguments are left out.
func (d *diagnoser) name(f stack.Frame) string {
	if declared := d.declared(f); stack.Owner(f.Function) != declared {
		return declared
	}
	return stack.Plain(f.Function)
}

func (d *diagnoser) explainAll(costs []evidence.Cost) {
	costs = d.spins(costs)
	// nameFailures reports what these return.
	_ = d.program.Try("the search for causes in callers", func() { costs = Lift(d.program, costs) })
	d.noteAllocations(costs)
	d.small, d.faults = nil, map[string][]*rules.Hit{}
	_ = d.program.Try("the search for your calls of dependencies", func() { costs = d.chargeOwnCalls(costs) })
	for _, group := range groupBy(costs, d.declaration) {
		_ = d.program.Try("the diagnosis of "+d.declared(group[0].Site), func() { d.explain(group) })
	}
	_ = d.program.Try("the diagnosis of small sites", d.explainSmall)
}

// Lift is rules.Lift with a program's source.
func Lift(program *source.Program, costs []evidence.Cost) []evidence.Cost {
	return rules.Lift(costs, func(f stack.Frame) *source.Func {
		fn, _ := program.FuncAt(program.Locate(f), f.Line) // explain names the gap, if its package has a finding
		return fn
	})
}

// explain makes the findings of one declared function.
func (d *diagnoser) explain(costs []evidence.Cost) {
	isLight := !significant(costs, minRuleShare)
	if isLight && !d.mayBeSmall(costs) {
		return // its package need not be loaded
	}
	site, hits := costs[0].Site, d.faults[d.declaration(costs[0])]
	place := d.program.Locate(site)
	fn, err := d.program.FuncAt(place, site.Line)
	if err == nil && fn != nil && len(fn.Package.CgoFiles) == 0 {
		err = fn.Package.Err
	}
	if err != nil && !isLight {
		d.gapOnce(result.Gap{
			What: "the source of " + place.Package.Path(), Why: "cannot be analysed, so causes may be missed: " + err.Error(),
			Remedy: "if your Go is newer than the one that built whet, build whet again with it",
		})
	}
	// A rule's site on the user's line says nothing about what a dependency does beneath it.
	raised, costs := partition(costs, isRaised)
	// The faults of a dependency's function are known already, unless tests that call it have brought more costs.
	var rest []evidence.Cost
	if len(costsOf(hits)) != len(costs) {
		hits, rest = rules.Match(fn, costs)
	}
	onPurpose, rest := partition(append(rest, raised...), isSlowOnPurpose)
	if significant(onPurpose, minHotSpotShare) {
		d.add(&rules.Hit{Rule: rules.HotSpot, Func: fn, Costs: onPurpose}, d.identity(fn, site)+" password hash")
	}
	least := minHotSpotShare
	for _, hit := range hits {
		if significant(hit.Costs, minRuleShare) {
			d.add(hit, d.identity(fn, site))
			least = minLeftoverShare
		} else if hit.Rule.Rewrites() && d.mayBeSmall(hit.Costs) {
			d.small = append(d.small, smallHit{hit, d.identity(fn, site)})
		}
	}
	for _, group := range groupBy(rest, func(c evidence.Cost) string { return stack.Plain(d.name(c.Site)) }) {
		if significant(group, least) {
			d.add(&rules.Hit{Rule: rules.HotSpot, Func: fn, Costs: group}, stack.Plain(d.name(group[0].Site)))
		}
	}
}

// significant reports whether costs reach a share of some workload, and not by chance.
func significant(costs []evidence.Cost, share float64) bool {
	return slices.ContainsFunc(groupBy(costs, byWorkload), func(costs []evidence.Cost) bool {
		samples, other := 0, 0.0
		for _, c := range costs {
			samples += c.Samples
			if c.Kind != evidence.CPU {
				other += c.Share
			}
		}
		return total(costs) >= share && (samples >= minSamples || other >= share/2)
	})
}
