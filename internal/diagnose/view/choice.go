package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/schedule"
	"whet.example/whet/internal/diagnose/walltime"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// Choice picks a kind of profile and one of its types. Either may be empty.
type Choice struct{ Kind, Type string }

// kinds is the order in which a kind is chosen from a run, a folder or an archive.
var kinds = []string{run.CPU, run.Heap, run.Alloc, run.Mutex, run.Block, run.Goroutine, run.Leaked, run.Threads, prof.Other, prof.Contention, "sync", "sched", "net", "syscall", walltime.Kind}

// ParseChoice reads a type, a kind, or KIND:TYPE.
func ParseChoice(text string) Choice {
	if kind, name, ok := strings.Cut(text, ":"); ok && slices.Contains(kinds, kind) {
		return Choice{kind, name}
	}
	switch text {
	case run.Heap:
		return Choice{Type: "inuse_space"}
	case run.Alloc, "allocs":
		return Choice{Type: "alloc_space"}
	case "network":
		return Choice{Kind: "net"}
	case "goroutines":
		return Choice{Kind: run.Goroutine}
	}
	if slices.Contains(kinds, text) {
		return Choice{Kind: text}
	}
	return Choice{Type: text}
}

func (c Choice) isWait() bool {
	return c.Kind == walltime.Kind || slices.Contains(schedule.WaitKinds, c.Kind)
}

func isMemory(kind string) bool { return kind == run.Heap || kind == run.Alloc }

func isContention(kind string) bool {
	return kind == run.Mutex || kind == run.Block || kind == prof.Contention
}

// alike reports whether profiles of two kinds can be merged.
func alike(a, b string) bool {
	return a == b || (isMemory(a) && isMemory(b)) || (isContention(a) && isContention(b) && (a == prof.Contention || b == prof.Contention))
}

// column returns -1 for a set that is not chosen.
func (c Choice) column(s *stack.Set) int {
	switch {
	case c.Kind != "" && !alike(c.Kind, s.Kind):
		return -1
	case c.Type != "":
		return s.Column(c.Type)
	}
	column := s.DefaultColumn()
	// Some profilers declare a type and fill in only another. An empty live heap, though, is an answer.
	if column >= 0 && s.IsEmpty(column) && !isMemory(s.Kind) {
		for other := range slices.Backward(s.Types) {
			if !s.IsEmpty(other) {
				return other
			}
		}
	}
	return column
}

// rank orders the kinds that a choice allows, best first.
func (c Choice) rank(kind string) int {
	if kind == c.Kind || (kind == run.Alloc && strings.HasPrefix(c.Type, "alloc_")) {
		return -1
	}
	return slices.Index(kinds, kind)
}

// NoSamples is the gap for a profile that is valid and holds nothing.
func NoSamples(kind, name string) result.Gap {
	const mutex, block = "runtime.SetMutexProfileFraction(100)", "runtime.SetBlockProfileRate(10000)"
	g := result.Gap{What: name, Why: "has no samples", Remedy: "take it again while the program is at work"}
	switch {
	case isContention(kind):
		call := cmp.Or(map[string]string{run.Mutex: mutex, run.Block: block}[kind], unit.List([]string{mutex, block}))
		g.Why, g.Remedy = "has no samples: either this profiling was off, as it is by default, or nothing waited",
			fmt.Sprintf("turn it on with %s at start-up, and take it again; `whet run` does that for you", call)
	case slices.Contains(schedule.WaitKinds, kind):
		g.Why, g.Remedy = "has no "+kind+" waits that began and ended in it", "`whet trace` shows where the time went"
	case kind == walltime.Kind:
		g.Why, g.Remedy = "has no requests that whet marked", "capture a service with `whet run PKG --load URL`; for any other trace, use --type sync, net, syscall or sched"
	case kind == run.Leaked:
		g.Why, g.Remedy = "has no samples: the runtime found no leaked goroutine", "one that waits on something still reachable is not listed; compare two goroutine profiles for those"
	case kind == run.CPU:
		g.Why = "has no samples: the program was idle, or ran for too short a time"
	case isMemory(kind):
		g.Why, g.Remedy = "has no samples of this type: little was allocated or live, or no collection had run yet", "call runtime.GC() before writing it, or try --type alloc_space"
	}
	return g
}

// spelling is the ways in which some sets name things. Where they differ, one function or line makes two rows.
type spelling uint8

const (
	withShapes spelling = 1 << iota
	withEllipses
	fullPaths
	trimmedPaths
)

func spellingOf(s *stack.Set) (ways spelling) {
	for _, f := range s.Functions {
		if open := strings.IndexByte(f.Name, '['); open > 0 && strings.HasPrefix(f.Name[open:], "[...]") {
			ways |= withEllipses
		} else if open > 0 && strings.HasPrefix(f.Name[open:], "[go.shape") {
			ways |= withShapes
		}
		if !strings.HasSuffix(f.File, ".go") {
			continue
		} else if f.File[0] == '/' || f.File[1] == ':' {
			ways |= fullPaths
		} else {
			ways |= trimmedPaths
		}
	}
	if ways&withShapes != 0 {
		ways &^= withEllipses
	}
	if ways&fullPaths != 0 { // a few of the compiler's own files never have one
		ways &^= trimmedPaths
	}
	return ways
}

func (ways spelling) gaps() (gaps []result.Gap) {
	if ways&withShapes != 0 && ways&withEllipses != 0 {
		gaps = append(gaps, result.Gap{What: "generic functions", Why: "have other names in text than in protobuf, so each can make two rows", Remedy: "use files of one form"})
	}
	if ways&fullPaths != 0 && ways&trimmedPaths != 0 {
		gaps = append(gaps, result.Gap{What: "paths", Why: "are trimmed in only some of these builds, so a line or a file can make two rows", Remedy: "go by function, or use files of one build"})
	}
	return gaps
}
