package dump

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/formats/stack"
)

// Group is the goroutines that have one stack and one state, and have waited equally long.
type Group struct {
	Count   int64
	State   string // such as "chan receive"; empty if it is not known
	Minutes int64
	Frames  []stack.Frame // innermost first
	Creator stack.Frame   // the go statement, if it is known
	Labels  []stack.Label // the program's own
	IDs     []int64       // of those that are among the first mostIdentified of a dump
	First   bool          // it has the dump's first goroutine, which after a crash is the one that crashed
}

// leakedMark follows the state of a goroutine that the runtime has proved can never run again.
const leakedMark = "(leaked)"

// Waiting returns the state without the mark of a leak, and whether it has one.
func (g *Group) Waiting() (state string, leaked bool) {
	return strings.TrimSpace(strings.Replace(g.State, leakedMark, "", 1)), strings.Contains(g.State, leakedMark)
}

// What a dump knows beyond a goroutine profile is kept in labels, so that it is a set like any other.
const (
	stateLabel     = "state"
	minutesLabel   = "minutes"
	creatorLabel   = "created_by"
	createdAtLabel = "created_at"
	idLabel        = "goroutine_id"
)

// mostIdentified bounds the goroutines of a dump that keep their id, since each of them is then a sample of its own.
const mostIdentified = 10000

func newBuilder() *stack.Builder {
	t := stack.Type{Name: "goroutine", Unit: "count"}
	return stack.NewBuilder(stack.Header{Kind: stack.Goroutine, Types: []stack.Type{t}, PeriodType: t, Period: 1})
}

func (g *Group) labels() []stack.Label {
	var labels []stack.Label
	for _, l := range g.Labels {
		if slices.Contains([]string{stateLabel, minutesLabel, creatorLabel, createdAtLabel, idLabel}, l.Key) {
			l.Key = "label_" + l.Key // the program's own must not pass for what the dump says
		}
		labels = append(labels, l)
	}
	labels = append(labels, stack.Label{Key: stateLabel, Text: g.State})
	if g.Minutes > 0 {
		labels = append(labels, stack.Label{Key: minutesLabel, Number: g.Minutes})
	}
	if c := g.Creator; c.Function != "" {
		labels = append(labels, stack.Label{Key: creatorLabel, Text: c.Function}, stack.Label{Key: createdAtLabel, Text: c.File + ":" + strconv.Itoa(c.Line)})
	}
	for _, id := range g.IDs {
		labels = append(labels, stack.Label{Key: idLabel, Number: id})
	}
	return labels
}

// Is reports whether a set came from a dump, and so knows states and creators.
func Is(s *stack.Set) bool {
	return s.Len() > 0 && stack.Sample{Labels: s.Labels(0)}.Label(stateLabel).Key != ""
}

// Groups returns the groups of a dump, a goroutine profile or a leak profile, largest first. The
// program's own labels do not divide a group.
func Groups(s *stack.Set) []Group {
	var groups []Group
	index := map[string]int{}
	allLeaked := s.Column(stack.Leaked) >= 0
	for sample := range s.All() {
		g := Group{State: sample.Label(stateLabel).Text, Minutes: sample.Label(minutesLabel).Number, Frames: sample.Frames}
		if at := sample.Label(createdAtLabel).Text; strings.Contains(at, ":") {
			colon := strings.LastIndexByte(at, ':')
			line, _ := strconv.Atoi(at[colon+1:]) // 0 if it is not ours
			g.Creator = stack.Frame{Function: sample.Label(creatorLabel).Text, File: at[:colon], Line: line}
		}
		key := fmt.Sprint(g)
		if _, ok := index[key]; !ok {
			g.State, g.Frames, g.First = cmp.Or(g.State, StateOf(g.Frames)), slices.Clone(g.Frames), len(groups) == 0
			if allLeaked {
				g.State = strings.TrimSpace(g.State + " " + leakedMark)
			}
			index[key], groups = len(groups), append(groups, g)
		}
		group := &groups[index[key]]
		group.Count += sample.Values[len(sample.Values)-1]
		if id := sample.Label(idLabel).Number; id != 0 {
			group.IDs = append(group.IDs, id)
		}
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(b.Minutes, a.Minutes)) })
	return groups
}

// states gives a dump's word for what a goroutine is doing, by a function near the top of its stack.
var states = [][2]string{
	{"runtime.chanrecv", "chan receive"}, {"runtime.chansend", "chan send"}, {"runtime.selectgo", "select"}, {"runtime.block", "select (no cases)"},
	{"internal/poll.runtime_pollWait", "IO wait"}, {"time.Sleep", "sleep"}, {"sync.(*Mutex).Lock", "sync.Mutex.Lock"},
	{"sync.(*RWMutex).RLock", "sync.RWMutex.RLock"}, {"sync.(*RWMutex).Lock", "sync.RWMutex.Lock"}, {"sync.(*WaitGroup).Wait", "sync.WaitGroup.Wait"},
	{"sync.(*Cond).Wait", "sync.Cond.Wait"}, {"syscall.Syscall", "syscall"}, {"runtime.cgocall", "syscall"}, {"os/signal.signal_recv", "syscall"},
	{"runtime/pprof.writeRuntimeProfile", "running"},
}

// StateOf tells a state from a stack, or returns "".
func StateOf(frames []stack.Frame) string {
	for _, f := range frames[:min(len(frames), 8)] {
		for _, row := range states {
			if strings.HasPrefix(f.Function, row[0]) {
				return row[1]
			}
		}
	}
	return ""
}
