package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/toolchain/gotool"
)

// Locate returns the folder for the go command, and the patterns as it needs them there. A file
// stands for its package. A single folder in another module moves the command to that module.
func Locate(dir string, given []string) (string, []string) {
	var patterns []string
	for _, pattern := range given {
		if info, err := os.Stat(fspath.Resolve(dir, pattern)); err == nil && !info.IsDir() && strings.HasSuffix(pattern, ".go") {
			pattern = filepath.Dir(pattern)
			if !gotool.IsPath(pattern) {
				pattern = "./" + filepath.ToSlash(pattern)
			}
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	target, all := strings.CutSuffix(patterns[0], "...")
	target = fspath.Resolve(dir, target)
	if root := gotool.Root(target); len(patterns) > 1 || !gotool.IsPath(patterns[0]) || !fspath.IsDir(target) || root == "" || root == gotool.Root(dir) {
		return dir, patterns
	}
	if all {
		return target, []string{"./..."}
	}
	return target, []string{"."}
}

// KnownModules returns the module around a folder, and then those that it requires.
func KnownModules(dir string) (modules []string) {
	content, _ := os.ReadFile(filepath.Join(gotool.Root(dir), "go.mod")) // with none, none is known
	file, err := modfile.ParseLax("go.mod", content, nil)
	if err != nil || file.Module == nil {
		return nil
	}
	modules = append(modules, file.Module.Mod.Path)
	for _, r := range file.Require {
		modules = append(modules, r.Mod.Path)
	}
	return modules
}
