package edit

import (
	"errors"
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

// stage writes content to a hidden file beside path.
func stage(path string, content []byte) (string, error) {
	mode := os.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".whet-*")
	if err != nil {
		return "", err
	}
	_, err = f.Write(content)
	return f.Name(), errors.Join(err, f.Close(), os.Chmod(f.Name(), mode))
}
