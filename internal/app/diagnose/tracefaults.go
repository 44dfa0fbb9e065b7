package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// traceFault is one fault that a trace shows. Its cost has no site if no line of the user's is involved.
type traceFault struct {
	rule                *rules.Rule
	cost                evidence.Cost
	of, message, advice string
}

func (s traceFault) hit() *rules.Hit { return &rules.Hit{Rule: s.rule, Costs: []evidence.Cost{s.cost}} }

// lineActivity is all that happened on one line of the user's.
type lineActivity struct {
	schedule.Clue
	cost evidence.Cost
	// inChannel counts the samples that were inside a channel operation of this very line.
	inChannel int64
	sends     bool
}

func (l *lineActivity) blame() int64 {
	if l.sends {
		return 10 * l.Handovers
	}
	return l.Handovers
}

// traceChecker looks for the faults of one trace. docs/trace.md gives each one's threshold.
type traceChecker struct {
	traced
	lines   []*lineActivity
	groups  map[string]result.GoroutineGroup
	running int64 // of the program's own goroutines
	samples int64
}

// The least that counts as many: in all, and in a second.
const (
	manyEvents  = 1000
	manyASecond = 5000
)

func newTraceChecker(program *source.Program, w *run.Workload, t traced) *traceChecker {
	d := &traceChecker{traced: t, groups: map[string]result.GoroutineGroup{}}
	for _, g := range t.Groups {
		d.groups[g.Function] = g
		if !g.Runtime {
			d.running += g.Parts[result.PartRunning]
		}
	}
	var stacks [][]stack.Frame
	for _, c := range t.Clues.Places {
		stacks, d.samples = append(stacks, c.Frames), d.samples+c.Samples
	}
	bySite := map[stack.Frame]*lineActivity{}
	for i, cost := range evidence.Charge(program, w, stacks) {
		c := t.Clues.Places[i]
		if strings.HasPrefix(cost.Site.Function, "golang.org/x/sync/errgroup.") && cost.Caller.File != "" { // it starts what it is given
			cost.Site, cost.Caller = cost.Caller, stack.Frame{}
		}
		l := bySite[cost.Site]
		if l == nil {
			cost.Workload = t.workload
			l = &lineActivity{cost: cost}
			bySite[cost.Site] = l
			d.lines = append(d.lines, l)
		}
		l.Alone, l.Samples, l.Allocations, l.Blocked, l.Readied = l.Alone+c.Alone, l.Samples+c.Samples, l.Allocations+c.Allocations, l.Blocked+c.Blocked, l.Readied+c.Readied
		// The goroutines and channels inside the standard library are not the user's to change.
		switch f := called(cost); {
		case f == "", strings.HasPrefix(f, "sync.(*WaitGroup).Go"):
			l.Ended, l.Tiny, l.TinyTime = l.Ended+c.Ended, l.Tiny+c.Tiny, l.TinyTime+c.TinyTime
		case strings.HasPrefix(f, "runtime.selectnb") && c.Handovers+c.Buffered == 0: // a poll that has passed nothing
			continue
		case strings.HasPrefix(f, "runtime.chan"), strings.HasPrefix(f, "runtime.select"):
			l.Handovers, l.inChannel = l.Handovers+c.Handovers+c.Buffered, l.inChannel+c.Samples
			l.Buffered, l.sends = l.Buffered+c.Buffered, l.sends || strings.HasPrefix(f, "runtime.chansend")
		default:
			continue
		}
		for _, party := range c.Parties {
			if !slices.Contains(l.Parties, party) {
				l.Parties = append(l.Parties, party)
			}
		}
	}
	return d
}

func (d *traceChecker) faults() []traceFault {
	if d.Duration < schedule.Briefest {
		return nil
	}
	perItem, spawned := d.perItem()
	return slices.Concat(d.serial(), perItem, d.chatty(spawned), d.late(), d.syscalls(), d.collecting())
}

func (d *traceChecker) sum(of func(*lineActivity) int64) (sum int64) {
	for _, l := range d.lines {
		sum += of(l)
	}
	return sum
}

// heaviest blames the line with the most by the first measure that any line has.
func (d *traceChecker) heaviest(share float64, measures ...func(*lineActivity) int64) evidence.Cost {
	cost := evidence.Cost{Workload: d.workload}
	for _, of := range measures {
		if len(d.lines) == 0 {
			break
		}
		// A function's lines count together, or a loop of many lines would lose to a single call.
		functions := map[string]int64{}
		for _, l := range d.lines {
			functions[l.cost.Site.Function] += of(l)
		}
		best := slices.MaxFunc(d.lines, func(a, b *lineActivity) int {
			return cmp.Or(cmp.Compare(functions[a.cost.Site.Function], functions[b.cost.Site.Function]), cmp.Compare(of(a), of(b)))
		})
		if of(best) > 0 {
			cost = best.cost
			break
		}
	}
	cost.Share = min(1, share)
	return cost
}

func seconds(ns int64) string { return unit.Seconds(float64(ns) / 1e9) }

func (d *traceChecker) many(count int64) bool {
	return count >= manyEvents && float64(count)/(float64(d.Duration)/1e9) >= manyASecond
}

func (d *traceChecker) serial() []traceFault {
	alone := func(l *lineActivity) int64 { return l.Alone }
	part := float64(d.sum(alone)) / float64(d.Duration)
	if part < 0.5 {
		return nil
	}
	return []traceFault{{
		rule: rules.SerialWork, cost: d.heaviest(part/2, alone), of: result.OfWall,
		message: fmt.Sprintf("one goroutine computes alone for %s of the time, with %d of %d cores idle", unit.Percent(min(1, part)), d.Procs-1, d.Procs),
	}}
}

// perItem also returns the groups of the goroutines that it reports.
func (d *traceChecker) perItem() (found []traceFault, groups []string) {
	// It is the starting that must matter. That costs about a microsecond, which a trace does not show.
	const startCost, leastPart = int64(time.Microsecond), 50
	for _, l := range d.lines {
		if d.many(l.Tiny) && 2*l.Tiny >= l.Ended && l.Tiny*startCost*leastPart >= d.running {
			cost := l.cost
			cost.Share, groups = float64(l.TinyTime)/float64(max(d.running, 1)), append(groups, l.Parties...)
			found = append(found, traceFault{rule: rules.GoroutinePerItem, cost: cost, of: result.OfCPU,
				message: fmt.Sprintf("%s are started here, and run for %s each", unit.Plural(int(l.Tiny), "goroutine"), seconds(l.TinyTime/l.Tiny))})
		}
	}
	return found, groups
}

// chatty reports a channel once, on the side that sends if that blocks too, and not among goroutines that are already reported.
func (d *traceChecker) chatty(reported []string) (found []traceFault) {
	inChannel := func(l *lineActivity) int64 { return l.inChannel }
	const fewestCaught, leastCaught = 4, 0.15
	caught := d.sum(inChannel)
	often := caught >= fewestCaught && float64(caught) >= leastCaught*float64(d.samples) && 2*d.running >= d.Duration
	// Work that cannot be interrupted, as in assembly, is caught at the next channel too. Its hand-overs are regular and far apart.
	// A busy machine stretches the work, and so adds interruptions but no hand-overs.
	enough := min(caught, max(20, caught/8))
	if known := d.sum(func(l *lineActivity) int64 { return l.Handovers }); known >= enough && d.running > 25*schedule.Tiny*known {
		often = false
	}
	lines := slices.Clone(d.lines)
	slices.SortStableFunc(lines, func(a, b *lineActivity) int { return cmp.Compare(b.blame(), a.blame()) })
	for _, l := range lines {
		overlaps := func(parties []string) bool {
			return slices.ContainsFunc(l.Parties, func(party string) bool { return slices.Contains(parties, party) })
		}
		var work, handovers int64
		for _, party := range l.Parties {
			work += d.groups[party].Parts[result.PartRunning]
		}
		for _, other := range lines {
			if overlaps(other.Parties) {
				handovers += other.Handovers
			}
		}
		if !d.many(handovers) || l.Handovers*10 < handovers || work > handovers*schedule.Tiny || 10*work < d.Duration || overlaps(reported) {
			continue
		}
		cost := l.cost
		cost.Share, reported = min(1, float64(work)/float64(max(d.running, 1))), append(reported, l.Parties...)
		message := "goroutines wake each other through a channel %s times, for %s of work each"
		if l.Buffered*10 > handovers {
			message = "a buffered channel passes some %s items or more, for %s of work each or less"
		}
		found = append(found, traceFault{rule: rules.ChattyChannel, cost: cost, of: result.OfCPU, message: fmt.Sprintf(message, unit.Count(float64(handovers)), seconds(work/handovers))})
	}
	if len(reported) == 0 && often {
		found = append(found, traceFault{rule: rules.ChattyChannel, cost: d.heaviest(float64(caught)/float64(d.samples), inChannel), of: result.OfSamples,
			message: fmt.Sprintf("goroutines were inside a channel operation %d of the %d times that they were interrupted", caught, d.samples)})
	}
	return found
}

func (d *traceChecker) late() []traceFault {
	const fewest, long = 20, int64(10 * time.Millisecond)
	late := d.Clues.Late
	// With fewer goroutines waiting than there are cores, on average, it is a hiccup or a busy machine.
	if late.Count < fewest || late.P99 < long || late.Total/int64(d.Procs) < d.Duration {
		return nil
	}
	s := traceFault{
		rule: rules.SchedulerLatency, of: result.OfReady,
		cost:    d.heaviest(float64(d.Latency.Total)/float64(d.Latency.Total+d.running), func(l *lineActivity) int64 { return l.Samples }, func(l *lineActivity) int64 { return l.Readied }),
		message: fmt.Sprintf("goroutines wait for a core, %s at the 99th percentile, while this keeps %s busy", seconds(late.P99), unit.Plural(d.Procs, "core")),
	}
	if !d.Clues.Awaited {
		s.advice = "no request or task waits in this trace, and a batch ends no later for this; if the program must also answer quickly, start only as many of these as there are cores"
	}
	return []traceFault{s}
}

func (d *traceChecker) syscalls() []traceFault {
	blocked := func(l *lineActivity) int64 { return l.Blocked }
	total := d.sum(blocked)
	if d.Threads.InSyscalls < max(16, d.Procs+8) || total < d.Duration {
		return nil
	}
	cost, own := d.heaviest(0, blocked), int64(0)
	for _, l := range d.lines {
		if l.cost.Site == cost.Site {
			own = l.Blocked
		}
	}
	cost.Share = float64(own) / float64(total)
	return []traceFault{{rule: rules.BlockingSyscalls, cost: cost, of: result.OfSyscalls, message: fmt.Sprintf("up to %d threads are in system calls at once", d.Threads.InSyscalls)}}
}

func (d *traceChecker) collecting() []traceFault {
	if d.GC.Cycles < 5 || d.GC.Share < heavyGC {
		return nil
	}
	s := traceFault{
		rule: rules.GCPressure, cost: d.heaviest(d.GC.Share, func(l *lineActivity) int64 { return l.Allocations }), of: result.OfCores,
		message: fmt.Sprintf("the garbage collector ran %s times in %s", unit.Count(float64(d.GC.Cycles)), seconds(d.Duration)),
	}
	if called(s.cost) == "runtime.GC" || called(s.cost) == "runtime/debug.FreeOSMemory" {
		s.advice = "remove this call, which forces a collection"
	} else if s.cost.Site.Function != "" {
		s.message += ", most often set off here"
	}
	return []traceFault{s}
}
