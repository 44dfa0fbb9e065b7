package system

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var LockContention = &engine.Rule{
	Name:    "lock-contention",
	Message: "goroutines queue for a lock",
	Advice:  "hold the lock for less work, or split what it guards",
	Manual: engine.Manual{
		Mechanism: "Only one goroutine at a time runs what a mutex guards. The others spin, then sleep, and each has to be woken, " +
			"so more cores can make the program slower. A mutex profile charges their waiting to the holder's Unlock. whet adds the " +
			"CPU time of the spinning and waking, and reads from the source what is done while the lock is held. A logger, " +
			"a seeded math/rand and database/sql have such a lock inside. A lock that is taken often but found free is not reported.",
		Gain:          "1.4 times faster on two cores, when an 8 KB hash moves out of the lock",
		Before:        "s.mu.Lock()\ndefer s.mu.Unlock()\ns.sums[name] = sha256.Sum256(body)",
		After:         "sum := sha256.Sum256(body)\ns.mu.Lock()\ndefer s.mu.Unlock()\ns.sums[name] = sum",
		RewrittenWhen: "never: the source does not say what a lock is meant to guard.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    func(f *query.Function) []*engine.Site { return append(findOwnLocks(f), findLibraryLocks(f)...) },
}

func isMutexFrame(f stack.Frame) bool {
	return strings.HasPrefix(f.Function, "sync.(*Mutex).") || strings.HasPrefix(f.Function, "sync.(*RWMutex).")
}

// inOwnMutex matches a mutex's methods, called directly or through methods that are named like them.
func inOwnMutex(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, isMutexFrame)
	return i >= 0 && !slices.ContainsFunc(beneath[:i], func(f stack.Frame) bool {
		return lockVerb(f.Function[strings.LastIndex(f.Function, ".")+1:]) == ""
	})
}

// Go 1.24 moved the mutex to internal/sync. Since Go 1.24: internal/sync. Until Go 1.23: sync.(*Mutex).lockSlow, sync.(*Mutex).unlockSlow.
var queueingForLock = engine.Through("internal/sync.(*Mutex).lockSlow", "internal/sync.(*Mutex).unlockSlow", "sync.(*Mutex).lockSlow",
	"sync.(*Mutex).unlockSlow", "sync.(*RWMutex).rUnlockSlow", "sync.runtime_Sem")

// contended reports whether a real part of a lock's cost arises because it was found taken.
func contended(costs []evidence.Cost) bool {
	return engine.PartOfCosts(costs, func(c evidence.Cost) bool {
		return c.Kind == evidence.Lock || queueingForLock(c.Beneath)
	}) >= 0.25
}

func findOwnLocks(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, l := range lockUses(f) {
		s := &engine.Site{Nodes: l.lines(), Mechanism: inOwnMutex, Waits: true, Lifts: l.wrapped}
		s.Confirm = func(costs []evidence.Cost) bool {
			if !contended(costs) {
				return false
			}
			s.Message, s.Advice = l.explain(costs)
			return true
		}
		sites = append(sites, s)
	}
	return sites
}

func (l *lockUse) explain(costs []evidence.Cost) (message, advice string) {
	name := types.ExprString(l.mutex)
	queue := "goroutines queue for the lock " + name
	// Waiting that is charged to an Unlock was caused by that holder. Any other cost is only a victim's.
	holds := slices.ContainsFunc(costs, func(c evidence.Cost) bool {
		return c.Kind == evidence.Lock && slices.ContainsFunc(c.Beneath, func(f stack.Frame) bool { return strings.HasSuffix(f.Function, "Unlock") })
	})
	holder, work := l, l.slowestWork()
	if !holds {
		for _, other := range l.otherHolders() {
			if w := other.slowestWork(); w.rank > work.rank && other.cacheRead() == nil {
				holder, work = other, w
			}
		}
	}
	who := holder.Decl.Name.Name
	if cache := holder.cacheRead(); cache != nil {
		table := types.ExprString(cache)
		advice = fmt.Sprintf("if most look-ups find their key, make %s a sync.Map, or read it under a sync.RWMutex and lock it for writing only on a miss", table)
		if work.rank > 0 {
			advice += fmt.Sprintf("; if many miss, keep %s outside the lock", work.name)
		}
		return fmt.Sprintf("%s, which %s takes exclusively even to look up a key in %s", queue, who, table), advice
	}
	if work.rank > 0 {
		return fmt.Sprintf("%s, which %s holds across %s (%s)", queue, who, work.name, holder.PlaceOf(work.node)), fmt.Sprintf(work.advice, work.name, name)
	}
	written := holder.written()
	switch {
	case len(holder.held) == 0:
		return queue, ""
	case len(written) == 1 && holder.onlyCounts():
		counter := types.ExprString(written[0])
		return fmt.Sprintf("%s, which %s takes only to update %s", queue, who, counter),
			fmt.Sprintf("make %s an atomic, or count in each goroutine and add up at the end", counter)
	case len(written) == 0 && holder.exclusive && holder.callsNothing():
		return fmt.Sprintf("%s, which %s takes exclusively only to read", queue, who),
			fmt.Sprintf("if writes are rare, publish what %s guards through an atomic.Pointer, or read it under a sync.RWMutex", name)
	case len(written) > 0:
		return fmt.Sprintf("%s, which %s takes for each change to %s", queue, who, types.ExprString(written[0])),
			fmt.Sprintf("take %s once for a batch of changes, or split %s into shards with a lock each", name, types.ExprString(written[0]))
	}
	return fmt.Sprintf("%s, which %s takes on every call", queue, who), fmt.Sprintf("take %s less often, or split what it guards into shards with a lock each", name)
}

// libraryLock is a mutex inside the standard library that its callers can keep clear of.
type libraryLock struct {
	owners          []string // the functions that take it, by prefix
	message, advice string   // each has a %s for the call
}

var libraryLocks = []libraryLock{
	{[]string{"log.", "log/slog."}, "goroutines queue for the lock of one shared logger, which %s holds while it writes each line",
		"call %s less on this path, or give the logger a buffered writer that is flushed on a timer and before every exit"},
	{[]string{"math/rand."}, "goroutines queue for the lock of the seeded global generator behind %s",
		"in place of %s, use math/rand/v2, whose functions take no lock, or a rand.Rand for each goroutine"},
	{[]string{"database/sql."}, "goroutines queue for a lock inside database/sql, in %s",
		"do more with each %s, or give each worker a sql.Conn of its own"},
	{[]string{"context."}, "goroutines queue for the lock of one shared context, in %s",
		"call %s less often, or on a context that is derived once for each worker"},
}

func (l libraryLock) taken(beneath []stack.Frame) bool {
	i := slices.IndexFunc(beneath, isMutexFrame)
	return i > 0 && engine.Calling(l.owners...)(beneath) && engine.Calling(l.owners...)(beneath[i-1:]) &&
		!engine.Through("sync.(*Pool)")(beneath[:i])
}

// findLibraryLocks goes by the stack alone, since a logger is often behind an interface or a variable.
func findLibraryLocks(f *query.Function) []*engine.Site {
	var calls []ast.Node
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		calls = append(calls, c.Node())
	}
	if len(calls) == 0 {
		return nil
	}
	var sites []*engine.Site
	for _, l := range libraryLocks {
		s := &engine.Site{Nodes: calls, Mechanism: l.taken, Waits: true}
		s.Confirm = func(costs []evidence.Cost) bool {
			heaviest := slices.MaxFunc(costs, func(a, b evidence.Cost) int { return cmp.Compare(a.Share, b.Share) })
			call := stack.Short(heaviest.Beneath[0].Function)
			s.Message, s.Advice = fmt.Sprintf(l.message, call), fmt.Sprintf(l.advice, call)
			return contended(costs)
		}
		sites = append(sites, s)
	}
	return sites
}
