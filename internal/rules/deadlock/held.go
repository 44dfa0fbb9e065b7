package deadlock

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
)

// claim is a lock, or a channel that serves as a semaphore, and the actions that take and release it.
type claim struct {
	object         *object
	take, released []action
}

func lockClaim(o *object) claim { return claim{o, []action{locks, readLocks}, []action{unlocks}} }

// hold is a place where a function takes a claim, itself or through a helper.
type hold struct {
	place
	op *op
	// frame is the index of the function among the holder's own frames.
	frame int
}

func (h hold) name() string {
	if call, ok := h.node.(*ast.CallExpr); ok && h.op.body != h.body {
		return h.op.name() + " (through " + query.ShortExpr(call.Fun) + ")"
	}
	return h.op.name()
}

// takings returns the places where a body takes a claim.
func (x *index) takings(b *paths.Body, c claim) []hold {
	// Each waiting group asks this of every other group's functions.
	key := taking{b, c.object, c.take[0]}
	holds, done := x.holds[key]
	if !done {
		holds = x.findTakings(b, c)
		x.holds[key] = holds
	}
	return slices.Clone(holds)
}

// taking is a body, and a claim that it may take.
type taking struct {
	body   *paths.Body
	object *object
	action action
}

func (x *index) findTakings(b *paths.Body, c claim) (holds []hold) {
	for _, found := range x.ops[b] {
		if found.object == c.object && slices.Contains(c.take, found.action) {
			holds = append(holds, hold{place: found.place, op: found})
		}
	}
	for _, call := range paths.Each[*ast.CallExpr](b.Block) {
		helper := b.Target(call.Fun)
		if helper == nil || (place{b, call}).starts() || x.does(helper, helper.Block, c.object, c.released, nil, deepestHelper) != nil {
			continue
		}
		if found := x.does(helper, helper.Block, c.object, c.take, c.released, deepestHelper-1); found != nil {
			holds = append(holds, hold{place: place{b, call}, op: found})
		}
	}
	return slices.DeleteFunc(holds, func(h hold) bool { return query.Is[*ast.DeferStmt](b.CursorOf(h.node).Parent().Node()) })
}

// releases reports whether a node releases a claim. A call of the function that a locking helper has returned does so too.
func (x *index) releases(h hold, n ast.Node, c claim) bool {
	if x.does(h.body, n, c.object, c.released, c.take, deepestHelper) != nil {
		return true
	}
	if h.op.body == h.body {
		return false
	}
	returned := h.body.Holder(h.body.CursorOf(h.node))
	return slices.ContainsFunc(paths.Each[*ast.CallExpr](n), func(call *ast.CallExpr) bool {
		return call.Fun == h.node || (returned != nil && h.body.NamedBy(call.Fun) == returned.Var)
	})
}

// taken follows only the paths on which an attempt to take a claim has succeeded.
func (h hold) taken(cond ast.Expr, _ paths.State) paths.Truth {
	if cond == h.node {
		return paths.True
	}
	assign, ok := h.body.CursorOf(h.node).Parent().Node().(*ast.AssignStmt)
	if operand, ifNil := paths.NilTest(cond); operand != nil && paths.IsError(h.body.TypeOf(operand)) {
		isNext := ok && h.body.File.Line(cond.Pos()) <= h.body.File.Line(assign.End())+1 && cond.Pos() > assign.Pos()
		if operand == h.node || isNext {
			return ifNil
		}
	}
	return paths.Either
}

// isHeldOn reports whether a claim can still be held while a line of the function that took it runs.
func (x *index) isHeldOn(h hold, line int, c claim) (held bool) {
	on := h.body.NodesOn(line)
	h.body.Walk(paths.Walk{From: h.node, Assume: h.taken, Visit: func(n ast.Node, state paths.State) paths.State {
		if !query.Is[*ast.DeferStmt](n) && x.releases(h, n, c) {
			return paths.Stop
		}
		// Coming back to the same line is a skipped release, which skipsOf finds.
		held = held || (slices.Contains(on, n) && !query.Inside(h.node, n))
		return state
	}})
	return held
}

// heldBy returns the innermost place where a goroutine has taken a claim that it still holds.
func (x *index) heldBy(n *node, c claim) (hold, bool) {
	for i, b := range n.bodies {
		if b == nil {
			continue
		}
		for _, h := range slices.Backward(x.takings(b, c)) {
			// It does not yet hold what it waits for, although more statements may follow on that line.
			isWaiting := b.File.Covers(h.node, n.Own[i].Line) && slices.Contains(n.ops, h.op)
			if !isWaiting && x.isHeldOn(h, n.Own[i].Line, c) {
				h.frame = i
				return h, true
			}
		}
	}
	return hold{}, false
}

// skip is a path on which a function leaves out something that others wait for.
type skip struct {
	paths.Exit
	hold // what it has taken, if anything
}

// skipsOf returns the paths on which a function keeps a claim that it releases on others. With none, it
// returns those of a function that never releases it, and is no helper for taking it.
func (x *index) skipsOf(c claim) (skips []skip) {
	var never []skip
	for _, b := range x.bodiesTaking(c) {
		for _, h := range x.takings(b, c) {
			const deferred = 1
			releasesSomewhere := false
			exits := b.Walk(paths.Walk{From: h.node, Assume: h.taken, Visit: func(n ast.Node, state paths.State) paths.State {
				if !x.releases(h, n, c) {
					return state
				}
				if releasesSomewhere = true; query.Is[*ast.DeferStmt](n) {
					return deferred
				}
				return paths.Stop
			}})
			for _, exit := range exits {
				switch {
				case exit.State == deferred && exit.Return != nil:
				case releasesSomewhere || x.releases(h, b.Block, c):
					skips = append(skips, skip{exit, h})
				case !isNamedForTaking(b):
					never = append(never, skip{exit, h})
				}
			}
		}
	}
	if len(skips) == 0 && slices.Contains(c.take, locks) {
		return never
	}
	return skips
}

func isNamedForTaking(b *paths.Body) bool {
	return slices.ContainsFunc([]string{"lock", "acquire", "begin", "enter"}, func(word string) bool { return strings.Contains(strings.ToLower(b.Decl.Name.Name), word) })
}

// bodiesTaking returns the functions that take a claim, and their callers.
func (x *index) bodiesTaking(c claim) (bodies []*paths.Body) {
	add := func(b *paths.Body) {
		if !slices.Contains(bodies, b) {
			bodies = append(bodies, b)
		}
	}
	for _, found := range x.on(c.object, c.take...) {
		add(found.body)
		for _, call := range x.callers[found.body] {
			add(call.body)
		}
	}
	return bodies
}

// asSemaphore returns the claim for which a send or a receive waits, if the channel is used to bound how many run at
// once: some function does the one, and then the other, in the same call or in a goroutine that it starts.
func (x *index) asSemaphore(wait *op) (claim, bool) {
	c := claim{wait.object, []action{sends}, []action{receives}}
	if wait.action == receives {
		c.take, c.released = c.released, c.take
	}
	if wait.object == nil || query.Is[*ast.RangeStmt](wait.node) {
		return c, false
	}
	// The value that passes through a semaphore is of no use, or is put back.
	if wait.action == sends && slices.ContainsFunc(x.on(c.object, receives), usesValue) {
		return c, false
	}
	for _, b := range x.bodiesTaking(c) {
		for _, h := range x.takings(b, c) {
			if slices.ContainsFunc(paths.Each[ast.Stmt](b.Block), func(s ast.Stmt) bool {
				return s.Pos() > h.node.End() && !query.Is[*ast.CommClause](s) && (wait.action == sends || !query.Is[*ast.GoStmt](s)) && x.releases(h, s, c)
			}) {
				return c, true
			}
		}
	}
	return c, false
}

func usesValue(receive *op) bool {
	return query.Is[*ast.RangeStmt](receive.node) || !query.Is[*ast.ExprStmt](receive.body.CursorOf(receive.node).Parent().Node())
}

// isSameValue reports whether a goroutine waits for the very value that it holds. The operand of its wait is followed
// back through the receivers and arguments of the calls between the two. known is false if that fails.
func isSameValue(n *node, h hold) (same, known bool) {
	wait := n.ops[0]
	text, root := types.ExprString(wait.operand), wait.body.StartOf(wait.operand)
	if root == nil || h.op.body != h.body {
		return false, false
	}
	for i := 0; i < h.frame && root.Parent() != root.Pkg().Scope(); i++ {
		callee, caller := n.bodies[i], n.bodies[i+1]
		if callee == nil || caller == nil {
			return false, false
		}
		if !query.DeclaredIn(root, callee.At.Node()) { // a function literal shares the variables around it
			continue
		}
		var passed ast.Expr
		for _, call := range paths.Each[*ast.CallExpr](caller.Block) {
			if caller.File.Covers(call, n.Own[i+1].Line) && caller.Target(call.Fun) == callee {
				passed = query.PassedFor(call, callee.Function, root)
			}
		}
		if passed == nil || caller.StartOf(passed) == nil {
			return false, false
		}
		text, root = types.ExprString(passed)+strings.TrimPrefix(strings.TrimLeft(text, "(*&"), root.Name()), caller.StartOf(passed)
	}
	return strings.TrimLeft(text, "&") == types.ExprString(h.op.operand), true
}
