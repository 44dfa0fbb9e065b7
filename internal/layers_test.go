package internal

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// areas lists the folders under internal from the bottom up, as docs/architecture.md does.
var areas = []string{"base", "formats", "toolchain", "traffic", "measure", "analysis", "diagnose", "rules", "proof", "app"}

const prefix = "whet.example/whet/internal/"

// An edge is one import. Paths under internal have lost their prefix.
type edge struct{ from, to string }

// listEdges finds the imports of everything that is built into whet, on each system that it is released for.
// So it leaves out test files, and the packages that only they import.
var listEdges = sync.OnceValues(func() ([]edge, error) {
	// The go command keeps a test's result until a folder that the test itself has read changes.
	if err := filepath.WalkDir(".", func(_ string, _ os.DirEntry, err error) error { return err }); err != nil {
		return nil, err
	}
	var edges []edge
	for _, system := range []string{"linux", "darwin", "windows"} {
		cmd := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../cmd/whet")
		cmd.Env = append(os.Environ(), "GOOS="+system)
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(out)) {
			paths := strings.Fields(line)
			from, isInternal := strings.CutPrefix(paths[0], prefix)
			for _, to := range paths[1:] {
				e := edge{from, strings.TrimPrefix(to, prefix)}
				if isInternal && !slices.Contains(edges, e) {
					edges = append(edges, e)
				}
			}
		}
	}
	return edges, nil
})

// importsUnder returns the imports of the packages in a folder, and beneath it. There must be some.
func importsUnder(t *testing.T, folder string) []edge {
	t.Helper()
	all, err := listEdges()
	if err != nil {
		t.Fatal(err)
	}
	edges := slices.DeleteFunc(slices.Clone(all), func(e edge) bool { return !isUnder(e.from, folder) })
	if len(edges) == 0 {
		t.Fatalf("whet has no package under %s", folder)
	}
	return edges
}

func isUnder(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

// level is the place of a package's area, or -1 for a package from outside.
func level(path string) int {
	return slices.IndexFunc(areas, func(area string) bool { return isUnder(path, area) })
}

func TestEveryFolderIsAnArea(t *testing.T) {
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "testdata" && !slices.Contains(areas, entry.Name()) {
			t.Errorf("internal/%s is none of the areas %v", entry.Name(), areas)
		}
	}
}

func TestNoImportPointsUp(t *testing.T) {
	for i, area := range areas {
		for _, e := range importsUnder(t, area) {
			if level(e.to) > i {
				t.Errorf("%s imports %s, which is above it", e.from, e.to)
			}
		}
	}
}

func TestResultIsPlainData(t *testing.T) {
	for _, e := range importsUnder(t, "formats/result") {
		if level(e.to) >= 0 && !isUnder(e.to, "base") {
			t.Errorf("%s imports %s, and may import only base", e.from, e.to)
		}
	}
}

func TestThePageIsWrittenWithoutTheToolchain(t *testing.T) {
	reached := []string{"app/report/html"}
	for i := 0; i < len(reached); i++ {
		for _, e := range importsUnder(t, reached[i]) {
			switch {
			case e.from != reached[i] || level(e.to) < 0 || slices.Contains(reached, e.to):
			case isUnder(e.to, "toolchain"):
				t.Errorf("the page's writer depends on %s, which imports %s", e.from, e.to)
			default:
				reached = append(reached, e.to)
			}
		}
	}
}

func TestOnlyTheCommandLineKnowsOfFlags(t *testing.T) {
	for _, e := range importsUnder(t, "app") {
		isFlagLibrary := isUnder(e.to, "github.com/spf13/cobra") || isUnder(e.to, "github.com/spf13/pflag")
		if isFlagLibrary && !isUnder(e.from, "app/cli") {
			t.Errorf("%s imports %s", e.from, e.to)
		}
	}
}

func TestNoTestSupportIsBuiltIn(t *testing.T) {
	for _, area := range areas {
		for _, e := range importsUnder(t, area) {
			if e.to == "measure/fixture" {
				t.Errorf("%s imports %s, which is for tests", e.from, e.to)
			}
		}
	}
}
