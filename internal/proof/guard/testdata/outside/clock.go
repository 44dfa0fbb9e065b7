package main

import (
	"context"
	crand "crypto/rand"
	"fmt"
	"math/rand"
	rand2 "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"whetproof/system"
)

var advanced time.Duration

func advance(d time.Duration) {
	advanced += d
	system.Advance(d)
}

func init() {
	cases["the clock"] = func() {
		equal("unread", system.Take().ReadClock, false)
		start := time.Now()
		equal("start", start.Sub(startedAt), advanced)
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Hour)
		defer cancel()
		stopped, fired := time.NewTimer(time.Second), new(atomic.Bool)
		equal("Stop", stopped.Stop(), true)
		time.AfterFunc(time.Hour, func() { fired.Store(true) })
		equal("read", system.Take().ReadClock, true)
		advance(time.Minute)
		sleeps := slept.Load()
		advance(time.Hour)
		equal("Since", time.Since(start), time.Hour+time.Minute)
		equal("a coarse clock", coarse.Load(), time.Now().UnixNano())
		equal("a sleeping goroutine", slept.Load(), sleeps+1)
		equal("AfterFunc", fired.Load(), true)
		equal("a deadline to come", ctx.Err(), nil)
		advance(time.Hour)
		equal("a deadline", ctx.Err(), context.DeadlineExceeded)
		equal("a stopped timer", len(stopped.C), 0)
	}
	cases["waiting does not move the clock"] = func() {
		start := time.Now()
		time.Sleep(time.Hour)
		system.Take()
		select {
		case <-time.After(20 * time.Second):
			equal("the timer that fired", "later", "earlier")
		case <-time.After(10 * time.Second):
		}
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		system.Take()
		<-ticker.C
		var group sync.WaitGroup
		group.Add(1)
		go func() {
			defer group.Done()
			time.Sleep(3 * time.Second)
		}()
		group.Wait()
		equal("elapsed", time.Since(start), time.Duration(0))
	}
	cases["a loop that waits for the clock ends"] = func() {
		start := time.Now()
		for time.Since(start) < 24*time.Hour {
			time.Sleep(time.Millisecond)
		}
		system.Reset("")
		equal("the clock after Reset", time.Now(), start)
	}
	cases["randomness"] = func() {
		draw := func(split int) string {
			system.Reset("")
			key := make([]byte, 16)
			must(crand.Read(key[:split]))
			must(crand.Reader.Read(key[split:]))
			return fmt.Sprint(key, rand.Int63(), rand2.Uint64(), rand.Perm(5))
		}
		equal("draws", draw(3), draw(16))
		equal("a sequence", rand.Int63() == rand.Int63(), false)
	}
}
