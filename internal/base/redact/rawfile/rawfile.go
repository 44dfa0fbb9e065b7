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
	"strings"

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
func Copy(to io.Writer, from *bufio.Reader) error { return CopyWithPaths(to, from, nil) }

// CopyWithPaths is Copy for a file that names source files by temporary paths, which paths replaces. It may be nil.
func CopyWithPaths(to io.Writer, from *bufio.Reader, paths *strings.Replacer) error {
	realPaths := func(text string) string { return text }
	if paths != nil {
		realPaths = paths.Replace
	}
	format := FormatOf(from)
	if format == Trace {
		return copyTrace(to, from, realPaths)
	}
	content, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	if format == Profile {
		content = maskProfile(content, realPaths)
	} else {
		content = maskText(realPaths(string(content)))
	}
	_, err = to.Write(content)
	return err
}

func maskText(content string) []byte {
	out := make([]byte, 0, len(content))
	for line := range strings.Lines(redact.DumpLabels(content)) {
		if strings.HasPrefix(line, "Benchmark") {
			name, _, _ := strings.Cut(line, " ")
			line = redact.Text(name) + line[len(name):]
		}
		out = append(out, line...)
	}
	return out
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
