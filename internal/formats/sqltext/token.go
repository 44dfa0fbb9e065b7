// Package sqltext reads SQL statements, in any dialect and without a grammar. Normalize takes the values out of
// one, Describe says how it finds its rows, and Parse reads as much as is needed to invent a plausible reply.
package sqltext

import "strings"

// token is a word, a quoted text, a placeholder or an operator.
type token struct {
	text  string
	lower string
	depth int // in parentheses, which are themselves outside
}

var operators = []string{"->>", "->", "<=", ">=", "<>", "!=", "::", "||", "@>", "<@", "@@", "&&", "#>>", "#>"}

// split leaves out white space and comments.
func split(text string) []token {
	var tokens []token
	depth := 0
	for text != "" {
		n, skip := next(text)
		word := text[:n]
		text = text[n:]
		if skip {
			continue
		}
		if word == ")" {
			depth--
		}
		tokens = append(tokens, token{word, strings.ToLower(word), depth})
		if word == "(" {
			depth++
		}
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].text == ";" {
		tokens = tokens[:len(tokens)-1]
	}
	return tokens
}

// next returns the length of the token, white space or comment with which the text starts.
func next(text string) (n int, skip bool) {
	switch c := text[0]; {
	case c <= ' ':
		return 1, true
	case strings.HasPrefix(text, "--"):
		return through(text, 2, "\n"), true
	case strings.HasPrefix(text, "/*"):
		return through(text, 2, "*/"), true
	case c == '\'' || c == '"' || c == '`':
		n = through(text, 1, text[:1])
		for n < len(text) && text[n] == c { // A doubled quote stands for itself.
			n = through(text, n+1, text[:1])
		}
		return n, false
	case c == '$' && dollarQuote(text) != "":
		quote := dollarQuote(text)
		return through(text, len(quote), quote), false
	case isDigit(c), c == '.' && len(text) > 1 && isDigit(text[1]):
		return numberLength(text), false
	}
	for _, operator := range operators {
		if strings.HasPrefix(text, operator) {
			return len(operator), false
		}
	}
	n = 1
	if inWord(text[0]) || strings.Contains("$:@?", text[:1]) {
		for n < len(text) && inWord(text[n]) {
			n++
		}
	}
	return n, false
}

// through returns the length of the text up to and with the first end at or after start, or else its whole length.
func through(text string, start int, end string) int {
	if i := strings.Index(text[start:], end); i >= 0 {
		return start + i + len(end)
	}
	return len(text)
}

// dollarQuote returns the $$ or $tag$ that opens one of PostgreSQL's strings, or "".
func dollarQuote(text string) string {
	n := 1
	for n < len(text) && inWord(text[n]) {
		n++
	}
	if n == len(text) || text[n] != '$' || isDigit(text[1]) {
		return ""
	}
	return text[:n+1]
}

// numberLength takes in forms such as 0xFF, 1_000, .5 and 1.5e-3.
func numberLength(text string) int {
	n := 1
	for ; n < len(text); n++ {
		c, afterExponent := text[n], text[n-1] == 'e' || text[n-1] == 'E'
		isSign := (c == '-' || c == '+') && afterExponent && n+1 < len(text) && isDigit(text[n+1])
		if !inWord(c) && c != '.' && !isSign {
			break
		}
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inWord(c byte) bool {
	return c == '_' || c >= 0x80 || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// join writes tokens with the same spacing, however they were spaced before.
func join(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && !noSpaceBefore[t.text] && !noSpaceAfter[tokens[i-1].text] {
			b.WriteByte(' ')
		}
		b.WriteString(t.text)
	}
	return b.String()
}

// name returns an identifier without its quotes, or "" for any other token.
func (t token) name() string {
	if t.text[0] == '"' || t.text[0] == '`' {
		return strings.Trim(t.text, "\"`")
	}
	if inWord(t.text[0]) && t.text[0] > '9' {
		return t.text
	}
	return ""
}

var (
	noSpaceBefore = set(", ) . ; ::")
	noSpaceAfter  = set("( . ::")
)

func set(words string) map[string]bool {
	m := map[string]bool{}
	for _, word := range strings.Fields(words) {
		m[word] = true
	}
	return m
}
