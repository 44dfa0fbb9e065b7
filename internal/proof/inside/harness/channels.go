package harness

import (
	"reflect"
	"runtime"
	"time"

	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// This file notes what a call sent on channels.

// watchedChannel is one that the script made for the code to send on, or that the code returned.
type watchedChannel struct {
	value    reflect.Value
	name     string
	received []reflect.Value
	closed   bool
}

// settle gives the goroutines that the script's calls started a moment to run. It reports false
// once there are none, or they have had long enough.
func (r *replay) settle(tries int) bool {
	const yields = 20
	sleeps := 2
	if r.Explain {
		sleeps = 20
	}
	switch {
	case runtime.NumGoroutine() <= r.goroutines || tries >= yields+sleeps:
		return false
	case tries < yields:
		runtime.Gosched()
	case r.Explain && tries == yields+sleeps-1:
		// An explanation decides, so it must not depend on the machine's load.
		system.Settle()
	default:
		system.Sleep(200 * time.Microsecond)
	}
	return true
}

func (r *replay) observeChannels() {
	if len(r.channels) == 0 {
		for tries := 0; r.settle(tries); tries++ {
		}
		return
	}
	r.look(wire.Sent, func(o *observer) {
		for _, c := range r.channels {
			first := len(c.received)
			for tries := 0; !c.closed && len(c.received) < 2*channelRoom; tries++ {
				if c.receive() {
					tries = -1
				} else if !r.settle(tries) && !c.receive() {
					break
				}
			}
			o.number(o.in("len(", c.name, ")"), len(c.received)-first)
			o.truth(o.in("<", c.name, " is closed>"), c.closed)
			if len(c.received) == first {
				continue
			}
			// A test takes the same values in one go.
			list := reflect.MakeSlice(reflect.SliceOf(c.value.Type().Elem()), 0, len(c.received)-first)
			all := o.in("func() (all ", o.spell(list.Type()), ") { for len(", c.name, ") > 0 { all = append(all, <-", c.name, ") }; return all }()")
			o.left = mostOfResult
			o.walk(reflect.Append(list, c.received[first:]...), all)
		}
	})
}

// receive takes a value if there is one, and reports whether there was.
func (c *watchedChannel) receive() bool {
	value, ok := c.value.TryRecv()
	if ok {
		c.received = append(c.received, value)
	}
	c.closed = value.IsValid() && !ok
	return ok
}
