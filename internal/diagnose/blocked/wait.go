package blocked

import (
	"strings"

	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/stack"
)

// Wait is what a goroutine needs another goroutine to do.
type Wait int

// The waits.
const (
	// Active is for a goroutine that needs none: it runs, sleeps, or waits for the network or inside a library.
	Active Wait = iota
	Lock
	ReadLock
	Once
	Semaphore // of x/sync
	Limit     // of an errgroup
	Pool      // of database connections
	Send
	Receive
	Select
	WaitGroup
	Cond
	Forever // an empty select, or a nil channel
)

func (w Wait) String() string {
	return [...]string{
		"", "for a lock", "for a read lock", "for a sync.Once", "for a semaphore", "for room in an errgroup", "for a database connection",
		"to send on a channel", "to receive from a channel", "in a select", "for a wait group", "on a sync.Cond", "for ever",
	}[w]
}

// IsLock reports whether the wait is for a mutex of either kind.
func (w Wait) IsLock() bool { return w == Lock || w == ReadLock }

// primitives are packages outside the standard library whose lines are as little the user's concern as those of sync.
var primitives = []string{"golang.org/x/sync/"}

func isPool(f stack.Frame) bool {
	return f.Function == "database/sql.(*DB).conn" || (strings.HasPrefix(f.Function, "github.com/jackc/puddle") && strings.HasSuffix(f.Function, "cquire"))
}

// byCall gives the wait by the function that the user's line calls.
var byCall = map[string]Wait{
	"sync.(*Mutex).Lock": Lock, "sync.(*RWMutex).Lock": Lock, "sync.(*RWMutex).RLock": ReadLock, "sync.(*rlocker).Lock": ReadLock,
	"sync.(*Once).Do": Once, "sync.(*WaitGroup).Wait": WaitGroup, "sync.(*Cond).Wait": Cond,
	"golang.org/x/sync/errgroup.(*Group).Wait": WaitGroup, "golang.org/x/sync/errgroup.(*Group).Go": Limit,
	"golang.org/x/sync/semaphore.(*Weighted).Acquire": Semaphore,
}

var byState = map[string]Wait{
	"chan send": Send, "chan receive": Receive, "select": Select,
	"select (no cases)": Forever, "chan send (nil chan)": Forever, "chan receive (nil chan)": Forever,
}

func waitOf(g dump.Group) Wait {
	state, _ := g.Waiting()
	state = strings.TrimSuffix(state, " (durable)")
	if byState[state] == Active && !strings.HasPrefix(state, "sync.") && state != "semacquire" {
		return Active
	}
	called := ""
	for _, f := range g.Frames {
		switch {
		case isPool(f):
			if state == "select" {
				return Pool
			}
			return Active
		case strings.HasPrefix(f.Function, "runtime."), isWrapper(f):
		case stack.IsStandard(f), hasPrefix(f.Function, primitives):
			called = f.Function
		case called == "":
			return byState[state]
		case byCall[called] == Cond && state != "sync.Cond.Wait": // it has been woken, and needs its lock again
			return Active
		default:
			return byCall[called]
		}
	}
	return Active
}
