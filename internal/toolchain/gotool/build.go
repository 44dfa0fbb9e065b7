package gotool

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Files maps absolute paths to the content that a build sees there. Nil hides a file.
type Files map[string][]byte

// With returns the files with more laid over them.
func (f Files) With(more Files) Files {
	all := make(Files, len(f)+len(more))
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// Read returns a file as a build of these files sees it.
func (f Files) Read(path string) ([]byte, error) {
	if content, ok := f[path]; ok {
		return content, nil
	}
	return os.ReadFile(path)
}

// Variant is one way to build the user's code. The zero value is the code as it stands.
type Variant struct {
	Files  Files
	Layout int // if not zero, seeds the order of functions in the binary
	Race   bool
	// Flags are more build flags, such as -pgo=FILE, but not -ldflags.
	Flags []string
	// Linkname lets the files use the runtime's internals.
	Linkname bool
	// Alone builds a dependency with its own go.mod. The user's go.sum often lacks the
	// modules that only a dependency's tests need.
	Alone bool
	// Library changes and adds files of the standard library, by their slash-separated path under GOROOT/src.
	Library Files
	// Linked are modules of the module cache that Files changes in this variant alone. They are reached through a link.
	Linked []*Module
	// Compile adds flags for the compiler to the user's own, by import path.
	Compile map[string]string
	// Reuse keeps the binary for a later whet, which is likely to build this variant again.
	Reuse bool
}

// BuildError is code that does not compile or link.
type BuildError struct {
	Package string
	Output  string
}

func (e *BuildError) Error() string { return e.Package + " does not build" }

// BuildTest builds a package's test binary, once for each variant, and returns its path.
func (t *Tool) BuildTest(ctx context.Context, p *Package, v Variant) (string, error) {
	return t.binary(ctx, p, v, ".test", "test", "-c", "-vet=off")
}

// BuildProgram builds a main package, once for each variant, and returns the binary's path.
func (t *Tool) BuildProgram(ctx context.Context, p *Package, v Variant) (string, error) {
	return t.binary(ctx, p, v, "", "build", "-buildvcs=false")
}

func (t *Tool) binary(ctx context.Context, p *Package, v Variant, suffix string, args ...string) (string, error) {
	key := suffix + t.key(p, v)
	t.mu.Lock()
	build, ok := t.builds[key]
	if !ok {
		build = sync.OnceValues(func() (string, error) { return t.link(ctx, p, v, suffix, args) })
		t.builds[key] = build
	}
	t.mu.Unlock()
	path, err := build()
	if err != nil && ctx.Err() != nil {
		t.mu.Lock()
		delete(t.builds, key) // a later caller may have more time
		t.mu.Unlock()
	}
	return path, err
}

func (t *Tool) link(ctx context.Context, p *Package, v Variant, suffix string, args []string) (string, error) {
	dir, err := t.TempDir("bin")
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, filepath.Base(p.Path())+suffix)
	if t.Env.GOOS == "windows" {
		binary += ".exe"
	}
	// Profiles carry their own symbols, and linking is faster without DWARF.
	ldflags := "-w"
	if v.Layout != 0 {
		ldflags += fmt.Sprintf(" -randlayout=%d", v.Layout)
	}
	if v.Linkname {
		ldflags += " -checklinkname=0"
	}
	built := t.reuseBinary(p, v, binary)
	if _, err := t.invoke(ctx, p, v, slices.Concat(args, []string{"-o=" + binary}, t.flags.withLinker(ldflags))...); err != nil {
		return "", err
	}
	built()
	return binary, nil
}

// Build compiles a package without its tests.
func (t *Tool) Build(ctx context.Context, p *Package, files Files) error {
	_, err := t.invoke(ctx, p, Variant{Files: files}, "list", "-export")
	return err
}

var vetPosition = regexp.MustCompile(`^(vet: )?(.*[/\\])?([^/\\]+\.go):\d+(:\d+)?: `)

// Vet returns what go vet says of a package, leaving out its tests. Each line names the file
// but no position, so that findings compare equal when lines move.
func (t *Tool) Vet(ctx context.Context, p *Package, files Files) ([]string, error) {
	output, err := t.invoke(ctx, p, Variant{Files: files.With(p.WithoutTests())}, "vet")
	var findings []string
	for line := range strings.Lines(output) {
		if vetPosition.MatchString(line) {
			findings = append(findings, strings.TrimSpace(vetPosition.ReplaceAllString(line, "$3: ")))
		}
	}
	if len(findings) > 0 {
		return findings, nil
	}
	return nil, err
}

// Virtual makes a package of the Go files in a folder of source, in a place where p can import it.
// It returns the import path, and the files to lay over a build.
func (g *Graph) Virtual(p *Package, name string, source fs.FS, dir string) (string, Files) {
	home := p.Module
	if home.Vendored { // vendor/modules.txt admits no new package
		i := slices.IndexFunc(g.Packages, func(p *Package) bool { return p.Module != nil && p.Module.Main })
		home = g.Packages[max(i, 0)].Module
	}
	files := Files{}
	paths, _ := fs.Glob(source, dir+"/*.go") // embedded files cannot fail
	for _, path := range paths {
		files[filepath.Join(home.Dir, name, filepath.Base(path))], _ = fs.ReadFile(source, path)
	}
	return home.Path + "/" + name, files
}

// WithoutTests hides the package's test files.
func (p *Package) WithoutTests() Files {
	hidden := Files{}
	for _, path := range p.Files(p.TestGoFiles, p.XTestGoFiles) {
		hidden[path] = nil
	}
	return hidden
}

// invoke runs a go subcommand on one package of a variant, and returns what it complained of.
func (t *Tool) invoke(ctx context.Context, p *Package, v Variant, args ...string) (string, error) {
	dir, files := t.Dir, v.Files
	var env []string
	if args[0] == "test" {
		dir, env = t.testPlace()
	}
	gcflags, err := t.compilerFlags(ctx, p, v.Compile)
	if err != nil {
		return "", err
	}
	args = slices.Concat(args, t.flags.rest, v.Flags, gcflags)
	if v.Alone {
		dir, env = t.Real(p.Module.Dir), []string{"GOWORK=off"}
		args = append(args, "-mod=mod", "-modfile="+t.aloneModfile(p.Module))
	} else {
		moved, linked, err := t.withLinked(files, v.Linked)
		if err != nil {
			return "", err
		}
		replaced, err := t.replacements(linked...)
		if err != nil {
			return "", err
		}
		files = moved.With(replaced)
	}
	command := t.path
	if len(v.Library) > 0 {
		library, root, err := t.withLibrary(v.Library)
		if err != nil {
			return "", err
		}
		command, files = t.rootCommand(), files.With(library)
		env = append(env, "GOROOT="+root, "GOTOOLCHAIN=local")
	}
	if len(files) > 0 {
		overlay, err := t.writeOverlay(files)
		if err != nil {
			return "", err
		}
		args = append(args, "-overlay="+overlay)
	}
	if v.Race {
		args = append(args, "-race")
	}
	_, res, err := t.runCommand(ctx, command, dir, env, append(args, p.Path())...)
	if err == nil && !res.OK() {
		err = &BuildError{Package: p.Path(), Output: res.Output}
	}
	return res.Output, err
}

func (t *Tool) writeOverlay(files Files) (string, error) {
	dir, err := t.TempDir("overlay")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, content := range files {
		actual := ""
		if content != nil {
			// Messages name the actual file, so it keeps its name.
			actual = filepath.Join(dir, fmt.Sprint(len(replace)), filepath.Base(path))
			if err := os.Mkdir(filepath.Dir(actual), 0o700); err != nil {
				return "", err
			}
			if err := os.WriteFile(actual, content, 0o600); err != nil {
				return "", err
			}
		}
		// One overlay serves builds in the user's tree and in its copy, so neither can miss a change.
		replace[t.Real(path)] = actual
		if t.Real(path) == path {
			replace[t.isolated(path)] = actual
		}
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, data, 0o600)
}

func (t *Tool) key(p *Package, v Variant) string {
	t.mu.Lock()
	copies := len(t.copies)
	t.mu.Unlock()
	h := sha256.New()
	_, _ = fmt.Fprintln(h, p.Path(), v.Layout, v.Race, v.Alone, v.Flags, v.Compile, copies, t.tree != nil)
	files := v.Files.With(v.Library)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(h, "%q %t %x\n", path, files[path] == nil, sha256.Sum256(files[path]))
	}
	return string(h.Sum(nil))
}
