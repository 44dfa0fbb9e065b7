package input

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/unpack"
)

func readBytes(t testing.TB, content []byte) *Content {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(t.Context(), File{Name: "file", Path: path, Named: true})
}

// meaning spells out all that was read.
func meaning(c *Content) string {
	var lines []string
	for _, p := range c.Profiles {
		for s := range p.All() {
			lines = append(lines, fmt.Sprintf("%s %q %v %v", p.Kind, fmt.Sprint(s.Frames), s.Values, s.Labels))
		}
	}
	for i, cycles := range c.GC {
		lines = append(lines, fmt.Sprint(i, cycles))
	}
	slices.Sort(lines)
	return fmt.Sprint(strings.Join(lines, "\n"), benchlog.Parse(c.Bench), c.Gaps, c.Err)
}

func perLine(wrap func(i int, line string) string) func(string) string {
	return func(text string) string {
		var b strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			b.WriteString(wrap(i, line) + "\n")
		}
		return b.String()
	}
}

func prefixed(format string) func(string) string {
	return perLine(func(i int, line string) string { return fmt.Sprintf(format, i%60) + line })
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func asJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func pieces(size int, wrap func(piece string, last bool) string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		line := asJSON(map[string]string{"msg": text, "pad": strings.Repeat("x", size)}) + "\n"
		for ; len(line) > size; line = line[size:] {
			out.WriteString(wrap(line[:size], false) + "\n")
		}
		return out.String() + wrap(line, true) + "\n"
	}
}

func kubernetesPiece(piece string, last bool) string {
	return "2026-03-03T09:14:07Z stderr " + map[bool]string{true: "F ", false: "P "}[last] + strings.TrimSuffix(piece, "\n")
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		out, _ := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return out
	}
}

var wrappers = map[string]func(string) string{
	"CRLF": replacing("\n", "\r\n"), "CR": replacing("\n", "\r"), "BOM": func(s string) string { return "\ufeff" + s },
	"UTF-16": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16 with no mark": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	"spaces": replacing("\t", "    "), "no-break spaces": replacing("\t", "\u00a0\u00a0", "...", "…"), "no blank lines": replacing("\n\n", "\n"), "double spaced": replacing("\n", " \n\n"),
	"unindented": perLine(func(_ int, line string) string { return strings.TrimSpace(line) }),
	"journald":   prefixed("Mar 03 09:14:%02d web1 cart[812]: "), "compose": prefixed("\x1b[36mweb-1  |\x1b[0m 09:14:%02d "), "numbered": prefixed("%5d\t"),
	"kubernetes": prefixed("2026-03-03T09:14:%02d.1Z stderr F "), "a logger's own position": prefixed("2026-03-03T09:14:%02d\tINFO\tlog/w.go:12\t"),
	"an id on each line": perLine(func(i int, line string) string { return fmt.Sprintf("req-%x %s", i*7919, line) }),
	"chat": func(s string) string {
		return "look:\n> ```\n" + perLine(func(_ int, line string) string { return "> " + line })(s) + "> ```\nany idea?"
	},
	"other lines": perLine(func(i int, line string) string {
		return line + "\nlevel=info msg=\"order stored\" id=" + strconv.Itoa(i)
	}),
	"syslog":   func(s string) string { return "<11>Mar 3 app: " + replacing("\n", "#012", "\t", "#011")(s) },
	"web page": func(s string) string { return "<html><body><pre>" + html.EscapeString(s) + "</pre></body></html>" },
	"JSON field": func(s string) string {
		return asJSON(map[string]any{"caller": "a/b.go:3", "err": map[string]string{"stack": s}})
	},
	"indented JSON":    func(s string) string { return "[{\n  \"level\": \"error\",\n  \"text\": " + asJSON(s) + "\n}]" },
	"copied from JSON": func(s string) string { return strings.Trim(asJSON(s), `"`) },
	"logfmt":           func(s string) string { return "time=09:14 level=ERROR msg=stuck stack=" + strconv.Quote(s) },
	"JSON lines": perLine(func(_ int, line string) string {
		return asJSON(map[string]string{"caller": "a/b.go:3", "log": line + "\n", "pod": "api-1"})
	}),
	"Loki": func(s string) string {
		var values [][]string
		for line := range strings.SplitSeq(s, "\n") {
			values = append(values, []string{"1700000000", line})
		}
		return asJSON(map[string]any{"stream": map[string]string{"app": "a"}, "values": values})
	},
	"logfmt lines": perLine(func(_ int, line string) string { return "level=info caller=a/b.go:3 msg=" + strconv.Quote(line) }),
	"Docker's pieces": pieces(16<<10, func(piece string, _ bool) string {
		return asJSON(map[string]string{"log": piece, "stream": "stderr"})
	}),
	"Kubernetes' pieces":                pieces(500, kubernetesPiece),
	"Kubernetes' pieces, cut at spaces": pieces(1, kubernetesPiece),
	"CSV": perLine(func(i int, line string) string {
		var b bytes.Buffer
		_ = csv.NewWriter(&b).WriteAll([][]string{{strconv.Itoa(1700000000 + i), line, "web1"}})
		return strings.TrimSuffix(b.String(), "\n")
	}),
}

// reorderings are for the forms whose every line or block stands alone.
var reorderings = map[string]func(string) string{
	"newest first": func(s string) string {
		lines := strings.Split(s, "\n")
		slices.Reverse(lines)
		return strings.Join(lines, "\n")
	},
	"one line":  replacing("\n", " "),
	"word wrap": perLine(func(_ int, line string) string { return unit.Wrap(line, "", "", 72) }),
}

//go:noinline
func (t *holder) wait(c chan int, _, _, _, _, _, _, _, _ int) {
	t.kept = append(t.kept, make([]byte, 1<<21))
	<-c
}

type holder struct{ kept [][]byte }

func realTexts(t testing.TB) map[string]string {
	defer runtime.SetBlockProfileRate(0)
	runtime.SetBlockProfileRate(1)
	c, texts := make(chan int), map[string]string{}
	defer close(c)
	for range 5 {
		go new(holder).wait(c, 1, 2, 3, 4, 5, 6, 7, 8)
	}
	write := func(name string, debug int) string {
		var b strings.Builder
		if err := pprof.Lookup(name).WriteTo(&b, debug); err != nil {
			t.Fatal(err)
		}
		return b.String()
	}
	for len(regexp.MustCompile(`chan receive\]:\n.*holder`).FindAllString(texts["dump"], -1)) < 5 {
		texts["dump"] = write("goroutine", 2)
	}
	runtime.GC()
	texts["goroutine"], texts["heap"], texts["block"] = write("goroutine", 1), write("heap", 1), write("block", 1)
	for n := 1; n <= 6; n++ {
		texts["gc"] += fmt.Sprintf("gc %d @0.00%[1]ds 6%%: 0.097+0.45+0.10 ms clock, 0.19+0.095/0.083/0+0.20 ms cpu, 3->4->%[1]d MB, 4 MB goal, 0 MB stacks, 0 MB globals, 2 P\n", n)
	}
	texts["bench"] = "goos: linux\npkg: m\nBenchmarkA/n=1-2   \t    2721\t     11610 ns/op\t   14984 B/op\nBenchmarkB\nBenchmarkB-2   \tstarting 3 workers\n    10\t 1.5 ns/op\t 2 hits/op\n" +
		"BenchmarkC-2   \t--- FAIL: BenchmarkC-2\nPASS\n"
	return texts
}

func TestWrappedTextReadsAsTheCleanText(t *testing.T) {
	for kind, text := range realTexts(t) {
		clean := readBytes(t, []byte(text))
		if clean.Err != nil || len(clean.Gaps) != strings.Count(text, "--- FAIL") || len(clean.Kinds()) != 1 {
			t.Fatalf("%s: %s", kind, meaning(clean))
		}
		for _, table := range []map[string]func(string) string{wrappers, reorderings} {
			for name, wrap := range table {
				if reorderings[name] != nil && kind != "dump" && kind != "gc" {
					continue
				}
				if got, want := meaning(readBytes(t, []byte(wrap(text)))), meaning(clean); got != want {
					t.Errorf("%s, %s: got\n%.600s\nwant\n%.600s", kind, name, got, want)
				}
			}
		}
	}
}

func TestBenchmarkResults(t *testing.T) {
	got := fmt.Sprint(benchlog.Parse(readBytes(t, []byte(realTexts(t)["bench"])).Bench))
	if want := "[{BenchmarkA/n=1-2 m linux map[B/op:14984 sec/op:1.161e-05]} {BenchmarkB-2 m linux map[hits/op:2 sec/op:1.5000000000000002e-09]}]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestInterleavedPodsAreTwoProcesses(t *testing.T) {
	texts := realTexts(t)
	both := perLine(func(_ int, line string) string { return "[pod/api-a] " + line + "\n[pod/api-b] " + line })
	c, one := readBytes(t, []byte(both(texts["dump"]+texts["gc"]))), readBytes(t, []byte(texts["dump"])).Profiles[0]
	if len(c.Profiles) != 2 || len(c.GC) != 2 || len(c.GC[1]) != 6 || len(c.Gaps) > 0 {
		t.Fatal(meaning(c))
	}
	for _, p := range c.Profiles {
		if p.Earlier || !slices.Equal(p.Stacks, one.Stacks) || !slices.Equal(p.Values, one.Values) {
			t.Errorf("%s differs", p.Source)
		}
	}
}

func TestTextThatIsCutShort(t *testing.T) {
	texts := realTexts(t)
	for kind, cut := range map[string]string{
		"debug=1": texts["goroutine"][:strings.Index(texts["goroutine"], "text_test.go")+30], "its end": texts["dump"][:strings.LastIndex(texts["dump"], "created by")], "its start": texts["dump"][30:],
	} {
		if c := readBytes(t, []byte(cut)); len(c.Profiles) != 1 || len(c.Gaps) != 1 || !strings.HasPrefix(c.Gaps[0].Why, "is cut short") {
			t.Errorf("%s: %s", kind, meaning(c))
		}
	}
	if c := readBytes(t, []byte(texts["heap"][:strings.Index(texts["heap"], "\n")+1])); fmt.Sprint(c.Err) != "is cut short" {
		t.Error(meaning(c))
	}
}

func FuzzRead(f *testing.F) {
	for kind, text := range realTexts(f) {
		text = text[:min(len(text), 700)]
		f.Add([]byte(text))
		if kind != "heap" {
			f.Add([]byte(wrappers["JSON lines"](text)))
		}
	}
	f.Add([]byte("t stderr P {\"log\":\"a\\n\\tb\nt stderr F \", \"Output\":\"x\"} k=\"v\" &gt; <br> #012\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if c := readBytes(t, content); (c.Err == nil) == (len(c.Kinds()) == 0) && c.Format != unpack.Trace {
			t.Errorf("neither evidence nor an error, or both: %s", meaning(c))
		}
	})
}
