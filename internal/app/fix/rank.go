package fix

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
)

// Ranker orders fixes by the findings of another run, which is usually production's.
type Ranker struct {
	Run      string
	Findings []result.Finding
}

// sameFunction goes by name, since the two builds may be of different commits. A main package
// has its import path in a benchmark, and "main" in a program, so there the file must agree too.
func sameFunction(a, aFile, b, bFile string) bool {
	aPackage, aName := stack.Split(stack.Owner(a))
	bPackage, bName := stack.Split(stack.Owner(b))
	base := func(file string) string { return path.Base(strings.ReplaceAll(file, `\`, "/")) }
	// An inlined closure goes by its caller's package and name, followed by its own.
	if stack.Owner(a) != stack.Plain(a) && strings.HasSuffix(aName, "."+bName) && aFile != "" && base(aFile) == base(bFile) {
		return true
	}
	if aPackage != "main" && bPackage != "main" {
		return aName == bName && aPackage == bPackage
	}
	return aName == bName && base(aFile) == base(bFile)
}

// explains reports whether a local finding is of the same cost as one of theirs.
func explains(local, theirs result.Finding) bool {
	// Without source that matches, their cause is unknown or a guess. With it, a hot spot is what no rule explains.
	unsure := theirs.Likely || (theirs.Rule == rules.HotSpot.Name && (len(theirs.Lines) == 0 || theirs.Lines[0].Source == "" || theirs.Line == local.Line))
	// With few samples here, a rule may not have had enough to go on.
	unsure = unsure || (local.Rule == rules.HotSpot.Name && local.Line == theirs.Line)
	return local.ID == theirs.ID || (sameFunction(local.Function, local.File, theirs.Function, theirs.File) &&
		(local.Rule == theirs.Rule || (unsure && (local.Cost == result.OfWaiting) == (theirs.Cost == result.OfWaiting))))
}

// order puts findings in their order. Those that they do not have come last, as they were.
func (r *Ranker) order(findings []result.Finding) []result.Finding {
	if r == nil {
		return findings
	}
	place := func(local result.Finding) int {
		if i := slices.IndexFunc(r.Findings, func(theirs result.Finding) bool { return explains(local, theirs) }); i >= 0 {
			return i
		}
		return len(r.Findings)
	}
	return slices.SortedStableFunc(slices.Values(findings), func(a, b result.Finding) int { return place(a) - place(b) })
}

// Rank orders the fixes of a local run, and says how far its workload gets to each of their findings.
func (r *Ranker) Rank(fixes []result.Fix, local *run.Run, findings []result.Finding) *result.Ranking {
	if r == nil {
		return nil
	}
	findings = slices.Clone(findings)
	for _, fix := range fixes { // one fix can uncover another
		if !slices.ContainsFunc(findings, func(f result.Finding) bool { return f.ID == fix.ID }) {
			findings = append(findings, result.Finding{ID: fix.ID, Rule: fix.Rule, Function: fix.Function, File: fix.File, Line: fix.Line})
		}
	}
	findings = r.order(findings)
	place := func(fix result.Fix) int {
		return slices.IndexFunc(findings, func(f result.Finding) bool { return f.ID == fix.ID })
	}
	slices.SortStableFunc(fixes, func(a, b result.Fix) int { return place(a) - place(b) })
	sampled := sampledFunctions(local)
	ranking := &result.Ranking{Run: r.Run, Findings: []result.Ranked{}}
	for _, f := range r.Findings {
		ranked := result.Ranked{
			ID: f.ID, Rule: f.Rule, Function: f.Function, File: f.File, Line: f.Line, Share: f.Share, Cost: f.Cost, Reach: result.Unreached, Local: []string{},
		}
		for _, own := range findings {
			if explains(own, f) {
				ranked.Reach, ranked.Local = result.Reached, append(ranked.Local, own.ID)
			}
		}
		if len(ranked.Local) == 0 && slices.ContainsFunc(sampled, func(s stack.Function) bool { return sameFunction(s.Name, s.File, f.Function, f.File) }) {
			ranked.Reach = result.Light
		}
		ranking.Findings = append(ranking.Findings, ranked)
	}
	return ranking
}

// sampledFunctions are those that a run's profiles have in some stack.
func sampledFunctions(r *run.Run) []stack.Function {
	seen := stack.Extents{}
	for _, w := range r.Workloads {
		profiles := slices.DeleteFunc(slices.Clone(w.Profiles), func(p run.Profile) bool { return !run.HasStacks(p.Kind) })
		input.EachProfile(r, profiles, func(_ run.Profile, set *stack.Set, err error) {
			if err == nil { // the diagnosis has its gap
				seen.Add(set.Extents())
			}
		})
	}
	return slices.Collect(maps.Keys(seen))
}

// FindRanking looks up the run to rank by, and returns nil for no name. Here, "latest" is the latest
// run that whet did not build.
func FindRanking(s *project.Session, name string) (*run.Run, error) {
	if name == "" {
		return nil, nil
	}
	store, err := s.Store()
	if err != nil {
		return nil, err
	}
	if name == "latest" {
		r := store.Latest((*run.Run).Foreign)
		if r == nil {
			return nil, fault.New("there is no run from production to rank by").Try("store one with `whet pull`, `whet attach` or `whet analyze --save`")
		}
		return r, nil
	}
	r, err := store.Find(name)
	switch {
	case err != nil && fspath.Exists(fspath.Resolve(s.Dir, name)):
		return nil, fault.From(err).Try("--rank-by takes a run; `whet analyze --save PATH` makes one of files")
	case err != nil:
		return nil, fault.About("for --rank-by,", err)
	case r.Status == run.Running || len(r.Workloads) == 0:
		return nil, fault.New("run %s has captured nothing to rank by yet", r.ID).Try("wait for it, or name another")
	}
	return r, nil
}

// LatestLocal returns the run to fix when none is named. The run to rank by is often newer.
func LatestLocal(s *project.Session, rankBy *run.Run) (*run.Run, error) {
	store, err := s.Store()
	if err != nil {
		return nil, err
	}
	r := store.Latest(func(r *run.Run) bool { return !r.Foreign() && r.ID != rankBy.ID })
	if r == nil {
		return nil, fault.New("there is no local run to prove fixes on").
			Try("use `whet bench PKG --fix --rank-by %s`, or the same with `whet run PKG`", rankBy.ID)
	}
	return r, nil
}

// rankerFor diagnoses the run to rank by against the project's source. It returns nil if there is no such run.
func rankerFor(ctx context.Context, p *project.Project, rankBy *run.Run) (*Ranker, []result.Gap) {
	if rankBy == nil {
		return nil, nil
	}
	p.Progress.Step("reading the profiles of run %s", rankBy.ID)
	d := diagnose.Foreign(ctx, p.Suite.Tool, rankBy)
	var gaps []result.Gap
	for _, g := range d.Gaps {
		if g.What == "the source" || g.What == "the source here" {
			g.What = "for run " + rankBy.ID + ", " + g.What
			gaps = append(gaps, g)
		}
	}
	return &Ranker{Run: rankBy.ID, Findings: d.Findings}, gaps
}
