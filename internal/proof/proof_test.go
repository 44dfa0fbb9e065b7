package proof_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/toolchain/gotool"
)

// rewrite is a change to code.go, given as pairs of old and new text.
func rewrite(t *testing.T, m *fixture.Module, pairs ...string) proof.Change {
	t.Helper()
	old, err := os.ReadFile(m.Path("code.go"))
	fixture.Must(t, err)
	changed := strings.NewReplacer(pairs...).Replace(string(old))
	if changed == string(old) {
		t.Fatal("the test changes nothing")
	}
	return proof.Change{Old: m.Program, Files: gotool.Files{m.Path("code.go"): []byte(changed)}}
}

// check makes every check of a rewrite, on so many inputs for each function, or with 0 on the usual number.
func check(t *testing.T, m *fixture.Module, inputs int, c proof.Change) *proof.Report {
	t.Helper()
	prover := proof.Prover{Suite: m.Suite, Progress: logged{t: t}, Inputs: inputs}
	report, err := prover.Check(t.Context(), c)
	fixture.Must(t, err)
	return report
}

// checkTests runs only the tests. Check would not get to them once a call has differed.
func checkTests(t *testing.T, m *fixture.Module, pairs ...string) *proof.Report {
	t.Helper()
	prover := proof.Prover{Suite: m.Suite, Progress: logged{t: t}}
	report, err := prover.Recheck(t.Context(), rewrite(t, m, pairs...))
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
	report := check(t, m, 0, rewrite(t, m, string(old), string(wrong)))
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
	} {
		var report *proof.Report
		if c.check == result.CheckTests {
			report = checkTests(t, m, c.old, c.new)
		} else {
			report = check(t, m, fewInputs, rewrite(t, m, c.old, c.new))
		}
		if expect(t, report.Checks, c.check, result.Failed, c.words); !report.Failed() {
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
	report := check(t, m, fewInputs, rewrite(t, m, "n + n", "2 * n"))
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
	once := checkTests(t, m, "right", "once")
	expect(t, once.Checks, result.CheckTests, result.Unknown, "TestMode in m failed once", "the first time")
	m.Suite.Timeout = 3 * time.Second
	slow := checkTests(t, m, "right", "slow")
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

func Rare(n int) int {
	if uint64(n)*0x9e3779b97f4a7c15 == 0x1234567 {
		return n + n
	}
	return 0
}
-- code_test.go --
package m

import "testing"

func TestNothing(*testing.T) { _, _, _ = Remove("missing", 1), Noisy(1), HalfRun(1) }
`)
	report := check(t, m, fewInputs, rewrite(t, m, "n + n + ", "2*n + ", "n + n", "2 * n"))
	expect(t, checksOf(t, report, "HalfRun"), result.CheckReach, result.Partial, "1 of 2")
	for _, name := range []string{"Remove", "Noisy", "HalfRun"} {
		expect(t, checksOf(t, report, name), result.CheckOldNew, result.Passed)
	}
	expect(t, checksOf(t, report, "Rare"), result.CheckReach, result.Skipped, "neither the tests nor the workload")
	expect(t, checksOf(t, report, "Rare"), result.CheckOldNew, result.Unknown, "no real or generated call reached")
	if d := report.Decision(); d.Verdict != result.Withheld {
		t.Errorf("got %+v", d)
	}
}
