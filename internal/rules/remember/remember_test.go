package remember

import (
	"slices"
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/query"
)

const withheld = `-- m.go --
package m

import (
	"reflect"
	"strings"
)

type node struct{ words []string }

func parse(s string) *node { return &node{strings.Fields(s)} }

func Query(n **node, selector string) { *n = parse(selector) }

func Text(n **node, body string) { *n = parse(body) }

func Columns(v reflect.Value) (all []*node) {
	for i := range v.NumField() {
		all = append(all, &node{words: []string{v.Type().Name()}[:min(i, 1)]})
	}
	return all
}

func Blanks(t reflect.Type) (all []reflect.Value) {
	for i := range t.NumField() {
		all = append(all, reflect.New(t.Field(i).Type))
	}
	return all
}
`

const repeats = ` {"n":900,"per_op":3,"distinct":3,"args":[{"n":900,"distinct":3}]}` + "\n"

// Work on types and settings is a finding even if its result cannot be shared. Work on data is not, nor is making new values.
func TestNamesWorkThatHasNoSafeRewrite(t *testing.T) {
	want := map[string]string{
		"Query":   "parse(selector) depends only on selector, and is worked out again on every call",
		"Columns": "Columns depends only on v.Type(), and is worked out again on every call",
	}
	m := fixture.New(t, withheld)
	m.StateCounts("m.go", "Query parse"+repeats+"Text parse"+repeats+"Columns func"+repeats+"Blanks func"+repeats)
	for _, fn := range m.Funcs("m.go") {
		f, got := query.NewFunction(fn), ""
		for _, s := range slices.Concat(ByValue(f), ByType(f)) {
			if s.Confirm([]evidence.Cost{{Kind: evidence.CPU, Share: 0.5}}) {
				got = s.Message
			}
		}
		if name := fn.Decl.Name.Name; got != want[name] {
			t.Errorf("%s: got %q, want %q", name, got, want[name])
		}
	}
}
