package stack

import (
	"strings"
	"testing"
)

func TestSymbols(t *testing.T) {
	for _, c := range []struct{ symbol, owner, short string }{
		{"example.com/api.(*Server).create", "example.com/api.(*Server).create", "api.(*Server).create"},
		{"example.com/api/v2.F.func1.2", "example.com/api/v2.F", "api.F.func1.2"},
		{"gopkg.in/ini%2ev1.Load-range1", "gopkg.in/ini%2ev1.Load", "ini.Load-range1"},
		{"a/b.Map[go.shape.struct { x/y.T []int }].gowrap1", "a/b.Map", "b.Map.gowrap1"},
		{"memeqbody", "memeqbody", "memeqbody"},
	} {
		if owner, short := Owner(c.symbol), Short(c.symbol); owner != c.owner || short != c.short {
			t.Errorf("%s: got %s and %s", c.symbol, owner, short)
		}
	}
}

func FuzzSymbol(f *testing.F) {
	f.Add("gopkg.in/ini.v1")
	f.Add("a b/%é")
	f.Fuzz(func(t *testing.T, pkg string) {
		if strings.Contains(Short(pkg), "[") && !strings.Contains(pkg, "%") {
			t.Errorf("Short(%q) keeps type arguments", pkg)
		}
		if got, name := Split(Symbol(pkg, "T.F")); !strings.ContainsAny(pkg, "[]") && (got != pkg || name != "T.F") {
			t.Errorf("%q came back as %q and %q", pkg, got, name)
		}
	})
}
