package redact

import (
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fspath"
)

// secrecy is how surely a name says that its value is a secret.
type secrecy int

const (
	ordinary secrecy = iota
	possible         // "key" or "session": only if the value looks random
	likely           // "STRIPE_KEY" or "max_tokens": unless the value is a figure
	certain          // "DB_PASS"
)

var (
	// secretParts count anywhere in a name, with or without separators.
	secretParts = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "token", "credential", "credentials",
		"apikey", "accesskey", "privatekey", "cookie", "authorization", "pwd",
	}
	// secretWords count only as whole words: "author" and "bypass" are no secrets.
	secretWords   = []string{"pass", "pw", "auth", "bearer", "jwt", "dbpass", "pgpass", "sshpass", "userpass"}
	likelyWords   = []string{"pass", "salt", "pat", "webhook"}
	possibleWords = []string{"key", "session", "sessionid", "sid", "sig", "signature", "auth"}
	// A name that ends in one of aboutWords describes a secret, as TOKEN_FILE does.
	aboutWords = []string{"file", "path", "dir", "sock", "name", "type", "mode", "method", "ttl", "timeout", "length", "size", "count", "limit"}
	// openKeys are the keys that unlock nothing.
	openKeys = []string{
		"cache", "sort", "partition", "primary", "foreign", "shard", "routing", "public", "pub", "idempotency",
		"map", "group", "lookup", "index", "row", "range", "object", "project", "lock", "hot", "num", "max", "by",
	}
	switchValues = []string{"true", "false", "yes", "no", "on", "off", "none", "null", "nil", "enabled", "disabled", "required", "optional"}
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func inWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' }
func inName(c byte) bool   { return inWord(c) || c == '.' || c == '-' }

func consistsOf(text string, allowed func(byte) bool) bool {
	for i := range len(text) {
		if !allowed(text[i]) {
			return false
		}
	}
	return text != ""
}

func isName(text string) bool { return consistsOf(text, inName) }

// isWord reports whether a value could also be an ordinary word or figure, as "postgres" and "123456" could.
func isWord(value string) bool {
	const longest = 13
	return len(value) <= longest && (isFigure(value) || consistsOf(value, func(c byte) bool { return isLetter(c) || c == '_' || c == '-' }))
}

func isFigure(value string) bool {
	if value == "" || !isDigit(value[0]) {
		return false
	}
	_, err := time.ParseDuration(value)
	return err == nil || consistsOf(value, func(c byte) bool { return isDigit(c) || c == '.' || c == '-' })
}

// isPlaceholder reports whether a value only stands for a secret, as in a format or a template.
func isPlaceholder(value string) bool {
	return slices.Contains([]string{"%s", "%v", "%q"}, value) || strings.HasPrefix(value, Mask) ||
		strings.HasPrefix(value, "${") || strings.HasPrefix(value, "{{")
}

// words splits a name such as DB_PASS, db-pass or dbPass into words in lower case.
func words(name string) (all []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		separator := i == len(name) || !isLetter(name[i])
		if !separator && (i == 0 || !isLower(name[i-1]) || !isUpper(name[i])) {
			continue
		}
		if i > start {
			all = append(all, strings.ToLower(name[start:i]))
		}
		start = i
		if separator {
			start++
		}
	}
	return all
}

func secrecyOf(name string) secrecy {
	all := words(name)
	if len(all) == 0 {
		return ordinary
	}
	last := all[len(all)-1]
	joined := strings.ReplaceAll(strings.Join(all, ""), "tokeniz", "")
	hasWord := func(list []string) bool {
		return slices.ContainsFunc(all, func(word string) bool { return slices.Contains(list, word) })
	}
	isKey := (last == "key" || last == "keys") && len(all) > 1
	switch {
	case slices.Contains(aboutWords, last):
		return ordinary
	case slices.Contains(secretWords, last), slices.ContainsFunc(secretParts, func(part string) bool { return strings.HasSuffix(joined, part) }):
		return certain
	case hasWord(likelyWords), slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(joined, part) }):
		return likely
	case isKey && slices.Contains(openKeys, all[len(all)-2]):
		return ordinary
	case isKey:
		return likely
	case hasWord(possibleWords):
		return possible
	}
	return ordinary
}

// holdsSecret reports whether a name says that this value is a secret.
func holdsSecret(name, value string) bool {
	level := secrecyOf(name)
	if level == ordinary || value == "" || isPlaceholder(value) || slices.Contains(switchValues, strings.ToLower(value)) {
		return false
	}
	if strings.ContainsAny(value, `/\`) && fspath.HasEntry(value) {
		return false // it names the file that holds the secret
	}
	switch level {
	case possible:
		return looksRandom(value)
	case likely:
		return !isWord(value) || !isFigure(value)
	}
	return true
}

// looksRandom reports whether a value is long, mixes letters and digits, and is no address or file name.
func looksRandom(value string) bool {
	const shortest = 12
	return len(value) >= shortest && strings.ContainsAny(value, "0123456789") && !isFigure(value) && !strings.ContainsAny(value, ":.")
}

// findNamed finds the values in name=value, name: value, "name":"value" and -name value.
func findNamed(text string) (found []span) {
	for i := 0; i < len(text); i++ {
		separator := text[i]
		if separator != '=' && separator != ':' && separator != ' ' {
			continue
		}
		before := text[:i]
		if separator != ' ' {
			before = strings.TrimRight(before, `"'\ `)
		}
		at := len(before)
		for at > 0 && inName(before[at-1]) {
			at--
		}
		name := before[at:]
		if name == "" || (separator == ' ' && name[0] != '-') || secrecyOf(name) == ordinary {
			continue
		}
		if s, ok := valueAfter(text, name, at, i); ok {
			found, i = append(found, s), s.end-1
		}
	}
	return found
}

// valueAfter finds the secret that follows a name. The name starts at one offset, and its separator is at another.
func valueAfter(text, name string, nameAt, separatorAt int) (s span, ok bool) {
	const longest = 16 << 10
	separator, start := text[separatorAt], separatorAt+1
	if separator == ':' || text[separatorAt-1] == ' ' {
		start = len(text) - len(strings.TrimLeft(text[start:], " "))
	}
	rest := text[start:min(len(text), start+longest)]
	rest, _, _ = strings.Cut(rest, "\n")
	if rest == "" || rest[0] == '=' || isPlaceholder(rest) || (separator == ' ' && (rest[0] == '-' || switchFlag().MatchString(name))) {
		return s, false
	}
	if from, to, enclosed := enclosedValue(rest); enclosed {
		return span{start + from, start + to, name}, holdsSecret(name, rest[from:to]) && !isPlaceholder(rest[from:])
	}
	stops := " \t\r\"'"
	switch {
	case isCookie(name), isAuthorization(name):
		stops = "\r"
	case nameAt > 0 && text[nameAt-1] == ';':
		stops = ";\r\"'" // a connection string of ADO.NET or ODBC, whose values can hold spaces
	case nameAt > 0 && (text[nameAt-1] == '?' || text[nameAt-1] == '&'):
		stops += "&#"
	}
	if end := strings.IndexAny(rest, stops); end >= 0 {
		rest = rest[:end]
	}
	value := strings.TrimRight(rest, ",;)]}")
	if separator == ':' && !colonNamesSecret(name, value) {
		return s, false
	}
	return span{start, start + len(value), name}, holdsSecret(name, value)
}

// colonNamesSecret tells "password: x" from "token.go:12", "--- PASS: TestX" and "bad token: unexpected EOF".
func colonNamesSecret(name, value string) bool {
	if secrecyOf(name) != certain || name == "PASS" || strings.HasPrefix(name, "Benchmark") || strings.HasPrefix(name, "Test") {
		return false
	}
	return !isWord(value) || strings.Contains(strings.ToLower(name), "passw")
}

// enclosedValue finds what is between the quotes or the brackets that a text starts with.
func enclosedValue(text string) (from, to int, ok bool) {
	for _, pair := range [][2]string{{`"`, `"`}, {`'`, `'`}, {`\"`, `\"`}, {"[", "]"}, {"{", "}"}} {
		if !strings.HasPrefix(text, pair[0]) {
			continue
		}
		from = len(pair[0])
		for to = from; to < len(text) && !strings.HasPrefix(text[to:], pair[1]); to++ {
			if text[to] == '\\' {
				to++
			}
		}
		return from, min(to, len(text)), true
	}
	return 0, 0, false
}

func isCookie(name string) bool { return strings.HasSuffix(strings.ToLower(name), "cookie") }

func isAuthorization(name string) bool {
	return strings.HasSuffix(strings.ToLower(name), "authorization")
}
