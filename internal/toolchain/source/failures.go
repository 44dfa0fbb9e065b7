package source

import (
	"slices"

	"whet.example/whet/internal/base/fault"
)

// Failure is an analysis that panicked.
type Failure struct {
	What string // the analysis and its subject, such as "the rule slow-sort on p.F"
	Err  *fault.Error
}

// Try runs an analysis. One odd function must not cost the user all their findings, so a panic is
// returned as an error. It is also kept for Failures, so that it cannot pass for a lack of findings.
func (p *Program) Try(what string, analysis func()) error {
	err := fault.Catch(analysis)
	if err != nil && !slices.ContainsFunc(*p.failures, func(f Failure) bool { return f.What == what }) {
		*p.failures = append(*p.failures, Failure{what, fault.From(err)})
	}
	return err
}

// Try is Program.Try for an analysis of this function.
func (fn *Func) Try(who string, analysis func()) error {
	return fn.Package.Program.Try(who+" on "+fn.Package.Path()+"."+DeclName(fn.Decl), analysis)
}

// Failures lists the analyses that have panicked on this program, or on one that With made from it.
func (p *Program) Failures() []Failure { return *p.failures }
