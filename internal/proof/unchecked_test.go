//go:build slow

package proof_test

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof"
)

// Each ⟨old⟩⟨new⟩ is a change. A comment "unchecked NAME: WORDS" says why a declaration must be
// listed, and no other may be.
const unseen = `package m

import (
	⟨_ "hash/crc32"⟩⟨⟩
	"os"
)

func Price(n int) int {
	if _, err := os.Stat("rate"); err == nil {
		return 0
	}
	return ⟨n + n⟩⟨2 * n⟩
}

func rare(n int) bool { return uint64(n)*0x9e3779b97f4a7c15 == 0x1234567 }

// unchecked Added: no compared call reached line
func Added(n int) int {
	⟨⟩⟨if rare(n) {
		return 0
	}⟩
	return n
}

// unchecked Removed: no compared call reached what was removed
func Removed(n int) int {
	⟨if rare(n) {
		return 0
	}⟩⟨⟩
	return n
}

// unchecked Widened: no compared call reached line
func Widened(n int) int {
	if rare(n⟨⟩⟨ + 1⟩) {
		return 0
	}
	return n
}

func Moved(n int) int {
	⟨m := n + n⟩⟨⟩
	if rare(n) {
		return 0
	}
	⟨⟩⟨m := 2 * n⟩
	return m
}

// unchecked Unread: which reads what line
func Unread(n int) int {
	fee := ⟨1⟩⟨2⟩
	fee += n
	if rare(n) {
		return fee
	}
	return n
}

func Captured(n int) func() int {
	m := ⟨n + n⟩⟨2 * n⟩
	return func() int { return m }
}

func Valid(s string) bool { return s != "" && isLong(s) && rare(len(s)) }

// It also differs on an empty text, which its caller never passes. That does not excuse the rest.
// unchecked isLong: it differs on its own
func isLong(s string) bool { return ⟨len(s) > 3⟩⟨len(s) < 99⟩ }

// The user vouches for it.
func Reviewed(n int) int {
	if rare(n) {
		return ⟨0⟩⟨1⟩
	}
	return n
}

type Flags struct{ on bool }

// unchecked Flags.Flush: removed
⟨func (f *Flags) Flush() {}⟩⟨⟩

// unchecked Limit: other modules
const Limit = ⟨1⟩⟨2⟩
`

func TestWhatNothingComparedIsListed(t *testing.T) {
	t.Parallel()
	old, changed := sides(unseen)
	report := examine(t, proof.Prover{Vouched: []string{"Reviewed"}}, old, changed)
	wants := map[string]string{"": "blank import"}
	for line := range strings.Lines(unseen) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "// unchecked "); ok {
			name, words, _ := strings.Cut(rest, ": ")
			wants["m."+name] = words
		}
	}
	for name, words := range wants {
		if !slices.ContainsFunc(report.Unchecked, func(u result.Unchecked) bool { return u.Function == name && strings.Contains(u.Why, words) }) {
			t.Errorf("%q is not listed with %q", name, words)
		}
	}
	if !slices.Equal(report.Vouched, []string{"m.Reviewed"}) {
		t.Errorf("vouched for %q", report.Vouched)
	}
	for _, u := range report.Unchecked {
		if wants[u.Function] == "" || u.File == "" || u.Line == 0 || u.Remedy == "" {
			t.Errorf("got %+v", u)
		}
	}
}
