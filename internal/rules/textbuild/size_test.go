package textbuild

import (
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/query"
)

func TestARecursionGetsLessStack(t *testing.T) {
	m := fixture.New(t, `-- walk.go --
package m

func Direct(n int) { Direct(n - 1) }

func Closure(n int) {
	var walk func(int)
	walk = func(n int) { walk(n - 1) }
	walk(n)
}

func Flat(n int) {
	var step func(int)
	step = func(int) {}
	step(n)
}
`)
	want := map[string]int64{"Direct": 256, "Closure": 256, "Flat": 2048}
	for _, fn := range m.Funcs("walk.go") {
		if got := StackLimit(query.NewFunction(fn)); got != want[fn.Decl.Name.Name] {
			t.Errorf("%s may take %d bytes, want %d", fn.Decl.Name, got, want[fn.Decl.Name.Name])
		}
	}
}
