//go:build slow

package proof_test

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
)

// Each ⟨old⟩⟨new⟩ is a change. A comment "unchecked NAME: WORDS" says why a declaration must be
// listed, and no other may be.
const unseen = `package m

import (
	⟨_ "hash/crc32"⟩⟨⟩
	"os"
	"sync"
	"time"
)

// unchecked Price: os.Stat
func Price(n int) int {
	if _, err := os.Stat("rate"); err == nil {
		return 0
	}
	return n * ⟨2⟩⟨3⟩
}

func rare(n int) bool { return uint64(n)*0x9e3779b97f4a7c15 == 0x1234567 }

// unchecked Added: no compared input reached line
func Added(n int) int {
	⟨⟩⟨if rare(n) {
		return 0
	}⟩
	return n
}

// unchecked Removed: no compared input took the branch
func Removed(n int) int {
	⟨if rare(n) {
		return 0
	}⟩⟨⟩
	return n
}

// unchecked Widened: no compared input reached line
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

// unchecked Send: channel
func Send(out chan<- int) { out <- ⟨1⟩⟨2⟩ }

var started = time.Now()

// unchecked Young: clock
func Young() bool { return ⟨time.Since(started) < time.Hour⟩⟨!started.IsZero()⟩ }

type Flags struct {
	mu sync.Mutex
	on bool
}

// unchecked (*Flags).On: two different functions
func (f *Flags) On() bool {
	⟨f.mu.Lock()
	defer f.mu.Unlock()⟩⟨⟩
	return f.on
}

// unchecked Flags.Flush: removed
⟨func (f *Flags) Flush() {}⟩⟨⟩

// unchecked Limit: other modules
const Limit = ⟨1⟩⟨2⟩

⟨⟩⟨var seen, few = map[int]int{}, map[int]int{}
var mu sync.Mutex⟩

// unchecked Cached: no test of its size
func Cached(n int) int {
	⟨⟩⟨mu.Lock()
	defer mu.Unlock()
	seen[n] = n⟩
	return n
}

func Bounded(n int) int {
	⟨⟩⟨mu.Lock()
	defer mu.Unlock()
	if len(few) < 8 {
		few[n] = n
	}⟩
	return n
}
`

func TestWhatNothingComparedIsListed(t *testing.T) {
	t.Parallel()
	old, changed := sides(unseen)
	report := examine(t, old, changed)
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
	for _, u := range report.Unchecked {
		if wants[u.Function] == "" || u.File == "" || u.Line == 0 || u.Remedy == "" {
			t.Errorf("got %+v", u)
		}
	}
}
