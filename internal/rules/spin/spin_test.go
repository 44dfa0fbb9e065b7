package spin_test

import (
	"strings"
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/paths"
	"whet.example/whet/internal/rules/spin"
)

// A comment on a function has a part of the message that it must get. One on a line gives that line a cost, with a
// function beneath it. The functions with no comment must get no finding.
const loops = `package m

import (
	"context"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

func Default(c chan int) (sum int) { // its select has a default
	for {
		select { // runtime.selectnbrecv
		case n := <-c:
			sum += n
		default:
		}
	}
}

func Works(stop chan bool, work func()) {
	for {
		select { // runtime.selectnbrecv
		case <-stop:
			return
		default:
			work()
		}
	}
}

func rest() {}

func CallsAHelperWithNoReturn(c chan int) {
	for {
		select { // runtime.selectnbrecv
		case <-c:
			return
		default:
			rest()
		}
	}
}

func Drains(c chan int) {
	for {
		select { // runtime.selectnbrecv
		case <-c:
		default:
			return
		}
	}
}

func Sleeps(c chan int) {
	for {
		select { // runtime.selectnbrecv
		case <-c:
		default:
			time.Sleep(time.Second)
		}
	}
}

func Atomic(done *atomic.Bool) (turns int) { // spins on done.Load()
	for !done.Load() { // sync/atomic.(*Bool).Load
		turns++
	}
	return turns
}

func Flag(done *bool) { // spins on its condition
	for !*done { // -
	}
}

func Searches(stop *atomic.Bool, list []int) (i int) {
	for !stop.Load() && list[i] != 0 { // -
		i++
	}
	return i
}

func Sums(stop *atomic.Bool, list []int) (sum int) {
	for !stop.Load() { // -
		for _, n := range list {
			sum += n
		}
	}
	return sum
}

func Updates(most *atomic.Int64, n int64) {
	for {
		old := most.Load()
		if most.CompareAndSwap(old, old+n) { // -
			return
		}
	}
}

func Tries(mu *sync.Mutex) { // spins on mu.TryLock()
	for !mu.TryLock() { // sync.(*Mutex).TryLock
	}
}

func Yields(done *atomic.Bool) { // calls Gosched
	for !done.Load() {
		runtime.Gosched() // runtime.Gosched
	}
}

type queue struct {
	mu    sync.Mutex
	items []int
}

func (q *queue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

func Helper(q *queue) { // spins on q.size()
	for q.size() == 0 { // -
	}
}

func Breaks(ctx context.Context, c chan int) { // once ctx.Done() is closed
	for {
		select { // runtime.selectgo
		case <-ctx.Done():
			break
		case n := <-c:
			if n == 0 {
				return
			}
		}
	}
}

func ZeroValues(c chan int, quit chan bool, use func(int)) { // once c is closed
	for {
		select { // runtime.selectgo
		case n := <-c:
			use(n)
		case <-quit:
			return
		}
	}
}

func Receives(c chan int, quit chan bool, use func(int)) {
	go func() {
		for {
			c <- 1 // runtime.chansend1
		}
	}()
	for {
		select { // runtime.selectgo
		case n := <-c:
			use(n)
		case <-quit:
			return
		}
	}
}

func Disables(c chan int, quit chan bool) {
	for {
		select { // runtime.selectgo
		case _, ok := <-c:
			if !ok {
				c = nil
			} else {
				runtime.GC()
			}
		case <-quit:
			return
		}
	}
}

func Retries(address string) net.Conn { // calls net.Dial again
	for {
		conn, err := net.Dial("tcp", address) // os.NewSyscallError
		if err == nil {
			return conn
		}
	}
}

func Succeeds(address string) net.Conn {
	for {
		conn, err := net.Dial("tcp", address) // syscall.Connect
		if err == nil {
			return conn
		}
	}
}

func Accepts(l net.Listener, serve func(net.Conn)) {
	for {
		conn, err := l.Accept() // syscall.Accept4
		if err != nil {
			continue
		}
		serve(conn) // -
	}
}
`

func TestLoopsThatSpin(t *testing.T) {
	m := fixture.New(t, "-- in.go --\n"+loops)
	lines := strings.Split(loops, "\n")
	for _, fn := range m.Funcs("in.go") {
		finder, want := spin.Finder{Bodies: paths.In(m.Program)}, ""
		for line := fn.File.Line(fn.Decl.Pos()); line <= fn.File.Line(fn.Decl.End()); line++ {
			code, comment, _ := strings.Cut(lines[line-1], " // ")
			site := stack.Frame{Function: "m." + fn.Decl.Name.Name, File: fn.File.Path, Line: line}
			if strings.HasPrefix(code, "\t\t\tc <-") {
				site.Function += ".func1"
			}
			if strings.HasPrefix(code, "func ") {
				want = comment
			} else if comment != "" {
				finder.Costs = append(finder.Costs, evidence.Cost{Site: site, Beneath: []stack.Frame{{Function: comment}}, Share: 0.4, Samples: 100})
			}
		}
		got := ""
		for _, s := range finder.Find() {
			got += s.Message
		}
		if !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%s: want %q, got %q", fn.Decl.Name, want, got)
		}
	}
}
