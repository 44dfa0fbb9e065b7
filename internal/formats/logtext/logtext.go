// Package logtext gets back the lines that a program wrote, from whatever a log collector, an
// editor or a chat made of them.
//
// It undoes encodings and escapes. It leaves prefixes, such as timestamps, which have no end that
// can be told in general: readers look for what they know anywhere in a line.
package logtext

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"html"
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/unpack"
)

// longestLine holds the largest dump that Go writes, 64 MiB, as one escaped field.
const longestLine = 128 << 20

// Line is one line of a program's output.
type Line struct {
	Text   string
	Field  string // of the JSON or logfmt record that held it
	Source string // the pod, host or package that the record names
}

// Scan calls each on every line of a text.
func Scan(r *bufio.Reader, each func(Line)) error {
	lines := bufio.NewScanner(Decoded(r))
	lines.Buffer(make([]byte, 64<<10), longestLine)
	lines.Split(splitLines())
	u := &unwrapper{each: each, unfinished: map[Line]string{}}
	for lines.Scan() {
		u.line(Line{Text: lines.Text()}, 0)
	}
	u.flush()
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fault.New("has a line of more than %d MiB, which is past whet's limit", longestLine>>20).Try("check that it is the right file")
	}
	return unpack.Explain(lines.Err())
}

// Decoded turns text into UTF-8, from UTF-16 or from after a byte order mark.
func Decoded(text io.Reader) io.Reader {
	r := bufio.NewReader(text)
	head, _ := r.Peek(512) // an error comes again with the next read
	var fallback transform.Transformer = transform.Nop
	switch unpack.WideOrder(head) {
	case binary.LittleEndian:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case binary.BigEndian:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(r, unicode.BOMOverride(fallback))
}

// splitLines ends a line at either character, so CRLF gives an empty line too. No reader minds those.
// It remembers how far it has searched, or a long line would be searched again at every read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if i := bytes.IndexAny(data[searched:], "\r\n"); i >= 0 {
			i, searched = i+searched, 0
			return i + 1, data[:i], nil
		}
		searched = len(data)
		if atEOF && len(data) > 0 {
			searched = 0
			return len(data), data, nil
		}
		return 0, nil, nil
	}
}

type unwrapper struct {
	each       func(Line)
	unfinished map[Line]string // lines that a collector split, by their field and source
}

// mostWrappings allows for a logger's record inside a container's, inside a collector's export.
const mostWrappings = 4

// escapedBreaks are how syslog, a copy of a JSON string and a web page spell a line break.
var (
	escapedBreaks = []string{"#012", `\n\t`, `]:\n`, `\n#`, `P\n`, `/op\n`, `:\ncycles`, "<br"}
	unescape      = strings.NewReplacer("#012", "\n", "#015", "", `\r`, "", `\n`, "\n", `\t`, "\t", `\"`, `"`, `\/`, "/", `\u003e`, ">", "<br>", "\n", "<br/>", "\n", "<br />", "\n")
)

func (u *unwrapper) line(l Line, depth int) {
	// Kubernetes marks each piece of a long line with P, and the last with F. A piece can end in a space.
	if at, rest, ok := strings.Cut(l.Text[:min(len(l.Text), 60)], " std"); ok && depth == 0 && len(rest) >= 6 && (rest[3:6] == " P " || rest[3:6] == " F ") {
		key := Line{Field: "std" + rest[:3]}
		l.Text = u.unfinished[key] + l.Text[len(at)+10:]
		if rest[4] == 'P' && len(l.Text) < longestLine {
			u.unfinished[key] = l.Text
			return
		}
		delete(u.unfinished, key)
	}
	l.Text = strings.TrimRight(l.Text, " \t")
	if l.Text == "" {
		return
	}
	l.Text = withoutColour(l.Text)
	if depth < mostWrappings && u.record(l, depth) {
		return
	}
	if strings.ContainsAny(l.Text, `#\<`) && containsAny(l.Text, escapedBreaks) {
		for l.Text = range strings.SplitSeq(unescape.Replace(l.Text), "\n") {
			u.emit(l)
		}
		return
	}
	u.emit(l)
}

func containsAny(text string, parts []string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

var (
	colour = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\x1b|#033|\^\[|␛)\[[0-9;?]*[A-Za-z]`) })
	markup = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`</?(?:pre|code|span|div|p|td|tr|li|a|b)(?: [^<>]*)?>`)
	})
	// typography undoes what word processors, chats and Markdown do to text.
	typography = strings.NewReplacer("\u00a0", " ", "\u2003", " ", "\u2002", " ", "\u202f", " ", "\u200b", "", "\ufeff", "", "\u00ad", "", "…", "...", "→", "->", "“", `"`, "”", `"`,
		"#011", "\t", "^I", "\t", `\*`, "*", `\_`, "_", `\[`, "[", `\]`, "]", "`", " ", "\x00", "", "\x1a", "")
)

func withoutColour(text string) string {
	if strings.Contains(text, "[") && containsAny(text, []string{"\x1b", "#033[", "^[[", "␛"}) {
		return colour().ReplaceAllString(text, "")
	}
	return text
}

func (u *unwrapper) emit(l Line) {
	plain := true
	for i := 0; i < len(l.Text) && plain; i++ {
		c := l.Text[i]
		plain = c < 0x80 && c != '#' && c != '\\' && c != '`' && c != '&' && c != '<' && c != '^' && c != 0 && c != 0x1a
	}
	if !plain {
		if strings.Contains(l.Text, "<") {
			l.Text = markup().ReplaceAllString(l.Text, "")
		}
		if strings.Contains(l.Text, ";") {
			l.Text = html.UnescapeString(l.Text)
		}
		l.Text = typography.Replace(l.Text)
	}
	l.Text = strings.TrimRight(l.Text, " \t")
	if l.Text != "" {
		u.each(l)
	}
}

// Origin is what a line's prefix says of who wrote it: its words, without times and numbers.
func Origin(prefix string) string {
	const calendar = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun UTC"
	var words []string
	for word := range strings.FieldsSeq(prefix[:min(len(prefix), 300)]) {
		if strings.Trim(word, "0123456789:.,-+/TZ[]()|>#") != "" && strings.Count(word, ":") < 2 && !strings.HasSuffix(strings.TrimRight(word, ",}"), "=") && (len(word) != 3 || !strings.Contains(calendar, word)) {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}
