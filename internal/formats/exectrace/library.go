package exectrace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/exp/trace"

	"whet.example/whet/internal/formats/stack"
)

// library turns the events of x/exp/trace into ours.
type library struct {
	all   stacks
	known map[trace.Stack]*Stack
}

// The old format has its stacks at its end, and the library does not notice when that is cut off.
var errNoStacks = errors.New("its stacks are missing")

func readWithLibrary(from io.Reader, each func(*Event) error) (err error) {
	defer func() {
		if p := recover(); p != nil { // it trusts its input
			err = fmt.Errorf("%v", p)
		}
	}()
	r, err := trace.NewReader(from)
	l := library{stacks{}, map[trace.Stack]*Stack{}}
	var start trace.Time
	var stopped error
	for first := true; err == nil; first = false {
		var theirs trace.Event
		if theirs, err = r.ReadEvent(); err != nil {
			break
		}
		if first {
			start = theirs.Time()
		}
		g := uint64(max(theirs.Goroutine(), 0))
		e := Event{Time: int64(theirs.Time() - start), P: int(theirs.Proc()), Thread: uint64(theirs.Thread()), G: g}
		if l.convert(theirs, &e) && stopped == nil {
			stopped = each(&e)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if len(l.all) == 0 {
		return errNoStacks
	}
	return stopped
}

func (l library) stack(theirs trace.Stack) *Stack {
	ours, ok := l.known[theirs]
	if ok {
		return ours
	}
	var key []byte
	for f := range theirs.Frames() {
		key = binary.AppendUvarint(key, f.PC)
	}
	if !isEmpty(key) {
		ours = l.all.intern(key, func(s *Stack) {
			for f := range theirs.Frames() {
				s.Frames, s.PCs = append(s.Frames, stack.Frame{Function: f.Func, File: f.File, Line: int(f.Line)}), append(s.PCs, f.PC)
			}
		})
	}
	l.known[theirs] = ours
	return ours
}

var (
	states  = map[trace.GoState]State{trace.GoRunnable: Runnable, trace.GoRunning: Running, trace.GoSyscall: Syscall, trace.GoWaiting: Waiting}
	metrics = map[string]Kind{"/sched/gomaxprocs:threads": Procs, "/memory/classes/heap/objects:bytes": Heap, "/gc/heap/goal:bytes": Goal}
)

// convert reports whether the event is one that we have a kind for.
func (l library) convert(theirs trace.Event, e *Event) (ok bool) {
	e.Stack = l.stack(theirs.Stack())
	switch theirs.Kind() {
	case trace.EventStateTransition:
		return l.transition(theirs.StateTransition(), e)
	case trace.EventMetric:
		e.Kind, ok = metrics[theirs.Metric().Name]
		e.Value, e.Stack = theirs.Metric().Value.Uint64(), nil
		return ok
	case trace.EventRangeBegin, trace.EventRangeActive, trace.EventRangeEnd:
		return span(theirs, e)
	case trace.EventLabel:
		e.Kind, e.Text = Label, theirs.Label().Label
	case trace.EventTaskBegin:
		e.Kind, e.Value, e.Text = TaskBegin, uint64(theirs.Task().ID), theirs.Task().Type
	case trace.EventTaskEnd:
		e.Kind, e.Value = TaskEnd, uint64(theirs.Task().ID)
	case trace.EventRegionBegin:
		e.Kind, e.Value, e.Text = RegionBegin, uint64(theirs.Region().Task), theirs.Region().Type
	case trace.EventRegionEnd:
		e.Kind, e.Value, e.Text = RegionEnd, uint64(theirs.Region().Task), theirs.Region().Type
	case trace.EventLog:
		e.Kind, e.Value, e.Text, e.Message = Log, uint64(theirs.Log().Task), theirs.Log().Category, theirs.Log().Message
	case trace.EventStackSample:
		e.Kind = Sample
	default:
		return false
	}
	return true
}

func (l library) transition(t trace.StateTransition, e *Event) bool {
	if t.Resource.Kind == trace.ResourceProc {
		from, to := t.Proc()
		e.Kind, e.P = Release, int(t.Resource.Proc())
		return from == trace.ProcRunning && to == trace.ProcIdle
	}
	from, to := t.Goroutine()
	e.Kind, e.State, e.By, e.G, e.Text = Change, states[to], e.G, uint64(t.Resource.Goroutine()), t.Reason
	switch from {
	case trace.GoNotExist:
		e.Kind, e.Start = Create, l.stack(t.Stack)
	case trace.GoUndetermined, to:
		e.Kind = Status
	}
	return true
}

func span(theirs trace.Event, e *Event) bool {
	r := theirs.Range()
	switch why, stopped := strings.CutPrefix(r.Name, "stop-the-world ("); {
	case stopped:
		e.Kind, e.Text = StopBegin, strings.TrimSuffix(why, ")")
	case r.Name == "GC concurrent mark phase":
		e.Kind = GCBegin
	case r.Name == "GC mark assist":
		e.Kind, e.G = AssistBegin, uint64(r.Scope.Goroutine())
	default:
		return false
	}
	if theirs.Kind() == trace.EventRangeEnd {
		e.Kind, e.Text = e.Kind+1, ""
	}
	return true
}
