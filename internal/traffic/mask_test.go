package traffic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestSecretsAreMaskedAndTheRestIsKept(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	body := func(contentType, text string) Entry {
		return Entry{Header: http.Header{"Content-Type": {contentType}}, Body: []byte(text)}
	}
	for _, e := range []Entry{
		{Header: http.Header{"Authorization": {"Basic hunter2"}, "Cookie": {"a=hunter2"}, "X-Api-Key": {"hunter2"}, "X-Auth": {"hunter2"}, "X-Tenant": {"hunter2"}, "Author": {"kept"}}},
		{Header: http.Header{"Referer": {"https://a.test/?access_token=hunter2&q=kept"}}},
		{URI: "/a?keyword=kept&apiKey=hunter2&user%5Bpassword%5D=hunter2&key=hunter2&X-Amz-Signature=hunter2"},
		{URI: "/back?code=hunter2&state=kept"},
		{URI: "/login?next=%2Fkept%3Ftoken%3Dhunter2"},
		{URI: "/login?next=/kept?token=hunter2"},
		{URI: "/kept/eyJhbGciOiJ.hunter2hunter2.abc;jsessionid=hunter2"},
		body("application/json", `{"a": [{"userPass": "hunter2", "b": "kept"}], "credentials": {"x": ["hunter2"]}, "pin": 2}`),
		body(form, `{"password" : "hunter2\"", "b": "kept"}`),
		body("application/json", `{"inner": "{\"token\": \"hunter2\"}", "b": "kept"}`),
		body("application/json", `{"b": "kept", "password": "hunter2`),
		body("application/x-ndjson", "{\"b\": \"kept\"}\n{\"secret\": \"a hunter2\"}\n"),
		body(form, "user=kept&password=a%26hunter2"),
		body(form, "user=kept&password=a hunter2"),
		body("text/xml", `<a token='hunter2'><w:Password type="x">hunter2</w:Password><b>kept</b></a>`),
		body("multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nhunter2\r\n--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nkept\r\n--b--\r\n"),
		{Header: http.Header{"X-Meta": {`{"token": "hunter2", "a": "kept"}`}}},
		body("application/json", `{"fields": [{"name": "password", "value": "hunter2"}, {"name": "city", "value": "kept"}]}`),
		body("application/json", `{"inner": "{\"auth\": {\"a\": 1, \"b\": \"hunter2\"}}", "next": "/kept?u%5Bpassword%5D=hunter2"}`),
		body("application/x-ndjson", "{\"b\": \"kept\"}\n{\"secret\": {\"a\": 1, \"b\": \"hunter2\"}}\n"),
		body("text/plain", `mutation { login(credentials: {user: "me", word: "hunter2"}) { kept } }`),
		body("application/yaml", "db:\n  credentials:\n    user: me\n    word: hunter2\n  host: kept\n"),
		body("text/xml", `<a><Credentials><User>me</User><Word>hunter2</Word></Credentials><Token/><b>kept</b></a>`),
		body("application/json", `{"note": "-----BEGIN PRIVATE KEY-----\nhunter2hunter2hunter2\n-----END PRIVATE KEY-----", "b": "kept"}`),
		body("application/json", `{"source": "mysql://me:hunter2@db/kept"}`),
		body("application/protobuf", "\xff\x12\x1deyJhbGciOiJ.hunter2hunter2.abc\x1a\x04kept"),
		{Header: http.Header{"Content-Encoding": {"gzip"}}, Body: []byte(gzipped(`{"password": "hunter2", "a": "kept"}`))},
	} {
		before := fmt.Sprint(e)
		got := Masker{Names: []string{"x-tenant"}}.Entry(e)
		if text := fmt.Sprint(got.URI, got.Header, string(got.Body)); strings.Contains(text, "hunter2") || !strings.Contains(text, "kept") || fmt.Sprint(e) != before {
			t.Errorf("got %s", text)
		}
	}
}

func TestCardNumbersAreMaskedUnderAnyName(t *testing.T) {
	// These are the numbers that payment services publish for tests. The last two are an id and a time.
	const text = `{"a": {"b": ["4111 1111 1111 1111", 5555555555554444, "pay 378282246310005."]}, "c": 4111111111111112, "d": 1767225600000002}`
	const want = `{"a": {"b": ["[redacted]", 0, "pay [redacted]."]}, "c": 4111111111111112, "d": 1767225600000002}`
	got := Masker{}.Entry(Entry{URI: "/cards/4111111111111111?n=4111-1111-1111-1111&m=4111+1111+1111+1111", Body: []byte(text)})
	if string(got.Body) != want || got.URI != "/cards/%5Bredacted%5D?n=%5Bredacted%5D&m=%5Bredacted%5D" {
		t.Errorf("got %s and %s", got.URI, got.Body)
	}
}

func FuzzMask(f *testing.F) {
	f.Add(`{"token": [1, "a", {"b": null}], "c": "pw=1"}`, "application/json")
	f.Add("--b\r\nContent-Disposition: form-data; name=\"pw\"\r\n\r\na\r\n--b--", "multipart/form-data; boundary=b")
	f.Add(`<pw>a</pw> secret: 'b`, "")
	f.Fuzz(func(t *testing.T, text, contentType string) {
		got := Masker{}.Entry(Entry{URI: text, Header: http.Header{"Content-Type": {contentType}}, Body: []byte(text)})
		if json.Valid([]byte(text)) && !json.Valid(got.Body) {
			t.Errorf("it is no longer JSON: %s", got.Body)
		}
	})
}
