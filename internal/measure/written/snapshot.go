// Package written finds the files that one run of a program made, changed or removed.
//
// It lists the files before the run and after it, and reads those whose size or times differ. So a file
// counts as written even if its content is as before, and nothing has to be moved out of the program's way.
// It only ever reads.
package written

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fspath"
)

// Places says where to look.
type Places struct {
	Dir  string   // the program's working folder
	Args []string // its arguments, which may name files and folders elsewhere
	Skip []string // folders to leave out, besides the usual caches
}

// The limits of one listing. Folders are listed level by level, so it is the deepest that are left out.
const (
	mostEntries  = 100_000
	mostInFolder = 20_000
	listingTime  = 3 * time.Second
)

// skippedNames are the folders of version control, editors, caches and whet itself.
var skippedNames = strings.Fields(".git .hg .svn .jj .whet .idea .vscode .cache node_modules __pycache__")

// state is what tells whether a file was written.
type state struct {
	size     int64
	mode     fs.FileMode
	modified int64 // in nanoseconds
	// changed is the time that the system sets on any change, also if a program sets the other one back.
	changed int64
}

// Snapshot is the files in some places at one time.
type Snapshot struct {
	places    Places
	files     map[string]state
	unwatched []string // folders that the limits left out
}

// Before takes the snapshot that precedes a run.
func (p Places) Before(ctx context.Context) *Snapshot {
	s := p.list(ctx)
	select {
	case <-ctx.Done():
	case <-time.After(s.untilNextTick()):
	}
	return s
}

// untilNextTick is how long it takes until a write would give every file another time. A file
// system's clock moves in steps of some milliseconds, or on a few of two seconds.
func (s *Snapshot) untilNextTick() (wait time.Duration) {
	now := time.Now()
	for _, f := range s.files {
		last, tick := time.Unix(0, max(f.modified, f.changed)), 20*time.Millisecond
		if last.Nanosecond() == 0 {
			tick = 2 * time.Second
		}
		if age := now.Sub(last); age > -tick {
			wait = max(wait, min(tick, tick-age))
		}
	}
	return wait
}

// roots lists the paths that the arguments may name, and then the working folder.
func (p Places) roots() (roots []string) {
	for _, arg := range p.Args {
		for _, word := range []string{arg, arg[strings.LastIndexByte(arg, '=')+1:]} {
			path := fspath.Resolve(p.Dir, word)
			if word != "" && !isSystem(path) {
				roots = append(roots, path)
			}
		}
	}
	return append(roots, filepath.Clean(p.Dir))
}

// isSystem reports whether a path holds no program's results. An argument "/" is mostly part of a URL.
func isSystem(path string) bool {
	return path == filepath.Dir(path) || slices.ContainsFunc([]string{"/dev", "/proc", "/sys"}, func(dir string) bool {
		return fspath.Contains(dir, path)
	})
}

// lister takes one snapshot.
type lister struct {
	*Snapshot
	queue   []string
	seen    map[string]bool
	entries int
	// skipped has the folders that others write to, and the files that hold whet's own output.
	skipped []fs.FileInfo
}

func (p Places) list(ctx context.Context) *Snapshot {
	l := &lister{Snapshot: &Snapshot{places: p, files: map[string]state{}}, seen: map[string]bool{}, skipped: p.skipped()}
	for _, root := range p.roots() {
		// A link that is named is followed, and a folder that is named is listed even if it is a cache.
		path, err := filepath.EvalSymlinks(root)
		if err != nil {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			l.enqueue(path)
		} else if err == nil {
			l.add(path, info)
		}
	}
	deadline := time.Now().Add(listingTime)
	for len(l.queue) > 0 && l.entries < mostEntries && time.Now().Before(deadline) && ctx.Err() == nil {
		dir := l.queue[0]
		l.queue = l.queue[1:]
		l.listFolder(dir)
	}
	l.unwatched = append(l.unwatched, l.queue...)
	return l.Snapshot
}

func (p Places) skipped() (skipped []fs.FileInfo) {
	cache, _ := os.UserCacheDir() // there may be none
	paths := append([]string{cache, os.TempDir(), os.Getenv("GOCACHE"), os.Getenv("GOTMPDIR")}, p.Skip...)
	if config, err := os.UserConfigDir(); err == nil {
		paths = append(paths, filepath.Join(config, "go")) // where the go command counts its runs
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			skipped = append(skipped, info)
		}
	}
	for _, output := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := output.Stat(); err == nil {
			skipped = append(skipped, info)
		}
	}
	return skipped
}

func (l *lister) enqueue(dir string) {
	if !l.seen[dir] {
		l.seen[dir], l.queue = true, append(l.queue, dir)
	}
}

func (l *lister) listFolder(dir string) {
	folder, err := os.Open(dir)
	if err != nil {
		return // it is gone, or is closed to the program too
	}
	entries, _ := folder.ReadDir(mostInFolder + 1) // an empty folder gives io.EOF
	_ = folder.Close()
	l.entries += len(entries)
	if len(entries) > mostInFolder {
		l.unwatched = append(l.unwatched, dir)
		return
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			l.add(filepath.Join(dir, entry.Name()), info)
		}
	}
}

func (l *lister) add(path string, info fs.FileInfo) {
	if slices.ContainsFunc(l.skipped, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return
	}
	switch {
	case info.IsDir() && !isCache(path):
		l.enqueue(path)
	case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
		l.files[path] = state{size: info.Size(), mode: info.Mode(), modified: info.ModTime().UnixNano(), changed: changeTime(path)}
	}
}

// isCache reports whether a folder holds the files of tools, and no results.
func isCache(dir string) bool {
	name := filepath.Base(dir)
	if strings.HasPrefix(name, "whet-") || strings.HasPrefix(name, "go-build") {
		return fspath.Same(filepath.Dir(dir), os.TempDir())
	}
	return slices.Contains(skippedNames, name) || fspath.HasEntry(filepath.Join(dir, "CACHEDIR.TAG"))
}
