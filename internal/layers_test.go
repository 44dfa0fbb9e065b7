package internal

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up, as docs/architecture.md does. A package covers
// those beneath its folder.
var layers = [][]string{
	{"unit", "stack", "edit", "proc", "fault", "redact", "progress", "traffic", "parallel", "unpack", "logtext"},
	{"run", "stats", "gotool", "prof", "dump", "source", "load", "agent", "gclog", "benchlog", "input", "optlog", "machine", "exectrace", "git", "treecopy", "config"},
	{"workload", "replies", "analysis", "evidence", "result", "view", "schedule"},
	{"capture", "attach", "rules", "experiment", "proof"},
	{"diagnose", "optimize", "report", "analyze", "listing", "compare", "verify", "tune", "mirror", "fleet", "gate"},
	{"cli", "fixture"},
}

const prefix = "whet.example/whet/internal/"

func layerOf(importPath string) int {
	parts := strings.Split(strings.TrimPrefix(importPath, prefix), "/")
	name := parts[0]
	if len(parts) > 1 && name != "proof" && name != "rules" && name != "analysis" {
		name = parts[1]
	}
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
}

func TestNoImportPointsUp(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		if strings.HasPrefix(paths[0], prefix) && layerOf(paths[0]) < 0 {
			t.Errorf("%s has no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, prefix) && (layerOf(imported) > layerOf(paths[0]) || imported == prefix+"measure/fixture") {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}
