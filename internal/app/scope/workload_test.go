package scope

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/internal/app/config"
)

func TestAJobGetsOnlyAWorkloadThatSuitsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), config.Name)
	if err := os.WriteFile(path, []byte("[workloads.api]\npackages = './api'\n[workloads.tool]\nprogram = './tool'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := config.Read(path, config.Keys{})
	if err != nil {
		t.Fatal(err)
	}
	bench, run := Wanted{Benchmarks: true}, Wanted{Programs: true}
	for _, c := range []struct {
		name, patterns  string
		wanted          Wanted
		chosen, refusal string
	}{
		{"", "", bench, "api", ""},
		{"", "", run, "tool", ""},
		{"tool", "", run, "tool", ""},
		{"", "./api", bench, "", ""},
		{"tool", "", bench, "", "is a program"},
		{"api", "", run, "", "has no program"},
		{"api", "./cart", bench, "", "names its own packages"},
		{"cart", "", bench, "", `has no workload "cart"`},
	} {
		w, err := Workload(t.Context(), file, c.name, strings.Fields(c.patterns), c.wanted)
		if w != file.Named(c.chosen) || (err != nil) != (c.refusal != "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v: got %+v, %v", c, w, err)
		}
	}
}
