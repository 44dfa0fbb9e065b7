package effects

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file has the questions about what a piece of code does. Each returns nil for yes, and an *Obstacle for no.

// Lacks reports whether the code has none of the effects. Code that whet cannot see has them all.
func (c Code) Lacks(effects Effect) error { return c.find(effects | unseen) }

// LacksSeen is Lacks for the effects that are seen: it takes unknown code to have none, unless asked about that.
// It may word a finding, and must never decide that a rewrite is safe.
func (c Code) LacksSeen(effects Effect) error { return c.find(effects) }

func (c Code) find(effects Effect) error {
	if c.flow == nil {
		return c.obstacle(site{}, "")
	}
	for _, instr := range c.instrs {
		if effects&Panics != 0 && c.guardedAt != nil && !loadsRangeElement(instr) && indexMayPanic(instr, c.guardedAt.Block()) {
			return c.obstacle(site{instr: instr}, Panics.phrase())
		}
		act := c.actions[instr]
		if act == nil {
			continue
		}
		for _, each := range act.effects {
			if each.effect&effects != 0 {
				return c.obstacle(site{instr, each.within}, each.effect.phrase())
			}
		}
		for _, n := range act.needs {
			at := instr
			if c.guardedAt != nil {
				at = c.guardedAt
			}
			if effects&Panics != 0 && !c.notNil(n.value, at) {
				return c.obstacle(site{instr, n.within}, "may panic on a nil pointer")
			}
		}
	}
	return nil
}

// inputs returns the objects that the code can reach from values which were worked out before it.
func (c Code) inputs() refs {
	var found refs
	for _, instr := range c.instrs {
		if is[*ssa.DebugRef](instr) {
			continue
		}
		for _, operand := range instr.Operands(nil) {
			if made, ok := (*operand).(ssa.Instruction); !ok || !slices.Contains(c.instrs, made) {
				found = found.add(c.of(*operand))
			}
		}
	}
	return c.reach(found)
}

// isScratch reports whether an object is made by the code, on this very run of it.
func (c Code) isScratch(o *object, inputs refs) bool {
	return slices.Contains(c.instrs, o.made) && !inputs.has(o)
}

// ChangesNoMemory reports whether the code writes only to memory that it made itself. It may assign
// to local variables that no closure or pointer shares.
func (c Code) ChangesNoMemory() error {
	if err := c.find(unseen); err != nil {
		return err
	}
	return c.ChangesNoMemorySeen()
}

// ChangesNoMemorySeen is ChangesNoMemory for the writes that are seen. Like LacksSeen, it is only for wording a finding.
func (c Code) ChangesNoMemorySeen() error {
	if c.flow == nil {
		return c.obstacle(site{}, "")
	}
	inputs := c.inputs()
	for _, instr := range c.instrs {
		for _, w := range c.actionOf(instr).writes {
			if !c.isScratch(w.object, inputs) {
				return c.obstacle(site{instr, w.within}, "changes memory that other code can see")
			}
		}
	}
	return nil
}

// ChangesOnlyLocals reports whether the code writes only to memory that is gone when the function returns,
// and that no deferred call sees.
func (c Code) ChangesOnlyLocals() error {
	if err := c.find(unseen); err != nil {
		return err
	}
	inputs := c.inputs()
	for _, instr := range c.instrs {
		for _, w := range c.actionOf(instr).writes {
			v := Value{Func: c.Func, objects: refTo(w.object), found: true}
			if !c.isScratch(w.object, inputs) && (v.StaysInCall() != nil || len(v.deferredUsers()) > 0) {
				return c.obstacle(site{instr, w.within}, "changes memory that other code can see")
			}
		}
	}
	return nil
}

func (f *Func) actionOf(instr ssa.Instruction) action {
	if act := f.actions[instr]; act != nil {
		return *act
	}
	return action{}
}

// CanDrop reports whether nothing but its value would be missed if the code did not run.
func (c Code) CanDrop() error {
	if err := c.Lacks(Anything &^ (Loops | Varies | SeesCallers)); err != nil {
		return err
	}
	return c.ChangesNoMemory()
}

// CanRepeat reports whether running the code twice in a row is the same as running it once, apart from
// what other goroutines do in between.
func (c Code) CanRepeat() error {
	if err := c.Lacks(Anything &^ (Panics | Loops | Synchronises)); err != nil {
		return err
	}
	return c.ChangesNoMemory()
}

// CanRunDeeper reports whether the code does the same with more frames on the stack between it and its
// function's caller. Code that whet cannot see is assumed to look no further than the line that calls it.
func (c Code) CanRunDeeper() error { return c.find(SeesCallers) }

// CanSink reports whether a declaration can move down to just before a later statement, which does not always run.
func (f *Func) CanSink(declaration, stmt ast.Node) error {
	moved := f.In(declaration)
	if err := moved.CanDrop(); err != nil {
		return err
	}
	if err := moved.Lacks(Varies); err != nil {
		return err
	}
	passed, reads := f.Before(declaration, stmt), moved.Reads()
	if err := passed.Preserves(reads); err != nil {
		return err
	}
	// The inputs now live until the statement, and may be far larger than the value that is made from them.
	if slices.ContainsFunc(reads.variables, func(v *types.Var) bool { return len(labelsOf(v.Type(), anyLabel)) > 0 }) {
		if err := passed.EndsSoon(); err != nil {
			return fmt.Errorf("its inputs would stay in memory while %w", err)
		}
	}
	return nil
}

// CanHoist reports whether an expression can be worked out once in front of a statement, even if control
// would not have come to it. The statement is a loop around the expression, or one that comes before it.
func (f *Func) CanHoist(e ast.Expr, stmt ast.Node) error {
	moved, passed := f.In(e), f.In(stmt)
	if entries := passed.entries(); len(entries) > 0 {
		moved.guardedAt = entries[0]
	}
	if err := moved.Lacks(Anything); err != nil {
		return err
	}
	if err := moved.ChangesNoMemory(); err != nil {
		return err
	}
	passed.instrs = append(passed.instrs, f.Between(stmt, e).instrs...)
	return passed.Except(e).Preserves(moved.Reads())
}

// Memory is a set of variables and places.
type Memory struct {
	variables []*types.Var
	places    []access
	// unknown is set if it may be any memory that other code can reach.
	unknown bool
	// zone is set if it has time.Local, which package time reads. Only an assignment that is seen is taken to change that.
	zone bool
}

// And returns the union of two sets.
func (m Memory) And(other Memory) Memory {
	return Memory{slices.Concat(m.variables, other.variables), slices.Concat(m.places, other.places), m.unknown || other.unknown, m.zone || other.zone}
}

// PackageVariables returns the qualified names of the package variables in the set, other than structs and arrays.
func (m Memory) PackageVariables() (names []string) {
	for _, place := range m.places {
		if name, ok := strings.CutPrefix(place.cell.label, variablePrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// Reads returns what the code's results depend on.
func (c Code) Reads() (m Memory) {
	if c.flow == nil {
		return m
	}
	m.unknown = c.find(unseen) != nil
	inputs := c.inputs()
	for _, instr := range c.instrs {
		if v, assigns := c.variableAt(instr); v != nil && !assigns && !c.declares(v) {
			m.variables = append(m.variables, v)
		}
		m.zone = m.zone || slices.Contains(c.actionOf(instr).variables, localZone)
		for _, r := range c.actionOf(instr).reads {
			if !c.isScratch(r.object, inputs) {
				m.places = append(m.places, r)
			}
		}
	}
	if m.unknown {
		for _, each := range inputs.add(refTo(c.shared)) {
			m.places = append(m.places, access{object: each.to})
		}
	}
	return m
}

func (c Code) declares(v *types.Var) bool {
	return slices.ContainsFunc(c.nodes, span{v.Pos(), v.Pos()}.within)
}

// Elements returns the elements of the slice or the map that an expression yields.
func (f *Func) Elements(e ast.Expr) (m Memory) {
	v := f.valueOf(e)
	if v == nil {
		return Memory{unknown: true}
	}
	for _, each := range f.of(v) {
		for _, c := range elementCells(v.Type()) {
			m.places = append(m.places, access{object: each.to, cell: c})
		}
	}
	return m
}

// Preserves reports whether nothing that happens while the code runs can change the memory.
func (c Code) Preserves(m Memory) error { return c.preserves(m, true) }

// PreservesSeen is Preserves for the writes that are seen, and go by the same path as the reads.
// Like LacksSeen, it is only for wording a finding.
func (c Code) PreservesSeen(m Memory) error { return c.preserves(m, false) }

func (c Code) preserves(m Memory, sure bool) error {
	if c.flow == nil {
		return c.obstacle(site{}, "")
	}
	exposedAt := c.exposure()
	if !sure {
		exposedAt = func(*object, ssa.Instruction) bool { return false }
	}
	for _, instr := range c.instrs {
		if v, assigns := c.variableAt(instr); assigns && slices.Contains(m.variables, v) {
			return c.obstacle(site{instr: instr}, "assigns to "+v.Name())
		}
		act := c.actionOf(instr)
		for _, w := range act.writes {
			conflicts := func(place access) bool {
				mayAlias := w.object == place.object ||
					(exposedAt(w.object, instr) && exposedAt(place.object, instr) && (!w.object.isLocal() || !place.object.isLocal()))
				return mayAlias && w.cell.overlaps(place.cell)
			}
			setsZone := m.zone && w.cell.label == variablePrefix+"time.Local"
			if setsZone || slices.ContainsFunc(m.places, conflicts) || (m.unknown && exposedAt(w.object, instr)) {
				return c.obstacle(site{instr, w.within}, "may change it")
			}
		}
		for _, each := range act.effects {
			if !sure || each.effect&disturbs == 0 {
				continue
			}
			if m.unknown || slices.ContainsFunc(m.places, func(place access) bool { return exposedAt(place.object, instr) }) {
				return c.obstacle(site{instr, each.within}, each.effect.phrase()+", and other code may change it meanwhile")
			}
		}
	}
	return nil
}

// exposure returns a test of whether other code may have got hold of an object by the time that an instruction runs.
func (f *Func) exposure() func(*object, ssa.Instruction) bool {
	after := map[*object]map[ssa.Instruction]bool{}
	return func(o *object, instr ssa.Instruction) bool {
		if !o.isLocal() {
			return true
		}
		if after[o] == nil {
			var starts []ssa.Instruction
			for _, sites := range o.exposed {
				for _, at := range sites {
					starts = append(starts, at.instr)
				}
			}
			after[o] = walk(f.next, starts)
			for _, start := range starts {
				after[o][start] = true
			}
		}
		return after[o][instr]
	}
}
