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

// Client sends the requests of a load through net/http, gRPC calls among them.
type Client struct {
	http, grpc *http.Client
	codec      Codec
}

// NewClient returns a client that keeps up to so many connections to a server. The caller must Close it.
func (o *Options) NewClient(connections int) *Client {
	calls := o.Transport
	calls.HTTP2, calls.Redirects = true, 0
	return &Client{http: o.Client(connections), grpc: calls.Client(connections), codec: o.GRPC}
}

// Close closes the idle connections.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
	c.grpc.CloseIdleConnections()
}

// Outcome is what is known of a reply once its body has been read.
type Outcome struct {
	Status   int    // of HTTP, or a GRPCStatus
	Message  string // that came with a gRPC status
	Received int64
}

// Send sends an entry that was made from r. The caller must give the response to ReadBody, or close it.
func (c *Client) Send(ctx context.Context, r *traffic.Request, e traffic.Entry) (response *http.Response, err error) {
	client := c.http
	if r.GRPC {
		client = c.grpc
		if e.Body, err = c.codec.Encode(r, e.Body); err != nil {
			return nil, err
		}
	}
	request, err := NewRequest(ctx, r.Origin, e)
	if err != nil {
		return nil, err
	}
	response, err = client.Do(request)
	if op, ok := errors.AsType[*net.OpError](err); (ok && op.Op == "dial") || isTLS(err) {
		return nil, &connectError{err}
	}
	return response, err
}

// ReadBody reads the response to r to its end, and closes it. It copies the body to w, unless that is nil.
// The messages of a gRPC reply are written as JSON.
func (c *Client) ReadBody(r *traffic.Request, response *http.Response, w io.Writer) (o Outcome, err error) {
	defer func() { _ = response.Body.Close() }()
	if r.GRPC {
		return c.codec.Decode(r, response, w)
	}
	o.Received, err = io.Copy(cmp.Or(w, io.Discard), response.Body)
	if err == nil {
		o.Status = response.StatusCode
	}
	return o, err
}

// clientSender serves HTTP/2, gRPC and redirects. It counts only the bytes of bodies.
type clientSender struct {
	client *Client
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
	r := s.source.Requests[s.source.At(i)]
	response, err := s.client.Send(s.ctx, r, s.source.Entry(i)) //nolint:bodyclose // ReadBody closes it
	if err != nil {
		return reply{err: err}
	}
	o, err := s.client.ReadBody(r, response, nil)
	return reply{status: o.Status, message: o.Message, sent: response.Request.ContentLength, received: o.Received, err: err}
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
