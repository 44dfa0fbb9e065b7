package traffic

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
)

func file(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// savedAs returns a text as different editors write it.
func savedAs(text string) []string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide := "\xff\xfe"
	for _, u := range utf16.Encode([]rune(windows)) {
		wide += string([]byte{byte(u), byte(u >> 8)})
	}
	return []string{text, windows, "\ufeff" + text, wide, "\n" + strings.TrimSuffix(text, "\n")}
}

func TestBothTargetFormats(t *testing.T) {
	dir := t.TempDir()
	file(t, dir, "body.json", "{}")
	want := []Target{
		{Method: "GET", URL: "http://a.test/é", Header: http.Header{}},
		{Method: "POST", URL: "http://a.test/b", Header: http.Header{"x-id": {"1: 2"}}, Body: []byte("{}")},
	}
	for _, text := range []string{
		"# two\nGET http://a.test/é\nPOST http://a.test/b\nx-id: 1: 2\n# its body\n@body.json\n",
		`{"method": "GET", "url": "http://a.test/é", "header": {}}` + "\n" + `{"method": "POST", "url": "http://a.test/b", "header": {"x-id": ["1: 2"]}, "body": "e30="}` + "\n",
	} {
		for _, content := range savedAs(text) {
			if got, _, err := ReadRequests(file(t, dir, "targets", content)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q: got %+v, %v", content, got, err)
			}
		}
	}
	for text, want := range map[string]string{
		"":                             "no targets",
		"GET http://a.test\nnonsense":  "line 2",
		"GET /relative":                "whole URL",
		"GET http://a.test\n@missing":  "cannot read",
		"{\"method\": \"GET\"}\n":      "line 1",
		"GET http://a.test\n\nA: \x00": "not text",
	} {
		if _, _, err := ReadRequests(file(t, dir, "targets", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func tableOf(columns []string, rows ...[]string) *Table {
	table := &Table{Columns: columns, unfit: map[int]int{}}
	for _, row := range rows {
		table.add(row)
	}
	return table
}

func TestATableGivesBackEveryCell(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([][]string, 2000)
	for i := range rows {
		rows[i] = []string{fmt.Sprint(i), strings.Repeat("x", random.IntN(1<<random.IntN(12))), ""}
	}
	table := tableOf([]string{"a", "b", "c"}, rows...)
	for i, row := range rows {
		for column, want := range row {
			if got := table.Cell(i, column); string(got) != want {
				t.Fatalf("row %d, column %d: got %q, want %q", i, column, got, want)
			}
		}
	}
}

func TestPlaceholdersInHeaders(t *testing.T) {
	table := tableOf([]string{"id", "token", "note"}, []string{"1", "abc", ""}, []string{"2", "d/f", "a\nB: c"})
	source := func(header http.Header) (*Source, error) {
		return NewSource([]Target{{Method: "GET", URL: "a.test", Header: header}}, table)
	}
	for _, c := range [][3]string{
		{"Authorization", "Bearer {{csv.token}}", "Bearer d/f"},
		{"Authorization", BasicAuth("u{{csv.id}}", "{{csv.token}}"), BasicAuth("u2", "d/f")},
		{"Host", "t{{csv.id}}.test", "t2.test"},
		{"x-id", "{{counter}}-{{ random 7 7 }}", "2-7"},
	} {
		s, err := source(http.Header{c[0]: {c[1]}})
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Entry(1).Header[c[0]]; !reflect.DeepEqual(got, []string{c[2]}) {
			t.Errorf("%s: got %q, want %q", c[1], got, c[2])
		}
	}
	for value, want := range map[string]string{"{{csv.note}}": "value 2 of the column", "{{token}}": "not a placeholder"} {
		if _, err := source(http.Header{"A": {value}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestBodiesWithAByteOrderMark(t *testing.T) {
	sent := func(body string, header http.Header) string {
		s, err := NewSource([]Target{{Method: "POST", URL: "a.test", Header: header, Body: []byte(body)}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return s.Entry(0).Header.Get("Content-Type") + " " + string(s.Entry(0).Body)
	}
	for _, body := range savedAs(`{"é": {{counter}}}`)[:4] {
		for _, header := range []http.Header{nil, {"content-type": {"application/json"}}} {
			if got := sent(body, header); got != `application/json {"é": 1}` {
				t.Errorf("%q: got %q", body, got)
			}
		}
	}
	if got := sent("\ufeffa=1", nil); got != "application/x-www-form-urlencoded a=1" {
		t.Errorf("got %q", got)
	}
	if got := sent("\ufeffa,b", http.Header{"Content-Type": {"text/csv"}}); got != "text/csv \ufeffa,b" {
		t.Errorf("an upload was changed to %q", got)
	}
}

func TestTables(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{"id,name\n1,\"a, b\"\n", "id;name\n1;a, b\n;\n", "sep=;\nid;name\n1;a, b\n", "id\tname\n\n1\ta, b\n"} {
		for _, content := range savedAs(text) {
			got, err := ReadTable(file(t, dir, "t.csv", content))
			if err != nil || !reflect.DeepEqual(got, tableOf([]string{"id", "name"}, []string{"1", "a, b"})) {
				t.Errorf("%q: got %+v, %v", content, got, err)
			}
		}
	}
	if _, err := ReadTable(file(t, dir, "t.csv", "a,b\n1,2\n3\n")); err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("a short row gave %v", err)
	}
}

func TestPlaceholders(t *testing.T) {
	table := tableOf([]string{"Name"}, []string{"a"}, []string{"b \"c\"&/\r\n"})
	source, err := NewSource([]Target{{
		Method: "POST", URL: "user:pw@localhost:80/{{counter}}/{{ csv.name }}?n={{random 5 7}}&id={{uuid}}&p=100%#part", Body: []byte(`{"a": "{{csv.Name}}", "b": "{{theirs}}"}`),
	}}, table)
	if err != nil {
		t.Fatal(err)
	}
	r := source.Requests[0]
	uri := string(r.AppendURI(nil, 1))
	if !regexp.MustCompile(`^/2/b%20%22c%22%26%2F%0D%0A\?n=[567]&id=[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}&p=100%25$`).MatchString(uri) {
		t.Errorf("got %s", uri)
	}
	var body map[string]string
	if err := json.Unmarshal(r.AppendBody(nil, 1), &body); err != nil || body["a"] != string(table.Cell(1, 0)) || body["b"] != "{{theirs}}" {
		t.Errorf("got %q, %v", body, err)
	}
	drawn := map[string]bool{}
	for i := range int64(100) {
		drawn[regexp.MustCompile(`n=\d`).FindString(string(r.AppendURI(nil, i)))] = true
	}
	if string(r.AppendURI(nil, 1)) != uri || len(drawn) != 3 || source.Entry(0).Header.Get("Authorization") != "Basic dXNlcjpwdw==" || r.Origin.String() != "http://localhost:80" {
		t.Errorf("drew %v for %+v", drawn, r)
	}
	for _, bad := range []string{"a.test/{{countr}}", "a.test/{{random 2 1}}", "a.test/{{csv.age}}", "ftp://a.test", "http://", "http://u:hunter/2#x@a.test"} {
		if _, err := NewSource([]Target{{Method: "GET", URL: bad}}, table); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}

// Whatever a file says, an accepted target must be one well-formed request.
func FuzzTargets(f *testing.F) {
	f.Add("GET http://a.test/{{counter}} b\nA: b\n@x", "a,b\n1,\"2\r\n\"")
	f.Add(`{"method":"GET","url":"http://a.test/{{csv.a}}","header":{"A":["b\r\nC: d"],"Host":[],"User-Agent":[]}}`, "a\n\x01")
	f.Add(`{"method":"GET","url":"http://a.test/","header":{"User-Agent":[], "Host":["a b"]}}`, "")
	f.Fuzz(func(t *testing.T, text, csv string) {
		table, _ := parseTable(bufio.NewReader(strings.NewReader(csv)))
		targets, _, err := parseTargets(text, func(name string) ([]byte, error) { return []byte(name), nil })
		source, badSource := NewSource(targets, table)
		if err != nil || badSource != nil {
			return
		}
		for i, r := range source.Requests {
			reader := bufio.NewReader(strings.NewReader(fmt.Sprintf("%s %s HTTP/1.1\r\n%s\r\n", r.Method, r.AppendURI(nil, 3), source.AppendHeader(nil, int64(i)))))
			if _, err := http.ReadRequest(reader); (err != nil && r.Method != "CONNECT") || (err == nil && reader.Buffered() > 0) {
				t.Errorf("%+v: %v", r, err)
			}
		}
	})
}
