package deadlock

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/unclosed"
	"whet.example/whet/internal/toolchain/source"
)

// node is a group of goroutines in the graph of who waits for whom.
type node struct {
	*blocked.Group
	bodies []*paths.Body // of its own frames; nil where the source is not at hand
	ops    []*op         // in which it waits; a select has several
	// claim is set if it waits for a lock or a semaphore.
	claim *claim
	// wakers are the goroutines that could end its wait.
	wakers []waker
	// open is set if code that is not running now could end it, and timed if time or the system will.
	open, timed bool
	// cancellable is set if a context could.
	cancellable bool
	// stuck is set once it is known that nothing can.
	stuck bool
}

// waker is an edge of the graph.
type waker struct {
	*node
	// holds names what it has that the other needs, if anything, and since is where it took that.
	holds string
	since hold
	// hasRows is set if it holds a database connection for rows that it is reading.
	hasRows bool
	// owes is the operation that it has yet to come to, if it holds nothing.
	owes *op
}

type graph struct {
	*index
	*blocked.Snapshot
	resources *unclosed.Analysis
	nodes     []*node
}

func newGraph(resources *unclosed.Analysis, s *blocked.Snapshot) *graph {
	g := &graph{index: newIndex(resources.Bodies, packagesOf(resources.Program, s)), Snapshot: s, resources: resources}
	for _, group := range s.Groups {
		n := &node{Group: group, bodies: make([]*paths.Body, len(group.Own))}
		for i, f := range group.Own {
			if meta := g.Program.Locate(f).Package; slices.ContainsFunc(g.packages, func(p *source.Package) bool { return p.Package == meta }) {
				n.bodies[i] = g.At(f)
			}
		}
		g.nodes = append(g.nodes, n)
		g.findOps(n)
	}
	for _, n := range g.nodes {
		g.findWakers(n)
	}
	g.markStuck()
	return g
}

var waitActions = map[blocked.Wait][]action{
	blocked.Lock: {locks}, blocked.ReadLock: {readLocks}, blocked.Semaphore: {locks}, blocked.Limit: {spawns}, blocked.Send: {sends},
	blocked.Receive: {receives}, blocked.Select: {sends, receives}, blocked.WaitGroup: {waits}, blocked.Cond: {waits},
}

// findOps finds the operations in which a group waits.
func (g *graph) findOps(n *node) {
	if len(n.bodies) == 0 || n.bodies[0] == nil {
		return
	}
	b, line := n.bodies[0], n.Own[0].Line
	on := b.NodesOn(line)
	for _, found := range g.ops[b] {
		at := found.node
		if loop, ok := at.(*ast.RangeStmt); ok {
			at = loop.X
		}
		if slices.Contains(waitActions[n.Wait], found.action) && slices.ContainsFunc(on, func(e ast.Node) bool { return query.Inside(at, e) }) {
			n.ops = append(n.ops, found)
		}
	}
	if len(n.ops) == 0 { // a deferred call waits on the line that returns
		for _, found := range g.ops[b] {
			if slices.Contains(waitActions[n.Wait], found.action) && query.Is[*ast.DeferStmt](b.CursorOf(found.node).Parent().Node()) {
				n.ops = append(n.ops, found)
			}
		}
	}
	n.ops = slices.DeleteFunc(n.ops, func(found *op) bool {
		isContext := b.CallTo(found.operand, "(context.Context).Done") != nil
		n.cancellable = n.cancellable || isContext
		n.timed = n.timed || query.StartsWithAny(strings.TrimPrefix(b.TypeOf(found.operand).String(), "<-"), "chan time.Time", "chan os.Signal")
		return isContext
	})
}

func (g *graph) findWakers(n *node) {
	if n.Wait == blocked.Pool {
		g.findConnections(n)
		return
	}
	for _, wait := range n.ops {
		if wait.object == nil {
			n.open = true
			continue
		}
		switch c, isSemaphore := g.claimOf(wait); {
		case isSemaphore:
			n.claim = &c
			g.findHolders(n, c)
		case wait.action == sends:
			g.findPartners(n, wait.object, true, receives)
		case wait.action == receives:
			g.findPartners(n, wait.object, true, sends, closes)
		case n.Wait == blocked.Cond:
			g.findPartners(n, wait.object, true, signals)
		default:
			g.findPartners(n, wait.object, false, finishes)
			g.findSpawned(n, wait.object)
		}
	}
}

func (g *graph) claimOf(wait *op) (claim, bool) {
	switch wait.action {
	case locks, readLocks:
		return lockClaim(wait.object), true
	case sends, receives:
		return g.asSemaphore(wait)
	}
	return claim{}, false
}

func (g *graph) findHolders(n *node, c claim) {
	var writers []waker
	for _, other := range g.nodes {
		h, held := g.heldBy(other, c)
		switch {
		case held && other.Wait == blocked.Cond && g.releasesToWait(other, h):
		case held && (n.Wait != blocked.ReadLock || h.op.action == locks):
			n.wakers = append(n.wakers, waker{node: other, holds: h.name(), since: h})
		case other.Wait == blocked.Lock && len(other.ops) > 0 && other.ops[0].object == c.object:
			writers = append(writers, waker{node: other})
		case other.Wait == blocked.Active && g.isAbout(other, c):
			n.wakers = append(n.wakers, waker{node: other})
		case !n.Wait.IsLock():
			g.findInheritedSlot(n, other, c)
		}
	}
	// A reader waits for a writer that has the lock, or else for one that waits for it.
	if n.Wait == blocked.ReadLock && len(n.wakers) == 0 {
		n.wakers = writers
	}
	// One goroutine that holds one value of a type and waits for another does not wait for itself.
	n.wakers = slices.DeleteFunc(n.wakers, func(w waker) bool {
		if w.node != n || n.Count > 1 || !n.Wait.IsLock() {
			return false
		}
		same, _ := isSameValue(n, w.since)
		return !same && len(n.wakers) > 1
	})
}

// isAbout reports whether a goroutine that can run is on a line that takes or releases a claim.
func (g *graph) isAbout(n *node, c claim) bool {
	return len(n.bodies) > 0 && n.bodies[0] != nil && slices.ContainsFunc(g.ops[n.bodies[0]], func(found *op) bool {
		return found.object == c.object && found.body.File.Line(found.node.Pos()) == n.Own[0].Line
	})
}

// findInheritedSlot notes a goroutine that is to release a semaphore which its starter took for it.
func (g *graph) findInheritedSlot(n, other *node, c claim) {
	for i, b := range other.bodies {
		if b == nil || len(g.takings(b, c)) > 0 {
			continue
		}
		if found := g.does(b, b.Block, c.object, c.released, c.take, deepestHelper); found != nil {
			n.wakers = append(n.wakers, waker{node: other, holds: found.name(), since: hold{place: place{b, b.At.Node()}, op: found, frame: i}})
			return
		}
	}
}

// releasesToWait reports whether a lock is that of the sync.Cond on which a goroutine waits.
func (g *graph) releasesToWait(n *node, h hold) bool {
	if len(n.ops) == 0 {
		return true
	}
	lock := g.objects.lockOf(n.ops[0].body, n.ops[0].operand)
	if len(g.byObject[lock]) == 0 { // the source does not show which it is, so it is taken for the nearest
		return h.frame == 0
	}
	return lock == h.op.object
}

// findPartners finds the goroutines that can still come to some operations on an object. With later set, that
// includes those which could start a goroutine that does.
func (g *graph) findPartners(n *node, o *object, later bool, wanted ...action) {
	n.open = n.open || o.lost || (len(o.makers) == 0 && !o.shared)
	for _, partner := range g.on(o, wanted...) {
		seen := map[place]bool{}
		for queue := []place{partner.place}; len(queue) > 0; queue = queue[1:] {
			at := queue[0]
			if seen[at] || (!later && at.starts()) {
				continue
			}
			seen[at] = true
			isHeldUp := g.addPartnersAt(n, at, partner)
			// Another call of the function that makes a local channel has a channel of its own.
			if o.shared || !slices.Contains(o.makers, at.body) {
				n.open = n.open || (g.escapes[at.body] && !isHeldUp)
				queue = append(queue, g.callers[at.body]...)
			}
		}
	}
}

// addPartnersAt adds the goroutines that can come to a place. It reports whether its function is held up
// in a way that new calls of it would be too, or is one that the main goroutine is in.
func (g *graph) addPartnersAt(n *node, at place, partner *op) (isHeldUp bool) {
	for _, other := range g.nodes {
		for i, b := range other.bodies {
			if b != at.body {
				continue
			}
			isHeldUp = isHeldUp || other.Main || (other.Progress == blocked.Stayed && !other.mayBeIdle() && other.Wait != blocked.Active)
			isThere := other.Wait == blocked.Active && slices.ContainsFunc(b.NodesOn(other.Own[i].Line), func(e ast.Node) bool { return query.Inside(at.node, e) })
			if (isThere || b.Reaches(other.Own[i].Line, at.node)) && !slices.ContainsFunc(n.wakers, func(w waker) bool { return w.node == other }) {
				n.wakers = append(n.wakers, waker{node: other, owes: partner, since: hold{frame: i}})
			}
		}
	}
	return isHeldUp
}

// findSpawned finds the goroutines that a wait group's Go method has started.
func (g *graph) findSpawned(n *node, o *object) {
	for _, spawn := range g.on(o, spawns) {
		started := spawn.body.Target(spawn.node.(*ast.CallExpr).Args[0])
		for _, other := range g.nodes {
			// Since Go 1.25: WaitGroup.Go.
			isOfGroup := other.Through("sync.(*WaitGroup).Go.func1", "golang.org/x/sync/errgroup.(*Group).Go.", "golang.org/x/sync/errgroup.(*Group).TryGo.", "golang.org/x/sync/errgroup.(*Group).add.")
			if isOfGroup && (started == nil || len(other.bodies) == 0 || other.bodies[len(other.bodies)-1] == started) {
				w := waker{node: other, owes: spawn}
				if n.Wait == blocked.Limit {
					w.holds, w.since = "a place in "+spawn.name(), hold{place: spawn.place, op: spawn, frame: max(0, len(other.bodies)-1)}
				}
				n.wakers = append(n.wakers, w)
			}
		}
	}
}

// findConnections finds the goroutines that have a database connection.
func (g *graph) findConnections(n *node) {
	for _, other := range g.nodes {
		if w, holds := g.connectionOf(other); holds {
			n.wakers = append(n.wakers, w)
		} else if other.Wait != blocked.Pool && len(other.Own) > 0 && other.Through("database/sql.", "github.com/jackc/pgx") {
			n.wakers = append(n.wakers, waker{node: other})
		}
	}
}

func (g *graph) connectionOf(n *node) (waker, bool) {
	for i, b := range n.bodies {
		if b == nil {
			continue
		}
		for _, r := range g.resources.In(b) {
			if r.Kind.Pooled && r.OpenOn(n.Own[i].Line) {
				return waker{node: n, holds: "a connection for " + r.Name(), hasRows: r.Kind == unclosed.Rows, since: hold{place: place{b, r.Call}, frame: i}}, true
			}
		}
		for _, call := range paths.Each[*ast.CallExpr](b.Block) {
			isInside := i > 0 && slices.Contains(unclosed.Transactors, query.LastName(n.Own[i-1].Function))
			if isInside && b.File.Covers(call, n.Own[i].Line) && slices.Contains(unclosed.Transactors, query.LastName(b.Callee(call))) && slices.ContainsFunc(n.bodies[:i], isKnown) {
				return waker{node: n, holds: "a connection for a transaction", since: hold{place: place{b, call}, frame: i}}, true
			}
		}
	}
	return waker{}, false
}

func isKnown(b *paths.Body) bool { return b != nil }

// mayBeIdle reports whether a wait is one in which a healthy worker waits for work.
func (n *node) mayBeIdle() bool {
	switch n.Wait {
	case blocked.Receive, blocked.Cond, blocked.Forever:
		return n.claim == nil
	case blocked.Select:
		return n.claim == nil && !slices.ContainsFunc(n.ops, func(o *op) bool { return o.action == sends })
	}
	return false
}

// holdsUpOthers reports whether goroutines have waited all along for something that a group holds.
func (g *graph) holdsUpOthers(n *node) bool {
	return slices.ContainsFunc(g.nodes, func(other *node) bool {
		return other.Wait.IsLock() && other.Progress == blocked.Stayed && slices.ContainsFunc(other.wakers, func(w waker) bool { return w.node == n })
	})
}

// markStuck starts from every group that waits, and takes out those that something can wake, until none is left to take out.
func (g *graph) markStuck() {
	for _, n := range g.nodes {
		isUnderstood := len(n.ops) > 0 || n.Wait == blocked.Pool || n.Wait == blocked.Forever
		mayBeWoken := n.open || (n.cancellable && (n.mayBeIdle() || n.Progress != blocked.Stayed))
		// Code that may run some day is no reason to keep a lock from others.
		if n.Progress == blocked.Stayed && g.holdsUpOthers(n) {
			mayBeWoken = false
		}
		n.stuck = n.Wait != blocked.Active && len(n.Own) > 0 && (g.AllAsleep || (isUnderstood && n.Progress != blocked.Moving && !n.timed && !mayBeWoken))
	}
	for changed := !g.AllAsleep; changed; {
		changed = false
		for _, n := range g.nodes {
			// A wait group needs all of its goroutines, so one that is stuck in the middle of its work is enough.
			needsStuck := n.Wait == blocked.WaitGroup && slices.ContainsFunc(n.wakers, func(w waker) bool { return w.stuck && w.node != n && !w.mayBeIdle() })
			if n.stuck && !needsStuck && slices.ContainsFunc(n.wakers, func(w waker) bool { return !w.stuck }) {
				n.stuck, changed = false, true
			}
		}
	}
}

// cycleFrom returns the shortest cycle of stuck groups through one, as the edges that lead to each, or nil.
func (g *graph) cycleFrom(start *node) []waker {
	seen := map[*node]bool{}
	for queue := [][]waker{{{node: start}}}; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		for _, w := range path[len(path)-1].wakers {
			// A group that owes itself something says less than a cycle through another does.
			if w.node == start && (len(path) > 1 || w.holds != "" || len(start.wakers) == 1) {
				return append([]waker{w}, path[1:]...)
			}
			if w.stuck && !seen[w.node] && w.node != start {
				seen[w.node], queue = true, append(queue, append(slices.Clone(path), w))
			}
		}
	}
	return nil
}

// behind returns some groups, and the stuck ones that wait for them, however indirectly.
func (g *graph) behind(causes ...*node) []*node {
	all := slices.Clone(causes)
	for i := 0; i < len(all); i++ {
		for _, n := range g.nodes {
			if n.stuck && !slices.Contains(all, n) && slices.ContainsFunc(n.wakers, func(w waker) bool { return w.node == all[i] }) {
				all = append(all, n)
			}
		}
	}
	return all
}
