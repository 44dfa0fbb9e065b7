// Package scope chooses what to measure where the user names no packages: a workload of whet.toml,
// or the packages that a change touches.
package scope

import (
	"context"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/toolchain/git"
	"whet.example/whet/internal/toolchain/gotool"
)

// Wanted says which workloads a job can take.
type Wanted struct {
	Programs   bool
	Benchmarks bool // and tests, unless Timed is set
	Timed      bool // the job times two versions, which it does not do with tests
}

func (want Wanted) suits(w *config.Workload) bool {
	if want.Timed && w.Has("tests") {
		return false
	}
	if w.IsProgram {
		return want.Programs
	}
	return want.Benchmarks
}

// Workload returns the file's workload of that name, or its usual one if there is neither a name nor a
// pattern. It returns nil if the job is to do as it does with no file.
func Workload(ctx context.Context, file *config.File, name string, patterns []string, want Wanted) (*config.Workload, error) {
	w := file.Named(name)
	switch {
	case name == "" && len(patterns) == 0:
		return file.Usual(want.suits), nil
	case name == "":
		return nil, checkMisspelling(ctx, file, patterns[0])
	case w == nil:
		return nil, fault.New("%s has no workload %q", file.Path, name).Try("%s", file.Suggest(name))
	case len(patterns) > 0:
		return nil, fault.New("the workload %s names its own packages, so it does not go with %s", name, patterns[0]).Try("name one workload, or else packages")
	case want.suits(w):
		return w, nil
	case w.IsProgram:
		return nil, fault.New("the workload %s is a program", name).Try("use `whet run %s`", name)
	case want.Timed && w.Has("tests"):
		return nil, fault.New("the workload %s is tests, which compare does not time", name).Try("name one of benchmarks, or a program")
	}
	return nil, fault.New("the workload %s has no program", name).Try("use `whet bench %s`", name)
}

// checkMisspelling refuses a pattern that names no package, and is close to the name of a workload.
func checkMisspelling(ctx context.Context, file *config.File, pattern string) error {
	near := unit.Nearest(pattern, file.Names())
	if near == "" || strings.ContainsAny(pattern, `./\`) {
		return nil
	}
	// A word with no dot or slash can only be a standard package, or a module with such a name.
	if isStandardOrOwn(ctx, filepath.Dir(file.Path), pattern) {
		return nil
	}
	return fault.New("%s has no workload %q", file.Path, pattern).Try("did you mean %s?", near)
}

func isStandardOrOwn(ctx context.Context, dir, word string) bool {
	tool, err := gotool.Open(ctx, dir, nil)
	if err != nil {
		return true // the command says what is wrong with Go
	}
	defer tool.Close()
	_, err = tool.Match(ctx, []string{word})
	return err == nil
}

// Patterns returns a workload's packages as the go command needs them in dir, the folder of its file.
func Patterns(w *config.Workload, dir string) ([]string, error) {
	patterns, err := w.Targets.Expanded()
	if len(patterns) == 0 {
		return []string{"./..."}, err
	}
	for i, pattern := range patterns {
		// In a file, "cmd/api" is meant as a folder.
		isFolder := !gotool.IsPath(pattern) && fspath.IsDir(fspath.Resolve(dir, strings.TrimSuffix(pattern, "...")))
		if isFolder || strings.HasPrefix(pattern, "-") {
			patterns[i] = "./" + pattern
		}
	}
	return patterns, err
}

// UsualBase returns the old side of a comparison for which the user names none.
func UsualBase(ctx context.Context, file *config.File) ([]string, error) {
	if file.Base != nil {
		return file.Base.Expanded()
	}
	if repo, err := git.Open(ctx, filepath.Dir(file.Path)); err == nil {
		if branch := repo.MainBranch(ctx); branch != "" {
			return []string{branch}, nil
		}
	}
	return nil, fault.New("compare needs something to compare with").Try(`name a git ref, or put base = "REF" under [compare] in %s`, config.Name)
}
