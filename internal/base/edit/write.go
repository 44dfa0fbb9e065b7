package edit

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces a file in one step, so that a reader or a crash never meets half of it.
func WriteFile(path string, content []byte) error {
	return WriteAll(map[string][]byte{path: content})
}

// WriteAll replaces every file or none. Each keeps its permissions, and a link keeps its target.
func WriteAll(files map[string][]byte) error {
	type swap struct{ path, next, previous string }
	var swaps []swap
	defer func() {
		for _, s := range swaps {
			_, _ = os.Remove(s.next), os.Remove(s.previous)
		}
	}()
	// Everything that needs room on the disk happens before the first file changes.
	for path, content := range files {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		s := swap{path: path}
		var err error
		if s.next, err = stage(path, content); err == nil && len(files) > 1 {
			var old []byte
			if old, err = os.ReadFile(path); err == nil {
				s.previous, err = stage(path, old)
			}
		}
		swaps = append(swaps, s)
		if err != nil {
			return err
		}
	}
	for i, s := range swaps {
		if err := os.Rename(s.next, s.path); err != nil {
			for _, done := range swaps[:i] {
				err = errors.Join(err, os.Rename(done.previous, done.path))
			}
			return err
		}
	}
	return nil
}

// Stream is WriteFile for content that is too large to hold. It writes straight to a device or a pipe, which must not be replaced.
func Stream(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	next, err := stageWith(path, write)
	if err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		_ = os.Remove(next)
	}
	return err
}

func stage(path string, content []byte) (string, error) {
	return stageWith(path, func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

// stageWith writes a hidden file beside path.
func stageWith(path string, write func(io.Writer) error) (string, error) {
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".whet-*")
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(write(f), f.Close(), os.Chmod(f.Name(), mode))
}
