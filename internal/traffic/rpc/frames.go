package rpc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"whet.example/whet/internal/traffic"
	"whet.example/whet/internal/traffic/load"
)

const (
	// prefixSize is that of a message's flag for compression, and its length.
	prefixSize = 5
	// largestMessage bounds a reply that has to be held to be decoded.
	largestMessage = 256 << 20
)

var (
	errNotGRPC  = errors.New("the reply is not gRPC")
	errNoStatus = errors.New("the reply has no gRPC status")
	errTooLarge = errors.New("a message of the reply is over 256 MiB")
)

func appendFrame(body, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(body, 0), uint32(len(message))), message...)
}

// readReply gives each message of a reply to take, unless that is nil, and returns its status. If most is
// not zero, it stops after so many messages, and the call counts as OK.
func readReply(response *http.Response, most int, take func(message []byte) error) (o load.Outcome, err error) {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc") && response.Header.Get("Grpc-Status") == "" {
		if !load.IsError(response.StatusCode) {
			return o, errNotGRPC
		}
		o.Status = response.StatusCode // a proxy's, or that of a server that has no gRPC
		return o, nil
	}
	for count := 0; most == 0 || count < most; count++ {
		var prefix [prefixSize]byte
		if _, err := io.ReadFull(response.Body, prefix[:]); errors.Is(err, io.EOF) {
			return withStatus(o, response)
		} else if err != nil {
			return o, err
		}
		size := int64(binary.BigEndian.Uint32(prefix[1:]))
		o.Received += prefixSize + size
		if err := readMessage(response, size, prefix[0] != 0, take); err != nil {
			return o, err
		}
	}
	o.Status = load.GRPCStatus(0)
	return o, nil
}

func readMessage(response *http.Response, size int64, compressed bool, take func([]byte) error) error {
	var message bytes.Buffer
	into := io.Discard
	if take != nil && size > largestMessage {
		return errTooLarge
	} else if take != nil {
		into = &message
	}
	if _, err := io.CopyN(into, response.Body, size); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil || take == nil {
		return err
	}
	if !compressed {
		return take(message.Bytes())
	}
	content, err := traffic.Decompress(message.Bytes(), response.Header.Get("Grpc-Encoding"), largestMessage)
	if err != nil {
		return err
	}
	return take(content)
}

// withStatus reads the status from the trailers. A reply with no messages may have it in its header.
func withStatus(o load.Outcome, response *http.Response) (load.Outcome, error) {
	get := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, err := strconv.Atoi(get("Grpc-Status"))
	if err != nil {
		return o, errNoStatus
	}
	o.Status, o.Message = load.GRPCStatus(code), get("Grpc-Message")
	if plain, err := url.PathUnescape(o.Message); err == nil {
		o.Message = plain
	}
	return o, nil
}
