package flawed

import (
	"math/bits"
	"testing"
)

func TestPopCount(t *testing.T) {
	for _, x := range []uint64{0, 1, 0xff, 0xdeadbeef, 1 << 63, 1<<64 - 1} {
		if got, want := PopCount(x), bits.OnesCount64(x); got != want {
			t.Errorf("PopCount(%#x) = %d, want %d", x, got, want)
		}
	}
}

func TestSums(t *testing.T) {
	// Each of the 8 bits is set in half of the 256 numbers.
	if direct, table := BitsBelow(256), NewTable(300).Sum(256); direct != 1024 || table != 1024 {
		t.Errorf("got %d and %d, want 1024", direct, table)
	}
}

var sink int

func BenchmarkPopCount(b *testing.B) {
	b.Run("flawed", func(b *testing.B) {
		for i := range b.N {
			PopCount(uint64(i))
		}
	})
	b.Run("sound", func(b *testing.B) {
		for x := uint64(0); b.Loop(); x++ {
			PopCount(x)
		}
	})
}

func BenchmarkBitsBelow(b *testing.B) {
	b.Run("flawed", func(b *testing.B) {
		for range b.N {
			sink = BitsBelow(b.N)
		}
	})
	b.Run("sound", func(b *testing.B) {
		for b.Loop() {
			BitsBelow(1000)
		}
	})
}

func BenchmarkSum(b *testing.B) {
	b.Run("flawed", func(b *testing.B) {
		table := NewTable(1 << 24)
		for range b.N {
			sink = table.Sum(1000)
		}
	})
	b.Run("sound", func(b *testing.B) {
		table := NewTable(1 << 24)
		for b.Loop() {
			table.Sum(1000)
		}
	})
}
