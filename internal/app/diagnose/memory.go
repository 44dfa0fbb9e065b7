package diagnose

import (
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// process is the evidence on one workload, for the rules that judge its memory as a whole.
type process struct {
	*diagnoser
	index    int
	w        *run.Workload
	costs    []evidence.Cost
	readings evidence.Readings // may be empty
}

// memory adds the findings that are about a process's memory as a whole, in place of the vaguer ones that have
// the same cause. The other findings must be ranked already.
func (d *diagnoser) memory(costs []evidence.Cost) {
	for i := range d.run.Workloads {
		p := process{diagnoser: d, index: i, w: &d.run.Workloads[i]}
		p.costs = slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return c.Workload != i })
		replicas := evidence.ReadingsOf(d.run, p.w)
		if len(replicas) == 0 {
			replicas = append(replicas, nil)
		}
		// nameFailures reports what this returns.
		_ = d.program.Try("the diagnosis of memory", func() {
			p.stackCopying()
			p.falseSharing()
			for _, p.readings = range replicas {
				p.collector()
				p.largeStacks()
				p.offHeap()
				p.threads()
			}
		})
	}
}

// newFinding returns a finding that is not yet among the others. With no site, it has no line.
func (p process) newFinding(rule *rules.Rule, at evidence.Cost, of string, share float64) result.Finding {
	var f result.Finding
	if at.Site.Function == "" {
		f = *p.placeless(rule, *p.w, of, share)
	} else {
		at = evidence.Cost{Workload: p.index, Kind: evidence.Live, Site: at.Site, Caller: at.Caller, Share: share, Samples: at.Samples}
		f = *p.add(&rules.Hit{Rule: rule, Costs: []evidence.Cost{at}}, p.declared(at.Site))
	}
	p.Findings = p.Findings[:len(p.Findings)-1]
	f.Cost, f.Mechanisms = of, []result.Mechanism{}
	return f
}

// insert puts a finding before those that are lighter or that it explains, and removes the hot spots among the
// latter. Where several workloads or replicas show one fault, the heaviest stands.
func (p process) insert(f result.Finding, explains func(evidence.Cost) bool) {
	same := slices.IndexFunc(p.Findings, func(e result.Finding) bool { return e.Rule == f.Rule && e.Function == f.Function && e.Cost == f.Cost })
	if same >= 0 {
		lighter := p.Findings[same]
		if lighter.Share >= f.Share {
			f, lighter = lighter, f
		}
		if !slices.ContainsFunc(f.Benchmarks, func(w result.Weight) bool { return w.Name == lighter.Benchmarks[0].Name }) {
			f.Benchmarks = append(f.Benchmarks, lighter.Benchmarks...)
		}
		if lighter.ID != f.ID {
			delete(p.Hits, lighter.ID)
		}
		p.Findings = slices.Delete(p.Findings, same, same+1)
	}
	isExplained := func(e result.Finding) bool {
		hit := p.Hits[e.ID]
		if hit == nil || explains == nil {
			return false
		}
		explained := slices.DeleteFunc(slices.Clone(hit.Costs), func(c evidence.Cost) bool { return c.Workload != p.index || !explains(c) })
		return total(explained) >= e.Share/2
	}
	at := slices.IndexFunc(p.Findings, func(e result.Finding) bool {
		// What grows ends a program, so it comes before any cost in time.
		if f.Cost == result.OfCPU && (e.Cost == result.OfGoroutines || e.Cost == result.OfMemory) {
			return false
		}
		return e.Share < f.Share || isExplained(e) || (f.Cost == result.OfResident && e.Cost == result.OfCPU)
	})
	if at < 0 {
		at = len(p.Findings)
	}
	p.Findings = slices.Insert(p.Findings, at, f)
	p.dropFindings(func(e result.Finding) bool { return e.Rule == rules.HotSpot.Name && isExplained(e) })
}

func (p process) dropFindings(match func(result.Finding) bool) {
	p.Findings = slices.DeleteFunc(p.Findings, func(f result.Finding) bool {
		if !match(f) {
			return false
		}
		delete(p.Hits, f.ID)
		return true
	})
}

// funcAt returns the function around a frame, or nil. Without source, a finding only says less.
func (p process) funcAt(f stack.Frame) *source.Func {
	fn, _ := p.program.FuncAt(p.program.Locate(f), f.Line)
	return fn
}

// siteIn makes a site of a line that was found in the source.
func siteIn(fn *source.Func, line int) evidence.Cost {
	name := stack.Symbol(fn.Package.Path(), source.DeclName(fn.Decl))
	if fn.Package.Name == "main" {
		name = "main." + source.DeclName(fn.Decl)
	}
	return evidence.Cost{Site: stack.Frame{Function: name, File: fn.File.Path, Line: line}}
}

// passesThrough reports whether a cost has, beneath its line, a function whose name starts in one of these ways.
func passesThrough(c evidence.Cost, starts ...string) bool {
	return slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(f.Function, start) })
	})
}

func costsWhere(costs []evidence.Cost, match func(evidence.Cost) bool) []evidence.Cost {
	return slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return !match(c) })
}

func byLine(c evidence.Cost) int { return c.Site.Line }
