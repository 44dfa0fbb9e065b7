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
	// HAProxy, with captured headers.
	`Mar  1 10:00:00 edge haproxy[812]: 192.0.2.14:40112 [01/Mar/2026:10:00:00.201] web shop/a 0/0/1/12/13 200 101 - - ---- 3/3/1/1/0 0/0 {a|b} "GET /a?x=é HTTP/1.1"
Mar  1 10:00:00 edge haproxy[812]: 192.0.2.14:40112 [01/Mar/2026:10:00:00.301] web shop/a 0/0/1/12/13 101 412 - - ---- 3/3/1/1/0 0/0 "GET /socket HTTP/1.1"
Mar  1 10:00:00 edge haproxy[812]: 192.0.2.14:40112 [01/Mar/2026:10:00:00.401] web web/<NOSRV> -1/-1/-1/-1/0 400 0 - - CR-- 1/1/0/0/0 0/0 "<BADREQ>"
Mar  1 10:00:01 edge haproxy[812]: 192.0.2.14:40112 [01/Mar/2026:10:00:01.201] web~ shop/a 0/0/1/12/13 201 412 - - ---- 3/3/1/1/0 0/0 "POST https://shop.test/b HTTP/2.0"
`,
	// AWS's application and classic load balancers.
	`https 2026-03-01T10:00:00.201113Z app/shop/7e21 192.0.2.14:40112 192.0.2.80:8080 0.001 0.012 0.000 200 200 96 412 "GET https://shop.test:443/a?x=é HTTP/1.1" "curl/8.5.0" - -
wss 2026-03-01T10:00:00.301113Z app/shop/7e21 192.0.2.14:40112 192.0.2.80:8080 0.001 0.012 0.000 101 101 96 412 "GET https://shop.test:443/socket HTTP/1.1" "-" - -
2026-03-01T10:00:01.000000Z shop 192.0.2.14:40112 192.0.2.80:80 0.001 0.012 0.000 200 200 0 29 "POST http://shop.test:80/b HTTP/1.1" "curl/8.5.0" - -
`,
	// Gin, plain and in colour.
	`[GIN-debug] GET    /users/:id   --> main.user (3 handlers)
[GIN] 2026/03/01 - 10:00:00 | 200 |     1.2ms |       127.0.0.1 | GET      "/a?x=é"
[GIN] 2026/03/01 - 10:00:00 | 101 |     1.2ms |       127.0.0.1 | GET      "/socket"
` + "[GIN] 2026/03/01 - 10:00:01 |\x1b[97;42m 200 \x1b[0m| 1ms | ::1 |\x1b[97;46m POST    \x1b[0m \"/b\"\n",
	// chi and Squid.
	`2026/03/01 10:00:00 [web/Ab3-000001] "GET http://shop.test/a?x=é HTTP/1.1" from 127.0.0.1:5000 - 200 12B in 101µs
2026/03/01 10:00:00 could not GET /stock from the warehouse
1772359201.000    101 192.0.2.14 TCP_MISS/200 411 POST http://shop.test/b - HIER_DIRECT/192.0.2.80 text/html
`,
	// logfmt and LTSV.
	`time=2026-03-01T10:00:00.000Z level=INFO msg="request done" method=GET path="/a?x=é" status=200
2026-03-01T10:00:00+00:00 heroku[router]: at=info method=GET path="/socket" status=101
` + "time:[01/Mar/2026:10:00:01 +0000]\thost:::1\treq:POST /b HTTP/1.1\tstatus:200\n",
	// W3C, whose columns can change within a file.
	`#Version: 1.0
#Fields: date time cs-method cs-uri-stem cs-uri-query cs(User-Agent) sc-status
2026-03-01 10:00:00 GET /a x=é a+b 200
#Fields: date time sc-status cs-method cs-uri-stem cs-uri-query
` + "2026-03-01\t10:00:01\t200\tPOST\t/b\t-\n",
	// Upgrades, as Traefik, nginx and Envoy log them.
	`{"DownstreamStatus":101,"RequestMethod":"GET","RequestPath":"/socket","StartUTC":"2026-03-01T10:00:00Z","msg":""}
{"time_local":"01/Mar/2026:10:00:00 +0000","request":"GET /socket HTTP/1.1","status":"101"}
{"start_time":"2026-03-01T10:00:00Z","method":"GET","path":"/socket","response_code":101}
{"time":"2026-03-01T10:00:00Z","method":"GET","path":"/socket","http_upgrade":"websocket","status":400}
{"DownstreamStatus":200,"RequestMethod":"GET","RequestPath":"/a?x=é","StartUTC":"2026-03-01T10:00:00Z"}
{"time_local":"01/Mar/2026:10:00:01 +0000","request":"POST /b HTTP/1.1","status":"200","http_upgrade":""}
`,
}

func entriesOf(l *Log) (entries []Entry) {
	for i := range l.Len() {
		entries = append(entries, l.Entry(i))
	}
	return entries
}

func logOf(format string, entries []Entry) *Log {
	l := &Log{Format: format}
	for i, e := range entries {
		l.add(i+1, e, nil)
	}
	return l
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
			for _, e := range entriesOf(log) {
				got += fmt.Sprintln(e.Time.UTC().Format(time.TimeOnly), e.Method, e.URI)
			}
			if got != "10:00:00 GET /a?x=%C3%A9\n10:00:01 POST /b\n" {
				t.Errorf("%s: got\n%s", text, got)
			}
		}
	}
}

func TestCookiesOfAHAR(t *testing.T) {
	l, err := ReadLog(file(t, t.TempDir(), "a.har", `{"log": {"pages": [{"content": {"a": {}}}], "entries": [
 {"request": {"method": "GET", "url": "http://a.test/", "cookies": [{"name": "sid", "value": "1"}, {"name": "b", "value": "content"}]},
  "response": {"content": {"text": "}\"{\\", "more": {"a": 1}}, "status": 200}},
 {"request": {"method": "GET", "url": "http://a.test/", "cookies": [{"name": "a", "value": "1"}],
  "headers": [{"name": "cookie", "value": "a=1"}, {"name": "cookie", "value": "b=2"}], "postData": {"text": "{\"content\": {\"a\": 1}}"}}}
]}}`))
	if err != nil {
		t.Fatal(err)
	}
	got := ""
	for _, e := range entriesOf(l) {
		got += fmt.Sprintf("%q %d %s\n", e.Header["Cookie"], e.Status, e.Body)
	}
	if got != `["sid=1; b=content"] 200 `+"\n"+`["a=1; b=2"] 0 {"content": {"a": 1}}`+"\n" {
		t.Errorf("got\n%s", got)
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
	l := logOf(HAR, entries())
	if err := l.Choose(Choice{Origin: origin, Header: http.Header{"authorization": {"mine {{counter}}"}, "a": {""}}}); err != nil || l.Len() != 1 || len(l.Notes) != 3 {
		t.Fatalf("got %+v, %v", l, err)
	}
	if got := l.Entry(0).Header; !reflect.DeepEqual(got, http.Header{"Authorization": {"mine 1"}}) {
		t.Errorf("a replay sends %v", got)
	}
	if e := l.Source(origin).Entry(4); e.URI != "/{{uuid}}" || !reflect.DeepEqual(e.Header, http.Header{"Authorization": {"mine 5"}, "Host": {origin.Host}}) {
		t.Errorf("got %+v", e)
	}
	if l = logOf(Recording, entries()); l.Choose(Choice{Origin: origin, Writes: true}) != nil || l.Len() != 3 {
		t.Errorf("got %+v", l)
	}
	if logOf("", entries()[2:]).Choose(Choice{Origin: origin}) == nil {
		t.Error("a log of writes was accepted")
	}
}

func TestRecordingKeepsEveryByte(t *testing.T) {
	for _, body := range []string{"<é>\r\n", "\xff\x00"} {
		want := Entry{Time: time.Unix(1e9, 7).UTC(), Method: "PUT", Host: "a.test", URI: "/a?b=c&d", Header: http.Header{"A": {"1", "2"}}, Body: []byte(body), Status: 204}
		var line strings.Builder
		_ = want.Record(&line)
		if l, err := parseLog("", line.String()); err != nil || !reflect.DeepEqual(entriesOf(l), []Entry{want}) {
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
		if harStart.MatchString(text) {
			l = &Log{}
			err = l.parseHAR(strings.NewReader(text))
		}
		if l == nil || err != nil || l.Choose(Choice{Origin: origin}) != nil {
			return
		}
		for _, e := range entriesOf(l) {
			r, err := http.NewRequest(e.Method, origin.String()+e.URI, nil)
			if err != nil || r.URL.Host != origin.Host || e.Header["Host"] != nil || !Safe(e.Method, e.Header) || strings.ContainsAny(e.URI, " \r\n") {
				t.Errorf("got %+v, %v", e, err)
			}
		}
	})
}
