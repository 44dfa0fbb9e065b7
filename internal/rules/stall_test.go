package rules_test

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

// The goroutine of each line with a comment is started by the nearest go statement above it.
const stalls = `package m

import (
	"net/http"
	"time"
)

func GivesUp() {
	done := make(chan error)
	go func() { done <- nil }() // want has taken <-time.After(1)
	select {
	case <-done:
	case <-time.After(1):
	}
}

func Buffered() {
	done := make(chan error, 1)
	go func() { done <- nil }() // want nothing
	select {
	case <-done:
	default:
	}
}

func First(n int) int {
	answers := make(chan int)
	for range n {
		go answer(answers)
	}
	return <-answers
}

func answer(out chan<- int) {
	out <- 1 // want make(chan int, n)
}

func Returns(bad bool) {
	done := make(chan bool)
	go func() { done <- true }() // want skips the only receive
	if bad {
		return
	}
	<-done
}

func Breaks() {
	items := make(chan int)
	go func() {
		for i := range 9 {
			items <- i // want has been left early
		}
	}()
	for range items {
		break
	}
}

func Generates() <-chan int {
	items := make(chan int)
	go func() { items <- 1 }() // want was returned
	return items
}

func Lost(pass func(chan int)) {
	items := make(chan int)
	go func() { items <- 1 }() // want nothing
	pass(items)
}

func NeverCloses() {
	jobs := make(chan int)
	go func() {
		for range jobs { // want nothing closes it
		}
	}()
	jobs <- 1
}

func SkipsClose(bad bool) {
	stop := make(chan int)
	go func() { <-stop }() // want skips close(stop)
	if bad {
		return
	}
	close(stop)
}

func Ticks(t *time.Ticker) {
	go func() {
		for range t.C { // want even by Stop
		}
	}()
	go func() {
		for {
			select { // want no way out
			case <-t.C:
				break
			}
		}
	}()
}

type Watcher struct{ stop, events chan int }

func (w *Watcher) Close() { close(w.stop) }

func Watch() *Watcher {
	w := &Watcher{stop: make(chan int)}
	go func() {
		for {
			select { // want closed only by Close
			case <-w.events:
			case <-w.stop:
				return
			}
		}
	}()
	return w
}

func Asks(url string) {
	go func() { http.Get(url) }() // want has no timeout
}
`

func TestStallIsExplainedOnlyWhereTheSourceShowsIt(t *testing.T) {
	t.Parallel()
	funcs := fixture.New(t, "-- in.go --\n"+stalls).Funcs("in.go")
	around := func(line int) *source.Func {
		return funcs[slices.IndexFunc(funcs, func(fn *source.Func) bool { return fn.File.Covers(fn.Decl, line) })]
	}
	start := 0
	for i, line := range strings.Split(stalls, "\n") {
		if strings.Contains(line, "\tgo ") {
			start = i + 1
		}
		if _, want, ok := strings.Cut(line, "// want "); ok {
			cause, advice := rules.Stall(around(i+1), i+1, around(start), start)
			if (want == "nothing") != (cause == "") || (cause != "" && !strings.Contains(cause+advice, want)) {
				t.Errorf("line %d: want %s, got %q; %q", i+1, want, cause, advice)
			}
		}
	}
}
