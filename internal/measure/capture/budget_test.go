//go:build slow

package capture

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// timeStill always has the same time left, so that what is planned does not depend on the machine's speed.
type timeStill struct {
	context.Context
	left *time.Duration
}

func (c timeStill) Deadline() (time.Time, bool) { return time.Now().Add(*c.left), true }

// spending is a reporter at which the time runs out once a benchmark has been profiled.
type spending struct {
	progress.Silent
	left *time.Duration
}

func (s spending) Step(format string, _ ...any) {
	if strings.HasSuffix(format, "goroutines") {
		*s.left = 0
	}
}

func TestABudgetGoesToProfilingAndGivesOneGap(t *testing.T) {
	const count = 2000
	dir := t.TempDir()
	source := "package many\n\nimport \"testing\"\n\nfunc work(b *testing.B) {\n\tfor b.Loop() {\n\t}\n}\n"
	for i := range count {
		source += fmt.Sprintf("func BenchmarkN%d(b *testing.B) { work(b) }\n", i)
	}
	for name, content := range map[string]string{"go.mod": "module many\n\ngo 1.24\n", "many_test.go": source} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	tool, err := gotool.Open(t.Context(), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tool.Close()
	left := 20 * time.Second
	ctx := timeStill{t.Context(), &left}
	all, _ := workload.ParsePattern(".")
	found, err := Find(ctx, tool, Request{Patterns: []string{"."}, Names: all, Timeout: time.Minute}, progress.Silent{})
	if err != nil {
		t.Fatal(err)
	}
	if n := len(found.Workloads); n < 2 || n > 40 {
		t.Errorf("%d benchmarks were tried, where about 20 can be profiled", n)
	}
	r := &run.Run{Path: t.TempDir(), Manifest: run.Manifest{Kind: run.Bench, Gaps: found.Gaps}}
	c := Capture{Suite: found.Suite, Run: r, Progress: spending{left: &left}, Window: 50 * time.Millisecond, Untried: found.Names(Untried)}
	if err := c.Profile(ctx, found.Workloads); err != nil {
		t.Fatal(err)
	}
	if want := OverBudget(NameAll("BenchmarkN1", count-1)); len(r.Workloads) != 1 || len(r.Gaps) != 1 || r.Gaps[0] != want {
		t.Errorf("%d benchmarks were profiled, with the gaps %+v", len(r.Workloads), r.Gaps)
	}
}
