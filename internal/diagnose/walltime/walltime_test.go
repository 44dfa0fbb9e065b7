package walltime

import (
	"fmt"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/exectrace"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/requests/hook"
)

func at(functions string) *exectrace.Stack {
	s := &exectrace.Stack{}
	for name := range strings.FieldsSeq(functions) {
		s.Frames = append(s.Frames, stack.Frame{Function: name})
	}
	return s
}

type event = exectrace.Event

func begin(time int64, g uint64) event {
	return event{Time: time, Kind: exectrace.Log, G: g, Text: hook.BeginLog}
}

func end(time int64) event {
	return event{Time: time, Kind: exectrace.Log, G: 1, Text: hook.EndLog, Message: "GET /"}
}

func runs(time int64, g uint64) event { return event{Time: time, G: g, State: exectrace.Running} }

func woken(time int64, g, by uint64) event {
	return event{Time: time, G: g, By: by, State: exectrace.Runnable}
}

func waits(time int64, g uint64, reason, functions string) event {
	return event{Time: time, G: g, By: g, State: exectrace.Waiting, Text: reason, Stack: at(functions)}
}

func TestARequestsTimeIsDivided(t *testing.T) {
	for _, c := range []struct {
		name, want string
		events     []event
	}{
		{"the queue before the handler counts", "map[core:30 running:10]", []event{
			woken(10, 1, 0), runs(15, 1), waits(16, 1, "network", ""), woken(100, 1, 0), runs(130, 1), begin(135, 1), end(145),
		}},
		{"a wait for its own goroutine goes to what that did", "map[core:5 running:15 service:80]", []event{
			begin(0, 1), {Time: 5, Kind: exectrace.Create, G: 2, By: 1, State: exectrace.Runnable},
			waits(10, 1, "sync", "sync.(*WaitGroup).Wait"), runs(11, 2), waits(12, 2, "network", "net.(*conn).Read"),
			woken(92, 2, 0), runs(94, 2), woken(95, 1, 2), {Time: 96, G: 2, State: exectrace.Gone}, runs(97, 1), end(100),
		}},
		{"a wait for another request does not", "map[channel:40 core:1 running:19]", []event{
			begin(0, 1), begin(1, 2), waits(10, 1, "chan receive", "runtime.chanrecv1"), woken(50, 1, 2), runs(51, 1), end(60),
		}},
		{"a timer ends a select", "map[core:1 running:19 sleep:40]", []event{
			begin(0, 1), waits(10, 1, "select", "runtime.selectgo"), woken(50, 1, 0), runs(51, 1), end(60),
		}},
		{"the pool is told from the query around it", "map[core:1 pool:30 query:29 running:20]", []event{
			begin(0, 1), {Time: 10, Kind: exectrace.RegionBegin, G: 1, Text: hook.QueryRegion},
			waits(20, 1, "select", "runtime.selectgo database/sql.(*DB).conn"), woken(50, 1, 9), runs(51, 1),
			{Time: 70, Kind: exectrace.RegionEnd, G: 1, Text: hook.QueryRegion}, end(80),
		}},
		{"helping the collector", "map[gc:5 running:15]", []event{
			begin(0, 1), {Time: 10, Kind: exectrace.AssistBegin, G: 1}, {Time: 15, Kind: exectrace.AssistEnd, G: 1}, end(20),
		}},
	} {
		a := newAnalyzer()
		for _, e := range c.events {
			a.event(&e)
		}
		request := a.finish().Routes["GET /"][0]
		byKind, sum := map[string]int64{}, int64(0)
		for _, s := range request.Spent {
			byKind[s.Kind], sum = byKind[s.Kind]+s.Time, sum+s.Time
		}
		if got := fmt.Sprint(byKind); got != c.want || sum != request.Total || a.out.Profile().Sum(Kind) != sum {
			t.Errorf("%s: got %s of %d, want %s", c.name, got, request.Total, c.want)
		}
	}
}

func TestRequestThatBeganBeforeTheTraceIsLeftOut(t *testing.T) {
	a, e := newAnalyzer(), end(10)
	if a.event(&e); len(a.finish().Routes) > 0 {
		t.Errorf("got %+v", a.out.Routes)
	}
}

func TestWaitsAreClassified(t *testing.T) {
	for _, c := range [][3]string{
		{result.WallLock, "sync", "sync.(*RWMutex).RLock main.get"},
		{result.WallLock, "sync", "sync.(*Mutex).Lock main.pay.func1 github.com/jackc/pgx/v5.beginFuncExec main.pay"},
		{result.WallPool, "select", "golang.org/x/sync/semaphore.(*Weighted).Acquire github.com/jackc/puddle/v2.(*Pool[...]).acquire"},
		{result.WallQuery, "network", "net.(*conn).Read github.com/lib/pq.(*conn).query database/sql.(*DB).query"},
		{result.WallService, "select", "net/http.(*persistConn).roundTrip main.get"},
		{result.WallService, inSyscall, "syscall.write net.(*conn).Write main.get"},
		{result.WallClient, "network", "net.(*conn).Read net/http.(*connReader).Read main.upload"},
		{result.WallSyscall, inSyscall, "syscall.read os.ReadFile main.get"},
		{result.WallGC, "GC mark assist wait for work", "runtime.gcAssistAlloc database/sql.(*DB).query"},
	} {
		if got := classify(at(c[2]).Frames, c[1], false); got != c[0] {
			t.Errorf("%s: got %s, want %s", c[2], got, c[0])
		}
	}
}

func TestTypicalIsAroundTheMedian(t *testing.T) {
	for n, want := range map[int][2]int64{1: {0, 0}, 2: {0, 0}, 9: {4, 4}, 100: {39, 59}} {
		requests := make([]Request, n)
		for i := range requests {
			requests[i].Total = int64(i)
		}
		if got := Typical(requests); [2]int64{got[0].Total, got[len(got)-1].Total} != want {
			t.Errorf("of %d: got %v", n, got)
		}
	}
}
