package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The values are those of the published tables for a two-sided test at 5%.
func TestCriticalU(t *testing.T) {
	for _, c := range [][3]int{{3, 3, -1}, {4, 4, 0}, {5, 5, 2}, {8, 8, 13}, {10, 10, 23}, {20, 20, 127}, {5, 20, 20}, {2, 8, 0}} {
		if got := criticalU(c[0], c[1], 0.05); got != c[2] {
			t.Errorf("%d and %d samples: got %d, want %d", c[0], c[1], got, c[2])
		}
	}
	if got := FewestUnpaired(0.05); got != 4 {
		t.Errorf("an interval takes %d samples", got)
	}
}

func TestIntervalsHoldTheTruth(t *testing.T) {
	const truth, trials = 1.2, 600
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, scale float64) (samples []float64) {
		for range n {
			samples = append(samples, scale*math.Exp(0.1*random.NormFloat64()))
		}
		return samples
	}
	for name, interval := range map[string]func() Interval{
		"few unpaired":  func() Interval { return Unpaired(draw(6, 1), draw(9, truth), 0.05) },
		"many unpaired": func() Interval { return Unpaired(draw(30, 1), draw(40, truth), 0.05) },
		"across builds": func() Interval { return Across(draw(5, truth), 0.05) },
	} {
		misses := 0
		for range trials {
			if in := interval(); in.Low > truth || in.High < truth {
				misses++
			}
		}
		if misses < trials/100 || misses > trials*8/100 {
			t.Errorf("%s: %d of %d intervals miss", name, misses, trials)
		}
	}
}
