package effects

import (
	"fmt"
	"go/ast"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// This file has the questions about how long a rewrite would keep memory that is no longer needed.

// EndsSoon reports whether the code is free of the signs that many runs of it may be under way at once: a wait
// that may be long, an open loop around input, output or unknown code, or a call of its own function.
// One call of unknown code is assumed to end soon.
func (c Code) EndsSoon() error {
	if err := c.find(Idles); err != nil {
		return err
	}
	for _, instr := range c.instrs {
		if call, ok := instr.(*ssa.Call); ok && call.Call.StaticCallee() != nil &&
			c.analysis.withBody(call.Call.StaticCallee()) == c.fn {
			return c.obstacle(site{instr: instr}, "is recursive")
		}
		if !closesOpenLoop(instr) {
			continue
		}
		if turn := c.between([]ssa.Instruction{instr}, c.prior[instr]); turn.among(c).find(Unknown|Outside) != nil {
			return c.obstacle(site{instr: instr}, "is in a loop that may run for long")
		}
	}
	return nil
}

func (c Code) among(other Code) Code {
	return c.without(func(instr ssa.Instruction) bool { return !slices.Contains(other.instrs, instr) })
}

// From returns the code of a node, and all that can run after it.
func (f *Func) From(n ast.Node) Code {
	own := f.In(n).instrs
	after := walk(f.next, own)
	return f.Whole().without(func(instr ssa.Instruction) bool { return !after[instr] && !slices.Contains(own, instr) })
}

// CanBeHeldThrough reports whether the memory can be kept while some code runs. It can if the parts of that
// code during which it could otherwise be collected end soon.
func (v Value) CanBeHeldThrough(held Code, making ast.Node) error {
	if !v.found {
		return v.notFound()
	}
	if len(v.deferredUsers()) > 0 {
		return nil // it lives until the function returns in any case
	}
	inUse := v.whileInUse(making)
	return held.without(func(instr ssa.Instruction) bool { return slices.Contains(inUse.instrs, instr) }).EndsSoon()
}

// CanLiveThrough reports whether an original may stay in memory while some code runs, in place of a copy that
// may be far smaller. It asks only about memory that the function made. Other memory may change during a wait,
// which Preserves reports.
func (v Value) CanLiveThrough(c Code) error {
	if len(v.New().objects) == 0 {
		return nil
	}
	if err := c.EndsSoon(); err != nil {
		return fmt.Errorf("the original would stay in memory while %w", err)
	}
	return nil
}

// IsDroppedSoon reports whether the memory stays in the call, and its last use comes soon after some code.
func (v Value) IsDroppedSoon(after ...ast.Node) error {
	if err := v.StaysInCall(); err != nil {
		return err
	}
	return v.whileInUse(after...).EndsSoon()
}

// IsUsedOnlyIn reports whether every use of the memory lies in some code.
func (v Value) IsUsedOnlyIn(c Code, making ast.Node) bool {
	inUse := v.whileInUse(making)
	return v.found && len(v.deferredUsers()) == 0 && len(inUse.among(c).instrs) == len(inUse.instrs)
}
