package diagnose

import (
	"slices"
	"testing"

	"whet.example/whet/internal/formats/result"
)

func TestALeakComesBeforeWhatItCauses(t *testing.T) {
	want := []result.Finding{
		{Rule: "hot-spot", Function: "other", Share: 0.99},
		{Rule: "goroutine-leak", Function: "leak", Share: 0.96},
		{Rule: "retained-memory", Function: "leak", Share: 0.97},
		{Rule: "hot-spot", Function: "leak", Share: 0.98},
		{Rule: "hot-spot", Function: "light", Share: 0.1},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	rank(got)
	if !slices.EqualFunc(got, want, func(a, b result.Finding) bool { return a.Share == b.Share }) {
		t.Errorf("got %+v", got)
	}
}
