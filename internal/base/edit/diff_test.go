package edit

import (
	"errors"
	"strings"
	"testing"
)

const (
	oldText  = "one\n\ntwo\nthree\n"
	newText  = "one\n\n2\nthree\n"
	someHunk = "@@ -1,4 +1,4 @@ func\n one\n \n-two\n+2\n three\n"
	someDiff = "--- a/f.go\n+++ b/f.go\n" + someHunk
)

func applyText(patch, content string) (string, error) {
	diffs, err := ParseDiffs(patch)
	if err != nil || len(diffs) != 1 {
		return "", errors.Join(err, errors.New("not one diff"))
	}
	patched, err := diffs[0].Apply([]byte(content))
	return string(patched), err
}

func TestPatchesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, c := range map[string][3]string{
		"plain":            {someDiff, oldText, newText},
		"a mail":           {"Subject: x\n\n--- not a file\n---\n f.go | 2 +-\n\ndiff --git a/f.go b/f.go\nindex 1..2\n" + someDiff + "-- \n2.39\n", oldText, newText},
		"CRLF":             {crlf(someDiff), oldText, newText},
		"a file with CRLF": {someDiff, crlf(oldText), crlf(newText)},
		"trimmed":          {strings.TrimSpace(strings.ReplaceAll(someDiff, "\n \n", "\n\n")), oldText, newText},
		"in colour":        {strings.ReplaceAll(someDiff, "+2", "\x1b[32m+2\x1b[m"), oldText, newText},
		"moved":            {someDiff, "zero\n" + oldText, "zero\n" + newText},
		"no context":       {"--- f\n+++ f\n@@ -1,0 +2 @@\n+x\n", "a\nb\n", "a\nx\nb\n"},
		"no last newline":  {"--- f\n+++ f\n@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n", "a\n", "b"},
	} {
		if got, err := applyText(c[0], c[1]); err != nil || got != c[2] {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDamagedPatchesAreRefused(t *testing.T) {
	for patch, words := range map[string]string{
		strings.TrimSuffix(someDiff, "+2\n three\n"): "as many lines",
		someDiff + "+more\n":                         "as many lines",
		someHunk:                                     "name its file",
		"--- f\n+++ f\n@@\n-two\n+2\n":               "not a hunk's header",
		strings.Replace(someDiff, "two", "zwei", 1):  "line 3 of the patch does not match",
	} {
		if _, err := applyText(patch, oldText); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v", patch, err)
		}
	}
	_, err := applyText(someDiff, newText)
	if m, ok := errors.AsType[*Mismatch](err); !ok || !m.Applied {
		t.Errorf("applied twice: got %v", err)
	}
}

func FuzzParseDiffs(f *testing.F) {
	f.Add(someDiff, oldText)
	f.Add("diff --git a/x b/y\nrename from x\nrename to y\n"+someDiff, newText)
	f.Add("a\n--- b", "a\nb\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		diffs, _ := ParseDiffs(a)
		for _, d := range diffs {
			_, _ = d.Apply([]byte(b))
		}
		// As two versions of a file, the patch between them must lead from one to the other.
		if a == b || strings.ContainsAny(a+b, "\r\x1b\uFEFF") {
			return
		}
		if got, err := applyText(Patch("f", []byte(a), []byte(b)), a); err != nil || got != b {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
