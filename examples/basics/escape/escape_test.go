package escape

import "testing"

var (
	margin int
	centre *Point
)

func TestOnlyThePointThatOutlivesItsCallIsAllocated(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { margin = Margin(640, 480) }); n != 0 || margin != 240 {
		t.Errorf("Margin gave %d, with %v allocations", margin, n)
	}
	if n := testing.AllocsPerRun(100, func() { centre = Centre(640, 480) }); n != 1 || *centre != (Point{320, 240}) {
		t.Errorf("Centre gave %v, with %v allocations", centre, n)
	}
}

var width, height = 640, 480

func BenchmarkStack(b *testing.B) {
	for b.Loop() {
		margin = Margin(width, height)
	}
}

func BenchmarkHeap(b *testing.B) {
	for b.Loop() {
		centre = Centre(width, height)
	}
}
