package source_test

import (
	"slices"
	"testing"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const module = `
-- lib/lib.go --
package lib

type Set[T comparable] map[T]bool

func (s *Set[T]) Add(v T) {
	(*s)[v] = true
}

func (s Set[T]) Len() int { return len(s) }

func One() int { return 1 }
-- cmd/a/main.go --
package main

func main() {}
-- cmd/b/main.go --
package main

func main() {}
`

func TestProgram(t *testing.T) {
	m := fixture.New(t, module)
	lib := m.Path("lib/lib.go")

	t.Run("functions are named as in a profile", func(t *testing.T) {
		var got []string
		for _, fn := range m.Funcs("lib/lib.go") {
			got = append(got, source.DeclName(fn.Decl))
		}
		if !slices.Equal(got, []string{"(*Set).Add", "Set.Len", "One"}) {
			t.Errorf("got %q", got)
		}
	})

	t.Run("a frame is found however its path is spelled", func(t *testing.T) {
		for frame, want := range map[stack.Frame]string{
			{Function: "m/lib.One", File: lib}:                      lib,
			{Function: "m/lib.One", File: "m/lib/lib.go"}:           lib,
			{Function: "m/lib.One", File: `C:\src\lib\lib.go`}:      lib,
			{Function: "main.main.One.func1", File: "m/lib/lib.go"}: lib,
			{Function: "main.main", File: "/build/cmd/b/main.go"}:   m.Path("cmd/b/main.go"),
		} {
			if got := m.Program.Locate(frame); got.File != want || got.Package == nil {
				t.Errorf("%+v is at %+v", frame, got)
			}
		}
	})

	t.Run("source that differs from another build's is not used", func(t *testing.T) {
		const file = "/build/lib/lib.go"
		for _, c := range []struct {
			name        string
			start, last int
			agrees      bool
		}{
			{"m/lib.(*Set[go.shape.int]).Add", 5, 6, true},
			{"m/lib.(*Set[...]).Add", 0, 6, true},
			{"m/lib.(*Set[...]).Add", 6, 6, false},
			{"m/lib.(*Set[...]).Add", 5, 8, false},
			{"m/lib.One", 9, 9, false},
		} {
			p, differing := source.Foreign(m.Suite.Tool, m.Suite.Graph, stack.Extents{{Name: c.name, File: file, Start: c.start}: c.last})
			if place := p.Locate(stack.Frame{Function: c.name, File: file}); place.NoSource == c.agrees || slices.Contains(differing, lib) == c.agrees {
				t.Errorf("%+v: got %+v, and these differ: %q", c, place, differing)
			}
		}
	})

	t.Run("a variant has its own types", func(t *testing.T) {
		variant := m.Program.With(gotool.Files{lib: []byte("package lib\n\nfunc One() int { return \"1\" }\n")})
		for p, broken := range map[*source.Program]bool{m.Program: false, variant: true} {
			pkg, err := p.Check(p.LocateFile(lib).Package)
			if fixture.Must(t, err); (pkg.Err != nil) != broken {
				t.Errorf("broken is %t, and the type error is %v", broken, pkg.Err)
			}
		}
	})
}
