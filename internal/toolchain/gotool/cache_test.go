package gotool_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/gotool"
)

func TestAReusedBinaryIsNeverStale(t *testing.T) {
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	fixture.Must(t, err)
	home := t.TempDir()
	t.Setenv("GOCACHE", string(cache[:len(cache)-1]))
	t.Setenv("XDG_CACHE_HOME", home)
	program := func(word string) []byte { return []byte("package main\n\nfunc main() { print(\"" + word + "\") }\n") }
	m := fixture.New(t, "-- main.go --\n"+string(program("first")))
	run := func(files gotool.Files) string {
		tool, err := gotool.Open(t.Context(), m.Dir, nil)
		fixture.Must(t, err)
		defer tool.Close()
		binary, err := tool.BuildProgram(t.Context(), m.Suite.Graph.Package("m"), gotool.Variant{Files: files, Reuse: true})
		fixture.Must(t, err)
		out, err := exec.Command(binary).CombinedOutput()
		fixture.Must(t, err)
		return string(out)
	}
	got := run(nil) + " " + run(nil) + " " + run(gotool.Files{m.Path("main.go"): program("overlaid")})
	fixture.Must(t, os.WriteFile(m.Path("main.go"), program("edited"), 0o600))
	if got += " " + run(nil); got != "first first overlaid edited" {
		t.Errorf("the binaries print %q", got)
	}
	if dir, _ := os.UserCacheDir(); dir == home {
		if kept, _ := filepath.Glob(filepath.Join(home, "whet", "builds", "*")); len(kept) != 1 {
			t.Errorf("the cache holds %q", kept)
		}
	}
}
