package traffic

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
)

// keptPrefix starts the placeholder of a value that a log-in keeps.
const keptPrefix = "login."

var keepPlace = regexp.MustCompile(`^(json|header|cookie):\s*(\S.*)$`)

// Login is the requests that come before a load, and what their replies gave: cookies, and the
// values of {{login.NAME}}. All of those are masked from the moment that they are known.
type Login struct {
	Steps []*Source // each of one request

	keep    []map[string]string // by step
	names   []string            // that the steps so far keep
	hosts   []string            // that the steps so far go to
	session atomic.Pointer[session]
}

// session is what one log-in has kept. It is not changed once it is in use.
type session struct {
	values  map[string]string
	cookies map[string]map[string]string // by host and name
	lines   map[string]string            // each host's Cookie header
}

// NewLogin checks the steps, each of which may use what those before it keep. It returns nil if there are none.
func NewLogin(steps []Step, data *Table) (*Login, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	l := &Login{}
	l.Reset()
	for _, step := range steps {
		r, err := newRequest(step.Target, newPlaceholders(data, l))
		if err != nil {
			return nil, err
		}
		l.Steps, l.keep = append(l.Steps, &Source{Requests: []*Request{r}}), append(l.keep, step.Keep)
		l.names, l.hosts = slices.AppendSeq(l.names, maps.Keys(step.Keep)), append(l.hosts, cookieHost(r.Origin))
	}
	return l, nil
}

// UsesLogin reports whether the value of a header needs what a log-in keeps.
func UsesLogin(value string) bool {
	credentials, _ := basicLogin(value)
	return slices.ContainsFunc(placeholder.FindAllStringSubmatch(value+credentials, -1), func(match []string) bool {
		return strings.HasPrefix(match[1], keptPrefix)
	})
}

// Reset forgets what was kept, since another process of the service does not know that session.
func (l *Login) Reset() { l.session.Store(&session{}) }

func (l *Login) placeholder(name string, c syntax) (appendValue, error) {
	if l == nil {
		return nil, fault.New("the placeholder login.%s needs a log-in to take its value from", name).Try("add a table [workloads.NAME.login] to whet.toml, or --login")
	}
	if !slices.Contains(l.names, name) {
		return nil, fault.New("no earlier step of the log-in keeps a value named %q", name).Try(`add one, as in keep = { %s = "json:%[1]s" }`, name)
	}
	return func(b []byte, _ int64) []byte { return append(b, c.escape(l.session.Load().values[name])...) }, nil
}

// cookieHost has no port, as in a browser. It has the scheme, so that what came encrypted stays so.
func cookieHost(origin *url.URL) string {
	return origin.Scheme + "://" + strings.ToLower(origin.Hostname())
}

// addCookies ends a request's header with the cookies that its host has set. l may be nil.
func (l *Login) addCookies(header *template, origin *url.URL) {
	if l == nil || !slices.Contains(l.hosts, cookieHost(origin)) {
		return
	}
	host := cookieHost(origin)
	// A server may read only the first Cookie header, so one of the user's is continued.
	if at := cookieHeader.FindStringIndex(header.text); at != nil {
		header.insertSubstitution(at[1], func(b []byte, _ int64) []byte {
			if line := l.session.Load().lines[host]; line != "" {
				return append(append(b, line...), "; "...)
			}
			return b
		})
		return
	}
	header.insertSubstitution(len(header.text), func(b []byte, _ int64) []byte {
		if line := l.session.Load().lines[host]; line != "" {
			return append(append(append(b, "Cookie: "...), line...), "\r\n"...)
		}
		return b
	})
}

var cookieHeader = regexp.MustCompile(`(?im)^cookie: `)

// Keep takes the cookies and the values from the reply to a step. An error is the rest of a sentence about the reply.
func (l *Login) Keep(step int, header http.Header, body []byte) error {
	old, host := l.session.Load(), cookieHost(l.Steps[step].Requests[0].Origin)
	s := &session{values: map[string]string{}, cookies: map[string]map[string]string{}, lines: map[string]string{}}
	maps.Copy(s.values, old.values)
	maps.Copy(s.cookies, old.cookies)
	maps.Copy(s.lines, old.lines)
	s.setCookies(host, header)
	var failed error
	for _, name := range slices.Sorted(maps.Keys(l.keep[step])) {
		value, err := find(l.keep[step][name], header, s.cookies[host], body)
		if err != nil && failed == nil {
			failed = err
		}
		// The value may be a whole header, as "Bearer X", whose parts a server shows alone.
		redact.Headers(http.Header{"Authorization": {value}})
		s.values[name] = value
	}
	l.session.Store(s)
	if failed == nil && step == len(l.Steps)-1 && len(s.values) == 0 && len(s.cookies[host]) == 0 {
		return fault.New("set no cookie, and the log-in keeps nothing else").
			Try(`check its credentials; if the reply holds a token, say where, as in keep = { token = "json:token" }`)
	}
	return failed
}

func (s *session) setCookies(host string, header http.Header) {
	cookies := map[string]string{}
	maps.Copy(cookies, s.cookies[host])
	for _, c := range (&http.Response{Header: header}).Cookies() {
		expired := c.MaxAge < 0 || (c.MaxAge == 0 && !c.Expires.IsZero() && c.Expires.Before(time.Now()))
		if expired || c.Value == "" {
			delete(cookies, c.Name)
			continue
		}
		redact.Also(c.Value)
		cookies[c.Name] = c.Value
		if c.Quoted {
			cookies[c.Name] = `"` + c.Value + `"`
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(cookies)) {
		pairs = append(pairs, name+"="+cookies[name])
	}
	s.cookies[host], s.lines[host] = cookies, strings.Join(pairs, "; ")
}

// find returns the value at a place of a reply. An error names what the reply has, and none of its values.
func find(place string, header http.Header, cookies map[string]string, body []byte) (value string, err error) {
	match := keepPlace.FindStringSubmatch(place)
	kind, name := match[1], strings.TrimSpace(match[2])
	var others []string
	switch kind {
	case "header":
		value, others = header.Get(name), slices.Sorted(maps.Keys(header))
	case "cookie":
		value, others = strings.Trim(cookies[name], `"`), slices.Sorted(maps.Keys(cookies))
	default:
		var document any
		decoder := json.NewDecoder(bytes.NewReader(withoutByteOrderMark(body, "application/json")))
		decoder.UseNumber()
		if decoder.Decode(&document) != nil {
			return "", fault.New("is not JSON, so it has no %s", place).Try(`check the log-in's URL; a value can also be at "header:NAME" or "cookie:NAME"`)
		}
		value, others = findInJSON(document, name)
	}
	const mostListed = 12
	switch {
	case value == "" && len(others) > 0:
		return "", fault.New("has no value at %s", place).Try("check the credentials, or take one that it has: %s", unit.List(others[:min(len(others), mostListed)]))
	case value == "":
		return "", fault.New("has no value at %s", place).Try("check the log-in's URL and credentials")
	case !httpguts.ValidHeaderFieldValue(value):
		return value, fault.New("has a line break or a control character at %s", place).Try("keep a value that can stand in a header")
	}
	return value, nil
}

// findInJSON follows a path of names and indexes, joined by dots. If no text or number is there, it
// returns the paths that go on from as far as it came.
func findInJSON(document any, path string) (value string, others []string) {
	prefix := ""
	for key := range strings.SplitSeq(strings.TrimPrefix(strings.TrimPrefix(path, "$"), "."), ".") {
		var next any
		switch inner := document.(type) {
		case map[string]any:
			next = inner[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(inner) {
				next = inner[i]
			}
		}
		if next == nil {
			return "", pathsUnder(document, prefix)
		}
		document, prefix = next, prefix+key+"."
	}
	switch found := document.(type) {
	case string:
		return found, nil
	case json.Number:
		return found.String(), nil
	}
	return "", pathsUnder(document, prefix)
}

func pathsUnder(document any, prefix string) (paths []string) {
	object, _ := document.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !IsID(key) {
			paths = append(paths, prefix+key)
		}
	}
	return paths
}
