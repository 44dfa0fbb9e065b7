package proof_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
)

// prove checks a change to code.go, given as pairs of old and new text.
func prove(t *testing.T, m *fixture.Module, sharesState bool, pairs ...string) *proof.Report {
	t.Helper()
	old, err := os.ReadFile(m.Path("code.go"))
	fixture.Must(t, err)
	changed := strings.NewReplacer(pairs...).Replace(string(old))
	if changed == string(old) {
		t.Fatal("the test changes nothing")
	}
	prover := proof.Prover{Suite: m.Suite, Progress: progress.Silent{}}
	report, err := prover.Check(t.Context(), proof.Change{Old: m.Program, Files: gotool.Files{m.Path("code.go"): []byte(changed)}, SharesState: sharesState})
	fixture.Must(t, err)
	return report
}

func expect(t *testing.T, checks []result.Check, name string, status result.Status, words ...string) {
	t.Helper()
	i := slices.IndexFunc(checks, func(c result.Check) bool { return c.Name == name })
	if i < 0 || checks[i].Status != status || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(checks[i].Detail, w) }) {
		t.Errorf("want %s %s with %q, got %+v", name, status, words, checks)
	}
}

func TestWrongRewritesAreCaughtWithoutTests(t *testing.T) {
	t.Parallel()
	archive, err := os.ReadFile("testdata/wrong.txtar")
	fixture.Must(t, err)
	_, files, _ := strings.Cut(string(archive), "\n\n")
	m := fixture.New(t, files)
	old, err := os.ReadFile(m.Path("code.go"))
	fixture.Must(t, err)
	wrong, err := os.ReadFile(m.Path("new.txt"))
	fixture.Must(t, err)
	report := prove(t, m, false, string(old), string(wrong))
	expect(t, report.Checks, result.CheckTests, result.Passed)
	wants := regexp.MustCompile(`(?m)^// (.*)\nfunc (?:\(.*?\) )?(\w+)`).FindAllStringSubmatch(string(wrong), -1)
	if len(wants) != len(report.Funcs) || len(wants) < 20 {
		t.Fatalf("%d wrong functions, and %d were compared", len(wants), len(report.Funcs))
	}
	for _, want := range wants {
		t.Run(want[2], func(t *testing.T) {
			i := slices.IndexFunc(report.Funcs, func(f *proof.FuncReport) bool { return strings.TrimPrefix(f.Name, "(*table).") == want[2] })
			expect(t, report.Funcs[i].Checks, result.CheckOldNew, result.Failed, want[1])
		})
	}
}

const small = `
-- code.go --
package m

import "fmt"

func Twice(n int) int {
	return n + n
}

func Name(n int) string {
	return fmt.Sprintf("n%d", n)
}

func Unused(n int) int {
	return n - 1
}
-- code_test.go --
package m

import "testing"

func TestTwice(t *testing.T) {
	t.Run("zero", func(t *testing.T) {
		if Twice(0) != 0 {
			t.Fatal("not zero")
		}
	})
}
-- user/user.go --
package user

import "m"

func Six() int { return m.Twice(3) }
-- user/user_test.go --
package user

import "testing"

func TestSix(t *testing.T) {
	if Six() != 6 {
		t.Fatal("not six")
	}
}
`

func TestEachCheckCanFail(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, small)
	for _, c := range []struct{ check, old, new, words string }{
		{result.CheckBuild, "n + n", `n + "n"`, "code.go:6"},
		{result.CheckGofmt, "n + n", "n  *  2", "code.go"},
		{result.CheckVet, "n%d", "n%s", "wrong type"},
		{result.CheckTests, "n + n", "n + 1", "TestTwice/zero in m passed before and now fails"},
		{result.CheckTests, "n + n", "n * n", "TestSix in m/user"},
		{result.CheckTests, "n + n", "n * 2 / n", "divide by zero"},
		{result.CheckReach, "n - 1", "-1 + n", "neither the tests nor the workload"},
	} {
		report := prove(t, m, false, c.old, c.new)
		checks := report.Checks
		for _, f := range report.Funcs {
			checks = append(checks, f.Checks...)
		}
		if expect(t, checks, c.check, result.Failed, c.words); !report.Failed() {
			t.Errorf("%s: the report does not fail", c.new)
		}
	}
}

func TestBrokenAndFlakyTestsAreLeftOut(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, small+`
-- bad_test.go --
package m

import (
	"os"
	"testing"
)

func TestCrashes(*testing.T) { panic("always") }

func TestFails(t *testing.T) { t.Fatal("always") }

// It passes in the first run that gets this far, which is the old code's, and never again.
func TestFlaky(t *testing.T) {
	if os.Mkdir("once", 0o700) != nil {
		t.Fatal("not the first time")
	}
}
`)
	report := prove(t, m, false, "n + n", "2 * n")
	expect(t, report.Checks, result.CheckTests, result.Passed, "TestFails (failed before)", "TestFlaky (flaky)", "TestCrashes (crashed or hung before)")
	expect(t, report.Funcs[0].Checks, result.CheckOldNew, result.Passed)
}

func TestAFailureOfOnlyTheNewSideIsNeverCalledFlaky(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- code.go --
package m

func Mode() string { return "right" }
-- code_test.go --
package m

import (
	"os"
	"testing"
	"time"
)

func TestMode(t *testing.T) {
	switch Mode() {
	case "once":
		if os.Mkdir("failed", 0o700) == nil {
			t.Fatal("the first time")
		}
	case "slow":
		time.Sleep(time.Hour)
	}
}
`)
	once := prove(t, m, false, "right", "once")
	expect(t, once.Checks, result.CheckTests, result.Unknown, "TestMode in m failed once", "the first time")
	m.Suite.Timeout = 3 * time.Second
	slow := prove(t, m, false, "right", "slow")
	expect(t, slow.Checks, result.CheckTests, result.Unknown, "did not end within")
	for _, report := range []*proof.Report{once, slow} {
		if d := report.Decision(); d.Verdict != result.Withheld || d.Behaviour != result.BehaviourUnknown {
			t.Errorf("got %+v", d)
		}
	}
	if _, err := os.Stat(m.Path("failed")); err == nil {
		t.Error("the test wrote into the module")
	}
}

func TestWhatCannotBeComparedIsNeverPassed(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, `
-- code.go --
package m

import (
	"math/rand"
	"os"
)

func Remove(path string, n int) error {
	_ = n + n
	return os.RemoveAll(path)
}

func Noisy(n int) int {
	return n + n + rand.Int()
}

func HalfRun(n int) int {
	if n == 7 {
		return n + n
	}
	return n + n + 1
}
-- code_test.go --
package m

import "testing"

func TestNothing(*testing.T) { _, _, _ = Remove("missing", 1), Noisy(1), HalfRun(1) }
`)
	funcs := prove(t, m, false, "n + n + ", "2*n + ", "n + n", "2 * n").Funcs
	expect(t, funcs[0].Checks, result.CheckReach, result.Partial, "1 of 2")
	expect(t, funcs[0].Checks, result.CheckOldNew, result.Passed)
	expect(t, funcs[1].Checks, result.CheckOldNew, result.Skipped, "vary from run to run")
	expect(t, funcs[2].Checks, result.CheckOldNew, result.Skipped, "os.RemoveAll")
}
