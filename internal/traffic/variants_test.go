package traffic

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/base/redact"
)

func variantsOf(t *testing.T, targets ...Target) []Variant {
	t.Helper()
	source, err := NewSource(targets, nil)
	if err != nil {
		t.Fatal(err)
	}
	return source.Variants()
}

func TestVariantsChangeOneThingOfAReadOnlyRequest(t *testing.T) {
	header := func(name, value string) http.Header { return http.Header{name: {value}} }
	var got []string
	for _, v := range variantsOf(t,
		Target{Method: "POST", URL: "http://a.test/pay?sum=5", Header: header("Cookie", "s=1")},
		Target{Method: "GET", URL: "http://a.test/drop?n=5", Header: header("x-http-method-override", "DELETE")},
		Target{Method: "GET", URL: "http://ann:opensesame@a.test/me"},
		Target{Method: "GET", URL: "http://a.test/jwt", Header: header("Authorization", "Bearer head.claims.signed")},
		Target{Method: "HEAD", URL: "http://a.test/cart", Header: header("Cookie", "s=ab%2Fc; t=00")},
		Target{Method: "GET", URL: "http://a.test/find?n=19&from=db.test:80&api_key=k-77"},
		Target{Method: "GET", URL: "http://a.test/find?other=1"},
	) {
		got = append(got, fmt.Sprintf("%s %s%s: %s", v.URI, v.Header.Get("Authorization"), v.Header.Get("Cookie"), v.Change))
	}
	want := []string{
		"/me " + BasicAuth("ann", "0000000000") + ": with a wrong Authorization header",
		"/jwt Bearer head.claims.000000: with a wrong Authorization header",
		"/cart s=00%2F0; t=11: with a wrong Cookie header",
		"/find?n=19&from=db.test:80&api_key=0-00 : with a wrong parameter api_key",
		"/me : without its Authorization header",
		"/jwt : without its Authorization header",
		"/cart : without its Cookie header",
		"/find?n=19&from=db.test:80 : without its parameter api_key",
		"/find?from=db.test:80&api_key=k-77 : without its parameter n",
		"/find?n=18&from=db.test:80&api_key=k-77 : with another value of its parameter n",
		"/find?n=19&api_key=k-77 : without its parameter from",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if echo := redact.Text("bad token head.claims.000000"); strings.Contains(echo, "claims") {
		t.Errorf("an echo of the wrong token is shown as %q", echo)
	}
}

func TestVariantsAreFew(t *testing.T) {
	var targets []Target
	for letter := 'a'; letter <= 'z'; letter++ {
		targets = append(targets, Target{Method: "GET", URL: fmt.Sprintf("http://a.test/%c?n=1&token=abc", letter)})
	}
	got := variantsOf(t, targets...)
	if len(got) != mostVariants || got[len(got)-1].Change != "without its parameter n" {
		t.Errorf("got %d, the last of them %+v", len(got), got[len(got)-1])
	}
}
