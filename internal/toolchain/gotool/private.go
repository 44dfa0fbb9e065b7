package gotool

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/proc"
)

// privateCopy stands in for a module of the module cache, where Go refuses overlays.
// Callers go on naming files by their place in the cache; Real and Logical translate.
type privateCopy struct {
	module string
	dir    string
}

// Cached reports whether a module lives in the module cache.
func (t *Tool) Cached(m *Module) bool {
	_, ok := fspath.Within(t.Env.GOMODCACHE, m.Dir)
	return ok && !m.Main
}

// MakePrivate lets variants change a module's files. From now on, a module in the module
// cache is replaced by a copy in every build.
func (t *Tool) MakePrivate(m *Module) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, done := t.copies[m.Dir]; done || !t.Cached(m) {
		return nil
	}
	// With the same path in every run, the go command finds the module's other packages in its cache.
	temp, err := proc.NewTempDirFor(m.Dir)
	if err != nil {
		return err
	}
	t.copyTemps.Store(temp, nil)
	parent := temp.Path
	dir := filepath.Join(parent, "src")
	if err := os.CopyFS(dir, os.DirFS(m.Dir)); err != nil {
		return err
	}
	gomod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if errors.Is(err, fs.ErrNotExist) {
		gomod = []byte("module " + modfile.AutoQuote(m.Path) + "\n")
		err = os.WriteFile(filepath.Join(dir, "go.mod"), gomod, 0o600)
	}
	if err != nil {
		return err
	}
	// Building the copy alone may add to its requirements, which must not reach other builds.
	if err := os.WriteFile(filepath.Join(parent, "alone.mod"), gomod, 0o600); err != nil {
		return err
	}
	t.copies[m.Dir] = privateCopy{module: m.Path, dir: dir}
	return nil
}

// Fork returns a tool whose later private copies are its own, and do not reach this one's builds.
// It shares this one's temporary folder, and must not be closed.
func (t *Tool) Fork() *Tool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &Tool{
		Env: t.Env, Dir: t.Dir, path: t.path, env: t.env, flags: t.flags, scratch: t.scratch, tree: t.tree,
		copyTemps: t.copyTemps, copies: maps.Clone(t.copies), builds: map[string]func() (string, error){},
	}
}

func (t *Tool) aloneModfile(m *Module) string {
	return filepath.Join(filepath.Dir(t.Real(m.Dir)), "alone.mod")
}

// Real returns where builds find a file or folder.
func (t *Tool) Real(path string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for original, c := range t.copies {
		if rel, ok := fspath.Within(original, path); ok {
			return filepath.Join(c.dir, rel)
		}
	}
	return path
}

// Logical returns the original of a path in a private copy, of a dependency or of the user's modules.
func (t *Tool) Logical(path string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for original, c := range t.copies {
		if rel, ok := fspath.Within(c.dir, path); ok {
			return filepath.Join(original, rel)
		}
	}
	if t.tree != nil {
		path, _ = t.tree.Original(path)
	}
	return path
}

// replacements returns the go.work or go.mod with a replace line for each private copy, and for more.
func (t *Tool) replacements(more ...privateCopy) (Files, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.copies)+len(more) == 0 {
		return nil, nil
	}
	path := cmp.Or(t.Env.GOWORK, t.flags.modfile, t.Env.GOMOD)
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.Dir, path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var syntax *modfile.FileSyntax
	var replace func(oldPath, oldVersion, newPath, newVersion string) error
	if t.Env.GOWORK != "" {
		f, err := modfile.ParseWork(path, data, nil)
		if err != nil {
			return nil, err
		}
		syntax, replace = f.Syntax, f.AddReplace
	} else {
		f, err := modfile.Parse(path, data, nil)
		if err != nil {
			return nil, err
		}
		syntax, replace = f.Syntax, f.AddReplace
	}
	for _, c := range slices.AppendSeq(more, maps.Values(t.copies)) {
		if err := replace(c.module, "", c.dir, ""); err != nil {
			return nil, err
		}
	}
	syntax.Cleanup()
	return Files{path: modfile.Format(syntax)}, nil
}
