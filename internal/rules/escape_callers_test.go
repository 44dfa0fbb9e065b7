package rules

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/memory"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

const helpers = `-- in.go --
package m

import "io"

func plain(r io.Reader) byte {
	var buf [1]byte
	r.Read(buf[:])
	return buf[0]
}

func made(r io.Reader) byte {
	buf := make([]byte, 1, 2)
	r.Read(buf)
	return buf[0]
}

// tested is called by a test too.
func tested(w io.Writer, c byte) {
	pair := [...]byte{'\\', c}
	w.Write(pair[:])
}

type decoder struct{ r io.Reader }

func (d *decoder) method() byte {
	var b [1]byte
	d.r.Read(b[:])
	return b[0]
}

func started(w io.Writer) {
	var b [1]byte
	w.Write(b[:])
}

func whole(r io.Reader) [2]byte {
	var b [2]byte
	r.Read(b[:])
	return b
}

func lentOnward(r io.Reader) {
	var b [2]byte
	go r.Read(b[:])
}

func recovers(r io.Reader) {
	var b [1]byte
	r.Read(b[:])
	recover()
}

func variadic(r ...io.Reader) {
	var b [1]byte
	r[0].Read(b[:])
}

func elsewhere(r io.Reader) {
	var b [1]byte
	r.Read(b[:])
}

func loops(rw io.ReadWriter, d *decoder, buf []byte) {
outer:
	for range 3 {
		for i := range buf {
			if buf[i] = plain(rw) + plain(rw) + made(rw) + d.method(); i > 9 {
				continue outer
			}
			tested(rw, 'a')
			go started(rw)
			whole(rw)
			lentOnward(rw)
			recovers(rw)
			variadic(rw)
		}
	}
}
-- other.go --
package m

func far() {
	for {
		elsewhere(nil)
	}
}
-- in_test.go --
package m

var _ = tested
`

// escapePlan rewrites a function's first escape as if it were hot, and returns the new file or the reason against.
func escapePlan(t *testing.T, fn *source.Func) string {
	hit := everySite(memory.AvoidableEscape, fn)
	if len(hit.sites) == 0 {
		return "not avoidable"
	}
	hit.sites = hit.sites[:1]
	plan, refusals := hit.Plan(Names{})
	if plan == nil {
		return refusals[0].Reason
	}
	if !slices.Contains(plan.Funcs, engine.FuncName{File: fn.File.Path, Name: "loops"}) {
		t.Errorf("%s: the plan says that it edits %q", fn.Decl.Name, plan.Funcs)
	}
	files, err := Apply(fn.Package.Program, []*Plan{plan})
	fixture.Must(t, err)
	return string(files[fn.File.Path])
}

func TestAHelpersArrayComesFromTheLoopThatCallsIt(t *testing.T) {
	t.Parallel()
	wants := map[string][]string{
		"plain": {"func plain(r io.Reader, buf *[1]byte) byte {\n\t*buf = [1]byte{}\n", "var scratch [1]byte\nouter:", "plain(rw, &scratch) + plain(rw, &scratch)"},
		"made":  {"scratch *[2]byte) byte {\n\t*scratch = [2]byte{}\n\tbuf := scratch[:1]\n", "made(rw, &scratch)"},
		"tested": {
			"// tested is called by a test too.\nfunc tested(w io.Writer, c byte) {\n\ttestedUsing(w, c, new([2]byte))\n}",
			"*pair = [...]byte{'\\\\', c}", "testedUsing(rw, 'a', &pair)",
		},
		"method":     {"method() byte {\n\treturn d.methodUsing(new([1]byte))\n}", "methodUsing(b *[1]byte) byte", "d.methodUsing(&b)"},
		"started":    {"no loop in this file calls started"},
		"elsewhere":  {"no loop in this file calls elsewhere"},
		"whole":      {"used as a whole"},
		"lentOnward": {"not avoidable"},
		"recovers":   {"depends on who calls it"},
		"variadic":   {"generic or variadic"},
	}
	for _, fn := range fixture.New(t, helpers).Funcs("in.go") {
		if fn.Decl.Name.Name == "loops" {
			continue
		}
		got := escapePlan(t, fn)
		for _, want := range wants[fn.Decl.Name.Name] {
			if !strings.Contains(got, want) {
				t.Errorf("%s: want %q in:\n%s", fn.Decl.Name, want, got)
			}
		}
	}
}

// A fix uncovers the next cost, so the compiler is also asked about code that is not on disk.
// The runtime packs 16 such arrays into each block that the profile counts.
func TestATinyEscapeIsFoundAndCountedInRewrittenCode(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, "-- in.go --\npackage m\n\nfunc Next() {}\n")
	program := m.Program.With(gotool.Files{m.Path("in.go"): []byte(
		"package m\n\nvar in interface{ Read([]byte) (int, error) }\n\nfunc Next() {\n\tvar b [1]byte\n\tin.Read(b[:])\n}\n")})
	fn, err := program.FuncAt(program.LocateFile(m.Path("in.go")), 6)
	fixture.Must(t, err)
	hits, _ := Match(fn, []evidence.Cost{{Kind: evidence.Alloc, Site: stack.Frame{Line: 6}, Share: 0.1, Size: 16, Bytes: 1600, Allocs: 100}})
	if len(hits) != 1 || !strings.HasPrefix(hits[0].Message(), "b, of 1 byte, is moved") || hits[0].Costs[0].Allocs != 1600 {
		t.Fatalf("got %+v", hits)
	}
}
