package app

import (
	"slices"
	"testing"
)

func TestJoin(t *testing.T) {
	if got := Join([]string{"a", "b"}); got != "ab" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkJoin(b *testing.B) {
	words := slices.Repeat([]string{"some words"}, 200)
	for b.Loop() {
		Join(words)
	}
}
