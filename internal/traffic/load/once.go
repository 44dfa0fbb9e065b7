package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"
)

// Once is net/http's transport, changed so that a server gets each request at most once. Left to
// itself, net/http sends a GET again whenever a reused connection ends before the reply, which hides
// a dropped request, and it fails a POST whose connection was merely closed while idle.
type Once struct {
	*http.Transport
	reuse   Reuse
	timeout time.Duration
}

// Once returns a transport that ignores proxy settings, has no time limit of its own for a reply,
// and leaves bodies compressed.
func (t Transport) Once(connections int) *Once {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!t.HTTP2)
	protocols.SetHTTP2(t.HTTP2)
	protocols.SetUnencryptedHTTP2(t.HTTP2)
	return &Once{timeout: t.Timeout, Transport: &http.Transport{
		DialContext: t.Dial, TLSClientConfig: t.TLS.Clone(), Protocols: protocols, TLSHandshakeTimeout: t.Timeout,
		DisableKeepAlives: t.Close, DisableCompression: true, MaxIdleConnsPerHost: connections, MaxConnsPerHost: connections,
		MaxResponseHeaderBytes: longestHead, Proxy: refuseRetry,
	}}
}

// attempt is one try of a request.
type attempt struct {
	socket *socket // nil until it has a connection
	before int64   // bytes that were written to it for earlier requests
	nth    int64   // of the requests on it
}

type attemptKey struct{}

var errDropped = fmt.Errorf("the server closed the connection without a reply: %w", io.EOF)

// refuseRetry stands as the transport's Proxy, the one hook that is asked before each try and can end it.
func refuseRetry(request *http.Request) (*url.URL, error) {
	if a, ok := request.Context().Value(attemptKey{}).(*attempt); ok && a.socket != nil {
		return nil, errDropped
	}
	return nil, nil
}

// RoundTrip implements http.RoundTripper.
func (o *Once) RoundTrip(request *http.Request) (*http.Response, error) {
	response, _, err := o.Send(request)
	return response, err
}

// Send is RoundTrip. It also returns the time for which it watched connections, which is not the server's.
func (o *Once) Send(request *http.Request) (response *http.Response, waited time.Duration, err error) {
	if !o.Protocols.HTTP1() { // HTTP/2 itself says which requests a server has not taken
		response, err = o.Transport.RoundTrip(request)
		return response, 0, err
	}
	for body := request.Body; ; {
		a := &attempt{}
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { waited += o.begin(a, info) }}
		try := request.WithContext(httptrace.WithClientTrace(context.WithValue(request.Context(), attemptKey{}, a), trace))
		try.Body = body
		if response, err = o.Transport.RoundTrip(try); err == nil {
			o.reuse.replied(a.nth)
			return response, waited, nil
		}
		if a.socket == nil || request.Context().Err() != nil || !a.socket.closedWhileIdle(a.before) {
			return nil, waited, err
		}
		if body == nil || body == http.NoBody {
			continue
		}
		if request.GetBody == nil {
			return nil, waited, err
		}
		if body, err = request.GetBody(); err != nil {
			return nil, waited, err
		}
	}
}

// begin notes the connection that a try has got, before anything is written to it.
func (o *Once) begin(a *attempt, info httptrace.GotConnInfo) (waited time.Duration) {
	conn := info.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	a.socket = conn.(*socket) // Transport.Dial made it
	if watchTime := o.reuse.watchTime(a.socket, cmp.Or(o.timeout, time.Minute)) - info.IdleTime; watchTime > 0 {
		start := time.Now()
		select {
		case <-a.socket.closed:
			o.reuse.closes.Store(true)
		case <-time.After(watchTime):
		}
		waited = time.Since(start)
	}
	a.before, a.nth = a.socket.written.Load(), a.socket.uses.Add(1)
	return waited
}
