package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net/url"
	"time"
)

// A server that speaks only the other version of HTTP mostly just hangs up. These questions tell that from
// a server that drops its requests. Neither of them names a resource.

const probeTime = 2 * time.Second

// speaksHTTP1 reports whether a server answers a request about itself in HTTP/1.
func (t Transport) speaksHTTP1(ctx context.Context, origin *url.URL) bool {
	const want = "HTTP/1."
	return string(t.probe(ctx, origin, "http/1.1", "OPTIONS * HTTP/1.1\r\nHost: "+origin.Host+"\r\nConnection: close\r\n\r\n", len(want))) == want
}

// speaksHTTP2 reports whether a server answers HTTP/2's preface with a frame of settings.
func (t Transport) speaksHTTP2(ctx context.Context, origin *url.URL) bool {
	const (
		preface       = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
		emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		lengthSize    = 3
	)
	head := t.probe(ctx, origin, "h2", preface+emptySettings, len(emptySettings))
	return head != nil && string(head[lengthSize:]) == emptySettings[lengthSize:]
}

// probe sends some bytes on a connection of their own. It returns the first so many of the answer, or nil.
func (t Transport) probe(ctx context.Context, origin *url.URL, protocol, question string, size int) []byte {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	plain, err := t.Dial(ctx, "", Address(origin))
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = plain.Close() })
	conn := plain
	if origin.Scheme == "https" {
		config := cmp.Or(t.TLS, &tls.Config{}).Clone()
		config.ServerName, config.NextProtos = cmp.Or(config.ServerName, origin.Hostname()), []string{protocol}
		conn = tls.Client(plain, config)
	}
	answer := make([]byte, size)
	if _, err := io.WriteString(conn, question); err != nil {
		return nil
	}
	if _, err := io.ReadFull(conn, answer); err != nil {
		return nil
	}
	return answer
}

// onlyHTTP2 reports whether a server speaks HTTP/2 and not HTTP/1.
func (t Transport) onlyHTTP2(ctx context.Context, origin *url.URL) bool {
	return !t.speaksHTTP1(ctx, origin) && t.speaksHTTP2(ctx, origin)
}

// needsHTTP2 reports whether the load is of HTTP/1, and its first server speaks only HTTP/2.
func (g *generator) needsHTTP2(ctx context.Context) bool {
	first := g.Source.Requests[0]
	return !g.HTTP2 && !first.GRPC && g.onlyHTTP2(ctx, first.Origin)
}
