package schedule

import (
	"slices"
	"time"

	"whet.example/whet/internal/formats/exectrace"
)

// Timeline is what ran when, reduced to a size that a viewer can hold. Its methods do nothing if it is nil.
type Timeline struct {
	Cores [][]Turn // by core, in order
	Marks []Mark
	// Turns shorter than Grain are joined to their neighbours, and marks shorter than Shortest are dropped. Each is 0 if none was.
	Grain, Shortest int64
	Dropped         int

	turns, most int
}

// Turn is one stay of a goroutine on a core, or several short ones in a row.
type Turn struct {
	Start, End int64
	Busy       int64 // how much of that is running
	Count      int
	Goroutine  uint64           // 0 for several
	Stack      *exectrace.Stack // at which it ended, if it is one and has one
	group      *group           // of the one that ran longest
	longest    int64
}

// Function is what its goroutine runs.
func (t Turn) Function() string {
	if t.group == nil {
		return Unknown
	}
	return t.group.Function
}

// Track is the sort of a mark.
type Track uint8

// The tracks.
const (
	Cycles Track = iota
	Pauses
	Tasks
	Regions
)

// Mark is a stretch of time that has a name.
type Mark struct {
	Track      Track
	Name       string
	Start, End int64
	Goroutine  uint64
}

// mostTurns is the usual bound. There is room for a quarter as many marks.
const mostTurns = 200000

func (t *Timeline) ran(a *analyzer, g *goroutine, until *exectrace.Stack) {
	span := a.clip(g.since())
	if t == nil || span == 0 || g.core < 0 || g.core >= 1<<16 {
		return
	}
	for len(t.Cores) <= int(g.core) {
		t.Cores = append(t.Cores, nil)
	}
	t.Cores[g.core] = t.join(t.Cores[g.core], Turn{Start: a.now - span, End: a.now, Busy: span, Count: 1, Goroutine: g.id, Stack: until, group: g.group, longest: span})
	for full := t.turns > t.most; full && t.turns > max(t.most*3/4, len(t.Cores)); {
		t.Grain, t.turns = max(2*t.Grain, int64(time.Microsecond)), 0
		for core, turns := range t.Cores {
			t.Cores[core] = turns[:0]
			for _, turn := range turns {
				t.Cores[core] = t.join(t.Cores[core], turn)
			}
		}
	}
}

func (t *Timeline) join(turns []Turn, next Turn) []Turn {
	if len(turns) == 0 || next.End-turns[len(turns)-1].Start > t.Grain {
		t.turns++
		return append(turns, next)
	}
	last := &turns[len(turns)-1]
	last.End, last.Busy, last.Count, last.Stack = next.End, last.Busy+next.Busy, last.Count+next.Count, nil
	if last.Goroutine != next.Goroutine {
		last.Goroutine = 0
	}
	if next.longest > last.longest {
		last.group, last.longest = next.group, next.longest
	}
	return turns
}

// mark notes one that ends now.
func (t *Timeline) mark(a *analyzer, m Mark) {
	if t == nil || !a.counts() {
		return
	}
	short := func(m Mark) bool { return m.End-m.Start < t.Shortest }
	m.Start, m.End = max(m.Start, a.from), a.now
	if short(m) {
		t.Dropped++
		return
	}
	for t.Marks = append(t.Marks, m); len(t.Marks) > t.most/4; {
		t.Shortest, t.Dropped = max(t.Shortest*3/2, int64(time.Microsecond)), t.Dropped+len(t.Marks)
		t.Marks = slices.DeleteFunc(t.Marks, short)
		t.Dropped -= len(t.Marks)
	}
}
