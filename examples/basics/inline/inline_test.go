package inline

import "testing"

func TestWorkers(t *testing.T) {
	for jobs, want := range map[int]int{0: 2, 5: 5, 100: 8} {
		if got, logged := Workers(jobs), LoggedWorkers(jobs, false); got != want || logged != want {
			t.Errorf("%d jobs get %d and %d workers, want %d", jobs, got, logged, want)
		}
	}
}

var jobs = 5

func BenchmarkWorkers(b *testing.B) {
	for b.Loop() {
		Workers(jobs)
	}
}
