//go:build unix

package edit

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestWriteAllRefusesWhatIsNotTheProjectsToChange(t *testing.T) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	must(t, os.MkdirAll(at("repo/.git"), 0o700), os.MkdirAll(at("other/.git"), 0o700))
	for _, name := range []string{"repo/a.go", "repo/locked.go", "other/b.go"} {
		write(t, at(name), "old")
	}
	must(t, os.Chmod(at("repo/locked.go"), 0o444), os.Symlink(at("other/b.go"), at("repo/link.go")), os.Symlink(at("other"), at("repo/linked")), os.Symlink(at("repo"), at("shortcut")))
	for name, why := range map[string]string{"repo/locked.go": "read-only", "repo/link.go": "outside", "repo/linked/b.go": "outside", "repo/linked/new.go": "outside"} {
		err := WriteAll(map[string][]byte{at("repo/a.go"): []byte("new"), at(name): []byte("new")})
		if err == nil || !strings.Contains(err.Error(), why) || read(at(name)) == "new" || read(at("repo/a.go")) != "old" {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if left, _ := filepath.Glob(at("*/.whet-*")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	// A project may itself be reached through a link.
	must(t, WriteAll(map[string][]byte{at("shortcut/a.go"): []byte("new"), at("shortcut/default.pgo"): []byte("new")}))
	if read(at("repo/a.go")) != "new" || read(at("repo/default.pgo")) != "new" {
		t.Error("nothing was written")
	}
}

func TestWriteAllKeepsTheOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.go")
	write(t, path, "old")
	const user, group = 12345, 23456
	if err := os.Chown(path, user, group); err != nil {
		t.Skip("only root can give a file away")
	}
	must(t, WriteAll(map[string][]byte{path: []byte("new")}))
	var stat syscall.Stat_t
	if must(t, syscall.Stat(path, &stat)); stat.Uid != user || stat.Gid != group || read(path) != "new" {
		t.Errorf("it belongs to %d:%d", stat.Uid, stat.Gid)
	}
}
