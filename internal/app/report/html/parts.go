package html

import (
	"cmp"
	"slices"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// mostParts bounds the call graphs of one profile's parts, and the routes that a profile is divided into.
const mostParts = 24

// part is a benchmark, a replica or a route, to which every view of a profile can be narrowed.
type part struct {
	Name int32 `json:"name"`
	detail
}

// detail is what the page cannot work out from a tree.
type detail struct {
	Graph *graph `json:"graph,omitempty"`
	// Lines has a number and the two costs for each line of the functions that have a listing.
	Lines map[int32][][3]float64 `json:"lines"`

	lines map[line]*tally
}

// details returns that of the whole profile, and then that of each part.
func (p *profile) details() []*detail {
	all := []*detail{&p.detail}
	for _, one := range p.Parts {
		all = append(all, &one.detail)
	}
	return all
}

// part returns the one that has a name, or nil.
func (p *profile) part(name int32) *part {
	if i := slices.IndexFunc(p.Parts, func(one *part) bool { return one.Name == name }); i >= 0 {
		return p.Parts[i]
	}
	return nil
}

// workloadKey tells a run's workloads apart.
type workloadKey struct{ pkg, name string }

// partNames names workloads with as much of their packages as tells them apart.
func partNames(workloads []run.Workload) map[workloadKey]string {
	short := func(pkg string) string { return stack.Short(stack.Symbol(pkg, "")) }
	packages := map[string]bool{}
	for _, w := range workloads {
		packages[w.Package] = true
	}
	alike := map[string]int{}
	for pkg := range packages {
		alike[short(pkg)]++
	}
	names := map[workloadKey]string{}
	for _, w := range workloads {
		prefix := ""
		if alike[short(w.Package)] > 1 {
			prefix = w.Package + "."
		} else if len(packages) > 1 {
			prefix = short(w.Package)
		}
		names[workloadKey{w.Package, w.Name}] = prefix + w.Name
	}
	return names
}

// partOf names the workload that a finding's share is of.
func (r *Report) partOf(f result.Finding) string {
	if len(f.Benchmarks) == 0 {
		return ""
	}
	return r.parts[workloadKey{f.Benchmarks[0].Package, f.Benchmarks[0].Name}]
}

// drawParts gives call graphs to the first parts, and before those to the ones that findings are in.
func (r *Report) drawParts(p *profile, pieces []piece, valueType string) {
	hasFinding := map[string]bool{}
	for _, f := range r.findings() {
		hasFinding[r.partOf(f)] = true
	}
	name := func(one *part) string { return r.data.Functions.Names[one.Name] }
	first := slices.DeleteFunc(slices.Clone(p.Parts), func(one *part) bool { return !hasFinding[name(one)] })
	rest := slices.DeleteFunc(slices.Clone(p.Parts), func(one *part) bool { return hasFinding[name(one)] })
	for _, one := range append(first, rest...)[:min(len(p.Parts), mostParts)] {
		own := slices.DeleteFunc(slices.Clone(pieces), func(pc piece) bool { return pc.part != name(one) })
		one.Graph = r.draw(own, valueType, p.Unit)
	}
}

// byRoute divides one service's profile by the label that says which route a sample served.
func (r *Report) byRoute(pieces []piece) []piece {
	if r.RoutesIn == nil || r.Diagnosis == nil || len(r.Diagnosis.Routes) == 0 || isInParts(pieces) {
		return pieces
	}
	const others, outside = "(other routes)", "(outside requests)"
	var names []string
	for _, route := range r.Diagnosis.Routes[:min(len(r.Diagnosis.Routes), mostParts-2)] {
		names = append(names, route.Route)
	}
	var divided []piece
	for _, pc := range pieces {
		sets, routes := map[string]*stack.Set{}, r.RoutesIn(pc.Set)
		for i := range pc.Len() {
			name := outside
			if at := pc.Labeled[i]; at >= 0 {
				name = cmp.Or(routes[at], outside)
			}
			if name != outside && !slices.Contains(names, name) {
				name = others
			}
			if sets[name] == nil {
				sets[name] = &stack.Set{Header: pc.Header, Mappings: pc.Mappings, Functions: pc.Functions, Locations: pc.Locations}
			}
			sets[name].Append(pc.Stack(i), pc.Row(i), -1)
		}
		for _, name := range slices.Concat(names, []string{others, outside}) {
			if sets[name] != nil {
				divided = append(divided, piece{Set: sets[name], part: name, isRoute: true, scale: pc.scale})
			}
		}
	}
	if !slices.ContainsFunc(divided, func(pc piece) bool { return pc.part != outside }) {
		return pieces
	}
	return divided
}

func isInParts(pieces []piece) bool {
	return slices.ContainsFunc(pieces, func(pc piece) bool { return pc.isRoute || pc.part != pieces[0].part })
}
