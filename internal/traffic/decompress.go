package traffic

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// ErrTooLarge is a body that unpacks to more than was allowed.
var ErrTooLarge = errors.New("it unpacks to too much")

// Decompress undoes a Content-Encoding, up to a number of bytes.
func Decompress(body []byte, encodings string, most int) ([]byte, error) {
	if len(body) == 0 || len(encodingsOf(encodings)) == 0 {
		return body, nil
	}
	var content bytes.Buffer
	if err := DecompressTo(&content, bytes.NewReader(body), encodings, int64(most)); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

func encodingsOf(header string) []string {
	names := strings.FieldsFunc(strings.ToLower(header), func(r rune) bool { return r == ',' || r == ' ' })
	return slices.DeleteFunc(names, func(name string) bool { return name == "identity" })
}

// DecompressTo is Decompress for a body that is too large to hold.
func DecompressTo(content io.Writer, body io.Reader, encodings string, most int64) error {
	for _, encoding := range slices.Backward(encodingsOf(encodings)) {
		r, err := decompressor(body, encoding)
		if err != nil {
			return err
		}
		defer func() { _ = r.Close() }()
		body = r
	}
	n, err := io.Copy(content, io.LimitReader(body, most+1))
	if n > most {
		return ErrTooLarge
	}
	return err
}

func decompressor(packed io.Reader, encoding string) (io.ReadCloser, error) {
	switch encoding {
	case "gzip", "x-gzip":
		return gzip.NewReader(packed)
	case "deflate":
		// Some servers leave out zlib's frame, whose first two bytes name the method and are a multiple of 31.
		buffered := bufio.NewReader(packed)
		if head, _ := buffered.Peek(2); len(head) == 2 && head[0]&0x0f == 8 && binary.BigEndian.Uint16(head)%31 == 0 {
			return zlib.NewReader(buffered)
		}
		return flate.NewReader(buffered), nil
	case "br":
		return io.NopCloser(brotli.NewReader(packed)), nil
	case "zstd":
		z, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("%q is not a known encoding", encoding)
}
