package unclosed

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// The states of a resource on a path.
const (
	// errorReused is set once the error that came with it has been given another value.
	errorReused paths.State = 1 << iota
	// deferred is set once its release is deferred, and deferredOnError if that depends on an error.
	deferred
	deferredOnError
	// exhausted is set after a loop over rows has ended by itself, which closes them.
	exhausted
)

// Skips returns the exits at which the resource is still open, and nothing else has it.
// For a result that is thrown away, the one exit is the call.
func (r *Resource) Skips() []paths.Exit {
	if r.walked {
		return r.skips
	}
	r.walked = true
	if r.holder == nil {
		if r.isDropped() {
			r.skips = []paths.Exit{{Body: r.Body, From: r.Call}}
		}
		return r.skips
	}
	walk := paths.Walk{Visit: r.visit, Assume: r.assume}
	if r.Call != nil {
		if !query.DeclaredIn(r.holder, r.Body.At.Node()) || r.wasDeferredBefore() {
			return nil
		}
		walk.From = r.Call
	}
	r.skips = append(slices.DeleteFunc(r.Body.Walk(walk), r.isSafe), r.inHelper...)
	return r.skips
}

func (r *Resource) wasDeferredBefore() bool {
	return slices.ContainsFunc(paths.Each[*ast.DeferStmt](r.Body.Block), func(d *ast.DeferStmt) bool {
		return d.End() < r.Call.Pos() && query.Is[*ast.FuncLit](d.Call.Fun) && r.mentionedIn(d)
	})
}

func (r *Resource) isSafe(exit paths.Exit) bool {
	switch {
	case exit.State&exhausted != 0:
		return true
	case exit.Return == nil: // a deferred release does not run between the turns of a loop
		return false
	case exit.State&deferred != 0:
		return true
	case exit.State&deferredOnError != 0:
		return r.setsError(exit.Return)
	}
	return len(exit.Return.Results) == 0 && r.isResult()
}

// setsError reports whether the error that a deferred release tests can be set at a return.
func (r *Resource) setsError(ret *ast.ReturnStmt) bool {
	for _, d := range paths.Each[*ast.DeferStmt](r.Body.Block) {
		v := r.errorTestedBy(d)
		if v == nil {
			continue
		}
		if r.Body.IsGuardedBy(ret, v) || len(ret.Results) == 0 {
			return true
		}
		last := ret.Results[len(ret.Results)-1]
		return r.variable(last) == v || (v.Kind() == types.ResultVar && types.ExprString(last) != "nil")
	}
	return true
}

// errorTestedBy returns the error on which a deferred function's only release depends, or nil.
func (r *Resource) errorTestedBy(d *ast.DeferStmt) *types.Var {
	literal, ok := d.Call.Fun.(*ast.FuncLit)
	if !ok {
		return nil
	}
	for _, stmt := range literal.Body.List {
		choice, ok := stmt.(*ast.IfStmt)
		if !ok || choice.Else != nil || !r.isReleasedBy(r.Body, choice.Body) || stmt != literal.Body.List[len(literal.Body.List)-1] {
			continue
		}
		if operand, ifNil := paths.NilTest(choice.Cond); ifNil == paths.False && paths.IsError(r.Body.TypeOf(operand)) {
			if v := r.variable(operand); v != nil && !query.DeclaredIn(v, literal) {
				return v
			}
		}
	}
	return nil
}

// assume follows the paths on which the call has succeeded.
func (r *Resource) assume(cond ast.Expr, state paths.State) paths.Truth {
	isOwnError := func(e ast.Expr) bool { return r.err != nil && state&errorReused == 0 && r.variable(e) == r.err }
	if operand, ifNil := paths.NilTest(cond); operand != nil {
		if isOwnError(operand) {
			return ifNil
		} else if r.is(operand) {
			return paths.TruthOf(ifNil == paths.False)
		}
	}
	switch cond := cond.(type) {
	case *ast.CallExpr: // such as errors.Is
		if slices.ContainsFunc(cond.Args, isOwnError) {
			return paths.False
		}
	case *ast.BinaryExpr:
		if isOwnError(cond.X) {
			return paths.TruthOf(cond.Op == token.NEQ)
		}
	}
	return paths.Either
}

// step notes what a node does to the resource, short of releasing it.
func (r *Resource) step(n ast.Node, state paths.State) paths.State {
	if assign, ok := n.(*ast.AssignStmt); ok && r.err != nil && slices.ContainsFunc(assign.Lhs, func(e ast.Expr) bool { return r.variable(e) == r.err }) {
		state |= errorReused
	}
	if r.Kind != Rows {
		return state
	}
	// Rows are exhausted after a call of Next, unless the path goes into the branch that has a row.
	for _, loop := range paths.Each[*ast.ForStmt](r.Body.Block) {
		if loop.Cond == nil || !r.isNext(loop.Cond) {
			continue
		}
		if n == loop.Cond {
			return state | exhausted
		} else if query.Inside(n, loop.Body) {
			return state &^ exhausted
		}
	}
	return state
}

func (r *Resource) isNext(e ast.Expr) bool {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return false
	}
	method, ok := call.Fun.(*ast.SelectorExpr)
	return ok && method.Sel.Name == "Next" && r.is(method.X)
}

func (r *Resource) visit(n ast.Node, state paths.State) paths.State {
	state = r.step(n, state)
	if d, ok := n.(*ast.DeferStmt); ok {
		if r.errorTestedBy(d) != nil {
			return state | deferredOnError
		} else if r.isReleasedBy(r.Body, d) || r.isHandedOn(d) {
			return state | deferred
		}
		return state
	}
	if r.isReleasedBy(r.Body, n) || r.isHandedOn(n) {
		return paths.Stop
	}
	return state
}

// is reports whether an expression names the resource, or the part of it that is released.
func (r *Resource) is(e ast.Expr) bool {
	if part, ok := ast.Unparen(e).(*ast.SelectorExpr); ok && part.Sel.Name == r.Kind.Field {
		e = part.X
	}
	return slices.Contains(r.names, r.variable(e))
}

// isPart reports whether an expression names the resource, or the field of a wrapper that has it.
func (r *Resource) isPart(e ast.Expr) bool {
	field, isField := ast.Unparen(e).(*ast.SelectorExpr)
	return r.is(e) || (isField && r.is(field.X) && kindOf(r.Body.TypeOf(field)) == r.Kind)
}

func (r *Resource) mentionedIn(n ast.Node) bool {
	return query.Has(n, func(inner ast.Node) bool {
		name, ok := inner.(*ast.Ident)
		return ok && r.is(name)
	})
}

// carries reports whether whoever has the value of an expression can release the resource.
func (r *Resource) carries(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return e.Op == token.AND && r.carries(e.X)
	case *ast.TypeAssertExpr:
		return r.carries(e.X)
	case *ast.KeyValueExpr:
		return r.carries(e.Value)
	case *ast.CompositeLit:
		return slices.ContainsFunc(e.Elts, r.carries)
	case *ast.FuncLit:
		return r.isReleasedBy(r.Body, e.Body) || slices.ContainsFunc(e.Body.List, func(s ast.Stmt) bool { return r.isHandedOn(s) })
	case *ast.SelectorExpr:
		return r.is(e) || (r.is(e.X) && slices.Contains(r.Kind.Methods, e.Sel.Name))
	case *ast.CallExpr:
		wraps := r.Body.Callee(e) == "append" || r.Body.Conversion(e) != nil || (hasMethod(r.Body.TypeOf(e), "Close") && r.Kind != Context)
		return wraps && slices.ContainsFunc(e.Args, r.carries)
	default:
		return r.is(e)
	}
}

// drains read a body to its end, which gives its connection back.
var drains = []string{"io.ReadAll", "io/ioutil.ReadAll", "io.Copy", "(*bytes.Buffer).ReadFrom"}

// isReleasedBy reports whether a node releases the resource, itself or in a function literal that it calls.
func (r *Resource) isReleasedBy(b *paths.Body, n ast.Node) bool {
	return slices.ContainsFunc(paths.Each[*ast.CallExpr](n), func(call *ast.CallExpr) bool {
		switch fun := ast.Unparen(call.Fun).(type) {
		case *ast.FuncLit:
			return r.isReleasedBy(b, fun.Body)
		case *ast.SelectorExpr:
			if r.isPart(fun.X) && r.Kind.isReleasedByName(fun.Sel.Name) || r.is(fun.X) && r.Kind.isReleasedIn(b.Target(fun)) {
				return true
			}
		default:
			return r.is(fun)
		}
		return r.Kind == Body && slices.Contains(drains, b.Callee(call)) && slices.ContainsFunc(call.Args, r.is)
	})
}

// isHandedOn reports whether a node makes the release someone else's job.
func (r *Resource) isHandedOn(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.ReturnStmt:
		if slices.ContainsFunc(n.Results, r.carries) {
			return true
		}
	case *ast.SendStmt:
		return r.carries(n.Value)
	case *ast.AssignStmt:
		for i, value := range n.Rhs {
			if r.carries(value) && !slices.Contains(r.names, r.variable(n.Lhs[i])) && types.ExprString(n.Lhs[i]) != "_" {
				return true
			}
		}
	}
	return slices.ContainsFunc(paths.Each[*ast.CallExpr](n), r.isTakenBy)
}

func (r *Resource) isTakenBy(call *ast.CallExpr) bool {
	b := r.Body
	if literal, ok := call.Fun.(*ast.FuncLit); ok && r.carries(literal) {
		return true
	}
	signature, isCall := b.TypeOf(call.Fun).Underlying().(*types.Signature)
	for i, arg := range call.Args {
		if !isCall || !r.carries(arg) || r.carries(call) {
			continue
		}
		if helper := b.Target(call.Fun); helper != nil && r.is(arg) && !signature.Variadic() && i < len(helper.Parameters()) {
			if r.isTakenByHelper(helper, helper.Parameters()[i]) {
				return true
			}
			continue
		}
		if b.Callee(call) == "time.AfterFunc" {
			return !r.isStopped(call)
		}
		// A reader or a writer is only used. Any other parameter may be one through which it is released.
		param := signature.Params().At(min(i, signature.Params().Len()-1)).Type()
		if !slices.Contains([]string{"io.Reader", "io.Writer", "io.ReaderAt", "io.ReadSeeker", "io.ReadWriter"}, paths.TypeName(param)) &&
			!query.StartsWithAny(b.Callee(call), "fmt.", "log.", "(*log.", "log/slog.") {
			return true
		}
	}
	return false
}

// isStopped reports whether the timer that a call makes may be stopped, and so never runs its function.
func (r *Resource) isStopped(call *ast.CallExpr) bool {
	timer := r.Body.Holder(r.Body.CursorOf(call))
	return timer != nil && slices.ContainsFunc(timer.Uses, func(use query.Cursor) bool {
		method, ok := use.Parent().Node().(*ast.SelectorExpr)
		return ok && method.Sel.Name == "Stop"
	})
}

// isTakenByHelper reports whether a function sees to the resource on any path. Its other paths are then skips.
func (r *Resource) isTakenByHelper(helper *paths.Body, param *types.Var) (takes bool) {
	if param == nil {
		return false
	}
	passed := r.analysis.parameter(r.Kind, helper, param)
	isUnderWay := passed.walked && passed.skips == nil
	if isUnderWay { // it has no skips, or is recursive
		return true
	}
	skips := passed.Skips()
	helper.Walk(paths.Walk{Visit: func(n ast.Node, state paths.State) paths.State {
		after := passed.visit(n, state)
		takes = takes || after&(deferred|deferredOnError|exhausted) != 0 // Stop has every bit set
		return after
	}})
	// A caller that releases it too, wherever that is, does not rely on the helper.
	if r.isReleasedBy(r.Body, r.Body.Block) {
		return takes && len(skips) == 0
	}
	for _, skip := range skips {
		if takes && !slices.Contains(r.inHelper, skip) {
			r.inHelper = append(r.inHelper, skip)
		}
	}
	return takes
}
