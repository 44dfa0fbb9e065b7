// Package system stands between the user's code and everything outside its process.
package system

import (
	"os"
	"syscall"
	"time"
)

// Effects is what code did to the outside since the last Take.
type Effects struct {
	// Output is what went to standard output and standard error, and to any file that was opened before Engage.
	// How it was divided into writes does not show.
	Output string
	// Files are those that were made, changed or removed, as they are now, in order of path.
	Files    []File
	Requests []Request
	// Failable names each use of the outside that Reset could make fail. A name is alike in both
	// versions, however often each uses the file or sends the statement.
	Failable  []string
	ReadClock bool
	// Unsupported names what the guard refused and cannot stand in for, such as a call into C.
	Unsupported []string
}

// File is the state of one file. Its path has no part that differs between processes.
type File struct {
	Path, Content string
	Mode          uint32
	Removed       bool
}

// Request is one thing that was asked of the network, a database or another process.
type Request struct {
	Text    string // such as `query "SELECT name FROM users WHERE id = ?" with 7`
	Changes bool   // it may change something, unlike a SELECT or a GET
	// Invented is set if no real call had its reply, so that whet made one up or refused it.
	Invented bool
	// Leak is set if it tells of something that was opened since the last Take, and is still open.
	Leak bool
}

// Record lets everything pass, as without the guard, but notes effects for Take and keeps replies for later.
func Record() { mode.CompareAndSwap(off, recording) }

// Engage turns the guard on, for good. dir is a private folder for the files that are written.
func Engage(dir string) error {
	mode.Store(engaged)
	return nil
}

// Advance moves the clock, and fires the timers that are due.
func Advance(d time.Duration) {}

func resetModels()    {}
func takeModels()     {}
func takeClock() bool { return false }

// EnvClock names the environment variable that holds the time, in Unix nanoseconds, at which the
// clock stands after Engage.
const EnvClock = "WHET_PROOF_CLOCK"

// Exited is the value with which os.Exit panics after Engage.
type Exited struct{ Code int }

// Walled reports whether the operating system also confines the process, so that cgo and raw
// system calls can do no harm.
func Walled() bool { return false }

var started = time.Now()

// Now returns the real monotonic clock, in nanoseconds.
func Now() int64 { return int64(time.Since(started)) }

// Sleep waits for real.
func Sleep(d time.Duration) { time.Sleep(d) }

// OpenOwn opens a file of the harness's. The guard lets all its use through, and notes none.
func OpenOwn(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o600) }

// Exit ends the process for real, without calling hook.Exiting.
func Exit(code int) { syscall.Exit(code) }
