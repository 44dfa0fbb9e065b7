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
	"strconv"
	"sync"
	"time"

	"whet.example/whet/internal/traffic"
)

// This file is the HTTP/1.1 client. net/http's costs three goroutines and dozens of allocations
// for each request, which would make the generator the limit.

// wire is what all connections share: each request's bytes, as far as they are known.
type wire struct {
	Transport
	source *traffic.Source
	heads  [][]byte // from the protocol to the last fixed header
	whole  [][]byte // nil for a request with placeholders
}

func newWire(source *traffic.Source, t Transport) *wire {
	w := &wire{Transport: t, source: source, whole: make([][]byte, len(source.Requests))}
	for n, r := range source.Requests {
		head := bytes.NewBufferString(" HTTP/1.1\r\nHost: " + r.Host + "\r\n")
		_ = r.Header.Write(head) // a Buffer cannot fail
		if t.Close && r.Get("Connection") == "" {
			head.WriteString("Connection: close\r\n")
		}
		if w.heads = append(w.heads, head.Bytes()); r.Fixed() {
			w.whole[n] = w.append(nil, r.AppendBody(nil, 0), int64(n))
		}
	}
	return w
}

func (w *wire) append(b, body []byte, i int64) []byte {
	n := w.source.At(i)
	r := w.source.Requests[n]
	b = append(r.AppendURI(append(append(b, r.Method...), ' '), i), w.heads[n]...)
	if len(body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		b = append(strconv.AppendInt(append(b, "Content-Length: "...), int64(len(body)), 10), "\r\n"...)
	}
	return append(append(b, "\r\n"...), body...)
}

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
	n := s.source.At(i)
	r, request := s.source.Requests[n], s.whole[n]
	if request == nil {
		s.body = r.AppendBody(s.body[:0], i)
		s.request = s.append(s.request[:0], s.body, i)
		request = s.request
	}
	for {
		c, err := s.connect(r.Origin)
		if err != nil {
			return reply{err: &connectError{err}}
		}
		c.pending, c.received = request, 0
		status, keep, err := c.readReply(r.Method)
		if err != nil || !keep || s.Close {
			s.drop(c)
		}
		// A server may close an idle connection at any time, which is no failure of this request.
		if stale := err != nil && c.used && c.received == 0 && isHangUp(err); stale && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			continue
		}
		c.used = true
		return reply{status: status, sent: int64(len(request)), received: c.received, err: err}
	}
}

// Address returns the host and port that a URL names.
func Address(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (s *wireSender) connect(origin *url.URL) (*conn, error) {
	if s.last != nil && s.last.origin == origin {
		return s.last, nil
	}
	if s.last = s.conns[*origin]; s.last != nil {
		return s.last, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.mu.Lock()
	s.cancelDial = cancel
	s.mu.Unlock()
	socket, err := s.Dial(ctx, "", Address(origin))
	if err != nil {
		return nil, err
	}
	if origin.Scheme == "https" {
		config := cmp.Or(s.TLS, &tls.Config{}).Clone()
		config.ServerName = cmp.Or(config.ServerName, origin.Hostname())
		secure := tls.Client(socket, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		socket = secure
	}
	c := newConn(socket, origin)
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
	_ = c.socket.Close()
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
	socket   net.Conn
	origin   *url.URL
	reader   *bufio.Reader
	exchange func(request, buffer []byte) (int, error) // nil if there is no shortcut
	pending  []byte
	received int64
	inHead   bool
	used     bool
}

func newConn(socket net.Conn, origin *url.URL) *conn {
	c := &conn{socket: socket, origin: origin, reader: readers.Get().(*bufio.Reader), exchange: exchanger(socket)}
	c.reader.Reset(c)
	return c
}

// longestHead bounds the memory that one reply can take.
const longestHead = 1 << 20

func (c *conn) Read(buffer []byte) (n int, err error) {
	request := c.pending
	c.pending = nil
	switch {
	case c.inHead && c.received > longestHead:
		return 0, errors.New("the reply's headers do not end")
	case request != nil && c.exchange != nil && c.used:
		n, err = c.exchange(request, buffer)
	default:
		if request != nil {
			// A server that refuses a large body hangs up early, but its reply can still be read.
			_, _ = c.socket.Write(request)
		}
		n, err = c.socket.Read(buffer)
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
		if status = response.StatusCode; status/100 == 1 && status != http.StatusSwitchingProtocols {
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
	if status, ok = number(b[start : start+3]); !ok || status < 200 || status == http.StatusNoContent || status == http.StatusNotModified {
		return 0, 0, false
	}
	length := -1
	for at := 0; ; {
		end := bytes.IndexByte(b[at:], '\n')
		if end < 1 || b[at+end-1] != '\r' {
			return 0, 0, false
		}
		line := b[at : at+end-1]
		if at += end + 1; len(line) == 0 {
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
			if length, ok = number(value); !ok || again {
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
