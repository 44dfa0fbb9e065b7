package traffic

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/unpack"
)

// largestFile bounds a body, a targets file or a CSV file, all of which are held in memory.
const largestFile = 256 << 20

func tooLarge(path string) error {
	return fault.New("%s is larger than 256 MiB", path).Try("use a part of it; requests are repeated as often as needed")
}

func unreadable(err error) error {
	return fault.New("cannot read a file: %v", err).Try("check its name; it is relative to the current folder")
}

// open opens a file that the user named, unless it is known to be past the limit.
func open(path string) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	if info, err := f.Stat(); err == nil && info.Size() > largestFile {
		_ = f.Close()
		return nil, tooLarge(path)
	}
	return f, nil
}

// ReadFile reads a file that the user named, byte for byte.
func ReadFile(path string) ([]byte, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, largestFile+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) > largestFile {
		return nil, tooLarge(path)
	}
	return data, nil
}

// ReadText reads a text file, whatever its byte order mark and line endings.
func ReadText(path string) (string, error) {
	f, err := open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	var text strings.Builder
	_, err = io.Copy(&text, newTextReader(path, f, unreadable))
	return text.String(), err
}

// streamText passes a file's text to read as it comes. The file may be compressed, as a rotated log is.
func streamText(path string, read func(*bufio.Reader) error) error {
	f, err := open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	explain := func(err error) error { return fault.About(path, unpack.Explain(err)) }
	var content io.Reader = f
	if stream, err := unpack.New(context.Background(), f); err == nil {
		defer stream.Close()
		content = stream
	} else if !errors.Is(err, unpack.ErrEmpty) {
		return fault.About(path, err)
	}
	text := newTextReader(path, content, explain)
	err = read(bufio.NewReaderSize(text, 64<<10))
	if text.err != nil {
		return text.err // which is the cause of whatever the parser made of it
	}
	return err
}

// textReader gives UTF-8 whose lines end in \n, up to largestFile.
type textReader struct {
	path    string
	from    io.Reader
	explain func(error) error

	size    int
	afterCR bool
	err     error
}

func newTextReader(path string, from io.Reader, explain func(error) error) *textReader {
	return &textReader{path: path, from: transform.NewReader(from, unicode.BOMOverride(transform.Nop)), explain: explain}
}

func (t *textReader) Read(p []byte) (int, error) {
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.from.Read(p)
	if t.size <= largeInput && t.size+n > largeInput {
		collectEarly()
	}
	t.size += n
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		t.err = t.explain(err)
	case t.size > largestFile:
		t.err = tooLarge(t.path)
	case bytes.IndexByte(p[:n], 0) >= 0:
		t.err = fault.New("%s is not text: it holds a NUL byte", t.path).Try("save it as UTF-8")
	default:
		return t.normalizeLineEnds(p[:n]), err
	}
	return 0, t.err
}

// normalizeLineEnds turns \r\n and \r into \n in place, and returns the new length.
func (t *textReader) normalizeLineEnds(p []byte) int {
	if !t.afterCR && bytes.IndexByte(p, '\r') < 0 {
		return len(p)
	}
	kept := p[:0]
	for _, b := range p {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !t.afterCR {
			kept = append(kept, b)
		}
		t.afterCR = b == '\r'
	}
	return len(kept)
}

// largeInput is the size from which a file is most of the process's memory.
const largeInput = 16 << 20

// collectEarly stops the heap from growing to twice what is kept of a large file, as it would by
// default. The user's own GOGC stands.
func collectEarly() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}
