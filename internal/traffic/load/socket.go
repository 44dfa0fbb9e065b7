package load

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A connection that ends before a reply has two meanings. The server may have closed it while it
// was idle, which it is free to do, and then the request must go on another connection. Or it took
// the request and dropped it, as Go's server does when a handler panics: that is an error, and the
// request must not be sent again, since it may have had its effect.
//
// whet sends a request again only with proof that the server did not get it: either none of it was
// written, or the server's own close acknowledged none of it. Without proof, it is an error.

// socket is a connection that keeps the evidence of how it ended.
type socket struct {
	net.Conn
	written atomic.Int64
	uses    atomic.Int64 // the requests that it was given; only one that was answered is followed by another
	// aborted is set if it ended otherwise than by a close. A reset does not say what had arrived.
	aborted atomic.Bool

	closing      sync.Once
	closed       chan struct{}
	acknowledged int64 // bytes, once it is closed; -1 if the system does not tell
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.note(err)
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n))
	s.note(err)
	return n, err
}

// note takes a broken pipe for a close: it is what a write gets after the other side has closed.
func (s *socket) note(err error) {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, net.ErrClosed) && !errors.Is(err, os.ErrDeadlineExceeded) {
		s.aborted.Store(true)
	}
}

// CloseWrite lets a proxy pass on the end of one direction of an upgraded connection.
func (s *socket) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (s *socket) Close() error {
	s.closing.Do(func() {
		s.acknowledged = acknowledged(s.Conn)
		close(s.closed)
	})
	return s.Conn.Close()
}

// closedWhileIdle reports whether the connection had served a request, and then ended before the
// server got anything that was written after the first so many bytes.
func (s *socket) closedWhileIdle(before int64) bool {
	select {
	case <-s.closed:
	default:
		return false
	}
	if s.uses.Load() < 2 {
		return false
	}
	return s.written.Load() == before || (!s.aborted.Load() && s.acknowledged == before)
}

// Reuse learns whether a server keeps its connections. Some close each one after its first reply
// without saying so. A request that crosses that close gets a reset, which proves nothing, so a
// connection is watched before its second request until one has been seen to serve two.
type Reuse struct{ keeps, closes atomic.Bool }

// watchTime is how long to watch a connection before its next request, given the time for a request.
func (r *Reuse) watchTime(s *socket, timeout time.Duration) time.Duration {
	switch {
	case s.uses.Load() != 1 || r.keeps.Load():
		return 0
	case r.closes.Load():
		return min(time.Second, timeout/4)
	}
	return min(20*time.Millisecond, timeout/4)
}

// replied notes that a connection has answered its nth request.
func (r *Reuse) replied(nth int64) {
	if nth == 2 {
		r.keeps.Store(true)
	}
}
