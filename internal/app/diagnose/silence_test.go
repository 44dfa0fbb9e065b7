package diagnose

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

func TestWhatACommentSilences(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

// Above is documented.
//
//whet:ignore slow-sort, hot-spot -- above
func Above() {
	_ = 1 // above
}

//whet:ignore slow-sort apart

func Apart() {
	_ = 1 // apart
}

func Inside() {
	// whet:ignore all: inside
	_ = 1

	_ = 2 // inside
}

func Beside() { _ = 1 /* whet:ignore slow-sort beside */ } // beside

var (
	//whet:ignore slow-sort variable
	a = func() {
		_ = 1 // variable
	}
	b = func() { _ = 1 } // nothing
)

func OtherRule() { _ = 1 /*whet:ignore hot-spot why*/ } // nothing

func Text() { _ = "//whet:ignore all why" /* see whet:ignore all why */ } // nothing

func NoReason() { _ = 1 /*whet:ignore slow-sort --*/ } // gap: it gives no reason

func NoRule() { _ = 1 /*whet:ignore*/ } // gap: it names no rule

func Mistyped() { _ = 1 /*whet:ignore slow-srot why*/ } // gap: did you mean slow-sort?

func OnlyAReason() { _ = 1 /*whet:ignore we like it*/ } // gap: //whet:ignore slow-sort REASON
`)
	place := m.Program.LocateFile(m.Path("m.go"))
	for i, line := range strings.Split(string(m.Program.Source(place).Content), "\n") {
		if !strings.Contains(line, "_ = ") || !strings.Contains(line, " // ") {
			continue
		}
		d := &diagnoser{program: m.Program, Diagnosis: new(Diagnosis)}
		got, want := "nothing", line[strings.LastIndex(line, " // ")+4:]
		if s := d.silence(place, i+1, "slow-sort"); s != nil {
			got = s.Reason
		}
		if told, isGap := strings.CutPrefix(want, "gap: "); isGap {
			if got != "nothing" || !slices.ContainsFunc(d.Gaps, func(g result.Gap) bool { return strings.Contains(g.Why+g.Remedy, told) }) {
				t.Errorf("%s: %s, with %+v", line, got, d.Gaps)
			}
		} else if got != want || len(d.Gaps) > 0 {
			t.Errorf("%s: %s, with %+v", line, got, d.Gaps)
		}
	}
}

func TestFingerprints(t *testing.T) {
	in := func(pkg, identity, file string) string {
		return fingerprint("slow-sort", identity, source.Place{File: file, Package: &gotool.Package{ImportPath: pkg}})
	}
	if in("m/a", "main.F", "/x/a/f.go") != in("m/a [m/a.test]", "m/a.F", "/y/a/g.go") || in("m", "m.init", "/x/f.go") != in("m", "m.init", "/y/f.go") {
		t.Error("a fingerprint depends on the command or the folder")
	}
	if in("m/a", "main.F", "f.go") == in("m/b", "main.F", "f.go") || in("m", "m.init", "f.go") == in("m", "m.init", "g.go") {
		t.Error("two functions have one fingerprint")
	}
}

func FuzzDirective(f *testing.F) {
	f.Add("//whet:ignore slow-sort,all because\r")
	f.Add("/*whet:ignore\nslow-sort\n*/")
	f.Fuzz(func(t *testing.T, comment string) {
		c := parseDirective(comment)
		if c == nil {
			return
		}
		if why, _ := c.flaw("slow-sort"); why == "" && (len(c.rules) == 0 || strings.TrimSpace(c.reason) == "" || strings.ContainsAny(c.reason, "\r\n")) {
			t.Fatalf("%q silences as %+v", comment, c)
		}
	})
}
