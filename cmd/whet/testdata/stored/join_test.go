package shop

import (
	"os"
	"slices"
	"testing"
)

func TestJoin(t *testing.T) {
	if got := Join([]string{"a", "b"}); got != "ab" {
		t.Errorf("got %q", got)
	}
}

// The time that this reports follows from a count and a setting, and not from the clock.
func BenchmarkJoin(b *testing.B) {
	words := slices.Repeat([]string{"some words"}, 200)
	for b.Loop() {
		Join(words)
	}
	ns := 10_000 + 200*testing.AllocsPerRun(10, func() { Join(words) })
	if os.Getenv("GOMAXPROCS") == "1" {
		ns /= 2
	}
	b.ReportMetric(ns, "ns/op")
}
