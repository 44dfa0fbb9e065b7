package redact

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean masks secrets, and spells out every character that could steer a terminal or reorder
// a line. Tabs and line feeds stay.
func Clean(text string) string {
	var b strings.Builder
	for rest := Text(text); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if (unicode.IsControl(r) && r != '\n' && r != '\t') || unicode.Is(unicode.Bidi_Control, r) || (r == utf8.RuneError && size == 1) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(rest[:size]), `"`))
		} else {
			b.WriteRune(r)
		}
		rest = rest[size:]
	}
	return b.String()
}
