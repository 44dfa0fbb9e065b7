package guarded

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/analysis/partial"
)

// This file writes the test for a set of bytes. A guard may test for fewer bytes than were proved, so it leaves out
// those that would only make the test long.

// mostRanges is the most ranges that a test names.
const mostRanges = 7

var printable = partial.BytesWhere(func(c byte) bool { return ' ' <= c && c <= '~' })

// testedPart returns the part of a set that its test lets through.
func testedPart(set partial.ByteSet) partial.ByteSet {
	if controls := partial.ASCII.Without(printable); set.And(controls) != controls {
		set = set.And(printable)
	}
	for len(set.Ranges()) > mostRanges {
		least := slices.MinFunc(set.Ranges(), func(a, b partial.Range) int { return worth(a.Set()) - worth(b.Set()) })
		set = set.Without(least.Set())
	}
	return set
}

// worth rates a part of a set, so that the signs which names and numbers have are given up last.
func worth(part partial.ByteSet) int {
	count := func(chars string) int { return len(part.And(partial.OneOf(chars)).List()) }
	return partial.Commonness(part) + 12*count("_") + 4*count("-. ")
}

// isUseful reports whether ordinary words or numbers can be made of a set.
func isUseful(set partial.ByteSet) bool {
	const least = 80 // nearly all digits
	return partial.Commonness(set) >= least
}

func spellByte(c byte) string {
	if printable.Has(c) {
		return strconv.QuoteRune(rune(c))
	}
	return fmt.Sprintf("0x%02x", c)
}

// rangeTests returns a test for each range of a set.
func rangeTests(name string, set partial.ByteSet) (tests []string) {
	for _, r := range set.Ranges() {
		first, last := spellByte(r.First), spellByte(r.Last)
		switch r.Last - r.First {
		case 0:
			tests = append(tests, name+" == "+first)
		case 1:
			tests = append(tests, name+" == "+first, name+" == "+last)
		default:
			tests = append(tests, first+" <= "+name+" && "+name+" <= "+last)
		}
	}
	return tests
}

// insideTest returns the test that a character is in a set.
func insideTest(name string, set partial.ByteSet) (string, bool) {
	set = testedPart(set)
	return strings.Join(rangeTests(name, set), " || "), set != partial.ByteSet{}
}

// outsideTest returns the test that a byte is not in a set. It names the gaps or the members, whichever reads better.
func outsideTest(name string, set partial.ByteSet) (string, bool) {
	set = testedPart(set)
	if !isUseful(set) {
		return "", false
	}
	members := set.List()
	first, last := members[0], members[len(members)-1]
	gaps := partial.Range{First: first, Last: last}.Set().Without(set)
	if len(gaps.List()) > len(members)/2 {
		return "!(" + strings.Join(rangeTests(name, set), " || ") + ")", true
	}
	var tests []string
	if first > 0 {
		tests = append(tests, name+" < "+spellByte(first))
	}
	tests = append(tests, name+" > "+spellByte(last))
	return strings.Join(append(tests, rangeTests(name, gaps)...), " || "), true
}
