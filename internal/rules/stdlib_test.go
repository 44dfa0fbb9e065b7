//go:build slow

package rules

import (
	"fmt"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/gotool"
)

// The standard library is a large body of code that no one wrote for these rules. Every site in
// some of it is rewritten as if it were hot: none may crash a rule, or fail to compile.
func TestRulesSurviveRealCode(t *testing.T) {
	t.Parallel()
	packages := []string{"go/doc", "go/build", "go/constant", "text/template/parse", "encoding/xml", "net/mail", "net/http/cgi", "archive/tar", "debug/dwarf", "flag", "mime", "database/sql"}
	code := "-- m.go --\npackage m\n"
	for _, p := range packages {
		code += fmt.Sprintf("import _ %q\n", p)
	}
	m := fixture.New(t, code)
	rewritten := 0
	for _, path := range packages {
		meta := m.Program.Graph.Package(path)
		meta.Standard, meta.Module = false, &gotool.Module{GoVersion: strings.TrimPrefix(m.Suite.Tool.Env.GOVERSION, "go")}
		pkg, err := m.Program.Check(meta)
		fixture.Must(t, err)
		for _, obj := range pkg.Info.Defs {
			fn := pkg.Func(obj)
			for _, rule := range All() {
				if fn == nil || !rule.ReadsSource() {
					continue
				}
				hit := everySite(rule, fn)
				plan, refusals := hit.Plan(Names{})
				if plan != nil {
					rewritten++
				}
				for _, r := range refusals {
					if strings.Contains(r.Reason, "has a bug") || strings.Contains(r.Reason, "would not compile") {
						t.Errorf("%s: %s: %s", m.Program.Fset.Position(fn.Decl.Pos()), rule.Name, r.Reason)
					}
				}
			}
		}
	}
	if rewritten < 20 {
		t.Errorf("only %d functions were rewritten", rewritten)
	}
}
