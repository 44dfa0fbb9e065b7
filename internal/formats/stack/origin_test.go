package stack

import "testing"

func TestVersioned(t *testing.T) {
	for file, want := range map[string][3]string{
		"/home/dev/go/pkg/mod/example.com/!old@v1.2.0/a/b.go": {"example.com/Old", "v1.2.0", "a/b.go"},
		`C:\cache\example.com\!old@v1.2.0\a\b.go`:             {"example.com/Old", "v1.2.0", "a/b.go"},
		"example.com/Old@v1.2.0/a/b.go":                       {"example.com/Old", "v1.2.0", "a/b.go"},
		"/home/me@vm/a/b.go":                                  {},
	} {
		path, version, within := Versioned(Frame{Function: "example.com/Old/a.F", File: file})
		if got := [3]string{path, version, within}; got != want {
			t.Errorf("%s: got %q", file, got)
		}
	}
}

func TestIsStandard(t *testing.T) {
	for function, want := range map[string]bool{
		"net/http.(*conn).serve": true, "runtime.mallocgc": true, "aeshashbody": true, "vendor/golang.org/x/net/idna.ToASCII": true,
		"main.main": false, "shop/cart.Add": false, "golang.org/x/net/idna.ToASCII": false,
	} {
		if IsStandard(Frame{Function: function}) != want {
			t.Errorf("%s: want %t", function, want)
		}
	}
}
