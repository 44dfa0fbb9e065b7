package load

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"whet.example/whet/internal/traffic"
)

// Client returns a net/http client for the transport. It ignores proxy settings, has no time
// limit of its own, and leaves bodies compressed.
func (t Transport) Client(connections int) *http.Client {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!t.HTTP2)
	protocols.SetHTTP2(t.HTTP2)
	protocols.SetUnencryptedHTTP2(t.HTTP2)
	return &http.Client{
		Transport: &http.Transport{
			DialContext: t.Dial, TLSClientConfig: t.TLS.Clone(), Protocols: protocols, TLSHandshakeTimeout: t.Timeout,
			DisableKeepAlives: t.Close, DisableCompression: true, MaxIdleConnsPerHost: connections, MaxConnsPerHost: connections,
			MaxResponseHeaderBytes: longestHead,
		},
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

// NewRequest makes request number i for net/http.
func NewRequest(ctx context.Context, source *traffic.Source, i int64) (*http.Request, error) {
	r := source.Requests[source.At(i)]
	request, err := http.NewRequestWithContext(ctx, r.Method, string(r.AppendURI([]byte(r.Origin.String()), i)), bytes.NewReader(r.AppendBody(nil, i)))
	if err == nil {
		request.Header, request.Host = r.Header.Clone(), r.Host
	}
	return request, err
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
	request, err := NewRequest(s.ctx, s.source, i)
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
	if r.received, r.err = io.Copy(io.Discard, response.Body); r.err == nil {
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
