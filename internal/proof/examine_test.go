package proof_test

import (
	"go/format"
	"os"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// version puts one version of testdata/patches.txt together, and returns the words wanted for each function.
func version(t *testing.T, name string) (code string, wants map[string]string) {
	t.Helper()
	text, err := os.ReadFile("testdata/patches.txt")
	fixture.Must(t, err)
	wants = map[string]string{}
	for _, part := range strings.Split(string(text), "\n== ")[1:] {
		heading, body, _ := strings.Cut(part, "\n")
		if !slices.Contains(strings.Fields(heading), name) || (strings.Contains(heading, ":") && name != "wrong") {
			continue
		}
		code += body + "\n\n"
		if function, words, ok := strings.Cut(strings.TrimPrefix(heading, "wrong "), ": "); ok {
			wants[function] = words
		}
	}
	formatted, err := format.Source([]byte(code))
	fixture.Must(t, err)
	return string(formatted), wants
}

func examine(t *testing.T, old, changed string) *proof.Report {
	t.Helper()
	m := fixture.New(t, "-- code.go --\n"+old)
	files := gotool.Files{m.Path("code.go"): []byte(changed)}
	graph, err := m.Suite.Tool.GraphOf(t.Context(), files, []string{"./..."})
	fixture.Must(t, err)
	prover := proof.Prover{Suite: m.Suite, Progress: progress.Silent{}}
	report, err := prover.Examine(t.Context(), m.Program, source.New(m.Suite.Tool, graph, files), []string{m.Path("code.go")})
	fixture.Must(t, err)
	for _, f := range report.Funcs {
		t.Log(f.Name, f.Checks[len(f.Checks)-1])
	}
	return report
}

func checksOf(t *testing.T, report *proof.Report, name string) []result.Check {
	t.Helper()
	i := slices.IndexFunc(report.Funcs, func(f *proof.FuncReport) bool { return f.Name == name })
	if i < 0 {
		t.Fatalf("%s was not seen to change", name)
	}
	return report.Funcs[i].Checks
}

func TestWrongPatchesAreCaughtWithATest(t *testing.T) {
	t.Parallel()
	old, _ := version(t, "old")
	wrong, wants := version(t, "wrong")
	report := examine(t, old, wrong)
	if len(wants) < 20 || len(report.Differences) < len(wants)-1 {
		t.Errorf("%d wrong functions, and %d differences", len(wants), len(report.Differences))
	}
	for name, words := range wants {
		expect(t, checksOf(t, report, name), result.CheckOldNew, result.Failed, words)
	}
	for _, d := range report.Differences {
		if !d.Confirmed || len(d.Input) > 400 {
			t.Errorf("the test of %s is long, or does not tell the versions apart:\n%s", d.Function, d.Test)
		}
	}
}

func TestRightPatchesPass(t *testing.T) {
	t.Parallel()
	old, _ := version(t, "old")
	right, _ := version(t, "right")
	report := examine(t, old, right)
	for _, f := range report.Funcs {
		if c := f.Checks[len(f.Checks)-1]; c.Status != result.Passed && c.Status != result.Partial {
			t.Errorf("%s: %+v", f.Name, c)
		}
	}
	expect(t, checksOf(t, report, "Pad"), result.CheckOldNew, result.Passed)
	expect(t, checksOf(t, report, "appendUpper"), result.CheckOldNew, result.Passed, "through decorate")
	expect(t, checksOf(t, report, "fill"), result.CheckOldNew, result.Partial, "through Zeros", "differs on its own")
	expect(t, checksOf(t, report, "TouchAny"), result.CheckOldNew, result.Partial, "same questions")
}

func TestAPanicMovedToStartUpIsCaught(t *testing.T) {
	t.Parallel()
	const head = "package m\n\nimport \"regexp\"\n\n"
	report := examine(t,
		head+"func Match(s string) bool { return s != \"\" && regexp.MustCompile(`(`).MatchString(s) }\n",
		head+"var re = regexp.MustCompile(`(`)\n\nfunc Match(s string) bool { return s != \"\" && re.MatchString(s) }\n")
	expect(t, checksOf(t, report, "Match"), result.CheckOldNew, result.Failed, "crashes")
	if len(report.Differences) != 1 || !report.Differences[0].Confirmed {
		t.Errorf("got %+v", report.Differences)
	}
}

func TestWhatAPatchDoesNotShowIsSaid(t *testing.T) {
	t.Parallel()
	const old = `package m

import "os"

const most = 3

var names = map[int]string{1: "one"}

func Cap(n int) int { return min(n, most) }

func Name(n int) string { return names[n] }

func Remove(name string) error { return os.Remove(name + ".tmp") }

func Same() int { return 1 }
`
	report := examine(t, old, strings.NewReplacer("= 3", "= 4", "one", "One", ".tmp", ".bak", "return 1", "return /* only a comment */ 1").Replace(old))
	expect(t, checksOf(t, report, "Cap"), result.CheckOldNew, result.Failed, "Cap(4)", "was 3, and is now 4")
	expect(t, checksOf(t, report, "Name"), result.CheckOldNew, result.Failed, "Name(1)")
	expect(t, checksOf(t, report, "Remove"), result.CheckOldNew, result.Skipped, "os.Remove")
	expect(t, checksOf(t, report, "Remove"), result.CheckReach, result.Skipped)
	if len(report.Funcs) != 3 {
		t.Errorf("%d functions changed", len(report.Funcs))
	}
}
