package guard

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/patch"
)

// guarded returns the package in a folder of testdata, and a variant in which it is covered.
func guarded(t *testing.T, name string, flags ...string) (*gotool.Tool, *gotool.Package, gotool.Variant) {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	tool, err := gotool.Open(t.Context(), dir, flags)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tool.Close)
	pkgs, err := tool.Match(t.Context(), []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	v, err := Variant(t.Context(), tool, gotool.Variant{}, []string{pkgs[0].Path()})
	if err != nil {
		t.Fatal(err)
	}
	return tool, pkgs[0], v
}

func mustBuild(t *testing.T, err error) {
	t.Helper()
	if failed, ok := errors.AsType[*gotool.BuildError](err); ok {
		t.Fatal(failed.Output)
	} else if err != nil {
		t.Fatal(err)
	}
}

func TestProgramReportsComparisons(t *testing.T) {
	tool, p, v := guarded(t, "course", "-gcflags=./...=-l")
	if !canCover(tool.Env) {
		t.Skip("Go has no edge counters here")
	}
	binary, err := tool.BuildProgram(t.Context(), p, v)
	mustBuild(t, err)
	output, err := exec.Command(binary).CombinedOutput()
	if want := "false 4096 sesame true\nexiting\n"; err != nil || string(output) != want {
		t.Errorf("got %q, %v; want %q", output, err, want)
	}
}

func TestTestsAreNamed(t *testing.T) {
	tool, p, v := guarded(t, "course")
	binary, err := tool.BuildTest(t.Context(), p, v)
	mustBuild(t, err)
	output, err := exec.Command(binary, "-test.bench=.", "-test.benchtime=1x").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	rest := string(output)
	for _, want := range []string{
		"starting", `"TestOuter"`, `"TestOuter/inner"`, `"TestOuter"`, `"TestOuter/inner"`, `""`,
		`"Example"`, `"BenchmarkOne"`, "PASS", "exiting", "exiting",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want+"\n"); !found {
			t.Fatalf("%s is missing or out of order in\n%s", want, output)
		}
	}
}

func TestMissingFunctionIsAnError(t *testing.T) {
	tool, _, _ := guarded(t, "course")
	err := apply(patch.Package{Path: "os", Inserts: []patch.Insert{{Func: "File.Absent"}}}, tool.Env, gotool.Files{})
	if err == nil || !strings.Contains(err.Error(), "package os has no function File.Absent") {
		t.Errorf("got %v", err)
	}
}
