package verify

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
)

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		fixture.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		fixture.Must(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
}

const gone = "(removed)"

func relative(root string, files gotool.Files) map[string]string {
	texts := map[string]string{}
	for path, content := range files {
		rel, _ := filepath.Rel(root, path)
		if texts[filepath.ToSlash(rel)] = string(content); content == nil {
			texts[filepath.ToSlash(rel)] = gone
		}
	}
	return texts
}

func TestAPatchFindsItsFiles(t *testing.T) {
	repo := t.TempDir()
	root := filepath.Join(repo, "mod")
	write(t, root, map[string]string{"api/f.go": "a\n", "f.go": "a\n", "api/my file.go": "a\n"})
	const hunk = "@@ -1 +1 @@\n-a\n+b\n"
	git := "diff --git a/api/f.go b/api/f.go\n--- a/api/f.go\n+++ b/api/f.go\n" + hunk
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(git, "\n", "\r\n"))
	fixture.Must(t, err)
	changed := map[string]string{"api/f.go": "b\n"}
	for name, c := range map[string]struct {
		patch string
		want  map[string]string
	}{
		"git":             {git, changed},
		"BOM":             {"\uFEFF" + git, changed},
		"UTF-16":          {wide, changed},
		"no prefix":       {strings.NewReplacer("a/api", "api", "b/api", "api").Replace(git), changed},
		"the repository":  {strings.ReplaceAll(git, "/api", "/mod/api"), changed},
		"a copy before":   {"--- api/f.go.orig\t2026-01-02 03:04:05\n+++ api/f.go\t2026-01-02 03:04:06\n" + hunk, changed},
		"a copy after":    {"--- api/f.go\n+++ /elsewhere/faster.go\n" + hunk, changed},
		"two folders":     {"--- old/api/f.go\n+++ new/api/f.go\n" + hunk, changed},
		"backslashes":     {"--- api\\f.go\n+++ api\\f.go\n" + hunk, changed},
		"a space":         {"--- a/api/my file.go\t\n+++ b/api/my file.go\t\n" + hunk, map[string]string{"api/my file.go": "b\n"}},
		"a series":        {git + "-- \n\nFrom x\n" + strings.Replace(git, "-a\n+b", "-b\n+c", 1), map[string]string{"api/f.go": "c\n"}},
		"a rename":        {"diff --git a/f.go b/g.go\nrename from f.go\nrename to g.go\n", map[string]string{"f.go": gone, "g.go": "a\n"}},
		"adds and erases": {"--- /dev/null\n+++ b/n.go\n@@ -0,0 +1 @@\n+n\n--- a/f.go\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", map[string]string{"f.go": gone, "n.go": "n\n"}},
	} {
		p, err := ReadPatch(name, strings.NewReader(c.patch))
		fixture.Must(t, err)
		files, err := p.apply(nil, []string{root, repo})
		if got := relative(root, files); err != nil || !maps.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestTheMeasuredSourceComesBack(t *testing.T) {
	t.Setenv("WHET_DIR", "")
	root, err := filepath.EvalSymlinks(t.TempDir())
	fixture.Must(t, err)
	const secret = "package m // db://me:hunter22@host\n"
	write(t, root, map[string]string{"a.go": "package m\n", "secret.go": secret, "other/b.go": "package other\n"})
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}} {
		if out, err := exec.Command("git", append([]string{"-C", root}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	r, err := run.StoreFor(root).Create(run.Manifest{Dir: root, Sources: run.SumFiles([]string{filepath.Join(root, "a.go"), filepath.Join(root, "secret.go")})})
	fixture.Must(t, err)
	if _, kept := r.Copy(run.Sum([]byte(secret))); kept {
		t.Error("a secret was stored")
	}
	write(t, root, map[string]string{"a.go": "edited", "secret.go": "edited", "other/b.go": "edited", "new.go": "package m\n"})
	want := map[string]string{"a.go": "package m\n", "secret.go": secret, "other/b.go": "package other\n", "new.go": gone}
	files, _, err := measured(t.Context(), r)
	if got := relative(root, files); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}

	// An earlier release kept only the sums of the build.
	fixture.Must(t, os.Remove(r.File("tree.json")))
	fixture.Must(t, os.RemoveAll(filepath.Join(root, ".whet", "sources")))
	delete(want, "other/b.go")
	files, _, err = measured(t.Context(), r)
	if got := relative(root, files); err != nil || !maps.Equal(got, want) {
		t.Errorf("with git alone, got %q, %v", got, err)
	}
}
