package mirror

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func TestBodies(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a": 1, "b": [1.0, "\u00e9"]}`, `{"b":[1,"é"],"a":1}`, ""},
		{`{"id": 9007199254740993}`, `{"id": 9007199254740992}`, "body.id value 1"},
		{`{"a": []}`, `{"a": null}`, "body.a type 1"},
		{`{"a": 1}`, `{"a": "1"}`, "body.a type 1"},
		{`{"a": null}`, `{"b": true}`, "body.a missing 1; body.b added 1"},
		{`[1, 2]`, `[1, 2, 3]`, "body length 1"},
		{`[{"a": 1}, {"a": 2}]`, `[{"a": 2}, {"a": 1}]`, "body order 1"},
		{`[{"a": 1}, {"a": 2}, {"a": 3}]`, `[{"a": 4}, {"a": 1}, {"a": 2}]`, "body order 1; body[].a value 1"},
		{`{"7": {"a": 1}, "sha256": 1}`, `{"7": {"a": 2}, "sha256": 2}`, "body.sha256 value 1; body.{id}.a value 1"},
		{`{"skipped": {"a": 1}, "x": {"y": 1}}`, `{"x": {"y": 2}}`, ""},
		{`{"took_ms": 12}`, `{"took_ms": 3}`, ""},
		{`{"a": 1}`, `{"a": 1`, "body line 1 value 1"},
		{"a\nb c", "a\nb  c", "body line 2 value 1"},
		{"a", "a\n", "body length 1"},
		{"a\nb", "b\na", "body order 1"},
		{"\x00a", "\x00b", "body value 1"},
	} {
		o := options(serve(t, says(c[0])), serve(t, says(c[1])))
		o.Ignore = []string{"skipped", "x.y"}
		if r, _ := replay(t, o, items("GET", 1)); summary(r.Differences) != c[2] {
			t.Errorf("%s against %s: got %q, want %q", c[0], c[1], summary(r.Differences), c[2])
		}
	}
}

func TestStatusesAndHeaders(t *testing.T) {
	with := func(status int, lines ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			for _, line := range lines {
				name, value, _ := strings.Cut(line, ": ")
				w.Header().Add(name, value)
			}
			w.WriteHeader(status)
		}
	}
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for want, pair := range map[string][2]http.HandlerFunc{
		"status value 1":                       {with(200, "A: 1"), with(302, "Location: "+elsewhere.String())},
		"header A missing 1; header B added 1": {with(200, "A: 1"), with(200, "B: 1")},
		"header Set-Cookie value 1":            {with(200, "Set-Cookie: id=hunter2; Secure"), with(200, "Set-Cookie: id=hunter2")},
		"reply missing 1": {with(200), func(_ http.ResponseWriter, r *http.Request) {
			panic(http.ErrAbortHandler)
		}},
	} {
		r, _ := replay(t, options(serve(t, pair[0]), serve(t, pair[1])), items("GET", 1))
		if summary(r.Differences) != want || strings.Contains(fmt.Sprint(r.Differences), "hunter2") {
			t.Errorf("got %+v, want %s", r.Differences, want)
		}
	}
}

func TestBodiesAreComparedUnpacked(t *testing.T) {
	for encoding, pack := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		r, _ := replay(t, options(serve(t, says(`{"a": 1, "b": 2}`)), serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			packer := pack(w)
			_, _ = io.WriteString(packer, `{"a": 1, "b": 3}`)
			_ = packer.Close()
		})), items("GET", 1))
		if got := summary(r.Differences); got != "body.b value 1" {
			t.Errorf("%s: got %s", encoding, got)
		}
	}
}
