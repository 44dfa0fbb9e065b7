package gotool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/proc"
)

// A variant that changes the standard library is built with a GOROOT of links to the real one.
// An overlay alone will not do: Go refuses one in the module cache, where downloaded toolchains
// lie, and takes a package for standard only if its folder really exists. The build cache does not
// depend on where GOROOT is, so later runs and other modules find what was compiled.

// withLibrary returns the overlay for a variant's Library, and the GOROOT that it applies to.
func (t *Tool) withLibrary(library Files) (overlay Files, root string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.makeLinks(); err != nil {
		return nil, "", err
	}
	root = filepath.Join(t.rootTemp.Path, "go")
	overlay = Files{}
	for name, content := range library {
		path := filepath.Join(root, "src", filepath.FromSlash(name))
		overlay[path] = content
		top, _, _ := strings.Cut(name, "/")
		if _, err := os.Stat(filepath.Join(t.Env.GOROOT, "src", top)); err == nil {
			continue // a write here would go through a link
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, "", err
		}
		// The overlay gives the content. Another build may be reading the folder.
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, "", err
		}
	}
	return overlay, root, nil
}

// makeLinks makes the GOROOT of links, once. The caller holds t.mu.
func (t *Tool) makeLinks() error {
	if t.rootTemp != nil {
		return nil
	}
	// The go command's index of the library is kept by path, so the path is the same in each run.
	temp, err := proc.NewTempDirFor(t.Env.GOROOT)
	if err != nil {
		return err
	}
	if err := linkRoot(t.Env.GOROOT, filepath.Join(temp.Path, "go")); err != nil {
		temp.Remove()
		return fmt.Errorf("linking to the standard library: %w", err)
	}
	t.rootTemp = temp
	return nil
}

// cacheLink is where a link to the module cache lies, beside the GOROOT of links.
const cacheLink = "mod"

// withLinked moves the files of some cached modules beneath a link to the module cache, where Go takes an overlay.
// It also returns the folders that must replace those modules. Their paths are the same in each run, so
// the build cache keeps what was compiled.
func (t *Tool) withLinked(files Files, modules []*Module) (Files, []privateCopy, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var linked []privateCopy
	for _, m := range modules {
		rel, isCached := fspath.Within(t.Env.GOMODCACHE, m.Dir)
		if _, isCopied := t.copies[m.Dir]; isCopied || !isCached {
			continue
		}
		if err := t.makeLinks(); err != nil {
			return nil, nil, err
		}
		cache := filepath.Join(t.rootTemp.Path, cacheLink)
		if _, err := os.Lstat(cache); err != nil {
			if err := link(t.Env.GOMODCACHE, cache); err != nil {
				return nil, nil, err
			}
		}
		dir, moved := filepath.Join(cache, rel), Files{}
		for path, content := range files {
			if name, ok := fspath.Within(m.Dir, path); ok {
				path = filepath.Join(dir, name)
			}
			moved[path] = content
		}
		if _, err := os.Stat(filepath.Join(m.Dir, "go.mod")); err != nil {
			moved[filepath.Join(dir, "go.mod")] = []byte("module " + modfile.AutoQuote(m.Path) + "\n")
		}
		files, linked = moved, append(linked, privateCopy{module: m.Path, dir: dir})
	}
	return files, linked, nil
}

// Unlinker returns what turns the paths that a variant with a Library or Linked modules records in its
// binary into those of the real files. It is nil if no such variant was built.
func (t *Tool) Unlinker() *strings.Replacer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rootTemp == nil {
		return nil
	}
	links := filepath.ToSlash(t.rootTemp.Path)
	return strings.NewReplacer(
		links+"/go/", filepath.ToSlash(t.Env.GOROOT)+"/",
		links+"/"+cacheLink+"/", filepath.ToSlash(t.Env.GOMODCACHE)+"/")
}

// linkRoot makes a GOROOT in which only the folder src is its own.
func linkRoot(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, "src"), 0o700); err != nil {
		return err
	}
	for _, dir := range []string{".", "src"} {
		entries, err := os.ReadDir(filepath.Join(from, dir))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			if name == "src" {
				continue
			}
			if err := link(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// link makes a symbolic link. Windows allows few users that, so there a folder gets a junction
// and a file is copied.
func link(target, name string) error {
	err := os.Symlink(target, name)
	if err == nil || runtime.GOOS != "windows" {
		return err
	}
	if content, err := os.ReadFile(target); err == nil {
		return os.WriteFile(name, content, 0o600)
	}
	if output, junctionErr := exec.Command("cmd", "/c", "mklink", "/J", name, target).CombinedOutput(); junctionErr != nil {
		return errors.Join(err, fmt.Errorf("mklink: %s", output))
	}
	return nil
}

// rootCommand returns the go command of the toolchain in use. The one on PATH may only switch to
// it, and would set GOROOT as it did so.
func (t *Tool) rootCommand() string {
	if path, err := exec.LookPath(filepath.Join(t.Env.GOROOT, "bin", "go")); err == nil {
		return path
	}
	return t.path
}

// compilerFlags returns the -gcflags that add to the user's, by import path, in a build of p.
// The go command takes only the last -gcflags that matches a package, so the user's is repeated.
func (t *Tool) compilerFlags(ctx context.Context, p *Package, added map[string]string) ([]string, error) {
	if len(added) == 0 {
		return nil, nil
	}
	users := map[string]string{}
	for _, value := range t.flags.gcflags {
		value = strings.TrimSpace(value)
		matched := []string{p.Path()}
		if pattern, flags, ok := strings.Cut(value, "="); ok && !strings.HasPrefix(value, "-") {
			value, matched = flags, slices.Collect(maps.Keys(added))
			if pattern != "all" {
				pkgs, err := t.list(ctx, nil, []string{pattern})
				if err != nil {
					return nil, err
				}
				matched = nil
				for _, pkg := range pkgs {
					matched = append(matched, pkg.Path())
				}
			}
		}
		for _, path := range matched {
			users[path] = value + " "
		}
	}
	var flags []string
	for _, path := range slices.Sorted(maps.Keys(added)) {
		flags = append(flags, "-gcflags="+path+"="+users[path]+added[path])
	}
	return flags, nil
}
