package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"

	"whet.example/whet/internal/traffic"
)

// This file is the HTTP/1.1 client. net/http's costs three goroutines and dozens of allocations
// for each request, which would make the generator the limit.

// wire is what all connections share.
type wire struct {
	Transport
	source *traffic.Source
	reuse  *Reuse
}

func (w *wire) append(b, body []byte, i int64) []byte {
	r := w.source.Requests[w.source.At(i)]
	b = r.AppendURI(append(append(b, r.Method...), ' '), i)
	b = w.source.AppendHeader(append(b, " HTTP/1.1\r\n"...), i)
	if w.Close && !connectionHeader.Match(b) {
		b = append(b, "Connection: close\r\n"...)
	}
	if len(body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		b = append(strconv.AppendInt(append(b, "Content-Length: "...), int64(len(body)), 10), "\r\n"...)
	}
	return append(append(b, "\r\n"...), body...)
}

var connectionHeader = regexp.MustCompile(`\n(?i:connection):`)

// wireSender keeps one connection to each server that it has sent to.
type wireSender struct {
	*wire
	request, body []byte

	mu         sync.Mutex // guards changes, which abort must not miss
	conns      map[url.URL]*conn
	cancelDial context.CancelFunc
	last       *conn
}

func (s *wireSender) send(i int64) reply {
	r := s.source.Requests[s.source.At(i)]
	s.body = r.AppendBody(s.body[:0], i)
	s.request = s.append(s.request[:0], s.body, i)
	var waited time.Duration
	for {
		c, err := s.connect(r.Origin)
		if err != nil {
			return reply{err: &connectError{err}, waited: waited}
		}
		open, watched := s.stillOpen(c)
		waited += watched
		if !open {
			s.drop(c)
			continue
		}
		before, nth := c.socket.written.Load(), c.socket.uses.Add(1)
		c.pending, c.received = s.request, 0
		status, keep, err := c.readReply(r.Method)
		if err != nil || !keep || s.Close {
			s.drop(c)
		}
		if err == nil {
			s.reuse.replied(nth)
			c.idleSince = time.Now()
		} else if c.received == 0 && isHangUp(err) && c.socket.closedWhileIdle(before) {
			continue
		} else if c.received == 0 && errors.Is(err, io.EOF) {
			err = errDropped
		}
		return reply{status: status, sent: int64(len(s.request)), received: c.received, err: err, waited: waited}
	}
}

// stillOpen reports whether a connection can take another request. Whatever the server sent while
// it was idle, such as a 408, announces its end. In a closed loop, this makes no system call.
func (s *wireSender) stillOpen(c *conn) (open bool, waited time.Duration) {
	if c.idleSince.IsZero() {
		return true, 0
	}
	idle := time.Since(c.idleSince)
	watchTime := s.reuse.watchTime(c.socket, s.Timeout) - idle
	if watchTime <= 0 && (idle < time.Millisecond || isSilent(c.socket.Conn)) {
		return true, 0
	}
	_ = c.stream.SetReadDeadline(time.Now().Add(max(watchTime, time.Millisecond)))
	_, err := c.reader.Peek(1)
	_ = c.stream.SetReadDeadline(time.Time{})
	open = errors.Is(err, os.ErrDeadlineExceeded)
	if !open && watchTime > 0 {
		s.reuse.closes.Store(true)
	}
	return open, time.Since(c.idleSince) - idle
}

// Address returns the host and port that a URL names.
func Address(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (s *wireSender) connect(origin *url.URL) (*conn, error) {
	if s.last != nil && s.last.origin == origin {
		return s.last, nil
	}
	s.last = s.conns[*origin]
	if s.last != nil {
		return s.last, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.mu.Lock()
	s.cancelDial = cancel
	s.mu.Unlock()
	stream, err := s.Dial(ctx, "", Address(origin))
	if err != nil {
		return nil, err
	}
	c := &conn{socket: stream.(*socket), stream: stream, origin: origin}
	if origin.Scheme == "https" {
		config := cmp.Or(s.TLS, &tls.Config{}).Clone()
		config.ServerName = cmp.Or(config.ServerName, origin.Hostname())
		secure := tls.Client(stream, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = stream.Close()
			return nil, err
		}
		c.stream = secure
	} else {
		c.exchange = exchanger(c.socket)
	}
	c.reader = readers.Get().(*bufio.Reader)
	c.reader.Reset(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		s.conns = map[url.URL]*conn{}
	}
	s.conns[*origin], s.last = c, c
	return c, nil
}

func (s *wireSender) drop(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, *c.origin)
	s.last = nil
	_ = c.stream.Close()
	c.reader.Reset(nil)
	readers.Put(c.reader)
}

func (s *wireSender) abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelDial != nil {
		s.cancelDial()
	}
	for _, c := range s.conns {
		_ = c.socket.SetDeadline(time.Unix(1, 0))
	}
}

func (s *wireSender) close() {
	for _, c := range s.conns {
		s.drop(c)
	}
}

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// conn is one connection. Reading from it first sends the pending request.
type conn struct {
	socket    *socket
	stream    net.Conn // the socket, or TLS over it
	origin    *url.URL
	reader    *bufio.Reader
	exchange  func(request, buffer []byte) (int, error) // nil if there is no shortcut
	pending   []byte
	received  int64
	inHead    bool
	idleSince time.Time // zero before its first reply
}

// longestHead bounds the memory that one reply can take.
const longestHead = 1 << 20

func (c *conn) Read(buffer []byte) (n int, err error) {
	request := c.pending
	c.pending = nil
	switch {
	case c.inHead && c.received > longestHead:
		return 0, errors.New("the reply's headers do not end")
	case request != nil && c.exchange != nil && !c.idleSince.IsZero():
		n, err = c.exchange(request, buffer)
	default:
		if request != nil {
			// A server that refuses a large body hangs up early, but its reply can still be read.
			_, _ = c.stream.Write(request)
		}
		n, err = c.stream.Read(buffer)
	}
	c.received += int64(n)
	return n, err
}

// readReply reads a whole reply, and reports whether the connection can take another request.
func (c *conn) readReply(method string) (status int, keep bool, err error) {
	c.inHead = true
	if _, err := c.reader.Peek(1); err != nil {
		return 0, false, err
	}
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	if status, size, ok := plainReply(buffered); ok && method != http.MethodHead {
		c.inHead = false
		if _, err := c.reader.Discard(size); err != nil {
			return 0, false, err
		}
		return status, c.reader.Buffered() == 0, nil
	}
	for {
		response, err := http.ReadResponse(c.reader, &http.Request{Method: method})
		if err != nil {
			return 0, false, err
		}
		status = response.StatusCode
		if status/100 == 1 && status != http.StatusSwitchingProtocols {
			_ = response.Body.Close()
			continue
		}
		c.inHead = false
		if _, err := io.Copy(io.Discard, response.Body); err != nil {
			return 0, false, err
		}
		return status, !response.Close && status >= 200 && c.reader.Buffered() == 0, nil
	}
}

// plainReply recognises the commonest reply: HTTP/1.1, with its whole head at hand, a length, and
// keep-alive. size covers its head and body. Anything else is left to net/http.
func plainReply(b []byte) (status, size int, ok bool) {
	const start = len("HTTP/1.1 ")
	if len(b) < start+4 || string(b[:start]) != "HTTP/1.1 " || b[start+3] != ' ' {
		return 0, 0, false
	}
	status, ok = number(b[start : start+3])
	if !ok || status < 200 || status == http.StatusNoContent || status == http.StatusNotModified {
		return 0, 0, false
	}
	length := -1
	for at := 0; ; {
		end := bytes.IndexByte(b[at:], '\n')
		if end < 1 || b[at+end-1] != '\r' {
			return 0, 0, false
		}
		line := b[at : at+end-1]
		at += end + 1
		if len(line) == 0 {
			return status, at + length, length >= 0
		}
		switch {
		case line[0] == ' ' || line[0] == '\t', named(line, "transfer-encoding"):
			return 0, 0, false
		case named(line, "connection") && !bytes.EqualFold(line, []byte("connection: keep-alive")):
			return 0, 0, false
		case named(line, "content-length"):
			value, _ := bytes.CutPrefix(line[len("content-length"):], []byte(": "))
			again := length >= 0
			length, ok = number(value)
			if !ok || again {
				return 0, 0, false
			}
		}
	}
}

func named(line []byte, lower string) bool {
	return len(line) > len(lower) && line[0]|0x20 == lower[0] && line[len(lower)] == ':' && bytes.EqualFold(line[:len(lower)], []byte(lower))
}

func number(digits []byte) (n int, ok bool) {
	for _, d := range digits {
		if d < '0' || d > '9' {
			return 0, false
		}
		n = n*10 + int(d-'0')
	}
	return n, len(digits) > 0 && len(digits) < 10
}
