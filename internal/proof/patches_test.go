//go:build slow

package proof_test

import (
	"go/format"
	"os"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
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
