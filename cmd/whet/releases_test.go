//go:build slow && unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The go command downloads these, and builds the standard library once for each.
const (
	oldestGo  = "go1.23.12"
	currentGo = "go1.27.5" // which builds whet's releases
	nextGo    = "go1.28rc1"
)

// TestOtherReleases runs the scripts of testdata/releases with a whet that one Go built, under another.
func TestOtherReleases(t *testing.T) {
	released := filepath.Join(t.TempDir(), "whet")
	build := exec.Command("go", "build", "-o", released, ".")
	build.Env = append(os.Environ(), "GOROOT=", "GOTOOLCHAIN="+currentGo)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, c := range []struct {
		name, toolchain string
		whet            string // or "" for the test binary, which go.mod's release builds
		scripts         []string
	}{
		{"oldest", oldestGo, released, []string{"commands", "routes"}},
		{"current", currentGo, released, []string{"generic_methods", "json_v2", "dumps", "leaks", "routes"}},
		{"next", nextGo, released, []string{"commands", "leaks", "routes"}},
		{"older_whet", currentGo, "", []string{"commands", "older_whet"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			params := scriptParams(t, "GOROOT=", "GOTOOLCHAIN="+c.toolchain)
			params.Dir = ""
			for _, name := range c.scripts {
				params.Files = append(params.Files, filepath.Join("testdata", "releases", name+".txtar"))
			}
			setup := params.Setup
			params.Setup = func(env *testscript.Env) error {
				if c.whet != "" {
					env.Setenv("PATH", filepath.Dir(c.whet)+string(filepath.ListSeparator)+env.Getenv("PATH"))
				}
				env.Setenv("RELEASE", c.toolchain)
				return setup(env)
			}
			testscript.Run(t, params)
		})
	}
}
