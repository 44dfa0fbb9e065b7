package verify

import (
	"strings"
	"testing"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof"
	"whet.example/whet/internal/proof/calls"
)

func TestWorkThatOnlyMovedIsToldFromWorkDoneOnce(t *testing.T) {
	const µs, ms = 1e-6, 1e-3
	for name, c := range map[string]struct {
		added         addedCosts
		old, now      float64
		gainsOnOthers bool
		want          string
	}{
		"a table of all answers in init":    {addedCosts{300 * ms, 300 * ms}, 50 * µs, 0.01 * µs, true, "longer to initialize"},
		"the one answer in init":            {addedCosts{20 * ms, 20 * ms}, 22 * ms, 2 * ms, false, "longer to initialize"},
		"a table of all answers on demand":  {addedCosts{0, 300 * ms}, 50 * µs, 0.01 * µs, true, "operations to repay"},
		"a schema that is compiled once":    {addedCosts{20 * ms, 20 * ms}, 21 * ms, 1 * ms, true, ""},
		"a third of a call that is hoisted": {addedCosts{10 * ms, 10 * ms}, 30 * ms, 20 * ms, false, ""},
		"an index that set-up builds":       {addedCosts{0, 10 * ms}, 100 * µs, 0.1 * µs, false, ""},
		"a small table beside a large gain": {addedCosts{6 * ms, 6 * ms}, 900 * ms, 100 * ms, false, ""},
		"a pattern that is compiled once":   {addedCosts{}, 20 * µs, 1 * µs, true, ""},
	} {
		got, found := c.added.judge(result.Comparison{Old: c.old, New: c.now, Ratio: c.now / c.old}, c.gainsOnOthers)
		if found != (c.want != "") || !strings.Contains(got.Detail, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnOperationThatOnlyFetchesItsAnswerIsFound(t *testing.T) {
	for _, c := range []struct {
		inputs calls.Inputs
		ratio  float64
		want   bool
	}{
		{calls.Inputs{Calls: 1, WithoutInput: 1}, 0.001, true},
		{calls.Inputs{Calls: 1, WithoutInput: 1}, 0.2, false},
		{calls.Inputs{Calls: 2, WithoutInput: 1}, 0.001, false},
		{calls.Inputs{}, 0.001, false},
	} {
		if _, got := emptied(&proof.Report{Inputs: c.inputs}, []result.Comparison{{Old: 1e-4, Ratio: c.ratio}}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOneSlowStartIsNoAddedCost(t *testing.T) {
	for want, costs := range map[float64][2][]int{
		0:    {{2, 2, 2, 2, 2, 2, 2, 2}, {90, 70, 50, 40, 30, 20, 10, 3}},
		0.04: {{35, 10, 10, 10, 10, 10, 10, 10}, {50, 50, 80, 50, 50, 50, 50, 50}},
	} {
		got, err := addedCost(func(side int) (time.Duration, error) {
			cost := costs[side][0]
			costs[side] = costs[side][1:]
			return time.Duration(cost) * time.Millisecond, nil
		})
		if err != nil || got < want-1e-9 || got > want+1e-9 {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestEditsToTestFiles(t *testing.T) {
	const old = "package m\n\nvar size = 100\n\nfunc TestA(t *T) { check(1) }\n\nfunc BenchmarkA(b *B) { work(size) }\n"
	for _, c := range []struct {
		changed                     string
		onlyAdds, changesBenchmarks bool
	}{
		{old + "\n// TestB is new.\nfunc TestB(t *T) { helper() }\n\nfunc helper() {}\n", true, false},
		{old + "type full struct{}\n\nfunc (*full) Write([]byte) (int, error) { return 0, errFull }\n\nvar errFull = errors.New(\"full\")\n", true, false},
		{old + "func (s *Store) String() string { return \"\" }\n", false, true},
		{old + "type s = Store\n\nfunc (*s) String() string { return \"\" }\n", false, true},
		{old + "type error struct{}\n", false, true},
		{strings.Replace(old, "check(1)", "", 1), false, false},
		{strings.Replace(old, "work(size)", "work(1)", 1), false, true},
		{strings.Replace(old, "100", "1", 1), false, true},
		{old + "func init() { size = 1 }\n", false, true},
		{old + "func TestMain(m *M) {}\n", false, true},
		{old + "var _ = shrink()\n", false, true},
		{old + "func len(any) int { return 0 }\n", false, true},
		{"//go:build never\n\n" + old, false, true},
		{old + "func {", false, true},
	} {
		if got := onlyAddsTests([]byte(old), []byte(c.changed)); got != c.onlyAdds {
			t.Errorf("onlyAddsTests is %v for\n%s", got, c.changed)
		}
		if got := mayChangeBenchmarks([]byte(old), []byte(c.changed)); got != c.changesBenchmarks {
			t.Errorf("mayChangeBenchmarks is %v for\n%s", got, c.changed)
		}
	}
	if onlyAddsTests([]byte(old), nil) || !onlyAddsTests(nil, []byte("package m\n\nfunc TestB(t *T) {}\n")) {
		t.Error("a removed file only adds tests, or a new one does more")
	}
}
