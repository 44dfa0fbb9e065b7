package generate

import (
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/proof/inside/wire"
)

var (
	// edgeTexts are those at which code most often goes wrong.
	edgeTexts = []string{
		"", " ", "a", "ab", "Z", "0", "42", "-1", "a b", "  x  ", "a,b,c", "a.b", "a/b", "k=v", "a:b|c@d",
		"\n", "\t", "\r\n", "\x00", `"`, "'", `\`, "%", "%d", "%s", "$1", "<&>", "Hello, World", "foo_bar-baz",
		"é", "ß", "İ", "ſ", "\u212a", "世界", "🙂", "e\u0301", "\xff", "a\xc3", "\uFFFD",
	}
	// trickyNumbers and trickyLetters are where a hand-written fast path differs from the library code that it replaces.
	trickyNumbers = []string{
		"+1", "-0", "-", "+", "007", "1_0", "1e3", "0x1f", ".5", "1.", "1.0", "1.5", "1e-2", "1e400", "255", "256", "65536",
		"2147483648", "4294967296", "9007199254740993", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "18446744073709551616", "99999999999999999999",
	}
	trickyLetters = []string{
		"\v", "\f", "\r", "\u0085", "\u00a0", "\u2003", "\u2028", "\ufeff", "\x7f", "\x80", "É", "ı", "Σ", "ς", "ǅ", "٣",
		"@", "[", "`", "{", "/", ":", "..", "\n\n", `\n`, `\"`, `\u00e9`, `\ud800`, "&amp;", "&#65;", "%20", "%zz",
	}
	// lookalikes are pairs that one way of ignoring case, or a simple hash, takes for equal.
	lookalikes = [][2]string{
		{"s", "ſ"}, {"S", "ſ"}, {"k", "\u212a"}, {"i", "İ"}, {"I", "ı"}, {"σ", "ς"}, {"é", "É"},
		{"Aa", "BB"}, {"ab", "ba"}, {"@", "`"}, {"[", "{"},
	}
)

// textFor draws the text from which a value of a type is made.
func (b *builder) textFor(typ *wire.Type, depth int) string {
	switch name := strings.TrimPrefix(typ.Name, "*"); {
	case name == "time.Time" && !b.few:
		return b.timeText()
	case name == "math/big.Int":
		return b.numberText()
	case name == "net/url.URL" && !b.oneIn(4):
		return pick(b, []string{"https://example.org/", "http://u:p@a.example:8080/", "/"}) + b.word() +
			pick(b, []string{"", "?a=1&b=2", "#top"})
	}
	return b.someText(depth)
}

// timeText is often at or beside the start of a day, a month or a year.
func (b *builder) timeText() string {
	zone := time.FixedZone("", pick(b, []int{0, 0, 19800, -28800}))
	t := time.Date(pick(b, []int{2, 1969, 1970, 2000, 2023, 2024, 2024, 2038, 2300}), 1, 1, 0, 0, 0, 0, zone)
	if !b.oneIn(4) {
		t = t.AddDate(0, b.rand.IntN(12), pick(b, []int{0, 0, -1, 14, 28}))
	}
	offset := b.rand.Int64N(60)*int64(pick(b, timeUnits)) + b.offByOne()
	return t.Add(time.Duration(offset)).Format(time.RFC3339Nano)
}

func (b *builder) someText(depth int) string {
	if b.few {
		if len(b.texts) < 4 {
			b.texts = append(b.texts, b.word())
		}
		return pick(b, b.texts)
	}
	if len(b.texts) > 0 && b.rand.Float64() < b.reuse {
		if b.oneIn(4) {
			return b.nearText(pick(b, b.texts))
		}
		return pick(b, b.texts)
	}
	text := b.freshText(depth)
	if len(text) <= longestWord {
		b.texts = append(b.texts, text)
	}
	return text
}

func (b *builder) freshText(depth int) string {
	switch n := b.rand.IntN(20); {
	case len(b.target.planted.words) > 0 && b.oneIn(3):
		return b.plant(b.word())
	case len(b.target.Entries) > 0 && b.oneIn(4):
		return b.withEntry(b.word())
	case b.usesPattern():
		return b.patternText()
	case n < 2 && depth < 3 && b.roomForLong():
		return b.longText()
	case n < 4:
		return b.oddText()
	case n < 6:
		text := b.shortText()
		i := b.rand.IntN(len(text) + 1)
		return text[:i] + b.oddText() + text[i:]
	case n < 8:
		const letters = "abcikszABIKSZ019  "
		word := make([]byte, 1+b.rand.IntN(10))
		for i := range word {
			word[i] = letters[b.rand.IntN(len(letters))]
		}
		return string(word)
	case n < 9:
		return b.numberText()
	}
	return b.shortText()
}

// word comes from the code, from a real call or a comparison, or from the edge cases.
func (b *builder) word() string {
	switch n := b.rand.IntN(8); {
	case n < 1 && len(b.target.planted.words) > 0:
		return pick(b, b.target.planted.words)
	case b.usesPattern():
		return b.patternText()
	case n < 4 && len(b.target.own.words) > 0:
		return pick(b, b.target.own.words)
	case n < 6 && len(b.shared.words) > 0:
		return pick(b, b.shared.words)
	}
	return pick(b, edgeTexts)
}

func (b *builder) shortText() string {
	switch word := b.word(); b.rand.IntN(10) {
	case 0, 1, 2, 3:
		return word
	case 4:
		return b.editText(word)
	case 5:
		if len(word) < 20 {
			return strings.Repeat(word, b.rand.IntN(40))
		}
	}
	var text strings.Builder
	for range 2 + b.rand.IntN(4) {
		text.WriteString(b.word())
	}
	return text.String()
}

// oddText is a short text that few tests think of.
func (b *builder) oddText() string {
	switch n := b.rand.IntN(8); {
	case n == 0:
		return string([]byte{byte(b.rand.IntN(256))})
	case n == 1:
		return string(rune(b.rand.IntN(128)))
	case n == 2 && len(b.target.own.ints) > 0:
		return string(rune(pick(b, b.target.own.ints) + b.offByOne())) // beside a character that the code names
	case n == 3:
		return pick(b, lookalikes)[b.rand.IntN(2)]
	case n == 4:
		return pick(b, trickyNumbers)
	}
	return pick(b, trickyLetters)
}

func (b *builder) numberText() string {
	switch b.rand.IntN(8) {
	case 0, 1:
		return pick(b, trickyNumbers)
	case 2:
		return strconv.FormatInt(b.roundInt(), 10)
	case 3:
		return strconv.FormatFloat(b.someFloat(), 'g', -1, 64)
	}
	return strconv.FormatInt(b.usualInt(), 10)
}

// literal is a value as JSON and most template and query languages write it.
func (b *builder) literal() string {
	switch b.rand.IntN(4) {
	case 0:
		return pick(b, []string{"null", "true", "false", "[]", "{}", `""`, "[null]", "[1,2]", `{"a":null}`, `{"a":{"b":1}}`})
	case 1:
		return b.numberText()
	}
	return strconv.Quote(b.word())
}

// longText has a length at which code may change its ways, and often ends unlike it begins.
func (b *builder) longText() string {
	const beyondBuffers = 70000
	length := b.threshold(1100)
	if b.allowance > 0 && b.oneIn(4) {
		length = b.threshold(longestText)
	} else if b.allowance > 0 && b.oneIn(25) {
		length = pick(b, []int{4097, 4097, beyondBuffers})
	}
	unit := b.word()
	if b.oneIn(3) {
		unit = "a"
	}
	text := resizeText(unit, length)
	if end := b.word(); len(end) <= length && !b.oneIn(3) {
		return text[:length-len(end)] + end
	}
	return text
}

// resizeText cuts a text, or repeats it.
func resizeText(text string, length int) string {
	if text == "" {
		text = "a"
	}
	return strings.Repeat(text, length/len(text)+1)[:length]
}

// withEntry puts an entry of a changed table in the place of some letters of a text, or else at its end.
// A key is often only a part of an argument, as the unit is in "32kb".
func (b *builder) withEntry(text string) string {
	entry := pick(b, b.target.Entries)
	if s, ok := b.run(text, isLetter); ok {
		return s.replace(text, entry)
	}
	if b.oneIn(2) {
		text = strconv.Itoa(1 + b.rand.IntN(99))
	}
	return text + entry
}

// plant puts a planted word in the place of a text or of one part of it, since callers often pass on the parts of what they get.
func (b *builder) plant(text string) string {
	const separators = ".-+,;:/= _"
	word := pick(b, b.target.planted.words)
	switch b.rand.IntN(6) {
	case 0, 1:
		return word
	case 2:
		if s, ok := b.quoted(text); ok {
			return s.replace(text, word)
		}
		fallthrough
	case 3, 4:
		if s, ok := b.run(text, isWordByte); ok {
			return s.replace(text, word)
		}
	}
	separator := separators[b.rand.IntN(len(separators))]
	if i := strings.LastIndexAny(text, separators); i >= 0 && b.oneIn(2) {
		separator = text[i]
	}
	return text + string(separator) + word
}

// nearText returns a text that a careless key or comparison takes for the given one.
func (b *builder) nearText(text string) string {
	switch n := b.rand.IntN(8); {
	case n < 2:
		start := b.rand.IntN(len(lookalikes))
		for i := range lookalikes {
			pair, side := lookalikes[(start+i)%len(lookalikes)], b.rand.IntN(2)
			if strings.Contains(text, pair[side]) && !b.oneIn(3) {
				return strings.Replace(text, pair[side], pair[1-side], 1)
			}
		}
		return b.otherCase(text)
	case n < 5 && text != "":
		edited := []byte(text)
		i := pick(b, []int{0, len(text) - 1, b.rand.IntN(len(text))})
		if n == 2 {
			edited[0], edited[i] = edited[i], edited[0]
		} else {
			edited[i] ^= pick(b, []byte{1, 2, 0x20})
		}
		return string(edited)
	case n == 5:
		return text + pick(b, []string{" ", "\x00", "s", "0", "\n", "/"})
	}
	return b.editText(text)
}

func (b *builder) otherCase(text string) string {
	if upper := strings.ToUpper(text); upper != text && !b.oneIn(4) {
		return upper
	}
	return strings.ToLower(text)
}
