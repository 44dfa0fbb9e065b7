package mirror

import (
	"sync"
	"sync/atomic"

	"whet.example/whet/internal/base/fault"
)

// lane runs requests in the order given, several at once. One that changes state runs alone:
// otherwise a read could overtake it on one side, and the builds would seem to differ.
type lane struct {
	slots   chan struct{}
	running sync.WaitGroup
}

func newLane(width int) *lane { return &lane{slots: make(chan struct{}, width)} }

// run waits for room. It is called from one goroutine.
func (l *lane) run(safe bool, do func()) {
	if !safe {
		l.running.Wait()
		do()
		return
	}
	l.slots <- struct{}{}
	l.running.Go(func() {
		defer fault.ExitOnPanic()
		do()
		<-l.slots
	})
}

// queueBytes bounds the memory of one queue.
const queueBytes = 128 << 20

// queue holds work for the real path, which must never wait for it.
type queue struct {
	pairs chan pair
	bytes atomic.Int64
	done  chan struct{}
}

// newQueue starts to take pairs out, one at a time.
func newQueue(length int, take func(pair)) *queue {
	q := &queue{pairs: make(chan pair, length), done: make(chan struct{})}
	go func() {
		defer close(q.done)
		defer fault.ExitOnPanic()
		for p := range q.pairs {
			q.bytes.Add(-p.size())
			take(p)
		}
	}()
	return q
}

func (p pair) size() int64 {
	size := len(p.URI) + len(p.Body)
	for _, values := range p.Header {
		for _, value := range values {
			size += len(value)
		}
	}
	if p.old != nil {
		size += p.old.Body.Kept()
	}
	if p.earlier != nil {
		size += p.earlier.Body.Kept()
	}
	return int64(size)
}

// offer reports false if the queue is full.
func (q *queue) offer(p pair) bool {
	size := p.size()
	if total := q.bytes.Add(size); total <= queueBytes || total == size {
		select {
		case q.pairs <- p:
			return true
		default:
		}
	}
	q.bytes.Add(-size)
	return false
}

// drain waits until every pair has been taken. Nothing may be offered after it.
func (q *queue) drain() {
	close(q.pairs)
	<-q.done
}
