package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCriticalRankMatchesPublishedTables(t *testing.T) {
	for _, c := range []struct {
		n     int
		alpha float64
		want  int
	}{{5, 0.05, -1}, {6, 0.05, 0}, {10, 0.05, 8}, {12, 0.01, 7}, {20, 0.05, 52}, {30, 0.01, 109}} {
		if got := criticalRank(c.n, c.alpha); got != c.want {
			t.Errorf("n=%d alpha=%v: got %d, want %d", c.n, c.alpha, got, c.want)
		}
	}
}

// rounds imitates a noisy machine: drift that both sides share, skewed noise, and stalls.
func rounds(r *rand.Rand, n int, ratio float64) (before, after []float64) {
	for range n {
		drift := 1 + r.Float64()
		sample := func() float64 {
			if r.IntN(20) == 0 {
				return 3 * drift
			}
			return drift * math.Exp(0.1*r.NormFloat64())
		}
		before, after = append(before, sample()), append(after, ratio*sample())
	}
	return before, after
}

func TestErrorRates(t *testing.T) {
	const trials = 1000
	r := rand.New(rand.NewPCG(1, 2))
	alarms, found, covered := 0, 0, 0
	for range trials {
		before, after := rounds(r, 24, 1)
		if v := Paired(before, after, 0.05).Verdict(0.03); v == Better || v == Worse {
			alarms++
		}
		before, after = rounds(r, 24, 0.75)
		in := Paired(before, after, 0.05)
		if in.Verdict(0.03) == Better {
			found++
		}
		if in.Low <= 0.75 && 0.75 <= in.High {
			covered++
		}
	}
	if alarms > trials*6/100 || found < trials*90/100 || covered < trials*94/100 {
		t.Errorf("of %d: %d false alarms, %d gains found, %d intervals hold the truth", trials, alarms, found, covered)
	}
}

func TestVerdicts(t *testing.T) {
	for in, want := range map[Interval]Verdict{
		{0.9, 0.85, 0.95}:    Better,
		{0.98, 0.975, 0.985}: Same, // certain, but below the minimum effect
		{0.9, 0.7, 1.01}:     Inconclusive,
		{1.1, 1.01, 1.2}:     Worse,
		{1, 0.9, 1.1}:        Inconclusive,
	} {
		if got := in.Verdict(0.03); got != want {
			t.Errorf("%v: got %s, want %s", in, got, want)
		}
	}
}

func TestEdges(t *testing.T) {
	zeros, twos := make([]float64, 12), slices.Repeat([]float64{2}, 12)
	for _, c := range []struct {
		before, after []float64
		want          Verdict
	}{{zeros, zeros, Same}, {twos, zeros, Better}, {zeros, twos, Worse}, {twos[:3], zeros[:3], Inconclusive}, {nil, nil, Inconclusive}} {
		in := Paired(c.before, c.after, 0.05)
		if got := in.Verdict(0.02); got != c.want || math.IsNaN(in.Ratio+in.Low) || math.IsInf(in.High, 0) {
			t.Errorf("%v to %v: got %s %v, want %s", c.before, c.after, got, in, c.want)
		}
	}
}
