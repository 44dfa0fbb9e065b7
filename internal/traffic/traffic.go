// Package traffic describes the HTTP requests and gRPC calls that whet sends, and reads and writes files of them.
package traffic

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whet.example/whet/internal/base/fault"
)

// Target is a request as the user wrote it. Its URL, headers and body may hold placeholders.
type Target struct {
	Method string      `json:"method"`
	URL    string      `json:"url"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
	// Weight is how often it is sent, beside the other targets. Zero counts as 1.
	Weight int `json:"-"`
}

// Origin returns the scheme and the host that the target is sent to.
func (t *Target) Origin() (*url.URL, error) {
	origin, _, err := splitURL(t.URL)
	return origin, err
}

// Inherit gives the target the headers that it does not name itself, and a body if it has none.
func (t *Target) Inherit(header http.Header, body []byte) {
	merged := http.Header{}
	for name, values := range header {
		if headerValue(t.Header, name) == "" {
			merged[name] = values
		}
	}
	maps.Copy(merged, t.Header)
	if t.Body == nil {
		t.Body = body
	}
	t.Header = merged
}

// Request is a checked target, ready to be sent any number of times. Its header is kept as the
// lines that are sent, which take a fraction of the memory of a map.
type Request struct {
	Method string
	Origin *url.URL // only its scheme and host
	// GRPC is set for a gRPC call. Its path names the method, and its body is JSON that has yet to be encoded.
	GRPC bool

	uri, header, body template
}

// Source is an endless sequence of requests. Request number i is the same whenever it is made,
// so that two builds of a service can be sent the same traffic.
type Source struct {
	Requests []*Request // taken in turn
	Rows     int        // of the CSV file, which are taken in turn too
	Login    *Login     // that must come before the requests; nil if there is none

	header template // that follows each request's own

	grouped    sync.Once
	routeNames []string
	routeOf    []uint16 // by request
}

// At returns which of the requests number i is.
func (s *Source) At(i int64) int { return int(i % int64(len(s.Requests))) }

// AppendURI appends the path and query of request number i.
func (r *Request) AppendURI(b []byte, i int64) []byte { return r.uri.append(b, i) }

// AppendBody appends the body of request number i.
func (r *Request) AppendBody(b []byte, i int64) []byte { return r.body.append(b, i) }

// BodyVaries reports whether the body has placeholders.
func (r *Request) BodyVaries() bool { return r.body.substitutions != nil }

// HasGRPC reports whether some of the requests are gRPC calls.
func (s *Source) HasGRPC() bool {
	return slices.ContainsFunc(s.Requests, func(r *Request) bool { return r.GRPC })
}

// AppendHeader appends the header lines of request number i, Host among them.
func (s *Source) AppendHeader(b []byte, i int64) []byte {
	return s.header.append(s.Requests[s.At(i)].header.append(b, i), i)
}

// Entry makes request number i. Its header has the Host.
func (s *Source) Entry(i int64) Entry {
	r := s.Requests[s.At(i)]
	return Entry{Method: r.Method, URI: string(r.AppendURI(nil, i)), Header: parseHeaderLines(string(s.AppendHeader(nil, i))), Body: r.AppendBody(nil, i)}
}

// NewSource checks the targets. data may be nil.
func NewSource(targets []Target, data *Table) (*Source, error) {
	return NewSourceAfter(nil, targets, data)
}

// NewSourceAfter is NewSource for targets that may use what a log-in keeps. login may be nil.
func NewSourceAfter(login *Login, targets []Target, data *Table) (*Source, error) {
	s, values := &Source{Rows: data.Rows(), Login: login}, newPlaceholders(data, login)
	requests, weights := make([]*Request, len(targets)), make([]int, len(targets))
	for i, t := range targets {
		var err error
		if requests[i], err = newRequest(t, values); err != nil {
			return nil, err
		}
		weights[i] = max(t.Weight, 1)
	}
	for _, i := range interleave(weights) {
		s.Requests = append(s.Requests, requests[i])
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
	end := pathStart(text)
	if origin, err = ParseURL(withHTTPScheme(text[:end])); err != nil && strings.Contains(whole, "@") {
		err = errLogin
	}
	return origin, "/" + strings.TrimPrefix(text[end:], "/"), err
}

// pathStart returns where a URL's path or query begins.
func pathStart(text string) int {
	start := 0
	if scheme, _, ok := strings.Cut(text, "://"); ok && !strings.ContainsAny(scheme, "/?") {
		start = len(scheme) + len("://")
	}
	if i := strings.IndexAny(text[start:], "/?"); i >= 0 {
		return start + i
	}
	return len(text)
}

// browserEncodings is sent by default, so that compression is measured.
const browserEncodings = "gzip, deflate, br, zstd"

func newRequest(t Target, values placeholders) (*Request, error) {
	u, uri, err := splitURL(t.URL)
	if err != nil {
		return nil, err
	}
	isCall := IsGRPC(t.URL)
	if isCall {
		t.Method, uri = http.MethodPost, methodPath(uri)
	}
	if !httpguts.ValidHeaderFieldName(t.Method) {
		return nil, fault.New("%q is not an HTTP method", t.Method).Try("use GET, POST or the like")
	}
	header := http.Header{"Host": {u.Host}}
	for name, list := range t.Header {
		for _, value := range list {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, fault.New("the header %q has a character that HTTP does not allow", name).Try("write it as 'Name: value', on one line")
			}
			switch http.CanonicalHeaderKey(name) {
			case "Host":
				header.Set("Host", value)
			case "Content-Length", "Transfer-Encoding": // they follow from the body
			default:
				header[name] = append(header[name], value)
			}
		}
	}
	if u.User != nil {
		password, _ := u.User.Password()
		setDefault(header, "Authorization", BasicAuth(u.User.Username(), password))
	}
	setDefault(header, "User-Agent", "whet")
	var body []byte
	var bodySyntax syntax
	if isCall {
		setCallHeaders(header)
		body, bodySyntax = withoutByteOrderMark(t.Body, "application/json"), inJSON
	} else {
		setDefault(header, "Accept-Encoding", browserEncodings)
		body = withoutByteOrderMark(t.Body, headerValue(header, "Content-Type"))
		if len(body) > 0 {
			setDefault(header, "Content-Type", sniff(body))
		}
		bodySyntax = syntaxOf(headerValue(header, "Content-Type"))
	}
	values.learnSecrets(uri, header, string(body))
	r := &Request{Method: t.Method, Origin: &url.URL{Scheme: u.Scheme, Host: u.Host}, GRPC: isCall}
	if r.uri, err = values.parse(uri, inURL); err != nil {
		return nil, err
	}
	if r.header, err = values.parseHeader(header); err != nil {
		return nil, err
	}
	values.login.addCookies(&r.header, u)
	r.body, err = values.parse(string(body), bodySyntax)
	return r, err
}

// withoutByteOrderMark gives JSON or a form as plain UTF-8, since servers reject the mark that an
// editor added. Any other body is an upload, as is one whose type says UTF-16, and keeps its bytes.
func withoutByteOrderMark(body []byte, contentType string) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil || syntaxOf(cmp.Or(contentType, sniff(text))) == inText || strings.Contains(strings.ToLower(contentType), "utf-16") {
		return body
	}
	return text
}

// headerValue returns a header's first value, however its name is spelled.
func headerValue(header http.Header, name string) string {
	for given, values := range header {
		if strings.EqualFold(given, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

// setDefault adds a header that the user did not name. One that they left empty is removed.
func setDefault(header http.Header, name, value string) {
	for given, values := range header {
		if strings.EqualFold(given, name) {
			delete(header, given)
			if values[0] != "" {
				header[name] = values
			}
			return
		}
	}
	header[name] = []string{value}
}

// headerLines writes a header as HTTP/1.1 does, with the Host first and names spelled as they were given.
func headerLines(header http.Header) string {
	var lines bytes.Buffer
	if host := header["Host"]; len(host) > 0 {
		lines.WriteString("Host: " + host[0] + "\r\n")
	}
	_ = header.WriteSubset(&lines, map[string]bool{"Host": true}) // a Buffer cannot fail
	return lines.String()
}

func parseHeaderLines(lines string) http.Header {
	header := http.Header{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\r\n"), ": ")
		header[name] = append(header[name], value)
	}
	return header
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
	return http.DetectContentType(bytes.TrimPrefix(body, []byte("\ufeff")))
}

// ParseHeader reads "Name: value" into a header.
func ParseHeader(header http.Header, line string) error {
	name, value, ok := strings.Cut(line, ":")
	name = strings.TrimSpace(name)
	if !ok || !httpguts.ValidHeaderFieldName(name) {
		// The line is not quoted, since a mistyped header is often a secret.
		return fault.New("a header is not of the form 'Name: value'").Try("write it like -H 'Accept: text/html'")
	}
	header[name] = append(header[name], strings.TrimSpace(value))
	return nil
}
