package logtext

import (
	"bufio"
	"slices"
	"strings"
	"testing"
)

func scan(t *testing.T, text string) (lines []Line) {
	t.Helper()
	if err := Scan(bufio.NewReader(strings.NewReader(text)), func(l Line) { lines = append(lines, l) }); err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestTheProgramsLinesComeBack(t *testing.T) {
	want := []string{"goroutine 1 [running]:", "main.(*T).Run(...)", "\t/src/main.go:7"}
	plain, escaped := strings.Join(want, "\n"), `goroutine 1 [running]:\nmain.(*T).Run(...)\n\t/src/main.go:7`
	utf16 := strings.Join(strings.Split(plain, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"plain":                  plain + "\n",
		"CRLF and blank lines":   strings.ReplaceAll(plain, "\n", " \r\n\r\n"),
		"a byte order mark":      "\xef\xbb\xbf" + plain,
		"UTF-16":                 "\xff\xfe" + utf16,
		"UTF-16 with no mark":    utf16,
		"colour":                 "\x1b[1;31m" + plain + "\x1b[0m",
		"JSON":                   `{"stack":"` + escaped + `"}`,
		"JSON that is cut short": `{"stack":"` + escaped,
		"JSON in JSON":           `{"log":"{\"stack\":\"` + strings.ReplaceAll(escaped, `\`, `\\`) + `\"}\n"}`,
		"a copied string":        escaped,
		"syslog":                 strings.NewReplacer("\n", "#012", "\t", "#011").Replace(plain),
		"a web page":             "<pre>" + strings.NewReplacer("\n", "<br>", "*", "&#42;").Replace(plain) + "</pre>",
		"a chat":                 strings.NewReplacer(" ", "\u00a0", "...", "…", "*", `\*`).Replace(plain),
		"Kubernetes's pieces": "2026-01-02T03:04:05Z stderr P goroutine \n2026-01-02T03:04:05Z stderr F 1 [running]:\n" +
			"2026-01-02T03:04:05Z stderr F " + want[1] + "\n2026-01-02T03:04:05Z stderr F " + want[2],
	} {
		var got []string
		for _, l := range scan(t, text) {
			got = append(got, l.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestPiecesOfTwoSourcesAreNotMixed(t *testing.T) {
	got := scan(t, `{"Package":"a","Output":"one "}
{"Package":"b","Output":"other "}
{"Package":"a","Output":"line\n"}
{"Package":"b","Output":"with no end"}`)
	got = slices.DeleteFunc(got, func(l Line) bool { return l.Field != ".Output" })
	if want := []Line{{"one line", ".Output", "a"}, {"other with no end", ".Output", "b"}}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOriginLeavesOutTimesAndNumbers(t *testing.T) {
	for prefix, want := range map[string]string{
		"2026-01-02T03:04:05.678Z ":       "",
		"Jan  2 03:04:05 web1 shop[77]: ": "web1 shop[77]:",
		"api-2  | 2026/01/02 03:04:05 ":   "api-2",
	} {
		if got := Origin(prefix); got != want {
			t.Errorf("%q: got %q, want %q", prefix, got, want)
		}
	}
}
