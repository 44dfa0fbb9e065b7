// Package parallel does work on every core, and uses the results in order.
package parallel

import (
	"context"
	"runtime"
	"sync"

	"whet.example/whet/internal/base/fault"
)

// Each calls work on the items, several at a time, and use on each result, one at a time and in the
// items' order. Only a few results wait at any moment, so they may be large. It stops at use's first error,
// or at a panic in work, which it returns as an error.
func Each[T, R any](ctx context.Context, items []T, work func(T) R, use func(T, R) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	type outcome struct {
		result   R
		panicked error
	}
	var queue []chan outcome
	for next, done := 0, 0; done < len(items); done++ {
		for ; next < len(items) && len(queue) <= runtime.GOMAXPROCS(0); next++ {
			result, item := make(chan outcome, 1), items[next]
			queue = append(queue, result)
			running.Go(func() {
				var o outcome
				o.panicked = fault.Catch(func() { o.result = work(item) })
				result <- o
			})
		}
		o := <-queue[0]
		queue = queue[1:]
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if o.panicked != nil {
			return o.panicked
		}
		if err := use(items[done], o.result); err != nil {
			return err
		}
	}
	return nil
}
