package mirror

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
)

// requestTap keeps a request's body as it passes, unless it outgrows a limit.
type requestTap struct {
	io.ReadCloser
	length int64 // as announced, or -1
	most   int

	mu         sync.Mutex // a reply can come while the request is still being sent
	body       []byte
	large, eof bool
}

// readAhead is the largest body that is read whole before it is sent.
const readAhead = 64 << 10

// tapRequest returns nil for a request with no body. A small body is read first, so that it can go
// on another connection if the old build turns out to have closed an idle one.
func tapRequest(request *http.Request, most int) (*requestTap, error) {
	if request.Body == nil {
		return nil, nil
	}
	t := &requestTap{ReadCloser: request.Body, length: request.ContentLength, most: most}
	request.Body = t
	if t.length <= 0 || t.length > readAhead || request.Header["Expect"] != nil {
		return t, nil
	}
	body, err := io.ReadAll(t)
	_ = t.Close()
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body = io.NopCloser(bytes.NewReader(body))
	return t, err
}

func (t *requestTap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.large = t.large || len(t.body)+n > t.most || (n > 0 && t.length > int64(t.most))
	if t.large {
		t.body = nil
	} else {
		t.body = append(t.body, p[:n]...)
	}
	t.eof = t.eof || errors.Is(err, io.EOF)
	return n, err
}

func (t *requestTap) kept() (body []byte, large, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.body, t.large, t.eof || int64(len(t.body)) == t.length
}

// replyTap copies a reply's body as it passes, and tells once how it ended.
type replyTap struct {
	io.ReadCloser
	to    io.Writer
	ended func(error)
	once  sync.Once
}

func (t *replyTap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	if n > 0 {
		_, _ = t.to.Write(p[:n]) // a replies.Body cannot fail
	}
	if errors.Is(err, io.EOF) {
		t.end(nil)
	} else if err != nil {
		t.end(err)
	}
	return n, err
}

var errClientLeft = errors.New("the client left before the reply was whole")

func (t *replyTap) Close() error {
	t.end(errClientLeft)
	return t.ReadCloser.Close()
}

func (t *replyTap) end(err error) { t.once.Do(func() { t.ended(err) }) }
