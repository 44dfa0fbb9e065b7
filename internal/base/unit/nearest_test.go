package unit

import "testing"

func TestNearest(t *testing.T) {
	choices := []string{"load", "bench", "benchtime", "fail-on", "packages", "connections"}
	for word, want := range map[string]string{
		"laod": "load", "bench_time": "benchtime", "FAIL_ON": "fail-on", "--load": "load", "package": "packages", "conn": "connections",
		"benchmarks": "bench", "colour": "", "x": "", "": "",
	} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
