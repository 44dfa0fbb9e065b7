package traffic

import (
	"bytes"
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
func Decompress(body []byte, encodings string, most int) (_ []byte, err error) {
	for _, encoding := range slices.Backward(strings.Split(strings.ToLower(encodings), ",")) {
		if encoding = strings.TrimSpace(encoding); encoding == "" || encoding == "identity" || len(body) == 0 {
			continue
		}
		if body, err = decompress(body, encoding, most); err != nil {
			return nil, err
		}
	}
	return body, nil
}

func decompress(body []byte, encoding string, most int) (_ []byte, err error) {
	var r io.Reader
	switch packed := bytes.NewReader(body); encoding {
	case "gzip", "x-gzip":
		r, err = gzip.NewReader(packed)
	case "deflate":
		if r, err = zlib.NewReader(packed); err != nil { // some servers leave out zlib's frame
			r, err = flate.NewReader(bytes.NewReader(body)), nil
		}
	case "br":
		r = brotli.NewReader(packed)
	case "zstd":
		var z *zstd.Decoder
		if z, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20)); err == nil {
			defer z.Close()
			r = z
		}
	default:
		err = fmt.Errorf("%q is not a known encoding", encoding)
	}
	if err != nil {
		return nil, err
	}
	if body, err = io.ReadAll(io.LimitReader(r, int64(most)+1)); len(body) > most {
		return nil, ErrTooLarge
	}
	return body, err
}
