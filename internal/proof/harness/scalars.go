//go:build go1.21

package harness

import (
	"math"
	"math/rand"
	"strings"
)

// The values at which code most often goes wrong.
var (
	edgeStrings = []string{
		"", " ", "a", "ab", "Z", "0", "42", "-1", "a b", "  x  ", "a,b,c", "a.b", "a/b", "k=v", "a:b|c@d", "\n", "\t", "\r\n", "\x00",
		`"`, "'", `\`, "%", "%d", "%s", "$1", "<&>", "Hello, World", "foo_bar-baz", "é", "ß", "İ", "ſ", "K", "世界", "🙂", "e\u0301", "\xff", "a\xc3", "\uFFFD",
	}
	edgeInts = []int64{
		math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, -1000, -128, 127, 128, 255, 256, 1000, 1024, 65535, 'a', 'é', 0xD800, 0x4E16, 0x110000,
	}
	edgeFloats = []float64{
		0, math.Copysign(0, -1), 1, -1, 0.1, 0.5, 1.005, 2.5, 1e6, 123456789, 1e21, 1e-5, 1e-7,
		math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
	}
)

// dice draws plain values: edge cases, and what the function's source and its tests mention.
type dice struct {
	*rand.Rand
	strings []string
	ints    []int64
}

func (d dice) oneIn(n int) bool { return d.Intn(n) == 0 }

func (d dice) piece() string {
	if len(d.strings) > 0 && !d.oneIn(3) {
		return d.strings[d.Intn(len(d.strings))]
	}
	return edgeStrings[d.Intn(len(edgeStrings))]
}

func (d dice) text() string {
	switch d.Intn(10) {
	case 0, 1, 2:
		return d.piece()
	case 3:
		return d.changed(d.piece())
	case 4:
		if piece := d.piece(); len(piece) < 100 {
			return strings.Repeat(piece, d.Intn(40))
		}
	}
	var b strings.Builder
	for i := d.Intn(6); i >= 0; i-- {
		b.WriteString(d.piece())
	}
	return b.String()
}

// changed returns s with a part of it replaced, cut, or in another case.
func (d dice) changed(s string) string {
	i := d.Intn(len(s) + 1)
	j := i + d.Intn(len(s)-i+1)
	switch d.Intn(5) {
	case 0:
		return s[:i]
	case 1:
		return s[:i] + strings.ToUpper(s[i:j]) + s[j:]
	case 2:
		return s[:i] + d.piece() + s[j:]
	}
	return s[:i] + d.piece() + s[i:]
}

// integer is mostly small, since most integers are lengths, counts and indexes.
func (d dice) integer() int64 {
	switch n := d.Intn(20); {
	case n < 5:
		return 0
	case n < 7:
		return -int64(d.Intn(3)) - 1
	case n < 9:
		return edgeInts[d.Intn(len(edgeInts))]
	case n < 12 && len(d.ints) > 0:
		return d.ints[d.Intn(len(d.ints))] + int64(d.Intn(3)) - 1
	case n < 14:
		return int64(d.Intn(300))
	}
	return int64(d.Intn(12))
}

func (d dice) float() float64 {
	if d.oneIn(2) {
		return edgeFloats[d.Intn(len(edgeFloats))]
	}
	return d.NormFloat64() * math.Pow(10, float64(d.Intn(8)-2))
}

// length is the size of a collection, smaller the deeper it lies.
func (d dice) length(depth int) int {
	switch {
	case d.oneIn(8):
		return 0
	case depth < 3 && d.oneIn(8):
		return d.Intn(40)
	}
	return 1 + d.Intn(max(1, 6-depth))
}
