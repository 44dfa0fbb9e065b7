package unclosed

import (
	"cmp"
	"go/ast"
	"slices"

	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
)

// mostPackages bounds how many packages are read in the search for the cause of one pile.
const mostPackages = 200

// Causes returns the resources with a skipped release that explain a pile best. Several are equally good.
func (a *Analysis) Causes(p *Pile, e Evidence) (best []*Resource) {
	if p.Line.File != "" {
		return slices.DeleteFunc(a.leaking(p, a.At(p.Line)), func(r *Resource) bool { return !r.isOn(p.Line) })
	}
	most := 0
	for _, r := range a.leaking(p, a.searched(e)...) {
		score := r.score(p, e)
		if score > most {
			best, most = nil, score
		}
		if score == most && score > 0 {
			best = append(best, r)
		}
	}
	return best
}

func (a *Analysis) leaking(p *Pile, bodies ...*paths.Body) (found []*Resource) {
	for _, b := range bodies {
		if b == nil {
			continue
		}
		for _, r := range a.In(b) {
			if slices.Contains(p.Kinds, r.Kind) && len(r.Skips()) > 0 {
				found = append(found, r)
			}
		}
	}
	return found
}

// searched returns the functions of the packages that the profiles show making a resource, and of the user's own.
func (a *Analysis) searched(e Evidence) (bodies []*paths.Body) {
	var packages []*gotool.Package
	add := func(meta *gotool.Package) {
		if len(packages) < mostPackages && !slices.Contains(packages, meta) {
			packages = append(packages, meta)
		}
	}
	for _, r := range e.Retained {
		if place := a.Program.Locate(r.Line); place.Package != nil && !place.NoSource && !place.Untyped {
			add(place.Package)
		}
	}
	for _, meta := range a.Program.Graph.Packages {
		if meta.Module != nil && meta.Module.Main && meta.ForTest == "" {
			add(meta)
		}
	}
	for _, meta := range packages {
		if pkg, err := a.Program.Check(meta); err == nil {
			bodies = append(bodies, a.Of(pkg)...)
		}
	}
	// A file that differs from what ran says nothing.
	return slices.DeleteFunc(bodies, func(b *paths.Body) bool { return a.Program.Locate(b.Frame(b.Block)).NoSource })
}

func (r *Resource) isOn(f stack.Frame) bool {
	return f.File == r.Body.File.Path && r.Body.File.Covers(r.Call, f.Line)
}

// score says how well a resource explains a pile, or is 0 if it does not. One that is known to run comes
// first, and then one whose release is skipped on a path that is not for an error.
func (r *Resource) score(p *Pile, e Evidence) int {
	if p.Starter.File != "" && !r.leadsTo(p.Starter) {
		return 0
	}
	isInBody := func(f stack.Frame) bool {
		return f.File == r.Body.File.Path && r.Body.File.Covers(r.Body.Block, f.Line)
	}
	isWaiting := slices.ContainsFunc(p.Groups, func(g *blocked.Group) bool { return slices.ContainsFunc(g.Own, isInBody) })
	hasAllocated := slices.ContainsFunc(e.Retained, func(kept evidence.Retained) bool { return r.isOn(kept.Line) })
	score := 1
	if isWaiting || hasAllocated || slices.ContainsFunc(e.Ran, isInBody) {
		score += 2
	} else if p.Of == result.OfDescriptors && len(p.Kinds) > 1 {
		return 0
	}
	if !r.Skips()[0].OnError() {
		score++
	}
	return score
}

// leadsTo reports whether the resource's function has a go statement, or calls the function that has it.
func (r *Resource) leadsTo(start stack.Frame) bool {
	starter := r.analysis.At(start)
	return starter != nil && (starter.Decl == r.Body.Decl || query.Has(r.Body.Block, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && r.Body.Target(call.Fun) == starter
	}))
}

// Suspect returns the line that most likely makes the resources of a pile, where the source shows no skipped release.
func Suspect(p *Pile, e Evidence) (stack.Frame, bool) {
	makers := slices.DeleteFunc(slices.Clone(e.Retained), func(r evidence.Retained) bool { return r.Class != p.Kinds[0].Noun })
	if len(makers) > 0 { // of lines that have allocated as much, the innermost is first
		return slices.MaxFunc(makers, func(a, b evidence.Retained) int { return cmp.Compare(a.Allocated, b.Allocated) }).Line, true
	}
	for _, g := range p.Groups {
		if len(g.Own) > 0 {
			return g.Own[0], true
		}
	}
	return stack.Frame{}, false
}
