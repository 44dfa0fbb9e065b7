package proc

import (
	"os"
	"syscall"
)

func watchPeak(*os.Process) (end func(*os.ProcessState) int64) {
	return func(state *os.ProcessState) int64 {
		if state == nil {
			return 0
		}
		return state.SysUsage().(*syscall.Rusage).Maxrss // in bytes here
	}
}
