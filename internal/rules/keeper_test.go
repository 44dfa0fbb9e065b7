package rules_test

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/source"
)

func TestKeeperIsNamedOnlyWhereTheSourceShowsIt(t *testing.T) {
	t.Parallel()
	const code = `package m

import "sync"

var (
	seen, open = map[int][]byte{}, map[int][]byte{}
	ring       = make([][]byte, 8)
	shared     sync.Map
)

type Log struct{ entries, recent, heads [][]byte }

func (l *Log) add(b []byte) { l.entries = append(l.entries, b) }

func (l *Log) Record(id int) {
	seen[id] = make([]byte, id) // want kept in seen
	body := make([]byte, id) // want kept in l.entries
	l.add(body)
	page := make([]byte, id) // want page[:8], a piece
	l.heads = append(l.heads, page[:8])
	shared.Store(id, make([]byte, id)) // want kept in shared
	open[id] = make([]byte, id) // want nothing
	delete(open, id-1)
	ring[id%8] = make([]byte, id) // want nothing
	l.recent = append(l.recent, make([]byte, id)) // want nothing
	l.recent = l.recent[1:]
}

func fresh(n int) []byte {
	b := make([]byte, n) // want kept in seen
	return b
}

func passing(n int) []byte { return make([]byte, n) } // want nothing

func Fill(id int) { seen[len(passing(id))] = fresh(id) }
`
	funcs := fixture.New(t, "-- in.go --\n"+code).Funcs("in.go")
	for i, line := range strings.Split(code, "\n") {
		if _, want, ok := strings.Cut(line, "// want "); ok {
			fn := funcs[slices.IndexFunc(funcs, func(fn *source.Func) bool { return fn.File.Covers(fn.Decl, i+1) })]
			if cause, _ := rules.Keeper(fn, i+1); (want == "nothing") != (cause == "") || (cause != "" && !strings.Contains(cause, want)) {
				t.Errorf("line %d: want %s, got %q", i+1, want, cause)
			}
		}
	}
}
