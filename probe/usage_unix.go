//go:build unix

package probe

import (
	"fmt"
	"syscall"
)

func appendUsage(b []byte) []byte {
	var u syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &u) != nil {
		return b
	}
	return fmt.Appendf(b, "user_ns %d\nsystem_ns %d\nswitches %d\npreemptions %d\n", u.Utime.Nano(), u.Stime.Nano(), u.Nvcsw, u.Nivcsw)
}
