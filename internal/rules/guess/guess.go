// Package guess decides whether a site is likely to be a fault, and so how a finding is worded. It takes
// code that whet cannot see to be well behaved, so no rewrite may rest on it: package query has the facts.
package guess

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/query"
)

// OnlyComputes reports whether n has no effect but its value. It may panic, and call String methods.
func OnlyComputes(f *query.Function, n ast.Node) bool {
	const harmless = effects.Panics | effects.Loops | effects.Varies | effects.SeesCallers | effects.Formats
	code := f.CodeOf(n)
	return code.LacksSeen(effects.Anything&^harmless) == nil && code.ChangesNoMemorySeen() == nil
}

// Repeatable reports whether n gives equal results for equal inputs, and does nothing else.
func Repeatable(f *query.Function, n ast.Node) bool {
	code := f.CodeOf(n)
	return OnlyComputes(f, n) && code.LacksSeen(effects.Varies) == nil &&
		!slices.ContainsFunc(code.Reads().PackageVariables(), func(name string) bool {
			own, ok := strings.CutPrefix(name, f.Package.Types.Path()+".")
			v, _ := f.Package.Types.Scope().Lookup(own).(*types.Var)
			return !ok || v == nil || !SetOnce(f, v)
		})
}

// Reusable reports whether a local's memory is only lent out, so that one piece could serve all its uses.
func Reusable(f *query.Function, v *query.Variable) bool { return MemoryBehind(f, v).SeemsReusable() }

// MemoryBehind returns the memory of a struct, an array or a number, or else what a variable starts by referring to.
func MemoryBehind(f *query.Function, v *query.Variable) effects.Value {
	switch v.Type().Underlying().(type) {
	case *types.Struct, *types.Array, *types.Basic:
		return f.MemoryOf(v)
	}
	if value := query.DeclaredWith(v); value != nil {
		return f.ValueOf(value)
	}
	return f.MemoryOf(v)
}

// SetOnce reports whether a package's variable, or a field of one of its types, is assigned only by code that sets things up.
func SetOnce(f *query.Function, v *types.Var) bool { return setOnlyBy(f, v) }

// setOnlyBy is SetOnce, where the functions whose names start with one of the verbs set things up too.
// With any verb, so does a copy of a field from one object to another.
func setOnlyBy(f *query.Function, v *types.Var, verbs ...string) bool {
	if v.Pkg() != f.Package.Types {
		return v.Kind() == types.PackageVar && !strings.Contains(v.Pkg().Path(), ".")
	}
	for c := range f.Package.Root.Preorder((*ast.Ident)(nil)) {
		id := c.Node().(*ast.Ident)
		if id.Name != v.Name() {
			continue
		}
		if used, ok := f.Info.Uses[id].(*types.Var); !ok || used.Origin() != v.Origin() ||
			c.ParentEdgeKind() == edge.KeyValueExpr_Key {
			continue
		}
		if c.ParentEdgeKind() == edge.SelectorExpr_Sel {
			c = c.Parent()
		}
		addressed := f.IsAddressed(c)
		for c.ParentEdgeKind() == edge.IndexExpr_X || c.ParentEdgeKind() == edge.SelectorExpr_X {
			c = c.Parent()
		}
		if !addressed && !query.IsWrite(c) {
			continue
		}
		if _, from, op := query.Single(c.Parent().Node()); len(verbs) > 0 && op == token.ASSIGN && v.IsField() && f.NamedBy(from) == v.Origin() {
			continue
		}
		for decl := range c.Enclosing((*ast.FuncDecl)(nil)) {
			fn := decl.Node().(*ast.FuncDecl)
			name := query.LowerFirst(fn.Name.Name)
			setsUp := query.StartsWithAny(name, "init", "with", "configure") || query.StartsWithAny(name, verbs...) ||
				(fn.Recv == nil && query.StartsWithAny(name, "new", "main")) ||
				(!effects.SeemsImmutable(v.Type()) && query.StartsWithAny(name, "add", "register"))
			if fn == f.Decl || !setsUp {
				return false
			}
		}
	}
	return true
}

// SameEachTurn reports whether e has one value on all of a loop's turns.
func SameEachTurn(f *query.Function, e ast.Expr, loop query.Cursor) bool {
	if f.FollowsLoop(e, loop.Node()) || query.Has(e, func(n ast.Node) bool { return query.Is[*ast.FuncLit](n) }) ||
		!Repeatable(f, e) {
		return false
	}
	turns, inputs := f.CodeOf(loop.Node()).Except(e), f.CodeOf(e).Reads()
	if query.Is[*types.Slice](f.TypeOf(e).Underlying()) || query.Is[*types.Map](f.TypeOf(e).Underlying()) {
		inputs = inputs.And(f.Analysis(e).Elements(e))
	}
	if turns.Preserves(inputs) == nil {
		return true
	}
	// The loop calls unknown code, so the inputs have to be of a kind that nothing sets again.
	return turns.PreservesSeen(inputs) == nil && !query.IsBytes(f.TypeOf(e)) && !query.Has(e, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		v, ok := f.Info.Uses[id].(*types.Var)
		return ok && f.Variable(id) == nil && !SetOnce(f, v)
	})
}

// InvariantLoops returns the loops around a call, innermost first, that it could move out of.
func InvariantLoops(f *query.Function, c query.Cursor, inputs []ast.Expr) (loops []query.Cursor) {
	for _, loop := range f.WorkLoops(c) {
		if f.EndsLoop(c, loop) || slices.ContainsFunc(inputs, func(e ast.Expr) bool { return !SameEachTurn(f, e, loop) }) {
			break
		}
		// What a pointer among the inputs leads to counts too.
		if f.CodeOf(loop.Node()).Except(c.Node()).PreservesSeen(f.CodeOf(c.Node()).Reads()) != nil {
			break
		}
		loops = append(loops, loop)
	}
	return loops
}

// Settled reports whether e is the same on every call of the function around it. With fields, what the
// receiver was set up with counts, and so does what a request's handler captures.
func Settled(f *query.Function, e ast.Expr, fields bool) bool {
	e = ast.Unparen(e)
	if f.IsConst(e) {
		return true
	}
	switch e := e.(type) {
	case *ast.BinaryExpr:
		return Settled(f, e.X, fields) && Settled(f, e.Y, fields)
	case *ast.CallExpr:
		return f.CallTo(e, "make", "new", "append") == nil &&
			!slices.ContainsFunc(f.InputsOf(e), func(input ast.Expr) bool {
				t := f.TypeOf(input) // what a map or a pointer holds can change without an assignment to it
				return !Settled(f, input, fields) || (!effects.SeemsImmutable(t) && t.Underlying().String() != "[]string" && !query.Is[*ast.CallExpr](input))
			}) && Repeatable(f, e)
	case *ast.SelectorExpr:
		v, ok := f.Info.Uses[e.Sel].(*types.Var)
		if ok && v.IsField() && f.Root(e.X) != nil && f.Root(e.X).Kind() == types.RecvVar && query.Is[*ast.Ident](e.X) {
			return fields && f.OwnSignature().Params().Len() > 0 && SetOnce(f, v)
		}
		return ok && (!v.IsField() || Settled(f, e.X, fields)) && SetOnce(f, v)
	case *ast.Ident:
		v := f.Variable(e)
		if v == nil {
			global := f.Root(e)
			return global != nil && global.Kind() == types.PackageVar && SetOnce(f, global)
		}
		if use := f.CursorOf(e); fields && v.Captured(use) && TakesRequest(f, query.BodyOf(use)) &&
			!TakesRequest(f, query.BodyOf(v.Def)) {
			return !slices.ContainsFunc(v.UsesIn(query.BodyOf(use).Node()), query.IsWrite)
		}
		if !f.Private(v) || slices.ContainsFunc(v.Uses, query.IsWrite) {
			return false
		}
		if ranging, ok := v.Def.Parent().Node().(*ast.RangeStmt); ok {
			return fields && Settled(f, ranging.X, fields)
		}
		_, value, _ := query.Declaration(v.Def)
		return value != nil && effects.SeemsImmutable(v.Type()) && Settled(f, value, fields)
	}
	return false
}

// TakesRequest reports whether a function or a closure handles an HTTP request.
func TakesRequest(f *query.Function, fn query.Cursor) bool {
	signature := f.OwnSignature()
	if closure, ok := fn.Node().(*ast.FuncLit); ok {
		signature, _ = f.TypeOf(closure).(*types.Signature)
	}
	return signature != nil && slices.ContainsFunc(slices.Collect(signature.Params().Variables()), func(p *types.Var) bool {
		return p.Type().String() == "*net/http.Request"
	})
}

// RunsOnce reports whether c is in code that is meant to run once: set-up, or a sync.Once's function. A test counts too, since it repeats calls on purpose.
func RunsOnce(f *query.Function, c query.Cursor) bool {
	if strings.HasSuffix(f.File.Path, "_test.go") {
		return true
	}
	if body := query.BodyOf(c); query.Is[*ast.FuncLit](body.Node()) {
		call, ok := body.Parent().Node().(*ast.CallExpr)
		return ok && query.StartsWithAny(f.Callee(call), "sync.Once", "(*sync.Once).")
	}
	return f.Decl.Name.Name == "init" || f.Decl.Name.Name == "main"
}
