package schedule

import (
	"bytes"
	"runtime"
	"runtime/trace"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

func blockedThroughout(c chan int) { <-c }

func blockedAtFirst(c, done chan int) {
	<-c
	done <- 1
	<-c
}

// awaitBlocked returns once a goroutine that runs a function waits on a channel.
func awaitBlocked(function string) {
	for dump := make([]byte, 1<<20); ; runtime.Gosched() {
		for g := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
			if strings.Contains(g, "[chan receive") && strings.Contains(g, "."+function+"(") {
				return
			}
		}
	}
}

func TestGoroutinesThatWereBlockedBeforeTheTraceAreInEveryWindow(t *testing.T) {
	never, once, done := make(chan int), make(chan int), make(chan int)
	defer close(never)
	defer close(once)
	go blockedThroughout(never)
	go blockedAtFirst(once, done)
	awaitBlocked("blockedThroughout")
	awaitBlocked("blockedAtFirst")
	var b bytes.Buffer
	if err := trace.Start(&b); err != nil {
		t.Fatal(err)
	}
	time.Sleep(20 * time.Millisecond)
	once <- 1
	<-done
	awaitBlocked("blockedAtFirst")
	trace.Stop()

	const ms = int64(time.Millisecond)
	for _, o := range []Options{{}, {From: 5 * ms}, {To: 10 * ms}, {From: 5 * ms, To: 10 * ms}} {
		o.Stays = 1000
		a, err := analyze(t, b.Bytes(), o)
		if err != nil {
			t.Fatal(err)
		}
		check(t, a)
		for function, until := range map[string]int64{".blockedThroughout": a.From + a.Duration, ".blockedAtFirst": 10 * ms} {
			i := slices.IndexFunc(a.Groups, func(g result.GoroutineGroup) bool { return strings.HasSuffix(g.Function, function) })
			if i < 0 || a.Groups[i].Parts[result.PartSync] < until-a.From {
				t.Errorf("%+v: the groups lack the wait of %s: %+v", o, function, a.Groups)
			}
		}
		if !slices.ContainsFunc(a.Lives.Stays, func(s Stay) bool {
			return strings.HasSuffix(s.Function(), ".blockedThroughout") && s.Start == a.From && s.End == a.From+a.Duration && s.Part == result.PartSync
		}) {
			t.Errorf("%+v: the timeline lacks the wait", o)
		}
		inProfile := slices.ContainsFunc(a.Profiles[1].Functions, func(f stack.Function) bool { return strings.HasSuffix(f.Name, ".blockedThroughout") })
		if isWindow := o.From+o.To > 0; inProfile != isWindow {
			t.Errorf("%+v: the wait is in the profile: %v", o, inProfile)
		}
	}
}

func TestATasksLongestWaitCanBeForACore(t *testing.T) {
	at := func(id int, function string) *exectrace.Stack {
		return &exectrace.Stack{ID: id, Frames: []stack.Frame{{Function: function, File: "/src/shop/main.go", Line: 7}}, PCs: []uint64{1}}
	}
	handler, waker := at(0, "main.handle"), at(1, "main.wake")
	const ready = 664_000_000
	for name, end := range map[string][]exectrace.Event{
		"it runs again": {
			{Time: 40_000 + ready, Kind: exectrace.Change, G: 1, By: 1, State: exectrace.Running},
			{Time: 50_000 + ready, Kind: exectrace.TaskEnd, G: 1, Value: 1},
		},
		"another goroutine ends the task": {{Time: 40_000 + ready, Kind: exectrace.TaskEnd, G: 2, Value: 1}},
	} {
		a := newAnalyzer(Options{})
		for _, e := range append([]exectrace.Event{
			{Time: 1, Kind: exectrace.Status, G: 1, State: exectrace.Running},
			{Time: 2, Kind: exectrace.Status, G: 2, State: exectrace.Running},
			{Time: 3, Kind: exectrace.TaskBegin, G: 1, Value: 1, Text: "request", Stack: handler},
			{Time: 5_200, Kind: exectrace.Change, G: 1, By: 1, State: exectrace.Waiting, Text: "chan receive", Stack: handler},
			{Time: 40_000, Kind: exectrace.Change, G: 1, By: 2, State: exectrace.Runnable, Stack: waker},
		}, end...) {
			if err := a.event(&e); err != nil {
				t.Fatal(err)
			}
		}
		want := result.Wait{Part: "sched", Duration: ready, Function: "main.handle", File: "/src/shop/main.go", Line: 7}
		if got := a.finish().Tasks[0].Slowest[0].Longest; got == nil || *got != want {
			t.Errorf("%s: the longest wait is %+v", name, got)
		}
	}
}
