package partial

import (
	"strings"
	"unicode/utf8"
)

// ByteSet is a set of ASCII characters.
type ByteSet [2]uint64

// BytesWhere returns the ASCII characters that satisfy a test.
func BytesWhere(test func(c byte) bool) (s ByteSet) {
	for c := range byte(utf8.RuneSelf) {
		if test(c) {
			s[c/64] |= 1 << (c % 64)
		}
	}
	return s
}

// OneOf returns the ASCII characters of a text.
func OneOf(chars string) ByteSet {
	return BytesWhere(func(c byte) bool { return strings.IndexByte(chars, c) >= 0 })
}

// Alphanumeric has the letters and the digits.
var Alphanumeric = BytesWhere(func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' })

// ASCII is the set of all.
var ASCII = ByteSet{1<<64 - 1, 1<<64 - 1}

// Has reports whether a byte is in the set.
func (s ByteSet) Has(c byte) bool { return c < utf8.RuneSelf && s[c/64]&(1<<(c%64)) != 0 }

// And returns the bytes that are in both sets.
func (s ByteSet) And(t ByteSet) ByteSet { return ByteSet{s[0] & t[0], s[1] & t[1]} }

// Or returns the bytes that are in either set.
func (s ByteSet) Or(t ByteSet) ByteSet { return ByteSet{s[0] | t[0], s[1] | t[1]} }

// Without returns the bytes that are not in t.
func (s ByteSet) Without(t ByteSet) ByteSet { return ByteSet{s[0] &^ t[0], s[1] &^ t[1]} }

// List returns the bytes in order.
func (s ByteSet) List() (list []byte) {
	for c := range byte(utf8.RuneSelf) {
		if s.Has(c) {
			list = append(list, c)
		}
	}
	return list
}

// Range is the bytes from First to Last.
type Range struct{ First, Last byte }

// Ranges returns the set as runs of bytes, in order.
func (s ByteSet) Ranges() (ranges []Range) {
	for _, c := range s.List() {
		if n := len(ranges); n > 0 && ranges[n-1].Last == c-1 {
			ranges[n-1].Last = c
		} else {
			ranges = append(ranges, Range{c, c})
		}
	}
	return ranges
}

// Set returns the bytes of a range.
func (r Range) Set() ByteSet {
	return BytesWhere(func(c byte) bool { return r.First <= c && c <= r.Last })
}
