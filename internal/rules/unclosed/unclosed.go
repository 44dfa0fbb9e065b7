// Package unclosed has the rule resource-not-closed. It finds the calls that make something which has to be
// released, and the paths on which the function leaves without releasing it or handing it on.
//
// Such a path is no finding by itself, since it may never be taken. A diagnosis joins it with measured growth.
package unclosed

import (
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// Rule is the rule for something that is opened, and not released on every path.
var Rule = &engine.Rule{
	Name:    "resource-not-closed",
	Message: "something is opened here, and not released on every path",
	Advice:  "defer its release right after the check of the error",
	Manual: engine.Manual{
		Mechanism: "A response body keeps a connection and two goroutines. Rows and a transaction keep a database connection, so the " +
			"pool runs dry and every query waits. A file keeps a descriptor, and a context stays in its parent until it is cancelled. " +
			"That growth is inside the standard library, under no line of yours. whet reports it where goroutines, memory, descriptors " +
			"or waits for the pool have piled up, and names the return or continue in your source that skips the release. A path " +
			"that skips one while nothing piles up is not reported.",
		Before:        "if resp.StatusCode != http.StatusOK {\n\treturn errRefused // the body stays open\n}\ndefer resp.Body.Close()",
		After:         "defer resp.Body.Close()\nif resp.StatusCode != http.StatusOK {\n\treturn errRefused\n}",
		RewrittenWhen: "it is asked for with `whet fix --only resource-not-closed`. The release is then the one difference that the proof allows, and the growth has to stop.",
		WithheldWhen: []string{
			"the value, or a reader, request or closure made from it, may be in use afterwards: it is returned, stored, given to a goroutine or used by a defer",
			"the variable may hold another value there, or a Close of your own would run twice",
			"the release needs an argument, or is a Scan",
		},
	},
	Releases: true,
}

// Analysis holds what has been worked out about a program's resources.
type Analysis struct {
	*paths.Bodies
	resources map[*paths.Body][]*Resource
	passed    map[*types.Var]*Resource
}

// New returns an analysis of some bodies.
func New(bodies *paths.Bodies) *Analysis {
	return &Analysis{Bodies: bodies, resources: map[*paths.Body][]*Resource{}, passed: map[*types.Var]*Resource{}}
}

// Resource is one value that has to be released.
type Resource struct {
	Kind *Kind
	Body *paths.Body
	// Call makes it. It is nil for a parameter.
	Call *ast.CallExpr

	analysis *Analysis
	assign   *ast.AssignStmt // that takes the call's results, or nil
	index    int             // among those results
	holder   *types.Var      // nil if it is dropped or used at once
	err      *types.Var      // the error that comes with it
	names    []*types.Var    // the holder, and the locals that are set to it or wrap it
	walked   bool
	skips    []paths.Exit
	inHelper []paths.Exit // the skips of functions to which it is handed
}

// In returns the resources that a body makes.
func (a *Analysis) In(b *paths.Body) []*Resource {
	if known, done := a.resources[b]; done {
		return known
	}
	a.resources[b] = nil // a recursive function makes none by its own call
	var all []*Resource
	for _, c := range query.Own[*ast.CallExpr](b.At) {
		call := c.Node().(*ast.CallExpr)
		if kind, index := a.made(b, call); kind != nil {
			r := &Resource{Kind: kind, Body: b, Call: call, analysis: a, index: index}
			r.findHolder(c.Parent().Node())
			all = append(all, r)
		}
	}
	a.resources[b] = all
	return all
}

func (r *Resource) findHolder(parent ast.Node) {
	var targets []ast.Expr
	switch parent := parent.(type) {
	case *ast.AssignStmt:
		if len(parent.Rhs) == 1 {
			r.assign, targets = parent, parent.Lhs
		}
	case *ast.ValueSpec:
		if len(parent.Values) == 1 {
			targets, _ = assignment(parent)
		}
	}
	if r.index >= len(targets) {
		return
	}
	if v := r.variable(targets[r.index]); v != nil && v.Name() != "_" && v.Parent() != v.Pkg().Scope() {
		r.hold(v)
	}
	if last := r.variable(targets[len(targets)-1]); last != nil && last.Name() != "_" && paths.IsError(last.Type()) {
		r.err = last
	}
}

func (r *Resource) variable(e ast.Expr) *types.Var {
	name, _ := ast.Unparen(e).(*ast.Ident)
	v, _ := r.Body.Info.ObjectOf(name).(*types.Var)
	return v
}

// hold makes a variable the holder, and finds the locals that can release it too.
func (r *Resource) hold(v *types.Var) {
	r.holder, r.names = v, []*types.Var{v}
	for _, n := range paths.Each[ast.Node](r.Body.Block) {
		targets, values := assignment(n)
		for i, value := range values[:min(len(values), len(targets))] {
			local := r.variable(targets[i])
			// One that is put in a list is released by a loop over that, which is not followed.
			if local == nil || query.Is[*types.Slice](local.Type().Underlying()) {
				continue
			}
			if query.DeclaredIn(local, r.Body.At.Node()) && local.Name() != "_" && r.carries(value) {
				r.names = append(r.names, local)
			}
		}
	}
}

// parameter returns a resource as a function that is given it sees it.
func (a *Analysis) parameter(kind *Kind, b *paths.Body, param *types.Var) *Resource {
	if a.passed[param] == nil {
		a.passed[param] = &Resource{Kind: kind, Body: b, analysis: a}
		a.passed[param].hold(param)
	}
	return a.passed[param]
}

// isDropped reports whether the call's result is thrown away.
func (r *Resource) isDropped() bool {
	if r.assign != nil {
		return types.ExprString(r.assign.Lhs[r.index]) == "_"
	}
	parent := r.Body.CursorOf(r.Call).Parent().Node()
	if method, ok := parent.(*ast.SelectorExpr); ok {
		return r.Kind == row && method.Sel.Name == "Err"
	}
	return query.Is[*ast.ExprStmt](parent)
}

func (r *Resource) isReturnedIn(index int) bool {
	for _, ret := range paths.Each[*ast.ReturnStmt](r.Body.Block) {
		switch {
		case len(ret.Results) == 1 && ret.Results[0] == r.Call:
			return r.index == index
		case len(ret.Results) == 0 && r.isResult(), index < len(ret.Results) && (ret.Results[index] == r.Call || r.carries(ret.Results[index])):
			return !r.isKeptOrReleasedBefore(ret)
		}
	}
	return false
}

func (r *Resource) isResult() bool {
	return slices.ContainsFunc(r.names, func(v *types.Var) bool { return v.Kind() == types.ResultVar })
}

func (r *Resource) isKeptOrReleasedBefore(ret *ast.ReturnStmt) bool {
	reached := r.holder == nil
	r.Body.Walk(paths.Walk{From: r.Call, Assume: r.assume, Visit: func(n ast.Node, state paths.State) paths.State {
		reached = reached || (n == ret && state&deferred == 0)
		return r.visit(n, state)
	}})
	return !reached
}

// Name is the resource as a message names it.
func (r *Resource) Name() string {
	switch {
	case r.holder == nil && r.Kind == Context:
		return "the cancel function from " + query.ShortExpr(r.Call.Fun)
	case r.holder == nil:
		return "the " + r.Kind.Noun + " from " + query.ShortExpr(r.Call.Fun)
	case r.Kind.Field != "" && kindOf(r.holder.Type()) != nil:
		return r.holder.Name() + "." + r.Kind.Field
	}
	return r.holder.Name()
}

// OpenOn reports whether the resource can be open while a line of its function runs.
func (r *Resource) OpenOn(line int) (open bool) {
	if r.holder == nil || r.Body.File.Covers(r.Call, line) {
		return false
	}
	on := r.Body.NodesOn(line)
	r.Body.Walk(paths.Walk{From: r.Call, Assume: r.assume, Visit: func(n ast.Node, state paths.State) paths.State {
		state = r.step(n, state)
		open = open || (slices.Contains(on, n) && state&exhausted == 0)
		if !query.Is[*ast.DeferStmt](n) && r.isReleasedBy(r.Body, n) {
			return paths.Stop
		}
		return state
	}})
	return open
}
