package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"
)

func TestAClosedPipeLeavesTheExitStatusAlone(t *testing.T) {
	dir := t.TempDir()
	var goroutines bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&goroutines, 0); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"old.txt":         strings.Repeat("BenchmarkA 100 100 ns/op\n", 6),
		"slow.txt":        strings.Repeat("BenchmarkA 100 200 ns/op\n", 6),
		"one.txt":         "BenchmarkA 100 200 ns/op\n",
		"goroutine.pprof": goroutines.String(),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("WHET_DIR", t.TempDir())
	for line, want := range map[string]int{
		"compare old.txt slow.txt --max-regression 5%":            exitGate,
		"compare old.txt slow.txt --max-regression 5% --json":     exitGate,
		"compare old.txt slow.txt --max-regression 5% --markdown": exitGate,
		"compare old.txt one.txt --max-regression 5% --json":      exitUndecided,
		"compare old.txt old.txt --max-regression 5% --json":      exitDone,
		"compare old.txt missing.txt --json":                      exitBadInput,
		"analyze old.txt --fail-on rules --json":                  exitGate,
		"analyze old.txt --fail-on rules --format sarif":          exitGate,
		"analyze old.txt --format sarif":                          exitDone,
		"export goroutine.pprof --format folded":                  exitDone,
		"report goroutine.pprof -o -":                             exitDone,
	} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_ = reader.Close()
		var stderr bytes.Buffer
		got := Main(append(strings.Fields(line), "-C", dir), writer, &stderr)
		_ = writer.Close()
		if got != want || strings.Contains(stderr.String(), "pipe") {
			t.Errorf("%s: exit status %d, want %d\n%s", line, got, want, &stderr)
		}
	}
}
