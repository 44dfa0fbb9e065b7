package traffic

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"whet.example/whet/internal/base/redact"
)

func TestColumnsThatAreSentAsCredentialsAreMasked(t *testing.T) {
	for i, c := range []struct {
		url, header, body, cell string
		secret                  bool
	}{
		{header: "Authorization: Bearer {{csv.v}}", secret: true},
		{header: "authorization: {{ csv.V }}", cell: "Token %s", secret: true},
		{header: "Authorization: " + BasicAuth("{{csv.user}}", "{{csv.v}}"), secret: true},
		{header: "Authorization: " + BasicAuth("{{csv.v}}", ""), secret: true},
		{header: "X-Stripe-Key: {{csv.v}}", secret: true},
		{header: "Cookie: a={{csv.v}}", secret: true},
		{header: "Cookie: {{csv.v}}", cell: "a=1; b=%s", secret: true},
		{url: "?u={{csv.user}}&api_key={{csv.v}}", secret: true},
		{url: "{{csv.token}}", secret: true},
		{body: `{"n": {{counter}}, "user": "{{csv.user}}", "login": {"password": "{{csv.v}}"}}`, secret: true},
		{body: `user={{csv.user}}&pwd={{csv.v}}`, secret: true},
		{url: "{{csv.v}}?q={{csv.v}}", header: "X-Tenant: {{csv.v}}", body: `{"sku": "{{csv.v}}"}`},
	} {
		value, user := fmt.Sprintf("made-up-%d-Zq", i), fmt.Sprintf("user-%d-Zq", i)
		cell := value
		if c.cell != "" {
			cell = fmt.Sprintf(c.cell, value)
		}
		table, err := parseTable(bufio.NewReader(strings.NewReader(fmt.Sprintf("user,v,token\nx,y,z\n%s,%s,%s\n", user, cell, cell))))
		target := Target{Method: "POST", URL: "a.test/" + c.url, Header: http.Header{}, Body: []byte(c.body)}
		if err == nil && c.header != "" {
			err = ParseHeader(target.Header, c.header)
		}
		if err == nil {
			_, err = NewSource([]Target{target}, table)
		}
		if err != nil {
			t.Fatal(err)
		}
		want := user + " sent " + value
		if c.secret {
			want = user + " sent " + redact.Mask
		}
		if got := redact.Text(user + " sent " + value); got != want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
