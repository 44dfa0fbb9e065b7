package effects

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/toolchain/source"
)

// This file lends the program's SSA form, and what is known of it, to package partial.

// Bodies is the SSA form of one variant of a program.
type Bodies struct{ a *analysis }

// BodiesOf returns the program that a function is in, and the function itself. That is nil if it cannot be analysed.
func BodiesOf(fn *source.Func) (Bodies, *ssa.Function) {
	a := analysisOf(fn.Package.Program)
	if u := a.unit(fn.Package.Package); u != nil {
		return Bodies{a}, u.declared(fn.Decl)
	}
	return Bodies{a}, nil
}

// Entry returns the one instruction by which control enters the code, or nil.
func (c Code) Entry() ssa.Instruction {
	if entries := c.entries(); len(entries) == 1 {
		return entries[0]
	}
	return nil
}

// Body returns a function with its instructions. It returns nil for code that cannot be loaded, and for the standard
// library, apart from its binary search: what that does depends on the function that it is given.
func (b Bodies) Body(fn *ssa.Function) *ssa.Function {
	if obj, ok := fn.Object().(*types.Func); ok && obj.FullName() != "sort.Search" {
		if meta := b.a.packageOf(obj, b.a.unitOf[fn.Prog]); meta == nil || meta.Standard {
			return nil
		}
	}
	return b.a.withBody(fn)
}

// PackageOf returns the package in whose SSA form a function is declared or named.
func (b Bodies) PackageOf(fn *ssa.Function) *source.Package { return b.a.unitOf[fn.Prog].Package }

// OnlyComputes reports whether a function, given arguments that hold no pointer, function or interface, always
// returns and has no effect.
func (b Bodies) OnlyComputes(fn *ssa.Function) bool {
	m := b.a.modelOf(fn)
	if m != nil && !m.fromSource {
		// Of the words with an index, only parts leaves the arguments alone.
		return !m.opaque && !m.streams && !m.unwraps && m.effects == 0 && len(m.arguments) == min(1, len(m.arguments["parts"]))
	}
	b.a.effort = 0
	s := b.a.summaryOf(fn, nil)
	if s == nil {
		return false
	}
	var harmless Effect
	if m != nil && m.total && b.a.isTotal(fn) {
		harmless = libraryPanics | libraryLoops
	}
	return !slices.ContainsFunc(s.facts, func(f fact) bool {
		switch f.kind {
		case doesFact, needsFact:
			return f.effect&^harmless != 0
		case writesFact:
			return true
		}
		return false
	})
}

// Initializer returns the expression that a package variable is declared with, if neither the variable nor
// anything that it leads to can change afterwards, or differ in another build, as by -ldflags=-X. Otherwise it returns nil.
func (b Bodies) Initializer(g *ssa.Global) (ast.Expr, *types.Info) {
	state := b.a.stateOf(PackageVariable{g.Pkg.Pkg.Path(), g.Name()})
	if state.unit == nil || state.changes != "" || state.setByInit {
		return nil, nil
	}
	for _, init := range state.unit.Info.InitOrder {
		if len(init.Lhs) == 1 && init.Lhs[0].Name() == g.Name() && state.unit.VaryingConstant(init.Rhs) == nil &&
			!state.unit.LinkerCanSet(init.Lhs[0], init.Rhs) {
			return init.Rhs, state.unit.Info
		}
	}
	return nil, nil
}
