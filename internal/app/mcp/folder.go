package mcp

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/toolchain/gotool"
)

// folder is where the server was started, with its links resolved. Every path and package of a call must lie under it.
type folder string

func openFolder(dir string) (folder, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	return folder(resolved), err
}

func (f folder) outside(name string) error {
	return fault.New("%s is outside %s, and the server works only under that folder", name, f).Try("name something under it; the user can start a server in another")
}

// resolve returns where a path leads from dir, through all its links. It fails if that is outside the folder. The path need not exist.
func (f folder) resolve(dir, path string) (string, error) {
	existing, rest := fspath.Resolve(dir, path), ""
	for !fspath.HasEntry(existing) && filepath.Dir(existing) != existing {
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
	}
	resolved, err := filepath.EvalSymlinks(existing)
	if err != nil || !fspath.Contains(string(f), resolved) {
		return "", f.outside(path)
	}
	return filepath.Join(resolved, rest), nil
}

// check fails unless a path is under the folder.
func (f folder) check(path string) error {
	_, err := f.resolve(string(f), path)
	return err
}

// workDir returns the folder in which a call works. Its module must be under the server's folder too, with the place of its runs.
func (f folder) workDir(dir string) (string, error) {
	dir, err := f.resolve(string(f), cmp.Or(dir, "."))
	if err != nil {
		return "", err
	}
	if !fspath.IsDir(dir) {
		return "", fault.New("%s is not a folder", dir).Try("give the folder of a module, or leave dir out")
	}
	root := gotool.Root(dir)
	if root == "" {
		return dir, nil
	}
	if f.check(root) != nil {
		return "", fault.New("the module or workspace in %s reaches outside %s, and the server works only under that folder", root, f).
			Try("ask the user to start the server in %s", root)
	}
	return dir, cmp.Or(f.check(filepath.Join(root, ".whet", "runs")), f.check(filepath.Join(root, ".whet", "sources")))
}

// evidence resolves a file, or a folder of files, that a job will read whole.
func (f folder) evidence(dir, name string) (string, error) {
	path, err := f.resolve(dir, name)
	if err != nil {
		return "", err
	}
	return path, f.checkLinksIn(path, map[string]bool{})
}

func (f folder) checkLinksIn(dir string, seen map[string]bool) error {
	if seen[dir] {
		return nil
	}
	seen[dir] = true
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return nil // the job reports what it cannot read
		}
		target, err := f.resolve(dir, path)
		if err != nil {
			return err
		}
		return f.checkLinksIn(target, seen)
	})
}

// checkPackages fails unless every package that some patterns name is under the folder. It returns the
// folder of the first main package among them, or else of the first.
func (f folder) checkPackages(ctx context.Context, dir string, patterns, buildFlags []string) (string, error) {
	// The go command sees the patterns only once they are known to be no flag, no download and no path that leads out.
	for _, pattern := range patterns {
		if pattern == "" || strings.HasPrefix(pattern, "-") || strings.Contains(pattern, "@") {
			return "", fault.New("%q is not a package pattern", pattern).Try("name packages as for `go test`: ./api or ./...")
		}
		fixed, _, _ := strings.Cut(pattern, "...")
		if _, err := f.resolve(dir, fixed); err != nil {
			return "", f.outside(pattern)
		}
	}
	dir, patterns = project.Locate(dir, patterns)
	dir, err := f.workDir(dir)
	if err != nil {
		return "", err
	}
	tool, err := gotool.Open(ctx, dir, buildFlags)
	if err != nil {
		return "", err
	}
	defer tool.Close()
	packages, err := tool.Match(ctx, patterns)
	if err != nil {
		return "", err
	}
	for _, p := range packages {
		if f.check(p.Dir) != nil {
			return "", f.outside("the package " + p.Path())
		}
	}
	main := max(0, slices.IndexFunc(packages, func(p *gotool.Package) bool { return p.Name == "main" }))
	return f.resolve(dir, packages[main].Dir)
}
