package effects

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// This file has the questions about what becomes of one value's memory. Each returns nil for yes, and an *Obstacle for no.

// Value is the memory that an expression refers to directly.
type Value struct {
	*Func
	objects refs
	// found is not set if the expression has no instruction, as in code that cannot be reached.
	found bool
	// isFlat is set if the memory is known to lead to nothing that can change.
	isFlat bool
	// copied has the results that a rewrite returns as copies.
	copied []ssa.Value
}

// Value returns the memory that an expression refers to. For a call with several results, it is that of the first.
func (f *Func) Value(e ast.Expr) Value {
	v := f.valueOf(e)
	if v == nil {
		return Value{Func: f}
	}
	t := v.Type()
	if results, ok := t.(*types.Tuple); ok && results.Len() > 0 {
		t = results.At(0).Type()
	}
	return Value{Func: f, objects: f.of(v), found: true, isFlat: holdsOnlyImmutable(t)}
}

// Variable returns the memory of a local variable whose address is taken.
func (f *Func) Variable(variable *types.Var) Value {
	v := Value{Func: f}
	if f.flow == nil {
		return v
	}
	for _, o := range f.objects {
		if alloc, ok := o.made.(*ssa.Alloc); ok && alloc.Pos() == variable.Pos() {
			v.objects, v.found = v.objects.add(refTo(o)), true
		}
	}
	return v
}

// New keeps only the memory that the function itself allocates.
func (v Value) New() Value {
	v.objects = slices.DeleteFunc(slices.Clone(v.objects), func(r ref) bool { return !r.to.isLocal() })
	return v
}

// Deep adds the memory that the value leads to, as far as the function itself allocates it.
func (v Value) Deep() Value {
	if v.found {
		v.objects = v.reach(v.objects)
	}
	return v.New()
}

// MadeBy returns the memory that a call allocates and its result leads to. It leaves out what the call is passed.
func (f *Func) MadeBy(call *ast.CallExpr) Value {
	v, own := f.Value(call).Deep(), f.In(call).OnlyCall(call).instrs
	v.objects = slices.DeleteFunc(v.objects, func(r ref) bool { return !slices.Contains(own, r.to.made) })
	v.found = v.found && len(v.objects) > 0
	return v
}

// ReturnedAsCopy leaves out of the questions some results of the function, which a rewrite replaces by copies.
func (v Value) ReturnedAsCopy(results ...ast.Expr) Value {
	for _, e := range results {
		v.copied = append(slices.Clip(v.copied), v.valueOf(e))
	}
	return v
}

func (v Value) notFound() error {
	if v.flow == nil {
		return v.obstacle(site{}, "")
	}
	return &Obstacle{Line: v.line, Does: "starts a function in which whet cannot follow the value"}
}

// reaches reports whether any of the objects can be reached from a value.
func (v Value) reaches(from refs) bool {
	return slices.ContainsFunc(v.reach(from), func(r ref) bool { return v.objects.has(r.to) })
}

// StaysInCall reports whether nothing refers to the memory once the function has returned.
func (v Value) StaysInCall() error { return v.staysInCall(invoked) }

// The methods whose names start with Seems may word a finding, and must never decide that a rewrite is safe.

// SeemsReusable is CanReuse, except that it trusts every contract and the value's own methods.
func (v Value) SeemsReusable() bool { return v.staysInCall(handed) == nil && v.endsWithTurn() == nil }

// SeemsToStayInCall is StaysInCall, with the same trust.
func (v Value) SeemsToStayInCall() bool { return v.staysInCall(handed) == nil }

// SeemsDropped reports whether nothing is seen to keep the memory. Unknown code may.
func (v Value) SeemsDropped() bool { return v.staysInCall(kept) == nil }

var exposurePhrases = [exposures]string{
	stored:  "stores it where the caller can reach it",
	invoked: "calls a method that whet cannot see, which may keep it",
	handed:  "passes it to code that may keep it",
	kept:    "keeps it",
}

func (v Value) staysInCall(least exposure) error {
	if !v.found {
		return v.notFound()
	}
	for _, each := range v.objects {
		o := each.to
		if !o.isLocal() {
			return &Obstacle{Line: v.line, Does: "starts a function that may not have made this memory itself"}
		}
		for _, how := range []exposure{kept, stored, handed, invoked} {
			if sites := o.exposed[how]; len(sites) > 0 && (how == stored || how >= least) {
				return v.obstacle(sites[0], exposurePhrases[how])
			}
		}
	}
	for _, ret := range v.returns() {
		for _, result := range ret.Operands(nil) {
			if !slices.Contains(v.copied, *result) && v.reaches(v.of(*result)) {
				return v.obstacle(site{instr: ret}, "returns it")
			}
		}
	}
	if least > invoked {
		return nil
	}
	return v.keepsContracts()
}

func (v Value) keepsContracts() error {
	for _, each := range v.objects {
		for _, l := range each.to.passings {
			if b := v.analysis.breachOf(l.contract, v.unit); b != nil {
				return v.obstacle(site{l.instr, b.within}, "may pass it to "+b.name+", which may keep it")
			}
		}
	}
	return nil
}

// CanLendTo reports whether a buffer can be reused after a method of some unknown value, such as Read, has had it.
func (f *Func) CanLendTo(method string) error {
	if f.flow == nil {
		return f.obstacle(site{}, "")
	}
	if b := f.analysis.breachOf(contractNamed(method), f.unit); b != nil {
		return f.obstacle(site{within: b.within}, "starts a function that may call "+b.name+", which may keep its argument")
	}
	return nil
}

// CanReuse reports whether one piece of memory can serve every run of the code that allocates the value:
// nothing refers to it after the call, and nothing refers to the last one when the next is made.
func (v Value) CanReuse() error {
	if err := v.StaysInCall(); err != nil {
		return err
	}
	return v.endsWithTurn()
}

// CanReuseWithContents is CanReuse for a value and the memory that it comes to lead to, as a buffer does to its array.
func (v Value) CanReuseWithContents() error {
	all := v.Deep()
	if err := all.StaysInCall(); err != nil {
		return err
	}
	return all.endsBeforeNext(v.New().objects)
}

func (v Value) endsWithTurn() error { return v.endsBeforeNext(v.objects) }

// endsBeforeNext reports whether the memory is done with by the time that any of some objects is made again.
func (v Value) endsBeforeNext(objects refs) error {
	for _, each := range objects {
		made := each.to.made
		// A call that was deferred earlier runs later than one that puts the memory back in a pool.
		for _, user := range v.deferredUsers() {
			if walk(v.next, []ssa.Instruction{user})[made] {
				return v.obstacle(site{instr: user}, "defers a call that may use it after the next one is made")
			}
		}
		if user := v.usedAcross(made); user != nil {
			return v.obstacle(site{instr: user}, "may use it after the next one is made")
		}
	}
	return nil
}

// deferredUsers returns the defer instructions whose calls can reach the memory.
func (v Value) deferredUsers() (found []ssa.Instruction) {
	for _, instr := range v.instrs {
		if is[*ssa.Defer](instr) && v.reaches(v.operands(instr)) {
			found = append(found, instr)
		}
	}
	return found
}

// usedAcross returns an instruction that can use the memory from one run of its allocation after the next has begun.
func (v Value) usedAcross(made ssa.Instruction) ssa.Instruction {
	after := walk(v.next, []ssa.Instruction{made})
	if !after[made] {
		return nil // it is not in a loop
	}
	for _, user := range v.instrs {
		if !after[user] || is[*ssa.DebugRef](user) {
			continue
		}
		for _, operand := range user.Operands(nil) {
			if v.isLiveAcross(*operand, user, made) {
				return user
			}
		}
	}
	return nil
}

// isLiveAcross reports whether an operand leads to the memory, and can have been worked out before the last run of made.
func (v Value) isLiveAcross(operand ssa.Value, user, made ssa.Instruction) bool {
	if operand == nil || !v.reaches(v.of(operand)) {
		return false
	}
	defined, ok := declaration(operand).(ssa.Instruction)
	if !ok {
		return true
	}
	if defined == made {
		return false
	}
	// A phi uses each operand at the end of the block that it comes from.
	users := []ssa.Instruction{user}
	if phi, ok := user.(*ssa.Phi); ok {
		users = nil
		for i, edge := range phi.Edges {
			if from := phi.Block().Preds[i]; edge == operand {
				users = append(users, from.Instrs[len(from.Instrs)-1])
			}
		}
	}
	reached := walk(v.next, []ssa.Instruction{made}, defined)
	return slices.ContainsFunc(users, func(instr ssa.Instruction) bool { return reached[instr] })
}

// UnchangedBy reports whether the code leaves the memory as it is, as far as it is not passed to unknown code.
func (v Value) UnchangedBy(c Code) error {
	return v.untouchedBy(c, func(act action) []access { return act.writes }, "may change it")
}

// NotInspectedBy reports whether the code cannot tell the memory from an equal piece: by its address,
// by its capacity, or because nil differs from empty.
func (v Value) NotInspectedBy(c Code) error {
	return v.untouchedBy(c, func(act action) []access { return act.inspects }, "can tell it from an equal one")
}

func (v Value) untouchedBy(c Code, accesses func(action) []access, does string) error {
	if !v.found {
		return v.notFound()
	}
	for _, instr := range c.instrs {
		for _, a := range accesses(v.actionOf(instr)) {
			if v.objects.has(a.object) {
				return v.obstacle(site{instr, a.within}, does)
			}
		}
	}
	return nil
}

// NotKeptBy reports whether a call leaves no reference to the memory behind: in its results, in other memory, or
// because it runs later.
func (v Value) NotKeptBy(call *ast.CallExpr) error {
	if !v.found {
		return v.notFound()
	}
	for _, instr := range v.In(call).instrs {
		if !is[ssa.CallInstruction](instr) || instr.(ssa.CallInstruction).Common().Pos() != call.Lparen {
			continue
		}
		made, ok := instr.(*ssa.Call)
		if !ok {
			return v.obstacle(site{instr: instr}, "runs later")
		}
		for i := range max(1, made.Call.Signature().Results().Len()) {
			if v.reaches(v.values[component{made, i}]) {
				return v.obstacle(site{instr: instr}, "returns it")
			}
		}
		for _, kept := range v.actionOf(instr).keeps {
			if v.reaches(refTo(kept.object)) {
				return v.obstacle(site{instr, kept.within}, "may keep it")
			}
		}
	}
	return v.keepsContracts()
}

// Whole returns all of the function's code.
func (f *Func) Whole() Code {
	if f.flow == nil {
		return Code{Func: f}
	}
	return Code{Func: f, instrs: f.instrs}
}

// CanShare reports whether every call can use one value in place of a new one each: after the code that
// makes it, it is only read, and it stays in the call.
func (v Value) CanShare(making ...ast.Node) error {
	if err := v.StaysInCall(); err != nil {
		return err
	}
	rest := v.Whole().Except(making...)
	// What the value holds is shared along with it, unless that was there before.
	all := v.Deep()
	made := v.In(making...).instrs
	all.objects = slices.DeleteFunc(all.objects, func(r ref) bool { return !slices.Contains(made, r.to.made) })
	if err := all.UnchangedBy(rest); err != nil {
		return err
	}
	if !v.isFlat {
		if err := cmp.Or(all.StaysInCall(), all.NotInspectedBy(rest)); err != nil {
			return err
		}
	}
	return v.NotInspectedBy(rest)
}

// SeemsOnlyRead reports whether the memory stays in the call and is not changed after the code that makes it.
// It trusts every contract.
func (v Value) SeemsOnlyRead(making ...ast.Node) bool {
	v = v.New()
	return v.staysInCall(handed) == nil && len(v.deferredUsers()) == 0 && v.UnchangedBy(v.Whole().Except(making...)) == nil
}

// CanReadOriginal reports whether the code that reads a copy could read the original in its place.
// The nodes are the code that makes the copy, in order.
func (v Value) CanReadOriginal(original ast.Expr, making ...ast.Node) error {
	return v.canReadInstead(original, v.Elements(original), making...)
}

// CanReadSource is CanReadOriginal for a copy that a call makes, of something that one of its inputs leads to.
func (v Value) CanReadSource(input ast.Expr, call *ast.CallExpr) error {
	reads := v.In(call).Reads()
	reads.variables = nil // the original is named only once, where the call was
	return v.canReadInstead(input, reads, call)
}

func (v Value) canReadInstead(original ast.Expr, elements Memory, making ...ast.Node) error {
	v = v.New()
	if err := v.StaysInCall(); err != nil {
		return err
	}
	rest := v.Whole().Except(making...)
	if err := v.UnchangedBy(rest); err != nil {
		return err
	}
	if err := v.NotInspectedBy(rest); err != nil {
		return err
	}
	if users := v.deferredUsers(); len(users) > 0 {
		return v.obstacle(site{instr: users[0]}, "reads the copy only when the function returns")
	}
	// A copy that is read on a later turn has to outlast all that the loop does to the original.
	if err := v.endsWithTurn(); err != nil {
		return err
	}
	inUse := v.whileInUse(making...)
	if err := inUse.Preserves(elements); err != nil {
		return err
	}
	return v.Value(original).CanLiveThrough(inUse)
}

// whileInUse returns the code that can run after the value is made, up to and including its last use.
// It follows one run of the code that makes the value, so it holds only for a value that ends with its turn.
func (v Value) whileInUse(making ...ast.Node) Code {
	users := v.Whole().Except(making...).without(func(instr ssa.Instruction) bool {
		return is[*ssa.DebugRef](instr) || !v.reaches(v.operands(instr))
	})
	return v.between(v.In(making...).instrs, users.instrs)
}

// IsShortLived reports whether the value is dropped soon after the code that makes it: it stays in the
// call, one lives at a time, and nothing waits while it is in use.
func (v Value) IsShortLived(making ast.Node) error {
	if err := v.CanReuse(); err != nil {
		return err
	}
	if users := v.deferredUsers(); len(users) > 0 {
		return v.obstacle(site{instr: users[0]}, "keeps it until the function returns")
	}
	return v.whileInUse(making).Lacks(Blocks | Outside)
}
