package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/stack"
)

func gzipped(content []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write(content)
	_ = z.Close()
	return b.Bytes()
}

func zstandard(content []byte) []byte {
	z, _ := zstd.NewWriter(nil)
	return z.EncodeAll(content, nil)
}

func zipped(name string, content []byte) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	w, _ := z.Create(name)
	_, _ = w.Write(content)
	_ = z.Close()
	return b.Bytes()
}

func tarred(name string, content []byte) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	_ = w.WriteHeader(&tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/etc/passwd"})
	_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
	_, _ = w.Write(content)
	_ = w.Close()
	return b.Bytes()
}

func times(n int, pack func([]byte) []byte, content []byte) []byte {
	for range n {
		content = pack(content)
	}
	return content
}

func TestPackingsAndTheirLimits(t *testing.T) {
	var b bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&b, 0)
	profile := b.Bytes()
	deep := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "cpu"}}})
	deep.Add(make([]stack.Frame, stack.Deepest+1), nil, 1)
	zipOf := func(content []byte) []byte { return zipped("z", content) }
	huge := bytes.Repeat([]byte("all work and no play\n"), 4<<20)
	outside := filepath.Join(t.TempDir(), "escaped")
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"gzipped twice, and a newline": {append(gzipped(profile), '\n'), "in [goroutine]"},
		"zstd":                         {zstandard(profile), "in [goroutine]"},
		"with HTTP headers":            {append([]byte("HTTP/1.1 200 OK\r\nA: b\r\n\r\n"), profile...), "in [goroutine]"},
		"nested":                       {gzipped(tarred("a/b.zip", gzipped(zipped("p", profile)))), "in:a/b.zip:p [goroutine]"},
		"a path out of a tar":          {tarred(outside, profile), "[goroutine]"},
		"a path out of a zip":          {zipped("../../../../../../.."+outside, profile), "[goroutine]"},
		"empty":                        {gzipped(nil), "is empty"},
		"blank":                        {[]byte("\r\n"), "is empty"},
		"HTML":                         {gzipped([]byte("\n<!DOCTYPE HTML><title>Sign in</title>")), "is an HTML page"},
		"saved by PowerShell":          {[]byte("\xff\xfe\x1f\x00\x39\x20\x08\x00"), "saved as text"},
		"a cut zip":                    {zipOf(profile)[:200], "is cut short"},
		"a cut tar":                    {tarred("p", profile)[:1200], "is cut short"},
		"cut zstd":                     {zstandard(profile)[:99], "is cut short"},
		"nested too deep":              {times(5, zipOf, profile), "nested more than 4 deep"},
		"packed too often":             {times(4, gzipped, profile), "compressed more than 4 times"},
		"a bomb":                       {zstandard(huge), "too large when unpacked"},
		"a bomb in a zip":              {zipOf(huge), "too large when unpacked"},
		"too deep a profile":           {prof.Bytes(deep.Set()), "deeper than 10,000 frames"},
		"too deep a dump":              {[]byte("goroutine 1 [running]:\n" + strings.Repeat("a.f()\n\ta.go:1 +0x1\n", stack.Deepest+2)), "deeper than 10,000 frames"},
	} {
		g := &Gatherer{Stdin: bytes.NewReader(c.content)}
		files, err := g.Gather(t.Context(), "-")
		got := fmt.Sprint(err)
		for _, f := range files {
			content := Read(t.Context(), f)
			got += fmt.Sprint(" ", strings.Replace(f.Name, "standard input", "in", 1), " ", content.Kinds(), content.Err)
		}
		if g.Close(); len(files) != 1 || !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", name, got)
		}
		left := []string{outside}
		if g.scratch != nil {
			left = append(left, g.scratch.Path)
		}
		for _, path := range left {
			if _, err := os.Lstat(path); err == nil {
				t.Errorf("%s left %s", name, path)
			}
		}
	}
}
