package proc

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"whet.example/whet/internal/base/fault"
)

const (
	tempPrefix = "whet-"
	// lockName is a file that the owner of a temporary folder keeps locked. The system lifts the lock
	// however the owner ends, and unlike a process id it also holds between containers that share the folder.
	lockName = ".whet-lock"
)

// TempDir is a private temporary folder. If whet is killed before it removes one, the next whet does.
type TempDir struct {
	Path string
	lock *os.File
}

var removeLeftoversOnce = sync.OnceFunc(func() { removeLeftovers(os.TempDir()) })

// NewTempDir makes a folder, which the caller must Remove.
func NewTempDir() (*TempDir, error) {
	removeLeftoversOnce()
	return lockTempDir(os.MkdirTemp("", tempPrefix))
}

// NewTempDirFor is NewTempDir for a copy of some source. Go's build cache goes by the path of the
// source, so the name is the same in every run, unless another copy holds it at the time.
func NewTempDirFor(source string) (*TempDir, error) {
	removeLeftoversOnce()
	sum := sha256.Sum256(fmt.Append(nil, os.Getuid(), source))
	for n := 0; ; n++ {
		path := filepath.Join(os.TempDir(), fmt.Sprintf("%scopy-%x-%d", tempPrefix, sum[:6], n))
		if err := os.Mkdir(path, 0o700); !errors.Is(err, fs.ErrExist) {
			return lockTempDir(path, err)
		}
	}
}

func lockTempDir(path string, err error) (*TempDir, error) {
	if err == nil {
		path, err = filepath.EvalSymlinks(path) // the go command reports real paths
	}
	if fault.IsDiskFull(err) {
		return nil, err
	} else if err != nil {
		return nil, fault.New("cannot make a temporary folder: %v", err).Try("set TMPDIR to a folder that you can write to")
	}
	// On a file system with no locks the folder stays unmarked, and no other whet touches it.
	return &TempDir{Path: path, lock: createLock(filepath.Join(path, lockName))}, nil
}

// Remove removes the folder and all that is in it. It does nothing for nil.
func (d *TempDir) Remove() {
	if d == nil {
		return
	}
	// The lock goes last, so that a removal that is cut short or fails is taken up again.
	emptied := true
	entries, _ := os.ReadDir(d.Path)
	for _, entry := range entries {
		if entry.Name() != lockName && removeTree(filepath.Join(d.Path, entry.Name())) != nil {
			emptied = false
		}
	}
	_ = d.lock.Close()
	if emptied {
		_ = os.RemoveAll(d.Path)
	}
}

// removeTree is os.RemoveAll, also for the read-only folders that a test may have left.
func removeTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return errors.Join(err, os.RemoveAll(root))
}

// removeLeftovers removes this user's temporary folders whose whet has ended.
func removeLeftovers(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if lock, abandoned := takeLock(filepath.Join(path, lockName)); abandoned {
			(&TempDir{Path: path, lock: lock}).Remove()
		}
	}
}
