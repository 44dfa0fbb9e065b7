package mutate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof/mutate"
)

const before = `package m

import "unicode/utf8"

func Cut(s string, n int) string {
	if !utf8.ValidString(s) {
		return ""
	}
	// The patch goes here.
	return s
}
`

const added = `	limit := n
	if limit < len(s) && n > 0 {
		s = s[:min(limit, 80)] + "~"
	}
`

func TestMutants(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	fixture.Must(t, err)
	path, after := filepath.Join(dir, "m.go"), strings.Replace(before, "\t// The patch goes here.\n", added, 1)
	fixture.Must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\n\ngo 1.24\n"), 0o644))
	fixture.Must(t, os.WriteFile(path, []byte(after), 0o644))
	patch, err := mutate.Load(t.Context(), dir, nil, map[string][]byte{path: []byte(before)})
	fixture.Must(t, err)
	list := func(seed uint64) (edits []string) {
		for m := range patch.Mutants(seed) {
			if m.File != path || string(m.Source) == after {
				t.Errorf("got %+v", m)
			}
			edits = append(edits, fmt.Sprint(m.Line, " ", m.Edit))
		}
		return edits
	}

	// Other lines are left alone. Strings cannot be subtracted, and limit must be both declared and used.
	const condition = "10 `limit < len(s) && n > 0` -> "
	want := []string{
		"10 `<` -> `<=`", "10 `<` -> `>`", "10 `>` -> `>=`", "10 `>` -> `<`", "10 `&&` -> `||`",
		"10 `0` -> `1`", "10 `0` -> `-1`",
		condition + "`!(limit < len(s) && n > 0)`", condition + "`true`", condition + "`limit < len(s)`", condition + "`n > 0`",
		"11 `80` -> `81`", "11 `80` -> `79`", "11 `limit, 80` -> `80, limit`", "11 `min(limit, 80)` -> `min(limit, 80) - 1`",
		"11 `\"~\"` -> `\"~x\"`", "11 `\"~\"` -> `\"\"`",
		"11 `s = s[:min(limit, 80)] + \"~\"` -> nothing",
	}
	got := list(1)
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
	if !slices.Equal(got, list(1)) || slices.Equal(got, list(2)) {
		t.Error("the order does not follow from the seed")
	}
}
