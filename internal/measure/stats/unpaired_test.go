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
	samples := []float64{10, 11, 12, 13}
	for n, want := range map[int]bool{FewestUnpaired - 1: false, FewestUnpaired: true} {
		if got := Unpaired(samples[:n], samples[:n], 0.001); rulesAnythingOut(got) != want {
			t.Errorf("%d samples give %v", n, got)
		}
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

func TestFewSamplesKeepASmallErrorRate(t *testing.T) {
	const truth, alpha, trials = 1.2, 0.002, 4000
	random := rand.New(rand.NewPCG(3, 4))
	draw := func(scale float64) (samples []float64) {
		for range 6 {
			samples = append(samples, scale*math.Exp(0.1*random.NormFloat64()))
		}
		return samples
	}
	for name, estimate := range map[string]func(before, after []float64, alpha float64) Interval{"unpaired": Unpaired, "paired": PairedFew} {
		misses := 0
		for range trials {
			in := estimate(draw(1), draw(truth), alpha)
			if !rulesAnythingOut(in) {
				t.Fatalf("%s: six samples give no interval", name)
			}
			if in.Low > truth || in.High < truth {
				misses++
			}
		}
		if misses > 2*alpha*trials {
			t.Errorf("%s: %d of %d intervals miss", name, misses, trials)
		}
	}
}

func rulesAnythingOut(in Interval) bool { return in.Low > 0 || in.High < Unbounded }
