// Package rawfile masks the secrets in files as Go writes them: the labels of profiles and goroutine
// dumps, and the logs, tasks and regions of execution traces. Stacks and figures stay as they are,
// and Go's own tools still open the result.
//
// The probe package imports this one, so it must import only the standard library. It therefore
// walks the formats itself, and only as far as it needs to find their strings.
package rawfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/base/redact"
)

// Format is the way in which a file is encoded.
type Format int

// The formats.
const (
	Text    Format = iota // a dump, a GC log, metrics or benchmark results
	Profile               // gzipped protobuf
	Trace
)

// FormatOf tells a format by the first bytes, which it leaves to be read.
func FormatOf(from *bufio.Reader) Format {
	head, _ := from.Peek(len("go 1.")) // a shorter file is text
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		return Profile
	case string(head) == "go 1.":
		return Trace
	}
	return Text
}

// Copy copies a file with its secrets masked. Of a trace it holds about one second at a time.
func Copy(to io.Writer, from *bufio.Reader) error {
	format := FormatOf(from)
	if format == Trace {
		return copyTrace(to, from)
	}
	content, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	if format == Profile {
		content = maskProfile(content)
	} else {
		content = maskText(content)
	}
	_, err = to.Write(content)
	return err
}

// label is one pair as a dump prints it. Since Go 1.27, a key or a value that needs no quotes has none.
var label = sync.OnceValue(func() *regexp.Regexp {
	const text = `("(?:[^"\\]|\\.)*"|[^\s"{}:,]+)`
	return regexp.MustCompile(text + `: ?` + text)
})

func maskText(content []byte) []byte {
	out := make([]byte, 0, len(content))
	for line := range bytes.Lines(content) {
		open := bytes.IndexByte(line, '{')
		switch {
		case open >= 0 && (bytes.HasPrefix(line, []byte("goroutine ")) || bytes.HasPrefix(line, []byte("# labels:"))):
			out = append(append(out, line[:open]...), label().ReplaceAllStringFunc(string(line[open:]), maskLabel)...)
		case bytes.HasPrefix(line, []byte("Benchmark")):
			name, _, _ := bytes.Cut(line, []byte(" "))
			out = append(append(out, redact.Text(string(name))...), line[len(name):]...)
		default:
			out = append(out, line...)
		}
	}
	return out
}

func maskLabel(pair string) string {
	parts := label().FindStringSubmatch(pair)
	key, value := unquote(parts[1]), unquote(parts[2])
	if masked := redact.Field(key, value); masked != value {
		pair = strings.TrimSuffix(pair, parts[2]) + strconv.Quote(masked)
	}
	if masked := redact.Text(key); masked != key {
		pair = strconv.Quote(masked) + strings.TrimPrefix(pair, parts[1])
	}
	return pair
}

func unquote(text string) string {
	if unquoted, err := strconv.Unquote(text); err == nil {
		return unquoted
	}
	return text
}

// cursor reads varints, of which both profiles and traces are made.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

func (c *cursor) more() bool { return c.at < len(c.data) && !c.bad }

func (c *cursor) number() uint64 {
	value, size := binary.Uvarint(c.data[c.at:])
	if size <= 0 {
		c.bad = true
		return 0
	}
	c.at += size
	return value
}

func (c *cursor) take(length uint64) []byte {
	if c.bad || length > uint64(len(c.data)-c.at) {
		c.bad = true
		return nil
	}
	c.at += int(length)
	return c.data[c.at-int(length) : c.at]
}

// sized reads a length, and so many bytes.
func (c *cursor) sized() []byte { return c.take(c.number()) }

func appendSized(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}
