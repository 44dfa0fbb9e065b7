//go:build unix

package proc

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAbandonedFoldersAreRemoved(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	create := func(abandon bool) string {
		d, err := NewTempDir()
		must(err)
		t.Cleanup(d.Remove)
		must(os.MkdirAll(filepath.Join(d.Path, "read-only", "inner"), 0o700))
		must(os.Chmod(filepath.Join(d.Path, "read-only"), 0o500))
		if abandon {
			must(d.lock.Close()) // as the system does for a process that is killed
		}
		return d.Path
	}
	abandoned := create(true)
	kept := map[string]string{"one in use": create(false), "one that whet did not make": filepath.Join(parent, "whet-123"), "the target of a link": t.TempDir()}
	must(os.Mkdir(kept["one that whet did not make"], 0o700))
	must(os.WriteFile(filepath.Join(kept["the target of a link"], lockName), nil, 0o600))
	must(os.Symlink(kept["the target of a link"], filepath.Join(parent, "whet-link")))
	kept["the content of that target"] = filepath.Join(parent, "whet-link", lockName)
	if others := create(true); os.Chown(others, 12345, 12345) == nil {
		kept["another user's"] = others
	}

	removeLeftovers(parent)
	if _, err := os.Stat(abandoned); err == nil {
		t.Error("the abandoned folder is still there")
	}
	for what, path := range kept {
		if _, err := os.Stat(path); err != nil {
			t.Errorf("it removed %s", what)
		}
	}
}
