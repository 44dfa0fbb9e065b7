//go:build !linux

package proc

import (
	"os/exec"
	"time"
)

// start starts a child. Only on Linux does a watchdog end it if whet is killed.
func start(cmd *exec.Cmd) (at time.Time, ended func(), err error) {
	return time.Now(), func() {}, cmd.Start()
}
