package unpack

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// gzipped compresses a text so many times over.
func gzipped(text string, times int) string {
	for range times {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, text) // a buffer cannot fail
		_ = w.Close()
		text = packed.String()
	}
	return text
}

func unpacked(ctx context.Context, file string) (*Stream, string, error) {
	s, err := New(ctx, strings.NewReader(file))
	if err != nil {
		return nil, "", err
	}
	defer s.Close()
	content, err := io.ReadAll(s)
	return s, string(content), Explain(err)
}

func TestEveryPackingGivesTheSameContent(t *testing.T) {
	const text = "goroutine 1 [running]:\n"
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		file   string
		layers int
	}{
		"plain":                    {text, 0},
		"gzip":                     {gzipped(text, 1), 1},
		"as many layers as can be": {gzipped(text, mostLayers), mostLayers},
		"two gzip members":         {gzipped(text[:9], 1) + gzipped(text[9:], 1), 1},
		"a line ending after gzip": {gzipped(text, 1) + "\r\n", 1},
		"gzip in zstd":             {string(encoder.EncodeAll([]byte(gzipped(text, 1)), nil)), 2},
		"curl -i with a redirect":  {"HTTP/1.1 302 Found\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\n\r\n" + gzipped(text, 1), 1},
	} {
		s, got, err := unpacked(t.Context(), c.file)
		if err != nil || got != text || s.Layers != c.layers || s.Format != Text {
			t.Errorf("%s: got %q, %+v, %v", name, got, s, err)
		}
	}
}

func TestTheFormatIsToldByContent(t *testing.T) {
	for content, want := range map[string]Format{
		"go 1.23 trace\x00\x00\x00\x01":                 Trace,
		"PK\x03\x04\x14\x00":                            Zip,
		strings.Repeat("\x00", 257) + "ustar\x0000":     Tar,
		"\x7fELF\x02\x01":                               Executable,
		"\x0a\x04\x08\x01\x10\x02\x48\x05":              Protobuf,
		"\x1b[31mpanic: in colour\x1b[0m\n":             Text,
		"h\x00e\x00a\x00p\x00 \x00p\x00r\x00o\x00f\x00": Text,
		"\x89PNG\r\n\x1a\n\x00\x00\x00\x0d":             Other,
	} {
		if s, _, err := unpacked(t.Context(), content); err != nil || s.Format != want {
			t.Errorf("%.20q: got %+v, %v, want format %d", content, s, err, want)
		}
	}
}

func TestABadFileSaysWhatIsWrong(t *testing.T) {
	packed := gzipped("some text\n", 1)
	for file, want := range map[string]string{
		"":                                  "is empty",
		gzipped("", 1):                      "is empty",
		packed[:len(packed)-6]:              "is cut short",
		"go 1.2":                            "is cut short",
		packed[:len(packed)-8] + "wrongsum": "is damaged",
		"\x1f\xef\xbf\xbd\x08\x00":          "saved as text",
		"--- heapz 1 ---\nformat = java\n":  "old Java format",
		"heap profile: 1: 8 [1: 8] @ heap_v2/524288\n":             "old C++ format",
		"\x00\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00\x10\x27": "old C++ format",
		"\xfd7zXZ\x00\x00":            "a format that whet does not read",
		gzipped("text", mostLayers+1): "past whet's limit",
	} {
		if _, _, err := unpacked(t.Context(), file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		unpacked, packed int64
		allowed          bool
	}{
		{64 << 20, 1, true},
		{65 << 20, 1 << 10, false},
		{300 << 20, 1 << 20, true},
		{301 << 20, 1 << 20, false},
		{16 << 30, 8 << 30, true},
		{16<<30 + 1, 8 << 30, false},
	} {
		if err := Check(c.unpacked, c.packed); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnInterruptIsNotCalledDamage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := unpacked(ctx, "text"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
