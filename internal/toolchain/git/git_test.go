package git

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/fspath"
)

// script runs shell commands in a new folder, which it returns.
func script(t *testing.T, commands string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if _, missing := exec.LookPath("git"); missing != nil || filepath.Separator != '/' {
		t.Skip("needs git and a shell")
	}
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=test -c user.email=test@example.com -c protocol.file.allow=always "$@"; }`+"\n"+commands)
	cmd.Dir = dir
	if out, failed := cmd.CombinedOutput(); err != nil || failed != nil {
		t.Fatalf("%v %v\n%s", err, failed, out)
	}
	return dir
}

func open(t *testing.T, dir string) (*Repo, func(ref string) Commit) {
	r, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return r, func(ref string) Commit {
		c, err := r.Resolve(t.Context(), ref)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
}

func TestExport(t *testing.T) {
	dir := script(t, `
mkdir sibling; echo sibling > sibling/file; printf 'go 1.24\nuse ./app\nuse ./sibling\n' > go.work
git init -q lib; (cd lib; echo one > file; echo "*.made" > .gitignore; git add .; git commit -qm one)
git init -q app; cd app
git submodule -q add ../lib sub; echo old > 'a b'; echo gone > gone; ln -s gone link; echo '*.gen' > .gitignore
git add .; git commit -qm first; git tag v1
(cd sub; echo made > z.made; echo two > file; git commit -qam two); git commit -qam second
echo new > 'a b'; rm gone; echo loose > loose; echo made > x.gen; mkdir later; echo later > later/file; echo made > later/y.gen
`)
	t.Setenv("GIT_INDEX_FILE", filepath.Join(dir, "app", ".git", "index")) // as in a hook
	r, commit := open(t, filepath.Join(dir, "app"))
	for c, want := range map[Commit]map[string]string{
		commit("v1"): {"a b": "old", "link": "gone", "sub/file": "one", "sub/z.made": "made", "loose": "", "x.gen": "made", "later/y.gen": "", "../sibling/file": "sibling"},
		{}:           {"a b": "new", "gone": "", "sub/file": "two", "sub/z.made": "made", "loose": "loose", "x.gen": "made", "later/y.gen": "made", "../sibling/file": "sibling"},
	} {
		root, _, err := r.Export(t.Context(), c, t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		for name, content := range want {
			if got, _ := os.ReadFile(filepath.Join(root, name)); strings.TrimSpace(string(got)) != content {
				t.Errorf("%q: %s holds %q, want %q", c.Subject, name, got, content)
			}
		}
	}
}

func TestExportCopiesTheLargeIgnoredFoldersThatABuildNeeds(t *testing.T) {
	dir := script(t, `
git init -q; printf 'dist\ngen\nvideos\nassets.go\n' > .gitignore; printf 'module app\ngo 1.24\n' > go.mod
mkdir -p web/static/dist gen videos; echo a > web/static/a; echo page > web/static/dist/page; echo 'package gen' > gen/gen.go
echo 'package web' > web/web.go
printf 'package web\nimport "embed"\n//go:embed all:static\nvar Files embed.FS\n' > web/assets.go
git add .; git commit -qm first`)
	for _, name := range []string{"web/static/dist", "gen", "videos"} {
		large := filepath.Join(dir, name, "large")
		if err := errors.Join(os.WriteFile(large, nil, 0o600), os.Truncate(large, mostCopied+1)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Truncate(filepath.Join(dir, "videos", "large"), 1<<30); err != nil {
		t.Fatal(err)
	}
	r, commit := open(t, dir)
	root, leftOut, err := r.Export(t.Context(), commit("HEAD"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	list := func(dir string) string {
		cmd := exec.Command("go", "list", "-f={{.ImportPath}} {{.EmbedFiles}}", "./...")
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	if got, want := list(root), list(dir); got != want || !strings.Contains(want, "static/dist/page") {
		t.Errorf("the copy builds\n%s\nand the checkout\n%s", got, want)
	}
	if len(leftOut) != 1 || filepath.Base(leftOut[0]) != "videos" || fspath.HasEntry(filepath.Join(root, "videos")) {
		t.Errorf("want the folder that no build needs left out, got %v", leftOut)
	}
}

func TestSuspectsReachIntoMerges(t *testing.T) {
	r, commit := open(t, script(t, `
git init -q -b main; c() { git commit -q --allow-empty -m $1; git tag $1; }
c base; git checkout -qb side; c inside; git checkout -q main; c beside; git merge -q --no-edit side`))
	got, err := r.Suspects(t.Context(), commit("HEAD").ID, []string{commit("beside").ID})
	if want := []string{commit("inside").ID, commit("HEAD").ID}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := r.Resolve(t.Context(), "--output=file"); err == nil {
		t.Error("a ref was taken for an option")
	}
}
