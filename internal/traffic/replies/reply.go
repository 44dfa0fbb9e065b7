package replies

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

// Reply is how a server answered one request.
type Reply struct {
	Host    string      // the server's own address, which may stand in the reply
	Status  int         // of HTTP, or a load.GRPCStatus
	Header  http.Header // with its trailers
	Body    *Body       // nil for a stream, and if no head came
	Latency time.Duration
	Err     error // set if there was no whole reply
}

// Stream reports whether the reply's body has no end, and so was not read.
func (r *Reply) Stream() bool { return r.Err == nil && r.Body == nil }

// Failed reports whether a load would count the reply as an error.
func (r *Reply) Failed() bool { return r.Err != nil || load.IsError(r.Status) }

// IsStream reports whether a response opens an event stream or another protocol.
func IsStream(response *http.Response) bool {
	return response.StatusCode == http.StatusSwitchingProtocols || strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

// Read takes in a response and closes it. It keeps a body of up to so many bytes.
func Read(response *http.Response, host string, keep int) *Reply {
	defer func() { _ = response.Body.Close() }()
	if IsStream(response) {
		return Ended(response, host, nil, nil)
	}
	body := NewBody(response, keep)
	_, err := io.Copy(body, response.Body)
	return Ended(response, host, body, err)
}

// Fetch sends an entry that was made from r, and keeps a body of up to so many bytes. The body of a
// gRPC reply is its messages as JSON, since one message can be encoded in many ways.
func Fetch(ctx context.Context, client *load.Client, r *traffic.Request, e traffic.Entry, keep int) *Reply {
	start := time.Now()
	response, err := client.Send(ctx, r, e) //nolint:bodyclose // both of the readers close it
	var reply *Reply
	switch {
	case err != nil:
		reply = &Reply{Host: r.Origin.Host, Err: err}
	case r.GRPC:
		body := NewBody(response, keep)
		outcome, err := client.ReadBody(r, response, body)
		reply = Ended(response, r.Origin.Host, body, err)
		reply.Status = outcome.Status
	default:
		reply = Read(response, r.Origin.Host, keep)
	}
	reply.Latency = time.Since(start)
	return reply
}

// OfLogin returns the exchange of one of a log-in's requests.
func OfLogin(r load.LoginReply) Exchange {
	body := NewBody(r.Response, len(r.Body))
	_, _ = body.Write(r.Body) // it never fails
	reply := Ended(r.Response, r.Response.Request.URL.Host, body, nil)
	reply.Status = r.Status
	return Exchange{Request: traffic.Entry{Method: r.Method, URI: r.Path}, Reply: reply}
}

// Ended makes the reply of a response whose body has passed, or has failed with err.
func Ended(response *http.Response, host string, body *Body, err error) *Reply {
	header := response.Header.Clone()
	for name, values := range response.Trailer {
		header[name] = append(header[name], values...)
	}
	if body != nil {
		body.end()
	}
	return &Reply{Host: host, Status: response.StatusCode, Header: header, Body: body, Err: err}
}

// The reasons for which two replies cannot be compared. They are whet's limits, and no fault of a build.
const (
	ClientLimit = result.ErrorLimit
	TimeLimit   = result.ErrorTimeout
	TooLarge    = "too-large"
	Streamed    = "streamed"
	TooMany     = "too-many-differences"
	LooksRandom = "looks-random"
)

// Explain words a reason. It follows "the reply" or "the replies".
func Explain(reason string) string {
	return map[string]string{
		ClientLimit: "did not come, since whet ran out of descriptors or ports",
		TimeLimit:   "did not come within --timeout, and the old build is slow there too",
		TooLarge:    "had a body that varies, and is too large to compare by its parts",
		Streamed:    "had a body that is a stream",
		TooMany:     "had more parts that vary than whet can follow",
		LooksRandom: "had values that differ and look random, which only a second reply of the old build can settle",
	}[reason]
}

// Obstacle returns the limit of whet's that kept the candidate's reply from coming, if one did. A
// candidate that timed out is to blame only where the old build needed a small part of that time.
func Obstacle(old, candidate *Reply) string {
	const slower = 10
	for _, r := range []*Reply{old, candidate} {
		if r.Err == nil {
			continue
		}
		kind := load.ErrorKind(r.Err)
		if kind == ClientLimit || (kind == TimeLimit && old.Latency*slower > r.Latency) {
			return kind
		}
	}
	return ""
}

const (
	// mostExpansion is how many times the limit on a body it may take once it is unpacked.
	mostExpansion = 16
	// mostDigested bounds the work that one small compressed body can cause.
	mostDigested = 4 << 30
)

// Body holds a reply's bytes up to a limit, and past it only their digest. The digest is of the
// unpacked content, since two builds may compress the same content differently.
type Body struct {
	encodings string
	keep      int
	counts    bool // and does nothing else
	size      int
	kept      []byte

	pipe     *io.PipeWriter // set once it is past the limit
	digested chan struct{}

	opening  sync.Once
	unpacked []byte
	sum      digest
	err      error // the reason that it does not unpack
}

type digest struct {
	size int64
	hash [sha256.Size]byte
}

// NewBody returns a writer for a response's body, which must be given to Ended.
func NewBody(response *http.Response, keep int) *Body {
	return &Body{encodings: strings.Join(response.Header["Content-Encoding"], ","), keep: keep}
}

// Uncompared returns a Body that only counts its bytes, for a reply that will not be compared.
func Uncompared() *Body { return &Body{counts: true} }

// Size returns the bytes that came. A nil Body has none.
func (b *Body) Size() int {
	if b == nil {
		return 0
	}
	return b.size
}

// Kept returns the bytes that are held in memory.
func (b *Body) Kept() int {
	if b == nil {
		return 0
	}
	return len(b.kept)
}

// Write never fails: a body that does not unpack is found out when it is compared.
func (b *Body) Write(p []byte) (int, error) {
	b.size += len(p)
	if b.counts {
		return len(p), nil
	}
	if b.size <= b.keep {
		b.kept = append(b.kept, p...)
		return len(p), nil
	}
	if b.pipe == nil {
		rest, pipe := io.Pipe()
		all := io.MultiReader(bytes.NewReader(b.kept), rest)
		b.pipe, b.digested, b.kept = pipe, make(chan struct{}), nil
		go func() {
			defer close(b.digested)
			defer func() { _ = rest.Close() }()
			defer fault.Recover(&b.err)
			b.sum, b.err = digestOf(all, b.encodings)
		}()
	}
	_, _ = b.pipe.Write(p)
	return len(p), nil
}

func (b *Body) end() {
	if b.pipe != nil {
		_ = b.pipe.Close()
		<-b.digested
	}
}

type counter struct {
	io.Writer
	size int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	return c.Writer.Write(p)
}

func digestOf(packed io.Reader, encodings string) (digest, error) {
	hash := sha256.New()
	content := &counter{Writer: hash}
	err := traffic.DecompressTo(content, packed, encodings, mostDigested)
	return digest{content.size, [sha256.Size]byte(hash.Sum(nil))}, err
}

// content is a body with its compression undone.
type content struct {
	bytes []byte
	large bool // there is only the digest
	sum   digest
	err   error
}

func (b *Body) content() content {
	b.opening.Do(func() {
		if b.pipe != nil {
			return
		}
		b.unpacked, b.err = traffic.Decompress(b.kept, b.encodings, mostExpansion*b.keep)
		if errors.Is(b.err, traffic.ErrTooLarge) {
			b.sum, b.err = digestOf(bytes.NewReader(b.kept), b.encodings)
		} else {
			b.sum = digest{int64(len(b.unpacked)), sha256.Sum256(b.unpacked)}
		}
	})
	return content{bytes: b.unpacked, large: b.pipe != nil || b.sum.size > int64(len(b.unpacked)), sum: b.sum, err: b.err}
}
