package join

import (
	"slices"
	"testing"
)

var ways = []struct {
	name string
	join func([]string) string
}{{"Plus", Plus}, {"Sprintf", Sprintf}, {"Buffer", Buffer}, {"Builder", Builder}, {"Sized", Sized}}

func TestAllWaysAgree(t *testing.T) {
	for _, way := range ways {
		if got := way.join([]string{"usr", "", "café"}); got != "/usr//café" {
			t.Errorf("%s gave %q", way.name, got)
		}
		if got := way.join(nil); got != "" {
			t.Errorf("%s gave %q for no parts", way.name, got)
		}
	}
}

func BenchmarkJoin(b *testing.B) {
	parts := slices.Repeat([]string{"archive", "2024", "invoices", "paid", "scanned"}, 10)
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			for b.Loop() {
				way.join(parts)
			}
		})
	}
}
