package benchlog

import (
	"bufio"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/logtext"
)

func read(t *testing.T, output string) *Reader {
	t.Helper()
	r := new(Reader)
	if err := logtext.Scan(bufio.NewReader(strings.NewReader(output)), r.Line); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAResultIsFoundInAnyWrapping(t *testing.T) {
	const head = "goos: linux\ngoarch: amd64\npkg: shop\ncpu: One  Chip\n"
	const plain = head + "BenchmarkA-8   \t     100\t 2000000000 ns/op\t 64 B/op\nPASS\n"
	want := []Result{{Name: "BenchmarkA-8", Package: "shop", Machine: "linux/amd64 One Chip", Metrics: map[string]float64{"sec/op": 2, "B/op": 64}}}
	var prefixed, asJSON string
	for line := range strings.Lines(plain) {
		prefixed += "2026-01-02T03:04:05Z " + line
	}
	for _, piece := range []string{head, "BenchmarkA-8   \t", "     100\t 2000000000 ns/op\t 64 B/op\n"} {
		asJSON += `{"Action":"output","Package":"shop","Output":"` + strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(piece) + "\"}\n"
	}
	for name, output := range map[string]string{
		"plain":                  plain,
		"CRLF":                   strings.ReplaceAll(plain, "\n", "\r\n"),
		"a time on each line":    prefixed,
		"go test -json":          asJSON,
		"under -v":               head + "BenchmarkA\n" + strings.TrimPrefix(plain, head),
		"a benchmark that talks": head + "BenchmarkA-8   \tconnected\nsent 3 orders\n     100\t 2000000000 ns/op\t 64 B/op\n",
	} {
		if got := Parse(read(t, output).Text()); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestResultsAreGroupedByPackageAndName(t *testing.T) {
	got := Group(Parse([]byte("pkg: a\nBenchmarkX 1 5 B/op\nBenchmarkY 1 6 B/op\nBenchmarkX 1 7 B/op\npkg: b\nBenchmarkX 1 8 B/op NaN hits\n")))
	want := []*Series{
		{Name: "BenchmarkX", Package: "a", Count: 2, Values: map[string][]float64{"B/op": {5, 7}}},
		{Name: "BenchmarkY", Package: "a", Count: 1, Values: map[string][]float64{"B/op": {6}}},
		{Name: "BenchmarkX", Package: "b", Count: 1, Values: map[string][]float64{"B/op": {8}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestFailures(t *testing.T) {
	const crash = "pkg: shop\npanic: no stock\n\ngoroutine 7 [running]:\nshop.BenchmarkB.func1(0x1)\n"
	for name, c := range map[string]struct {
		output string
		want   []Failure
	}{
		"a benchmark, and not its package too": {"--- FAIL: BenchmarkA/big-8\nFAIL\nFAIL\tshop\t0.5s\n", []Failure{{Name: "BenchmarkA/big-8"}}},
		"a panic":                              {crash + "FAIL\tshop\t0.5s\n", []Failure{{"BenchmarkB", "panic: no stock"}}},
		"a panic that was recovered":           {crash + "BenchmarkB-8\t1\t5 ns/op\nPASS\n", nil},
		"a build":                              {"FAIL\tshop/cart [build failed]\n", []Failure{{Name: "shop/cart"}}},
	} {
		if got := read(t, c.output).Failures(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestSkipsAndTheEndAreKept(t *testing.T) {
	const result = "pkg: shop\nBenchmarkA-8\t1\t5 ns/op\n"
	for _, c := range []struct {
		output  string
		ended   bool
		skipped []string
	}{
		{result, false, nil},
		{result + "ok  \tshop\t0.5s\n", true, nil},
		{result + "PASS\n" + result, false, nil},
		{result + "--- SKIP: BenchmarkB/big\n--- SKIP: TestC (0.00s)\nPASS\n", true, []string{"BenchmarkB/big"}},
	} {
		text := read(t, c.output).Text()
		if Ended(text) != c.ended || !slices.Equal(Skipped(text), c.skipped) {
			t.Errorf("%q: ended %t, and skipped %q", c.output, Ended(text), Skipped(text))
		}
	}
}

func TestTheFirstStatementAboutAUnitCounts(t *testing.T) {
	first := read(t, "12:00:01 Unit size assume=exact better=lower\n").Text()
	got := ParseUnits(first, []byte("Unit size better=higher\nUnit hits better=higher\n"))
	if want := (Units{"size": {Exact: true, Better: "lower"}, "hits": {Better: "higher"}}); !maps.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
