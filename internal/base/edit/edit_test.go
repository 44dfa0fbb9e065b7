package edit

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
	os.Exit(m.Run())
}

func write(t interface{ Fatal(...any) }, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o640); err != nil {
		t.Fatal(err)
	}
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

var text = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a\n", "b\n", "\n", "c\r\n", "\tx := 1\n", "-- d\n", "++ e\n", "é\n", "\\ f\n", "end"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 30).Draw(t, "lines"), "")
})

func TestGitAppliesEveryPatch(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git")
	}
	// The module is a subfolder of its repository, as many are.
	dir := filepath.Join(t.TempDir(), "module")
	if out, err := exec.Command("git", "init", filepath.Dir(dir)).CombinedOutput(); err != nil || os.Mkdir(dir, 0o755) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a.go", "with space.go", "é.go"}).Draw(t, "name")
		before := text.Draw(t, "before")
		after := text.Filter(func(s string) bool { return s != before }).Draw(t, "after")
		write(t, filepath.Join(dir, name), before)
		git := exec.Command("git", "-c", "core.autocrlf=false", "apply")
		git.Dir, git.Stdin = dir, strings.NewReader(Patch(name, []byte(before), []byte(after)))
		if out, err := git.CombinedOutput(); err != nil || read(filepath.Join(dir, name)) != after {
			t.Fatalf("%v: %s", err, out)
		}
	})
}

func TestRebaseOntoItselfGivesTheChangedLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := []byte(text.Draw(t, "before")), []byte(text.Draw(t, "after"))
		if got := Rebase(before, before, after); !slices.Equal(lines(got), lines(after)) {
			t.Fatalf("got %q", got)
		}
		if got := Rebase(before, after, after); string(got) != string(before) {
			t.Fatalf("no change gave %q", got)
		}
	})
}

func TestRebaseKeepsTheFileAsItWasSaved(t *testing.T) {
	saved := "\ufeffpackage p\r\n\r\n\r\nvar  a=1\r\nvar b = 2\r\nvar c = 3"
	base := "package p\n\nvar a = 1\nvar b = 2\nvar c = 3\n"
	got := Rebase([]byte(saved), []byte(base), []byte(strings.Replace(base, "b = 2", "b = 4", 1)))
	if want := strings.Replace(saved, "b = 2", "b = 4", 1); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLineNumbers(t *testing.T) {
	before, after := []byte("a\nb\nc\nd\n"), []byte("new\na\nB\nd\n")
	if got := ChangedLines(before, after); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("changed lines: %v", got)
	}
	for line, want := range map[int]int{2: 1, 3: 2, 4: 4} {
		if got := LineBefore(before, after, line); got != want {
			t.Errorf("line %d came from %d, not %d", line, want, got)
		}
	}
}

func TestWriteAllIsAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "a"), filepath.Join(dir, "link")
	write(t, target, "old")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	if WriteAll(map[string][]byte{link: []byte("new"), filepath.Join(dir, "missing", "b"): nil}) == nil || read(target) != "old" {
		t.Errorf("a failed write left %q", read(target))
	}
	if err := WriteAll(map[string][]byte{link: []byte("new")}); err != nil || read(target) != "new" {
		t.Errorf("got %q, %v", read(target), err)
	}
	entries, _ := os.ReadDir(dir)
	if info, _ := os.Stat(target); len(entries) != 2 || entries[1].Type() != os.ModeSymlink || info.Mode().Perm() != 0o640 {
		t.Errorf("left %v, with mode %v", entries, info.Mode())
	}
}
