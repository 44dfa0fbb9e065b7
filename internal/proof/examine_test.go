package proof_test

import (
	"os"
	"path/filepath"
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

// examine judges a patch to code.go. The old text may go on with more files, as in a txtar archive.
func examine(t *testing.T, prover proof.Prover, old, changed string) *proof.Report {
	t.Helper()
	m := fixture.New(t, "-- code.go --\n"+old)
	files := gotool.Files{m.Path("code.go"): []byte(changed)}
	graph, err := m.Suite.Tool.GraphOf(t.Context(), files, []string{"./..."})
	fixture.Must(t, err)
	prover.Suite, prover.Progress = m.Suite, logged{t: t}
	report, err := prover.Examine(t.Context(), m.Program, source.New(m.Suite.Tool, graph, files), []string{m.Path("code.go")})
	fixture.Must(t, err)
	for _, f := range report.Funcs {
		t.Log(f.Name, f.Checks[len(f.Checks)-1])
	}
	return report
}

// logged puts the notes of a proof in the test's log, where WHET_TRACE_PROOF=1 shows what the search does.
type logged struct {
	progress.Silent
	t *testing.T
}

func (l logged) Note(format string, args ...any) { l.t.Logf(format, args...) }

// fewInputs is enough for a test that needs no rare input.
const fewInputs = 200

func checksOf(t *testing.T, report *proof.Report, name string) []result.Check {
	t.Helper()
	i := slices.IndexFunc(report.Funcs, func(f *proof.FuncReport) bool { return f.Name == name })
	if i < 0 {
		t.Fatalf("%s was not seen to change", name)
	}
	return report.Funcs[i].Checks
}

func TestAPanicMovedToStartUpIsCaught(t *testing.T) {
	t.Parallel()
	const head = "package m\n\nimport \"regexp\"\n\n"
	report := examine(t, proof.Prover{},
		head+"func Match(s string) bool { return s != \"\" && regexp.MustCompile(`(`).MatchString(s) }\n",
		head+"var re = regexp.MustCompile(`(`)\n\nfunc Match(s string) bool { return s != \"\" && re.MatchString(s) }\n")
	expect(t, report.Checks, result.CheckOldNew, result.Failed, "crashes as its packages are initialized", "missing closing )")
	expect(t, checksOf(t, report, "Match"), result.CheckOldNew, result.Skipped, "the new code does not start")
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
	report := examine(t, proof.Prover{}, old, strings.NewReplacer("= 3", "= 4", "one", "One", ".tmp", ".bak", "return 1", "return /* only a comment */ 1").Replace(old))
	expect(t, checksOf(t, report, "Cap"), result.CheckOldNew, result.Failed, "Cap(4)", "was 3, and is now 4")
	expect(t, checksOf(t, report, "Name"), result.CheckOldNew, result.Failed, "Name(1)")
	expect(t, checksOf(t, report, "Remove"), result.CheckOldNew, result.Failed, "Remove(")
	expect(t, checksOf(t, report, "Remove"), result.CheckReach, result.Skipped)
	if len(report.Funcs) != 3 {
		t.Errorf("%d functions changed", len(report.Funcs))
	}
}

// sides returns the old and the new version of a text with ⟨old⟩⟨new⟩ in it.
func sides(text string) (old, changed string) {
	for {
		same, rest, found := strings.Cut(text, "⟨")
		if !found {
			return old + same, changed + same
		}
		was, rest, _ := strings.Cut(rest, "⟩⟨")
		is, rest, _ := strings.Cut(rest, "⟩")
		old, changed, text = old+same+was, changed+same+is, rest
	}
}

func TestGeneratedCallsWriteNoLogFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	old, changed := sides(`package m

import (
	"log"
	"os"
)

func init() {
	f, _ := os.OpenFile(` + "`" + path + "`" + `, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	log.SetOutput(f)
}

func Logs(s string) int { log.Println(s); return len(s) ⟨+ 0⟩⟨* 1⟩ }
`)
	expect(t, checksOf(t, examine(t, proof.Prover{Inputs: fewInputs}, old, changed), "Logs"), result.CheckOldNew, result.Passed)
	content, err := os.ReadFile(path)
	fixture.Must(t, err)
	if len(content) > 0 {
		t.Errorf("%d bytes were logged", len(content))
	}
}
