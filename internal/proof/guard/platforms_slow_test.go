//go:build slow && unix

package guard

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/toolchain/gotool"
)

func init() { withRaceDetector = true }

// Checking types finds what a build for another system would, in a fraction of the time.
func TestGuardedLibraryTypeChecksElsewhere(t *testing.T) {
	tool, _, _ := guarded(t, "course")
	for _, platform := range []string{"darwin/arm64", "windows/amd64", "linux/arm64"} {
		env := tool.Env
		env.GOOS, env.GOARCH, _ = strings.Cut(platform, "/")
		library, err := libraryFor(env)
		check(t, err)
		c := &checker{t: t, env: env, library: library, fset: token.NewFileSet(), done: map[string]*types.Package{"unsafe": types.Unsafe}}
		for name := range library {
			_, err := c.Import(path.Dir(name))
			check(t, err)
		}
	}
}

// checker imports the packages of a guarded library from source.
type checker struct {
	t       *testing.T
	env     gotool.Env
	library gotool.Files
	fset    *token.FileSet
	done    map[string]*types.Package
}

func (c *checker) Import(importPath string) (*types.Package, error) {
	if strings.HasPrefix(importPath, "golang.org/") {
		importPath = "vendor/" + importPath
	}
	if p := c.done[importPath]; p != nil {
		return p, nil
	}
	sources := map[string][]byte{}
	paths, _ := filepath.Glob(filepath.Join(c.env.GOROOT, "src", importPath, "*.go"))
	for _, name := range paths {
		if !strings.HasSuffix(name, "_test.go") {
			sources[filepath.Base(name)], _ = os.ReadFile(name)
		}
	}
	patched := false
	for name, source := range c.library {
		if path.Dir(name) == importPath {
			sources[path.Base(name)], patched = source, true
		}
	}
	target := build.Default
	target.GOOS, target.GOARCH, target.CgoEnabled = c.env.GOOS, c.env.GOARCH, false
	target.OpenFile = func(name string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sources[name])), nil }
	var files []*ast.File
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if matches, _ := target.MatchFile("", name); matches {
			file, err := parser.ParseFile(c.fset, path.Join(importPath, name), sources[name], parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	config := types.Config{Importer: c, IgnoreFuncBodies: !patched, Error: func(err error) {
		if patched {
			c.t.Errorf("%s/%s: %v", c.env.GOOS, c.env.GOARCH, err)
		}
	}}
	c.done[importPath], _ = config.Check(importPath, c.fset, files, nil)
	return c.done[importPath], nil
}
