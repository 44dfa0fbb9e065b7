package redact

import (
	"encoding/json"
	"hash/maphash"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/base/fspath"
)

// A shorter secret is masked only beside its name or in its shape. Otherwise a password such as
// "test" would be masked in every sentence, and "1" in every figure.
const (
	shortestSecret = 4
	shortestWord   = 6
)

// stockPasswords are the defaults of images and tutorials. They hide nothing, and are common words in
// source code and in messages, so they too are masked only beside their name or in their shape.
var stockPasswords = []string{
	"password", "passwd", "pass", "secret", "example", "changeme", "default", "admin", "root", "guest", "test", "testing",
	"postgres", "mysql", "mariadb", "mongodb", "redis", "rabbitmq", "elastic", "docker", "localhost",
}

func isStock(secret string) bool { return slices.Contains(stockPasswords, strings.ToLower(secret)) }

// known holds the secrets that this process was given. A CSV file can bring millions, so each is kept
// as its hash, and a search tries only the lengths of those that start with the bytes at hand.
var known struct {
	sync.Mutex
	hashes  []uint64
	sorted  int              // how many of the hashes are in order
	lengths map[uint16][]int // by the first two bytes
	starts  [1 << 16]bool    // whether lengths has an entry, which is quicker to ask
}

var seed = maphash.MakeSeed()

func startOf(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) }

var learnOwnEnvironment = sync.OnceFunc(func() { Environment(os.Environ()) })

// Also masks one more secret from now on, also where it is escaped for a URL, JSON or Go.
func Also(secret string) {
	unescaped, _ := url.PathUnescape(secret) // it is empty if the secret is not escaped text
	known.Lock()
	defer known.Unlock()
	for _, plain := range slices.Compact([]string{secret, unescaped}) {
		if len(plain) < shortestSecret || (len(plain) < shortestWord && isWord(plain)) || isStock(plain) {
			continue
		}
		if isName(plain) {
			add(plain) // it has nothing to escape
			continue
		}
		inGo := strconv.Quote(plain)
		inJSON, _ := json.Marshal(plain) // a string cannot fail
		forms := []string{
			plain, url.QueryEscape(plain), url.PathEscape(plain), url.User(plain).String(), inGo[1 : len(inGo)-1], string(inJSON[1 : len(inJSON)-1]),
		}
		slices.Sort(forms)
		for _, form := range slices.Compact(forms) {
			add(form)
		}
	}
}

// Expect makes room for so many more secrets, so that the list is not copied as it grows.
func Expect(secrets int) {
	known.Lock()
	defer known.Unlock()
	known.hashes = slices.Grow(known.hashes, secrets)
}

func add(secret string) {
	if strings.Contains(Mask, secret) {
		return
	}
	if known.lengths == nil {
		known.lengths = map[uint16][]int{}
	}
	start := startOf(secret)
	known.hashes, known.starts[start] = append(known.hashes, maphash.String(seed, secret)), true
	if !slices.Contains(known.lengths[start], len(secret)) {
		known.lengths[start] = append(known.lengths[start], len(secret))
	}
}

// isKnown needs the lock.
func isKnown(text string) bool {
	if known.sorted != len(known.hashes) {
		slices.Sort(known.hashes)
		known.hashes = slices.Compact(known.hashes)
		known.sorted = len(known.hashes)
	}
	_, found := slices.BinarySearch(known.hashes, maphash.String(seed, text))
	return found
}

// learn adds a secret, and those of its parts that a program may show alone.
func learn(name, value string) {
	Also(value)
	if isCookie(name) {
		for cookie := range strings.SplitSeq(value, ";") {
			_, content, _ := strings.Cut(cookie, "=")
			Also(strings.Trim(content, `" `))
		}
		return
	}
	if scheme, credentials, ok := strings.Cut(value, " "); ok && (isAuthorization(name) || slices.Contains([]string{"Bearer", "Basic", "Token"}, scheme)) {
		value = strings.TrimSpace(credentials)
		Also(value)
	}
	if password, ok := basicPassword(value); ok {
		Also(password)
	}
	if _, password, ok := strings.Cut(value, ":"); ok && !strings.HasPrefix(password, "//") {
		Also(password)
	}
	// It may be a list of keys, a key of several lines, or a password and the settings after it.
	for i, part := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(",;&\r\n", r) }) {
		part = strings.TrimSpace(part)
		if i == 0 || looksRandom(part) {
			Also(part)
		}
	}
}

func learnSpans(text string, spans []span) {
	for _, s := range spans {
		learn(s.name, text[s.start:s.end])
	}
}

// Environment masks, from now on, the secrets in some NAME=VALUE entries: the values of those that
// are named like one, and the passwords in addresses. The process's own are known from the start.
func Environment(entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PWD" || name == "OLDPWD" {
			continue
		}
		if holdsSecret(name, value) {
			learn(name, value)
		}
		learnSpans(value, findInValue(value))
	}
}

// Arguments masks, from now on, the secrets that Args finds: a program may print its arguments.
func Arguments(args []string) {
	for i, arg := range args {
		learnSpans(arg, findInArgument(args, i))
	}
}

// Headers masks, from now on, the credentials and every cookie in some HTTP headers: a server may echo them.
func Headers(header map[string][]string) {
	for name, values := range header {
		for _, value := range values {
			if holdsSecret(name, value) || strings.Contains(strings.ToLower(name), "auth") {
				learn(name, value)
			}
		}
	}
}

func findKnown(text string) (found []span) {
	learnOwnEnvironment()
	known.Lock()
	defer known.Unlock()
	for i := 0; i+shortestSecret <= len(text); i++ {
		if !known.starts[startOf(text[i:])] {
			continue
		}
		for _, length := range known.lengths[startOf(text[i:])] {
			if end := i + length; end <= len(text) && isKnown(text[i:end]) && !isCoincidence(text, i, end) {
				found = append(found, span{start: i, end: end})
			}
		}
	}
	return found
}

// isCoincidence reports whether a secret's letters are here as part of something else. With the
// password "billing", the function billing.Open and the file /src/billing/db.go keep their names.
func isCoincidence(text string, start, end int) bool {
	secret, before, after := text[start:end], text[:start], text[end:]
	if !isName(secret) {
		return false
	}
	// A long secret that looks random is in no name by chance.
	couldBeName := isWord(secret) || len(secret) < shortestWord
	if continuesWord(before, after) {
		return couldBeName
	}
	const delimiters = " \t\r\n\"'`=,;:@?&[]<>{}()"
	from := strings.LastIndexAny(before, delimiters) + 1
	to := len(text)
	if i := strings.IndexAny(after, delimiters); i >= 0 {
		to = end + i
	}
	token := text[from:to]
	switch {
	case strings.HasPrefix(token, "./"):
		return true
	case strings.HasPrefix(token, "/"):
		// The path of a URL can hold a secret, so a file is told by its type or by being there.
		return path.Ext(token) == ".go" || (strings.HasSuffix(before, "/") && fspath.HasEntry(text[from:end]))
	case !couldBeName:
		return false
	case strings.HasPrefix(after, "://"), strings.HasPrefix(after, ".("), strings.HasSuffix(before, "(*"):
		return true
	case from < start && isDigit(token[0]) && strings.Contains(token, "/"):
		return false // the port and the path of a URL
	}
	token = strings.TrimRight(token, ".") // which ends a sentence
	return token != secret && strings.ContainsAny(token, "./")
}

// continuesWord reports whether the text on either side belongs to the same word. An escape such as %3D or \n does not.
func continuesWord(before, after string) bool {
	if after != "" && inWord(after[0]) {
		return true
	}
	n := len(before)
	escaped := (n >= 3 && before[n-3] == '%') || (n >= 2 && before[n-2] == '\\')
	return n > 0 && inWord(before[n-1]) && !escaped
}
