// Package httpreplay stands in for every server that is asked through an http.Transport.
//
// While real calls are recorded, it keeps their responses. Once the guard is engaged, it answers in place of the
// transport. A response depends only on the request and system.Epoch, and so is the same for both versions however
// often each asks.
package httpreplay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/replay"
	"whet.example/whet/internal/proof/inside/system"
)

var (
	errInjected   = errors.New("the connection to the server was lost")
	errBodyClosed = errors.New("http: read on closed response body")
)

// maxRequestBody ends the reading of a body that has no end.
const maxRequestBody = 64 << 20

// server has the method that the guard's file in net/http calls.
type server struct {
	mu     sync.Mutex
	opened []*body // since the last Take
}

func init() {
	s := &server{}
	hook.HTTP = s
	system.OnReset(func() { s.takeOpened() })
	system.OnTake(s.noteLeaks)
}

// RoundTrip is called with each request, and with the transport's own method.
func (s *server) RoundTrip(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	// The transport rejects any other request before it dials, or passes it to a handler such as that for files.
	forServer := req.URL != nil && req.Header != nil && req.URL.Host != "" &&
		(req.URL.Scheme == "http" || req.URL.Scheme == "https")
	switch {
	case forServer && system.Engaged():
		return s.answer(req)
	case forServer && system.Recording():
		return record(req, send)
	}
	return send(req)
}

func (s *server) answer(req *http.Request) (*http.Response, error) {
	sent, err := readBody(req)
	if err != nil {
		return nil, err
	}
	r := describe(req, sent)
	key, epoch := r.exactKey(), system.Epoch()
	answer, recorded := replay.Find[*response](key)
	if !recorded || epoch > 0 {
		answer, recorded = invent(r, replay.Mix(replay.Hash(key.Group, key.Request), epoch)), false
	}
	r.note(!recorded)
	if system.RequestFails(r.name(), key.Request) {
		return nil, errInjected
	}
	if system.TimesOut(req.Context(), "a server") {
		return nil, context.DeadlineExceeded
	}
	if r.changes() {
		system.NextEpoch()
	}
	resp := &http.Response{
		Status:     fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status)),
		StatusCode: answer.status,
		Proto:      "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        answer.header.Clone(),
		Body:          http.NoBody,
		ContentLength: int64(len(answer.body)),
		Request:       req,
	}
	if len(answer.body) == 0 || r.method == http.MethodHead {
		return resp, nil
	}
	b := &body{req: req, name: r.name(), content: bytes.NewReader(answer.body), end: io.EOF}
	if system.Fails("the body of " + r.name()) {
		b.content, b.end = bytes.NewReader(answer.body[:len(answer.body)/2]), io.ErrUnexpectedEOF
	}
	resp.Body = b
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened = append(s.opened, b)
	return resp, nil
}

// readBody closes the body in any case, as a transport must.
func readBody(req *http.Request) ([]byte, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
	}
	if err := req.Context().Err(); err != nil || req.Body == nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(req.Body, maxRequestBody))
}

// body is that of a response.
type body struct {
	req     *http.Request
	name    string
	content *bytes.Reader
	end     error
	closed  atomic.Bool
	ended   atomic.Bool
}

func (b *body) Read(p []byte) (int, error) {
	if b.closed.Load() {
		return 0, errBodyClosed
	}
	if err := b.req.Context().Err(); err != nil {
		return 0, err
	}
	n, err := b.content.Read(p)
	if err != nil {
		b.ended.Store(true)
		return n, b.end
	}
	return n, nil
}

func (b *body) Close() error {
	b.closed.Store(true)
	return nil
}

func (s *server) takeOpened() []*body {
	s.mu.Lock()
	defer s.mu.Unlock()
	opened := s.opened
	s.opened = nil
	return opened
}

// noteLeaks notes each body that still holds its connection. One that was read to its end or canceled does not.
func (s *server) noteLeaks() {
	for _, b := range s.takeOpened() {
		if !b.closed.Load() && !b.ended.Load() && b.req.Context().Err() == nil {
			system.Note(system.Request{Text: "leaves the body of " + b.name + " open", Leak: true})
		}
	}
}
