package schedule

import (
	"cmp"
	"slices"
	"time"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
)

// Lives is what each goroutine did when, reduced to a size that a page can hold: every stay of one
// stretch of time, and the long stays of the rest. Its methods do nothing if it is nil.
type Lives struct {
	Stays []Stay // in the order in which they ended
	// Every stay that ended from From to To is kept. That stretch is around the longest wait for a core.
	From, To int64
	// Outside it, the stays shorter than Shortest are dropped.
	Shortest int64
	Dropped  int

	most      int
	seen      int
	recent    []Stay // a ring
	detail    []Stay
	longest   int64 // wait for a core
	countdown int   // of the stays that are still to come before recent becomes detail
}

// Stay is a time that a goroutine spent in one state.
type Stay struct {
	Start, End int64
	Goroutine  uint64
	Part       result.Part
	Core       int32            // -1 unless it ran
	Stack      *exectrace.Stack // where it waited, or where it stopped running
	Reason     string           // the runtime's word for a wait
	// By is the goroutine that ended a wait, or that started this one just before its first stay, and ByStack is where.
	By      uint64
	ByStack *exectrace.Stack
	First   bool
	group   *group
	number  int
}

// Function is what its goroutine runs.
func (s Stay) Function() string {
	if s.group == nil {
		return Unknown
	}
	return s.group.Function
}

func newLives(most int) *Lives { return &Lives{most: max(1, most/2)} }

// left notes the state that a goroutine leaves now.
func (l *Lives) left(a *analyzer, g *goroutine, e *exectrace.Event) {
	if l == nil || a.clip(g.since()) == 0 {
		return
	}
	s := Stay{Start: a.now - a.clip(g.since()), End: a.now, Goroutine: g.id, Part: g.part(), Core: -1, Stack: g.stack, group: g.group, number: l.seen}
	switch {
	case g.state == exectrace.Running:
		s.Core, s.Stack = g.core, e.Stack
	case g.state == exectrace.Waiting:
		// The network and timers are served by whatever goroutine happens to be there.
		s.Reason = g.reason
		if e.By != g.id && g.waitsFor != result.PartNet && g.waitsFor != result.PartSleep {
			s.By, s.ByStack = e.By, e.Stack
		}
	case g.created && !g.hasRun && g.entered >= a.from:
		s.First, s.By, s.ByStack, s.Stack = true, g.parent, g.stack, nil
	}
	l.add(s, s.Part == result.PartSched && g.isProgram() && !g.early)
}

func (l *Lives) add(s Stay, isDelay bool) {
	if len(l.recent) < l.most {
		l.recent = append(l.recent, s)
	}
	l.recent[l.seen%l.most] = s
	l.seen++
	// Asking for a clear record keeps the copies few.
	if span := s.End - s.Start; isDelay && span > l.longest+l.longest/8 {
		l.longest, l.countdown = span, max(l.most/4, l.most-l.seen, 1)
	}
	l.countdown--
	if l.countdown == 0 {
		l.detail = append(l.detail[:0], l.recent...)
	}
	short := func(s Stay) bool { return s.End-s.Start < l.Shortest }
	if short(s) {
		return
	}
	l.Stays = append(l.Stays, s)
	if len(l.Stays) > l.most {
		for len(l.Stays) > l.most*3/4 {
			l.Shortest = max(l.Shortest*5/4, int64(time.Microsecond))
			l.Stays = slices.DeleteFunc(l.Stays, short)
		}
	}
}

func (l *Lives) finish(a *analyzer) {
	if l == nil {
		return
	}
	l.From, l.To = a.from, a.now
	if l.Shortest > 0 {
		if l.countdown > 0 || l.detail == nil {
			l.detail = l.recent
		}
		inOrder := func(a, b Stay) int { return cmp.Compare(a.number, b.number) }
		l.From, l.To = slices.MinFunc(l.detail, inOrder).End, slices.MaxFunc(l.detail, inOrder).End
		l.Stays = append(l.Stays, l.detail...)
		slices.SortFunc(l.Stays, inOrder)
		l.Stays = slices.CompactFunc(l.Stays, func(a, b Stay) bool { return a.number == b.number })
	}
	l.Dropped, l.recent, l.detail = l.seen-len(l.Stays), nil, nil
}
