package rules_test

import (
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules"
)

func TestOnlyRecursionThatRepeatsItselfIsNamed(t *testing.T) {
	t.Parallel()
	for _, fn := range fixture.New(t, `-- in.go --
package m

func RepeatsFib(n int) int { if n < 2 { return n }; return RepeatsFib(n-1) + RepeatsFib(n-2) }

func RepeatsCommon(a, b string) int {
	if a == "" || b == "" { return 0 }
	if a[0] == b[0] { return 1 + RepeatsCommon(a[1:], b[1:]) }
	left := RepeatsCommon(a[1:], b)
	return max(left, RepeatsCommon(a, b[1:]))
}

func Factorial(n int) int { if n < 2 { return 1 }; return n * Factorial(n-1) }

func Either(n int) int { if n%2 == 0 { return Either(n-1) }; return Either(n-3) }

func Halves(s []int) int { if len(s) < 2 { return len(s) }; return Halves(s[:len(s)/2]) + Halves(s[len(s)/2:]) }

func Memo(n int, known map[int]int) int {
	if known[n] == 0 && n > 1 { known[n] = Memo(n-1, known) + Memo(n-2, known) }
	return known[n]
}

type tree struct{ left, right *tree }

func (t *tree) Size(depth int) int { if depth == 0 { return 1 }; return t.left.Size(depth-1) + t.right.Size(depth-1) }

func Grow(depth int) *tree { if depth == 0 { return nil }; return &tree{Grow(depth-1), Grow(depth-1)} }
`).Funcs("in.go") {
		if cause, _ := rules.Recursion(fn); (cause != "") != strings.HasPrefix(fn.Decl.Name.Name, "Repeats") {
			t.Errorf("%s: got %q", fn.Decl.Name, cause)
		}
	}
}
