package guess

import (
	"cmp"
	"fmt"
	"go/ast"
	"strings"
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

func TestOriginOfAParameter(t *testing.T) {
	cases := []struct {
		param, use string
		want       Origin
	}{
		{"structTag string", "", Setting},
		{"etag string", "", Data},
		{"conversion int", "", Data},
		{"k kind", "", Setting},
		{"id userID", "", Data},
		{"i int", "t.Field(i)", Setting},
		{"s string", "t.Field(0).Name == s", Setting},
		{"s string", `"name" == s`, Data},
	}
	code := "-- m.go --\npackage m\nimport \"reflect\"\ntype kind int\ntype userID string\nconst a, b, nobody = kind(0), kind(1), userID(\"\")\n"
	for i, c := range cases {
		name, _, _ := strings.Cut(c.param, " ")
		code += fmt.Sprintf("func F%d(t reflect.Type, %s) { _, _ = %s, %s }\n", i, c.param, name, cmp.Or(c.use, "0"))
	}
	for i, fn := range fixture.New(t, code).Funcs("m.go") {
		if got := OriginOf(query.NewFunction(fn), fn.Decl.Body.List[0].(*ast.AssignStmt).Rhs[0]); got != cases[i].want {
			t.Errorf("%v: got %d", cases[i], got)
		}
	}
}

func TestOriginOfALoopCounter(t *testing.T) {
	cases := []struct {
		bound string
		want  Origin
	}{{"8", Setting}, {"1500", Data}, {"n", Data}, {"t.NumField()", Setting}, {"fields", Setting}}
	code := "-- m.go --\npackage m\nimport \"reflect\"\n"
	for i, c := range cases {
		code += fmt.Sprintf("func f%d(t reflect.Type, n int) { fields := t.NumField(); for i := range %s { _, _ = i, fields } }\n", i, c.bound)
		code += fmt.Sprintf("func F%d(t reflect.Type) { f%[1]d(t, 400) }\n", i)
	}
	funcs := fixture.New(t, code).Funcs("m.go")
	for i, c := range cases {
		fn := funcs[2*i]
		counter := fn.Decl.Body.List[1].(*ast.RangeStmt).Body.List[0].(*ast.AssignStmt).Rhs[0]
		if got := OriginOf(query.NewFunction(fn), counter); got != c.want {
			t.Errorf("range %s: got %d, want %d", c.bound, got, c.want)
		}
	}
}
