package generate

import "strings"

// This file finds the parts of a text without knowing its language. What JSON, XML, templates and
// queries have in common is enough to edit one and mostly keep it well formed.

const digits = "0123456789"

// span is a part of a text.
type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

func (s span) replace(text, with string) string { return text[:s.start] + with + text[s.end:] }

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isLetter(c byte) bool   { return 'a' <= c|0x20 && c|0x20 <= 'z' || c >= 0x80 }
func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
func isOperator(c byte) bool { return strings.IndexByte("<>=!~^*+-/%&|?:.,;@#$", c) >= 0 }
func isOpener(c byte) bool   { return c == '(' || c == '[' || c == '{' }
func isCloser(c byte) bool   { return c == ')' || c == ']' || c == '}' }

// find returns the position of some byte of a class, or -1.
func (b *builder) find(text string, class func(byte) bool) int {
	if text == "" {
		return -1
	}
	start := b.rand.IntN(len(text))
	for i := range len(text) {
		if at := (start + i) % len(text); class(text[at]) {
			return at
		}
	}
	return -1
}

// run chooses a run of bytes of one class, such as a word or a number.
func (b *builder) run(text string, class func(byte) bool) (span, bool) {
	i := b.find(text, class)
	if i < 0 {
		return span{}, false
	}
	s := span{i, i + 1}
	for s.start > 0 && class(text[s.start-1]) {
		s.start--
	}
	for s.end < len(text) && class(text[s.end]) {
		s.end++
	}
	return s, true
}

// quoted chooses what stands between two quotes.
func (b *builder) quoted(text string) (span, bool) {
	i := b.find(text, func(c byte) bool { return c == '"' || c == '\'' })
	if i < 0 {
		return span{}, false
	}
	quote := text[i : i+1]
	if (strings.Count(text[:i], quote)-strings.Count(text[:i], `\`+quote))%2 == 1 {
		return span{strings.LastIndex(text[:i], quote) + 1, i}, true
	}
	length := strings.Index(text[i+1:], quote)
	return span{i + 1, i + 1 + length}, length >= 0
}

// balanced chooses a part in brackets, or an element of XML or HTML, with its delimiters.
func (b *builder) balanced(text string) (span, bool) {
	for range 3 {
		start := b.find(text, func(c byte) bool { return isOpener(c) || c == '<' })
		if start < 0 {
			break
		}
		length := bracketLength(text[start:])
		if text[start] == '<' {
			length = tagLength(text[start:])
		}
		if length > 0 {
			return span{start, start + length}, true
		}
	}
	return span{}, false
}

// bracketLength returns the length up to and including the bracket that closes the first, or 0.
func bracketLength(text string) int {
	depth := 0
	for i := range len(text) {
		if isOpener(text[i]) {
			depth++
		} else if isCloser(text[i]) {
			depth--
		}
		if depth == 0 {
			return min(i, 1) * (i + 1)
		}
	}
	return 0
}

// tagLength returns the length of the element that a text starts with, or of its tag if it has no end tag, or 0.
func tagLength(text string) int {
	name := 1
	for name < len(text) && (isWordByte(text[name]) || text[name] == ':' || text[name] == '-') {
		name++
	}
	tag := strings.IndexByte(text, '>') + 1
	if name == 1 || tag == 0 {
		return 0
	}
	closing := "</" + text[1:name] + ">"
	if end := strings.Index(text, closing); end >= 0 && text[tag-2] != '/' {
		return end + len(closing)
	}
	return tag
}

// element chooses a line or an item of a list, with the separator that comes before it. Brackets in it are balanced.
func (b *builder) element(text string) (span, bool) {
	separators := pick(b, []string{"\n", ",", ",", ",;&|\n", " ", " ./|"})
	start := b.find(text, func(c byte) bool { return strings.IndexByte(separators, c) >= 0 })
	if start < 0 {
		return span{}, false
	}
	end, depth := start+1, 0
	for ; end < len(text); end++ {
		c := text[end]
		if depth == 0 && (c == text[start] || isCloser(c)) {
			break
		}
		if isOpener(c) {
			depth++
		} else if isCloser(c) {
			depth--
		}
	}
	return span{start, end}, true
}

// value chooses a quoted string with its quotes, a part in brackets, or a word.
func (b *builder) value(text string) (span, bool) {
	switch b.rand.IntN(3) {
	case 0:
		if s, ok := b.quoted(text); ok {
			return span{s.start - 1, s.end + 1}, true
		}
	case 1:
		if s, ok := b.balanced(text); ok {
			return s, true
		}
	}
	return b.run(text, isWordByte)
}

// piece chooses a part that can be deleted or repeated.
func (b *builder) piece(text string) (span, bool) {
	if b.oneIn(2) {
		if s, ok := b.balanced(text); ok {
			return s, true
		}
	}
	if s, ok := b.element(text); ok {
		return s, true
	}
	return b.balanced(text)
}
