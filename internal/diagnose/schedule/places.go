package schedule

import (
	"slices"
	"time"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// place is what happened at one stack.
type place struct {
	stack *exectrace.Stack
	waits [result.PartCount]struct{ count, time int64 }

	alone, samples, allocations, blocked int64
	ended, tiny, tinyTime                int64 // of the goroutines that were started here
	handovers                            int64
	// The turns of a sender between two blocks here: how many, how long, and how long until their first sends.
	feeds, feeding, firstSends int64
	parties                    []*group // that met here

	starts    *group // of goroutines that begin with this stack
	wake      wake   // the latest
	wakeCount *int64
}

// place returns a pointer that holds until the next call.
func (a *analyzer) place(s *exectrace.Stack) *place {
	i := 0
	if s != nil {
		i = s.ID + 1
	}
	for len(a.places) <= i {
		a.places = append(a.places, place{})
	}
	a.places[i].stack = s
	return &a.places[i]
}

func (p *place) addParties(groups ...*group) {
	for _, g := range groups {
		if len(p.parties) < 16 && !slices.Contains(p.parties, g) {
			p.parties = append(p.parties, g)
		}
	}
}

// WaitKinds name the four profiles, as go tool trace does.
var WaitKinds = []string{result.PartNames[result.PartNet], result.PartNames[result.PartSync], result.PartNames[result.PartSyscall], result.PartNames[result.PartSched]}

func (a *analyzer) profiles() (sets []*stack.Set) {
	for _, part := range []result.Part{result.PartNet, result.PartSync, result.PartSyscall, result.PartSched} {
		count := stack.Type{Name: "contentions", Unit: "count"}
		b := stack.NewBuilder(stack.Header{
			Kind: result.PartNames[part], Types: []stack.Type{count, {Name: "delay", Unit: "nanoseconds"}}, PeriodType: stack.Type{Name: "trace", Unit: "count"}, Period: 1, Duration: a.now - a.from,
		})
		for i := range a.places {
			if p := &a.places[i]; p.waits[part].count > 0 {
				var locations []int32
				if p.stack != nil {
					for j, f := range p.stack.Frames {
						locations = append(locations, b.Locate(p.stack.PCs[j], f))
					}
				}
				b.AddAt(locations, nil, p.waits[part].count, p.waits[part].time)
			}
		}
		sets = append(sets, b.Set())
	}
	return sets
}

// Briefest is the shortest trace that findings are drawn from.
const Briefest = int64(10 * time.Millisecond)

// Clues is what findings are drawn from.
type Clues struct {
	Places []Clue
	// Late is the waits for a core of goroutines that someone waits for, or that are held up again and again.
	Late result.Distribution
	// Awaited is set if someone waits for any of those.
	Awaited bool
}

// Clue is what happened at one stack. Times are nanoseconds.
type Clue struct {
	Frames []stack.Frame
	// Alone is time for which a goroutine computed up to here with other cores idle.
	Alone int64
	// Samples counts how often one was preempted here, or seen by the CPU profiler.
	Samples int64
	// Allocations counts collections and assists that began here.
	Allocations int64
	Blocked     int64 // in system calls of a millisecond or more
	Readied     int64 // time for which goroutines that were made ready here waited for a core

	Ended, Tiny, TinyTime int64 // goroutines that were started here; those that ran for less than Tiny; their time
	Handovers             int64 // waits on a channel that another goroutine ended
	// Buffered is a low estimate of the sends here that went into a buffer, which a trace has no event for.
	Buffered int64
	Parties  []string // the groups on both sides of those, or of the tiny goroutines
}

func (a *analyzer) clues() Clues {
	clues := Clues{Late: a.late.done(), Awaited: a.awaited}
	for i := range a.places {
		p := &a.places[i]
		if p.stack == nil {
			continue
		}
		c := Clue{
			Frames: p.stack.Frames, Alone: p.alone, Samples: p.samples, Allocations: p.allocations, Blocked: p.blocked, Readied: p.waits[result.PartSched].time,
			Ended: p.ended, Tiny: p.tiny, TinyTime: p.tinyTime, Handovers: p.handovers,
		}
		// The first send of a turn shows how long one item takes, and so how many fit in the turn. Up to three of those have events.
		const fewestTurns = 10
		if p.feeds >= fewestTurns {
			c.Buffered = int64(max(0, float64(p.feeding)/float64(p.firstSends)-3) * float64(p.waits[result.PartSync].count))
		}
		for _, g := range p.parties {
			c.Parties = append(c.Parties, g.Function)
		}
		clues.Places = append(clues.Places, c)
	}
	return clues
}
