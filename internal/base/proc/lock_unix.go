//go:build unix

package proc

import (
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// createLock returns a new file that is locked, or nil. The file gets its name only once it is
// locked, so that no other whet finds it unlocked.
func createLock(path string) *os.File {
	file, err := os.Create(path + ".new")
	if err != nil {
		return nil
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || os.Rename(file.Name(), path) != nil {
		_ = file.Close()
		return nil
	}
	return file
}

// takeLock locks a file, if it is in a folder of this user's and no process has it locked.
func takeLock(path string) (lock *os.File, abandoned bool) {
	folder, err := os.Lstat(filepath.Dir(path))
	if err != nil || int(folder.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil, false
	}
	file, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, false
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		_ = file.Close()
		return nil, false
	}
	return file, true
}
