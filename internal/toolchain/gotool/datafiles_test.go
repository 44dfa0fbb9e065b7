package gotool

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/tools/txtar"
)

func TestAChangedDataFileTouchesThePackagesThatNameIt(t *testing.T) {
	files, err := txtar.FS(txtar.Parse([]byte(`
-- go.mod --
module app

go 1.24
-- byname/a.go --
package byname

const Path = "config/routes.json"
-- byfolder/a.go --
package byfolder
-- byfolder/a_test.go --
package byfolder

var path = []string{"..", "corpus"}
-- own/a.go --
package own

const Dir = "testdata"
`)))
	if err != nil {
		t.Fatal(err)
	}
	dir := realPath(t.TempDir())
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	tool, err := Open(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tool.Close()
	pkgs, err := tool.Match(t.Context(), []string{"./..."})
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string][]string{"config/routes.json": {"byname"}, "corpus/large/a.txt": {"byfolder"}, "testdata/a.txt": nil, "docs/a.md": nil} {
		reach, err := tool.Reach(t.Context(), pkgs, Change{Files: []string{filepath.Join(dir, file)}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, p := range pkgs {
			if reach.Touches(p, true) {
				got = append(got, p.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s touches %v, want %v", file, got, want)
		}
	}
}
