// Package treecopy copies the user's modules, so that tests which run in the copy cannot write
// into the original.
//
// Each file keeps its whole path beneath the copy's folder, so /src/app/x.go becomes
// DIR/src/app/x.go. A relative path such as ../lib therefore stays inside the copy. A symbolic
// link is made to point at a copy of its target, so no link leads back out.
package treecopy

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fspath"
)

const (
	// A file or folder past mostUnnamed, such as node_modules, is copied only if Go source names it.
	mostUnnamed = 256 << 20
	// mostNamed is the size past which even a named one is left out.
	mostNamed = 8 << 30
	// leastFileSize stands for the time that it takes to copy a small file.
	leastFileSize = 16 << 10
)

// Tree is a copy. Its methods that write are not safe for concurrent use.
type Tree struct {
	Dir string
	// LeftOut lists the originals that were too large to copy.
	LeftOut []string

	source  source
	visited map[string]bool
	offered []string
	pending []link
	// Links are made last, so that nothing is ever copied through one.
	links map[string]string
}

// link is a symbolic link, by its path among the originals.
type link struct{ path, text string }

// New returns the copy that lies in dir.
func New(dir string) *Tree {
	return &Tree{Dir: dir, source: newSource(), visited: map[string]bool{}, links: map[string]string{}}
}

// Place returns where the copy has an original path.
func (t *Tree) Place(path string) string {
	return filepath.Join(t.Dir, strings.TrimSuffix(filepath.VolumeName(path), ":"), path[len(filepath.VolumeName(path)):])
}

// Original is the inverse of Place. It reports false for a path outside the copy.
func (t *Tree) Original(path string) (string, bool) {
	rel, err := filepath.Rel(t.Dir, path)
	if err != nil || !filepath.IsLocal(rel) {
		return path, false
	}
	if filepath.VolumeName(t.Dir) != "" {
		drive, rest, _ := strings.Cut(rel, `\`)
		return drive + `:\` + rest, true
	}
	return filepath.Join("/", rel), true
}

// Has reports whether an original path, or the folder that it would be in, lies in a module that was copied.
func (t *Tree) Has(path string) bool {
	return slices.ContainsFunc(t.source.roots, func(root string) bool { return fspath.Contains(root, path) })
}

// CopyModules copies the modules in some folders, and what their tests may read around them:
// the rest of their repository if that is small, and whatever their source names after "../".
func (t *Tree) CopyModules(ctx context.Context, roots ...string) error {
	for _, root := range roots {
		t.source.read(root, root)
	}
	for _, root := range roots {
		if err := t.copy(ctx, root, true); err != nil {
			return err
		}
		for _, path := range t.source.around(root) {
			if err := t.copy(ctx, path, true); err != nil {
				return err
			}
		}
	}
	return t.finishLinks(ctx)
}

// Add copies files and folders, whatever their size. What is missing, or in the copy already, is
// left. Their links are made by CopyModules or Seal, one of which must follow.
func (t *Tree) Add(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		if err := t.copyWhole(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// Offer has Seal copy a file or folder, unless it is too large for what the source says of it.
func (t *Tree) Offer(path string) { t.offered = append(t.offered, path) }

// Seal completes a copy of root that something else wrote, such as git's export of a commit.
// Afterwards none of the copy's links leads out of it.
func (t *Tree) Seal(ctx context.Context, root string) error {
	t.source.read(t.Place(root), root)
	err := filepath.WalkDir(t.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		text, err := os.Readlink(path)
		if err != nil {
			return err
		}
		original, _ := t.Original(path)
		t.pending = append(t.pending, link{original, text})
		return os.Remove(path)
	})
	if err != nil {
		return err
	}
	for _, path := range t.offered {
		if err := t.copy(ctx, path, t.source.names[filepath.Base(path)] || hasModule(path)); err != nil {
			return err
		}
	}
	return t.finishLinks(ctx)
}

// copy copies a file, a link or a folder, unless it is too large.
func (t *Tree) copy(ctx context.Context, path string, wanted bool) error {
	if t.source.holdsPackages[path] {
		entries, err := os.ReadDir(path)
		if err != nil || t.visited[path] {
			return ignoreUnreadable(err)
		}
		t.visited[path] = true
		if err := os.MkdirAll(t.Place(path), 0o700); err != nil {
			return err
		}
		for _, entry := range entries {
			// A file beside a package's source may be found by a pattern, and so never be named.
			wanted := !entry.IsDir() || t.source.names[entry.Name()]
			if err := t.copy(ctx, filepath.Join(path, entry.Name()), wanted); err != nil {
				return err
			}
		}
		return nil
	}
	limit := int64(mostUnnamed)
	if wanted {
		limit = mostNamed
	}
	if t.visited[path] || t.skips(path) {
		return nil
	}
	if isLarger(path, limit) {
		t.visited[path], t.LeftOut = true, append(t.LeftOut, path)
		return nil
	}
	return t.copyWhole(ctx, path)
}

// skips reports whether a path is version control's, whet's own, or the copy itself.
func (t *Tree) skips(path string) bool {
	return isPrivate(filepath.Base(path)) || path == t.Dir
}

func isPrivate(name string) bool { return name == ".git" || name == ".whet" }

func (t *Tree) copyWhole(ctx context.Context, root string) error {
	if !fspath.HasEntry(root) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.Place(root)), 0o700); err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return ignoreUnreadable(err)
		}
		if t.visited[path] || t.skips(path) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		t.visited[path] = true
		switch {
		case entry.IsDir():
			return os.MkdirAll(t.Place(path), 0o700)
		case entry.Type() == fs.ModeSymlink:
			text, err := os.Readlink(path)
			t.pending = append(t.pending, link{path, text})
			return err
		case entry.Type().IsRegular():
			return ignoreUnreadable(copyFile(path, t.Place(path)))
		}
		return nil
	})
}

// ignoreUnreadable lets the copy go without a file that a test could not read either, such as
// a database's volume. A file that the copy has already is kept.
func ignoreUnreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// finishLinks copies the targets of the links that were met, and then makes the links.
func (t *Tree) finishLinks(ctx context.Context) error {
	for len(t.pending) > 0 {
		next := t.pending[0]
		t.pending = t.pending[1:]
		if err := t.follow(ctx, next); err != nil {
			return err
		}
	}
	places := slices.Sorted(maps.Keys(t.links))
	for _, place := range places {
		if err := os.MkdirAll(filepath.Dir(place), 0o700); err != nil {
			return err
		}
	}
	for _, place := range places {
		if err := os.Symlink(t.links[place], place); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	clear(t.links)
	return nil
}

// follow copies a link's target, and notes where the link is to point.
func (t *Tree) follow(ctx context.Context, l link) error {
	target := l.text
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(l.path), target)
	}
	target = filepath.Clean(target)
	wanted := t.source.names[filepath.Base(l.path)] || t.source.holdsPackages[l.path]
	t.links[t.Place(l.path)] = t.Place(target)
	if t.Has(target) && fspath.HasEntry(t.Place(target)) {
		return nil
	}
	// The original link knows best where it leads, since ".." may pass through other links.
	from := target
	if text, _ := os.Readlink(l.path); text == l.text {
		from = l.path
	}
	resolved, err := filepath.EvalSymlinks(from)
	if err != nil {
		return nil // it dangles, and so does its copy
	}
	if info, err := os.Stat(resolved); err == nil && info.Mode()&fs.ModeDevice != 0 {
		t.links[t.Place(l.path)] = resolved
		return nil
	}
	t.links[t.Place(l.path)] = t.Place(resolved)
	holdsRoot := slices.ContainsFunc(t.source.roots, func(root string) bool { return fspath.Contains(resolved, root) })
	if holdsRoot || fspath.Contains(resolved, t.Dir) {
		return nil // a link to a folder above, such as the home folder
	}
	return t.copy(ctx, resolved, wanted)
}

func hasModule(dir string) bool { return fspath.HasEntry(filepath.Join(dir, "go.mod")) }

func isLarger(path string, limit int64) bool {
	size := int64(0)
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read is not copied
		}
		if entry.IsDir() && isPrivate(entry.Name()) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			size += max(info.Size(), leastFileSize)
		}
		if size > limit {
			return fs.SkipAll
		}
		return nil
	})
	return size > limit
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
