package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/traffic"
)

// Codec turns the JSON of gRPC calls into messages and back. It is an interface so that only the command
// links protobuf, and not every package that reads the result of a load.
type Codec interface {
	// Resolve learns the method that a request calls, unless it is known. It may ask the server, through
	// client and with the entry's header.
	Resolve(ctx context.Context, client *http.Client, r *traffic.Request, e traffic.Entry) error
	// Encode returns the body of a call.
	Encode(r *traffic.Request, json []byte) ([]byte, error)
	// Decode reads a reply's messages and status. It writes the messages to w as JSON, unless w is nil.
	Decode(r *traffic.Request, response *http.Response, w io.Writer) (Outcome, error)
}

// LoginReply is how a server answered one request of a log-in.
type LoginReply struct {
	Method, Path string
	Status       int
	Response     *http.Response // whose body is closed
	Body         []byte
}

// LoginError is a log-in that the service refused, or answered without what was to be kept.
type LoginError struct {
	Fault *fault.Error
	// AtLimit is set if it ran out of time, or whet of ports, which does not show that the service is wrong.
	AtLimit bool
}

func (e *LoginError) Error() string { return e.Fault.Error() }
func (e *LoginError) Unwrap() error { return e.Fault }

// Prepare does what needs the server and must come before Run: it logs in, and learns the methods of
// the gRPC calls. Each process of a service needs its own.
func (o *Options) Prepare(ctx context.Context) (replies []LoginReply, err error) {
	once := *o
	once.Redirects = 0 // a form's log-in sets its cookie in a redirect
	client := once.NewClient(1)
	defer client.Close()
	if login := o.Source.Login; login != nil {
		login.Reset()
		for i, step := range login.Steps {
			if err := o.resolve(ctx, client, step); err != nil {
				return nil, err
			}
			reply, err := o.logIn(ctx, client, i)
			if err != nil {
				return nil, err
			}
			replies = append(replies, reply)
		}
	}
	return replies, o.resolve(ctx, client, o.Source)
}

// resolve learns the methods of a source's calls, and checks the first body of each.
func (o *Options) resolve(ctx context.Context, client *Client, source *traffic.Source) error {
	seen := map[*traffic.Request]bool{}
	for i, r := range source.Requests {
		if !r.GRPC || seen[r] {
			continue
		}
		seen[r] = true
		e := source.Entry(int64(i))
		limited, cancel := context.WithTimeout(ctx, o.Timeout)
		err := o.GRPC.Resolve(limited, client.grpc, r, e)
		cancel()
		if _, explained := errors.AsType[*fault.Error](err); err != nil && !explained {
			return o.explainNoReply(ctx, r, "the server's reflection", err)
		} else if err != nil {
			return err
		}
		if _, err := o.GRPC.Encode(r, e.Body); err != nil {
			return err
		}
	}
	return nil
}

// largestLoginReply bounds the memory for a reply that should hold little more than a token.
const largestLoginReply = 4 << 20

// boundedBuffer fails once it would hold more than a log-in's reply may.
type boundedBuffer struct{ content []byte }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.content)+len(p) > largestLoginReply {
		return 0, errors.New("its body is over 4 MiB")
	}
	b.content = append(b.content, p...)
	return len(p), nil
}

func (o *Options) logIn(ctx context.Context, client *Client, step int) (reply LoginReply, err error) {
	source := o.Source.Login.Steps[step]
	r := source.Requests[0]
	path, _, _ := strings.Cut(r.Path(), "?")
	reply.Method, reply.Path = r.Method, traffic.MaskTokens(path)
	name := fmt.Sprintf("the log-in (%s %s)", r.Method, reply.Path)

	limited, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	var body boundedBuffer
	var outcome Outcome
	if reply.Response, err = client.Send(limited, r, source.Entry(0)); err == nil { //nolint:bodyclose // ReadBody closes it
		outcome, err = client.ReadBody(r, reply.Response, &body)
	}
	if err != nil && ctx.Err() != nil {
		return reply, context.Cause(ctx)
	} else if err != nil {
		atLimit := kindOf(err) == result.ErrorTimeout || kindOf(err) == result.ErrorLimit
		return reply, &LoginError{Fault: fault.From(o.explainNoReply(ctx, r, name, err)), AtLimit: atLimit}
	}
	reply.Status, reply.Body = outcome.Status, body.content

	header := reply.Response.Header.Clone()
	for name, values := range reply.Response.Trailer {
		header[name] = append(header[name], values...)
	}
	content, err := traffic.Decompress(reply.Body, strings.Join(header["Content-Encoding"], ","), largestLoginReply)
	if err != nil {
		return reply, &LoginError{Fault: fault.New("the reply to %s does not decompress: %v", name, err).Try(`give its step the header "Accept-Encoding:"`)}
	}
	// This comes before any of the reply is quoted, so that what it holds is masked.
	notKept := o.Source.Login.Keep(step, header, content)
	if IsError(reply.Status) {
		const longestQuote = 300
		said := bytes.TrimSpace(content)
		if r.GRPC {
			said = []byte(outcome.Message)
		}
		return reply, &LoginError{Fault: fault.New("%s failed with the status %s", name, StatusName(reply.Status)).
			Quote(redact.Shorten(string(said), longestQuote)).Try("check its URL, its body and its credentials, and that the account exists")}
	}
	if notKept != nil {
		subject := fmt.Sprintf("the reply to %s, with the status %s,", name, StatusName(reply.Status))
		return reply, &LoginError{Fault: fault.From(fault.About(subject, notKept))}
	}
	return reply, nil
}

// explainNoReply words the failure of a request that came before the load.
func (o *Options) explainNoReply(ctx context.Context, r *traffic.Request, name string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the URL may hold a secret
	}
	failure := fault.New("%s got no reply from %s: %s", name, r.Origin.Host, redact.Shorten(err.Error(), longestExample))
	switch kind := kindOf(err); {
	case kind == result.ErrorRefused || kind == result.ErrorDNS:
		return failure.Try("check the address, and that the server is running")
	case kind == result.ErrorTimeout:
		return failure.Try("raise --timeout if the server is slow")
	case r.GRPC && o.speaksHTTP1(ctx, r.Origin) && !o.speaksHTTP2(ctx, r.Origin):
		return fault.New("%s speaks only HTTP/1, and gRPC needs HTTP/2", r.Origin.Host).Try("give the port of the gRPC server; if that has TLS, write grpcs://")
	case r.GRPC:
		return failure.Try("write grpcs:// for a server with TLS, and grpc:// for one without; for a private certificate use --cacert FILE, or --insecure")
	case !o.HTTP2 && o.onlyHTTP2(ctx, r.Origin):
		return (&result.Load{HTTP2Only: true}).Err()
	}
	return failure.Try("check http against https; for a private certificate use --cacert FILE, or --insecure")
}
