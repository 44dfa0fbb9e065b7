package verify

import (
	"maps"
	"slices"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/stats"
	"whet.example/whet/internal/proof"
)

func TestAssumptionsOnOneFunctionMustAllHold(t *testing.T) {
	var all []result.Assumption
	for _, text := range []string{"Find: n > 0 || ok", ` (*T).Cut :s[1:] != ":"`, "Find:len(a) > 1"} {
		a, err := ParseAssumption(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, a)
	}
	want := map[string]string{"Find": "(n > 0 || ok) && (len(a) > 1)", "(*T).Cut": `s[1:] != ":"`}
	if got := conditions(all); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{"", "Find", "Find:", ": n > 0", "Find: n >", "Find: true) || (true", "n > len(a[1:])"} {
		if a, err := ParseAssumption(text); err == nil {
			t.Errorf("%q was read as %+v", text, a)
		}
	}
}

func TestEachVouchedFunctionIsRecordedOnce(t *testing.T) {
	got := inFull([]string{"Store.Flush", "db.Open", "Pen", "Pen"}, []string{"x.io/db.(*Store).Flush", "x.io/db.Open"})
	if want := []string{"x.io/db.(*Store).Flush", "x.io/db.Open", "Pen"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheVerdictOnSpeed(t *testing.T) {
	conclude := func(timing result.Comparison, checks ...result.Check) *result.Verification {
		timing.Metric = result.Time
		comparisons := []result.Comparison{timing}
		v := &Verifier{out: result.Verification{Comparisons: comparisons, Checks: append(checks, proof.SpeedCheck(comparisons))}}
		return v.conclude()
	}
	got := conclude(result.Comparison{Ratio: 0.97, Verdict: stats.Inconclusive, Needed: 300})
	if got.Verdict != result.Withheld || got.Behaviour != result.BehaviourSame || got.Speed != stats.Inconclusive || got.RoundsNeeded != 300 {
		t.Errorf("an unsettled speed gives %+v", got)
	}
	onRepeats := result.Check{Name: result.CheckVaried, Status: result.Failed, Detail: "only on repeats"}
	got = conclude(result.Comparison{Ratio: 0.1, Verdict: stats.Better}, onRepeats)
	if got.Verdict != result.Rejected || got.Behaviour != result.BehaviourSame || got.Speed != stats.Same || got.Reason != onRepeats.Detail {
		t.Errorf("a gain on a repeated payload gives %+v", got)
	}
}
