package guess

import (
	"fmt"
	"go/ast"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/query"
)

const settings = `-- settings.go --
package m

var fixed, reloaded string

func init()           { fixed = "a" }
func Reload(s string) { reloaded = s }

type T struct{ name, last string }

func NewT(s string) *T    { t := new(T); t.name = s; return t }
func (t *T) See(s string) { t.last = s }

func quoted(s string) string { return "'" + s + "'" }
-- m.go --
package m
`

func TestSettled(t *testing.T) {
	cases := []struct {
		expr               string
		always, withFields bool
	}{
		{`"^" + fixed`, true, true},
		{"quoted(fixed)", true, true},
		{"t.name", false, true},
		{"t.last", false, false},
		{"reloaded", false, false},
		{"quoted(s)", false, false},
	}
	code := settings
	for i, c := range cases {
		code += fmt.Sprintf("func (t *T) F%d(s string) string { return %s }\n", i, c.expr)
	}
	for i, fn := range fixture.New(t, code).Funcs("m.go") {
		f, e, c := query.NewFunction(fn), fn.Decl.Body.List[0].(*ast.ReturnStmt).Results[0], cases[i]
		if always, withFields := Settled(f, e, false), Settled(f, e, true); always != c.always || withFields != c.withFields {
			t.Errorf("%s: got %t, and %t with fields", c.expr, always, withFields)
		}
	}
}
