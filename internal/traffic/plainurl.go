package traffic

import (
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
)

// A secret in a path has no name beside it, and any shape. So this file knows what is ordinary in a URL, and doubts the rest.
var (
	// urlWord matches a placeholder or an escape, or else has a run of letters and digits in its group.
	urlWord = regexp.MustCompile(`\{\{[^{}]*\}\}|%[0-9a-fA-F]{2}|([A-Za-z0-9]+)`)
	// plainWord is a small number, a version, a word, or words in camel case.
	plainWord = regexp.MustCompile(`^(?:\d{1,5}|v\d{1,2}|[A-Z]{1,8}|[A-Za-z][a-z]{0,14}(?:[A-Z][a-z]{2,14})*(?:Id|ID)?)$`)
	// longWord is long enough for a token.
	longWord = regexp.MustCompile(`[\w-]{16,}`)
)

func hasOnlyPlainWords(text string) bool {
	return !slices.ContainsFunc(urlWord.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return match[1] != "" && !plainWord.MatchString(match[1])
	})
}

// IsPlainURL reports whether a URL's path and query are made of ordinary words and small numbers, and no
// part of the path follows a name such as "token".
func IsPlainURL(text string) bool {
	_, uri, err := splitURL(text)
	path, _, _ := strings.Cut(uri, "?")
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	return err == nil && hasOnlyPlainWords(uri) && !slices.ContainsFunc(parts[:len(parts)-1], Masker{}.Secret)
}

// MaskTokens masks the long parts of a path and a query that are not made of ordinary words.
func MaskTokens(uri string) string {
	return longWord.ReplaceAllStringFunc(uri, func(word string) string {
		if hasOnlyPlainWords(word) {
			return word
		}
		return redact.Mask
	})
}
