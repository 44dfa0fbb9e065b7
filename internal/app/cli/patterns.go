package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
)

// locate returns the folder for the go command, and the patterns as it needs them there. A file
// stands for its package. A single folder in another module moves the command to that module.
func locate(dir string, given []string) (string, []string) {
	var patterns []string
	for _, pattern := range given {
		if info, err := os.Stat(resolve(dir, pattern)); err == nil && !info.IsDir() && strings.HasSuffix(pattern, ".go") {
			if pattern = filepath.Dir(pattern); !gotool.IsPath(pattern) {
				pattern = "./" + filepath.ToSlash(pattern)
			}
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	target, all := strings.CutSuffix(patterns[0], "...")
	target = resolve(dir, target)
	if root := gotool.Root(target); len(patterns) > 1 || !gotool.IsPath(patterns[0]) || !isDir(target) || root == "" || root == gotool.Root(dir) {
		return dir, patterns
	}
	if all {
		return target, []string{"./..."}
	}
	return target, []string{"."}
}
