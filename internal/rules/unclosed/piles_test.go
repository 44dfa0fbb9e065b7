package unclosed

import (
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/run"
)

func TestOnlyWhatOutgrowsItsUsePilesUp(t *testing.T) {
	files := func(c run.Counted, goroutines int64) Evidence {
		return Evidence{Descriptors: &run.Descriptors{Files: c}, Goroutines: goroutines}
	}
	heap := func(r evidence.Retained) Evidence { return Evidence{Retained: []evidence.Retained{r}, Goroutines: 10} }
	for name, c := range map[string]struct {
		Evidence
		want bool
	}{
		"files that the collector closes": {files(run.Counted{Peak: 100, Opened: 900}, 5), true},
		"files that go on rising":         {files(run.Counted{Peak: 100, Opened: 100, StillRising: true}, 5), true},
		"files that are kept open":        {files(run.Counted{Peak: 100, Opened: 110}, 5), false},
		"a file for each request":         {files(run.Counted{Peak: 100, Opened: 900}, 110), false},
		"contexts that grow":              {heap(evidence.Retained{Class: Context.Noun, To: 1 << 20, Steady: true}), true},
		"contexts after the load":         {heap(evidence.Retained{Class: Context.Noun, From: 8 << 20, To: 8 << 20, Objects: 80000}), true},
		"a full pool of connections":      {heap(evidence.Retained{Class: Rows.Noun, From: 8 << 20, To: 8 << 20, Objects: 80000}), false},
	} {
		if got := New(nil).Piles(c.Evidence); (len(got) > 0) != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
