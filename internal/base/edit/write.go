package edit

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/fspath"
)

// WriteFile replaces one of whet's own files in one step, so that a reader never meets half of it.
// Only its owner can read it.
func WriteFile(path string, content []byte) error { return WritePrivate(path, from(content)) }

// WritePrivate is WriteFile for content that is too large to hold.
func WritePrivate(path string, write func(io.Writer) error) error {
	next, err := createBeside(path, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(write(next), next.Close()); err == nil {
		err = os.Rename(next.Name(), path)
	}
	if err != nil {
		_ = os.Remove(next.Name())
	}
	return err
}

// Stream writes a file that the user named, whole or not at all. A new file gets its permissions from
// the umask, and an old one keeps them and its owner. A device or a pipe is written in place.
func Stream(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	path = resolve(path)
	next, err := stage(path, write)
	if err != nil {
		return err
	}
	if err = os.Rename(next, path); err != nil {
		_ = os.Remove(next)
	}
	return err
}

// WriteAll replaces or creates every one of the user's files, or none. Each keeps its permissions and
// its owner, and a link keeps its target. It refuses a file that is read-only, and one that a link
// puts outside its repository.
func WriteAll(files map[string][]byte) error {
	var swaps []*swap
	defer func() {
		for _, s := range swaps {
			_, _ = os.Remove(s.next), os.Remove(s.previous)
		}
	}()
	// Everything that can be refused, or needs room on the disk, happens before the first file changes.
	for _, path := range slices.Sorted(maps.Keys(files)) {
		s := &swap{path: resolve(path)}
		swaps = append(swaps, s)
		if root := repositoryOf(path); root != "" && !fspath.Contains(resolve(root), s.path) {
			return fmt.Errorf("%s leads by a link to %s, which is outside %s", path, s.path, root)
		}
		if err := s.prepare(files[path]); err != nil {
			return err
		}
	}
	for i, s := range swaps {
		if err := os.Rename(s.next, s.path); err != nil {
			for _, done := range swaps[:i] {
				err = errors.Join(err, done.undo())
			}
			return err
		}
	}
	for _, s := range swaps {
		syncFolder(filepath.Dir(s.path))
	}
	return nil
}

// swap is the replacement of one file. next and previous are hidden files beside it.
type swap struct{ path, next, previous string }

func (s *swap) prepare(content []byte) (err error) {
	if s.next, err = stage(s.path, from(content)); err != nil {
		return err
	}
	old, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	s.previous, err = stage(s.path, from(old))
	return err
}

func (s *swap) undo() error {
	if s.previous == "" {
		return os.Remove(s.path)
	}
	return os.Rename(s.previous, s.path)
}

// CheckWritable fails if Stream would refuse the file, or could not make one in its folder.
func CheckWritable(path string) error {
	next, err := stage(resolve(path), from(nil))
	if err != nil {
		return err
	}
	return os.Remove(next)
}

func from(content []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}
}

func createBeside(path string, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(filepath.Join(filepath.Dir(path), ".whet-"+rand.Text()[:12]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}

var errReadOnly = errors.New("it is read-only")

// stage writes the hidden file that is to take the place of path. The content is on the disk when it
// returns: otherwise a power cut soon after the rename could leave an empty file.
func stage(path string, write func(io.Writer) error) (string, error) {
	old, err := os.Stat(path)
	exists := err == nil
	mode := fs.FileMode(0o666)
	if exists {
		// A rename would succeed, but the permissions say that the file is not to be changed.
		if old.Mode().Perm()&0o222 == 0 || !mayWrite(path) {
			return "", &fs.PathError{Op: "replace", Path: path, Err: errReadOnly}
		}
		mode = 0o600
	}
	next, err := createBeside(path, mode)
	if err != nil {
		return "", err
	}
	if exists {
		if keepOwner(next, old) != nil {
			err = &fs.PathError{Op: "replace", Path: path, Err: errors.New("it would lose its owner or its group")}
		} else {
			_ = next.Chmod(old.Mode().Perm()) // some file systems have no permissions
		}
	}
	if err == nil {
		err = write(next)
	}
	if err == nil {
		err = next.Sync()
	}
	if err = cmp.Or(err, next.Close()); err != nil {
		_ = os.Remove(next.Name())
		return "", err
	}
	return next.Name(), nil
}

// syncFolder makes a rename last. Not every system can, and the file is whole either way.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}

// resolve follows the links in the path of a file, which need not exist.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(folder, filepath.Base(path))
	}
	return path
}

// repositoryOf returns the git checkout, or else the workspace or module, that a path is spelled to be in.
// A checkout that is only linked into another one does not count.
func repositoryOf(path string) string {
	for _, marker := range []string{".git", "go.work", "go.mod"} {
		root := ""
		for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
			if _, err := os.Lstat(filepath.Join(folder, marker)); err != nil {
				continue
			}
			root = folder
			if info, err := os.Lstat(folder); err == nil && info.IsDir() {
				break
			}
		}
		if root != "" {
			return root
		}
	}
	return ""
}
