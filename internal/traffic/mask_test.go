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
		{Header: http.Header{"Content-Encoding": {"gzip"}}, Body: []byte(gzipped(`{"password": "hunter2", "a": "kept"}`))},
	} {
		before := fmt.Sprint(e)
		got := Masker{Names: []string{"x-tenant"}}.Entry(e)
		if text := fmt.Sprint(got.URI, got.Header, string(got.Body)); strings.Contains(text, "hunter2") || !strings.Contains(text, "kept") || fmt.Sprint(e) != before {
			t.Errorf("got %s", text)
		}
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
