package proc

import (
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Program describes a child that the caller watches and signals while it runs.
type Program struct {
	Path string
	Args []string
	Dir  string
	Env  []string
	// Stdin, Stdout and Stderr are handed over as they are, so that a terminal stays one.
	Stdin, Stdout, Stderr *os.File
	Extra                 []*os.File // descriptors from 3 on, where the system has them
	// Interactive lets it use whet's terminal, if whet has one in the foreground. It then gets
	// Ctrl-C and Ctrl-Z from there.
	Interactive bool
}

// Process is a running Program. Whatever it leaves behind is ended with it.
type Process struct {
	// OnTerminal is set if the terminal's signals reach it without whet's help.
	OnTerminal bool
	Started    time.Time

	cmd    *exec.Cmd
	done   chan struct{}
	ending Ending
}

// Ending is how a process ended, and what it used.
type Ending struct {
	Exit               int    // after a signal, 128 and its number, as in a shell
	Signal             string // that ended it
	Wall, User, System time.Duration
}

// Start starts a program.
func Start(p Program) (*Process, error) {
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = p.Dir, p.Env, p.Extra
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, p.Stdout, p.Stderr
	process := &Process{cmd: cmd, done: make(chan struct{}), OnTerminal: p.Interactive && inForeground()}
	isolate(cmd)
	if process.OnTerminal {
		shareTerminal(cmd)
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // see Run
		defer runtime.UnlockOSThread()
		at, ended, err := start(cmd)
		process.Started = at
		if started <- err; err != nil {
			return
		}
		defer ended()
		_ = cmd.Wait() // the state says it all
		state := cmd.ProcessState
		process.ending = Ending{Exit: state.ExitCode(), Wall: time.Since(process.Started), User: state.UserTime(), System: state.SystemTime()}
		noteSignal(&process.ending, state)
		killGroup(cmd.Process)
		close(process.done)
	}()
	return process, <-started
}

// PID returns the id of the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Ending {
	<-p.done
	return p.ending
}

// Signal sends a signal. An interrupt goes to the process's children too, as Ctrl-C would.
func (p *Process) Signal(sig os.Signal) {
	if !p.Ended() {
		send(p.cmd.Process, sig, sig == os.Interrupt && !p.OnTerminal)
	}
}

// Stop interrupts the process, and kills it if it has not ended after some time.
func (p *Process) Stop(grace time.Duration) Ending {
	if grace > 0 {
		p.Signal(os.Interrupt)
	}
	p.Await(grace)
	p.Signal(os.Kill)
	return p.Wait()
}

// Await waits for the process to end, for some time at most.
func (p *Process) Await(d time.Duration) {
	select {
	case <-p.done:
	case <-time.After(d):
	}
}
