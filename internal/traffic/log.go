package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
)

// Entry is a request that was really made. It is never sent to the host that it names.
type Entry struct {
	Time   time.Time // zero if the file does not say
	Method string
	Host   string
	URI    string // the path and query
	Header http.Header
	Body   []byte
	Status int // of the reply, if it is known
}

// The formats of a log.
const (
	Recording = "recording"
	HAR       = "HAR file"
	AccessLog = "access log"
)

// Log is the requests of a recording, a HAR file or an access log.
type Log struct {
	Name, Format string
	Notes        []string // on what was left out

	requests []*logged
	header   template // the user's, which every request gets
	hasHost  bool     // among those
	login    *Login
	rows     int               // of the CSV file that fills them in
	names    map[string]string // one copy of each method and host

	unread, firstUnread int // lines, or the entries of a HAR file
	why                 error
}

// logged is an entry in the form in which a load sends it, so that it is in memory only once.
type logged struct {
	Request
	time   time.Time
	host   string
	status int32
	safe   bool
}

// Len returns the number of requests.
func (l *Log) Len() int { return len(l.requests) }

// Entry returns one of the requests, with the headers that Choose was given.
func (l *Log) Entry(i int) Entry {
	r := l.requests[i]
	header := parseHeaderLines(string(l.header.append([]byte(r.header.text), int64(i))))
	return Entry{Time: r.time, Method: r.Method, Host: r.host, URI: r.uri.text, Header: header, Body: []byte(r.body.text), Status: int(r.status)}
}

// Times returns when each request came.
func (l *Log) Times() []time.Time {
	times := make([]time.Time, len(l.requests))
	for i, r := range l.requests {
		times[i] = r.time
	}
	return times
}

// mostEntries bounds the memory that a file of very short lines can take.
const mostEntries = 1_000_000

func (l *Log) tooMany(what string) error {
	return fault.New("%s has more than %s %s", l.Name, unit.Count(mostEntries), what).Try("use a part of it")
}

// Safe reports whether a request only reads, so that it can be sent again.
func Safe(method string, header http.Header) bool {
	reads := func(m string) bool { return m == http.MethodGet || m == http.MethodHead || m == http.MethodOptions }
	return reads(method) && reads(cmp.Or(strings.ToUpper(header.Get("X-Http-Method-Override")), method))
}

// connectionHeaders belong to the connection that a request first came on.
var connectionHeaders = []string{"Connection", "Content-Length", "Expect", "Host", "Http2-Settings", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Trailer", "Transfer-Encoding", "Upgrade"}

// add takes in what was found at one line, or counts it as unread.
func (l *Log) add(number int, e Entry, err error) {
	if err == nil {
		err = e.normalize()
	}
	if err != nil {
		l.unread++
		if l.unread == 1 {
			l.firstUnread, l.why = number, err
		}
		return
	}
	// The strings are copied, or they would keep the text of the whole file alive.
	request := Request{Method: l.intern(e.Method), uri: template{text: strings.Clone(e.URI)}, header: template{text: headerLines(e.Header)}, body: template{text: string(e.Body)}}
	l.requests = append(l.requests, &logged{Request: request, time: e.Time.UTC(), host: l.intern(e.Host), status: int32(e.Status), safe: Safe(e.Method, e.Header)})
}

func (l *Log) intern(name string) string {
	if l.names == nil {
		l.names = map[string]string{}
	}
	if _, known := l.names[name]; !known {
		name = strings.Clone(name)
		l.names[name] = name
	}
	return l.names[name]
}

// normalize makes an entry fit to be sent, or says why it is not.
func (e *Entry) normalize() error {
	e.Method = strings.ToUpper(e.Method)
	if !httpguts.ValidHeaderFieldName(e.Method) {
		return errors.New("it has no HTTP method")
	}
	if e.Method == http.MethodConnect || e.Status == http.StatusSwitchingProtocols || e.Header.Get("Upgrade") != "" {
		return errors.New("it opens a tunnel or a WebSocket")
	}
	if strings.HasPrefix(e.URI, "http://") || strings.HasPrefix(e.URI, "https://") {
		origin, uri, err := splitURL(e.URI)
		if err != nil {
			return errors.New("its URL cannot be read")
		}
		e.Host, e.URI = origin.Host, uri
	}
	e.URI, _, _ = strings.Cut(e.URI, "#")
	e.URI = inURL.literal(e.URI)
	if _, err := url.ParseRequestURI(e.URI); err != nil || e.URI[0] != '/' {
		return errors.New("it has no path that starts with /")
	}
	header := make(http.Header, len(e.Header))
	for name, values := range e.Header {
		name = http.CanonicalHeaderKey(name)
		for _, value := range values {
			// HTTP/2's pseudo-headers, such as :path, are not valid names.
			if httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) && !slices.Contains(connectionHeaders, name) {
				header[name] = append(header[name], value)
			}
		}
	}
	// HTTP/2 sends each cookie apart, and HTTP/1.1 allows only one such header.
	if cookies := header["Cookie"]; len(cookies) > 1 && !slices.Contains(cookies, redact.Mask) {
		header.Set("Cookie", strings.Join(cookies, "; "))
	}
	e.Header = header
	return nil
}

func (l *Log) note(format string, args ...any) {
	l.Notes = append(l.Notes, l.Name+": "+fmt.Sprintf(format, args...))
}

// finish puts the entries in the order in which they began; a log has them as they ended.
func (l *Log) finish() error {
	place := "line"
	if l.Format == HAR {
		place = "request"
	}
	switch {
	case len(l.requests) == 0 && l.unread == 0:
		return fault.New("%s has no requests", l.Name).Try("record some traffic first")
	case len(l.requests) == 0:
		return fault.New("%s has no request that can be sent; %s %d: %v", l.Name, place, l.firstUnread, l.why).Try(formats)
	case l.unread > 0:
		l.note("left out %s with nothing to send, such as %s %d: %v", unit.Plural(l.unread, place), place, l.firstUnread, l.why)
	}
	if l.Timed() {
		slices.SortStableFunc(l.requests, func(a, b *logged) int { return a.time.Compare(b.time) })
	}
	return nil
}

// Timed reports whether every request has a time.
func (l *Log) Timed() bool {
	return !slices.ContainsFunc(l.requests, func(r *logged) bool { return r.time.IsZero() })
}

// Choice says which of a log's requests to send, and how.
type Choice struct {
	Origin *url.URL    // where they go
	Writes bool        // also those that change state
	Header http.Header // replaces the recorded headers of the same names, and may hold placeholders
	Data   *Table      // for those; may be nil
	Login  *Login      // likewise
}

// Choose leaves only the requests that may be sent, and notes what it left out.
func (l *Log) Choose(c Choice) (err error) {
	header := http.Header{}
	for name, values := range c.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	if l.Format == HAR {
		l.keepOneHost(cmp.Or(header.Get("Host"), c.Origin.Host))
	}
	all := len(l.requests)
	overrides := !Safe(http.MethodGet, header)
	writes := func(r *logged) bool { return !r.safe || overrides }
	if !c.Writes {
		l.requests = slices.DeleteFunc(l.requests, writes)
	}
	switch left := all - len(l.requests); {
	case left == all:
		return fault.New("every request in %s may change state: none is a GET, HEAD or OPTIONS", l.Name).Try("add --allow-writes, if the target's data may be changed")
	case left > 0:
		l.note("left out %s that may change state; --allow-writes sends those too", unit.Plural(left, "request"))
	case l.Format == AccessLog && slices.ContainsFunc(l.requests, writes):
		l.note("an access log has no bodies, so requests that change state are sent without theirs")
	}
	replaced := header
	if c.Login != nil {
		// The recorded cookies are of another session.
		replaced = header.Clone()
		replaced.Set("Cookie", "")
	}
	masked := 0
	for _, r := range l.requests {
		if r.dropHeaders(replaced) {
			masked++
		}
	}
	if masked > 0 {
		l.note("the masked headers of %s are not sent; give credentials with --bearer, --basic or -H", unit.Plural(masked, "request"))
	}
	maps.DeleteFunc(header, func(name string, values []string) bool {
		return slices.Equal(values, []string{""}) || name == "Content-Length" || name == "Transfer-Encoding" // these follow from each body
	})
	l.hasHost, l.rows, l.login = header["Host"] != nil, c.Data.Rows(), c.Login
	values := newPlaceholders(c.Data, c.Login)
	values.learnSecrets("", header, "")
	l.header, err = values.parseHeader(header)
	return err
}

// dropHeaders leaves out the headers that the user replaces, and those that were masked. It reports
// whether a masked one is left with no value.
func (r *logged) dropHeaders(replaced http.Header) (masked bool) {
	var kept []byte
	for line := range strings.Lines(r.header.text) {
		switch name, value, _ := strings.Cut(line, ": "); {
		case replaced[name] != nil:
		case value == redact.Mask+"\r\n":
			masked = true
		default:
			kept = append(kept, line...)
		}
	}
	if len(kept) < len(r.header.text) {
		r.header.text = string(kept)
	}
	return masked
}

// keepOneHost drops a page's requests to other sites, whose cookies are not for the target to see.
func (l *Log) keepOneHost(wanted string) {
	counts, commonest := map[string]int{}, l.requests[0].host
	for _, e := range l.requests {
		counts[e.host]++
		if counts[e.host] > counts[commonest] {
			commonest = e.host
		}
	}
	if counts[wanted] == 0 {
		wanted = commonest
	}
	if others := len(l.requests) - counts[wanted]; others > 0 {
		l.note("left out %s to other hosts than %s; --host chooses another", unit.Plural(others, "request"), wanted)
		l.requests = slices.DeleteFunc(l.requests, func(e *logged) bool { return e.host != wanted })
	}
}

// Source turns the log into a load on one server.
func (l *Log) Source(origin *url.URL) *Source {
	s := &Source{Requests: make([]*Request, len(l.requests)), Rows: l.rows, Login: l.login, header: l.header}
	for i, r := range l.requests {
		r.Origin, s.Requests[i] = origin, &r.Request
	}
	if !l.hasHost {
		s.header.text += "Host: " + origin.Host + "\r\n"
	}
	l.login.addCookies(&s.header, origin)
	return s
}

// ParseOrigin reads the address of a server to which requests bring their own paths.
func ParseOrigin(text string) (*url.URL, error) {
	u, err := ParseURL(text)
	switch {
	case err != nil:
		return nil, err
	case u.User != nil:
		return nil, fault.New("the address of %s has credentials in it", u.Host).Try("give them with --basic")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "":
		return nil, fault.New("the address of %s has a path or a query, but each request brings its own", u.Host).Try("give only %s://%s", u.Scheme, u.Host)
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}
