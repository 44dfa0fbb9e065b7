//go:build slow

package proof_test

import (
	"fmt"
	"go/format"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof"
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

// examineVersion judges the patch from the old version to another.
func examineVersion(t *testing.T, name string, inputs int) (report *proof.Report, wants map[string]string) {
	t.Helper()
	old, _ := version(t, "old")
	test, _ := version(t, "test")
	changed, wants := version(t, name)
	// Neither vouching nor a precondition may hide a difference that is found.
	prover := proof.Prover{Inputs: inputs, Vouched: []string{"Mean"}, Assume: map[string]string{"Has": "slices.IsSorted(sorted)"}}
	return examine(t, prover, old+"-- code_test.go --\n"+test, changed), wants
}

// The search is partly by chance, and a busy machine shortens some of its steps. So of these many
// functions one may be missed once, and the test fails if the same one is missed twice.
func TestWrongPatchesAreCaughtWithATest(t *testing.T) {
	t.Parallel()
	const mostByChance = 2
	missed := missedWrongPatches(t)
	if len(missed) > 0 && len(missed) <= mostByChance {
		t.Logf("trying again after %v", missed)
		again := missedWrongPatches(t)
		maps.DeleteFunc(missed, func(name, _ string) bool { return again[name] == "" })
	}
	for name, what := range missed {
		t.Errorf("%s: %s", name, what)
	}
}

// missedWrongPatches examines the wrong version once, and says for each function what is not as it should be.
func missedWrongPatches(t *testing.T) map[string]string {
	// The usual effort is for a patch with far fewer functions, and ends early once one differs.
	report, wants := examineVersion(t, "wrong", 2000)
	if len(wants) < 20 {
		t.Fatalf("only %d functions are wrong", len(wants))
	}
	missed, differing := map[string]string{}, 0
	for name, words := range wants {
		checks := checksOf(t, report, name)
		words, isUnchecked := strings.CutPrefix(words, "unchecked ")
		isListed := func(u result.Unchecked) bool { return u.Function == "m."+name && strings.Contains(u.Why, words) }
		isShown := func(c result.Check) bool {
			return c.Name == result.CheckOldNew && c.Status == result.Failed && strings.Contains(c.Detail, words)
		}
		switch {
		case isUnchecked && slices.ContainsFunc(report.Unchecked, isListed):
		case !isUnchecked && slices.ContainsFunc(checks, isShown):
			differing++
		default:
			missed[name] = fmt.Sprintf("want %q, got %+v", wants[name], checks)
		}
	}
	if len(report.Differences) < differing-1 {
		t.Errorf("%d functions differ, and %d differences are listed", differing, len(report.Differences))
	}
	for _, d := range report.Differences {
		// A test must not touch files with made-up arguments, and cannot spell a real call's values.
		// Nor can a list that has to be long be shrunk, and one whose order is by chance shrinks only by chance.
		name := strings.TrimPrefix(d.Function, "m.")
		if !d.Confirmed && !slices.Contains([]string{"Save", "Append", "(*Users).Name", "(*Parser).Token", "Secret", "Limited", "Retried"}, name) {
			missed[name] = "its test does not tell the versions apart:\n" + d.Test
		}
		if len(d.Input) > 400 && name != "Distinct" && name != "Unique" {
			missed[name] = "its input is long: " + d.Input
		}
	}
	return missed
}

func TestRightPatchesPass(t *testing.T) {
	t.Parallel()
	report, _ := examineVersion(t, "right", fewInputs)
	for _, f := range report.Funcs {
		if c := f.Checks[len(f.Checks)-1]; c.Status != result.Passed && c.Status != result.Partial {
			t.Errorf("%s: %+v", f.Name, c)
		}
	}
	if len(report.Unchecked) > 0 {
		t.Errorf("unchecked: %+v", report.Unchecked)
	}
	expect(t, checksOf(t, report, "digit"), result.CheckOldNew, result.Partial, "which its callers did not pass")
	expect(t, checksOf(t, report, "Pad"), result.CheckOldNew, result.Passed)
	expect(t, checksOf(t, report, "appendUpper"), result.CheckOldNew, result.Passed, "through ", "Title")
	expect(t, checksOf(t, report, "fill"), result.CheckOldNew, result.Passed)
	expect(t, checksOf(t, report, "TouchAny"), result.CheckOldNew, result.Partial, "same questions")
}
