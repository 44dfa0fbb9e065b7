package gotool

import (
	"cmp"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Release is an installed Go.
type Release struct {
	Version string // such as go1.25.3
	Path    string // of its go command
}

// ReleaseAt returns the Go that a go command or a GOROOT belongs to.
func ReleaseAt(path string) (Release, bool) {
	real, err := filepath.EvalSymlinks(path)
	real, _ = filepath.Abs(real)
	if err != nil {
		return Release{}, false
	}
	// Some packagers keep GOROOT in a folder named go, beside bin.
	for _, root := range []string{real, filepath.Join(real, "go"), filepath.Dir(filepath.Dir(real))} {
		text, _ := os.ReadFile(filepath.Join(root, "VERSION")) // none fails the next test
		name, _, _ := strings.Cut(string(text), "\n")
		if command, err := exec.LookPath(filepath.Join(root, "bin", "go")); err == nil && version.IsValid(name) {
			return Release{Version: name, Path: command}, true
		}
	}
	return Release{}, false
}

// Releases lists the Go releases that are installed in the usual places and that whet can use, newest first. It downloads none.
func (t *Tool) Releases() []Release {
	home, _ := os.UserHomeDir() // without one, fewer are found
	paths := []string{t.Env.GOROOT}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, filepath.Join(dir, "go"))
	}
	for _, pattern := range []string{
		filepath.Join(home, "sdk", "go*"), "/usr/local/go*", "/usr/lib/go*",
		filepath.Join(t.Env.GOMODCACHE, "golang.org", "toolchain@*."+runtime.GOOS+"-"+runtime.GOARCH),
	} {
		found, _ := filepath.Glob(pattern) // a folder's name may spoil the pattern
		paths = append(paths, found...)
	}
	var releases []Release
	for _, path := range paths {
		r, ok := ReleaseAt(path)
		if ok && version.Compare(r.Version, oldestGo) >= 0 && !slices.ContainsFunc(releases, func(other Release) bool { return other.Version == r.Version }) {
			releases = append(releases, r)
		}
	}
	slices.SortFunc(releases, func(a, b Release) int {
		return cmp.Or(version.Compare(b.Version, a.Version), cmp.Compare(a.Path, b.Path))
	})
	return releases
}

// Release is the go command's version, such as go1.27.5, without the experiments that may follow it.
func (e Env) Release() string {
	release, _, _ := strings.Cut(strings.TrimPrefix(e.GOVERSION, "devel "), " ")
	release, _, _ = strings.Cut(release, "-")
	return release
}
