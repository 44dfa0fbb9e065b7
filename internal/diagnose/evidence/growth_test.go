package evidence

import "testing"

func TestOnlyWhatRisesAllAlongGrows(t *testing.T) {
	times := []float64{0, 1, 2, 3}
	for name, c := range map[string]struct {
		counts []int64
		want   bool
	}{
		"a leak":            {[]int64{10, 20, 30, 40}, true},
		"a leak with noise": {[]int64{0, 100, 95, 300}, true},
		"a pool that fills": {[]int64{0, 90, 100, 100}, false},
		"one burst":         {[]int64{5, 5, 5, 500}, false},
		"up and down":       {[]int64{0, 100, 20, 120}, false},
		"too little":        {[]int64{1, 2, 3, 4}, false},
		"too few looks":     {[]int64{0, 100}, false},
	} {
		if got := grows(times, c.counts, 8); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestGrowthOutlastsTheEndOfMain(t *testing.T) {
	times := []float64{1, 2, 3, 4, 6}
	for name, c := range map[string]struct {
		counts, allocated []int64
		want              bool
	}{
		"memory":                      {[]int64{10, 20, 30, 40, 0}, []int64{20, 40, 60, 80, 120}, true},
		"goroutines":                  {[]int64{10, 20, 30, 40, 1}, make([]int64, 5), true},
		"a table filled early":        {[]int64{10, 30, 40, 40, 0}, []int64{10, 30, 40, 40, 40}, false},
		"a table filled just then":    {[]int64{10, 20, 30, 40, 0}, []int64{10, 20, 30, 40, 41}, false},
		"garbage, as cycles lengthen": {[]int64{10, 20, 30, 40, 0}, []int64{100, 300, 500, 700, 1100}, false},
		"garbage of a late phase":     {[]int64{0, 0, 20, 40, 0}, []int64{0, 0, 30, 90, 300}, false},
		"nothing was released":        {[]int64{10, 20, 30, 40, 40}, make([]int64, 5), false},
	} {
		if got := grewUntilReleased(times, c.counts, c.allocated, 8); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
