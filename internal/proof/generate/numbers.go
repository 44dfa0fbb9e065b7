package generate

import (
	"math"
	"strconv"
	"time"

	"whet.example/whet/internal/proof/inside/wire"
)

// The numbers at which code most often goes wrong.
var (
	edgeInts = []int64{
		math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, -1000, -128, 127, 128, 255, 256, 1000, 1024, 65535,
		'a', 'é', 0xD800, 0x4E16, 0x110000,
	}
	hugeInts = []int64{
		1 << 31, 1 << 32, 1<<32 + 1, 3037000500, 1<<53 + 1, 1 << 62, -1 << 62, math.MaxInt64 - 1, math.MinInt64 + 1, 1e9, 1e18,
	}
	wideInts   = []int64{31, 32, 33, 63, 64, 65, 99, 100, 999, 9999, 10000, 32767, 32768, 46341, 65536}
	usualSizes = []int64{8, 13, 16, 20, 32, 50, 64, 128, 256}
	edgeFloats = []float64{
		0, math.Copysign(0, -1), 1, -1, 0.1, 0.5, 1.005, 2.5, 1e6, 123456789, 1e21, 1e-5, 1e-7,
		math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
	}
	timeUnits = []time.Duration{time.Microsecond, time.Millisecond, time.Second, time.Minute, time.Hour, 24 * time.Hour}
)

func (b *builder) intFor(typ *wire.Type) int64 {
	if typ.Name == "time.Duration" && b.oneIn(2) {
		return b.usualInt()%1000*int64(pick(b, timeUnits)) + pick(b, []int64{0, 0, 0, 1, -1})
	}
	return b.someInt()
}

func (b *builder) someInt() int64 {
	if b.few {
		return 1 + b.rand.Int64N(4)
	}
	if len(b.numbers) > 0 && b.rand.Float64() < b.reuse {
		return pick(b, b.numbers)
	}
	var n int64
	switch planted := b.target.planted.ints; {
	case len(planted) > 0 && b.oneIn(3):
		n = pick(b, planted)
	case b.oneIn(24):
		n = pick(b, hugeInts)
	case b.oneIn(24):
		n = pick(b, wideInts)
	case b.oneIn(10):
		n = b.roundInt()
	default:
		n = b.usualInt()
	}
	b.numbers = append(b.numbers, n)
	return n
}

// usualInt is mostly small, since most integers are lengths, counts and indexes.
func (b *builder) usualInt() int64 {
	switch n := b.rand.IntN(20); {
	case n < 3:
		return 0
	case n < 5:
		return -1 - b.rand.Int64N(3)
	case n < 7:
		return pick(b, edgeInts)
	case n < 11 && len(b.target.own.ints) > 0:
		return pick(b, b.target.own.ints) + b.offByOne()
	case n < 12 && len(b.shared.ints) > 0:
		return pick(b, b.shared.ints) + b.offByOne()
	case n < 14:
		return b.rand.Int64N(300)
	}
	return b.rand.Int64N(12)
}

func (b *builder) offByOne() int64 { return b.rand.Int64N(3) - 1 }

// roundInt is at or beside a power of two or of ten, where units change and integers overflow.
func (b *builder) roundInt() int64 {
	if b.oneIn(2) {
		return int64(math.Pow10(b.rand.IntN(19))) + b.offByOne()
	}
	return 1<<b.rand.IntN(63) + b.offByOne()
}

// threshold is a size at or beside a number that the code names, or a usual limit.
func (b *builder) threshold(most int64) int {
	n := pick(b, usualSizes)
	if ints := b.target.own.ints; len(ints) > 0 && !b.oneIn(3) {
		// Most constants are small, so the larger of two is taken.
		for range 2 {
			if own := pick(b, ints); own > 2 && own <= most && (own > n || b.oneIn(2)) {
				n = own
			}
		}
	}
	return int(n) + pick(b, []int{-1, 0, 0, 1, 1, 2, 7})
}

// makeDistinct makes an element of a long list unlike most others.
func (b *builder) makeDistinct(n *wire.Node) {
	switch n = firstLeaf(n); {
	case isNumber(n):
		setInt(n, b.rand.Int64N(loopable))
	case isText(n):
		n.Text = strconv.AppendInt([]byte("k"), b.rand.Int64N(loopable), 10)
	}
}

// nearInt returns a number that is beside the given one, or that a careless key or mask takes for it.
func (b *builder) nearInt(n int64) int64 {
	switch b.rand.IntN(8) {
	case 0:
		return -n
	case 1:
		return n + pick(b, []int64{8, 16, 64, 256, 1024, 1 << 16, 1 << 32})
	case 2:
		return n ^ 1<<b.rand.IntN(16)
	case 3:
		return pick(b, []int64{n * 2, n / 2, n * 10, n / 10})
	case 4:
		return n + b.rand.Int64N(21) - 10
	}
	return n + pick(b, []int64{1, -1})
}

// someFloat is often at or beside a tie, where ways of rounding differ.
func (b *builder) someFloat() float64 {
	var f float64
	switch n := b.rand.IntN(16); {
	case len(b.target.planted.floats) > 0 && b.oneIn(3):
		return pick(b, b.target.planted.floats)
	case n < 3:
		return float64(b.someInt())
	case n < 4:
		f = float64(b.roundInt())
	case n < 6:
		f = float64(b.rand.IntN(20)) + math.Ldexp(float64(1+2*b.rand.IntN(64)), -1-b.rand.IntN(10))
	case n < 8:
		f = float64(b.rand.IntN(20)) + (float64(b.rand.IntN(100))+0.5)/math.Pow10(b.rand.IntN(10))
	case n < 10 && len(b.target.own.floats) > 0:
		f = pick(b, b.target.own.floats)
	case n < 11 && len(b.shared.floats) > 0:
		f = pick(b, b.shared.floats)
	case n%2 == 0:
		return pick(b, edgeFloats)
	default:
		return b.rand.NormFloat64() * math.Pow10(b.rand.IntN(8)-2)
	}
	if b.oneIn(4) {
		f = math.Nextafter(f, math.Inf(b.rand.IntN(2)-1))
	}
	if b.oneIn(5) {
		return -f
	}
	return f
}

func (b *builder) nearFloat(f float64) float64 {
	return pick(b, []float64{
		-f, f + 1, f - 1, f + 0.5, f * 2, f / 2, f * 10, f / 10, math.Round(f),
		math.Nextafter(f, math.Inf(1)), math.Nextafter(f, math.Inf(-1)),
	})
}
