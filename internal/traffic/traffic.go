// Package traffic describes the HTTP requests that whet sends, and reads and writes files of them.
package traffic

import (
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"whet.example/whet/internal/base/fault"
)

// Target is a request as the user wrote it. Its URL and body may hold placeholders.
type Target struct {
	Method string      `json:"method"`
	URL    string      `json:"url"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

// Inherit gives the target the headers that it does not name itself, and a body if it has none.
func (t *Target) Inherit(header http.Header, body []byte) {
	own := &Request{Header: t.Header}
	merged := http.Header{}
	for name, values := range header {
		if own.Get(name) == "" {
			merged[name] = values
		}
	}
	if maps.Copy(merged, t.Header); t.Body == nil {
		t.Body = body
	}
	t.Header = merged
}

// Request is a checked target, ready to be sent any number of times.
type Request struct {
	Method string
	Origin *url.URL    // only its scheme and host
	Host   string      // for the Host header
	Header http.Header // with names spelled as the user gave them
	uri    template
	body   template
}

// Source is an endless sequence of requests. Request number i is the same whenever it is made,
// so that two builds of a service can be sent the same traffic.
type Source struct {
	Requests []*Request // taken in turn
}

// At returns which of the requests number i is.
func (s *Source) At(i int64) int { return int(i % int64(len(s.Requests))) }

// Fixed reports whether the request has no placeholders.
func (r *Request) Fixed() bool { return r.uri.fixed() && r.body.fixed() }

// AppendURI appends the path and query of request number i.
func (r *Request) AppendURI(b []byte, i int64) []byte { return r.uri.append(b, i) }

// AppendBody appends the body of request number i.
func (r *Request) AppendBody(b []byte, i int64) []byte { return r.body.append(b, i) }

// NewSource checks the targets. data may be nil.
func NewSource(targets []Target, data *Table) (*Source, error) {
	s, values := &Source{}, placeholders{seed: rand.Uint64(), table: data}
	for _, t := range targets {
		r, err := newRequest(t, values)
		if err != nil {
			return nil, err
		}
		s.Requests = append(s.Requests, r)
	}
	return s, nil
}

// errLogin does not quote the URL, since its password could not be told from the rest.
var errLogin = fault.New("a URL with credentials in it cannot be read").Try("percent-encode the password's / ? # and @, or give it with --basic")

// ParseURL reads an address as people type it: the scheme may be missing, and so may the host.
func ParseURL(text string) (*url.URL, error) {
	full := strings.TrimSpace(text)
	if strings.HasPrefix(full, ":") {
		full = "127.0.0.1" + full
	}
	if scheme, _, ok := strings.Cut(full, "://"); !ok || strings.ContainsAny(scheme, "/?") {
		full = "http://" + full
	}
	u, err := url.Parse(full)
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	} else if (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		err = errors.New("it needs http or https, and a host")
	}
	if err != nil && strings.Contains(text, "@") {
		return nil, errLogin
	} else if err != nil {
		return nil, fault.New("%q is not a usable URL: %v", text, err).Try("write it like http://127.0.0.1:8080/path, in quotes if it has a & or a ?")
	}
	return u, nil
}

// splitURL parses a URL up to its path, which is then sent as it was typed.
func splitURL(whole string) (origin *url.URL, uri string, err error) {
	text, _, _ := strings.Cut(strings.TrimSpace(whole), "#")
	start := 0
	if scheme, _, ok := strings.Cut(text, "://"); ok && !strings.ContainsAny(scheme, "/?") {
		start = len(scheme) + 3
	}
	end := len(text)
	if i := strings.IndexAny(text[start:], "/?"); i >= 0 {
		end = start + i
	}
	if origin, err = ParseURL(text[:end]); err != nil && strings.Contains(whole, "@") {
		err = errLogin
	}
	return origin, "/" + strings.TrimPrefix(text[end:], "/"), err
}

// browserEncodings is sent by default, so that compression is measured.
const browserEncodings = "gzip, deflate, br, zstd"

func newRequest(t Target, values placeholders) (*Request, error) {
	u, uri, err := splitURL(t.URL)
	if err != nil {
		return nil, err
	}
	r := &Request{Method: t.Method, Origin: &url.URL{Scheme: u.Scheme, Host: u.Host}, Host: u.Host, Header: http.Header{}}
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return nil, fault.New("%q is not an HTTP method", r.Method).Try("use GET, POST or the like")
	}
	for name, list := range t.Header {
		for _, value := range list {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, fault.New("the header %q has a character that HTTP does not allow", name).Try("write it as 'Name: value', on one line")
			}
			switch http.CanonicalHeaderKey(name) {
			case "Host":
				r.Host = value
			case "Content-Length", "Transfer-Encoding": // they follow from the body
			default:
				r.Header[name] = append(r.Header[name], value)
			}
		}
	}
	if u.User != nil {
		password, _ := u.User.Password()
		r.setDefault("Authorization", BasicAuth(u.User.Username(), password))
	}
	r.setDefault("User-Agent", "whet")
	r.setDefault("Accept-Encoding", browserEncodings)
	if len(t.Body) > 0 {
		r.setDefault("Content-Type", sniff(t.Body))
	}
	if r.uri, err = values.parse(uri, inURL); err != nil {
		return nil, err
	}
	r.body, err = values.parse(string(t.Body), syntaxOf(r.Get("Content-Type")))
	return r, err
}

// Get returns a header's first value, however its name is spelled.
func (r *Request) Get(name string) string {
	for given, values := range r.Header {
		if strings.EqualFold(given, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

// setDefault adds a header that the user did not name. One that they left empty is removed.
func (r *Request) setDefault(name, value string) {
	for given, values := range r.Header {
		if strings.EqualFold(given, name) {
			if delete(r.Header, given); values[0] != "" {
				r.Header[name] = values
			}
			return
		}
	}
	r.Header[name] = []string{value}
}

// BasicAuth returns the value of an Authorization header.
func BasicAuth(user, password string) string {
	r := http.Request{Header: http.Header{}}
	r.SetBasicAuth(user, password)
	return r.Header.Get("Authorization")
}

func sniff(body []byte) string {
	text := strings.TrimSpace(string(body[:min(len(body), 512)]))
	if strings.HasPrefix(text, "[") || (strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "{{")) {
		return "application/json"
	}
	if name, _, ok := strings.Cut(text, "="); ok && httpguts.ValidHeaderFieldName(name) {
		return "application/x-www-form-urlencoded"
	}
	return http.DetectContentType(body)
}

// ParseHeader reads "Name: value" into a header.
func ParseHeader(header http.Header, line string) error {
	name, value, ok := strings.Cut(line, ":")
	if name = strings.TrimSpace(name); !ok || !httpguts.ValidHeaderFieldName(name) {
		// The line is not quoted, since a mistyped header is often a secret.
		return fault.New("a header is not of the form 'Name: value'").Try("write it like -H 'Accept: text/html'")
	}
	header[name] = append(header[name], strings.TrimSpace(value))
	return nil
}
