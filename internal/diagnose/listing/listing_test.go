package listing

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
)

const code = `package m

var sink *int

func Keep(n int) {
	x := n
	sink = &x
}
`

// fill lists m.Keep from a profile that has it start on a line, with a cost on the next.
func fill(t *testing.T, l *Lister, start int) result.Listing {
	t.Helper()
	keep := stack.Function{Name: "m.Keep", File: "/build/m.go", Start: start}
	v := &result.View{Listings: []result.Listing{{
		Row:   result.Row{Function: keep.Name, File: keep.File, Line: start},
		Lines: []result.SourceLine{{Line: start + 1, Flat: 30, Cum: 40}},
	}}}
	l.Progress = progress.Silent{}
	fixture.Must(t, l.Fill(t.Context(), v, stack.Extents{keep: start + 1}))
	return v.Listings[0]
}

func TestFill(t *testing.T) {
	m := fixture.New(t, "-- m.go --\n"+code)

	t.Run("the whole function is shown, with its costs and the compiler's decisions", func(t *testing.T) {
		item := fill(t, &Lister{Tool: m.Suite.Tool, Sums: map[string]string{m.Path("m.go"): run.Sum([]byte(code))}}, 5)
		var got []string
		for _, l := range item.Lines {
			got = append(got, fmt.Sprintf("%d %d/%d %s", l.Line, l.Flat, l.Cum, l.Source))
		}
		if want := []string{"5 0/0 func Keep(n int) {", "6 30/40 \tx := n", "7 0/0 \tsink = &x", "8 0/0 }"}; !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
		if decisions := item.Lines[1].Compiler; item.File != m.Path("m.go") || len(decisions) != 1 || decisions[0].Message != "x is moved to the heap" {
			t.Errorf("got %+v", item)
		}
	})

	t.Run("other source than was profiled is never shown", func(t *testing.T) {
		for why, item := range map[string]result.Listing{
			"is not here":                fill(t, &Lister{}, 5),
			"differs from the file here": fill(t, &Lister{Tool: m.Suite.Tool}, 6),
			"has changed since the run":  fill(t, &Lister{Tool: m.Suite.Tool, Sums: map[string]string{m.Path("m.go"): run.Sum(nil)}}, 5),
		} {
			if !strings.HasPrefix(item.NoSource, why) || len(item.Lines) != 1 || item.Lines[0].Source != "" || item.Lines[0].Flat != 30 {
				t.Errorf("want a file that %s, got %+v", why, item)
			}
		}
	})
}
