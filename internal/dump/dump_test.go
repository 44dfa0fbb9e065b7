package dump

import (
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
)

type waiter[T any] struct{}

func (*waiter[T]) wait(c chan T) { <-c }

func TestARealDump(t *testing.T) {
	c := make(chan int)
	defer close(c)
	_, file, line, _ := runtime.Caller(0)
	go new(waiter[int]).wait(c)
	var g Goroutine
	for g.State != "chan receive" {
		var text strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&text, 2)
		all := Parse(text.String())
		g = all[slices.IndexFunc(all, func(g Goroutine) bool { return strings.HasSuffix(g.Creator.Function, ".TestARealDump") })]
	}
	if g.Creator.File != file || g.Creator.Line != line+1 || !strings.HasSuffix(g.Frames[0].Function, "dump.(*waiter[...]).wait") || g.Frames[0].Line != 13 {
		t.Errorf("got %+v", g)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("goroutine 7 [select, 3 minutes]:\nmain.f({0x1, 0x2})\n\tC:/a b/c.go:9 +0x1d\ncreated by main.main in goroutine 1\n\t/c.go:3 +0x2\n")
	f.Fuzz(func(t *testing.T, text string) {
		frames := 0
		all := Parse(text)
		for _, g := range all {
			frames += len(g.Frames)
		}
		if len(all) > strings.Count(text, "goroutine ") || frames > strings.Count(text, "\n\t") {
			t.Errorf("made up %+v", all)
		}
	})
}
