package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLocate(t *testing.T) {
	t.Setenv("GOWORK", "off")
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"go.mod":       {Data: []byte("module shop\n\nrequire example.com/lib v1.0.0\n")},
		"api/a.go":     {},
		"api/b.go":     {},
		"tools/go.mod": {Data: []byte("module tools\n")},
		"tools/x/x.go": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ given, dir, want string }{
		{"./api", ".", "./api"},
		{"api/a.go api/b.go", ".", "./api"},
		{"shop/api", ".", "shop/api"},
		{"./tools/x", "tools/x", "."},
		{"./tools/...", "tools", "./..."},
		{"./tools/x ./api", ".", "./tools/x ./api"},
		{"./tools/missing", ".", "./tools/missing"},
	} {
		dir, patterns := Locate(root, strings.Fields(c.given))
		if dir != filepath.Join(root, c.dir) || strings.Join(patterns, " ") != c.want {
			t.Errorf("%s: got %q in %s", c.given, patterns, dir)
		}
	}
	if got := KnownModules(filepath.Join(root, "api")); !slices.Equal(got, []string{"shop", "example.com/lib"}) {
		t.Errorf("the known modules are %q", got)
	}
}
