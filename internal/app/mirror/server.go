package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"whet.example/whet/internal/traffic"
)

// server is one of the builds.
type server struct {
	origin    *url.URL
	transport *http.Transport
	timeout   time.Duration
	maxBody   int
	sent      atomic.Int64 // requests of every sort, over which its cost is shared
}

func newServer(origin *url.URL, o Options) *server {
	if origin == nil {
		return nil
	}
	// A short timeout is meant for copies, and must not fail a real request while it connects.
	patient := o.Transport
	patient.Timeout = max(o.Timeout, leastGrace)
	transport := patient.Client(0).Transport.(*http.Transport)
	transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = 1024, 90*time.Second
	return &server{origin: origin, transport: transport, timeout: o.Timeout, maxBody: o.MaxBody}
}

// reply is how a server answered one request.
type reply struct {
	status  int
	header  http.Header // with its trailers
	body    []byte
	stream  bool // its body has no end, and was not read
	large   bool // its body is past the limit, and was not kept
	latency time.Duration
	err     error

	from     *server
	unpacked []byte
	broken   error // the reason that its body does not unpack
	opened   bool
}

// send makes one request. It follows no redirect, so nothing goes to a server that the user did not name.
func (s *server) send(ctx context.Context, e traffic.Entry) *reply {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	r := &reply{from: s}
	request, err := http.NewRequestWithContext(ctx, e.Method, s.origin.String()+e.URI, bytes.NewReader(e.Body))
	if err != nil {
		r.err = errors.New("the request cannot be made") // the error quotes the URL, which may hold a secret
		return r
	}
	request.Header, request.Host = e.Header.Clone(), cmp.Or(e.Header.Get("Host"), s.origin.Host)
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "") // or Go adds its own
	}
	s.sent.Add(1)
	start := time.Now()
	response, err := s.transport.RoundTrip(request)
	if r.err = err; err == nil {
		if r.stream = isStream(response); !r.stream {
			r.body, r.err = io.ReadAll(io.LimitReader(response.Body, int64(s.maxBody)+1))
		}
		_ = response.Body.Close()
		r.status, r.header, r.large = response.StatusCode, withTrailers(response), len(r.body) > s.maxBody
	}
	r.latency = time.Since(start)
	return r
}

func isStream(response *http.Response) bool {
	return response.StatusCode == http.StatusSwitchingProtocols || strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

func withTrailers(response *http.Response) http.Header {
	header := response.Header.Clone()
	for name, values := range response.Trailer {
		header[name] = append(header[name], values...)
	}
	return header
}

// mostExpansion is how many times the limit on a body it may take once it is unpacked.
const mostExpansion = 16

// content returns the body with its compression undone.
func (r *reply) content() ([]byte, error) {
	if !r.opened {
		r.unpacked, r.broken = traffic.Decompress(r.body, strings.Join(r.header["Content-Encoding"], ","), mostExpansion*r.from.maxBody)
		r.opened = true
	}
	return r.unpacked, r.broken
}
