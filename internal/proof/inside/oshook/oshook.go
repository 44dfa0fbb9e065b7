// Package oshook joins the guarded package os to package system. It is apart from package hook, which syscall and
// time import, because it needs their types. Errors here are bare, and package os adds the operation and the path.
package oshook

import (
	"io"
	"io/fs"
	"time"
)

// Model stands in for the file system once the guard is engaged.
var Model interface {
	Open(name string, flag int, perm fs.FileMode) (File, error)
	// Earlier stands in for a file that was opened before the guard was engaged.
	Earlier(file Earlier) File
	// Piped is told of each end of a new pipe.
	Piped(end io.Closer)

	Stat(name string, follow bool) (fs.FileInfo, error)
	Readlink(name string) (string, error)
	Getwd() string
	Chdir(name string) error
	// Escapes reports whether a name leads out of the folder root.
	Escapes(root, name string, follow bool) bool

	Mkdir(name string, perm fs.FileMode) error
	Remove(name string, all bool) error
	Rename(from, to string) error
	Link(from, to string) error
	Symlink(target, name string) error
	Chmod(name string, mode fs.FileMode) error
	Chown(name string, uid, gid int, follow bool) error
	Chtimes(name string, modified time.Time) error
	Truncate(name string, size int64) error
}

// File is an open file of the Model.
type File interface {
	// Read and Write use the file's own position if at is negative.
	Read(p []byte, at int64) (int, error)
	Write(p []byte, at int64) (int, error)
	io.Seeker
	io.Closer
	Stat() (fs.FileInfo, error)
	List(n int) ([]fs.FileInfo, error)
	Sync() error
	Truncate(size int64) error
	// Path is where the file now is, or empty if it has no place.
	Path() string
}

// Info is what the Model says of a file.
type Info interface {
	fs.FileInfo
	// Identity is equal for two names of one file.
	Identity() any
}

// Earlier is a real file, which may have been closed.
type Earlier interface {
	Name() string
	Descriptor() uintptr
	Appends() bool
	Position() int64
	Stat() (fs.FileInfo, error)
	io.ReaderAt
}

// Recorder is told what is done for real, while effects are recorded.
var Recorder interface {
	Created(name string)
	// Wrote is also told whether the file was opened before the recording began.
	Wrote(file Earlier, p []byte, earlier bool)
	Synced(name string)
	Renamed(from, to string)
	Removed(name string)
	RemovedBelow(dir string)
}

// Made, if not nil, is told of each folder that is made before the guard is engaged.
var Made func(name string)

// Package os sets these to its functions without the guard. They are nil in a build that has no guard.
var (
	Lstat    func(name string) (fs.FileInfo, error)
	Readlink func(name string) (string, error)
	// OpenReal returns an *os.File whose use is neither stopped nor noted.
	OpenReal func(name string, flag int) (any, error)
)
