package parallel

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/fault"
)

func TestPanicInWorkIsAnError(t *testing.T) {
	var used []int
	err := Each(t.Context(), []int{3, 2, 0, 1}, func(n int) int { return 6 / n }, func(_, quotient int) error {
		used = append(used, quotient)
		return nil
	})
	if err == nil || !slices.Equal(used, []int{2, 3}) {
		t.Fatalf("used %v, with error %v", used, err)
	}
	if e := fault.From(err); !strings.Contains(e.Cause, "divide by zero") || !strings.Contains(e.Detail, "parallel_test.go") || e.Remedy == "" {
		t.Errorf("the error lacks the cause, the place or the remedy: %#v", e)
	}
}
