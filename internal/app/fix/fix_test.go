package fix

import (
	"context"
	"os"
	"strings"
	"testing"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/rules/engine"
)

// The benchmark reports a time that follows the bytes that it allocates, so that no verdict depends on the machine.
const module = `
-- code.go --
package m

import (
	"regexp"
	"strings"
)

func spend(n int) string { return strings.Repeat("x", n) }

var sink uint8

func Right(n uint8) uint8 {
	_ = spend(4000)
	return n
}

func Wrong(n uint8) uint8 {
	_ = spend(4001)
	return n + 1
}

func Slower(n uint8) uint8 {
	_ = spend(4002)
	return n + 2
}

func Cold(n uint8) uint8 {
	return n + 3
}

func Match(s string) bool {
	return regexp.MustCompile("a+b").MatchString(s)
}
-- code_test.go --
package m

import (
	"runtime"
	"testing"
)

func TestNothing(*testing.T) {}

func BenchmarkThree(b *testing.B) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		sink += Right(1) + Wrong(1) + Slower(1)
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(100+float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N), "ns/op")
}
`

func planOf(file, function string, e edit.Edit) *rules.Plan {
	return &rules.Plan{Parts: []engine.Part{{File: file, Edits: []edit.Edit{e}}}, Funcs: []rules.FuncName{{File: file, Name: function}}}
}

func TestWrongAndSlowerRewritesAreRejected(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, module)
	o := &Optimizer{Suite: m.Suite, Program: m.Program, Run: &run.Run{}, Progress: progress.Silent{}}
	o.Run.Workloads = append(o.Run.Workloads, *m.Workloads()[0])
	o.start()
	code, err := os.ReadFile(m.Path("code.go"))
	fixture.Must(t, err)
	cases := []struct {
		function, old, new string
		verdict            result.Verdict
		reason             string
	}{
		{"Wrong", "_ = spend(4001)\n\treturn n + 1", "return max(n, n+1)", result.Rejected, "out1 was"},
		{"Slower", "spend(4002)", "spend(40000)", result.Rejected, "x slower"},
		{"Cold", "n + 3", "3 + n", result.Withheld, "no workload executes the changed lines"},
		{"Right", "spend(4000)", "spend(1)", result.Accepted, "x faster"},
	}
	for _, c := range cases {
		k := o.add(result.Finding{Function: "m." + c.function, File: m.Path("code.go")}, 1)
		at := strings.Index(string(code), c.old)
		k.decls, k.plan = []string{c.function}, planOf(k.File, c.function, edit.Edit{Start: at, End: at + len(c.old), New: c.new})
	}
	fixture.Must(t, o.try(t.Context(), o.candidates))
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	kept, err := o.finish(interrupted)
	fixture.Must(t, err)
	out, err := o.finish(t.Context())
	fixture.Must(t, err)
	if !kept.Unconfirmed || out.Unconfirmed {
		t.Errorf("unconfirmed: %t when interrupted, and %t when not", kept.Unconfirmed, out.Unconfirmed)
	}
	for i, c := range cases {
		if got := kept.Fixes[i].Verdict; got != c.verdict {
			t.Errorf("%s: an interrupt made it %s", c.function, got)
		}
		if got := out.Fixes[i]; got.Verdict != c.verdict || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: want %s (%s), got %s: %s", c.function, c.verdict, c.reason, got.Verdict, got.Reason)
		}
	}
	if got, want := string(out.Files[m.Path("code.go")]), strings.Replace(string(code), "spend(4000)", "spend(1)", 1); got != want {
		t.Errorf("the result holds more or less than the accepted fix:\n%s", got)
	}
}

func TestARankedFixIsTimedAgainOnceALargerCostIsGone(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, strings.NewReplacer("spend(4001)", "spend(400000)", " + Slower(1)", "").Replace(module))
	o := &Optimizer{Suite: m.Suite, Program: m.Program, Run: &run.Run{}, Progress: progress.Silent{}, Ranker: &Ranker{}}
	o.Run.Workloads = append(o.Run.Workloads, *m.Workloads()[0])
	o.start()
	code, err := os.ReadFile(m.Path("code.go"))
	fixture.Must(t, err)
	// The first is a hundredth of the work until the second is fixed.
	for _, c := range [][2]string{{"Right", "spend(4000)"}, {"Wrong", "spend(400000)"}} {
		k := o.add(result.Finding{Function: "m." + c[0], File: m.Path("code.go")}, 1)
		at := strings.Index(string(code), c[1])
		k.decls, k.plan = []string{c[0]}, planOf(k.File, c[0], edit.Edit{Start: at, End: at + len(c[1]), New: "spend(1)"})
	}
	fixture.Must(t, o.try(t.Context(), o.candidates))
	for _, c := range o.candidates {
		if c.Verdict != result.Accepted {
			t.Errorf("%s is %s: %s", c.Function, c.Verdict, c.Reason)
		}
	}
}
