// Package deadlock has the rule for goroutines that wait for each other, or for something that can no longer happen.
//
// A dump says where each goroutine waits, and not who has what it waits for. The source says that:
//
//   - objects.go works out which variables and fields can hold the same lock, channel or wait group;
//   - index.go lists the operations on each, and the calls of each function;
//   - held.go follows the paths of the functions on a stack, to see what they hold;
//   - graph.go gives each group of goroutines an edge to those that could wake it, and marks it stuck if none of them can run.
//
// A cycle of stuck groups is a deadlock (cycles.go). So is a stuck group with no edge, if a lock, the main goroutine
// or a request depends on it (deadends.go). Under mere contention the holder can run, so nothing is stuck.
// Without source, stacks.go guesses from the names of the functions.
package deadlock

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/blocked"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/unclosed"
	"whet.example/whet/internal/toolchain/source"
)

// Rule is the rule for a deadlock.
var Rule = &engine.Rule{
	Name:    "deadlock",
	Message: "goroutines wait for each other",
	Advice:  "take locks in one order, and do not wait for anything while you hold one",
	Manual: engine.Manual{
		Mechanism: "Go ends a program in which no goroutine can run, but a service always has one that waits for the network, so it only " +
			"stops answering. whet takes the goroutines that have not moved between two snapshots, and reads from the source what each " +
			"holds and who could wake it. It reports a cycle, and a wait whose other side has returned: a lock, a semaphore, a channel, " +
			"a wait group, a sync.Cond or the pool of database connections. A lock whose holder still runs is contention, and workers " +
			"that wait for work are healthy. The share is the part of all goroutines that are stuck.",
		Before:        "func (t *Table) Pair() (string, string) {\n\tt.mu.RLock()\n\tdefer t.mu.RUnlock()\n\treturn t.Owner(0), t.Owner(1) // these take the lock again\n}",
		After:         "func (t *Table) Pair() (string, string) {\n\tt.mu.RLock()\n\tdefer t.mu.RUnlock()\n\treturn t.ownerLocked(0), t.ownerLocked(1)\n}",
		RewrittenWhen: "never: only a person knows what each lock protects.",
		WithheldWhen:  []string{},
	},
}

// Story is one deadlock.
type Story struct {
	// At is the line to change.
	At              stack.Frame
	Message, Advice string
	Facts           []string
	// Groups are all the goroutines that it stops.
	Groups []*blocked.Group
	// Likely is set if the goroutines were not seen to stay, or the source does not show all of it.
	Likely bool
}

// Find returns the deadlocks of a snapshot.
func Find(resources *unclosed.Analysis, s *blocked.Snapshot) []*Story {
	if !s.AllAsleep && !slices.ContainsFunc(s.Groups, isSuspect) {
		return nil
	}
	g := newGraph(resources, s)
	var stories []*Story
	told := map[*blocked.Group]bool{}
	tell := func(story *Story) {
		if story == nil || told[story.Groups[0]] {
			return
		}
		for _, group := range story.Groups {
			told[group] = true
		}
		story.Facts = append(story.Facts, story.extent(s))
		stories = append(stories, story)
	}
	stuck := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !n.stuck })
	explainers := []func(*node) *Story{g.skipped, g.cycle, g.deadEnd}
	if s.Partial {
		explainers, stuck = explainers[:2], slices.DeleteFunc(stuck, func(n *node) bool { return n.claim == nil && n.Wait != blocked.Pool })
	}
	for _, explain := range explainers {
		for _, n := range stuck {
			if !told[n.Group] {
				tell(explain(n))
			}
		}
	}
	tell(g.guess(told, len(stories) > 0))
	return stories
}

// isSuspect reports whether a group's wait is worth loading source for.
func isSuspect(g *blocked.Group) bool {
	if g.Wait == blocked.Active || g.Progress == blocked.Moving || len(g.Own) == 0 {
		return false
	}
	return g.Awaited() || (g.Wait != blocked.Receive && g.Wait != blocked.Cond && g.Wait != blocked.Forever)
}

// packagesOf returns the user's packages on any stack, and the dependencies in which something waits for a lock.
func packagesOf(program *source.Program, s *blocked.Snapshot) (packages []*source.Package) {
	for _, g := range s.Groups {
		for i, f := range g.Own {
			place := program.Locate(f)
			isOwn := place.Package.Module != nil && place.Package.Module.Main
			if !isOwn && (i > 0 || !g.Wait.IsLock() || g.Progress == blocked.Moving) {
				continue
			}
			if fn, _ := program.FuncAt(place, f.Line); fn != nil && !slices.Contains(packages, fn.Package) {
				packages = append(packages, fn.Package)
			}
		}
	}
	return packages
}

func (g *graph) story(at stack.Frame, causes ...*node) *Story {
	s := &Story{At: at}
	for _, n := range g.behind(causes...) {
		s.Groups = append(s.Groups, n.Group)
	}
	s.Likely = g.Partial || slices.ContainsFunc(causes, func(n *node) bool { return !g.AllAsleep && (n.open || n.cancellable) }) ||
		!slices.ContainsFunc(causes, func(n *node) bool { return n.Progress == blocked.Stayed })
	return s
}

// Count returns how many goroutines it stops.
func (s *Story) Count() (n int64) {
	for _, g := range s.Groups {
		n += g.Count
	}
	return n
}

// StopsMain reports whether the main goroutine is among them.
func (s *Story) StopsMain() bool {
	return slices.ContainsFunc(s.Groups, func(g *blocked.Group) bool { return g.Main })
}

func (s *Story) extent(snapshot *blocked.Snapshot) string {
	if snapshot.AllAsleep {
		return "No goroutine could run, so Go ended the program."
	}
	var requests, minutes int64
	for _, g := range s.Groups {
		if minutes = max(minutes, g.Minutes); g.Serves {
			requests += g.Count
		}
	}
	text := "This stops " + unit.Plural(int(s.Count()), "goroutine")
	if requests > 0 {
		text += ", with " + unit.Plural(int(requests), "request")
	} else if s.StopsMain() {
		text += ", the main one among them"
	}
	if minutes > 0 {
		text += ", for up to " + unit.Plural(int(minutes), "minute") + " so far"
	}
	return text + "."
}

// nameOfFrame is a function as a story names it, as in "Cache.Get".
func nameOfFrame(f stack.Frame) string {
	_, name := stack.Split(stack.Owner(f.Function))
	return strings.NewReplacer("(*", "", ")", "").Replace(name)
}

func placeOf(f stack.Frame) string { return fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line) }

// who names the function of one of a group's own frames.
func (n *node) who(frame int) string {
	b := n.bodies[frame]
	if b == nil {
		return nameOfFrame(n.Own[frame])
	}
	if b.At != b.Cursor && frame == len(n.Own)-1 {
		return "a goroutine of " + b.Name()
	}
	return b.Name()
}

// waiting says what a group waits for, as in "to lock c.mu".
func (n *node) waiting() string {
	if len(n.ops) == 0 {
		return n.Wait.String()
	}
	wait := n.ops[max(0, slices.IndexFunc(n.ops, func(o *op) bool { return o.action == sends }))]
	how := map[action]string{locks: "to lock %s", readLocks: "to read-lock %s", sends: "to send on %s", receives: "to receive from %s", waits: "in %s.Wait", spawns: "for a place in %s"}[wait.action]
	if n.claim != nil && !n.Wait.IsLock() {
		how = "for a slot of %s"
	}
	return fmt.Sprintf(how, wait.name())
}

// fact says where a group waits, and by which calls it came there from one of its frames.
func (n *node) fact(from int) string {
	var calls []string
	for i := from; i >= 0; i-- {
		if name := n.who(i); !slices.Contains(calls, name) {
			calls = append(calls, name)
		}
	}
	verb := "wait"
	if n.Count == 1 {
		verb = "waits"
	}
	return fmt.Sprintf("%s %s %s at %s, in %s.", unit.Plural(int(n.Count), "goroutine"), verb, n.waiting(), placeOf(n.Own[0]), strings.Join(calls, " > "))
}

// Holder names a goroutine that holds what others wait for on a line, and says where it is. It returns "" if the source shows none.
func Holder(resources *unclosed.Analysis, s *blocked.Snapshot, at stack.Frame) string {
	for _, n := range newGraph(resources, s).nodes {
		i := slices.IndexFunc(n.wakers, func(w waker) bool { return w.holds != "" && w.node != n })
		if i >= 0 && n.Own[0].File == at.File && n.Own[0].Line == at.Line {
			w := n.wakers[i]
			return fmt.Sprintf("%s holds %s at %s (%s)", w.who(w.since.frame), w.held(), placeOf(w.Own[w.since.frame]), cmp.Or(w.State, "running"))
		}
	}
	return ""
}
