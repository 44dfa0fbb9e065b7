package deadlock

import (
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/blocked"
)

// cycle tells of the groups that wait for each other through one, or returns nil.
func (g *graph) cycle(start *node) *Story {
	cycle := g.cycleFrom(start)
	if cycle == nil || !g.isDeadlock(cycle) {
		return nil
	}
	// The story starts with the goroutine that should not have waited where it does.
	first := slices.IndexFunc(cycle, func(w waker) bool { return w.holds != "" })
	if first < 0 {
		first = max(0, slices.IndexFunc(cycle, func(w waker) bool { return w.Wait == blocked.WaitGroup || w.Main }))
	}
	cycle = slices.Concat(cycle[first:], cycle[:first])
	var nodes []*node
	for _, w := range cycle {
		nodes = append(nodes, w.node)
	}
	s := g.story(cycle[0].Own[cycle[0].since.frame], nodes...)
	s.Message, s.Advice = g.describe(cycle)
	for _, w := range cycle {
		fact := w.fact(w.since.frame)
		if w.holds != "" {
			fact += fmt.Sprintf(" %s has held %s since %s.", w.who(w.since.frame), w.held(), w.since.place)
		}
		if !slices.Contains(s.Facts, fact) {
			s.Facts = append(s.Facts, fact)
		}
	}
	return s
}

// isDeadlock reports whether a cycle is more than idle workers that pass work to each other. One that was seen only
// once counts only if it is all of locks and connections, which the source shows best.
func (g *graph) isDeadlock(cycle []waker) bool {
	if !slices.ContainsFunc(cycle, func(w waker) bool { return w.Progress == blocked.Stayed }) {
		return slices.ContainsFunc(cycle, func(w waker) bool { return w.holds != "" || (w.Wait == blocked.WaitGroup && !w.open) })
	}
	return slices.ContainsFunc(cycle, func(w waker) bool { return !w.mayBeIdle() || w.Main })
}

func (w waker) held() string {
	switch {
	case w.since.op == nil || w.since.op.action == spawns:
		return w.holds
	case w.since.op.action == readLocks:
		return w.holds + " for reading"
	case w.since.op.action == sends || w.since.op.action == receives || strings.Contains(w.since.op.body.TypeOf(w.since.op.operand).String(), "semaphore."):
		return "a slot of " + w.holds
	}
	return w.holds
}

// clause says what one member of a cycle holds and waits for.
func (w waker) clause() string {
	who := w.who(w.since.frame)
	waiting := w.waiting()
	if w.who(0) != who {
		waiting = "in " + w.who(0) + " " + waiting
	}
	switch {
	case w.holds != "":
		return fmt.Sprintf("%s holds %s and waits %s", who, w.held(), waiting)
	case w.owes == nil || w.owes.action == spawns:
		return fmt.Sprintf("%s waits %s", who, waiting)
	}
	return fmt.Sprintf("%s waits %s before it can %s", who, waiting, w.owes.phrase())
}

// phrase says what an operation does, as in "close jobs".
func (o *op) phrase() string {
	return fmt.Sprintf(map[action]string{sends: "send on %s", receives: "receive from %s", closes: "close %s", finishes: "call %s.Done", signals: "signal %s"}[o.action], o.name())
}

func (g *graph) describe(cycle []waker) (message, advice string) {
	var clauses []string
	for _, w := range cycle {
		clauses = append(clauses, w.clause())
	}
	message = strings.Join(clauses, ", while ")
	first := cycle[0]
	outer, inner := first.who(first.since.frame), first.who(0)
	unlocked := fmt.Sprintf("release %s before this call, or have %s call a version of %s that does not lock", first.holds, outer, inner)
	if outer == inner {
		unlocked = "release " + first.holds + " before it is locked again"
	}
	isAgain := first.claim != nil && first.since.op != nil && first.since.op.object == first.claim.object
	switch {
	case first.Wait == blocked.Pool && first.holds != "":
		advice = "make this query through the transaction that is open, or after it has ended"
		if first.hasRows {
			advice = "read all the rows into a slice before the next query, or join the two queries"
		}
		return message + ": every connection of the pool is held by a goroutine that waits for another", advice + "; a larger pool only needs more load to fill"
	case first.Wait == blocked.Limit && first.holds != "":
		return message + ": every place is held by a goroutine that waits for another", "use TryGo and do the work in place if it fails, or start all the work from outside the group"
	case isAgain && !first.Wait.IsLock():
		return message + ": every slot is held by a goroutine that waits for another", "release the slot before this call, or take one only at the outermost level"
	case isAgain && first.Wait == blocked.ReadLock && first.since.op.action == readLocks && len(cycle) == 2:
		return fmt.Sprintf("%s again, behind %s, which waits %s: a waiting writer keeps new readers out", first.clause(), cycle[1].who(0), cycle[1].waiting()), unlocked
	case isAgain && !slices.ContainsFunc(cycle, func(w waker) bool { return w.Own[0] != first.Own[0] }):
		if same, known := isSameValue(first.node, first.since); same || (len(cycle) == 1 && (!known || first.Count == 1)) {
			return first.clause() + " again: a goroutine cannot take a lock that it holds", unlocked
		}
		return first.clause() + ", while another call does the same with the two the other way round", "always lock the two in the same order, such as that of their ids"
	case !slices.ContainsFunc(cycle, func(w waker) bool { return !w.Wait.IsLock() }):
		return message + ": the locks are taken in different orders", "take these locks in the same order everywhere, or release the first before the second is taken"
	case first.holds != "":
		return message, fmt.Sprintf("release %s before waiting %s; copy what is needed while it is held", first.holds, first.waiting())
	case first.Wait == blocked.WaitGroup && first.owes != nil && first.owes.action == receives:
		return message, fmt.Sprintf("receive first: move the Wait, and the close of %s, into a goroutine of their own", first.owes.name())
	case first.owes != nil && first.owes.action != finishes && first.owes.action != spawns:
		return message, fmt.Sprintf("%s before this wait, or in another goroutine", first.owes.phrase())
	}
	return message, "let one side go first: move its wait into another goroutine, or into a select that also does what the other side needs"
}
