package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"

	"whet.example/whet/internal/traffic"
)

// Client returns a net/http client that sends each request once.
func (t Transport) Client(connections int) *http.Client {
	return &http.Client{
		Transport: t.Once(connections),
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			switch {
			case t.Redirects == 0:
				return http.ErrUseLastResponse
			case len(via) > t.Redirects:
				return errRedirects
			}
			return nil
		},
	}
}

// NewRequest makes a request for net/http. Its Host is that of the entry's header, or else the origin's.
func NewRequest(ctx context.Context, origin *url.URL, e traffic.Entry) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, e.Method, origin.String()+e.URI, bytes.NewReader(e.Body))
	if err != nil {
		return nil, errors.New("the request cannot be made") // the error quotes the URL, which may hold a secret
	}
	request.Header, request.Host = e.Header.Clone(), cmp.Or(e.Header.Get("Host"), origin.Host)
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "") // or Go adds its own
	}
	return request, nil
}

// clientSender serves HTTP/2 and redirects. It counts only the bytes of bodies.
type clientSender struct {
	client *http.Client
	source *traffic.Source

	mu     sync.Mutex
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *clientSender) send(i int64) reply {
	if s.ctx == nil {
		s.mu.Lock()
		s.ctx, s.cancel = context.WithCancel(context.Background())
		s.mu.Unlock()
	}
	request, err := NewRequest(s.ctx, s.source.Requests[s.source.At(i)].Origin, s.source.Entry(i))
	if err != nil {
		return reply{err: err}
	}
	response, err := s.client.Do(request)
	if op, ok := errors.AsType[*net.OpError](err); (ok && op.Op == "dial") || isTLS(err) {
		return reply{err: &connectError{err}}
	} else if err != nil {
		return reply{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	r := reply{sent: request.ContentLength}
	r.received, r.err = io.Copy(io.Discard, response.Body)
	if r.err == nil {
		r.status = response.StatusCode
	}
	return r
}

func (s *clientSender) abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancel != nil {
		s.cancel()
	}
}

func (s *clientSender) close() {
	s.abort()
	s.ctx = nil
}
