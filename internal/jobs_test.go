package internal

import "testing"

// A job is called by more than one front end, so it returns its result and prints none of it.
func TestJobsKnowOfNoTerminal(t *testing.T) {
	frontEndOnly := []string{"app/cli", "app/report/term", "golang.org/x/term", "os/signal"}
	for _, e := range importsUnder(t, "app") {
		if isUnder(e.from, "app/cli") || isUnder(e.from, "app/report") {
			continue
		}
		for _, path := range frontEndOnly {
			if isUnder(e.to, path) {
				t.Errorf("%s imports %s, which is for a front end", e.from, e.to)
			}
		}
	}
}
