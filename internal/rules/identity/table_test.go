package identity

import (
	"fmt"
	"go/ast"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// constants are tried for each parameter that has to be one.
var constants = []string{"", ",", "aa", ", ", "é", "a,\t", "aé世", "\xff", "a\uFFFD", "\xc3"}

// source returns a file with two functions for each identity. Its variable pairs lists them for testdata/compare.go.txt.
func source() string {
	var code, pairs strings.Builder
	var helpers []string
	code.WriteString("package main\n\n")
	for i, id := range table {
		before, after := "return results("+id.Before+")", "return results("+id.After+")"
		if id.IsStatement {
			before, after = id.Before+"\nreturn nil", id.After+"\nreturn nil"
		}
		guard := ""
		if id.Given != "" {
			guard = "if !(" + id.Given + ") {\nreturn nil\n}\n"
		}
		for name, holds := range id.Constants {
			allowed := slices.DeleteFunc(slices.Clone(constants), func(s string) bool { return !holds(s) })
			guard += fmt.Sprintf("%s = %#v[len(%[1]s)%%%[3]d]\n", name, allowed, len(allowed))
		}
		helpers = append(helpers, fmt.Sprintf("func before%d(%s) []any {\n%s%s\n}\nfunc after%[1]d(%[2]s) []any {\n%[3]s%[5]s\n}\n%[6]s\n", i, id.Params, guard, before, after, id.Helper.Code))
		fmt.Fprintf(&pairs, "{%q, before%d, after%[2]d},\n", id.Before, i)
	}
	body := strings.Join(helpers, "\n")
	for _, name := range slices.Sorted(maps.Keys(engine.StandardPackages)) {
		if strings.Contains(body, name+".") {
			fmt.Fprintf(&code, "import %q\n", engine.StandardPackages[name])
		}
	}
	return code.String() + body + "\nconst ROOM = 4\n\nvar pairs = []pair{\n" + pairs.String() + "}\n"
}

func TestIdentitiesHold(t *testing.T) {
	t.Parallel()
	driver, err := os.ReadFile("testdata/compare.go.txt")
	fixture.Must(t, err)
	m := fixture.New(t, "-- pairs.go --\n"+source()+"-- main.go --\n"+string(driver))
	compare := exec.CommandContext(t.Context(), "go", "run", "-ldflags=-w", ".")
	compare.Dir = m.Dir
	if out, err := compare.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// An entry that an earlier one hides, or whose syntax the matcher does not know, would never be used.
func TestEachIdentityIsFoundInItsOwnSource(t *testing.T) {
	t.Parallel()
	var code strings.Builder
	code.WriteString("-- in.go --\npackage m\n\nimport (\n\"bytes\"\n\"encoding/binary\"\n\"regexp\"\n\"strconv\"\n\"strings\"\n\"unicode/utf8\"\n)\n\nfunc use(...any) {}\n")
	for i, id := range table {
		statement := "use(" + id.Before + ")"
		if id.IsStatement {
			statement = id.Before
		}
		for name := range id.Constants {
			statement = "{\nconst " + name + " = \",\"\n" + statement + "\n}"
		}
		fmt.Fprintf(&code, "func f%d(%s) {\n%s\n}\n", i, id.Params, statement)
	}
	for i, fn := range fixture.New(t, code.String()).Funcs("in.go")[1:] {
		f, found := query.NewFunction(fn), false
		for c := range f.Cursor.Preorder() {
			if f.Text(c.Node()) == table[i].Before && query.Is[ast.Expr](c.Node()) {
				m := matchAt(f, table[i].Rule, c)
				found = m != nil && m.Identity == table[i]
			}
		}
		if !found {
			t.Errorf("%s is not found", table[i].Before)
		}
	}
}
