//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

// BenchmarkRepeatVerify times whet verify on one small edit after another to the same function. The target is 10 s or less.
func BenchmarkRepeatVerify(b *testing.B) {
	dir := b.TempDir()
	fixture.Must(b, os.CopyFS(dir, os.DirFS("testdata/stored")))
	fixture.Must(b, os.RemoveAll(filepath.Join(dir, "home")))
	output(b, dir, "whet", "bench", "--benchtime", "200ms")
	edits := 0
	verify := func() {
		edits++
		code := fmt.Appendf(nil, "package shop\n\nfunc Join(words []string) string {\n\ts := make([]byte, 0, %d)\n"+
			"\tfor _, w := range words {\n\t\ts = append(s, w...)\n\t}\n\treturn string(s)\n}\n", 4096+edits)
		fixture.Must(b, os.WriteFile(filepath.Join(dir, "join.go"), code, 0o644))
		if got := output(b, dir, "whet", "verify"); !bytes.HasPrefix(got, []byte("accepted")) {
			b.Fatalf("got %s", got)
		}
	}
	verify()
	for b.Loop() {
		verify()
	}
}
