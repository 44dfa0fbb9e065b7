//go:build go1.22

package replay

// This file writes the punctuation and the strings of JSON.

import (
	"encoding/base64"
	"unicode/utf8"
)

func (e *encoder) write(text string) { e.out = append(e.out, text...) }

func (e *encoder) comma() {
	if last := e.out[len(e.out)-1]; last != '{' && last != '[' {
		e.write(",")
	}
}

func (e *encoder) key(name string) {
	e.comma()
	e.quote(name)
	e.write(":")
}

// open starts an object with one of the special keys. The caller writes its value, and the closing brace.
func (e *encoder) open(key string) { e.write(`{"` + key + `":`) }

func (e *encoder) special(key, value string) {
	e.open(key)
	e.quote(value)
	e.write("}")
}

func (e *encoder) missing(what string) {
	e.holes++
	e.special("$missing", what)
}

func (e *encoder) quote(text string) {
	const hex = "0123456789abcdef"
	e.write(`"`)
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"', c == '\\':
			e.out = append(e.out, '\\', c)
		case c == '\n':
			e.write(`\n`)
		case c < ' ':
			e.out = append(e.out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			e.out = append(e.out, c)
		}
	}
	e.write(`"`)
}

func (e *encoder) text(text string) {
	if len(e.out)+len(text) > mostCallBytes {
		panic(tooLarge{})
	}
	if utf8.ValidString(text) {
		e.quote(text)
	} else {
		e.special("$base64", base64.StdEncoding.EncodeToString([]byte(text)))
	}
}
