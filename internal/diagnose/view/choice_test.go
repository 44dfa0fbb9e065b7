package view

import (
	"testing"

	"whet.example/whet/internal/formats/stack"
)

func TestAnEmptyDefaultTypeGivesWayToOneWithValues(t *testing.T) {
	for kind, want := range map[string]int{stack.CPU: 0, stack.Heap: 1} {
		b := stack.NewBuilder(stack.Header{Kind: kind, Types: []stack.Type{{Name: "filled"}, {Name: "empty"}}})
		b.Set().Append([]int32{b.Locate(0, stack.Frame{Function: "f"})}, []int64{3, 0}, -1)
		if got := (Choice{}).column(b.Set()); got != want {
			t.Errorf("%s: got column %d, want %d", kind, got, want)
		}
	}
}
