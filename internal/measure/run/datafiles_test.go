package run

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestChangedData(t *testing.T) {
	root, start := t.TempDir(), time.Now().Add(-time.Hour)
	r := &Run{Path: t.TempDir(), Manifest: Manifest{Root: root, Created: start}}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(content string, minutes int, names ...string) {
		for _, name := range names {
			path, at := filepath.Join(root, name), start.Add(time.Duration(minutes)*time.Minute)
			must(os.MkdirAll(filepath.Dir(path), 0o700))
			must(os.WriteFile(path, []byte(content), 0o600))
			must(os.Chtimes(path, at, at))
		}
	}
	check := func(want ...string) {
		t.Helper()
		for i := range want {
			want[i] = filepath.Join(root, want[i])
		}
		if got := r.ChangedData(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	write("a", -5, ".env", "kept.csv", "touched.csv", "removed.csv", "restored.csv")
	write("a", 1, "app.log", "out/1.txt")
	check("app.log", "out/1.txt") // by their times alone

	must(r.keepDataState())
	write("a", 9, "touched.csv")
	write("b", 9, ".env", "added.csv", "app.log", "out/2.txt", "main.go", ".git/index")
	write("b", -9, "restored.csv")
	must(os.Remove(filepath.Join(root, "removed.csv")))
	check(".env", "added.csv", "removed.csv", "restored.csv")
}
