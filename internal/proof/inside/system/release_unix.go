//go:build linux || darwin

package system

import (
	"errors"
	"os"
	"strconv"
	"syscall"
)

// release gives up the ports that the process listens on and the files that it has locked. It lives
// on behind the guard while the other version starts, and that needs them.
func release() {
	entries, _ := os.ReadDir("/dev/fd") // Without the list, the other version says what it lacks.
	null, err := syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = syscall.Close(null) }()
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		var stat syscall.Stat_t
		if err != nil || fd <= syscall.Stderr || syscall.Fstat(fd, &stat) != nil {
			continue
		}
		switch stat.Mode & syscall.S_IFMT {
		case syscall.S_IFREG:
			// Most files have no lock, which is no error.
			_ = syscall.Flock(fd, syscall.LOCK_UN)
			_ = syscall.FcntlFlock(uintptr(fd), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_UNLCK})
		case syscall.S_IFSOCK:
			// The number stays in use, and a goroutine that waits for a client goes on waiting.
			if _, err := syscall.Getpeername(fd); errors.Is(err, syscall.ENOTCONN) {
				_ = duplicate(null, fd)
			}
		}
	}
}
