package deadlock

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/formats/stack"
)

// guess tells of what the stacks alone show, among the groups that have no story yet. It returns nil if that is no deadlock.
func (g *graph) guess(told map[*blocked.Group]bool, isExplained bool) *Story {
	var waiters []*node
	for _, n := range g.nodes {
		// Where the source shows a holder that can run, there is nothing to guess.
		if told[n.Group] || n.Progress != blocked.Stayed || len(n.Own) == 0 || (len(n.wakers) > 0 && !n.stuck) {
			continue
		}
		if n.Wait == blocked.Once && n.callsOf("sync.(*Once).doSlow") > 1 {
			return g.onceAgain(n)
		}
		if n.Wait.IsLock() && !slices.ContainsFunc(g.nodes, n.mayWaitFor) {
			waiters = append(waiters, n)
		}
	}
	switch {
	case g.AllAsleep && !isExplained && len(waiters) == 0:
		return g.asleep()
	case len(waiters) == 0:
		return g.guessWaitGroup(told)
	}
	s := g.story(waiters[0].Own[0], waiters...)
	s.Likely = !g.AllAsleep
	g.guessHolder(s, waiters)
	for _, n := range waiters[:min(len(waiters), 4)] {
		s.Facts = append(s.Facts, n.fact(min(len(n.Own)-1, 1)))
	}
	return s
}

func (n *node) callsOf(function string) (count int) {
	for _, f := range n.Frames {
		if f.Function == function {
			count++
		}
	}
	return count
}

func (g *graph) onceAgain(n *node) *Story {
	s := g.story(n.Own[0], append([]*node{n}, slices.DeleteFunc(slices.Clone(g.nodes), func(o *node) bool { return o == n || o.Wait != blocked.Once })...)...)
	s.Message = n.who(0) + " calls a sync.Once from inside the function that it runs, and so waits for itself"
	s.Advice, s.Facts = "have that function use the value directly, and not through the accessor", []string{n.fact(min(len(n.Own)-1, 3))}
	return s
}

// receiverOf returns the type whose method a frame is in, or else its package.
func receiverOf(f stack.Frame) string {
	owner := stack.Owner(f.Function)
	if at := strings.Index(owner, ")."); at >= 0 {
		return owner[:at]
	}
	pkg, _ := stack.Split(owner)
	return pkg
}

func isMethod(f stack.Frame) bool { return strings.Contains(f.Function, ".(*") }

// mayWaitFor reports whether another goroutine that can run, or has moved, may hold the lock that a group waits for.
func (n *node) mayWaitFor(other *node) bool {
	if other.Wait != blocked.Active && other.Progress != blocked.Moving {
		return false
	}
	for i, f := range other.Own {
		// A function whose source was read would have been found as a holder.
		isNear := receiverOf(f) == receiverOf(n.Own[0]) && (isMethod(f) || f.Function != "main.main")
		if isNear && (other.bodies[i] == nil || len(n.ops) == 0 || n.ops[0].object == nil) {
			return true
		}
	}
	return false
}

// guessHolder looks for a goroutine that is inside one method of the lock's type while it waits in another, or on a channel.
func (g *graph) guessHolder(s *Story, waiters []*node) {
	for _, n := range g.nodes {
		if n.Wait == blocked.Active || n.Wait.IsLock() || n.mayBeIdle() || n.Progress != blocked.Stayed {
			continue
		}
		if i := slices.IndexFunc(n.Own, func(f stack.Frame) bool { return isMethod(f) && receiverOf(f) == receiverOf(waiters[0].Own[0]) }); i >= 0 {
			s.At, s.Groups, s.Facts = n.Own[i], append(s.Groups, n.Group), []string{n.fact(i)}
			s.Message = fmt.Sprintf("%s waits %s, and probably holds the lock for which %s waits", n.who(i), n.waiting(), waiters[0].who(0))
			s.Advice = "release the lock before this wait"
			return
		}
	}
	for _, n := range waiters {
		for i, f := range n.Own[1:] {
			if isMethod(f) && receiverOf(f) == receiverOf(n.Own[0]) {
				s.At = f
				s.Message = fmt.Sprintf("%s waits %s inside %s, which probably holds that lock already", n.who(0), n.waiting(), n.who(i+1))
				s.Advice = fmt.Sprintf("have %s call a version of %s that does not lock; a read lock taken twice stops as soon as a writer waits", n.who(i+1), n.who(0))
				return
			}
		}
	}
	s.Message = fmt.Sprintf("%s waits %s, and no goroutine that can run is in code that would hold it", waiters[0].who(0), waiters[0].waiting())
	s.Advice = "look for a return that skips the Unlock, and for two locks that these functions take in different orders"
	// A goroutine that has come through a method of the type whose lock others wait for may hold that.
	for _, n := range waiters {
		for _, other := range waiters {
			if i := slices.IndexFunc(n.Own[1:], func(f stack.Frame) bool { return isMethod(f) && receiverOf(f) == receiverOf(other.Own[0]) }); i >= 0 {
				s.At = n.Own[i+1]
				s.Message = fmt.Sprintf("%s waits in %s %s, and probably holds the one for which %s waits", n.who(i+1), n.who(0), n.waiting(), other.who(0))
				s.Advice = "take these locks in the same order everywhere, or release the first before the second is taken"
				return
			}
		}
	}
}

// guessWaitGroup tells of a function that waits for goroutines which it has started, and which all wait to send.
func (g *graph) guessWaitGroup(told map[*blocked.Group]bool) *Story {
	for _, n := range g.nodes {
		if told[n.Group] || n.Wait != blocked.WaitGroup || n.Progress != blocked.Stayed || !n.Awaited() || len(n.Own) == 0 || n.bodies[0] != nil {
			continue
		}
		started := slices.DeleteFunc(slices.Clone(g.nodes), func(o *node) bool { return stack.Owner(o.Creator.Function) != stack.Owner(n.Own[0].Function) })
		if len(started) == 0 || slices.ContainsFunc(started, func(o *node) bool { return o.Wait != blocked.Send || o.Progress != blocked.Stayed || len(o.Own) == 0 }) {
			continue
		}
		s := g.story(n.Own[0], append([]*node{n}, started...)...)
		s.Message = fmt.Sprintf("%s waits for its goroutines, while they wait in %s to send on a channel", n.who(0), started[0].who(0))
		s.Advice, s.Likely = "if it receives only after the Wait, move the Wait and the close into a goroutine of their own", true
		s.Facts = []string{n.fact(0), started[0].fact(0)}
		return s
	}
	return nil
}

// asleep tells of a program that Go has ended, where the source gives no cause.
func (g *graph) asleep() *Story {
	stuck := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !n.stuck })
	if len(stuck) == 0 {
		return nil
	}
	// An empty select only keeps main from returning, and a wait group only says that others have not ended.
	rank := map[blocked.Wait]int{blocked.Forever: 2, blocked.WaitGroup: 1}
	slices.SortStableFunc(stuck, func(a, b *node) int { return cmp.Compare(rank[a.Wait], rank[b.Wait]) })
	n, verb := stuck[0], "wait"
	if n.Count == 1 {
		verb = "waits"
	}
	s := g.story(n.Own[0], stuck...)
	s.Message = fmt.Sprintf("%s %s here %s, in a deadlock", unit.Plural(int(n.Count), "goroutine"), verb, n.Wait)
	s.Advice = "every goroutine waits for another: see in the stacks which should have gone first"
	for _, n := range stuck[:min(len(stuck), 4)] {
		s.Facts = append(s.Facts, n.fact(0))
	}
	return s
}
