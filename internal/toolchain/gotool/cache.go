package gotool

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"whet.example/whet/internal/base/edit"
)

// This file keeps files from one whet to the next, in the user's cache folder. They stay out of the
// runs, which people share, because a binary holds whatever its source does. Nothing here fails: a
// file that cannot be kept is only made again.

// cacheAge is how long a file is kept after it was last written.
const cacheAge = 24 * time.Hour

// cachePath returns the place of a file of this module, or "" if the user has no cache folder.
func (t *Tool) cachePath(name string) string {
	home, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendln(nil, t.Env.GOWORK, t.Env.GOMOD, name))
	return filepath.Join(home, "whet", "builds", fmt.Sprintf("%x", sum[:16]))
}

// OpenCached opens the file that Cache last stored under a name. The caller must check that it is not stale.
func (t *Tool) OpenCached(name string) (*os.File, error) { return os.Open(t.cachePath(name)) }

// Cache stores a file for a later whet, and removes those that have grown old.
func (t *Tool) Cache(name string, write func(io.Writer) error) {
	path := t.cachePath(name)
	if path == "" || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheAge {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	_ = edit.WritePrivate(path, write)
}

// reuseBinary puts the last binary of a variant where the go command is about to write it. That
// command compares the binary's build id with all that goes into the build, and links again unless
// they match, so a stale binary is never used. Call built once the build has succeeded.
func (t *Tool) reuseBinary(p *Package, v Variant, binary string) (built func()) {
	if !v.Reuse || v.Layout != 0 {
		return func() {}
	}
	name := fmt.Sprintln("binary", p.Path(), filepath.Base(binary), v.Race, len(v.Library) > 0)
	if cached, err := t.OpenCached(name); err == nil {
		if restoreBinary(binary, cached) != nil {
			_ = os.Remove(binary)
		}
		_ = cached.Close()
	}
	return func() {
		t.Cache(name, func(to io.Writer) error {
			from, err := os.Open(binary)
			if err != nil {
				return err
			}
			defer func() { _ = from.Close() }()
			_, err = io.Copy(to, from)
			return err
		})
	}
}

func restoreBinary(path string, from io.Reader) error {
	err := edit.WritePrivate(path, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
	if err != nil {
		return err
	}
	return os.Chmod(path, 0o700)
}
