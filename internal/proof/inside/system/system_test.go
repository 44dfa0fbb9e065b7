package system

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPortableMasksOnlyWhatDiffers(t *testing.T) {
	findFolders()
	working, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		filepath.Join(working, "data", "1234567890.json"):       "data/1234567890.json",
		filepath.Join(os.TempDir(), "TestA3190700042", "001"):   "$TMPDIR/TestA*/001",
		filepath.Join(working, "a3190712345-3190754321-319071"): "a*-*-319071",
	} {
		if got := portablePath(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

// Package flag puts os.Args[0] in its panics and its usage, and each version is built into another folder.
func TestTheBinarysFolderIsMasked(t *testing.T) {
	defer func(name string) { startedAs = name; findFolders() }(startedAs)
	for range 2 {
		startedAs = filepath.Join(t.TempDir(), "server")
		findFolders()
		message := startedAs + " flag redefined: info"
		if !NamesOwnFile(message) || NamesOwnFile("server flag redefined: info") {
			t.Errorf("%s is not told from a text that names no file", message)
		}
		if got, want := filepath.ToSlash(Portable(message)), "$BINDIR/server flag redefined: info"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLongOutputDoesNotDependOnItsWrites(t *testing.T) {
	output := func(last byte, size int) string {
		stream := make([]byte, 2*maxText)
		stream[len(stream)-1] = last
		for ; len(stream) > 0; stream = stream[min(size, len(stream)):] {
			noteOutput(stdout, stream[:min(size, len(stream))])
		}
		return Take().Output
	}
	if output(1, 1000) != output(1, 4096) {
		t.Error("the sizes of the writes show")
	}
	if output(1, 1000) == output(2, 1000) {
		t.Error("a difference past the limit does not show")
	}
}

// Both run around every call.
func BenchmarkIdleResetAndTake(b *testing.B) {
	for range b.N {
		Reset("")
		Take()
	}
}
