//go:build unix

package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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

// Passed lists the signals that a profiled program should get in whet's place.
var Passed = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH}

// Shell runs the command line that follows it.
var Shell = []string{"/bin/sh", "-c"}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = tty.Close() }()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // a process can always ask for its own
	return err == nil && group == own
}

// shareTerminal keeps the child in whet's group: in one of its own, reading the terminal would stop it.
func shareTerminal(cmd *exec.Cmd) { cmd.SysProcAttr.Setpgid = false }

func send(p *os.Process, sig os.Signal, toGroup bool) {
	if toGroup {
		_ = syscall.Kill(-p.Pid, sig.(syscall.Signal))
	} else {
		_ = p.Signal(sig)
	}
}

func noteSignal(e *Ending, state *os.ProcessState) {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		e.Exit, e.Signal = 128+int(status.Signal()), unix.SignalName(status.Signal())
	}
}

// OwnCPU is the user and system time that whet has used.
func OwnCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
