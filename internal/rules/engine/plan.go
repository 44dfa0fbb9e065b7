package engine

import (
	"cmp"
	"go/ast"
	"path"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Plan is the rewrite of one finding. It may span several functions and files of one module.
type Plan struct {
	Parts   []Part
	Funcs   []FuncName // those that it edits
	Summary string     // what it does, in the imperative
	Caveat  string     // what it could cost on other inputs
	// Variants are other plans for the same finding. At most one of them all can be applied.
	Variants []*Plan
	// DoesLess is set for a variant that makes only a part of the first plan's change.
	DoesLess bool

	declares   []string // keys of Names
	footprints []footprint
}

// Part is what a plan does to one file. A plan can have several parts for a file.
type Part struct {
	File    string
	Header  string // of a new file: all up to the end of its package clause
	Edits   []edit.Edit
	Fields  []edit.Edit // insertions that several plans may need, and a file gets once
	Imports []string    // standard packages that the new code uses
	Helpers []Helper
}

// FuncName names a function by its file, and as source.DeclName does.
type FuncName struct{ File, Name string }

func funcName(file *source.File, fn *ast.FuncDecl) FuncName {
	return FuncName{file.Path, source.DeclName(fn)}
}

// Helper is a declaration that several plans may need. A package gets it once, at the end of a file.
type Helper struct{ Name, Code string }

// Names holds the names that plans have taken, so that plans can be combined. A key is a package's
// folder, a slash, and a package-level name or Type.field. For what plans may share, a second key adds "=" and the code.
type Names map[string]bool

func importName(importPath string) string { return path.Base(importPath) }

// Refusal is a hot site that is left alone, and why.
type Refusal struct {
	Line   int
	Reason string
	// OnRequest is set if there is a rewrite, which can change behaviour and so has to be asked for.
	OnRequest bool
}

// Take reserves the names that a plan or any of its variants declares.
func (n Names) Take(plan *Plan) {
	for _, key := range plan.declares {
		n[key] = true
	}
	for _, variant := range plan.Variants {
		n.Take(variant)
	}
}

// Untouchable gives the reason, if there is one, that no rule may edit the file of a function.
func Untouchable(fn *source.Func) string {
	switch {
	case ast.IsGenerated(fn.File.Syntax):
		return "the file is generated; change what generates it"
	case strings.HasSuffix(fn.File.Path, "_test.go"):
		return "this is test code, and changing it would change what is measured"
	case fn.Package.Standard:
		return "whet does not rewrite the standard library"
	case fn.Package.Module == nil:
		return "the package is not in a module"
	case len(fn.Package.CgoFiles) > 0:
		return "the package uses cgo, so its types cannot be fully checked"
	case fn.Package.Err != nil:
		return "the package does not type-check: " + fn.Package.Err.Error()
	}
	return ""
}

// Rewrite mends the sites of one function that it can, in the order of the source. It returns no plan if there
// are none. The first plan has each site's own rewrite, the second has each site's first variant, and so on.
// The refusals are those of the first. If requested is set, the user has named the fix, and so takes
// one that can change behaviour.
func Rewrite(fn *source.Func, sites []*Site, names Names, requested bool) (plans []*Plan, refusals []Refusal) {
	sites = slices.SortedFunc(slices.Values(sites), func(a, b *Site) int { return cmp.Compare(a.Nodes[0].Pos(), b.Nodes[0].Pos()) })
	variants := 0
	for _, s := range sites {
		variants = max(variants, len(s.Variants))
	}
	for choice := range variants + 1 {
		r := newRewriter(fn, names)
		for _, s := range sites {
			if refusal := r.mend(s, choice, requested); refusal != nil && choice == 0 {
				refusals = append(refusals, *refusal)
			}
		}
		if plan := r.plan(); len(r.summaries) > 0 && !slices.ContainsFunc(plans, plan.editsAs) {
			plan.DoesLess = choice > 0 && !slices.ContainsFunc(sites, func(s *Site) bool { return len(s.Variants) >= choice && !s.VariantsDoLess })
			plans = append(plans, plan)
		}
	}
	return plans, refusals
}

// editsAs reports whether two plans make the same code.
func (p *Plan) editsAs(other *Plan) bool {
	return slices.EqualFunc(p.Parts, other.Parts, func(a, b Part) bool {
		return a.File == b.File && slices.Equal(a.Edits, b.Edits) && slices.Equal(a.Fields, b.Fields) && slices.Equal(a.Helpers, b.Helpers)
	})
}

// mend makes the chosen rewrite of a site, or else the first of its others that is safe. If none is,
// it returns the reason of the chosen one.
func (r *Rewriter) mend(s *Site, choice int, requested bool) (first *Refusal) {
	// Rules rely on the range of a number and the length of an array in too many ways for each to ask.
	for _, n := range s.Nodes {
		if e := r.SizedPerBuild(n); e != nil && s.Rewrite != nil {
			return &Refusal{Line: r.File.Line(e.Pos()), Reason: query.ShortExpr(e) + " may have another type in another build, where the rewrite has to be right too"}
		}
	}
	rewrites := slices.Insert(slices.Clone(s.Variants), 0, s.Rewrite)
	if choice < len(rewrites) {
		rewrites[0], rewrites[choice] = rewrites[choice], rewrites[0]
	}
	for _, rewrite := range rewrites {
		undo := r.checkpoint()
		refusal := &Refusal{Line: r.File.Line(s.Nodes[0].Pos())}
		switch err := r.attempt(rewrite); {
		case err != nil:
			refusal.Reason = err.Error()
		case r.changes != "" && !requested:
			refusal.Reason, refusal.OnRequest = r.changes+"; name the fix with --only to have it all the same", true
		default:
			return nil
		}
		undo()
		first = cmp.Or(first, refusal)
	}
	return first
}

// Fingerprint tells a plan from its variants, also when it is made again after other code has moved.
func (p *Plan) Fingerprint() string {
	var b strings.Builder
	for _, part := range p.Parts {
		for _, e := range slices.Concat(part.Edits, part.Fields) {
			b.WriteString(e.New + "\x00")
		}
		for _, h := range part.Helpers {
			b.WriteString(h.Code + "\x00")
		}
	}
	return b.String()
}
