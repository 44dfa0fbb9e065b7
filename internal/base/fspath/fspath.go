// Package fspath answers small questions about paths. A path that cannot be read counts as missing.
package fspath

import (
	"os"
	"path/filepath"
)

// Exists reports whether there is a file or a folder at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// HasEntry reports whether the name is taken. Unlike Exists, it counts a link that leads nowhere.
func HasEntry(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether there is a folder at path.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Same reports whether two paths lead to one file or folder.
func Same(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second) // false if either is missing
}

// Resolve returns path as seen from dir. An absolute path is only cleaned.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Within returns path relative to dir, if it is dir or lies beneath it.
func Within(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, dir != "" && err == nil && filepath.IsLocal(rel)
}

// Contains reports whether path is dir, or beneath it.
func Contains(dir, path string) bool {
	_, ok := Within(dir, path)
	return ok
}
