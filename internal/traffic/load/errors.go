package load

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	"whet.example/whet/internal/formats/result"
)

var (
	errTimeout   = errors.New("no whole reply in time")
	errRedirects = errors.New("too many redirects")
)

// connectError is a request that never reached the server.
type connectError struct{ error }

func (e *connectError) Unwrap() error { return e.error }

var kinds = []string{result.ErrorTimeout, result.ErrorRefused, result.ErrorReset, result.ErrorClosed, result.ErrorDNS, result.ErrorTLS, result.ErrorLimit, result.ErrorRedirects, result.ErrorOther}

func isHangUp(err error) bool {
	return kindOf(err) == result.ErrorReset || kindOf(err) == result.ErrorClosed
}

func isTLS(err error) bool {
	_, record := errors.AsType[tls.RecordHeaderError](err)
	return err != nil && (record || strings.Contains(err.Error(), "tls: "))
}

func kindOf(err error) string {
	_, lookup := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL):
		return result.ErrorLimit
	case lookup && strings.Contains(err.Error(), syscall.EMFILE.Error()): // a DNSError keeps only the text of its cause
		return result.ErrorLimit
	case lookup:
		return result.ErrorDNS
	case errors.Is(err, errTimeout), isNetwork && network.Timeout() && !errors.Is(err, syscall.EAGAIN):
		return result.ErrorTimeout
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOENT):
		return result.ErrorRefused
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return result.ErrorReset
	case strings.Contains(err.Error(), "stream error: "): // HTTP/2's reset, whose type is not exported
		return result.ErrorReset
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return result.ErrorClosed
	case errors.Is(err, errRedirects):
		return result.ErrorRedirects
	case isTLS(err):
		return result.ErrorTLS
	}
	return result.ErrorOther
}
