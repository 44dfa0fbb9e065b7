package system

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/hook"
)

// folder is a path that may differ between processes, and what stands for it.
type folder struct{ path, name string }

// folders come longest first, since one may lie in another.
var folders atomic.Pointer[[]folder]

// binaryFolder stands for the folder of the running binary, which is another for each version.
const binaryFolder = "$BINDIR"

// startedAs is read before the program can change os.Args.
var startedAs = os.Args[0]

func findFolders() {
	working, _ := os.Getwd() // Without one there is nothing to mask.
	var found []folder
	for _, f := range []folder{{working, "."}, {filepath.Clean(os.TempDir()), "$TMPDIR"}, {filepath.Dir(startedAs), binaryFolder}} {
		if !filepath.IsAbs(f.path) || filepath.Dir(f.path) == f.path {
			continue
		}
		found = append(found, f)
		if resolved, err := filepath.EvalSymlinks(f.path); err == nil && resolved != f.path {
			found = append(found, folder{resolved, f.name})
		}
	}
	slices.SortStableFunc(found, func(a, b folder) int { return cmp.Compare(len(b.path), len(a.path)) })
	folders.Store(&found)
}

// NamesOwnFile reports whether a text may name a temporary file or the running binary, which differ between processes.
func NamesOwnFile(text string) bool {
	if strings.Contains(text, hook.TempMark) {
		return true
	}
	found := folders.Load()
	return found != nil && slices.ContainsFunc(*found, func(f folder) bool {
		return f.name == binaryFolder && strings.Contains(text, f.path)
	})
}

// Portable masks what differs between two processes in the paths in a text: the working folder, the binary's, the
// folder for temporary files, and the random part of their names. Effects have been through it.
func Portable(text string) string {
	if found := folders.Load(); found != nil {
		for _, f := range *found {
			text = strings.ReplaceAll(text, f.path, f.name)
		}
	}
	if !strings.Contains(text, hook.TempMark) {
		return text
	}
	var masked strings.Builder
	for {
		before, after, found := strings.Cut(text, hook.TempMark)
		masked.WriteString(before)
		switch {
		case !found:
			return masked.String()
		case len(after) >= hook.TempDigits && strings.Trim(after[:hook.TempDigits], "0123456789") == "":
			masked.WriteString("*")
			text = after[hook.TempDigits:]
		default:
			masked.WriteString(hook.TempMark)
			text = after
		}
	}
}

// portablePath is Portable for one path. A file in the working folder is named relative to it.
func portablePath(path string) string {
	return strings.TrimPrefix(filepath.ToSlash(Portable(filepath.Clean(path))), "./")
}
