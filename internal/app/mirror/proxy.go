package mirror

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/replies"
)

// proxy is the real path. All that it does for the candidate is to keep the bytes that pass, and
// offer them to a queue.
type proxy struct {
	*Mirror
	queue    *queue
	recorder *Recorder
	enough   context.CancelFunc

	open   sync.RWMutex // held to offer, since a request can outlast the session
	closed bool
}

// Serve passes requests to the old build until stop ends, or enough have come. It then waits for
// the requests and copies in flight, for as long as one request may take or until ctx ends.
// recorder may be nil.
func (m *Mirror) Serve(ctx, stop context.Context, listener net.Listener, recorder *Recorder) error {
	stop, enough := context.WithCancel(stop)
	defer enough()
	copying, abandon := context.WithCancel(ctx)
	defer abandon()
	m.start = time.Now()
	defer m.end()
	lane := newLane(m.Connections)
	p := &proxy{Mirror: m, recorder: recorder, enough: enough}
	p.queue = newQueue(m.Queue, func(next pair) {
		if copying.Err() != nil {
			m.dropped.Add(1)
			return
		}
		lane.run(traffic.Safe(next.Method, next.Header), func() { m.compare(copying, next) })
	})
	server := p.server()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-stop.Done():
	}
	grace, cancel := context.WithTimeout(ctx, max(m.Timeout, leastGrace))
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	p.open.Lock()
	p.closed = true
	p.open.Unlock()
	// A little longer than a timeout, so that a copy that hangs counts as that and not as dropped.
	defer time.AfterFunc(m.Timeout+time.Second, abandon).Stop()
	p.queue.drain()
	lane.running.Wait()
	return err
}

// leastGrace keeps a short timeout, which is meant for copies, from cutting off real requests.
const leastGrace = 10 * time.Second

func (p *proxy) server() *http.Server {
	quiet := log.New(io.Discard, "", 0) // failures are counted, and their text may hold a secret
	reverse := &httputil.ReverseProxy{Rewrite: p.rewrite, Transport: p, BufferPool: &buffers{}, ErrorLog: quiet}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Protocols: protocols, ErrorLog: quiet, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Content-Type"] = nil // or Go guesses one where the service gave none
			reverse.ServeHTTP(w, r)
		}),
	}
}

// rewrite changes as little as a proxy can. ReverseProxy has removed what another proxy added, and
// any part of the query that Go cannot parse.
func (p *proxy) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = p.Old.Scheme, p.Old.Host, r.In.URL.RawQuery
	r.Out.Host = cmp.Or(p.Host, r.In.Host)
	for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
	client, _, _ := net.SplitHostPort(r.In.RemoteAddr) // a TCP connection has both
	r.Out.Header.Set("X-Forwarded-For", strings.Join(append(r.In.Header.Values("X-Forwarded-For"), client), ", "))
}

// RoundTrip sends a real request. It has no time limit: that is for the client to set.
func (p *proxy) RoundTrip(request *http.Request) (*http.Response, error) {
	if p.requests.Add(1) == p.Requests {
		p.enough()
	}
	request = request.WithContext(request.Context()) // a RoundTripper may not change its argument
	sent, err := tapRequest(request, p.MaxBody)
	if err != nil {
		p.skip(result.UncopiedNoReply)
		return nil, err
	}
	p.old.sent.Add(1)
	start := time.Now()
	response, waited, err := p.old.transport.Send(request)
	passed := func(old *replies.Reply) {
		old.Latency = time.Since(start) - waited
		p.passed(request, sent, start, old)
	}
	switch {
	case err != nil:
		passed(&replies.Reply{Err: err})
	case replies.IsStream(response), request.Method == http.MethodConnect:
		passed(replies.Ended(response, p.Old.Host, nil, nil))
	default:
		body := replies.NewBody(response, p.MaxBody)
		if !p.copies(request.Method, request.Header) {
			body = replies.Uncompared()
		}
		// This comes before the client has the last byte, and so before its next request.
		response.Body = &replyTap{ReadCloser: response.Body, to: body, ended: func(err error) { passed(replies.Ended(response, p.Old.Host, body, err)) }}
	}
	return response, err
}

// passed decides what becomes of a request that has had its real reply.
func (p *proxy) passed(request *http.Request, sent *requestTap, start time.Time, old *replies.Reply) {
	p.open.RLock()
	defer p.open.RUnlock()
	if p.closed {
		return
	}
	e := traffic.Entry{Time: start, Method: request.Method, Host: request.Host, URI: request.URL.RequestURI(), Header: request.Header.Clone(), Status: old.Status}
	if e.Header.Get("User-Agent") == "" {
		e.Header.Del("User-Agent")
	}
	large, whole := false, true
	if sent != nil {
		e.Body, large, whole = sent.kept()
	}
	if p.recorder != nil && whole && !large && !old.Stream() {
		p.recorder.offer(e)
	}
	var earlier *replies.Reply
	if p.new != nil {
		earlier = p.repeats.swap(e, old)
	}
	switch {
	case errors.Is(old.Err, errClientLeft), errors.Is(old.Err, context.Canceled): // which is no error of the old build
		p.skip(result.UncopiedNoReply)
	case p.uncompared(e, old):
	case large:
		p.skip(result.UncopiedLarge)
	case !whole || !strings.HasPrefix(e.URI, "/"):
		p.skip(result.UncopiedStream)
	default:
		e.Header = e.Header.Clone() // the recorder has the other
		e.Header.Set("Host", request.Host)
		if !p.queue.offer(pair{e, old, earlier}) {
			p.dropped.Add(1)
		}
	}
}

// buffers spares ReverseProxy 32 KiB of garbage for each request.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte {
	if free, ok := b.pool.Get().(*buffer); ok {
		return free[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
