// Package system stands between the user's code and everything outside its process.
package system

import "time"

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
}

// Record lets everything pass, as without the guard, but notes effects for Take and keeps replies for later.
func Record() {}

// Engage turns the guard on, for good. dir is a private folder for the files that are written.
func Engage(dir string) error { return nil }

// Reset starts a script: no file has been written, and randomness starts again. The use of the
// outside that fail names, if any, fails until the next Reset.
func Reset(fail string) {}

// Advance moves the clock, and fires the timers that are due.
func Advance(d time.Duration) {}

// Take returns the effects since it was last called.
func Take() Effects { return Effects{} }
