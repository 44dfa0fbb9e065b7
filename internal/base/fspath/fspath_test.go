package fspath

import (
	"path/filepath"
	"testing"
)

func TestWithin(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "shop")
	for path, want := range map[string]string{".": ".", "a/b": "a/b", "..a": "..a", "../shop/a": "a", "..": "", "../shop2": "", "a/../../b": ""} {
		rel, ok := Within(dir, Resolve(dir, path))
		if ok != (want != "") || (ok && filepath.ToSlash(rel) != want) {
			t.Errorf("%s: got %q, %t", path, rel, ok)
		}
	}
	if Contains("", "a") {
		t.Error("a folder with no name holds a file")
	}
}

func TestAMissingPathIsTheSameAsNothing(t *testing.T) {
	dir := t.TempDir()
	missing := filepath.Join(dir, "missing")
	if !Same(dir, dir+string(filepath.Separator)+".") || Same(dir, t.TempDir()) || Same(missing, missing) {
		t.Error("only two names of one existing folder are the same")
	}
}
