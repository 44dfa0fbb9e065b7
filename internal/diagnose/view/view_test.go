package view

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/input"
)

// sample is a stack from its root, as in "main.main:3 main.walk:12", with a route and a cost.
type sample struct {
	stack, route string
	cost         int64
}

// walk calls itself, which must not count its cost twice.
var samples = []sample{
	{"main.main:3 main.walk:12 main.walk:12 main.walk:11", "/a", 40},
	{"main.main:3 main.walk:13 sort.Ints:5", "/a", 25},
	{"main.main:4 sort.Ints:5", "/b", 30},
	{"main.main:5", "", 5},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cpuProfile(t *testing.T, samples ...sample) input.File {
	b := stack.NewBuilder(stack.Header{Types: []stack.Type{{Name: "samples", Unit: "count"}, {Name: "cpu", Unit: "nanoseconds"}}})
	for _, s := range samples {
		var frames []stack.Frame
		for _, word := range slices.Backward(strings.Fields(s.stack)) {
			function, number, _ := strings.Cut(word, ":")
			line, err := strconv.Atoi(number)
			must(t, err)
			pkg, _ := stack.Split(function)
			frames = append(frames, stack.Frame{Function: function, File: pkg + ".go", Line: line})
		}
		var labels []stack.Label
		if s.route != "" {
			labels = append(labels, stack.Label{Key: "route", Text: s.route})
		}
		b.Add(frames, labels, 1, s.cost)
	}
	path := filepath.Join(t.TempDir(), "cpu.prof")
	must(t, os.WriteFile(path, prof.Bytes(b.Set()), 0o600))
	return input.File{Name: "cpu.prof", Path: path, Named: true}
}

func describe(rows []result.Row) string {
	var texts []string
	for _, r := range rows {
		name := r.Function + r.Package + r.Module
		if r.Line > 0 {
			name += fmt.Sprint(":", r.Line)
		}
		texts = append(texts, strings.TrimSpace(fmt.Sprintf("%s %s %d/%d", r.Group, name, r.Flat, r.Cum)))
	}
	return strings.Join(texts, ", ")
}

func TestTop(t *testing.T) {
	file, re := cpuProfile(t, samples...), regexp.MustCompile
	routeB, err := ParseLabel("route=/b,/c")
	must(t, err)
	for name, c := range map[string]struct {
		query   *Query
		options TopOptions
		want    string // each row with its flat and cumulative cost
	}{
		"flat":         {&Query{}, TopOptions{}, "sort.Ints 55/55, main.walk 40/65, main.main 5/100"},
		"cumulative":   {&Query{}, TopOptions{Cum: true, Rows: 2}, "main.main 5/100, main.walk 40/65"},
		"by line":      {&Query{}, TopOptions{By: "line", Rows: 3}, "sort.Ints:5 55/55, main.walk:11 40/40, main.main:5 5/5"},
		"by package":   {&Query{}, TopOptions{By: "package"}, "sort 55/55, main 45/100"},
		"by module":    {&Query{}, TopOptions{By: "module", Modules: []string{"shop"}}, "std 55/55, shop 45/100"},
		"by label":     {&Query{}, TopOptions{Group: "route", Rows: 1}, "/a main.walk 40/65, /b sort.Ints 30/30, (none) main.main 5/5"},
		"another type": {&Query{Choice: ParseChoice("samples")}, TopOptions{}, "sort.Ints 2/2, main.main 1/4, main.walk 1/2"},
		"focus":        {&Query{Filter: Filter{Focus: re("walk")}}, TopOptions{}, "main.walk 40/65, sort.Ints 25/25, main.main 0/65"},
		"ignore":       {&Query{Filter: Filter{Ignore: re("walk")}}, TopOptions{}, "sort.Ints 30/30, main.main 5/35"},
		"hide":         {&Query{Filter: Filter{Hide: re("^sort")}}, TopOptions{}, "main.walk 65/65, main.main 35/100"},
		"label":        {&Query{Filter: Filter{Labels: []LabelMatch{routeB}}}, TopOptions{}, "sort.Ints 30/30, main.main 0/30"},
		"two files":    {&Query{Files: []input.File{file}}, TopOptions{Rows: 1}, "sort.Ints 110/110"},
		"a base": {
			&Query{Base: []input.File{cpuProfile(t, samples[0], samples[1], sample{"main.main:4 sort.Ints:5", "/b", 90})}},
			TopOptions{}, "sort.Ints -60/-60, main.main 5/-55",
		},
	} {
		c.query.Files = append(c.query.Files, file)
		v, err := Top(t.Context(), c.query, c.options)
		must(t, err)
		if got := describe(v.Rows); got != c.want || len(v.Gaps) > 0 {
			t.Errorf("%s: got %s and the gaps %+v, want %s", name, got, v.Gaps, c.want)
		}
	}
}

func TestPeekAndLines(t *testing.T) {
	q, walk := &Query{Files: []input.File{cpuProfile(t, samples...)}}, regexp.MustCompile("walk")
	v, err := Peek(t.Context(), q, walk)
	must(t, err)
	if n := v.Neighbours; len(n) != 1 || !slices.Equal(n[0].Callers, []result.Edge{{Function: "main.main", Value: 65}}) ||
		!slices.Equal(n[0].Callees, []result.Edge{{Function: "sort.Ints", Value: 25}}) {
		t.Errorf("got %+v", n)
	}
	v, _, err = Lines(t.Context(), q, walk)
	must(t, err)
	var got [][3]int64
	for _, l := range v.Listings[0].Lines {
		got = append(got, [3]int64{int64(l.Line), l.Flat, l.Cum})
	}
	if want := [][3]int64{{11, 40, 40}, {12, 0, 40}, {13, 0, 25}}; !slices.Equal(got, want) {
		t.Errorf("lines with their flat and cumulative costs: %v, want %v", got, want)
	}
}

func TestFoldedStacksAndTheCallGraph(t *testing.T) {
	file := cpuProfile(t, append(slices.Clone(samples), sample{"main.main:6", "", 2})...)
	set, _, err := Merge(t.Context(), &Query{Files: []input.File{file}})
	must(t, err)
	var folded strings.Builder
	must(t, Folded(&folded, set, func(name string) string { return strings.TrimPrefix(name, "main.") }))
	if want := "main;walk;walk;walk 40\nmain;walk;sort.Ints 25\nmain;sort.Ints 30\nmain 7\n"; folded.String() != want {
		t.Errorf("got\n%s", &folded)
	}
	g := Graph(set, 3)
	want := []Call{{From: 0, To: 1, Value: 65}, {From: 0, To: 2, Value: 30}, {From: 1, To: 2, Value: 25}}
	if describe(g.Nodes) != "main.main 7/102, main.walk 40/65, sort.Ints 55/55" || !slices.Equal(g.Calls, want) {
		t.Errorf("got %+v", g)
	}
}

func TestALabelThatIsANumberIsMatchedByRange(t *testing.T) {
	for pattern, want := range map[string][]int64{
		"bytes=1kb": {1024}, "bytes=1kb:": {1024, 1 << 20}, "bytes=:1023": {16}, "17:1M": {1024, 1 << 20}, "size=16": nil, "bytes=large": nil,
	} {
		m, err := ParseLabel(pattern)
		must(t, err)
		got := slices.DeleteFunc([]int64{16, 1024, 1 << 20}, func(n int64) bool { return !m.holds([]stack.Label{{Key: "bytes", Number: n}}) })
		if !slices.Equal(got, want) {
			t.Errorf("%s matches %v, want %v", pattern, got, want)
		}
	}
}
