package httpreplay

import (
	"fmt"
	"io"
	"net/http"
	"sync"

	"whet.example/whet/internal/proof/inside/replay"
)

// response is what is kept of a real one.
type response struct {
	status int
	header http.Header
	body   []byte
}

// record sends a request. Neither body is read ahead, since either may be a stream.
func record(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	sent, copied := &tap{}, req
	if req.Body != nil && req.Body != http.NoBody {
		sent.ReadCloser = req.Body
		copied = req.WithContext(req.Context())
		copied.Body = sent
	}
	resp, err := send(copied)
	content, whole := sent.content()
	r := describe(req, content)
	r.note(false)
	if err != nil {
		return resp, err
	}
	if resp.Request == copied {
		resp.Request = req
	}
	// After a switch of protocols the body is the connection itself.
	if resp.StatusCode == http.StatusSwitchingProtocols || !whole {
		return resp, nil
	}
	kept := response{status: resp.StatusCode, header: resp.Header.Clone()}
	kept.header.Del("Date")
	if resp.Body == nil || resp.Body == http.NoBody {
		kept.keep(r)
		return resp, nil
	}
	received := &tap{ReadCloser: resp.Body}
	received.done = sync.OnceFunc(func() {
		// A body that was closed unread would be replayed as an empty one.
		if kept.body, whole = received.content(); whole && len(kept.body) > 0 {
			kept.keep(r)
		}
	})
	resp.Body = received
	return resp, nil
}

func (kept *response) keep(r *request) {
	sum := replay.Hash(replay.WithoutPorts(fmt.Sprint(kept.status, kept.header, string(kept.body))))
	replay.Keep(r.exactKey(), kept, sum, len(kept.body))
	if kept.status/100 == 2 {
		for _, key := range r.sampleKeys() {
			replay.Keep(key, kept, sum, len(kept.body))
		}
	}
}

// tap keeps a copy of what is read through it.
type tap struct {
	io.ReadCloser
	done func() // called at the end and at Close, if set

	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.mu.Lock()
	room := replay.MaxSize - len(t.data)
	t.data = append(t.data, p[:min(n, room)]...)
	t.cut = t.cut || n > room || err != nil && err != io.EOF
	t.mu.Unlock()
	if err != nil && t.done != nil {
		t.done()
	}
	return n, err
}

func (t *tap) Close() error {
	if t.done != nil {
		t.done()
	}
	return t.ReadCloser.Close()
}

func (t *tap) content() (data []byte, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.data, !t.cut
}
