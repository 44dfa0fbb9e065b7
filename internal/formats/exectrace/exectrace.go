// Package exectrace streams the events of an execution trace, in order.
//
// Traces of Go 1.22 and later have a decoder of their own, since x/exp/trace spends most of an
// analysis copying events. That library reads the older ones, and a test holds the two to each other.
package exectrace

import (
	"context"
	"errors"
	"fmt"
	"io"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
)

// Kind is the sort of an event.
type Kind uint8

// The kinds. Unless it says otherwise, G is the goroutine on which the event happened.
const (
	Change    Kind = iota // G goes to a State; Text is the reason, and By the goroutine that caused it
	Status                // G is in a State, as it was before
	Create                // By starts G, at Stack; Start is where G begins
	Procs                 // Value is GOMAXPROCS
	Release               // core P is given up, or taken from a system call
	StopBegin             // the world is stopped; Text says why
	StopEnd
	GCBegin // Stack is nil if it began before the trace
	GCEnd
	AssistBegin
	AssistEnd
	Heap // Value is its size
	Goal
	Label     // Text is what a GC worker is doing
	TaskBegin // Value is the task, and Text its name
	TaskEnd
	RegionBegin
	RegionEnd
	Log    // Text is the category, and Message the rest
	Sample // of the CPU profiler
)

// State is what a goroutine is doing.
type State uint8

// The states. The first five are numbered as in the file.
const (
	Gone State = iota
	Runnable
	Running
	Syscall
	Waiting
)

// Stack is one distinct stack, innermost frame first. IDs count from 0.
type Stack struct {
	ID     int
	Frames []stack.Frame
	PCs    []uint64
}

// Event is valid only during the call that it is passed to. A goroutine or a core that is absent is 0 or -1.
type Event struct {
	Time          int64 // nanoseconds from the trace's start; no two are equal
	Kind          Kind
	State         State
	P             int
	Thread        uint64
	G, By, Value  uint64
	Stack, Start  *Stack
	Text, Message string
}

// Info is what became of reading a trace.
type Info struct {
	Version int   // of the format: 22 for Go 1.22
	End     int64 // the time of the last event
	Bytes   int64 // unpacked
	// Lost is how many of those could not be used, and Why is the rest of a sentence about the file.
	Lost int64
	Why  error
}

// ErrStop ends a reading early, with no error.
var ErrStop = errors.New("enough")

const newest = 26

// Read calls each for every event. It fails only if there are none; an error is the rest of a sentence about the file.
func Read(ctx context.Context, path string, each func(*Event) error) (Info, error) {
	s, err := unpack.Open(ctx, path)
	if err != nil {
		return Info{}, err
	}
	defer s.Close()
	var info Info
	if _, err := fmt.Sscanf(string(s.Head), "go 1.%d trace", &info.Version); err != nil || s.Format != unpack.Trace {
		return info, fault.New("is not an execution trace").Try("one is written by runtime/trace, `go test -trace` or /debug/pprof/trace")
	}
	events := 0
	count := func(e *Event) error {
		events, info.End = events+1, e.Time
		return each(e)
	}
	switch {
	case info.Version > newest:
		return info, fault.New("is a trace in the format of Go 1.%d, which is newer than this whet: it reads up to Go 1.%d's", info.Version, newest).
			Try("upgrade whet; until then, that Go's `go tool trace -pprof=sync FILE` writes a profile that whet reads")
	case info.Version < 11:
		return info, fault.New("is a trace from before Go 1.11").Try("take it again with a newer Go")
	case info.Version < 22:
		if err = readWithLibrary(s, count); err != nil && !errors.Is(err, ErrStop) && ctx.Err() == nil {
			return info, fault.New("is cut short or damaged, and a trace from before Go 1.22 can be read only whole").Quote(err.Error()).
				Try("take it again, and call trace.Stop before the program exits")
		}
	default:
		err = decodeAhead(func(each func(*Event) error) error { return decode(s, &info, each) }, count)
	}
	switch {
	case ctx.Err() != nil:
		return info, context.Cause(ctx)
	case errors.Is(err, ErrStop):
		info.Lost = 0
	case events == 0 && (err == nil || errors.Is(unpack.Explain(err), unpack.ErrCutShort)):
		return info, fault.New("is cut short before the end of its first part, about a second, and so holds nothing whole").
			Try("call trace.Stop before the program exits (os.Exit and log.Fatal skip deferred calls), or download it again")
	case events == 0:
		return info, unpack.Explain(err)
	case err != nil:
		info.Why = unpack.Explain(err)
	}
	return info, nil
}

// Check reports whether a trace can be read at all.
func Check(ctx context.Context, path string) error {
	_, err := Read(ctx, path, func(*Event) error { return ErrStop })
	return err
}

// stacks gives equal stacks one identity, across the parts of a trace.
type stacks map[string]*Stack

// isEmpty takes a stack's addresses. Go writes one frame at address 0 for some stacks that have none.
func isEmpty(key []byte) bool { return len(key) == 0 || string(key) == "\x00" }

func (all stacks) intern(key []byte, build func(*Stack)) *Stack {
	s := all[string(key)]
	if s == nil {
		s = &Stack{ID: len(all)}
		build(s)
		all[string(key)] = s
	}
	return s
}

var errCut = io.ErrUnexpectedEOF
