package source_test

import (
	"testing"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/source"
)

func TestAnotherProgramsMainIsNotPlacedInTheCheckout(t *testing.T) {
	m := fixture.New(t, `
-- cmd/api/main.go --
package main

func main() {
	go func() { serve() }()
	parse()
}

func serve() {}

func parse() {}
`)
	type function struct {
		name        string
		start, last int
	}
	for name, c := range map[string]struct {
		file      string
		functions []function
		placed    bool
	}{
		"the same program":                    {"/src/main.go", []function{{"main.main", 3, 5}, {"main.serve", 8, 8}}, true},
		"another version of it":               {"/src/main.go", []function{{"main.main", 9, 15}, {"main.serve", 20, 21}}, true},
		"only main, on the same lines":        {"/src/main.go", []function{{"main.main", 0, 5}, {"main.main.func1", 0, 4}}, true},
		"only main, in a folder of that name": {"/src/api/main.go", []function{{"main.main", 9, 15}}, true},
		"other functions":                     {"/home/kim/crawler/main.go", []function{{"main.main", 3, 5}, {"main.crawl", 8, 9}}, false},
		"one common name":                     {`C:\crawler\main.go`, []function{{"main.parse", 30, 31}, {"main.crawl", 8, 9}}, false},
		"only main, on other lines":           {"/home/kim/crawler/main.go", []function{{"main.main", 9, 15}}, false},
		"a closure where there is none":       {"/home/kim/crawler/main.go", []function{{"main.main.func1", 0, 8}}, false},
	} {
		extents := stack.Extents{}
		for _, f := range c.functions {
			extents[stack.Function{Name: f.name, File: c.file, Start: f.start}] = f.last
		}
		p, differing := source.Foreign(m.Suite.Tool, m.Suite.Graph, extents)
		place := p.Locate(stack.Frame{Function: c.functions[0].name, File: c.file})
		if c.placed && place.File != m.Path("cmd/api/main.go") {
			t.Errorf("%s: it is at %+v", name, place)
		}
		if !c.placed && (place.File != c.file || !place.NoSource || len(differing) > 0) {
			t.Errorf("%s: it is at %+v, and these differ: %q", name, place, differing)
		}
	}
}
