package attach

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// endpoint is one service's profiles.
type endpoint struct {
	name   string // its address, with no credentials
	given  *url.URL
	base   *url.URL // the folder of its profiles, once it is found
	header http.Header
	client *http.Client
	load.Transport

	probe bool // it is the probe package's handler
	open  bool // it answered with no credentials, on an address that others can reach
}

func newEndpoint(address string, o Options) (*endpoint, error) {
	e := &endpoint{Transport: o.Transport, header: http.Header{}}
	if socket, ok := strings.CutPrefix(address, "unix:"); ok {
		e.Socket, e.name, address = strings.TrimPrefix(socket, "//"), address, "http://localhost"
	}
	u, err := traffic.ParseURL(address)
	if err != nil {
		return nil, err
	}
	for name, values := range o.Header {
		e.header[http.CanonicalHeaderKey(name)] = values
	}
	if u.User != nil {
		password, _ := u.User.Password()
		e.header.Set("Authorization", traffic.BasicAuth(u.User.Username(), password))
	}
	query := u.Query() // it may hold a key for a proxy
	for _, own := range []string{"seconds", "debug", "gc"} {
		query.Del(own)
	}
	e.given = &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawQuery: query.Encode()}
	if e.name == "" {
		e.name = u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), "/")
	}
	e.Redirects = 0 // credentials must not follow one
	e.client = e.Client(8)
	return e, nil
}

var profileNames = []string{"profile", "heap", "allocs", "goroutine", "goroutineleak", "mutex", "block", "threadcreate", "trace"}

// candidates lists the folders that the address could mean, likeliest first. None lies outside
// its path: behind a gateway, that would be the gateway's own.
func candidates(given string) []string {
	given = "/" + strings.Trim(given, "/")
	if before, _, ok := strings.Cut(given, "/debug/pprof"); ok {
		return []string{before + "/debug/pprof"}
	}
	if slices.Contains(profileNames, path.Base(given)) {
		return []string{path.Dir(given)}
	}
	return []string{path.Join(given, "debug/pprof"), given, path.Join(given, "pprof")}
}

// find looks for the profiles, with a request that costs the service next to nothing.
func (e *endpoint) find(ctx context.Context) error {
	var first error
	for _, folder := range candidates(e.given.Path) {
		base := *e.given
		base.Path, e.base = folder, &base
		_, _, err := e.profile(ctx, "threadcreate", 0)
		if refusal, ok := errors.AsType[*refusal](err); err == nil || (ok && refusal.index) {
			e.identify(ctx)
			return nil
		} else if !ok || (refusal.status != http.StatusNotFound && refusal.status != http.StatusOK) {
			return err // something is there, and what lies elsewhere may be another process's
		}
		first = cmp.Or(first, err)
	}
	return first
}

// key is equal for two spellings of one address.
func (e *endpoint) key() string {
	return e.Socket + " " + strings.Replace(load.Address(e.base), "localhost:", "127.0.0.1:", 1) + e.base.Path + "?" + e.base.RawQuery
}

func (e *endpoint) identify(ctx context.Context) {
	metrics, err := e.get(ctx, "metrics", 0)
	e.probe = err == nil && bytes.HasPrefix(metrics, []byte("whet_probe "))
	host := e.base.Hostname()
	if e.Socket != "" || host == "localhost" || net.ParseIP(host).IsLoopback() || net.ParseIP(host).IsUnspecified() {
		return
	}
	stranger := *e
	stranger.header, stranger.base = http.Header{"Host": e.header["Host"]}, &url.URL{Scheme: e.base.Scheme, Host: e.base.Host, Path: e.base.Path}
	if e.TLS != nil {
		stranger.TLS = e.TLS.Clone()
		stranger.TLS.Certificates = nil
		stranger.client = stranger.Client(1)
		defer stranger.client.CloseIdleConnections()
	}
	_, _, err = stranger.profile(ctx, "threadcreate", 0)
	e.open = err == nil
}

// refusal is an answer that is not what was asked for.
type refusal struct {
	fault  *fault.Error
	status int
	index  bool // it is net/http/pprof's index page
	text   string
}

func (r *refusal) Error() string { return r.fault.Error() }
func (r *refusal) Unwrap() error { return r.fault }

// largest bounds one answer.
const largest = 512 << 20

// get fetches one thing, such as "heap?gc=1", which takes the service some time to make.
func (e *endpoint) get(ctx context.Context, what string, takes time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, takes+e.Timeout, errors.New("no answer in time"))
	defer cancel()
	name, query, _ := strings.Cut(what, "?")
	u := *e.base
	u.Path, u.RawQuery = path.Join(u.Path, name), strings.Trim(u.RawQuery+"&"+query, "&")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = e.header.Clone(), e.header.Get("Host")
	response, err := e.client.Do(request)
	var body []byte
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		body, err = io.ReadAll(io.LimitReader(response.Body, largest+1))
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the URL may hold a secret
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, ctx.Err()
	case err != nil && strings.Contains(err.Error(), "tls: "):
		return nil, fault.New("cannot be reached: %v", err).Try("check http against https; for a private certificate use --cacert FILE, or --insecure")
	case err != nil:
		return nil, fault.New("cannot be reached: %v", err).Try("check the address, and that the service is running; raise --timeout if it is slow")
	case len(body) > largest:
		return nil, fault.New("answers with more than 512 MiB").Try("check the address; for a trace, lower -d")
	}
	return body, judge(response, body, u.Path)
}

func judge(response *http.Response, body []byte, asked string) error {
	start := string(body[:min(len(body), 4096)])
	html := strings.Contains(http.DetectContentType(body), "html")
	r := &refusal{status: response.StatusCode, text: start}
	const credentials = "pass credentials with --bearer, --basic or -H 'Cookie: ...'"
	switch status := response.StatusCode; {
	case status == http.StatusOK && html && strings.Contains(start, "/debug/pprof/</title>"):
		r.index, r.fault = true, fault.New("answers with pprof's index page, and not the profile").
			Try("net/http/pprof serves named profiles only under /debug/pprof/: mount it with http.StripPrefix")
	case status == http.StatusOK && html:
		r.fault = fault.New("answers %s with an HTML page, perhaps a login page", asked).Try("check the address, or %s", credentials)
	case status == http.StatusOK:
		return nil
	case status/100 == 3:
		to, _, _ := strings.Cut(response.Header.Get("Location"), "?")
		r.fault = fault.New("redirects to %s, perhaps a login page", redact.Output(to)).Try("give the final address, or %s", credentials)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		r.fault = fault.New("refuses with status %d", status).Try(credentials)
		if response.Header.Get("X-Go-Pprof") != "" { // the probe's handler says what it wants
			r.fault = r.fault.Quote(redact.Shorten(start, 200))
		}
	case status == http.StatusNotFound:
		r.fault = fault.New("has nothing at %s", asked).Try("import net/http/pprof and serve http.DefaultServeMux, or use whet's probe.Handler; if it is mounted elsewhere, give that URL")
	case strings.Contains(start, "already in use"), strings.Contains(start, "already enabled"):
		r.fault = fault.New("is busy: another client or a continuous profiler is using it").Try("try again when that has ended")
	default:
		r.fault = fault.New("answers with status %d", status).Try("see the service's log, or that of a proxy in front of it")
		if response.Header.Get("X-Go-Pprof") != "" {
			r.fault = r.fault.Quote(redact.Shorten(start, 200))
		}
	}
	return r
}

// profile fetches a pprof file.
func (e *endpoint) profile(ctx context.Context, what string, takes time.Duration) ([]byte, *stack.Set, error) {
	body, err := e.get(ctx, what, takes)
	if err != nil {
		return nil, nil, err
	}
	set, err := prof.Parse(body)
	if err != nil {
		name, _, _ := strings.Cut(what, "?")
		return nil, nil, &refusal{status: http.StatusOK, fault: fault.New("answers %s with something that is not a whole profile", path.Join(e.base.Path, name)).
			Try("check the address, and any proxy in front of the service")}
	}
	return body, set, nil
}

func seconds(d time.Duration) string { return fmt.Sprintf("seconds=%d", int(d.Seconds())) }
