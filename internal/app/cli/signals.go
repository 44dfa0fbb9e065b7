package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"

	"whet.example/whet/internal/base/proc"
)

// signals ends the command on Ctrl-C and its kin, unless part of it has asked for them.
type signals struct {
	received chan os.Signal
	diverted atomic.Pointer[chan os.Signal]
}

var ending = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

func watchSignals() (*signals, context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &signals{received: make(chan os.Signal, 8)}
	s.listen(ending)
	// A closed pipe must not end whet before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range s.received {
			if to := s.diverted.Load(); to == nil && slices.Contains(ending, sig) {
				cancel()
				signal.Stop(s.received) // a second one ends whet at once
			} else if to != nil && len(*to) < cap(*to) {
				*to <- sig
			}
		}
	}()
	return s, ctx, cancel
}

func (s *signals) listen(list []os.Signal) {
	for _, sig := range list {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) { // as under nohup
			signal.Notify(s.received, sig)
		}
	}
}

// divert sends the user's signals to a channel, until restore is called.
func (s *signals) divert() (<-chan os.Signal, func()) {
	to := make(chan os.Signal, 8)
	s.diverted.Store(&to)
	s.listen(proc.Passed)
	return to, func() { s.diverted.CompareAndSwap(&to, nil) }
}

// untilSignal returns a context that the next signal ends, without ending the command: what was
// measured until then is still reported.
func (s *signals) untilSignal(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	received, restore := s.divert()
	go func() {
		for ctx.Err() == nil {
			select {
			case sig := <-received:
				if slices.Contains(ending, sig) || sig == syscall.SIGQUIT {
					cancel()
				}
			case <-ctx.Done():
			}
		}
		restore()
	}()
	return ctx, func() { restore(); cancel() }
}
