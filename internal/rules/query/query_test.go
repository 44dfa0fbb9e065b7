package query

import (
	"fmt"
	"go/ast"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

func TestTrips(t *testing.T) {
	cases := [][2]string{
		{"range list", "over list"},
		{"range len(list)", "over list"},
		{"i := 0; i < len(list); i++", "over list"},
		{"i := len(list) - 1; i >= 0; i--", "over list"},
		{"range n", "from 0 to n"},
		{"i := 2; i < len(list); i++", "from 2 to len(list)"},
		{"i := 1; i <= n; i++", "from 0 to n"},
		{"i := 0; i < n; i += 2", "unknown"},
		{"i := n; i < 9; i++", "unknown"},
		{"i := len(list) - 1; i > 0; i--", "unknown"},
		{"range c", "unknown"},
		{"n > 0", "unknown"},
	}
	code := "-- m.go --\npackage m\n"
	for i, c := range cases {
		code += fmt.Sprintf("func F%d(list []int, n int, c chan int) { for %s {} }\n", i, c[0])
	}
	for i, fn := range fixture.New(t, code).Funcs("m.go") {
		f, got := NewFunction(fn), "unknown"
		switch trips := f.Trips(fn.Decl.Body.List[0]); {
		case trips == nil:
		case trips.Over != nil:
			got = "over " + f.Text(trips.Over)
		default:
			got = fmt.Sprintf("from %d to %s", trips.From, f.Text(trips.Limit))
		}
		if got != cases[i][1] {
			t.Errorf("for %s: got %s, want %s", cases[i][0], got, cases[i][1])
		}
	}
}

func TestPurityAndPanics(t *testing.T) {
	cases := []struct {
		expr         string
		pure, panics bool
	}{
		{"n + len(list)", true, false},
		{"twice(n)", true, false},
		{"list[n]", true, true},
		{"10 / n", true, true},
		{"next()", false, false},
	}
	code := "-- helpers.go --\npackage m\nvar count int\nfunc twice(n int) int { return 2 * n }\nfunc next() int { count++; return count }\n-- m.go --\npackage m\n"
	for i, c := range cases {
		code += fmt.Sprintf("func F%d(list []int, n int) int { return %s }\n", i, c.expr)
	}
	for i, fn := range fixture.New(t, code).Funcs("m.go") {
		f, e, c := NewFunction(fn), fn.Decl.Body.List[0].(*ast.ReturnStmt).Results[0], cases[i]
		if f.IsPure(e) != c.pure || f.MayPanic(e) != c.panics {
			t.Errorf("%s: pure is %t, and may panic is %t", c.expr, f.IsPure(e), f.MayPanic(e))
		}
	}
}
