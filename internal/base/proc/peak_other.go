//go:build !linux && !darwin

package proc

import "os"

func watchPeak(*os.Process) (end func(*os.ProcessState) int64) {
	return func(*os.ProcessState) int64 { return 0 }
}
