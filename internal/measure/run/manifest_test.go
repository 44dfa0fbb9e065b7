package run

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// holds reports whether got has all that want has. It may have more.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			if !holds(object[key], value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := got.([]any)
		for i, value := range want {
			if len(list) != len(want) || !holds(list[i], value) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(got, want)
}

// The manifests in testdata are as a release wrote them, and must never be edited.
func TestStoredManifestsOpenWhole(t *testing.T) {
	paths, _ := filepath.Glob("testdata/format*/*/manifest.json")
	if len(paths) == 0 {
		t.Fatal("there are no stored manifests")
	}
	for _, path := range paths {
		r, err := Open(filepath.Dir(path))
		if err != nil {
			t.Fatal(err)
		}
		stored, _ := os.ReadFile(path)
		read, _ := json.Marshal(r.Manifest)
		var want, got any
		if json.Unmarshal(stored, &want) != nil || json.Unmarshal(read, &got) != nil || !holds(got, want) {
			t.Errorf("%s was read as %s", path, read)
		}
	}
}

func TestANameCannotLeadOutOfItsRun(t *testing.T) {
	r := &Run{Path: t.TempDir()}
	if got := r.File("../../secret"); got != filepath.Join(r.Path, "secret") {
		t.Errorf("got %s", got)
	}
}
