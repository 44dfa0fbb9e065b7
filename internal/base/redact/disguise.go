package redact

import (
	"crypto/rand"
	"crypto/sha256"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A program's own values are disguised and not replaced by Mask, because code is to run on them. A disguise has the
// length of the secret, and letters, digits and separators where it had them.

// NamesSecret reports whether a name says that its value may be a secret.
func NamesSecret(name string) bool { return secrecyOf(name) != ordinary }

// IsSecret reports whether the value of a field, a key or a header with this name is a secret. It may be binary.
func IsSecret(name, value string) bool {
	const shortestKey = 16
	return holdsSecret(name, value) || (NamesSecret(name) && len(value) >= shortestKey && !utf8.ValidString(value))
}

// LooksRandom reports whether a value is too long and too mixed to be a word, a figure or an address.
func LooksRandom(value string) bool { return looksRandom(value) }

// Learn masks a named secret from now on, with the parts of it that a program may hold alone.
func Learn(name, value string) { learn(name, value) }

// Disguise is Output for a program's value.
func Disguise(text string) string {
	return disguise(text, slices.Concat(findKnown(text), findShapes(text), findNamed(text)))
}

// DisguiseKnown is Text for a program's value.
func DisguiseKnown(text string) string {
	return disguise(text, append(findKnown(text), findShapes(text)...))
}

// DisguiseWhole disguises a value that is a secret by its name.
func DisguiseWhole(name, value string) string {
	return disguise(value, []span{{0, len(value), name}})
}

func disguise(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	out := []byte(text)
	for _, s := range spans {
		for _, part := range secretPartsOf(text, s) {
			copy(out[part.start:], scramble(text[part.start:part.end]))
		}
	}
	return string(out)
}

// secretPartsOf leaves out the scheme of an authorization and the names of cookies, on which code branches.
func secretPartsOf(text string, s span) (parts []span) {
	value := text[s.start:s.end]
	for _, scheme := range []string{"Bearer ", "Basic ", "Token "} {
		if strings.HasPrefix(value, scheme) {
			return []span{{start: s.start + len(scheme), end: s.end}}
		}
	}
	if !isCookie(s.name) {
		return []span{s}
	}
	for cookie := range strings.SplitSeq(value, ";") {
		// The equals signs at the end of base64 follow no name.
		name := strings.IndexByte(strings.TrimRight(cookie, "="), '=') + 1
		parts = append(parts, span{start: s.start + name, end: s.start + len(cookie)})
		s.start += len(cookie) + 1
	}
	return parts
}

// disguiseKey is never stored, so a guess at a secret cannot be tested against its disguise.
var disguiseKey = sync.OnceValue(rand.Text)

// scramble gives equal secrets equal disguises, so that keys still find their entries.
func scramble(secret string) []byte {
	const separators = " \t\r\n-_.,;:=/+%&\"'\\{}[]"
	const digits, hexLetters, letters = "0123456789", "abcdef", "abcdefghijklmnopqrstuvwxyz"
	random := mathrand.New(mathrand.NewChaCha8(sha256.Sum256([]byte(disguiseKey() + secret))))
	isHex := strings.Trim(strings.ToLower(secret), digits+hexLetters+"-") == ""
	out, changed := []byte(secret), false
	for i := range out {
		c, choices := secret[i], letters
		// An escape such as %3D or \u00e9 has to stay one.
		inEscape := strings.Contains(secret[max(0, i-2):i], "%") || strings.Contains(secret[max(0, i-5):i], `\u`)
		switch {
		case strings.IndexByte(separators, c) >= 0, i > 0 && secret[i-1] == '\\':
			continue
		case isDigit(c) && (i == 0 || !isDigit(secret[i-1])):
			choices = digits[1:] // a number in JSON cannot start with 0
		case isDigit(c):
			choices = digits
		case isHex, inEscape:
			choices = hexLetters
		}
		// A short secret must not come out as itself by chance, so its first character always changes.
		for again := true; again; again = !changed && out[i] == c {
			out[i] = choices[random.IntN(len(choices))]
			if isUpper(c) {
				out[i] -= 'a' - 'A'
			}
		}
		changed = true
	}
	return out
}
