package fix

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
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

// bench is an optimizer whose candidates a test writes by hand.
type bench struct {
	*Optimizer
	*fixture.Module
	code string
}

func newBench(t *testing.T, archive string) bench {
	m := fixture.New(t, archive)
	o := &Optimizer{Suite: m.Suite, Program: m.Program, Run: &run.Run{Path: t.TempDir()}, Progress: progress.Silent{}}
	o.Run.Workloads = append(o.Run.Workloads, *m.Workloads()[0])
	o.start()
	code, err := os.ReadFile(m.Path("code.go"))
	fixture.Must(t, err)
	o.Run.Sources = map[string]string{m.Path("code.go"): run.Sum(code)}
	return bench{o, m, string(code)}
}

// propose adds a candidate that replaces some text of a function, with a variant for each further replacement.
func (b bench) propose(function, old string, replacements ...string) *candidate {
	file, at := b.Path("code.go"), strings.Index(b.code, old)
	c := b.add(result.Finding{ID: function + old, Function: "m." + function, File: file, Module: "m", Share: 0.1}, &rules.Rule{}, 1)
	for _, text := range replacements {
		c.options = append(c.options, &rules.Plan{
			Parts: []engine.Part{{File: file, Edits: []edit.Edit{{Start: at, End: at + len(old), New: text}}}},
			Funcs: []rules.FuncName{{File: file, Name: function}}, Summary: "write " + text,
		})
	}
	c.use(c.options[0])
	return c
}

func TestWrongAndSlowerRewritesAreRejected(t *testing.T) {
	t.Parallel()
	b := newBench(t, module)
	cases := []struct {
		function, old, new string
		verdict            result.Verdict
		reason             string
	}{
		{"Wrong", "_ = spend(4001)\n\treturn n + 1", "return max(n, n+1)", result.Rejected, "out1 was"},
		{"Slower", "spend(4002)", "spend(40000)", result.Rejected, "x slower"},
		{"Cold", "n + 3", "3 + n", result.Rejected, "no measurable gain"},
		{"Right", "spend(4000)", "spend(1)", result.Accepted, "x faster"},
	}
	for _, c := range cases {
		b.propose(c.function, c.old, c.new)
	}
	fixture.Must(t, b.try(t.Context(), b.candidates))
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	kept, err := b.finish(interrupted)
	fixture.Must(t, err)
	out, err := b.finish(t.Context())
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
	if got, want := string(out.Files[b.Path("code.go")]), strings.Replace(b.code, "spend(4000)", "spend(1)", 1); got != want {
		t.Errorf("the result holds more or less than the accepted fix:\n%s", got)
	}
}

func TestTheBestVariantAndItsNewFilesAreDeliveredAsCommits(t *testing.T) {
	t.Parallel()
	b := newBench(t, strings.NewReplacer("spend(4001)", "spend(400000)", " + Slower(1)", "").Replace(module))
	// The first is a hundredth of the work until the second is fixed.
	small := b.propose("Right", "spend(4000)", "spend(1)")
	large := b.propose("Wrong", "spend(400000)", "spend(2000)", "spend(little())")
	large.options[1].Parts = append(large.options[1].Parts,
		engine.Part{File: b.Path("little.go"), Header: "package m\n", Helpers: []engine.Helper{{Name: "little", Code: "func little() int { return 1 }"}}},
		engine.Part{File: b.Path("little_test.go"), Header: "package m\n", Imports: []string{"testing"}, Helpers: []engine.Helper{
			{Name: "TestLittle", Code: "func TestLittle(t *testing.T) { if little() != 1 { t.Fail() } }"},
		}})
	fixture.Must(t, b.try(t.Context(), b.candidates))
	out, err := b.finish(t.Context())
	fixture.Must(t, err)
	ranItsTest := slices.ContainsFunc(large.Checks, func(c result.Check) bool { return c.Name == result.CheckOwnTests && c.Status == result.Passed })
	if small.Verdict != result.Accepted || large.Verdict != result.Accepted || len(large.OtherFiles) != 2 || !ranItsTest {
		t.Fatalf("got %+v", out.Fixes)
	}
	record, err := Deliver(b.Run, b.Module.Program, Selection{}, out)
	fixture.Must(t, err)
	hasPatch := func(how string) {
		for path, want := range out.Files {
			if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
				t.Errorf("after %s, %s is:\n%s", how, path, got)
			}
		}
	}
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false", "-c", "core.autocrlf=false"}, args...)...)
		cmd.Dir = b.Dir
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v: %s", args, err, output)
		}
		return string(output)
	}
	git("init", "-q")
	git("add", ".")
	git("commit", "-qm", "start")
	git("apply", "--index", record.Patches[0].Path)
	hasPatch("git apply")
	git("reset", "-q", "--hard")
	git("am", "-q", "--keep-cr", record.Patches[0].SeriesPath)
	hasPatch("git am")
	if got, want := git("log", "--format=%s"), "Wrong: write spend(little())\nRight: write spend(1)\nstart\n"; got != want {
		t.Errorf("the commits are:\n%s", got)
	}
	git("reset", "-q", "--hard", "HEAD~2")
	fixture.Must(t, record.Write(b.Run))
	hasPatch("--write")
}
