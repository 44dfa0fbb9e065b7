package load

import (
	"runtime"
	"time"

	"whet.example/whet/internal/base/proc"
)

// cores holds the process to as few cores as its load needs. Go's scheduler spends CPU on every
// idle core that it has, and on one machine that CPU is taken from the server.
type cores struct {
	all, now int
	checked  time.Duration // from the start of the run
	used     time.Duration // CPU time at that moment
}

func startOnOneCore() *cores {
	return &cores{all: runtime.GOMAXPROCS(1), now: 1, used: proc.OwnCPU()}
}

// adapt doubles the cores once they are mostly busy. It does nothing on nil.
func (c *cores) adapt(now time.Duration) {
	const every, busy = 40 * time.Millisecond, 0.75
	if c == nil || c.now == c.all || now-c.checked < every {
		return
	}
	used := proc.OwnCPU()
	if float64(used-c.used) > busy*float64(c.now)*float64(now-c.checked) {
		c.now = min(2*c.now, c.all)
		runtime.GOMAXPROCS(c.now)
	}
	c.checked, c.used = now, used
}

func (c *cores) restore() {
	if c != nil {
		runtime.GOMAXPROCS(c.all)
	}
}
