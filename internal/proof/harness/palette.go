//go:build go1.21

package harness

import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Where hand-written fast paths part from the library code that they replace.
var (
	trickyStrings = []string{
		"+1", "-0", "-", "+", "007", "1_0", "1e3", "0x1f", ".5", "1.", "255", "256", "65536", "2147483648", "4294967296",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "18446744073709551616", "99999999999999999999",
		"\v", "\f", "\r", "\u0085", "\u00a0", "\u2003", "\u2028", "\x7f", "\x80", "É", "ı", "Σ", "ς", "ǅ", "٣", "@", "[", "`", "{", "/", ":", "..", "\n\n",
	}
	// Pairs that one way of ignoring case, or a simple hash, takes for equal.
	lookalikes = [][2]string{{"s", "ſ"}, {"S", "ſ"}, {"k", "K"}, {"i", "İ"}, {"I", "ı"}, {"σ", "ς"}, {"é", "É"}, {"Aa", "BB"}, {"ab", "ba"}, {"@", "`"}, {"[", "{"}}
	hugeInts   = []int64{1 << 31, 1 << 32, 1<<32 + 1, 3037000500, 1<<53 + 1, 1 << 62, -1 << 62, math.MaxInt64 - 1, math.MinInt64 + 1, 1e9, 1e18}
	wideInts   = []int64{31, 32, 33, 63, 64, 65, 99, 100, 999, 9999, 10000, 32767, 32768, 46341, 65536}
	sizes      = []int64{8, 13, 16, 20, 32, 50, 64, 128, 256}
)

// palette holds the values that a script has used. Using them again makes keys meet and elements tie.
type palette struct {
	reuse   float64
	few     bool // only a few short texts and small numbers, so that a structure fills up and its keys recur
	texts   []string
	numbers []int64
}

func (c *composer) someText(depth int) string {
	if c.few && len(c.texts) < 4 {
		c.texts = append(c.texts, c.piece())
	}
	if c.few {
		return c.texts[c.Intn(len(c.texts))]
	}
	if len(c.texts) > 0 && c.Float64() < c.reuse {
		text := c.texts[c.Intn(len(c.texts))]
		if c.oneIn(4) {
			return c.near(text)
		}
		return text
	}
	text := c.freshText(depth)
	if len(c.scope.Entries) > 0 && c.oneIn(4) {
		text = c.withEntry(c.piece())
	}
	if len(text) < 300 {
		c.texts = append(c.texts, text)
	}
	return text
}

// withEntry puts an entry of a changed table in the place of a word of a text, or else at its end.
// A key is often only a part of an argument, as the unit is in "32kb".
func (c *composer) withEntry(text string) string {
	entry := c.scope.Entries[c.Intn(len(c.scope.Entries))]
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return text + entry
	}
	return strings.Replace(text, words[c.Intn(len(words))], entry, 1)
}

func (c *composer) freshText(depth int) string {
	switch n := c.Intn(20); {
	case n < 2 && depth < 3 && c.left > 300: // not all through a long list
		return c.longText()
	case n < 4:
		return c.odd()
	case n < 6:
		text := c.text()
		at := c.Intn(len(text) + 1)
		return text[:at] + c.odd() + text[at:]
	case n < 8:
		word := make([]byte, 1+c.Intn(10))
		for i := range word {
			word[i] = "abcikszABIKSZ019  "[c.Intn(18)]
		}
		return string(word)
	case n < 9:
		return strconv.FormatInt(c.integer(), 10)
	}
	return c.text()
}

// odd is a short text that few tests think of.
func (c *composer) odd() string {
	switch n := c.Intn(6); {
	case n == 0:
		return string([]byte{byte(c.Intn(256))})
	case n == 1:
		return string(rune(c.Intn(128)))
	case n == 2 && len(c.ints) > 0: // beside a character that the code names
		return string(rune(c.ints[c.Intn(len(c.ints))] + int64(c.Intn(3)) - 1))
	case n == 3:
		return lookalikes[c.Intn(len(lookalikes))][c.Intn(2)]
	}
	return trickyStrings[c.Intn(len(trickyStrings))]
}

// longText has a length at which code may change its ways, and often ends unlike it begins.
func (c *composer) longText() string {
	const beyondBuffers = 70000
	n, piece := c.size(1<<17), c.piece()
	if c.oneIn(25) {
		n = []int{4097, beyondBuffers}[c.Intn(2)]
	}
	if piece == "" || c.oneIn(3) {
		piece = "a"
	}
	text := strings.Repeat(piece, n/len(piece)+1)[:n]
	if end := c.piece(); len(end) <= n && !c.oneIn(3) {
		return text[:n-len(end)] + end
	}
	return text
}

// size is at or beside a number that the code names, or a usual threshold.
func (c *composer) size(most int64) int {
	n := sizes[c.Intn(len(sizes))]
	if len(c.ints) > 0 && !c.oneIn(3) {
		if own := c.ints[c.Intn(len(c.ints))]; own > 2 && own <= most {
			n = own
		}
	}
	return int(n) + []int{-1, 0, 0, 1, 1, 2, 7}[c.Intn(7)]
}

// near returns a text that a careless key or comparison takes for the given one.
func (c *composer) near(text string) string {
	pair := lookalikes[c.Intn(len(lookalikes))]
	switch n := c.Intn(8); {
	case len(c.telling) > 0 && c.oneIn(2):
		return c.planted(text)
	case strings.ContainsAny(text, digits) && c.oneIn(3):
		return c.renumbered(text)
	case n < 2:
		for _, pair := range lookalikes {
			if side := c.Intn(2); strings.Contains(text, pair[side]) && c.oneIn(2) {
				return strings.Replace(text, pair[side], pair[1-side], 1)
			}
		}
		return strings.ToUpper(text)
	case n < 5 && text != "":
		b := []byte(text)
		at := []int{0, len(b) - 1, c.Intn(len(b))}[c.Intn(3)]
		if n == 2 {
			b[0], b[at] = b[at], b[0]
		} else {
			b[at] ^= []byte{1, 2, 0x20}[c.Intn(3)]
		}
		return string(b)
	case n == 5:
		return text + []string{" ", "\x00", pair[0]}[c.Intn(3)]
	}
	return c.changed(text)
}

// planted makes a telling text one part of a larger one, since callers often pass on the parts of what they get.
func (c *composer) planted(text string) string {
	const separators = ".-+,;:/= _"
	part := c.telling[c.Intn(len(c.telling))]
	if at := strings.LastIndexAny(text[:c.Intn(len(text)+1)], separators); at >= 0 && c.oneIn(2) {
		end := strings.IndexAny(text[at+1:]+separators, separators)
		return text[:at+1] + part + text[at+1+end:]
	}
	separator := separators[c.Intn(len(separators))]
	if at := strings.LastIndexAny(text, separators); at >= 0 && c.oneIn(2) {
		separator = text[at]
	}
	return text + string(separator) + part
}

const digits = "0123456789"

// renumbered puts a large number in the place of one in a text, which keeps a version, a date or an address well formed.
func (c *composer) renumbered(text string) string {
	end := 1 + strings.LastIndexAny(text, digits)
	if earlier := strings.LastIndexAny(text[:c.Intn(end)], digits); earlier >= 0 && c.oneIn(2) {
		end = len(text) - len(strings.TrimLeft(text[earlier:], digits))
	}
	return strings.TrimRight(text[:end], digits) + strconv.FormatInt(c.round(), 10) + text[end:]
}

// round is at or beside a power of two or of ten, where units change and integers overflow.
func (c *composer) round() int64 {
	n := int64(1) << c.Intn(63)
	if c.oneIn(2) {
		n = int64(math.Pow10(c.Intn(19)))
	}
	return n + int64(c.Intn(3)) - 1
}

// someFloat is often at or beside a tie, where ways of rounding part.
func (c *composer) someFloat() float64 {
	var f float64
	switch n := c.Intn(12); {
	case n < 3:
		return float64(c.someInt())
	case n < 4:
		f = float64(c.round())
	case n < 6:
		f = float64(c.Intn(20)) + math.Ldexp(float64(1+2*c.Intn(64)), -1-c.Intn(10))
	case n < 7:
		f = float64(c.Intn(20)) + (float64(c.Intn(100))+0.5)/math.Pow10(c.Intn(10))
	default:
		return c.float()
	}
	if c.oneIn(4) {
		f = math.Nextafter(f, math.Inf(c.Intn(2)-1))
	}
	if c.oneIn(5) {
		return -f
	}
	return f
}

func (c *composer) someInt() int64 {
	const loopable = 1 << 17
	if c.few {
		return 1 + c.Int63n(4)
	}
	if len(c.numbers) > 0 && c.Float64() < c.reuse {
		return c.numbers[c.Intn(len(c.numbers))]
	}
	n := c.integer()
	if c.oneIn(24) {
		n = hugeInts[c.Intn(len(hugeInts))]
	} else if c.oneIn(24) {
		n = wideInts[c.Intn(len(wideInts))]
	} else if c.oneIn(10) {
		n = c.round()
	}
	if n > loopable || n < -loopable {
		if c.huge = true; c.tame {
			n %= 97
		}
	}
	c.numbers = append(c.numbers, n)
	return n
}
