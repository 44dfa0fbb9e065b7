package deadlock

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/system"
)

// skipped tells of a wait for a release or a Done that some path leaves out, or returns nil.
func (g *graph) skipped(n *node) *Story {
	if n.claim != nil && len(n.wakers) == 0 {
		return g.notReleased(n)
	}
	isAllIdle := !slices.ContainsFunc(n.wakers, func(w waker) bool { return !w.mayBeIdle() })
	if n.Wait == blocked.WaitGroup && len(n.ops) > 0 && isAllIdle && n.Progress == blocked.Stayed {
		return g.notDone(n)
	}
	return nil
}

// sharing returns the stuck groups that wait for the same object as one, which comes first.
func (g *graph) sharing(n *node) []*node {
	all := []*node{n}
	for _, other := range g.nodes {
		if other != n && other.stuck && len(other.ops) > 0 && other.ops[0].object == n.ops[0].object {
			all = append(all, other)
		}
	}
	return all
}

func (g *graph) notReleased(n *node) *Story {
	skips := g.skipsOf(*n.claim)
	// Seen once, a wait for a semaphore with no holder in sight may be for one that whet cannot follow.
	if len(skips) == 0 || (n.Progress != blocked.Stayed && !n.Wait.IsLock()) {
		return nil
	}
	first := skips[0]
	held := waker{holds: first.name(), since: first.hold}.held()
	s := g.story(first.body.Frame(first.Node()), g.sharing(n)...)
	s.Message = fmt.Sprintf("%s still holds %s after %s, so nothing can take it again", first.body.Name(), held, first.Exit)
	s.Advice = "release it on that path too, best with a defer right after it is taken"
	if first.Return == nil {
		s.Advice = "release it before the next turn of the loop, or move the loop's body into a function that defers the release"
	}
	s.Facts = []string{fmt.Sprintf("It is taken at %s, and no goroutine that is left can release it.", first.place), n.fact(0)}
	for _, other := range skips[1:min(len(skips), 4)] {
		s.Facts = append(s.Facts, fmt.Sprintf("The release is also skipped by %s.", other.Exit))
	}
	return s
}

// without returns the exits of the paths that avoid an operation. If it is in a loop, those are paths through one turn.
func (g *graph) without(missed *op) []paths.Exit {
	b := missed.body
	walk := paths.Walk{Visit: func(n ast.Node, state paths.State) paths.State {
		if query.Inside(missed.node, n) || g.does(b, n, missed.object, []action{missed.action}, nil, deepestHelper) != nil {
			return paths.Stop
		}
		return state
	}}
	loops := query.LoopsAround(b.CursorOf(missed.node))
	if len(loops) == 0 {
		return b.Walk(walk)
	}
	var exits []paths.Exit
	for _, stmt := range paths.Each[ast.Stmt](query.LoopBlock(loops[0].Node())) {
		if branch, ok := stmt.(*ast.BranchStmt); ok && stmt.Pos() < missed.node.Pos() {
			exits = append(exits, paths.Exit{Body: b, Branch: branch})
		} else if ret, ok := stmt.(*ast.ReturnStmt); ok && query.Is[*ast.IfStmt](b.CursorOf(ret).Parent().Parent().Node()) {
			exits = append(exits, paths.Exit{Body: b, Return: ret})
		}
	}
	return exits
}

func (g *graph) notDone(n *node) *Story {
	wait := n.ops[0]
	tell := func(at place, cause, advice string) *Story {
		s := g.story(at.body.Frame(at.node), n)
		s.Message, s.Advice = fmt.Sprintf("%s waits %s for ever: %s", n.who(0), n.waiting(), cause), advice
		s.Facts = []string{n.fact(0)}
		return s
	}
	for _, done := range g.on(wait.object, finishes) {
		if v := done.body.NamedBy(done.operand); v != nil && v.Kind() == types.ParamVar && !query.Is[*types.Pointer](v.Type()) {
			return tell(done.place, done.body.Name()+" calls Done on a copy of it", "pass a *sync.WaitGroup")
		}
		// A goroutine that is still in the function has not skipped anything, unless that is in a loop.
		if exits := g.without(done); len(exits) > 0 && (len(n.wakers) == 0 || exits[0].Branch != nil) {
			return tell(place{done.body, exits[0].Node()}, fmt.Sprintf("%s skips %s.Done in %s", exits[0], done.name(), done.body.Name()),
				fmt.Sprintf("defer %s.Done() at the top of the function, or start the goroutine with the group's Go method", done.name()))
		}
	}
	for _, add := range g.on(wait.object, adds) {
		exits := add.body.Walk(paths.Walk{From: add.node, Visit: func(n ast.Node, state paths.State) paths.State {
			if query.Is[*ast.GoStmt](n) || query.Is[*ast.SendStmt](n) || g.does(add.body, n, add.object, []action{finishes}, nil, deepestHelper) != nil {
				return paths.Stop
			}
			return state
		}})
		if i := slices.IndexFunc(exits, func(e paths.Exit) bool { return e.Branch != nil }); i >= 0 && len(g.on(wait.object, finishes)) > 0 {
			return tell(place{add.body, exits[i].Node()}, fmt.Sprintf("%s starts no goroutine for what %s.Add has counted", exits[i], add.name()),
				"call Add(1) right before each go statement, or use the group's Go method")
		}
	}
	return nil
}

// deadEnd tells of a wait that no goroutine is left to end, if something depends on it. Any other is a leak, or is idle.
func (g *graph) deadEnd(n *node) *Story {
	if len(n.wakers) > 0 || n.Progress != blocked.Stayed || len(n.ops) == 0 || n.ops[0].object == nil {
		return nil
	}
	if n.Wait.IsLock() {
		return g.leftLocked(n)
	}
	wait := n.ops[0]
	partners := g.on(wait.object, map[action][]action{sends: {receives}, receives: {closes, sends}, waits: {finishes, signals}}[wait.action]...)
	// A main goroutine that waits for what nothing ever does is parked on purpose.
	isParked := len(partners) == 0 && wait.action != sends && !n.Serves && !g.AllAsleep
	matters := slices.ContainsFunc(g.behind(n), func(other *node) bool { return other.Awaited() || other.Wait.IsLock() || other.Wait == blocked.Pool })
	if isParked || !matters {
		return nil
	}
	if s := g.heldAcross(n); s != nil {
		return s
	}
	s := g.story(n.Own[0], n)
	cause, advice := g.whyNoPartner(s, n, partners)
	s.Message, s.Advice = fmt.Sprintf("%s waits %s for ever: %s", n.who(0), n.waiting(), cause), advice
	for _, other := range g.behind(n)[:min(len(g.behind(n)), 3)] {
		s.Facts = append(s.Facts, other.fact(0))
	}
	return s
}

// heldAcross tells of a goroutine that keeps a lock while it waits for ever, or returns nil.
func (g *graph) heldAcross(n *node) *Story {
	for _, waiter := range g.nodes {
		i := slices.IndexFunc(waiter.wakers, func(w waker) bool { return w.node == n && w.holds != "" })
		if i < 0 || !waiter.stuck {
			continue
		}
		w := waiter.wakers[i]
		s := g.story(n.Own[w.since.frame], n)
		s.Message = fmt.Sprintf("%s, which no goroutine is left to end, while %s waits %s", w.clause(), waiter.who(0), waiter.waiting())
		s.Advice = fmt.Sprintf("release %s before this wait, and give the wait a way out, such as a select on a context", w.holds)
		s.Facts = []string{n.fact(w.since.frame), waiter.fact(0)}
		return s
	}
	return nil
}

// whyNoPartner says why the other side of a wait does not come. It moves the story to that side's line, if one is to blame.
func (g *graph) whyNoPartner(s *Story, n *node, partners []*op) (cause, advice string) {
	slices.SortStableFunc(partners, func(a, b *op) int { return int(b.action - a.action) }) // a close says most
	for _, partner := range partners {
		exits := g.without(partner)
		if loop, ok := partner.node.(*ast.RangeStmt); ok {
			exits = nil
			for _, ret := range paths.Each[*ast.ReturnStmt](loop) {
				exits = append(exits, paths.Exit{Body: partner.body, Return: ret})
			}
		}
		isLast := partner.action != sends || len(query.LoopsAround(partner.body.CursorOf(partner.node))) == 0
		if len(exits) > 0 && isLast && partner.body != n.bodies[0] {
			s.At = partner.body.Frame(exits[0].Node())
			advice = partner.phrase() + " on that path too, as with a defer"
			if partner.action == receives {
				advice = "send in a select, beside a context that is cancelled when the receiver leaves"
			}
			return fmt.Sprintf("%s has left by %s, and nothing else will %s", partner.body.Name(), exits[0], partner.phrase()), advice
		}
	}
	if starter := g.At(n.Creator); starter != nil {
		cause, advice = system.Stall(n.bodies[0].Func, n.Own[0].Line, starter.Func, n.Creator.Line)
	} else {
		cause, advice = system.Stall(n.bodies[0].Func, n.Own[0].Line, nil, 0)
	}
	switch wait := n.ops[0]; {
	case cause != "":
		return cause, advice
	case n.Wait == blocked.WaitGroup:
		return "its counter is above zero, and no goroutine is left to call Done", "count each goroutine once, right before it starts, or use the group's Go method"
	case n.Wait == blocked.Cond:
		return "no goroutine is left to signal it", "check the condition in a loop around Wait, and call Broadcast wherever it changes"
	case wait.action == sends:
		return "no goroutine is left to receive from it", "start the receiver before the send, or send in a select beside a context that ends when the receiver does"
	}
	return "no goroutine is left to send on it or close it", "close it when nothing more will be sent, with a defer so that no path misses it"
}

// leftLocked tells of a lock that nothing holds, although every path releases it. A panic that is recovered does that.
func (g *graph) leftLocked(n *node) *Story {
	var bare []hold
	for _, b := range g.bodiesTaking(*n.claim) {
		isDeferred := func(h hold) bool {
			return slices.ContainsFunc(paths.Each[*ast.DeferStmt](b.Block), func(d *ast.DeferStmt) bool { return g.releases(h, d, *n.claim) })
		}
		bare = append(bare, slices.DeleteFunc(g.takings(b, *n.claim), func(h hold) bool { return isDeferred(h) || !g.releases(h, b.Block, *n.claim) })...)
	}
	if len(bare) == 0 || n.claim.object.lost {
		return nil
	}
	// The longest stretch under the lock has the most that can panic.
	slices.SortStableFunc(bare, func(a, b hold) int { return g.stretch(b, *n.claim) - g.stretch(a, *n.claim) })
	s := g.story(bare[0].body.Frame(bare[0].node), g.sharing(n)...)
	s.Message = fmt.Sprintf("%s is locked, and no goroutine that is left holds it: a panic that was recovered may have skipped the release in %s", bare[0].name(), bare[0].body.Name())
	s.Advice, s.Likely = "release it with a defer, and look in the log for the panic", true
	var places []string
	for _, h := range bare[:min(len(bare), 4)] {
		places = append(places, h.String())
	}
	s.Facts = []string{n.fact(0), "It is taken without a deferred release at " + unit.List(places) + "."}
	return s
}

// stretch counts the calls, indexes and assertions that a function makes while it holds a claim.
func (g *graph) stretch(h hold, c claim) (risks int) {
	h.body.Walk(paths.Walk{From: h.node, Visit: func(n ast.Node, state paths.State) paths.State {
		if g.releases(h, n, c) {
			return paths.Stop
		}
		risks += len(paths.Each[*ast.CallExpr](n)) + len(paths.Each[*ast.IndexExpr](n)) + len(paths.Each[*ast.TypeAssertExpr](n))
		return state
	}})
	return risks
}
