package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whet.example/whet/examples/wordcount/prose"
)

func fileWith(t testing.TB, text []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "book.txt")
	if err := os.WriteFile(name, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestCount(t *testing.T) {
	for text, want := range map[string]Counts{
		"":                  {},
		"\n":                {Lines: 1, Bytes: 1},
		"one":               {Words: 1, Bytes: 3},
		" two\twords \r\n":  {Lines: 1, Words: 2, Bytes: 13},
		"voilà\nthe end.\n": {Lines: 2, Words: 3, Bytes: 16},
	} {
		if got, err := count(strings.NewReader(text)); got != want || err != nil {
			t.Errorf("count(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestCountFile(t *testing.T) {
	text := string(prose.Text(10_000))
	want := Counts{Lines: strings.Count(text, "\n"), Words: len(strings.Fields(text)), Bytes: len(text)}
	if got, err := countFile(fileWith(t, []byte(text))); got != want || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestUnreadableFile(t *testing.T) {
	if _, err := countFile(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := countFile(t.TempDir()); err == nil {
		t.Error("a folder was counted")
	}
}

func BenchmarkCountFile(b *testing.B) {
	for _, size := range []struct {
		name  string
		bytes int
	}{{"10KB", 10_000}, {"100KB", 100_000}} {
		b.Run(size.name, func(b *testing.B) {
			name := fileWith(b, prose.Text(size.bytes))
			for b.Loop() {
				if _, err := countFile(name); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
