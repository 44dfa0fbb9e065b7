package dump

import (
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/formats/stack"
)

type waiter[T any] struct{}

func (*waiter[T]) wait(c chan T) { <-c }

func parse(text string) []Dump {
	var r Reader
	for line := range strings.SplitSeq(text, "\n") {
		r.Line(logtext.Line{Text: line})
	}
	dumps, _ := r.End()
	return dumps
}

func TestARealDump(t *testing.T) {
	c := make(chan int)
	defer close(c)
	_, file, line, _ := runtime.Caller(0)
	go new(waiter[int]).wait(c)
	var g Group
	for g.State != "chan receive" {
		var text strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&text, 2)
		all := Groups(parse(text.String())[0].Set)
		g = all[slices.IndexFunc(all, func(g Group) bool { return strings.HasSuffix(g.Creator.Function, ".TestARealDump") })]
	}
	if g.Creator.File != file || g.Creator.Line != line+1 || !strings.HasSuffix(g.Frames[0].Function, "dump.(*waiter[...]).wait") || g.Frames[0].Line != 16 {
		t.Errorf("got %+v", g)
	}
}

const crash = `panic: bad config [recovered]
	panic: no such key
goroutine 9 gp=0x1 m=0 mp=0x2 [running labels:{"route": "/a, b"}]:
panic({0x1?, 0x2?})
	C:/Program Files/Go/src/runtime/panic.go:9 +0x1d
main.(*T).f(_, {0x1, ...})
	C:/a b/c.go:9 +0x1d
...12 frames elided...
created by main.main
	/c.go:3 +0x2
[originating from goroutine 1]:
main.main(...)
	/c.go:3 +0x2

goroutine 7 [select, 3 minutes, locked to thread]:
main.g(...)
	/c.go:20
created by main.main in goroutine 1
	/c.go:4 +0x2
goroutine 8 [select, 4 minutes]:
main.g(...)
	/c.go:20
created by main.main in goroutine 1
	/c.go:4 +0x2
goroutine 6 [select, 4 minutes]:
main.g(...)
	/c.go:20
created by main.main in goroutine 1
	/c.go:4 +0x2
`

func TestTheMainGoroutineIsWholeWhereverTheRuntimeCalledIt(t *testing.T) {
	for root, broken := range map[string]int{"main.main": 0, "main.init.0": 0, "internal/runtime/exithook.Run": 0, "main.work": 1} {
		dumps := parse("goroutine 1 [running]:\nmain.g()\n\t/c.go:20 +0x1\n" + root + "()\n\t/c.go:4 +0x2\n")
		if len(dumps) != 1 || dumps[0].Broken != broken {
			t.Errorf("%s: got %+v", root, dumps)
		}
	}
}

func TestGroupsAreByStackStateAndMinutes(t *testing.T) {
	dumps := parse(crash + crash + "goroutine 5 [sleep]:\nmain.g(...)\n\t/c.go:20\nmain.h(0x1")
	if len(dumps) != 2 || dumps[0].Cause != "panic: no such key" || dumps[0].CutShort || !dumps[1].CutShort {
		t.Fatalf("got %+v", dumps)
	}
	g := Groups(dumps[0].Set)
	want := []stack.Frame{{Function: "panic", File: "C:/Program Files/Go/src/runtime/panic.go", Line: 9}, {Function: "main.(*T).f", File: "C:/a b/c.go", Line: 9}}
	if len(g) != 3 || g[0].Count != 2 || g[0].Minutes != 4 || g[1].Minutes != 3 || g[1].State != "select" || !g[2].First || !slices.Equal(g[2].Frames, want) {
		t.Errorf("got %+v", g)
	}
	if route := (stack.Sample{Labels: dumps[0].Labels(0)}).Label("route").Text; route != "/a, b" {
		t.Errorf("the label is %q", route)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(crash)
	f.Add(labelled)
	f.Fuzz(func(t *testing.T, text string) {
		var goroutines int64
		for _, d := range parse(text) {
			for _, g := range Groups(d.Set) {
				if goroutines += g.Count; len(g.Frames) > strings.Count(text, ":") {
					t.Errorf("made up %+v", g)
				}
			}
		}
		if goroutines > int64(strings.Count(text, "goroutine")) {
			t.Errorf("made up %d goroutines", goroutines)
		}
	})
}
