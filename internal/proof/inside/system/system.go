// Package system stands between the user's code and everything outside its process.
//
// Once it is engaged, package os works on a model of the file system, which reads the real one and keeps all changes
// in memory. Dials, lookups, processes and signals are refused and noted. Beneath that, package syscall refuses
// whatever could change the outside, and beneath that again is the operating system's own sandbox, where it has one.
package system

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/oshook"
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

// EnvClock names the environment variable that holds the time, in Unix nanoseconds, at which the clock stands after
// Engage. Set it only for a process that will call Engage. From its start, such a process lists its timers, and keeps
// the folders that tests get from TempDir.
const EnvClock = hook.EnvClock

// Record lets everything pass, as without the guard, but notes effects for Take and keeps replies for later.
// A File then holds the bytes that were written since the last Take, since an earlier run may have left the rest.
func Record() {
	if mode.Load() != off {
		return
	}
	findFolders()
	mode.Store(recording)
	hook.SetMode(true, false)
}

// Engage turns the guard on, for good. From then on, what the user's code writes stays in memory. dir is a private
// folder, and the only one in which the operating system may still let the process create or open files for writing.
func Engage(dir string) error {
	if Engaged() {
		return nil
	}
	findFolders()
	mode.Store(engaged)
	if oshook.OpenReal == nil {
		return errors.New("this binary was built without the guard")
	}
	lock()
	defer mu.Unlock()
	if err := startFiles(); err != nil {
		return err
	}
	release()
	walled.Store(buildWall(dir))
	resetModels()
	noted = Effects{}
	freezeClockAndConfine()
	go fireWhenBlocked()
	return nil
}

var walled atomic.Bool

// Walled reports whether the operating system also confines the process, so that cgo and raw
// system calls can do no harm. It is false until Engage.
func Walled() bool { return walled.Load() }

var openingOwn sync.Mutex

// OpenOwn opens a file of the harness's. The guard lets all its use through, and notes none.
// After Engage, a file to write must be in the private folder.
func OpenOwn(path string, flag int) (*os.File, error) {
	if oshook.OpenReal == nil {
		return os.OpenFile(path, flag, 0o600)
	}
	openingOwn.Lock()
	defer openingOwn.Unlock()
	setOwnPath(&path)
	defer setOwnPath(nil)
	return openReal(path, flag)
}

//go:norace
func setOwnPath(path *string) { hook.OwnPath = path }

func openReal(path string, flag int) (*os.File, error) {
	file, err := oshook.OpenReal(path, flag)
	if err != nil {
		return nil, err
	}
	return file.(*os.File), nil
}

// A goroutine that an earlier initializer started may read these variables later, with nothing to order the two.
//
//go:norace
func init() {
	hook.Request, hook.Unsupported, hook.Output = request, NoteUnsupported, noteOutput
	hook.Setenv, hook.Exit = setenv, exit
	hook.Now, hook.Schedule, hook.SkipSleep = readClock, schedule, skipSleep
	hook.RandomNumber, hook.RandomBytes, hook.Seed, hook.TempNumber = randomNumber, randomBytes, seed, tempNumber
	oshook.Model, oshook.Recorder = model{}, recorder{}
	if hook.Engaging {
		oshook.Made = noteMade
	}
}
