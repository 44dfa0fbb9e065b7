package main

import "testing"

func TestOuter(t *testing.T) {
	t.Run("inner", func(t *testing.T) { t.Parallel() })
}

func Example() {
	// Output:
}

func BenchmarkOne(b *testing.B) {}
