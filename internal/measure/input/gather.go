// Package input finds the evidence in what people bring: files, folders, archives, a pipe or a run.
// It tells the kind of each by its content.
package input

import (
	"archive/tar"
	"archive/zip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
)

// The limits on folders and archives.
const (
	mostNesting = 4
	mostFiles   = 100000
)

// File is one file that is not an archive.
type File struct {
	Name    string // for the user, such as "debug.zip:node1/cpu.pprof"
	Path    string // where it can be read
	Archive string // the outermost one that it came from, if any
	Named   bool   // by the user, and not merely found
	Err     error  // why it cannot be read, as the rest of a sentence

	// What a run says of one of its files.
	Kind     string
	Subtract bool // it is where a cumulative profile started from
	Labels   []stack.Label
}

// Gatherer lists files. What it unpacks goes to a private folder under names of its own, so the
// names in an archive are never used as paths. The caller must Close it.
type Gatherer struct {
	Dir   string // that relative paths start from
	Stdin io.Reader

	files   []File
	scratch *proc.TempDir
	// The outermost archive at hand, its size, and how much has come out of it.
	archive          string
	packed, unpacked int64
}

// Close removes what was unpacked.
func (g *Gatherer) Close() {
	g.scratch.Remove()
}

// Resolve returns where a path that the user gave is.
func (g *Gatherer) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(g.Dir, path)
}

// Gather returns the files under a path, or those on standard input for "-".
func (g *Gatherer) Gather(ctx context.Context, name string) ([]File, error) {
	g.files = nil
	path := g.Resolve(name)
	var err error
	switch info, statErr := os.Stat(path); {
	case name == "-":
		err = g.pipe(ctx, "standard input", g.Stdin)
	case errors.Is(statErr, fs.ErrNotExist) && strings.Contains(name, "://"):
		g.files = []File{{Name: name, Named: true, Err: fault.New("is an address, not a file").Try("`whet attach URL` captures a running service")}}
	case errors.Is(statErr, fs.ErrNotExist):
		g.files = []File{{Name: name, Named: true, Err: fault.New("does not exist").Try("name a file, a folder, an archive or a run; `whet runs` lists the runs")}}
	case statErr == nil && info.IsDir():
		err = g.folder(ctx, name, path)
	case statErr == nil && !info.Mode().IsRegular():
		var f *os.File
		if f, err = os.Open(path); err == nil {
			defer func() { _ = f.Close() }()
			err = g.pipe(ctx, name, f)
		}
	default:
		err = g.add(ctx, File{Name: name, Path: path, Named: true}, 0)
	}
	if err == nil && len(g.files) == 0 {
		g.files = []File{{Name: name, Named: true, Err: fault.New("is empty: it holds no files").Try("check that it is the right one")}}
	}
	return g.files, err
}

var errTooMany = fault.New("there are more than %s files, which is past whet's limit", unit.Count(mostFiles)).Try("name a smaller folder, or the files that matter")

func (g *Gatherer) folder(ctx context.Context, name, root string) error {
	// With the separator, a link to a folder is followed. Those beneath it are not.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		rel, _ := filepath.Rel(root, path) // it is beneath root
		f := File{Name: filepath.Join(name, rel), Path: path, Err: unpack.Explain(err)}
		switch {
		case err != nil:
			g.files = append(g.files, f)
		case entry.IsDir() && rel != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir():
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				return g.add(ctx, f, 0)
			}
		}
		return nil
	})
}

// pipe keeps what can be read only once.
func (g *Gatherer) pipe(ctx context.Context, name string, r io.Reader) error {
	out, err := g.create()
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }()
	copied := make(chan error, 1)
	go func() { // a read from a pipe does not end with ctx
		// What is of no use is not kept past its start: it may have no end.
		_, err := io.CopyN(out, r, 1<<20)
		if err == nil && !isForeign(ctx, out.Name()) {
			if _, err = io.CopyN(out, r, unpack.Largest); err == nil {
				err = fault.About(name, unpack.Check(unpack.Largest+1, 0))
			}
		}
		copied <- err
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-copied:
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return g.add(ctx, File{Name: name, Path: out.Name(), Named: true}, 0)
}

func isForeign(ctx context.Context, path string) bool {
	s, err := unpack.Open(ctx, path)
	if err == nil {
		s.Close()
	}
	return err == nil && s.Format == unpack.Other
}

func (g *Gatherer) create() (f *os.File, err error) {
	if g.scratch == nil {
		if g.scratch, err = proc.NewTempDir(); err != nil {
			return nil, err
		}
	}
	return os.CreateTemp(g.scratch.Path, "")
}

// add lists a file, or what is in it. Its error ends the gathering; a bad file's does not.
func (g *Gatherer) add(ctx context.Context, f File, depth int) error {
	if len(g.files) >= mostFiles {
		return errTooMany
	}
	s, err := unpack.Open(ctx, f.Path)
	f.Err = err
	if err == nil {
		defer s.Close()
	}
	if err != nil || (s.Format != unpack.Zip && s.Format != unpack.Tar) {
		g.files = append(g.files, f)
		return context.Cause(ctx)
	}
	if depth == 0 {
		g.archive, g.packed, g.unpacked = f.Path, s.Size, 0
	}
	switch {
	case depth == mostNesting:
		err = fault.New("is an archive nested more than %d deep, which is past whet's limit", mostNesting).Try("unpack it yourself, if you trust it")
	case s.Format == unpack.Tar:
		err = g.tar(ctx, f, s, depth)
	default:
		err = g.zip(ctx, f, s, depth)
	}
	if errors.Is(err, errTooMany) || fault.IsDiskFull(err) {
		return err
	} else if err != nil {
		f.Err = unpack.Explain(err)
		g.files = append(g.files, f)
	}
	return context.Cause(ctx)
}

func (g *Gatherer) tar(ctx context.Context, f File, s *unpack.Stream, depth int) error {
	for archive := tar.NewReader(s); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeGNUSparse {
			if err := g.entry(ctx, f.Name+":"+h.Name, h.Size, archive, depth); err != nil {
				return err
			}
		}
	}
}

func (g *Gatherer) zip(ctx context.Context, f File, s *unpack.Stream, depth int) error {
	if s.Layers > 0 { // a zip is read from its end
		var err error
		if f.Path, err = g.keep(s); err != nil {
			return err
		}
	}
	archive, err := zip.OpenReader(f.Path)
	if errors.Is(err, zip.ErrFormat) {
		return unpack.ErrCutShort
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	defer func() { _ = archive.Close() }()
	for _, entry := range archive.File {
		if !entry.Mode().IsRegular() {
			continue
		}
		name := f.Name + ":" + entry.Name
		if entry.Flags&1 != 0 {
			g.files = append(g.files, File{Name: name, Err: fault.New("is encrypted").Try("unpack the archive with its password first")})
			continue
		}
		r, err := entry.Open()
		if err == nil {
			err = errors.Join(g.entry(ctx, name, int64(min(entry.UncompressedSize64, unpack.Largest+1)), r, depth), r.Close())
		}
		if errors.Is(err, errTooMany) || fault.IsDiskFull(err) || ctx.Err() != nil {
			return err
		} else if err != nil {
			g.files = append(g.files, File{Name: name, Err: unpack.Explain(err)})
		}
	}
	return nil
}

// entry unpacks one file of an archive. Both readers hold it to the size that it declares.
func (g *Gatherer) entry(ctx context.Context, name string, size int64, r io.Reader, depth int) error {
	if err := unpack.Check(g.unpacked+min(size, unpack.Largest+1), g.packed); err != nil {
		g.files = append(g.files, File{Name: name, Err: err})
		return nil
	}
	g.unpacked += size
	path, err := g.keep(r)
	if err != nil {
		return err
	}
	return g.add(ctx, File{Name: name, Path: path, Archive: g.archive}, depth+1)
}

func (g *Gatherer) keep(r io.Reader) (string, error) {
	out, err := g.create()
	if err != nil {
		return "", err
	}
	_, err = io.Copy(out, r)
	return out.Name(), errors.Join(err, out.Close())
}
