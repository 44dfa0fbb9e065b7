package unused

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file finds results that are built for a caller that does not read them. From such a call, it follows the
// result down through the functions that pass it on, to the expressions that build it. skip.go has the rewrite.

// discard is the calls in one function that run the same code, and do not read the same result of it.
type discard struct {
	calls []query.Cursor
	index int
	// compared is set if one of them compares the result with nil.
	compared bool
	isError  bool

	root   *relay
	bodies []*resultBody
	groups []*query.CallGroup
}

// resultBody is a function whose result goes unread when the discarding calls run it.
type resultBody struct {
	*query.Function
	index  int
	builds []*build
	relays []*relay
}

// relay is a call whose result a function may return as its own.
type relay struct {
	call    query.Cursor
	index   int
	targets []*resultBody
	group   *query.CallGroup // nil for a call of one known function
}

// build is an expression that makes the result, and costs something.
type build struct {
	body *resultBody
	at   query.Cursor
	// blocked says why it has to run all the same, or is nil.
	blocked error
	// guardable is set if its whole statement can be left out, and formats if it is a call of fmt.Errorf that can.
	guardable, formats bool
	// share is the sum of the costs that were seen under it, of time and of memory.
	share float64
}

func (b *build) expr() ast.Expr { return b.at.Node().(ast.Expr) }

const (
	// deepestRelay and mostBodies bound the search, and with it the size of a patch.
	deepestRelay = 5
	mostBodies   = 48
)

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func resultTypes(f *query.Function, call *ast.CallExpr) (all []types.Type) {
	if results, ok := f.TypeOf(call).(*types.Tuple); ok {
		for v := range results.Variables() {
			all = append(all, v.Type())
		}
		return all
	}
	return []types.Type{f.TypeOf(call)}
}

// isDropped reports whether the call at c stands alone, or has a result assigned to the blank name.
func isDropped(c query.Cursor, index int) bool {
	if assign, ok := c.Parent().Node().(*ast.AssignStmt); ok && c.ParentEdgeKind() == edge.AssignStmt_Rhs {
		return types.ExprString(assign.Lhs[index+c.ParentEdgeIndex()]) == "_"
	}
	return c.ParentEdgeKind() == edge.ExprStmt_X
}

// mayOnlyBeTested is a quick test of syntax for an error that is compared with nil.
func mayOnlyBeTested(c query.Cursor) bool {
	other, _ := query.ComparedWith(c)
	return other != nil || c.ParentEdgeKind() == edge.AssignStmt_Rhs
}

// isUnread reports whether a function reads nothing of a call's result, other than whether an error is nil.
func isUnread(f *query.Function, c query.Cursor, index int) bool {
	call := c.Node().(*ast.CallExpr)
	if isDropped(c, index) {
		return true
	}
	if !isError(resultTypes(f, call)[index]) || !mayOnlyBeTested(c) {
		return false
	}
	use, err := f.Analysis(call).UseOf(call, index)
	return err == nil && len(use.Returned) == 0
}

func findDiscarded(f *query.Function) (sites []*engine.Site) {
	var all []*discard
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		if f.Conversion(call) != nil || query.Is[*types.Builtin](f.Info.Uses[query.CalleeIdent(call)]) {
			continue
		}
		for index, t := range resultTypes(f, call) {
			if !isDropped(c, index) && (!isError(t) || !mayOnlyBeTested(c)) {
				continue
			}
			if name := query.CalledName(call); f.Callee(call) != "" && f.Info.Uses[name].Pkg() != f.Package.Types {
				if isError(t) {
					sites = append(sites, foreignErrorSite(f, c, index))
				}
				continue
			}
			i := slices.IndexFunc(all, func(d *discard) bool { return d.index == index && runsSame(f, d.calls[0], c) })
			if i < 0 {
				i, all = len(all), append(all, &discard{index: index, isError: isError(t)})
			}
			all[i].calls = append(all[i].calls, c)
		}
	}
	for _, d := range all {
		sites = append(sites, d.site(f))
	}
	return sites
}

func runsSame(f *query.Function, a, b query.Cursor) bool {
	one, other := a.Node().(*ast.CallExpr), b.Node().(*ast.CallExpr)
	return f.Callee(one) == f.Callee(other) && types.Identical(f.TypeOf(one.Fun), f.TypeOf(other.Fun))
}

// Since Go 1.26: strconv.toError.
var buildingError = engine.Through("fmt.Errorf", "strconv.syntaxError", "strconv.toError", "time.newParseError")

// foreignErrorSite has no rewrite: the function that builds the error would need another signature.
func foreignErrorSite(f *query.Function, c query.Cursor, index int) *engine.Site {
	call := c.Node().(*ast.CallExpr)
	name, entering := f.Brief(call.Fun, "the call"), engine.Enters(query.CalledName(call).Name)
	unread := lazily(f, func() bool { return isUnread(f, c, index) })
	return &engine.Site{
		Nodes: []ast.Node{call}, Lifts: true, Yields: true,
		Mechanism: func(beneath []stack.Frame) bool { return entering(beneath) && buildingError(beneath) && unread() },
		Confirm:   engine.CpuAtLeast(leastShare),
		Message:   name + " often fails, and builds an error that is never read",
		Advice:    "rule out the usual failure with a cheap test before {call}, or use a function that answers with a bool",
		Facts:     []string{fmt.Sprintf("Line %d learns at most whether the error is nil.", f.File.Line(call.Pos()))},
		Rewrite:   engine.Refuse("the error is built in another package, whose signatures whet does not change"),
	}
}

// site does nothing slow until a cost lies under one of the calls.
func (d *discard) site(f *query.Function) *engine.Site {
	follow := lazily(f, func() bool {
		d.root = d.relayAt(f, d.calls[0], d.index, 0)
		return true
	})
	check := lazily(f, func() bool { return follow() && d.check(f) })
	s := &engine.Site{Nodes: nodesOf(d.calls), Lifts: true, VariantsDoLess: true}
	// The check leaves out the lines whose values do have a reader, so the stack is tested again after it.
	s.Mechanism = func(beneath []stack.Frame) bool {
		return len(beneath) > 0 && follow() && d.buildUnder(beneath) != nil && check() && d.buildUnder(beneath) != nil
	}
	s.Confirm = func(costs []evidence.Cost) bool {
		for _, c := range costs {
			if b := d.buildUnder(c.Beneath); b != nil {
				b.share += c.Share
			}
		}
		d.describe(f, s)
		return engine.CpuAtLeast(leastShare)(costsOn(f, costs, d.calls))
	}
	s.Rewrite = func(r *engine.Rewriter) error {
		if !check() {
			return engine.Withhold("nothing that costs time is built for a result that goes unread")
		}
		return d.skip(r, false)
	}
	s.Variants = append(s.Variants, func(r *engine.Rewriter) error {
		if !check() {
			return s.Rewrite(r)
		}
		return d.skip(r, true)
	})
	return s
}

// relayAt follows a call into the functions that it can run. It goes by syntax alone, and check has the last word.
func (d *discard) relayAt(f *query.Function, c query.Cursor, index, depth int) *relay {
	call := c.Node().(*ast.CallExpr)
	link := &relay{call: c, index: index}
	var targets []*query.Function
	if helper := f.CalledBy(call); helper != nil {
		targets = append(targets, helper)
	} else if link.group = d.groupOf(f, call); link.group != nil {
		targets = link.group.Funcs
	}
	for _, target := range targets {
		b := d.bodyOf(target, index, depth)
		if b != nil && b.index != index {
			return &relay{call: c, index: index} // one parameter cannot stand for two results
		}
		if b != nil {
			link.targets = append(link.targets, b)
		}
	}
	return link
}

func (d *discard) groupOf(f *query.Function, call *ast.CallExpr) *query.CallGroup {
	if i := slices.IndexFunc(d.groups, func(g *query.CallGroup) bool { return g.Has(call) }); i >= 0 {
		return d.groups[i]
	}
	g := f.CallGroupOf(call)
	if g != nil {
		d.groups = append(d.groups, g)
	}
	return g
}

// bodyOf returns what is known of a function, which may be about another of its results if it was reached before.
func (d *discard) bodyOf(f *query.Function, index, depth int) *resultBody {
	if i := slices.IndexFunc(d.bodies, func(b *resultBody) bool { return b.Decl == f.Decl }); i >= 0 {
		return d.bodies[i]
	}
	hasFlag := query.Mentions(f.Decl.Type.Params, explainFlag) || query.Mentions(f.Decl.Type.Params, wantFlag)
	if depth > deepestRelay || len(d.bodies) == mostBodies || hasFlag {
		return nil
	}
	if d.isError && !isError(f.OwnSignature().Results().At(index).Type()) {
		return nil // the stand-in for an error has no other type
	}
	b := &resultBody{Function: f, index: index}
	d.bodies = append(d.bodies, b)
	for _, source := range sourcesOfResult(f, index) {
		e := source.at.Node().(ast.Expr)
		if !query.Is[*types.Tuple](f.TypeOf(e)) && isCostly(f, e) {
			b.builds = append(b.builds, &build{body: b, at: source.at})
		}
		if call, ok := e.(*ast.CallExpr); ok && f.Conversion(call) == nil {
			b.relays = append(b.relays, d.relayAt(f, source.at, source.index, depth+1))
		}
	}
	return b
}

// isCostly reports whether an expression formats, joins or calls, as against naming a value that is there already.
func isCostly(f *query.Function, e ast.Expr) bool {
	return !f.IsConst(e) && query.Has(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			operand, _, _ := f.TextConversion(n)
			return operand != nil || f.IsCallOrReceive(n)
		case *ast.BinaryExpr:
			return n.Op == token.ADD && query.HasInfo(f.TypeOf(n), types.IsString) && !f.IsConst(n)
		case *ast.UnaryExpr:
			return n.Op == token.AND && query.Is[*ast.CompositeLit](n.X)
		}
		return false
	})
}

// resultSource is an expression, and which of its results is meant.
type resultSource struct {
	at    query.Cursor
	index int
}

// sourcesOfResult returns the expressions whose values a function may return as one result, or wrap in it.
func sourcesOfResult(f *query.Function, index int) (sources []resultSource) {
	var seen []*types.Var
	var follow func(e ast.Expr, index int)
	followVariable := func(obj *types.Var) {
		if slices.Contains(seen, obj) {
			return
		}
		seen = append(seen, obj)
		def, uses := f.References(obj)
		for _, use := range append(uses, def) {
			if !use.Valid() || use.ParentEdgeKind() != edge.AssignStmt_Lhs || query.BodyOf(use) != f.Cursor {
				continue
			}
			if assign := use.Parent().Node().(*ast.AssignStmt); len(assign.Rhs) == 1 {
				follow(assign.Rhs[0], use.ParentEdgeIndex())
			} else {
				follow(assign.Rhs[use.ParentEdgeIndex()], 0)
			}
		}
	}
	follow = func(e ast.Expr, index int) {
		if v := f.Variable(e); v != nil {
			followVariable(v.Var)
			return
		}
		sources = append(sources, resultSource{f.CursorOf(ast.Unparen(e)), index})
		for n := range ast.Preorder(e) {
			if id, ok := n.(*ast.Ident); ok && isError(f.TypeOf(id)) && f.Variable(id) != nil {
				followVariable(f.Variable(id).Var)
			}
		}
	}
	for _, c := range query.Own[*ast.ReturnStmt](f.Cursor) {
		switch results := c.Node().(*ast.ReturnStmt).Results; len(results) {
		case 0:
			followVariable(f.OwnSignature().Results().At(index))
		case 1:
			follow(results[0], index)
		default:
			follow(results[index], 0)
		}
	}
	return sources
}

// reached returns the bodies that the discarding calls lead to.
func (d *discard) reached() (bodies []*resultBody) {
	for pending := slices.Clone(d.root.targets); len(pending) > 0; pending = pending[1:] {
		if b := pending[0]; !slices.Contains(bodies, b) {
			bodies = append(bodies, b)
			for _, link := range b.relays {
				pending = append(pending, link.targets...)
			}
		}
	}
	return bodies
}

// buildUnder returns the build that a stack goes to from one of the calls, through functions that pass the result on, or nil.
func (d *discard) buildUnder(beneath []stack.Frame) *build {
	for targets := d.root.targets; len(beneath) > 0; beneath = beneath[1:] {
		i := slices.IndexFunc(targets, func(b *resultBody) bool {
			return engine.Entering(b.Function)(beneath) && mayBeAt(b.Function, beneath[0], b.Decl)
		})
		if i < 0 {
			return nil
		}
		b := targets[i]
		targets = nil
		for _, link := range b.relays {
			if mayBeAt(b.Function, beneath[0], link.call.Node()) {
				targets = append(targets, link.targets...)
			}
		}
		// A call that is a build too, as one of a function that makes errors, counts as a whole only once it is known to be one.
		for _, each := range b.builds {
			if mayBeAt(b.Function, beneath[0], each.expr()) && (each.guardable || !b.isRelay(each.at)) {
				return each
			}
		}
	}
	return nil
}

// mayBeAt reports whether a frame of the function can be on the lines of a node. Not every profile has lines.
func mayBeAt(f *query.Function, frame stack.Frame, n ast.Node) bool {
	return frame.Line == 0 || f.File.Covers(n, frame.Line)
}

func (b *resultBody) isRelay(c query.Cursor) bool {
	return slices.ContainsFunc(b.relays, func(link *relay) bool { return link.call == c && len(link.targets) > 0 })
}

// check keeps only the calls, builds and relays whose values are sure to go unread, and reports whether any build is left.
func (d *discard) check(f *query.Function) bool {
	d.calls = slices.DeleteFunc(d.calls, func(c query.Cursor) bool { return !isUnread(f, c, d.index) })
	if len(d.calls) == 0 {
		return false
	}
	d.compared = slices.ContainsFunc(d.calls, func(c query.Cursor) bool { return !isDropped(c, d.index) })
	// A body is checked only once a checked relay leads to it, since that takes its whole analysis.
	var checked []*resultBody
	for {
		bodies := d.reached()
		i := slices.IndexFunc(bodies, func(b *resultBody) bool { return !slices.Contains(checked, b) })
		if i < 0 {
			return slices.ContainsFunc(bodies, func(b *resultBody) bool { return len(b.builds) > 0 })
		}
		bodies[i].check(d.isError)
		checked = append(checked, bodies[i])
	}
}

func (d *discard) describe(f *query.Function, s *engine.Site) {
	call := d.calls[0].Node().(*ast.CallExpr)
	name, what, fate := f.Brief(call.Fun, "the call"), "a result", "drops"
	if d.isError {
		what = "an error"
	}
	if d.compared {
		fate = "only compares with nil"
	}
	s.Message = fmt.Sprintf("%s builds %s that this caller %s", name, what, fate)
	s.Advice = fmt.Sprintf("tell %s that it is not read here, and build it only for the callers that read it", name)
	var builders []string
	for _, b := range d.reached() {
		if len(b.builds) > 0 {
			builders = append(builders, b.Decl.Name.Name)
		}
	}
	const mostNamed = 3
	if more := len(builders) - mostNamed; more > 0 {
		builders = append(builders[:mostNamed], fmt.Sprintf("%d more", more))
	}
	noun := strings.Fields(what)[1]
	s.Facts = []string{fmt.Sprintf("The %s is built in %s.", noun, unit.List(builders))}
	if helper := f.CalledBy(call); helper != nil && isUnreadByAll(helper, d.index) {
		s.Facts = append(s.Facts, fmt.Sprintf("The %s is dropped by every caller of %s, or only compared with nil.", noun, helper.Decl.Name))
	}
	if counted := f.CountedCall(call); counted != nil && d.isError && d.index < len(counted.Results) && counted.Results[d.index] != nil {
		s.Facts = append(s.Facts, fmt.Sprintf("%.0f%% of %d counted calls return an error.", 100*(1-counted.Results[d.index].Nil), counted.N))
	}
}

func isUnreadByAll(helper *query.Function, index int) bool {
	return !helper.HasUnseenCallers() && !slices.ContainsFunc(helper.Mentioned(), func(name query.Cursor) bool {
		call, caller := query.CallAround(name), helper.FunctionAround(name)
		return !call.Valid() || caller == nil || !isUnread(caller, call, index)
	})
}
