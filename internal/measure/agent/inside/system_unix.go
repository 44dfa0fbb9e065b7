//go:build unix && go1.21

package inside

import (
	"fmt"
	"syscall"
	"time"
)

func rusage() (u syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it fails only on bad arguments
	return u
}

func cpuTime() time.Duration {
	u := rusage()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func usage() []byte {
	u := rusage()
	return fmt.Appendf(nil, "user_ns %d\nsystem_ns %d\nswitches %d\npreemptions %d\nmaxrss %d\n", u.Utime.Nano(), u.Stime.Nano(), u.Nvcsw, u.Nivcsw, u.Maxrss)
}

func closeOnExec(fd int) { syscall.CloseOnExec(fd) }
