package briefing

import (
	"os"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/values"
)

func TestALongFunctionKeepsItsCostlyLines(t *testing.T) {
	b := &result.Briefing{Line: 700, Advice: strings.Repeat("advice ", 1000)}
	for n := 1; n <= 2000; n++ {
		b.Source = append(b.Source, result.BriefingLine{Line: n, Text: strings.Repeat("x", n%300)})
	}
	b.Source[1499].Share = 0.4
	shorten(b)
	if sizeOf(b) > mostBytes || b.HiddenLines != 2000-len(b.Source) {
		t.Errorf("it has %d bytes and %d lines, and hides %d", sizeOf(b), len(b.Source), b.HiddenLines)
	}
	for _, want := range []int{1, 700, 1499, 1500, 1501} {
		if !slices.ContainsFunc(b.Source, func(l result.BriefingLine) bool { return l.Line == want }) {
			t.Errorf("line %d is left out", want)
		}
	}
}

func TestCountsStandBesideTheirLines(t *testing.T) {
	m := fixture.New(t, `-- m.go --
package m

func Title(name string) string {
	for range 3 {
		name = upper(name, 1)
	}
	return name
}

func upper(s string, _ int) string { return s }
`)
	fn, set := m.Funcs("m.go")[0], values.Set{}
	counts := set.For(fn)
	text := fn.File.Text(fn.Decl)
	counts.Bodies[0] = &values.Call{N: 10, PerOp: 1, Args: []*values.Value{{N: 10, Distinct: 2, MaxLen: 9, MedianLen: 8, ASCII: 1}}}
	counts.Loops[strings.Index(text, "for")] = &values.Loop{Entries: 10, Turns: 30, PerOp: 1}
	counts.Calls[strings.Index(text, "(name, 1)")] = &values.Call{N: 30, PerOp: 3, Repeated: 0.5, Args: []*values.Value{{Empty: 0.1}, {Distinct: 1}}}
	r := &run.Run{Path: t.TempDir()}
	fixture.Must(t, r.Write(run.CountsName, set))

	got := countsByLine(r, m.Path("m.go"), 5)
	for line, want := range map[int]string{
		3: "called once an operation; name: 2 distinct values, median length 8, 100% ASCII",
		4: "the loop starts once an operation; mean turns 3",
		5: "upper: 3 times an operation; 50% repeat an earlier call; name: 10% empty",
	} {
		if !slices.Equal(got[line], []string{want}) {
			t.Errorf("line %d has %q, want %q", line, got[line], want)
		}
	}
	fixture.Must(t, os.WriteFile(m.Path("m.go"), []byte("package m\n\n"+strings.Replace(text, "3", "4", 1)), 0o600))
	if got := countsByLine(r, m.Path("m.go"), 5); got != nil {
		t.Errorf("an edited function has the counts %v", got)
	}
}
