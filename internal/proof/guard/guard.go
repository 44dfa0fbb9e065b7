// Package guard builds the user's code with a standard library that calls whet at the boundary of
// the process. The calls are inserted into the source of the user's own Go, and lead through
// inside/hook to inside/system, which decides what passes.
package guard

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/proof/inside"
	"whet.example/whet/internal/toolchain/gotool"
)

// Prefix is how the import path of each package under inside/ begins in a guarded build.
const Prefix = "whetproof/"

const insidePrefix = "whet.example/whet/internal/proof/inside/"

// Variant returns v with the guarded standard library, to which the packages under inside/ are
// added. The packages with the covered import paths count their edges and report their comparisons.
func Variant(ctx context.Context, tool *gotool.Tool, v gotool.Variant, covered []string) (gotool.Variant, error) {
	if err := ctx.Err(); err != nil {
		return v, err
	}
	library, err := libraryFor(tool.Env)
	if err != nil {
		return v, err
	}
	v.Library = v.Library.With(library)
	if v.Race {
		return forRaces(tool.Env, v)
	}
	if !canCover(tool.Env) {
		return v, nil
	}
	compile := map[string]string{}
	maps.Copy(compile, v.Compile)
	for _, importPath := range covered {
		compile[importPath] = strings.TrimSpace(compile[importPath] + " -d=libfuzzer")
	}
	v.Compile = compile
	return v, nil
}

// canCover reports whether every supported release of Go has edge counters on the platform.
func canCover(env gotool.Env) bool {
	return slices.Contains([]string{"darwin", "freebsd", "linux", "windows"}, env.GOOS) &&
		slices.Contains([]string{"amd64", "arm64"}, env.GOARCH)
}

// libraries holds a func() (gotool.Files, error) for each gotool.Env.
var libraries sync.Map

func libraryFor(env gotool.Env) (gotool.Files, error) {
	library, _ := libraries.LoadOrStore(env, sync.OnceValues(func() (gotool.Files, error) {
		files, err := insideFiles()
		if err != nil {
			return nil, err
		}
		for _, p := range patches {
			if err := p.apply(env, files); err != nil {
				return nil, err
			}
		}
		return files, nil
	}))
	return library.(func() (gotool.Files, error))()
}

// insideFiles returns the packages under inside/, as files of the standard library.
func insideFiles() (gotool.Files, error) {
	files := gotool.Files{}
	err := fs.WalkDir(inside.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return fs.SkipDir
		case path.Dir(name) == ".", path.Ext(name) != ".go", strings.HasSuffix(name, "_test.go"):
			return nil
		}
		content, err := inside.Source.ReadFile(name)
		files[Prefix+name] = bytes.ReplaceAll(content, []byte(`"`+insidePrefix), []byte(`"`+Prefix))
		return err
	})
	return files, err
}
