package fib

import "testing"

func TestFib(t *testing.T) {
	for n, want := range map[int]int{0: 0, 1: 1, 2: 1, 3: 2, 10: 55, 20: 6765} {
		if got := Fib(n); got != want {
			t.Errorf("Fib(%d) = %d, want %d", n, got, want)
		}
	}
}

func BenchmarkFib20(b *testing.B) {
	for b.Loop() {
		Fib(20)
	}
}
