package traffic

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

const sampleHAR = `{
 "log": {"version": "1.2", "entries": [
  {"startedDateTime": "2026-03-01T10:00:01.000Z", "request": {"method": "POST", "url": "https://shop.test/b",
    "headers": [{"name": ":authority", "value": "shop.test"}, {"name": "content-length", "value": "3"}],
    "postData": {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "q", "value": "a b"}]}}},
  {"startedDateTime": "2026-03-01T11:00:00+01:00", "request": {"method": "GET", "url": "https://shop.test/a?x=é#top", "headers": []}}
 ]}
}
`

// sampleLogs all hold the same two requests.
var sampleLogs = []string{
	sampleHAR,
	`[
  {"timestamp": "2026-03-01T10:00:01Z", "httpRequest": {"requestMethod": "POST", "requestUrl": "https://shop.test/b"}},
  {"timestamp": "2026-03-01T10:00:00Z",
   "httpRequest": {"requestMethod": "GET", "requestUrl": "https://shop.test/a?x=é"}}
]
`,
	`{"whet":1,"time":"2026-03-01T10:00:00Z","method":"GET","uri":"/a?x=%C3%A9"}
{"method":"POST","time":"2026-03-01T10:00:01Z","uri":"/b","whet":1}
{"whet":1,"time":"2026-03-01T10:00:02Z","meth`,
	`::1 - - [01/Mar/2026:10:00:01 +0000] "POST /b HTTP/1.1" 201 -
::1 - ann [01/Mar/2026:11:00:00 +0100] "GET /a?x=\xC3\xA9 HTTP/1.1" 200 5
`,
	`started
web-1 | ::1 - - [01/Mar/2026:10:00:00 +0000] "GET http://shop.test/a?x=é HTTP/2.0" 200 5 "-" "a \"b\" {c}" 0.003
web-1 | ::1 - - [01/Mar/2026:10:00:00 +0000] "\x16\x03\x01" 400 0 "-" "-"
web-1 | ::1 - - [01/Mar/2026:10:00:00 +0000] "GET /socket HTTP/1.1" 101 0 "-" "-"
web-1 | ::1 - - [01/Mar/2026:10:00:01 +0000] "POST /b HTTP/1.1" 200 5 "-" "-"
`,
	`{"ts":1772359200.0,"request":{"method":"GET","host":"shop.test","uri":"/a?x=é","headers":{"User-Agent":["a"]}},"status":200}
{"ts":1772359201000,"request":{"method":"POST","uri":"/b"},"status":200}
`,
	`{"time_local":"01/Mar/2026:10:00:00 +0000","request":"GET /a?x=é HTTP/1.1"}
{"log":"::1 - - [01/Mar/2026:10:00:01 +0000] \"POST /b HTTP/1.1\" 200 5\n","stream":"stdout"}
`,
	`{"time":"2026-03-01T10:00:00Z","method":"GET","url":"https://shop.test/a","query":"x=é"}
{"level":"INFO","msg":"cache is warm"}
{"@timestamp":"2026-03-01 10:00:01","http.method":"post","path":"/b"}
`,
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func TestEveryLogFormatHoweverItIsSaved(t *testing.T) {
	dir := t.TempDir()
	for _, text := range sampleLogs {
		for _, content := range append(savedAs(text), gzipped(text)) {
			targets, log, err := ReadRequests(file(t, dir, "log", content))
			if err != nil || targets != nil {
				t.Fatalf("%s: got %v, %v", text, targets, err)
			}
			got := ""
			for _, e := range log.Entries {
				got += fmt.Sprintln(e.Time.UTC().Format(time.TimeOnly), e.Method, e.URI)
			}
			if got != "10:00:00 GET /a?x=%C3%A9\n10:00:01 POST /b\n" {
				t.Errorf("%s: got\n%s", text, got)
			}
		}
	}
}

func TestBadLogs(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{
		"":                            "no recorded requests",
		"dear diary":                  "no recorded requests",
		"GET http://a.test/":          "no recorded requests",
		`{"log": {"entries": []}}`:    "no requests",
		sampleHAR[:200]:               "cut short",
		gzipped(sampleLogs[1])[:40]:   "cut short",
		`{"whet": 2, "uri": {}}`:      "line 1: a newer whet",
		`{"method":"GET","path":"a"}`: "line 1: it has no path",
		strings.Repeat(`[1] "GET /" 200`+"\n", mostEntries+1): "more than 1,000,000",
	} {
		if _, err := ReadLog(file(t, dir, "log", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
	huge := file(t, dir, "huge", "")
	if err := os.Truncate(huge, largestFile+1); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadLog(huge); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestChoose(t *testing.T) {
	origin := &url.URL{Scheme: "http", Host: "target.test"}
	entries := func() []Entry {
		return []Entry{
			{Method: "GET", Host: "ads.test", URI: "/pixel", Header: http.Header{}},
			{Method: "GET", Host: "shop.test", URI: "/{{uuid}}", Header: http.Header{"Cookie": {"[redacted]"}, "Authorization": {"[redacted]"}, "A": {"1"}}},
			{Method: "POST", Host: "shop.test", URI: "/", Header: http.Header{}, Body: []byte("{{counter}}")},
		}
	}
	l := &Log{Format: HAR, Entries: entries()}
	if err := l.Choose(Choice{Origin: origin, Header: http.Header{"authorization": {"mine"}, "a": {""}}}); err != nil || len(l.Entries) != 1 || len(l.Notes) != 3 {
		t.Fatalf("got %+v, %v", l, err)
	}
	r := l.Source(origin).Requests[0]
	if r.Host != origin.Host || string(r.AppendURI(nil, 0)) != "/{{uuid}}" || !reflect.DeepEqual(r.Header, http.Header{"Authorization": {"mine"}}) {
		t.Errorf("got %+v", r)
	}
	if l = (&Log{Format: Recording, Entries: entries()}); l.Choose(Choice{Origin: origin, Writes: true}) != nil || len(l.Entries) != 3 {
		t.Errorf("got %+v", l)
	}
	if l = (&Log{Entries: entries()[2:]}); l.Choose(Choice{Origin: origin}) == nil {
		t.Error("a log of writes was accepted")
	}
}

func TestRecordingKeepsEveryByte(t *testing.T) {
	for _, body := range []string{"<é>\r\n", "\xff\x00"} {
		want := Entry{Time: time.Unix(1e9, 7).UTC(), Method: "PUT", Host: "a.test", URI: "/a?b=c&d", Header: http.Header{"A": {"1", "2"}}, Body: []byte(body), Status: 204}
		var line strings.Builder
		_ = want.Record(&line)
		if l, err := parseLog("", line.String()); err != nil || !reflect.DeepEqual(l.Entries, []Entry{want}) {
			t.Errorf("%s: got %+v, %v", &line, l, err)
		}
	}
}

func FuzzLog(f *testing.F) {
	for _, text := range sampleLogs {
		f.Add(text)
	}
	origin := &url.URL{Scheme: "http", Host: "target.test"}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := parseLog("log", text)
		if l == nil || err != nil || l.Choose(Choice{Origin: origin}) != nil {
			return
		}
		for _, e := range l.Entries {
			r, err := http.NewRequest(e.Method, origin.String()+e.URI, nil)
			if err != nil || r.URL.Host != origin.Host || e.Header["Host"] != nil || !Safe(e.Method, e.Header) || strings.ContainsAny(e.URI, " \r\n") {
				t.Errorf("got %+v, %v", e, err)
			}
		}
	})
}
