package rules

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/memory"
	"whet.example/whet/internal/rules/needless"
	"whet.example/whet/internal/rules/query"
)

const (
	integerVerbs = "%d %v %+v %x %X %o %b %3d %-3d %03d %020d %04x %02X %08b"
	floatVerbs   = "%v %+v %g %e %f %.0f %.2f %.3e %.3g %.2v %8.2f %-8g"
	textVerbs    = "%s %q %x %5s %-5s %7q"
)

// printedTypes has values of each type, and the verbs that whet must print them with.
var printedTypes = []struct{ name, values, verbs string }{
	{"int", "0, 7, -7, 99, -100, 12345, math.MinInt32", integerVerbs},
	{"int64", "0, -1, math.MinInt64, math.MaxInt64", integerVerbs},
	{"uint64", "0, 255, math.MaxUint64", integerVerbs},
	{"byte", "0, 'a', '\\'', 0x80, 0xff", integerVerbs + " %c %q %3c"},
	{"rune", "0, 'é', '世', -1, 0xd800, 0xfffd, 0x110000", integerVerbs + " %c %q %-3c"},
	{"float64", "0, math.Copysign(0, -1), 0.5, 2.675, -1e6, 123456789, 1e21, 1e-5, math.Inf(1), math.Inf(-1), math.NaN()", floatVerbs},
	{"float32", "0.1, 16777216, -3.4e38, float32(math.Inf(1))", floatVerbs},
	{"bool", "true, false", "%t %v %6t %-6v"},
	{"string", `"", "a", "é世", "\xff\xc3", "a \"long\" text\n"`, textVerbs + " %v %-5v"},
	{"[]byte", `nil, {}, []byte("é\xff"), []byte("a long text")`, textVerbs + " %X"},
	{"[3]byte", "{}, {'a', 0xff, '\"'}", textVerbs},
	{"name", `"", "é"`, textVerbs + " %v"},
	{"level", "0, 12", textVerbs + " %v %d %03d %o"},
	{"failure", "0, 12", textVerbs + " %v %d"},
	{"pointed", "0, 12", "%v %d %x"},
	{"time.Duration", "0, 1500, math.MinInt64", textVerbs + " %v %d"},
}

// otherVerbs are tried on every type. Whatever whet makes of them has to be right.
const otherVerbs = "%v %d %s %c %U %t %f %X %+d %#x %05s %05v %08.2f %.2s %.3d"

const printedSource = `-- types.go --
package m

type (
	name    string
	level   int
	failure int
	pointed int
)

func (l level) String() string {
	if l == 0 {
		return "né"
	}
	return "high"
}

func (failure) String() string  { return "not used" }
func (failure) Error() string   { return "failed" }
func (*pointed) String() string { return "not used" }
-- oracle_test.go --
package m

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func check[T any](t *testing.T, verbs string, values []T, ways ...func(*bytes.Buffer, T)) {
	for _, v := range values {
		for i, write := range ways {
			var out bytes.Buffer
			write(&out, v)
			got := strings.Split(out.String(), "|")
			for j, verb := range strings.Fields(verbs) {
				if want := fmt.Sprintf(verb, v); got[j] != want {
					t.Errorf("way %d: %s of the %T %#[3]v is %q, and fmt has %q", i, verb, v, got[j], want)
				}
			}
		}
	}
}
`

// Each verb is printed in the three ways that pieces are: concatenated, written to a buffer, and appended to a []byte.
func TestVerbsPrintAsFmtDoes(t *testing.T) {
	t.Parallel()
	var code, checks strings.Builder
	for i, kind := range printedTypes {
		verbs := kind.verbs + " " + otherVerbs
		each := func(statement string) (body string) {
			for verb := range strings.FieldsSeq(verbs) {
				body += fmt.Sprintf(statement, verb+"|") + "\n"
			}
			return body
		}
		head := fmt.Sprintf("%d(w *bytes.Buffer, x %s) {\n", i, kind.name)
		code.WriteString("func Concatenated" + head + each("keep(w, fmt.Sprintf(%q, x))") + "}\n")
		code.WriteString("func Written" + head + each("fmt.Fprintf(w, %q, x)") + "}\n")
		code.WriteString("func Appended" + head + "var b strings.Builder\n" + each("fmt.Fprintf(&b, %q, x)") + "keep(w, b.String())\n}\n")
		fmt.Fprintf(&checks, "check(t, %q, []%s{%s}, Concatenated%d, Written%[4]d, Appended%[4]d)\n", verbs, kind.name, kind.values, i)
	}
	m := fixture.New(t, printedSource+"func TestVerbs(t *testing.T) {\n"+checks.String()+"}\n-- in.go --\npackage m\n"+
		"import (\n\"bytes\"\n\"fmt\"\n\"strings\"\n\"time\"\n)\n"+code.String()+"func keep(w *bytes.Buffer, s string) { w.WriteString(s) }\n")

	var plans []*Plan
	for i, fn := range m.Funcs("in.go")[:3*len(printedTypes)] {
		rule := []*Rule{needless.FmtHotPath, needless.FmtHotPath, memory.MissingPrealloc}[i%3]
		made, refusals := engine.Rewrite(fn, rule.Find(query.NewFunction(fn)), Names{}, false)
		required := fn.File.Line(fn.Decl.Pos()) + len(strings.Fields(printedTypes[i/3].verbs))
		if len(made) == 0 || (len(refusals) > 0 && refusals[0].Line <= required) {
			t.Fatalf("%s, for %s: %+v", fn.Decl.Name, printedTypes[i/3].name, refusals)
		}
		plans = append(plans, made[0])
	}
	files, err := Apply(m.Program, plans)
	fixture.Must(t, err)
	fixture.Must(t, os.WriteFile(m.Path("in.go"), files[m.Path("in.go")], 0o644))
	oracle := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-ldflags=-w", "-gcflags=-N -l", ".")
	oracle.Dir = m.Dir
	if out, err := oracle.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
