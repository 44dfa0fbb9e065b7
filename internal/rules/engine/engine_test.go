package engine

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
)

func TestANewNameHidesNothing(t *testing.T) {
	for _, c := range []struct{ choices, taken, want string }{
		{"buf b", "", "buf"},
		{"buf b", "buf", "b"},
		{"buf b", "buf b b2", "b3"},
		{"len range 1st n", "", "n"},
		{"string", "", "string2"},
	} {
		taken := func(name string) bool { return slices.Contains(strings.Fields(c.taken), name) }
		if got := FirstFree(strings.Fields(c.choices), taken); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestSizesOfAllocations(t *testing.T) {
	costs := []evidence.Cost{
		{Kind: evidence.CPU, Share: 0.5},
		{Kind: evidence.Alloc, Size: 112, Allocs: 3, Bytes: 336},
		{Kind: evidence.Alloc, Size: 1024, Allocs: 1, Bytes: 1024},
	}
	if got := MeanAllocation(costs); got != 340 || MeanAllocation(costs[:1]) != 0 {
		t.Errorf("the mean is %v", got)
	}
	for size, want := range map[int64]bool{100: true, 112: true, 1000: true, 8: false, 113: false, 1025: false} {
		if AllocatesAbout(costs, size) != want {
			t.Errorf("an object of %d bytes: want %t", size, want)
		}
	}
}
