package term

import (
	"fmt"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
)

func TestTheVerdictComesFirstAndFitsAScreen(t *testing.T) {
	const test = "package m\n\nimport \"testing\"\n\nfunc TestPad(t *testing.T) {\n\tout1 := Pad(\"\", 2)\n\tif got := out1; got != \"-1\" {\n\t\tt.Fatalf(\"out1 is now %#v\", got)\n\t}\n}\n"
	var unchecked []result.Unchecked
	for line := range 30 {
		unchecked = append(unchecked, result.Unchecked{Function: "m.Pad", File: "m.go", Line: line + 1, Why: "no input took it", Remedy: fmt.Sprint("write test ", line+1)})
	}
	changed := func(d result.Counterexample) result.Verification {
		d.Function, d.Input, d.Counts = "m.Pad", "out1 := Pad(r, 2)", true
		return result.Verification{
			Verdict: result.Rejected, Behaviour: result.BehaviourChanged, Reason: strings.Repeat("long ", 300),
			Differences: []result.Counterexample{{Function: "m.private"}, d}, Unchecked: unchecked,
		}
	}
	for name, c := range map[string]struct {
		v           result.Verification
		brief, only []string // what the one screen shows, and what only --all does
	}{
		"a test": {changed(result.Counterexample{Test: test}), []string{test, "1 other difference"}, []string{"m.private"}},
		"a long test": {
			changed(result.Counterexample{Test: strings.Repeat(test, 3)}), []string{"Pad(r, 2)", "the test for this difference"}, []string{"func TestPad"},
		},
		"no test": {changed(result.Counterexample{From: "r is from TestParse"}), []string{"r is from TestParse", "Pad(r, 2)"}, nil},
		"unchecked": {
			result.Verification{
				Verdict: result.Withheld, Behaviour: result.BehaviourUnknown, Unchecked: unchecked,
				Vouched: []string{"x.io/m.Flush"}, Assumed: []result.Assumption{{Function: "Pad", Condition: "n > 0"}},
				Checks: []result.Check{{Name: result.CheckTests, Status: result.Partial, Detail: "one is flaky"}},
			},
			[]string{"m.Pad (m.go:1): no input took it", "to go on: write test 1\n", "26 other unchecked parts", "(1 partial)", "vouched   m.Flush", "assumed   Pad: n > 0"},
			[]string{"write test 30", "one is flaky"},
		},
	} {
		var brief, all strings.Builder
		(&Printer{Out: &brief, Width: widest}).Verification(&c.v, false)
		(&Printer{Out: &all, Width: widest}).Verification(&c.v, true)
		if got := brief.String(); strings.Count(got, "\n") > screenLines || !strings.HasPrefix(got, string(c.v.Verdict)) {
			t.Errorf("%s: got\n%s", name, got)
		}
		for _, want := range c.brief {
			if !strings.Contains(brief.String(), want) {
				t.Errorf("%s: want %q in\n%s", name, want, &brief)
			}
		}
		for _, want := range c.only {
			if strings.Contains(brief.String(), want) || !strings.Contains(all.String(), want) {
				t.Errorf("%s: want %q only with --all, and got\n%s\n%s", name, want, &brief, &all)
			}
		}
	}
}
