package engine

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// Plan is a rewrite of one function.
type Plan struct {
	File    string
	Edits   []edit.Edit
	Imports []string // standard packages that the new code uses
	Helpers []Helper
	Callers []string // those in the same file that change with it, as source.DeclName names them
	Summary string   // what it does, in the imperative
	Caveat  string   // what it could cost on other inputs

	declares []string // the new package-level variables
}

// Helper is a declaration that several plans may need. A package gets it once, at the end of a file.
type Helper struct{ Name, Code string }

// Names holds the package-level names that plans have taken, so that plans can be combined.
type Names map[string]bool

func importName(importPath string) string { return path.Base(importPath) }

// Refusal is a hot site that is left alone, and why.
type Refusal struct {
	Line   int
	Reason string
	// OnRequest is set if there is a rewrite, which can change behaviour and so has to be asked for.
	OnRequest bool
}

// Take reserves the names that a plan declares.
func (n Names) Take(plan *Plan) {
	for _, name := range plan.declares {
		n[filepath.Dir(plan.File)+"/"+name] = true
	}
}

// Rewrite mends the sites of one function that it can, in the order of the source. The plan is nil if there
// are none. If requested is set, the user has named the fix, and so takes one that can change behaviour.
func Rewrite(fn *source.Func, sites []*Site, names Names, requested bool) (*Plan, []Refusal) {
	r := &Rewriter{Function: query.NewFunction(fn), names: names}
	var refusals []Refusal
	for _, s := range slices.SortedFunc(slices.Values(sites), func(a, b *Site) int {
		return cmp.Compare(a.Nodes[0].Pos(), b.Nodes[0].Pos())
	}) {
		saved := r.draft
		refusal := Refusal{Line: fn.File.Line(s.Nodes[0].Pos())}
		switch err := r.attempt(s.Rewrite); {
		case err != nil:
			refusal.Reason = err.Error()
		case r.changes != "" && !requested:
			refusal.Reason, refusal.OnRequest = r.changes+"; name the fix with --only to have it all the same", true
		default:
			continue
		}
		r.draft, refusals = saved, append(refusals, refusal)
	}
	if len(r.summaries) == 0 {
		return nil, refusals
	}
	return r.plan(), refusals
}
