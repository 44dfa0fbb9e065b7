package calls

import "testing"

func TestWhichTimingsAreGains(t *testing.T) {
	for _, c := range []struct {
		name        string
		timing      timing
		plain, gain bool
	}{
		{"a hit in a cache", timing{[2]float64{2750, 560}, [2]float64{8, 2}}, true, true},
		{"a miss", timing{[2]float64{2680, 4290}, [2]float64{8, 10}}, false, false},
		{"a miss beside a slowed old process", timing{[2]float64{3400, 2700}, [2]float64{8, 10}}, false, false},
		{"fewer allocations in the same time", timing{[2]float64{1000, 1000}, [2]float64{8, 4}}, false, true},
		{"less time for the same allocations", timing{[2]float64{1000, 800}, [2]float64{0, 0}}, false, true},
	} {
		if plain, gain := c.timing.isPlainGain(), c.timing.isGain(); plain != c.plain || gain != c.gain {
			t.Errorf("%s: plain gain %v, gain %v", c.name, plain, gain)
		}
	}
}

func TestWhichMissesAreTooDear(t *testing.T) {
	for _, c := range []struct {
		name             string
		old, hit, missed float64
		want             bool
	}{
		{"a store on top of the old work", 5000, 300, 5900, false},
		{"little work, and probes", 100, 400, 1100, false},
		{"a table that is copied for each new key", 5000, 300, 40000, true},
	} {
		repeated, varied := timing{nanoseconds: [2]float64{c.old, c.hit}}, timing{nanoseconds: [2]float64{c.old, c.missed}}
		if missesDearly(repeated, varied) != c.want {
			t.Errorf("%s: want %t", c.name, c.want)
		}
	}
}
