package written

import (
	"bytes"
	"context"
	"hash/maphash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"whet.example/whet/internal/base/fspath"
)

// Changes is what one run did to files. A path beneath the working folder is relative to it.
type Changes struct {
	Files []File // in the order of their paths
	// Unwatched lists the folders in which a change could have been missed, since there were too many files.
	Unwatched []string
}

// File is one that a run wrote or removed.
type File struct {
	Path    string
	Removed bool
	Mode    fs.FileMode
	// Database is the path of the database that the file is part of, if any. Such a file is not read.
	Database string
	// Unread says why the content is not known, if it is not.
	Unread string
	Whole  Content
	// If the file was not empty before the run and has grown, Added is what lies past its earlier
	// size, and StartHash is the hash of what lies before.
	Added     Content
	StartHash uint64
}

// Content is some bytes of a file.
type Content struct {
	Size int64
	Hash uint64 // comparable only within this process
	// Text is set if IsText, which it is not for binary data or past the limits on what is kept.
	Text   string
	IsText bool
}

// The limits on reading what one run wrote.
const (
	largestText = 4 << 20
	keptText    = 16 << 20
	largestFile = 2 << 30
	readingTime = 10 * time.Second
)

// Changes returns what has happened to the files since the snapshot.
func (before *Snapshot) Changes(ctx context.Context) *Changes {
	after := before.places.list(ctx)
	dir, err := filepath.EvalSymlinks(before.places.Dir)
	if err != nil {
		dir = before.places.Dir
	}
	relative := func(path string) string {
		if rel, inside := fspath.Within(dir, path); inside {
			return rel
		}
		return path
	}
	changes := &Changes{}
	for _, folder := range slices.Concat(before.unwatched, after.unwatched) {
		changes.Unwatched = append(changes.Unwatched, relative(folder))
	}
	unwatched := NewFolders(slices.Concat(before.unwatched, after.unwatched))
	all := maps.Clone(before.files)
	maps.Copy(all, after.files)
	ctx, cancel := context.WithTimeout(ctx, readingTime)
	defer cancel()
	r := reader{room: keptText}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		now, exists := after.files[path]
		if now == before.files[path] || unwatched.Hold(path) {
			continue
		}
		f := File{Path: relative(path), Removed: !exists, Mode: now.mode}
		if database := databaseOf(path, all); database != "" {
			f.Database = relative(database)
		} else if exists {
			r.read(ctx, &f, path, before.files[path].size, now.size)
		}
		changes.Files = append(changes.Files, f)
	}
	return changes
}

// Folders is a set of them.
type Folders map[string]bool

// NewFolders makes a set of the paths.
func NewFolders(paths []string) Folders {
	set := Folders{}
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// Hold reports whether a path lies beneath one of the folders.
func (set Folders) Hold(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if set[filepath.Dir(path)] {
			return true
		}
	}
	return false
}

var hashSeed = maphash.MakeSeed()

// reader reads the files of one run.
type reader struct {
	room int64 // for more text
}

func (r *reader) read(ctx context.Context, f *File, path string, sizeBefore, size int64) {
	if f.Mode&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path) // one that has just gone has none
		f.Whole = Content{Hash: maphash.String(hashSeed, target), Text: "a link to " + target, IsText: true}
		return
	}
	if size > largestFile {
		f.Unread = "is too large"
		return
	}
	if ctx.Err() != nil {
		f.Unread = "was not read in time"
		return
	}
	file, err := os.Open(path)
	if err == nil {
		defer func() { _ = file.Close() }()
		f.Whole, err = r.content(file, 0, size, true)
	}
	if err == nil && sizeBefore > 0 && size > sizeBefore {
		var start Content
		if start, err = r.content(file, 0, sizeBefore, false); err == nil {
			f.StartHash = start.Hash
			f.Added, err = r.content(file, sizeBefore, size, true)
		}
	}
	if err != nil {
		f.Unread = "could not be read"
	}
}

func (r *reader) content(file *os.File, from, to int64, wantText bool) (Content, error) {
	c := Content{Size: to - from}
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	var kept bytes.Buffer
	out := io.Writer(&hash)
	keep := wantText && c.Size <= min(largestText, r.room)
	if keep {
		out = io.MultiWriter(&hash, &kept)
	}
	_, err := io.Copy(out, io.NewSectionReader(file, from, c.Size))
	c.Hash = hash.Sum64()
	if keep && utf8.Valid(kept.Bytes()) && bytes.IndexByte(kept.Bytes(), 0) < 0 {
		c.Text, c.IsText = kept.String(), true
		r.room -= c.Size
	}
	return c, err
}

// databaseOf returns the file or folder of the database that a file belongs to, or "". The bytes of a
// database follow from the order and grouping of its writes, so equal data can have other bytes.
func databaseOf(path string, files map[string]state) string {
	dir := filepath.Dir(path)
	has := func(name string) bool {
		_, found := files[filepath.Join(dir, name)]
		return found
	}
	// The first is LevelDB's, RocksDB's and Pebble's layout, and the second Badger's.
	if (has("CURRENT") && has("LOCK")) || (has("MANIFEST") && has("KEYREGISTRY")) {
		return dir
	}
	for _, ending := range []string{"-wal", "-shm", "-journal"} {
		if main, cut := strings.CutSuffix(path, ending); cut && isDatabase(main) {
			return main
		}
	}
	if isDatabase(path) {
		return path
	}
	return ""
}

// isDatabase tells a file of SQLite or Bolt by its first bytes.
func isDatabase(path string) bool {
	const sqlite, bolt, boltAt = "SQLite format 3\x00", "\xed\xda\x0c\xed", 16
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // a link may lead to a pipe, whose opening would block
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, boltAt+len(bolt))
	_, _ = io.ReadFull(file, start) // a shorter file matches neither
	return string(start[:len(sqlite)]) == sqlite || string(start[boltAt:]) == bolt
}
