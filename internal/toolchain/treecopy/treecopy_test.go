package treecopy_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"whet.example/whet/internal/toolchain/treecopy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func write(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

func link(t *testing.T, target, path string) {
	if err := os.Symlink(target, path); err != nil {
		t.Skip("this system makes no links:", err)
	}
}

func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		all[path] = string(content)
		return err
	}))
	return all
}

// overwrite checks that each path can be read in the copy, and then writes to it.
func overwrite(t *testing.T, dir string, want map[string]string) {
	for name, content := range want {
		if got, err := os.ReadFile(dir + "/" + name); string(got) != content {
			t.Errorf("%s holds %q (%v), not %q", name, got, err, content)
		}
	}
	for name := range want {
		must(t, os.WriteFile(dir+"/"+name, []byte("overwritten"), 0o600))
	}
}

func TestNoWriteReachesTheOriginal(t *testing.T) {
	home := tempDir(t)
	app := filepath.Join(home, "app")
	write(t, home, map[string]string{
		"app/a_test.go":  `package a; var _ = filepath.Join("..", "fixtures", "f")`,
		"app/testdata/t": "t", "fixtures/f": "f", "far/g": "g", "farther/h": "h", "unrelated/u": "u",
	})
	link(t, filepath.Join(app, "testdata"), filepath.Join(app, "absolute"))
	link(t, "../far", filepath.Join(app, "relative"))
	link(t, "../farther/h", filepath.Join(home, "far", "chained"))
	link(t, home, filepath.Join(app, "up"))
	link(t, filepath.Join(home, "far", "missing"), filepath.Join(app, "dangling"))
	link(t, "loop", filepath.Join(app, "loop"))
	before := contents(t, home)

	tree := treecopy.New(tempDir(t))
	must(t, tree.CopyModules(t.Context(), app))
	overwrite(t, tree.Place(app), map[string]string{
		"testdata/t": "t", "absolute/t": "t", "../fixtures/f": "f", "relative/g": "g", "relative/chained": "h", "up/app/testdata/t": "t", "dangling": "",
	})
	if after := contents(t, home); !maps.Equal(before, after) {
		t.Errorf("the original changed:\n%v\n%v", before, after)
	}
	if _, err := os.Stat(tree.Place(filepath.Join(home, "unrelated"))); err == nil {
		t.Error("a folder that nothing names was copied")
	}
	if original, ok := tree.Original(tree.Place(app)); !ok || original != app {
		t.Errorf("the original of the copy is %s", original)
	}
}

func TestSealReplacesLinksToTheOriginal(t *testing.T) {
	home := tempDir(t)
	app := filepath.Join(home, "app")
	write(t, home, map[string]string{"app/ignored/i": "i", "app/tracked": "today", "lib/go.mod": "lib"})
	before := contents(t, home)

	tree := treecopy.New(tempDir(t))
	write(t, tree.Place(app), map[string]string{"tracked": "at the commit"})
	tree.Offer(filepath.Join(app, "ignored"))
	link(t, filepath.Join(home, "lib"), tree.Place(filepath.Join(app, "lib")))
	link(t, filepath.Join(app, "tracked"), tree.Place(filepath.Join(app, "alias")))
	must(t, tree.Seal(t.Context(), app))
	overwrite(t, tree.Place(app), map[string]string{"ignored/i": "i", "lib/go.mod": "lib", "alias": "at the commit"})
	if after := contents(t, home); !maps.Equal(before, after) {
		t.Errorf("the original changed:\n%v\n%v", before, after)
	}
}

func TestALargeFolderThatNoSourceNamesIsLeftOut(t *testing.T) {
	app := tempDir(t)
	write(t, app, map[string]string{"a.go": "package a", "node_modules/big": ""})
	must(t, os.Truncate(filepath.Join(app, "node_modules", "big"), 257<<20))
	tree := treecopy.New(tempDir(t))
	must(t, tree.CopyModules(t.Context(), app))
	if !slices.Equal(tree.LeftOut, []string{filepath.Join(app, "node_modules")}) {
		t.Errorf("left out %v", tree.LeftOut)
	}
}
