// Package guard builds the user's code with a standard library that calls whet at the boundary of
// the process. The calls are inserted into the source of the user's own Go, and lead through
// inside/hook to inside/system, which decides what passes.
package guard

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/sqltext"
	"whet.example/whet/internal/proof/inside"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/patch"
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

// SeesRawCalls reports whether the guard intercepts raw system calls on the platform.
func SeesRawCalls(env gotool.Env) bool {
	return env.GOOS == "linux" && slices.Contains([]string{"amd64", "arm64"}, env.GOARCH)
}

// libraries holds a func() (gotool.Files, error) for each gotool.Env.
var libraries sync.Map

func libraryFor(env gotool.Env) (gotool.Files, error) {
	library, _ := libraries.LoadOrStore(env, sync.OnceValues(func() (gotool.Files, error) {
		files, err := patch.Added(inside.Source, insidePrefix, Prefix)
		if err != nil {
			return nil, err
		}
		sqltext.AddTo(files, Prefix)
		for _, p := range patches {
			if err := apply(p, env, files); err != nil {
				return nil, err
			}
		}
		return files, nil
	}))
	return library.(func() (gotool.Files, error))()
}

// patches are all changes to the standard library. Each file of this package adds its own in init, and so in order of
// file name. Where two insert into one function, the code of the later runs first. Inserted code may use the packages
// hook and oshook, and added files import "whetproof/hook".
var patches []patch.Package

// apply adds the patched files to the library, on top of any earlier patch to them.
func apply(p patch.Package, env gotool.Env, library gotool.Files) error {
	p.Imports = []string{Prefix + "hook", Prefix + "oshook"}
	if err := p.ApplyToLibrary(env, library); err != nil {
		return fault.New("whet cannot guard the standard library of %s for %s/%s: %v", env.Release(), env.GOOS, env.GOARCH, err).
			Try("upgrade whet, or choose an earlier Go with GOTOOLCHAIN")
	}
	return nil
}
