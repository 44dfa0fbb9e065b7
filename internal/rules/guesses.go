package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/analysis/effects"
)

// This file has the guesses that decide whether a site is a fault, and how a finding is worded. They take code
// that whet cannot see to be well behaved, so no rewrite may rest on one: see facts.go for that.

func startsWithAny(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// seemsToOnlyCompute reports whether n has no effect but its value. It may panic, and call String methods.
func (f *function) seemsToOnlyCompute(n ast.Node) bool {
	const harmless = effects.Panics | effects.Loops | effects.Varies | effects.Formats
	code := f.codeOf(n)
	return code.LacksSeen(effects.Anything&^harmless) == nil && code.ChangesNoMemorySeen() == nil
}

// seemsRepeatable reports whether n gives equal results for equal inputs, and does nothing else.
func (f *function) seemsRepeatable(n ast.Node) bool {
	code := f.codeOf(n)
	return f.seemsToOnlyCompute(n) && code.LacksSeen(effects.Varies) == nil &&
		!slices.ContainsFunc(code.Reads().PackageVariables(), func(name string) bool {
			own, ok := strings.CutPrefix(name, f.Package.Types.Path()+".")
			v, _ := f.Package.Types.Scope().Lookup(own).(*types.Var)
			return !ok || v == nil || !f.setOnce(v)
		})
}

// seemsReusable reports whether a local's memory is only lent out, so that one piece could serve all its uses.
func (f *function) seemsReusable(v *variable) bool { return f.memoryBehind(v).SeemsReusable() }

// memoryBehind returns the memory of a struct, an array or a number, or else what a variable starts by referring to.
func (f *function) memoryBehind(v *variable) effects.Value {
	switch v.Type().Underlying().(type) {
	case *types.Struct, *types.Array, *types.Basic:
		return f.memoryOf(v)
	}
	if value := declaredWith(v); value != nil {
		return f.valueOf(value)
	}
	return f.memoryOf(v)
}

// setOnce reports whether a package's variable, or a field of one of its types, is assigned only by code that sets things up.
func (f *function) setOnce(v *types.Var) bool {
	if v.Pkg() != f.Package.Types {
		return v.Kind() == types.PackageVar && !strings.Contains(v.Pkg().Path(), ".")
	}
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		if id.Name != v.Name() {
			continue
		}
		if used, ok := f.info.Uses[id].(*types.Var); !ok || used.Origin() != v.Origin() || c.ParentEdgeKind() == edge.KeyValueExpr_Key {
			continue
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		addressed := f.isAddressed(c)
		for c.ParentEdgeKind() == edge.IndexExpr_X || c.ParentEdgeKind() == edge.SelectorExpr_X {
			c = c.Parent()
		}
		if !addressed && !isWrite(c) {
			continue
		}
		for decl := range c.Enclosing((*ast.FuncDecl)(nil)) {
			fn := decl.Node().(*ast.FuncDecl)
			name := lowerFirst(fn.Name.Name)
			setsUp := startsWithAny(name, "init", "with", "configure") || (fn.Recv == nil && startsWithAny(name, "new", "main")) ||
				(!effects.Immutable(v.Type()) && startsWithAny(name, "add", "register"))
			if fn == f.Decl || !setsUp {
				return false
			}
		}
	}
	return true
}

// sameEachTurn reports whether e has one value on all of a loop's turns.
func (f *function) sameEachTurn(e ast.Expr, loop cursor) bool {
	if f.followsLoop(e, loop.Node()) || has(e, func(n ast.Node) bool { return is[*ast.FuncLit](n) }) || !f.seemsRepeatable(e) {
		return false
	}
	turns, inputs := f.codeOf(loop.Node()).Except(e), f.codeOf(e).Reads()
	if is[*types.Slice](f.typeOf(e).Underlying()) || is[*types.Map](f.typeOf(e).Underlying()) {
		inputs = inputs.And(f.analysis(e).Elements(e))
	}
	if turns.Preserves(inputs) == nil {
		return true
	}
	// The loop calls unknown code, so the inputs have to be of a kind that nothing sets again.
	return turns.PreservesSeen(inputs) == nil && !isBytes(f.typeOf(e)) && !has(e, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		v, ok := f.info.Uses[id].(*types.Var)
		return ok && f.variable(id) == nil && !f.setOnce(v)
	})
}

// invariantLoops returns the loops around a call, innermost first, that it could move out of.
func (f *function) invariantLoops(c cursor, inputs []ast.Expr) (loops []cursor) {
	for _, loop := range f.workLoops(c) {
		if f.endsLoop(c, loop) || slices.ContainsFunc(inputs, func(e ast.Expr) bool { return !f.sameEachTurn(e, loop) }) {
			break
		}
		// What a pointer among the inputs leads to counts too.
		if f.codeOf(loop.Node()).Except(c.Node()).PreservesSeen(f.codeOf(c.Node()).Reads()) != nil {
			break
		}
		loops = append(loops, loop)
	}
	return loops
}

// endsLoop reports whether c is in a block of the loop that always leaves it, and so runs once.
func (f *function) endsLoop(c, loop cursor) bool {
	for ; c != loop; c = c.Parent() {
		if !inList(c) {
			continue
		}
		last, _ := c.Parent().LastChild()
		if jump, ok := last.Node().(*ast.BranchStmt); is[*ast.ReturnStmt](last.Node()) || (ok && jump.Tok == token.BREAK && inside(loop.Node(), f.target(last))) {
			return true
		}
	}
	return false
}

// inputsOf returns a call's arguments, and its receiver if it has one.
func (f *function) inputsOf(call *ast.CallExpr) []ast.Expr {
	if sel, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && f.info.Selections[sel] != nil {
		return append([]ast.Expr{sel.X}, call.Args...)
	}
	return call.Args
}

// settled reports whether e is the same on every call of the function around it. With fields, what the
// receiver was set up with counts, and so does what a request's handler captures.
func (f *function) settled(e ast.Expr, fields bool) bool {
	e = ast.Unparen(e)
	if f.isConst(e) {
		return true
	}
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return f.settled(e.X, fields) && f.settled(e.Y, fields)
	case *ast.CallExpr:
		return f.callTo(e, "make", "new", "append") == nil &&
			!slices.ContainsFunc(f.inputsOf(e), func(input ast.Expr) bool {
				t := f.typeOf(input) // what a map or a pointer holds can change without an assignment to it
				return !f.settled(input, fields) || (!effects.Immutable(t) && t.Underlying().String() != "[]string" && !is[*ast.CallExpr](input))
			}) && f.seemsRepeatable(e)
	case *ast.SelectorExpr:
		v, ok := f.info.Uses[e.Sel].(*types.Var)
		if ok && v.IsField() && f.root(e.X) != nil && f.root(e.X).Kind() == types.RecvVar && is[*ast.Ident](e.X) {
			return fields && f.ownSignature().Params().Len() > 0 && f.setOnce(v)
		}
		return ok && (!v.IsField() || f.settled(e.X, fields)) && f.setOnce(v)
	case *ast.Ident:
		v := f.variable(e)
		if v == nil {
			global := f.root(e)
			return global != nil && global.Kind() == types.PackageVar && f.setOnce(global)
		}
		if use := f.cursorOf(e); fields && v.captured(use) && f.takesRequest(bodyOf(use)) && !f.takesRequest(bodyOf(v.def)) {
			return !slices.ContainsFunc(v.usesIn(bodyOf(use).Node()), isWrite)
		}
		if !f.private(v) || slices.ContainsFunc(v.uses, isWrite) {
			return false
		}
		if ranging, ok := v.def.Parent().Node().(*ast.RangeStmt); ok {
			return fields && f.settled(ranging.X, fields)
		}
		_, value, _ := declaration(v.def)
		return value != nil && effects.Immutable(v.Type()) && f.settled(value, fields)
	}
	return false
}

// takesRequest reports whether a function or a closure handles an HTTP request.
func (f *function) takesRequest(fn cursor) bool {
	signature := f.ownSignature()
	if closure, ok := fn.Node().(*ast.FuncLit); ok {
		signature, _ = f.typeOf(closure).(*types.Signature)
	}
	return signature != nil && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(p *types.Var) bool { return p.Type().String() == "*net/http.Request" })
}

// runsOnce reports whether c is in code that is meant to run once: set-up, or a sync.Once's function. A test counts too, since it repeats calls on purpose.
func (f *function) runsOnce(c cursor) bool {
	if strings.HasSuffix(f.File.Path, "_test.go") {
		return true
	}
	if body := bodyOf(c); is[*ast.FuncLit](body.Node()) {
		call, ok := body.Parent().Node().(*ast.CallExpr)
		return ok && startsWithAny(f.callee(call), "sync.Once", "(*sync.Once).")
	}
	return f.Decl.Name.Name == "init" || f.Decl.Name.Name == "main"
}

// calleeName is the bare name of what a call is sure to run, or "".
func (f *function) calleeName(call *ast.CallExpr) string {
	if callee := typeutil.StaticCallee(f.info, call); callee != nil {
		return callee.Name()
	}
	return ""
}
