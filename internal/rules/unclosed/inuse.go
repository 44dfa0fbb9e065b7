package unclosed

import (
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// This file finds what may go on using a resource after a release. It errs towards a use, since that only withholds a fix.

// dependents are the variables of a function whose values may need a resource: a reader on a file, a request with a context.
type dependents struct {
	*paths.Body
	variables map[*types.Var]bool
	// scope is the function, or the body of the loop, that the resource is made in.
	scope ast.Node
	// depth counts the calls between the function that makes the resource and this one.
	depth int
}

// dependents starts from all results of the call, since a cancel function is needed for as long as its context is.
func (r *Resource) dependents() *dependents {
	d := &dependents{Body: r.Body, variables: map[*types.Var]bool{}, scope: r.Body.At.Node()}
	if loops := query.LoopsAround(r.Body.CursorOf(r.Call)); len(loops) > 0 {
		d.scope = query.LoopBlock(loops[0].Node())
	}
	if r.holder != nil {
		d.variables[r.holder] = true
	}
	if r.assign != nil {
		d.add(r.assign.Lhs)
	}
	d.spread()
	return d
}

func (d *dependents) add(targets []ast.Expr) {
	for _, target := range targets {
		if v := d.NamedBy(target); v != nil && !v.IsField() && canDepend(v.Type()) {
			d.variables[v] = true
		}
	}
}

// spread adds the variables that are set from the known ones, until there are no more.
func (d *dependents) spread() {
	for known := -1; known != len(d.variables); {
		known = len(d.variables)
		for n := range ast.Preorder(d.Block) {
			d.add(d.targetsOf(n))
		}
	}
}

// targetsOf returns the places to which a node gives a dependent value.
func (d *dependents) targetsOf(n ast.Node) (found []ast.Expr) {
	targets, values := assignment(n)
	for i, target := range targets {
		if len(values) > 0 && types.ExprString(target) != "_" && canDepend(d.TypeOf(target)) && d.depends(values[min(i, len(values)-1)]) {
			found = append(found, target)
		}
	}
	return found
}

// assignment returns the two sides of an assignment, of a declaration or of a range clause.
func assignment(n ast.Node) (targets, values []ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs, n.Rhs
	case *ast.ValueSpec:
		for _, name := range n.Names {
			targets = append(targets, name)
		}
		return targets, n.Values
	case *ast.RangeStmt:
		return slices.DeleteFunc([]ast.Expr{n.Key, n.Value}, func(e ast.Expr) bool { return e == nil }), []ast.Expr{n.X}
	}
	return nil, nil
}

// canDepend reports whether a value of a type can refer to a resource. An error is taken not to.
func canDepend(t types.Type) bool {
	seen := map[types.Type]bool{}
	var can func(t types.Type) bool
	can = func(t types.Type) bool {
		if seen[t] || paths.IsError(t) {
			return false
		}
		seen[t] = true
		switch under := t.Underlying().(type) {
		case *types.Basic:
			return false
		case *types.Tuple:
			return slices.ContainsFunc(slices.Collect(under.Variables()), func(v *types.Var) bool { return can(v.Type()) })
		case *types.Struct:
			return kindOf(t) != nil || slices.ContainsFunc(slices.Collect(under.Fields()), func(v *types.Var) bool { return can(v.Type()) })
		case *types.Map:
			return can(under.Key()) || can(under.Elem())
		case *types.Chan:
			return true
		case interface{ Elem() types.Type }: // a pointer, a slice or an array
			return can(under.Elem())
		}
		return true
	}
	return can(t)
}

func (d *dependents) mentionedIn(n ast.Node) bool {
	return query.Has(n, func(inner ast.Node) bool {
		name, ok := inner.(*ast.Ident)
		return ok && d.variables[d.NamedBy(name)]
	})
}

// depends reports whether the value of an expression may need the resource.
func (d *dependents) depends(e ast.Expr) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit, *ast.Ident:
			found = found || d.mentionedIn(n)
			return false
		case *ast.CallExpr, *ast.SelectorExpr:
			return canDepend(d.TypeOf(n.(ast.Expr)))
		}
		return true
	})
	return found
}

// escapeIn reports whether a node may store or send a dependent value, or give one to a goroutine.
func (d *dependents) escapeIn(root ast.Node) bool {
	return query.Has(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt:
			return d.mentionedIn(n)
		case *ast.SendStmt:
			return d.depends(n.Value)
		case *ast.CallExpr:
			return d.mayBeKeptBy(n)
		}
		return slices.ContainsFunc(d.targetsOf(n), func(target ast.Expr) bool {
			v := d.NamedBy(target)
			return v == nil || v.IsField() || !query.DeclaredIn(v, d.scope)
		})
	})
}

// areReturnedBy reports whether a return gives the caller a dependent value.
func (d *dependents) areReturnedBy(ret *ast.ReturnStmt) bool {
	for v := range d.variables {
		if v.Kind() == types.ResultVar && len(ret.Results) == 0 {
			return true
		}
	}
	return slices.ContainsFunc(ret.Results, d.depends)
}

// finishers are the starts of the calls that are done with their arguments when they return, whatever their signatures.
var finishers = []string{"fmt.", "log.Print", "(*log.Logger).Print", "(*encoding/", "encoding/", "(net/http.Handler).ServeHTTP", "(net/http.HandlerFunc).ServeHTTP"}

// mayBeKeptBy reports whether a call may go on using a dependent value after it has returned, other than through its results.
// Without the callee's source, that is so if it returns nothing, takes the value as a function or as any, or is called Start.
func (d *dependents) mayBeKeptBy(call *ast.CallExpr) bool {
	signature, isFunction := d.TypeOf(call.Fun).Underlying().(*types.Signature)
	if fun := d.Info.Types[call.Fun]; !isFunction || fun.IsType() || fun.IsBuiltin() || query.StartsWithAny(d.Callee(call), finishers...) {
		return false
	}
	method, isMethod := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	isOnDependent := isMethod && d.depends(method.X)
	if !isOnDependent && !slices.ContainsFunc(call.Args, d.depends) {
		return false
	}
	if helper := d.Target(call.Fun); helper != nil {
		return d.mayBeKeptByHelper(helper, call, isOnDependent)
	}
	if d.Callee(call) == "time.AfterFunc" && kindOf(d.TypeOf(call.Args[len(call.Args)-1])) == Context { // to cancel twice does no harm
		return false
	}
	for i, arg := range call.Args {
		if !d.depends(arg) {
			continue
		}
		param := signature.Params().At(min(i, signature.Params().Len()-1)).Type().Underlying()
		wanted, isInterface := param.(*types.Interface)
		if signature.Results().Len() == 0 || query.Is[*types.Signature](param) || (isInterface && wanted.Empty()) {
			return true
		}
	}
	return query.CalleeName(call) == "Start"
}

func (d *dependents) mayBeKeptByHelper(helper *paths.Body, call *ast.CallExpr, isOnDependent bool) bool {
	const deepest = 4
	if d.depth == deepest {
		return true
	}
	inner := &dependents{Body: helper, variables: map[*types.Var]bool{}, scope: helper.At.Node(), depth: d.depth + 1}
	if receiver := helper.Decl.Recv; isOnDependent && receiver != nil && len(receiver.List[0].Names) > 0 {
		inner.add([]ast.Expr{receiver.List[0].Names[0]})
	}
	params := helper.Parameters()
	for i, param := range params {
		// A variadic parameter or a method expression puts the arguments in other places.
		isPassed := len(params) != len(call.Args) || d.depends(call.Args[i])
		if param != nil && isPassed && canDepend(param.Type()) {
			inner.variables[param] = true
		}
	}
	inner.spread()
	return inner.escapeIn(helper.Block)
}

// outlivesCall reports whether the resource may be in use after a release that is deferred as soon as it is made.
func (r *Resource) outlivesCall() bool {
	d := r.dependents()
	isEarlierUse := func(later *ast.DeferStmt) bool { return later.Pos() < r.Call.Pos() && d.mentionedIn(later) }
	return r.isStoredAtOnce(d) || d.escapeIn(r.Body.Block) ||
		slices.ContainsFunc(paths.Each[*ast.ReturnStmt](r.Body.Block), d.areReturnedBy) ||
		slices.ContainsFunc(paths.Each[*ast.DeferStmt](r.Body.Block), isEarlierUse)
}

// isStoredAtOnce reports whether a result of the call goes to a place that outlasts the function.
func (r *Resource) isStoredAtOnce(d *dependents) bool {
	return r.assign != nil && slices.ContainsFunc(r.assign.Lhs, func(target ast.Expr) bool {
		v := r.variable(target)
		return types.ExprString(target) != "_" && canDepend(d.TypeOf(target)) && (v == nil || !query.DeclaredIn(v, r.Body.At.Node()))
	})
}

// isInUseAfter reports whether the resource may be in use after a release in front of a statement.
func (r *Resource) isInUseAfter(stmt ast.Node) bool {
	d := r.dependents()
	isLaterUse := func(n ast.Node) bool {
		// A defer that only releases it on an error does not use it.
		if later, ok := n.(*ast.DeferStmt); ok && r.errorTestedBy(later) == nil && d.mentionedIn(later) {
			return true
		}
		return d.escapeIn(n)
	}
	if ret, ok := stmt.(*ast.ReturnStmt); ok && (d.mentionedIn(ret) || d.areReturnedBy(ret)) {
		return true
	}
	return r.isStoredAtOnce(d) || r.canFollow(stmt, isLaterUse) ||
		slices.ContainsFunc(paths.Each[*ast.DeferStmt](r.Body.Block), func(later *ast.DeferStmt) bool { return later.Pos() < r.Call.Pos() && isLaterUse(later) })
}

// canFollow reports whether some path from the call to a statement has a node that matches.
func (r *Resource) canFollow(stmt ast.Node, matches func(ast.Node) bool) (found bool) {
	const matched = 1
	r.Body.Walk(paths.Walk{From: r.Call, Visit: func(n ast.Node, state paths.State) paths.State {
		if n == stmt {
			found = found || state == matched
		} else if matches(n) {
			return matched
		}
		return state
	}})
	// The graph has no node for a break or a continue, so all that stands between the two counts.
	if query.Is[*ast.BranchStmt](stmt) {
		return slices.ContainsFunc(paths.Each[ast.Stmt](r.Body.Block), func(s ast.Stmt) bool {
			return s.Pos() > r.Call.End() && s.End() <= stmt.Pos() && matches(s)
		})
	}
	return found
}
