package diagnose

import (
	"go/ast"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/unclosed"
)

// gather adds what one workload shows of resources. Files that were brought to whet are a workload for each kind.
func (d *diagnoser) gather(e *unclosed.Evidence, index int, snapshots []*blocked.Snapshot) {
	w := &d.run.Workloads[index]
	e.Snapshots, e.Ran = append(e.Snapshots, snapshots...), d.ran
	if open := new(run.Descriptors); d.run.Read(run.DescriptorsName, open) == nil {
		e.Descriptors = open
	}
	e.Retained = append(e.Retained, evidence.RetainedUnder(d.program, d.run, index, unclosed.ClassesOf)...)
	for _, s := range snapshots {
		if !s.Partial {
			e.Goroutines = max(e.Goroutines, s.Total)
		}
	}
	if w.Usage != nil {
		for _, m := range w.Usage.Series {
			e.Goroutines = max(e.Goroutines, m.Goroutines)
		}
	}
}

// unclosed makes a finding of each resource whose skipped release explains something that has piled up.
func (d *diagnoser) unclosed(workload int, e unclosed.Evidence) {
	d.Piles, d.Explains = map[string]string{}, map[string][]string{}
	ids := map[*unclosed.Resource]string{}
	var unexplained []*unclosed.Pile
	var explained []*unclosed.Kind
	for _, p := range d.resources().Piles(e) {
		d.Piles[p.Key] = p.Fact
		causes := d.resources().Causes(p, e)
		// The heap may have shown which of several it is.
		if i := slices.IndexFunc(causes, func(r *unclosed.Resource) bool { return ids[r] != "" }); i >= 0 {
			causes = causes[i : i+1]
		}
		if len(causes) == 0 {
			unexplained = append(unexplained, p)
			continue
		}
		r := causes[0]
		if ids[r] == "" {
			ids[r] = d.addUnclosed(workload, p, causes)
		} else if f := &d.Findings[slices.IndexFunc(d.Findings, func(f result.Finding) bool { return f.ID == ids[r] })]; !slices.Contains(d.Explains[f.ID], p.Key) {
			f.Facts, f.Likely = append(f.Facts, p.Fact), f.Likely && p.Weak
		}
		d.Explains[ids[r]], explained = append(d.Explains[ids[r]], p.Key), append(explained, r.Kind)
		d.replaceEffects(p, r.Body.Frame(r.Call), e)
	}
	for _, p := range unexplained {
		if p.Sure && !slices.ContainsFunc(p.Kinds, func(k *unclosed.Kind) bool { return slices.Contains(explained, k) }) {
			explained = append(explained, p.Kinds...)
			d.addSuspect(workload, p, e)
		}
	}
}

func (d *diagnoser) addUnclosed(workload int, p *unclosed.Pile, causes []*unclosed.Resource) (id string) {
	r := causes[0]
	site, body, at := r.Site(), r.Body, r.Body.Frame(r.Call)
	if skip := r.Skips()[0]; skip.Body.Decl != body.Decl {
		body, at = skip.Body, skip.Body.Frame(skip.Node())
		site.Nodes, site.Rewrite = []ast.Node{skip.Node()}, engine.Refuse("the release is skipped in a function that is only given it")
	}
	cost := evidence.Cost{Workload: workload, Kind: evidence.Leak, Site: at, Share: p.Share, Amount: p.Amount}
	f := d.add(rules.HitAt(unclosed.Rule, body.Func, site, cost), d.identity(body.Func, at))
	f.Cost, f.Likely, f.Mechanisms, f.Facts = p.Of, p.Weak || len(causes) > 1, []result.Mechanism{}, append([]string{p.Fact}, site.Facts...)
	var others []string
	for _, other := range causes[1:min(len(causes), 5)] {
		others = append(others, other.Name()+" in "+other.Body.Name()+" ("+other.Body.PlaceOf(other.Call)+")")
	}
	if len(others) > 0 {
		f.Facts = append(f.Facts, "The same could come from "+unit.List(others)+".")
	}
	d.first = append(d.first, f.ID)
	return f.ID
}

// addSuspect reports a pile that only an unreleased resource can cause, although no path in the source shows it.
func (d *diagnoser) addSuspect(workload int, p *unclosed.Pile, e unclosed.Evidence) {
	var f *result.Finding
	at, found := unclosed.Suspect(p, e)
	if found {
		cost := evidence.Cost{Workload: workload, Kind: evidence.Leak, Site: at, Share: p.Share, Amount: p.Amount}
		f = d.add(&rules.Hit{Rule: unclosed.Rule, Costs: []evidence.Cost{cost}}, d.declared(at))
	} else {
		f = d.placeless(unclosed.Rule, d.run.Workloads[workload], p.Of, p.Share)
	}
	what := "a " + p.Kinds[0].Noun + " is"
	if len(p.Kinds) > 1 {
		what = "rows or a transaction are"
	}
	f.Cost, f.Likely, f.Mechanisms, f.Facts, f.Withheld = p.Of, true, []result.Mechanism{}, []string{p.Fact}, ""
	f.Message, f.Advice = what+" left open somewhere", "look for a return that comes before the release is deferred, and for a value that is stored and then forgotten"
	if found {
		f.Message = what + " left open, here or in another call of this kind"
	}
	d.first = append(d.first, f.ID)
	d.replaceEffects(p, at, e)
}

// replaceEffects removes the findings that describe what a resource which is made on a line causes.
func (d *diagnoser) replaceEffects(p *unclosed.Pile, made stack.Frame, e unclosed.Evidence) {
	// A helper or a driver that makes it for that line has most of the same memory beneath it.
	functions := []string{d.declared(made)}
	for _, kept := range e.Retained {
		if p.Of == result.OfMemory && kept.Class == p.Kinds[0].Noun && float64(kept.To) <= p.Amount && float64(kept.To) > p.Amount/2 {
			functions = append(functions, d.declared(kept.Line))
		}
	}
	d.replace(p.Groups, func(f result.Finding) bool {
		isVague := f.Cost == result.OfMemory || f.Cost == result.OfGoroutines || f.Rule == "connection-not-reused" || (f.Rule == rules.HotSpot.Name && f.Line == made.Line)
		return isVague && slices.Contains(functions, stack.Owner(f.Function))
	})
	if p.Key == "pool" {
		d.explainSilence(p.Groups, "the leak of connections")
	}
}
