package effects

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file answers whether the result of some code can be stored and used again in a later call.

// PackageVariable names a package variable in a way that means the same in every unit.
type PackageVariable struct{ Path, Name string }

// localZone is read by the functions of package time that make or parse a time.
var localZone = PackageVariable{"time", "Local"}

// CanRemember reports whether the code, if it returns, does nothing but compute, and gives equal results whenever its
// local inputs are equal. A run that panics or exits stores nothing, so it may do anything on its way there.
//
// The package variables that the code reads must not change after initialization. Exported ones of a basic type
// can, and are returned: they belong in the key.
func (c Code) CanRemember() (varying []PackageVariable, err error) {
	if c.flow == nil {
		return nil, c.obstacle(site{}, "")
	}
	for _, instr := range c.instrs {
		if last := fatalEnd(instr); last != nil && slices.Contains(c.instrs, last) {
			continue
		}
		for _, each := range c.actionOf(instr).effects {
			if !each.fatal && each.effect&^(Panics|Loops|libraryPanics|libraryLoops) != 0 {
				return nil, c.obstacle(site{instr, each.within}, each.effect.phrase())
			}
		}
	}
	if err := c.ChangesNoMemorySeen(); err != nil {
		return nil, err
	}
	for _, instr := range c.instrs {
		for _, v := range c.actionOf(instr).variables {
			state := c.analysis.stateOf(v)
			switch {
			case state.assignable && !slices.Contains(varying, v):
				varying = append(varying, v)
			case state.changes != "":
				return nil, c.obstacle(site{instr, state.within}, "reads "+v.Name+", which "+state.changes)
			case state.unit == c.unit && c.mayRunDuringInit(v, state.setByInit):
				return nil, c.obstacle(site{instr: instr}, "reads "+v.Name+", and may run before that is set")
			}
		}
	}
	return varying, nil
}

// ResultsMayHold reports whether what the function returns may share memory, the bytes of a string included, with a parameter.
func (f *Func) ResultsMayHold(param *types.Var) bool {
	return f.flow == nil || slices.ContainsFunc(f.returns(), func(ret *ssa.Return) bool { return f.mayHold(f.operands(ret), param) })
}

// MayHold is ResultsMayHold for one value.
func (v Value) MayHold(param *types.Var) bool { return !v.found || v.mayHold(v.objects, param) }

func (f *Func) mayHold(objects refs, param *types.Var) bool {
	index := slices.IndexFunc(f.fn.Params, func(p *ssa.Parameter) bool { return p.Object() == param })
	// A variable that is no parameter may refer to anything.
	return slices.ContainsFunc(f.reach(objects), func(r ref) bool { return index < 0 || (!r.to.isLocal() && r.to.path.root == index) })
}

// fatalEnd returns the panic or the exit that is sure to follow an instruction in its block, or nil.
// In a function that defers a call, a panic may be recovered from, so there is none.
func fatalEnd(instr ssa.Instruction) ssa.Instruction {
	if instr == nil || instr.Parent().Recover != nil || loopOf(instr.Parent()) != nil {
		return nil
	}
	instrs := instr.Block().Instrs
	if last := instrs[len(instrs)-1]; is[*ssa.Panic](last) {
		return last
	}
	// Only short blocks are searched, so that a long one does not take quadratic time.
	const longest = 64
	if len(instrs) > longest {
		return nil
	}
	for _, later := range instrs[slices.Index(instrs, instr):] {
		if call, ok := later.(*ssa.Call); ok && neverReturns(call.Call.StaticCallee()) {
			return later
		}
	}
	return nil
}

func neverReturns(fn *ssa.Function) bool {
	if fn == nil || fn.Object() == nil || fn.Object().Pkg() == nil {
		return false
	}
	path, name := fn.Object().Pkg().Path(), fn.Name()
	return (path == "log" && (strings.HasPrefix(name, "Panic") || strings.HasPrefix(name, "Fatal"))) || (path == "os" && name == "Exit")
}

// doesFatally records an effect that a callee has only on its way to a panic or an exit.
func (f *flow) doesFatally(effect Effect, within token.Pos) {
	if effect != 0 {
		f.action().effects = append(f.action().effects, caused{effect: effect, within: within, fatal: true})
	}
}

// noteVariables records the package variables that an instruction names.
func (f *flow) noteVariables(instr ssa.Instruction) {
	var operands [4]*ssa.Value
	for _, operand := range instr.Operands(operands[:0]) {
		if global, ok := (*operand).(*ssa.Global); ok {
			f.usesVariables(PackageVariable{global.Pkg.Pkg.Path(), global.Name()})
		}
	}
}

func (f *flow) usesVariables(more ...PackageVariable) {
	// Code that may do anything is never remembered, and in a large program its list would be long.
	if f.actions != nil && (f.whole || !f.isUnknown) {
		f.action().variables = withVariables(f.action().variables, more)
	}
}

// inheritVariables records those that a callee names. The tables behind a total library function do not change, and are left out.
func (f *flow) inheritVariables(s *summary, total bool) {
	if f.actions == nil {
		return
	}
	for _, v := range s.variables {
		if meta := f.analysis.source.Graph.Package(v.Path); !total || v == localZone || meta == nil || !meta.Standard {
			f.usesVariables(v)
		}
	}
}

// withVariables returns the union of two sets. It may append to the first.
func withVariables(known, more []PackageVariable) []PackageVariable {
	for _, v := range more {
		if !slices.Contains(known, v) {
			known = append(known, v)
		}
	}
	return known
}

// readsLocalZone reports whether a library function's result may depend on time.Local, which a program can assign.
func readsLocalZone(fn *ssa.Function) bool {
	obj, ok := fn.Object().(*types.Func)
	if !ok || obj.Pkg() == nil || obj.Pkg().Path() != "time" || obj.Name() == "ParseDuration" {
		return false
	}
	return receiverName(obj) == "" || receiverName(obj) == "Time"
}
