package load

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
)

var (
	errTimeout   = errors.New("no whole reply in time")
	errRedirects = errors.New("too many redirects")
)

// connectError is a request that never reached the server.
type connectError struct{ error }

func (e *connectError) Unwrap() error { return e.error }

// The kinds of error. A reply with a status of 400 or more is an error too, as "4xx" or "5xx".
const (
	Timeout   = "timeout"
	Refused   = "refused"
	Reset     = "reset"
	Closed    = "closed" // before the reply was whole
	DNS       = "dns"
	TLS       = "tls"
	Limit     = "client-limit" // out of descriptors or ports
	Redirects = "redirects"
	Other     = "other" // mostly a reply that is not HTTP
)

var kinds = []string{Timeout, Refused, Reset, Closed, DNS, TLS, Limit, Redirects, Other}

func isHangUp(err error) bool { return kindOf(err) == Reset || kindOf(err) == Closed }

func isTLS(err error) bool {
	_, record := errors.AsType[tls.RecordHeaderError](err)
	return err != nil && (record || strings.Contains(err.Error(), "tls: "))
}

func kindOf(err error) string {
	_, lookup := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL):
		return Limit
	case lookup && strings.Contains(err.Error(), syscall.EMFILE.Error()): // a DNSError keeps only the text of its cause
		return Limit
	case lookup:
		return DNS
	case errors.Is(err, errTimeout), isNetwork && network.Timeout() && !errors.Is(err, syscall.EAGAIN):
		return Timeout
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOENT):
		return Refused
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return Reset
	case strings.Contains(err.Error(), "stream error: "): // HTTP/2's reset, whose type is not exported
		return Reset
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Closed
	case errors.Is(err, errRedirects):
		return Redirects
	case isTLS(err):
		return TLS
	}
	return Other
}
