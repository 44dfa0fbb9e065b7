package html

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestAReducedTreeHasExactTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const rest = 9
		var samples []sample
		want := map[string]float64{}
		for _, path := range rapid.SliceOf(rapid.SliceOfN(rapid.Int32Range(0, 3), 1, 6)).Draw(t, "paths") {
			value := float64(rapid.IntRange(1, 50).Draw(t, "value"))
			samples = append(samples, sample{path, cost{value: value}})
			for n := range len(path) + 1 {
				want[fmt.Sprint(path[:n])] += value
			}
		}
		most := rapid.IntRange(1, 40).Draw(t, "most")
		grown, got := grow(samples, most, rest), map[string]float64{}
		var path []int32
		for i, function := range grown.Functions {
			path = append(path[:grown.Depths[i]], function)
			for n := range len(path) + 1 {
				if n == 0 || path[n-1] != rest {
					got[fmt.Sprint(path[:n])] += grown.Self[i]
				}
			}
		}
		if len(got) != min(len(want), most+1) {
			t.Fatalf("it keeps %d of %d calls", len(got), len(want))
		}
		for call, total := range got {
			if total != want[call] {
				t.Fatalf("%s has %v, and not %v", call, total, want[call])
			}
		}
	})
}
