//go:build go1.21

package inside

import (
	"fmt"
	"syscall"
	"time"
)

func times() (user, system time.Duration) {
	var created, ended, s, u syscall.Filetime
	self, _ := syscall.GetCurrentProcess()
	_ = syscall.GetProcessTimes(self, &created, &ended, &s, &u)
	ticks := func(t syscall.Filetime) time.Duration {
		return time.Duration(t.HighDateTime)<<32 + time.Duration(t.LowDateTime)
	}
	return 100 * ticks(u), 100 * ticks(s)
}

func cpuTime() time.Duration {
	user, system := times()
	return user + system
}

func usage() []byte {
	user, system := times()
	return fmt.Appendf(nil, "user_ns %d\nsystem_ns %d\n", user, system)
}

func closeOnExec(int) {}
