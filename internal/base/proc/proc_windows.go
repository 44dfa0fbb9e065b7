package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(p *os.Process) {
	// Once the child has been waited for, its id may belong to another program.
	_ = p.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
	})
	_ = p.Kill()
}

// askForStacks ends the child: Windows has no signal that makes Go print its goroutines.
func askForStacks(p *os.Process) { killGroup(p) }

func limitMemory(*os.Process, uint64) {}

// Alive reports whether a process with this id exists.
func Alive(pid int) bool {
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	_ = p.Release()
	return true
}

// Passed lists the signals that a profiled program should get in whet's place.
var Passed = []os.Signal{os.Interrupt, syscall.SIGTERM}

// Shell runs the command line that follows it.
var Shell = []string{"cmd", "/C"}

func inForeground() bool { return true }

func shareTerminal(cmd *exec.Cmd) { cmd.SysProcAttr.CreationFlags = 0 }

// send turns an interrupt into Ctrl-Break, which Go programs take for one, and any other signal into a kill.
func send(p *os.Process, _ os.Signal, toGroup bool) {
	if !toGroup || windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(p.Pid)) != nil {
		killGroup(p)
	}
}

func noteSignal(*Ending, *os.ProcessState) {}

// OwnCPU is the user and system time that whet has used.
func OwnCPU() time.Duration {
	var created, ended, system, user windows.Filetime
	_ = windows.GetProcessTimes(windows.CurrentProcess(), &created, &ended, &system, &user)
	ticks := func(t windows.Filetime) time.Duration {
		return time.Duration(t.HighDateTime)<<32 + time.Duration(t.LowDateTime)
	}
	return 100 * (ticks(system) + ticks(user))
}

// AdoptOrphans does nothing here: killGroup ends a whole tree.
func AdoptOrphans() (end func()) { return func() {} }

// NetworkBytes is not known here.
func NetworkBytes() (received, sent int64, ok bool) { return 0, 0, false }
