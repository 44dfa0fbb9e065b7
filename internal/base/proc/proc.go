// Package proc runs child processes so that none outlives whet, hangs it or floods its memory.
package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Cmd describes a child.
type Cmd struct {
	Path string
	Args []string
	Dir  string
	Env  []string // the whole environment; nil inherits whet's

	// Timeout ends a child that makes no progress for so long. Zero waits for ever.
	Timeout time.Duration
	// Line receives each line of output. It reports whether the line shows progress,
	// which starts the timeout again. Calls never overlap.
	Line func(line string) (progress bool)
	// Stdin, if set, is the standard input, which is otherwise empty.
	Stdin io.Reader
	// Stdout, if set, takes standard output, which Line and Result.Output then do not see.
	Stdout io.Writer
	// OnePipe keeps standard output and standard error in the order of their writing. A line of one can then
	// end up inside a line of the other.
	OnePipe bool
	// MaxMemory bounds the child's writable memory in bytes, where the system can.
	MaxMemory uint64
	// Peak asks for Result.Peak.
	Peak bool
	// Cores, if set, are the only cores that the child may run on. Only Linux has that.
	Cores []int
}

// Result is how a child ended.
type Result struct {
	Exit     int // -1 after a signal
	TimedOut bool
	Output   string // its beginning and its end, if it was long
	Wall     time.Duration
	CPU      time.Duration // user and system
	Peak     int64         // the most memory that it held, in bytes; 0 if that is not known
}

// OK reports whether the child ended by itself, with success.
func (r Result) OK() bool { return r.Exit == 0 && !r.TimedOut }

// dumpTime is how long a child that timed out gets to print its goroutines.
const dumpTime = 500 * time.Millisecond

// Run runs a child to its end, and then ends whatever it left behind. It fails only if the
// child cannot start or ctx ends; a child's own failure is in the Result.
func Run(ctx context.Context, c Cmd) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	// The signal that ends a child when whet is killed is tied to the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	alive := make(chan struct{}, 1)
	out := &output{line: func(line string) {
		if c.Line != nil && c.Line(line) {
			select {
			case alive <- struct{}{}:
			default:
			}
		}
	}}
	stdout, stderr := out.stream(), out.stream()
	if c.OnePipe {
		stderr = stdout
	}
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, c.Env, c.Stdin, stdout, stderr
	if c.Stdout != nil {
		cmd.Stdout = c.Stdout
	}
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes open
	isolate(cmd)

	started, ended, err := startOn(cmd, c.Cores)
	if err != nil {
		return Result{}, err
	}
	defer ended()
	if c.MaxMemory > 0 {
		limitMemory(cmd.Process, c.MaxMemory)
	}
	peak := func(*os.ProcessState) int64 { return 0 }
	if c.Peak {
		peak = watchPeak(cmd.Process)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	timedOut, err := watch(ctx, cmd, c.Timeout, alive, done)
	wall, held := time.Since(started), peak(cmd.ProcessState)
	killGroup(cmd.Process)
	stdout.flush()
	stderr.flush()

	if ctx.Err() != nil {
		return Result{Output: out.String()}, context.Cause(ctx)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return Result{}, err
	}
	state := cmd.ProcessState
	return Result{
		Exit: state.ExitCode(), TimedOut: timedOut, Output: out.String(),
		Wall: wall, CPU: state.UserTime() + state.SystemTime(), Peak: held,
	}, nil
}

// startOn starts a child on some cores, or on all if none is given. The caller must be locked to its thread.
func startOn(cmd *exec.Cmd, cores []int) (at time.Time, ended func(), err error) {
	if len(cores) > 0 {
		unpin, err := pinThread(cores)
		if err != nil {
			return at, nil, err
		}
		defer unpin()
	}
	return start(cmd)
}

// watch waits for done, and ends the child if ctx or the timeout comes first.
func watch(ctx context.Context, cmd *exec.Cmd, timeout time.Duration, alive <-chan struct{}, done <-chan error) (bool, error) {
	for {
		var expired <-chan time.Time
		if timeout > 0 {
			expired = time.After(timeout)
		}
		select {
		case err := <-done:
			return false, err
		case <-alive:
		case <-ctx.Done():
			killGroup(cmd.Process)
			return false, <-done
		case <-expired:
			askForStacks(cmd.Process)
			select {
			case err := <-done:
				return true, err
			case <-time.After(dumpTime):
				killGroup(cmd.Process)
				return true, <-done
			}
		}
	}
}
