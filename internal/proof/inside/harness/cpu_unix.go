//go:build unix

package harness

import (
	"syscall"
	"time"
)

// spent is the CPU time of the process. Unlike the clock, it does not depend on the machine's load.
func spent() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for another process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
