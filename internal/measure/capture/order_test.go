package capture

import (
	"strings"
	"testing"

	"whet.example/whet/internal/measure/run"
)

func TestATightBudgetReachesEveryPackageAndBenchmarkFirst(t *testing.T) {
	var workloads []run.Workload
	for _, name := range strings.Fields("a.Get/1 a.Get/2 a.Get/3 a.Set/1 a.Set/2 b.Get/1 b.Get/2 c.Parse") {
		pkg, name, _ := strings.Cut(name, ".")
		workloads = append(workloads, run.Workload{Package: pkg, Name: name})
	}
	var got []string
	for _, w := range breadthFirst(workloads) {
		got = append(got, w.Package+"."+w.Name)
	}
	if want := "a.Get/1 b.Get/1 c.Parse a.Set/1 a.Get/2 b.Get/2 a.Set/2 a.Get/3"; strings.Join(got, " ") != want {
		t.Errorf("got %v", got)
	}
}
