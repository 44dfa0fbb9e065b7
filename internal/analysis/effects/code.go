package effects

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/toolchain/source"
)

// This file ties a function's syntax to its instructions, and finds the paths between them.

// Func is a declared function or a closure, ready for questions about its code.
type Func struct {
	// flow is nil if the function could not be analysed. Every question then has the answer no.
	*flow
	subject *ssa.Function // also if there is no flow
	file    *source.File
	// line is that of the function itself, for the answer when there is no flow.
	line int

	spans map[ssa.Instruction]span
	next  map[ssa.Instruction][]ssa.Instruction
	prior map[ssa.Instruction][]ssa.Instruction
	// assigned has the expressions that are assigned to.
	assigned map[ast.Expr]bool
}

// span is the syntax that an instruction comes from.
type span struct{ pos, end token.Pos }

func (s span) within(n ast.Node) bool { return n.Pos() <= s.pos && s.end <= n.End() }

// Of returns the analysis of the innermost function or closure of fn that a node lies in.
// A closure's own literal lies in the function around it.
func Of(fn *source.Func, n ast.Node) *Func {
	a := analysisOf(fn.Package.Program)
	f := &Func{file: fn.File, line: fn.File.Line(fn.Decl.Pos())}
	u := a.unit(fn.Package.Package)
	if u == nil || u.declared(fn.Decl) == nil {
		return f
	}
	inner := innermost(u.declared(fn.Decl), n)
	// An answer can combine memory and code from two calls of Of, and is right only if both have one graph.
	// So the graph that is dropped is always the one that was asked about longest ago.
	if i := slices.IndexFunc(a.funcs, func(known *Func) bool { return known.subject == inner }); i >= 0 {
		f = a.funcs[i]
		a.funcs = slices.Delete(a.funcs, i, i+1)
	} else {
		f.build(a, inner)
	}
	a.funcs = append(a.funcs, f)
	if len(a.funcs) > mostFuncs {
		a.funcs = slices.Delete(a.funcs, 0, 1)
	}
	return f
}

func (f *Func) build(a *analysis, fn *ssa.Function) {
	f.subject = fn
	a.effort = 0
	f.flow = a.analyse(fn, nil, true, longestPath)
	if f.flow == nil {
		f.flow = a.analyse(fn, nil, true, 0)
	}
	if f.flow != nil {
		f.findSpans()
		f.findEdges()
	}
}

func innermost(fn *ssa.Function, n ast.Node) *ssa.Function {
	for _, anon := range fn.AnonFuncs {
		if literal, ok := anon.Syntax().(*ast.FuncLit); ok && (span{n.Pos(), n.End()}).within(literal.Body) {
			return innermost(anon, n)
		}
		if loopOf(anon) != nil {
			if inner := innermost(anon, n); inner != anon {
				return inner
			}
		}
	}
	return fn
}

func (f *Func) ownSpan(instr ssa.Instruction) (span, bool) {
	if ref, ok := instr.(*ssa.DebugRef); ok {
		return span{ref.Expr.Pos(), ref.Expr.End()}, true
	}
	if call, ok := instr.(*ssa.Call); ok && len(call.Call.Args) == 1 && loopBody(call.Call.Args[0]) != nil {
		instr = call.Call.Args[0].(*ssa.MakeClosure)
	}
	if body := loopBody(instr); body != nil {
		return span{loopOf(body).Range, loopOf(body).Range + 1}, true
	}
	// The position of a go or defer instruction is its keyword, which lies outside the call.
	if call, ok := instr.(ssa.CallInstruction); ok && call.Common().Pos().IsValid() {
		return span{call.Common().Pos(), call.Common().Pos() + 1}, true
	}
	// A parameter that lives in memory is stored there on entry, which belongs to no statement.
	if store, ok := instr.(*ssa.Store); ok && !store.Pos().IsValid() && is[*ssa.Parameter](store.Val) &&
		store.Addr.Pos() == store.Val.Pos() {
		return span{store.Val.Pos(), store.Val.Pos() + 1}, true
	}
	if store, ok := instr.(*ssa.Store); ok {
		// The store of a variadic argument belongs to the call, and not to the argument.
		if element, ok := store.Addr.(*ssa.IndexAddr); ok && is[*ssa.Alloc](element.X) &&
			element.X.(*ssa.Alloc).Comment == "varargs" {
			return f.ownSpan(element.X.(*ssa.Alloc))
		}
		// The store of a literal's element has the element's position. It belongs to the literal, so its span starts earlier.
		if store.Pos().IsValid() && labelAt(store.Addr) != anyLabel && !f.isAssignedAt(store.Pos()) {
			return span{store.Pos() - 1, store.Pos() + 1}, true
		}
	}
	// The way to a method's receiver may have no position. It belongs to the call, and not to the argument that comes next.
	if call := callOnReceiver(instr); call != nil && !instr.Pos().IsValid() {
		return f.ownSpan(call)
	}
	// A phi has the position of its variable's declaration, which may be far away.
	return span{instr.Pos(), instr.Pos() + 1}, instr.Pos().IsValid() && !is[*ssa.Phi](instr)
}

// callOnReceiver returns the call of a method whose receiver an instruction loads or selects, or nil.
func callOnReceiver(instr ssa.Instruction) *ssa.Call {
	if !is[*ssa.UnOp](instr) && !is[*ssa.FieldAddr](instr) {
		return nil
	}
	receiver := instr.(ssa.Value)
	for _, user := range *receiver.Referrers() {
		call, ok := user.(*ssa.Call)
		if ok && !call.Call.IsInvoke() && call.Call.Signature().Recv() != nil && call.Call.Args[0] == receiver {
			return call
		}
	}
	return nil
}

// findSpans gives an instruction that has no position the span of the next one in its block that has,
// or else of the one before it. A block with no position at all takes after the block that dominates it.
func (f *Func) findSpans() {
	f.spans, f.assigned = map[ssa.Instruction]span{}, assignedExpressions(f.fn.Syntax())
	var visit func(fn *ssa.Function)
	visit = func(fn *ssa.Function) {
		for _, block := range fn.DomPreorder() {
			current := span{fn.Syntax().Pos(), fn.Syntax().End()}
			if above := block.Idom(); above != nil {
				current = f.spans[above.Instrs[len(above.Instrs)-1]]
			}
			for _, instr := range block.Instrs {
				if s, ok := f.ownSpan(instr); ok {
					current = s
				}
			}
			for _, instr := range slices.Backward(block.Instrs) {
				if s, ok := f.ownSpan(instr); ok {
					current = s
				}
				f.spans[instr] = current
				if body := loopBody(instr); body != nil {
					visit(body)
				}
			}
		}
	}
	visit(f.fn)
}

func (f *Func) isAssignedAt(pos token.Pos) bool {
	for target := range f.assigned {
		if target != nil && (span{pos, pos}).within(target) {
			return true
		}
	}
	return false
}

func assignedExpressions(body ast.Node) map[ast.Expr]bool {
	names := map[ast.Expr]bool{}
	for n := range ast.Preorder(body) {
		var targets []ast.Expr
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = n.Lhs
		case *ast.IncDecStmt:
			targets = []ast.Expr{n.X}
		case *ast.RangeStmt:
			targets = []ast.Expr{n.Key, n.Value}
		case *ast.ValueSpec:
			for _, name := range n.Names {
				targets = append(targets, name)
			}
		}
		for _, target := range targets {
			names[ast.Unparen(target)] = true
		}
	}
	return names
}

// findEdges builds the graph of control flow between single instructions. The call of an iterator
// leads into the loop's body, and the end of that body leads back to the call.
func (f *Func) findEdges() {
	f.next, f.prior = map[ssa.Instruction][]ssa.Instruction{}, map[ssa.Instruction][]ssa.Instruction{}
	link := func(from, to ssa.Instruction) {
		f.next[from], f.prior[to] = append(f.next[from], to), append(f.prior[to], from)
	}
	calls := map[*ssa.Function]ssa.Instruction{}
	for _, instr := range f.instrs {
		if call, ok := instr.(*ssa.Call); ok && len(call.Call.Args) == 1 && loopBody(call.Call.Args[0]) != nil {
			body := loopBody(call.Call.Args[0])
			calls[body] = call
			link(call, body.Blocks[0].Instrs[0])
		}
	}
	for _, instr := range f.instrs {
		block := instr.Block()
		if instr != block.Instrs[0] {
			continue
		}
		for i, to := range block.Instrs[1:] {
			link(block.Instrs[i], to)
		}
		last := block.Instrs[len(block.Instrs)-1]
		for _, to := range block.Succs {
			link(last, to.Instrs[0])
		}
		if call := calls[block.Parent()]; call != nil && is[*ssa.Return](last) {
			link(last, call)
		}
	}
}

// walk returns the instructions that one or more edges lead to from the starts, without going through a barrier.
func walk(edges map[ssa.Instruction][]ssa.Instruction, starts []ssa.Instruction, barriers ...ssa.Instruction) map[ssa.Instruction]bool {
	reached := map[ssa.Instruction]bool{}
	for pending := slices.Clone(starts); len(pending) > 0; pending = pending[1:] {
		for _, to := range edges[pending[0]] {
			if !reached[to] && !slices.Contains(barriers, to) {
				reached[to], pending = true, append(pending, to)
			}
		}
	}
	return reached
}

// Code is a set of a function's instructions.
type Code struct {
	*Func
	instrs []ssa.Instruction
	// nodes are the syntax that it was made from, if any.
	nodes []ast.Node
	// guardedAt, if set, is where the code is to run instead, so that only what is known there rules out
	// a nil pointer or an index out of range.
	guardedAt ssa.Instruction
}

// In returns the code of some nodes.
func (f *Func) In(nodes ...ast.Node) Code {
	c := Code{Func: f, nodes: nodes}
	if f.flow == nil {
		return c
	}
	for _, instr := range f.instrs {
		if slices.ContainsFunc(nodes, f.spans[instr].within) {
			c.instrs = append(c.instrs, instr)
		}
	}
	return c
}

// Between returns the code that can run after from and up to one of the ends, without from running again.
// It includes the ends themselves.
func (f *Func) Between(from ast.Node, ends ...ast.Node) Code {
	return f.between(f.In(from).instrs, f.In(ends...).instrs)
}

// Before returns the code that can run after from and before a statement starts.
func (f *Func) Before(from, stmt ast.Node) Code {
	return f.between(f.In(from).instrs, f.In(stmt).entries()).Except(stmt)
}

func (f *Func) between(starts, ends []ssa.Instruction) Code {
	c := Code{Func: f}
	if f.flow == nil {
		return c
	}
	after, before := walk(f.next, starts, starts...), walk(f.prior, ends, starts...)
	for _, instr := range f.instrs {
		if after[instr] && (before[instr] || slices.Contains(ends, instr)) {
			c.instrs = append(c.instrs, instr)
		}
	}
	return c
}

// entries returns the instructions by which control enters the code.
func (c Code) entries() (found []ssa.Instruction) {
	for _, instr := range c.instrs {
		outer := func(from ssa.Instruction) bool { return !slices.Contains(c.instrs, from) }
		if len(c.prior[instr]) == 0 || slices.ContainsFunc(c.prior[instr], outer) {
			found = append(found, instr)
		}
	}
	return found
}

func (c Code) without(drop func(ssa.Instruction) bool) Code {
	c.instrs = slices.DeleteFunc(slices.Clone(c.instrs), drop)
	return c
}

// Except leaves out all the code of some nodes.
func (c Code) Except(nodes ...ast.Node) Code {
	return c.without(func(instr ssa.Instruction) bool { return slices.ContainsFunc(nodes, c.spans[instr].within) })
}

// ExceptCalls leaves out some calls, and keeps the code that works out their arguments.
func (c Code) ExceptCalls(calls ...*ast.CallExpr) Code {
	return c.without(func(instr ssa.Instruction) bool {
		return is[*ssa.Call](instr) && slices.ContainsFunc(calls, func(call *ast.CallExpr) bool { return call.Lparen == instr.Pos() })
	})
}

// valueOf returns the value of an expression, or nil if it has no instruction. If the expression
// names a variable that lives in memory, and is not read there, the value is its address.
func (f *Func) valueOf(e ast.Expr) ssa.Value {
	if f.flow == nil {
		return nil
	}
	e = ast.Unparen(e)
	for _, instr := range f.instrs {
		if ref, ok := instr.(*ssa.DebugRef); ok && ref.Expr == e {
			return ref.X
		}
	}
	// A call with several results has no debug reference.
	if syntax, ok := e.(*ast.CallExpr); ok {
		for _, instr := range f.instrs {
			if call, ok := instr.(*ssa.Call); ok && call.Pos() == syntax.Lparen && is[*types.Tuple](call.Type()) {
				return call
			}
		}
	}
	return nil
}

// variableAt returns the local variable that an instruction names, and whether it assigns to it.
func (f *Func) variableAt(instr ssa.Instruction) (v *types.Var, assigns bool) {
	ref, ok := instr.(*ssa.DebugRef)
	if !ok || !is[*ast.Ident](ref.Expr) {
		return nil, false
	}
	v, ok = ref.Object().(*types.Var)
	if !ok || v.IsField() || v.Kind() == types.PackageVar {
		return nil, false
	}
	return v, f.assigned[ref.Expr]
}

// obstacle words what an instruction does.
func (f *Func) obstacle(at site, does string) error {
	if f.flow == nil {
		return &Obstacle{Line: f.line, Does: "starts a function that whet cannot analyse"}
	}
	o := &Obstacle{Line: f.file.Line(cmp.Or(f.spans[at.instr].pos, f.fn.Pos())), Does: does}
	if call, ok := at.instr.(ssa.CallInstruction); ok {
		for n := range ast.Preorder(f.fn.Syntax()) {
			if syntax, ok := n.(*ast.CallExpr); ok && syntax.Lparen == call.Common().Pos() && !is[*ast.FuncLit](syntax.Fun) {
				o.Call = types.ExprString(syntax.Fun)
			}
		}
	}
	if at.within.IsValid() {
		o.Within = f.analysis.source.Fset.Position(at.within)
	}
	return o
}
