package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/traffic"
)

const (
	mostTries     = 5
	firstBackoff  = 500 * time.Millisecond
	longestWait   = 2 * time.Minute // that a Retry-After is obeyed for
	mostRedirects = 5
	largestAnswer = 512 << 20
	largestError  = 64 << 10
)

// Options say how to reach a store.
type Options struct {
	URL      string
	Kind     string // Parca, Pyroscope, or empty to find out
	Header   http.Header
	TLS      *tls.Config
	Timeout  time.Duration // for one request
	Progress progress.Reporter

	sleep func(context.Context, time.Duration) error // tests need not wait
}

// client sends a store's requests, to one origin only.
type client struct {
	Options
	base     *url.URL // with no credentials
	http     *http.Client
	answered bool // it has been reached once, so a refused connection may be a restart
}

func newClient(o Options) (*client, error) {
	address := strings.TrimSpace(o.URL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https") {
		// It is not quoted, since what does not parse cannot be masked.
		return nil, fault.New("the store's address is not an http or https URL").Try("give one such as http://localhost:7070 or https://profiles.example.com/prefix")
	}
	header := http.Header{"User-Agent": {"whet"}}
	if base.User != nil {
		password, _ := base.User.Password()
		redact.Also(password)
		header.Set("Authorization", traffic.BasicAuth(base.User.Username(), password))
	}
	for name, values := range o.Header {
		header[name] = values
	}
	redact.Headers(header)
	o.Header = header
	if o.sleep == nil {
		o.sleep = sleep
	}
	// An address from the browser has the page's query.
	base.User, base.RawQuery, base.ForceQuery, base.Fragment = nil, "", false, ""
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), strings.TrimRight(base.RawPath, "/")
	if ip := net.ParseIP(base.Hostname()); header.Get("Authorization") != "" && base.Scheme == "http" && base.Hostname() != "localhost" && !ip.IsLoopback() {
		o.Progress.Note("The credentials go to %s unencrypted; use https if it has that.", base.Host)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: o.TLS, ForceAttemptHTTP2: true}
	return &client{Options: o, base: base, http: &http.Client{
		Transport: transport, Timeout: o.Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// request is a GET if it has no type of content.
type request struct {
	path        string
	query       url.Values
	contentType string
	body        []byte
	writes      bool // so it must not arrive twice
}

// send returns the body of a good answer. It tries again where that can do no harm.
func (c *client) send(ctx context.Context, r request) ([]byte, error) {
	for try := 1; ; try++ {
		body, err := c.follow(ctx, r)
		refused, ok := errors.AsType[*refusal](err)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if !ok {
			return body, err
		}
		refused.tries = try
		if !refused.passes(r.writes, c.answered) || try == mostTries || refused.wait > longestWait {
			return nil, refused.explained(c, r)
		}
		backoff := firstBackoff << (try - 1)
		wait := max(refused.wait, backoff+rand.N(backoff/2))
		c.Progress.Note("%s: %s; trying again in %s.", c.base.Host, refused.brief(), unit.Wait(wait))
		if err := c.sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// follow keeps the method and the body through a redirect, which net/http does not.
func (c *client) follow(ctx context.Context, r request) ([]byte, error) {
	to := c.base.JoinPath(r.path)
	to.RawQuery = r.query.Encode()
	for range mostRedirects {
		response, err := c.once(ctx, r, to)
		if err != nil {
			return nil, &refusal{lost: err}
		}
		c.answered = true
		next, err := response.Location()
		if err != nil || response.StatusCode/100 != 3 {
			return c.read(response)
		}
		_ = response.Body.Close()
		next.User = nil
		if !sameServer(to, next) {
			return nil, &refusal{status: response.StatusCode, elsewhere: next.Scheme + "://" + next.Host}
		}
		if response.StatusCode == http.StatusSeeOther && r.writes { // it may have been taken
			return nil, &refusal{status: response.StatusCode}
		}
		to = next
	}
	return nil, &refusal{status: http.StatusFound, message: "the redirects do not end"}
}

// sameServer allows only one change: from http to https, on the usual ports.
func sameServer(from, to *url.URL) bool {
	port := func(u *url.URL) string {
		return u.Scheme + ":" + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return strings.EqualFold(from.Hostname(), to.Hostname()) && (port(from) == port(to) || (port(from) == "http:80" && port(to) == "https:443"))
}

func (c *client) once(ctx context.Context, r request, to *url.URL) (*http.Response, error) {
	method := http.MethodPost
	if r.contentType == "" {
		method = http.MethodGet
	}
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header, req.Host = c.Header.Clone(), c.Header.Get("Host")
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if r.writes {
		// On a connection that has been idle, a failure could not be told from a lost answer.
		c.http.CloseIdleConnections()
	}
	return c.http.Do(req)
}

func (c *client) read(response *http.Response) ([]byte, error) {
	defer func() { _ = response.Body.Close() }()
	isPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	if response.StatusCode/100 != 2 || isPage {
		body, _ := io.ReadAll(io.LimitReader(response.Body, largestError)) // the status says enough
		return nil, &refusal{status: response.StatusCode, message: c.masked(messageIn(body, isPage)), wait: retryAfter(response.Header, time.Now())}
	}
	var body []byte
	var err error
	if response.ContentLength <= largestAnswer {
		body, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer+1))
	}
	if err != nil {
		return nil, &refusal{lost: err}
	} else if response.ContentLength > largestAnswer || len(body) > largestAnswer {
		return nil, fault.New("the answer of %s is too large: over %d MiB", c.base.Host, largestAnswer>>20).Try("choose fewer profiles with --label, or a shorter range")
	}
	return body, nil
}

// masked hides credentials that a server echoes, also those too short for redact to know.
func (c *client) masked(text string) string {
	_, password, _ := (&http.Request{Header: c.Header}).BasicAuth()
	_, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	for _, secret := range []string{token, password} {
		if len(secret) > 2 {
			text = strings.ReplaceAll(text, secret, redact.Mask)
		}
	}
	const longest = 600
	text = redact.Output(text)
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// retryAfter reads seconds or a date. A date goes by the server's own clock, if it tells that.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	return max(0, at.Sub(now))
}
