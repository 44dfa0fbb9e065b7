//go:build unix

package edit

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func mayWrite(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// keepOwner gives a new file the owner and the group of an old one, as when root writes to a user's checkout.
func keepOwner(next *os.File, old fs.FileInfo) error {
	info, err := next.Stat()
	if err != nil {
		return err
	}
	has, want := info.Sys().(*syscall.Stat_t), old.Sys().(*syscall.Stat_t)
	if has.Uid == want.Uid && has.Gid == want.Gid {
		return nil
	}
	return next.Chown(int(want.Uid), int(want.Gid))
}
