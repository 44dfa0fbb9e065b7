package patterns

import "strings"

// helper is a function that the matchers of a package share. Its code is for strings.
type helper struct{ name, code string }

var (
	scanText = helper{"scanText", `// NAME returns the position behind the first of the texts that s has at i, or -1.
func NAME(s string, i int, texts ...string) int {
	for _, text := range texts {
		if i >= 0 && len(s)-i >= len(text) && s[i:i+len(text)] == text {
			return i + len(text)
		}
	}
	return -1
}`}

	scanFolded = helper{"scanFolded", `// NAME returns the position behind the first of the lower-case texts that s has at i, in any case, or -1.
func NAME(s string, i int, texts ...string) int {
	if i < 0 {
		return -1
	}
texts:
	for _, text := range texts {
		end := i
		for _, want := range text {
			if end == len(s) || s[end] < utf8.RuneSelf && rune(s[end]|0x20) != want|0x20 && want < utf8.RuneSelf {
				continue texts
			}
			r, size := utf8.DecodeRuneInString(s[end:])
			for other := r; other != want; {
				if other = unicode.SimpleFold(other); other == r {
					continue texts
				}
			}
			end += size
		}
		return end
	}
	return -1
}`}

	scanRun = helper{"scanRun", `// NAME returns the position behind the characters of a class that s has at i, or -1 if they are
// fewer than least. It takes no more than most of them, unless most is -1.
func NAME(s string, i int, inClass func(rune) bool, least, most int) int {
	n := 0
	for ; i >= 0 && i < len(s) && n != most; n++ {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !inClass(r) {
			break
		}
		i += size
	}
	if n < least {
		return -1
	}
	return i
}`}

	scanBoundary = helper{"scanBoundary", `// NAME returns i if a word starts or ends there, and otherwise -1.
func NAME(s string, i int) int {
	isWord := func(i int) bool {
		return i >= 0 && i < len(s) && (s[i] == '_' || '0' <= s[i] && s[i] <= '9' || 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z')
	}
	if isWord(i-1) == isWord(i) {
		return -1
	}
	return i
}`}

	stepBack = helper{"stepBack", `// NAME returns the position of the character in front of i.
func NAME(s string, i int) int {
	if i <= 0 {
		return i - 1
	}
	_, size := utf8.DecodeLastRuneInString(s[:i])
	return i - size
}`}

	submatches = helper{"submatches", `// NAME returns the text of each group, given where each starts and ends.
func NAME(s string, m []int) []string {
	groups := make([]string, len(m)/2)
	for i := range groups {
		if start, end := m[2*i], m[2*i+1]; start >= 0 {
			groups[i] = s[start:end]
		}
	}
	return groups
}`}
)

var forBytes = strings.NewReplacer(
	"(s string", "(s []byte", "[]string", "[][]byte", "RuneInString", "Rune",
	"s[i:i+len(text)]", "string(s[i:i+len(text)])", "s[start:end]", "s[start:end:end]",
)

// helper declares a helper for the matcher's kind of text, and returns its name.
func (w *writer) helper(h helper) string {
	if w.method.bytes {
		h = helper{h.name + "Bytes", forBytes.Replace(h.code)}
	}
	return w.scope.Declare(h.name, func(name string) string { return strings.ReplaceAll(h.code, "NAME", name) })
}
