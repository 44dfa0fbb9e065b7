package gotool

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func openModule(t *testing.T, files map[string]string, flags ...string) (*Tool, *Package) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tool, err := Open(t.Context(), dir, flags)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tool.Close)
	pkgs, err := tool.Match(t.Context(), []string{"example.com/app"})
	if err != nil {
		t.Fatal(err)
	}
	return tool, pkgs[0]
}

const appModule = "module example.com/app\n\ngo 1.23\n"

func TestLibraryIsCompiledOnceForAllModules(t *testing.T) {
	const source = "package app\n\nimport _ \"added/extra\"\n"
	// The constant makes the package new to the build cache.
	v := Variant{Library: Files{"added/extra/extra.go": fmt.Appendf(nil, "package extra\n\nconst Run = %q\n", t.TempDir())}}
	for i, files := range []map[string]string{
		{"go.mod": appModule, "app.go": source},
		{"go.work": "go 1.23\n\nuse ./app\n", "app/go.mod": appModule, "app/app.go": source},
		{
			"go.mod": appModule + "\nrequire example.com/dep v1.0.0\n", "app.go": source + "import _ \"example.com/dep\"\n",
			"vendor/modules.txt":            "# example.com/dep v1.0.0\n## explicit; go 1.23\nexample.com/dep\n",
			"vendor/example.com/dep/dep.go": "package dep\n\nimport _ \"added/extra\"\n",
		},
	} {
		tool, p := openModule(t, files)
		compiled, err := tool.invoke(t.Context(), p, v, "build", "-v")
		if err != nil {
			t.Fatalf("module %d: %v\n%s", i, err, compiled)
		}
		if strings.Contains(compiled, "added/extra") != (i == 0) {
			t.Errorf("module %d compiled\n%s", i, compiled)
		}
	}
}

func TestCompilerFlagsKeepTheUsers(t *testing.T) {
	for _, c := range []struct{ given, want string }{
		{"-gcflags=-l", "-l -B"},
		{"-gcflags=all=-N -l", "-N -l -B"},
		{"-gcflags=./...=-l", "-l -B"},
		{"-gcflags=fmt=-l", "-B"},
	} {
		tool, p := openModule(t, map[string]string{"go.mod": appModule, "app.go": "package app\n"}, c.given)
		got, err := tool.compilerFlags(t.Context(), p, map[string]string{p.Path(): "-B"})
		if want := []string{"-gcflags=example.com/app=" + c.want}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", c.given, got, err, want)
		}
	}
}
