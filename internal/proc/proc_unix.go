//go:build unix

package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the child a process group, so that its own children can be ended with it.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

// askForStacks makes a Go program print its goroutines and exit.
func askForStacks(p *os.Process) { _ = p.Signal(syscall.SIGQUIT) }

// Alive reports whether a process with this id exists.
func Alive(pid int) bool {
	err := syscall.Kill(pid, 0)
	return pid > 0 && (err == nil || errors.Is(err, syscall.EPERM))
}
