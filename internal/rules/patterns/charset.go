package patterns

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"whet.example/whet/internal/base/unit"
)

// charset is a set of characters, as sorted ranges that do not touch. As in package regexp, U+FFFD also stands for
// each byte that is not valid UTF-8.
type charset []charRange

type charRange struct{ lo, hi rune }

// setOf takes the first and last character of each range, in any order of the ranges.
func setOf(bounds ...rune) charset {
	var ranges charset
	for i := 0; i < len(bounds); i += 2 {
		ranges = append(ranges, charRange{bounds[i], bounds[i+1]})
	}
	return ranges.union(nil)
}

var (
	everything = setOf(0, unicode.MaxRune)
	ascii      = setOf(0, unicode.MaxASCII)
	printable  = setOf(' ', '~')
	digits     = setOf('0', '9')
	lower      = setOf('a', 'z')
	upper      = setOf('A', 'Z')
	letters    = lower.union(upper)
	alnum      = letters.union(digits)
	wordChars  = alnum.union(setOf('_', '_'))
	newline    = setOf('\n', '\n')
)

func (s charset) union(other charset) (merged charset) {
	all := slices.Concat(s, other)
	slices.SortFunc(all, func(a, b charRange) int { return cmp.Compare(a.lo, b.lo) })
	for _, r := range all {
		if last := len(merged) - 1; last >= 0 && r.lo <= merged[last].hi+1 {
			merged[last].hi = max(merged[last].hi, r.hi)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (s charset) complement() (rest charset) {
	next := rune(0)
	for _, r := range s {
		if next < r.lo {
			rest = append(rest, charRange{next, r.lo - 1})
		}
		next = r.hi + 1
	}
	if next <= unicode.MaxRune {
		rest = append(rest, charRange{next, unicode.MaxRune})
	}
	return rest
}

func (s charset) minus(other charset) charset     { return s.complement().union(other).complement() }
func (s charset) intersect(other charset) charset { return s.minus(other.complement()) }
func (s charset) within(other charset) bool       { return len(s.minus(other)) == 0 }

func (s charset) has(c rune) bool {
	i, _ := slices.BinarySearchFunc(s, c, func(r charRange, c rune) int { return cmp.Compare(r.hi, c) })
	return i < len(s) && s[i].lo <= c
}

// members lists the set's characters, or returns nil if there are more than most.
func (s charset) members(most int) (list []rune) {
	for _, r := range s {
		if len(list)+int(r.hi-r.lo) >= most {
			return nil
		}
		for c := r.lo; c <= r.hi; c++ {
			list = append(list, c)
		}
	}
	return list
}

// anyCase returns the characters that c matches when case is ignored. For k, those include the Kelvin sign.
func anyCase(c rune) charset {
	bounds := []rune{c, c}
	for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
		bounds = append(bounds, other, other)
	}
	return setOf(bounds...)
}

// A table is a class that a pattern names, such as \p{L}. Code tests it through package unicode, and so follows
// later releases of Unicode as the regexp does.
type table struct {
	name, test string
	set        charset
}

var (
	tableName  = regexp.MustCompile(`\\[pP](?:\{\^?(\w+)\}|(\w))`)
	tableTests = map[string]string{"L": "Letter", "Lu": "Upper", "Ll": "Lower", "N": "Number", "Nd": "Digit", "M": "Mark", "P": "Punct", "S": "Symbol"}
)

// tablesIn returns the tables that a pattern names. It fails for a name that is only an alias.
func tablesIn(pattern string) (tables []table, ok bool) {
	for _, m := range tableName.FindAllStringSubmatch(pattern, -1) {
		name := m[1] + m[2]
		ranges := cmp.Or(unicode.Categories[name], unicode.Scripts[name])
		if ranges == nil {
			return nil, false
		}
		var bounds []rune
		add := func(lo, hi, stride rune) {
			if stride == 1 {
				bounds = append(bounds, lo, hi)
				return
			}
			for c := lo; c <= hi; c += stride {
				bounds = append(bounds, c, c)
			}
		}
		for _, r := range ranges.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range ranges.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		t := table{name, "unicode.Is(unicode." + name + ", r)", setOf(bounds...)}
		if short, ok := tableTests[name]; ok {
			t.name, t.test = short, "unicode.Is"+short+"(r)"
		}
		tables = append(tables, t)
	}
	return tables, true
}

// mostTerms is the most comparisons in the test of one class.
const mostTerms = 12

// condition returns Go that tests whether r is in the set, and a name for that test if there is a short one.
// It returns no condition if that would be long.
func (s charset) condition(tables []table) (code, name string) {
	if len(s.complement()) == 0 {
		return "true", "isAny"
	}
	in, inName := s.terms(tables)
	out, outName := s.complement().terms(tables)
	switch {
	case len(in) == 0 || min(len(in), len(out)) > mostTerms:
		return "", ""
	case len(out) > mostTerms || len(in) <= mostTerms && (!s.has(0) || !s.has(unicode.MaxRune)):
		return joinTerms(in, " || "), prefixed("is", inName)
	case !slices.ContainsFunc(out, func(term string) bool { return !strings.HasPrefix(term, "r == ") }):
		return strings.ReplaceAll(joinTerms(out, " && "), "r == ", "r != "), prefixed("isNot", outName)
	}
	return "!(" + joinTerms(out, " || ") + ")", prefixed("isNot", outName)
}

func prefixed(prefix, name string) string {
	if name == "" {
		return ""
	}
	return prefix + name
}

// joinTerms breaks the line where it grows long.
func joinTerms(terms []string, operator string) string {
	const width = 100
	code, lineStart := terms[0], 0
	for _, term := range terms[1:] {
		code += operator
		if len(code)-lineStart+len(term) > width {
			code += "\n"
			lineStart = len(code)
		}
		code += term
	}
	return code
}

var namedSets = []table{
	{name: "ASCII", set: ascii}, {name: "Word", set: wordChars}, {name: "Alnum", set: alnum}, {name: "Alpha", set: letters},
	{name: "Lower", set: lower}, {name: "Upper", set: upper}, {name: "Hex", set: setOf('0', '9', 'A', 'F', 'a', 'f')},
	{name: "Hex", set: setOf('0', '9', 'a', 'f')}, {name: "Hex", set: setOf('0', '9', 'A', 'F')}, {name: "Digit", set: digits},
	{name: "NonzeroDigit", set: setOf('1', '9')}, {name: "Space", set: setOf('\t', '\n', '\f', '\r', ' ', ' ')},
}

var charNames = map[rune]string{
	' ': "Blank", '\t': "Tab", '\n': "Newline", '\r': "Return", '-': "Dash", '_': "Underscore", '.': "Dot", ',': "Comma", ':': "Colon",
	';': "Semicolon", '/': "Slash", '\\': "Backslash", '@': "At", '#': "Hash", '+': "Plus", '*': "Star", '=': "Equals", '"': "Quote",
	'\'': "Apostrophe", '<': "Less", '>': "Greater", '(': "OpenParen", ')': "CloseParen", '[': "OpenBracket", ']': "CloseBracket",
	'{': "OpenBrace", '}': "CloseBrace", '%': "Percent", '$': "Dollar", '&': "Ampersand", '|': "Bar", '?': "Question", '0': "Zero",
}

// NameOf names a pattern that matches only one short text by that text, as in SlashStar. For any other it returns "".
func NameOf(re *regexp.Regexp) (name string) {
	const mostParts, longestWord = 4, 12
	text, isWhole := re.LiteralPrefix()
	parts := wordOrSign.FindAllString(text, -1)
	if !isWhole || len(parts) > mostParts {
		return ""
	}
	for _, part := range parts {
		first := rune(part[0])
		switch {
		case charNames[first] != "":
			name += charNames[first]
		case first < utf8.RuneSelf && unicode.IsLetter(first) && len(part) <= longestWord:
			name += strings.ToUpper(part[:1]) + strings.ToLower(part[1:])
		default:
			return ""
		}
	}
	return name
}

var wordOrSign = regexp.MustCompile(`(?s)[A-Za-z]+|.`)

// terms returns tests of r, one of which holds for each member, and a name such as DigitOrDot if it has few parts.
func (s charset) terms(tables []table) (terms []string, name string) {
	var parts []string
	rest := s
	for _, t := range tables {
		if t.set.within(s) && !slices.Contains(terms, t.test) {
			terms, parts, rest = append(terms, t.test), append(parts, t.name), rest.minus(t.set)
		}
	}
	var singles []rune
	for _, r := range rest {
		switch {
		case r.hi-r.lo <= 1 || r.hi < utf8.RuneSelf && r.hi-r.lo <= 2 && !alnum.has(r.lo):
			singles = append(singles, charset{r}.members(3)...)
		case r.hi == unicode.MaxRune:
			terms = append(terms, "r >= "+quoteRune(r.lo))
		case r.lo == 0:
			terms = append(terms, "r <= "+quoteRune(r.hi))
		default:
			terms = append(terms, quoteRune(r.lo)+" <= r && r <= "+quoteRune(r.hi))
		}
	}
	const mostCompared = 6
	if len(singles) > mostCompared && len(singles) < 40 && !strings.ContainsRune(string(singles), utf8.RuneError) {
		terms = append(terms, "strings.ContainsRune("+strconv.QuoteToASCII(string(singles))+", r)")
		singles = nil
	}
	for _, c := range singles {
		terms = append(terms, "r == "+quoteRune(c))
	}

	for _, named := range namedSets {
		if named.set.within(rest) {
			parts, rest = append(parts, named.name), rest.minus(named.set)
		}
	}
	left := rest.members(3)
	for _, c := range left {
		parts = append(parts, charNames[c])
	}
	switch {
	case len(parts) <= 3 && (len(rest) == 0 || left != nil) && !slices.Contains(parts, ""):
		return terms, strings.Join(parts, "Or")
	case len(parts) > 0 && parts[0] != "" && rest.within(ascii.minus(alnum)):
		return terms, parts[0] + "OrPunct"
	}
	return terms, ""
}

func quoteRune(c rune) string {
	if !utf8.ValidRune(c) || c == utf8.RuneSelf {
		return fmt.Sprintf("%#x", c)
	}
	return strconv.QuoteRuneToASCII(c)
}

// quoteAll writes texts as the elements of a Go list, on several lines if they are many.
func quoteAll(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, strconv.Quote(text))
	}
	return joinTerms(quoted, ", ")
}

// Brief is a pattern as a comment can show it.
func Brief(pattern string, most int) string {
	var out strings.Builder
	for _, c := range pattern {
		if unicode.IsPrint(c) {
			out.WriteRune(c)
		} else {
			fmt.Fprintf(&out, `\x{%x}`, c)
		}
	}
	return unit.Shorten(out.String(), most)
}
