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
	Entries      []Entry
	Notes        []string // on what was left out

	unread, firstUnread int // lines, or the entries of a HAR file
	why                 error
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
		err = e.tidy()
	}
	if err == nil {
		l.Entries = append(l.Entries, e)
	} else if l.unread++; l.unread == 1 {
		l.firstUnread, l.why = number, err
	}
}

// tidy makes an entry fit to be sent, or says why it is not.
func (e *Entry) tidy() error {
	if e.Method = strings.ToUpper(e.Method); !httpguts.ValidHeaderFieldName(e.Method) {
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
	case len(l.Entries) == 0 && l.unread == 0:
		return fault.New("%s has no requests", l.Name).Try("record some traffic first")
	case len(l.Entries) == 0:
		return fault.New("%s has no request that can be sent; %s %d: %v", l.Name, place, l.firstUnread, l.why).Try(formats)
	case l.unread > 0:
		l.note("left out %s with nothing to send, such as %s %d: %v", unit.Plural(l.unread, place), place, l.firstUnread, l.why)
	}
	if l.Timed() {
		slices.SortStableFunc(l.Entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	}
	return nil
}

// Timed reports whether every request has a time.
func (l *Log) Timed() bool {
	return !slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Time.IsZero() })
}

// Choice says which of a log's requests to send, and how.
type Choice struct {
	Origin *url.URL    // where they go
	Writes bool        // also those that change state
	Header http.Header // replaces the recorded headers of the same names
}

// Choose leaves only the requests that may be sent, and notes what it left out.
func (l *Log) Choose(c Choice) error {
	header := http.Header{}
	for name, values := range c.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	if l.Format == HAR {
		l.keepOneHost(cmp.Or(header.Get("Host"), c.Origin.Host))
	}
	all := len(l.Entries)
	writes := func(e Entry) bool { return !Safe(e.Method, e.Header) }
	if !c.Writes {
		l.Entries = slices.DeleteFunc(l.Entries, writes)
	}
	switch left := all - len(l.Entries); {
	case left == all:
		return fault.New("every request in %s may change state: none is a GET, HEAD or OPTIONS", l.Name).Try("add --allow-writes, if the target's data may be changed")
	case left > 0:
		l.note("left out %s that may change state; --allow-writes sends those too", unit.Plural(left, "request"))
	case l.Format == AccessLog && slices.ContainsFunc(l.Entries, writes):
		l.note("an access log has no bodies, so requests that change state are sent without theirs")
	}
	masked := 0
	for i := range l.Entries {
		if l.Entries[i].override(header) {
			masked++
		}
	}
	if masked > 0 {
		l.note("the masked headers of %s are not sent; give credentials with --bearer, --basic or -H", unit.Plural(masked, "request"))
	}
	return nil
}

// override applies the user's headers, and reports whether a masked one is left with no value.
func (e *Entry) override(header http.Header) (masked bool) {
	maps.Copy(e.Header, header)
	for name, values := range e.Header {
		isMask := slices.Equal(values, []string{redact.Mask})
		if masked = masked || isMask; isMask || slices.Equal(header[name], []string{""}) {
			delete(e.Header, name)
		}
	}
	return masked
}

// keepOneHost drops a page's requests to other sites, whose cookies are not for the target to see.
func (l *Log) keepOneHost(wanted string) {
	counts, commonest := map[string]int{}, l.Entries[0].Host
	for _, e := range l.Entries {
		if counts[e.Host]++; counts[e.Host] > counts[commonest] {
			commonest = e.Host
		}
	}
	if counts[wanted] == 0 {
		wanted = commonest
	}
	if others := len(l.Entries) - counts[wanted]; others > 0 {
		l.note("left out %s to other hosts than %s; --host chooses another", unit.Plural(others, "request"), wanted)
		l.Entries = slices.DeleteFunc(l.Entries, func(e Entry) bool { return e.Host != wanted })
	}
}

// Source turns the log into a load on one server. It takes over the headers, which are most of the memory.
func (l *Log) Source(origin *url.URL) *Source {
	s := &Source{Requests: make([]*Request, len(l.Entries))}
	for i, e := range l.Entries {
		r := &Request{
			Method: e.Method, Origin: origin, Host: cmp.Or(e.Header.Get("Host"), origin.Host), Header: e.Header,
			uri: template{pieces: []string{e.URI}}, body: template{pieces: []string{string(e.Body)}},
		}
		r.Header.Del("Host")
		s.Requests[i] = r
	}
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
