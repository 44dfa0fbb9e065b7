package unit

import (
	"testing"
	"time"
)

func TestQuantities(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(0), "0 B"}, {Bytes(999.6), "1 KB"}, {Bytes(3149), "3.15 KB"}, {Bytes(426e6), "426 MB"},
		{Seconds(12.44e-6), "12.4 µs"}, {Seconds(2000), "2000 s"},
		{Wait(0), "1 s"}, {Wait(130 * time.Second), "2 min 10 s"}, {Wait(time.Hour), "60 min"},
		{Count(1234567), "1,234,567"}, {Count(0.25), "0.3"}, {Percent(0.025), "2.5%"}, {Percent(0.0999), "10%"},
		{Plural(1, "fix"), "1 fix"}, {Plural(2, "fix"), "2 fixes"}, {List([]string{"a", "b", "c"}), "a, b and c"},
		{Wrap("aa bb cccccccc d", "- ", "  ", 7), "- aa bb\n  cccccccc\n  d\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
