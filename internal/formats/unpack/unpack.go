// Package unpack takes the compression off a file, within limits, and tells its format by its content.
//
// An error here reads as the rest of a sentence that starts with the file's name.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"whet.example/whet/internal/base/fault"
)

// The limits. Real profiles shrink 3 to 10 times, and dumps of many equal goroutines up to 150 times.
const (
	mostLayers = 4
	Largest    = 16 << 30 // unpacked
	// Past trusted bytes, a file may unpack to only so many times its own size.
	trusted       = 64 << 20
	mostExpansion = 300
	zstdWindow    = 128 << 20
)

// Stream is a file's content.
type Stream struct {
	*bufio.Reader
	Format Format
	Layers int // of compression
	Head   []byte
	Size   int64 // of the file, if it is one

	closers []func()
}

// Open unpacks a file. The caller must Close the stream.
func Open(ctx context.Context, path string) (*Stream, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, Explain(err)
	}
	s, err := New(ctx, f)
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	if info, err := f.Stat(); err == nil {
		s.Size = info.Size()
	}
	s.closers = append(s.closers, func() { _ = f.Close() })
	return s, nil
}

// New unpacks a reader. The caller must Close the stream.
func New(ctx context.Context, r io.Reader) (*Stream, error) {
	packed := &meter{ctx: ctx, from: r}
	s := &Stream{Reader: bufio.NewReaderSize(packed, 64<<10)}
	if err := s.unwrap(packed); err != nil {
		s.Close()
		return nil, Explain(err)
	}
	return s, nil
}

// Close releases the stream.
func (s *Stream) Close() {
	for _, release := range s.closers {
		release()
	}
}

func (s *Stream) unwrap(packed *meter) error {
	for replies := 0; ; {
		head, err := s.Peek(headSize)
		if len(head) == 0 && errors.Is(err, io.EOF) {
			return ErrEmpty
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var next io.Reader
		switch end := bytes.Index(head, []byte("\r\n\r\n")); {
		case bytes.HasPrefix(head, []byte("HTTP/")) && end > 0 && replies < 20: // saved by curl -i
			replies++
			_, _ = s.Discard(end + 4) // it is in the buffer
			continue
		case bytes.HasPrefix(head, []byte{0x1f, 0x8b}), string(head) == "\x1f":
			next, err = newGzip(s.Reader)
		case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}), len(head) > 4 && head[0]>>4 == 5 && string(head[1:4]) == "\x2a\x4d\x18":
			var z *zstd.Decoder
			if z, err = zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow)); err == nil {
				next, s.closers = z, append(s.closers, z.Close)
			}
		case len(head) > 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
			next, err = bzip2.NewReader(s.Reader), nil
		default:
			s.Head = bytes.Clone(head)
			s.Format, err = sniff(head)
			return err
		}
		if err != nil {
			return err
		}
		s.Layers++
		if s.Layers > mostLayers {
			return fault.New("is compressed more than %d times over, which is past whet's limit", mostLayers).Try("unpack it yourself, if you trust it")
		}
		s.Reader = bufio.NewReaderSize(&meter{ctx: packed.ctx, from: next, packed: packed}, 64<<10)
	}
}

// members reads one gzip member after another. It passes over what follows the last, such as the
// line ending that a shell adds.
type members struct {
	*gzip.Reader
	from *bufio.Reader
}

func newGzip(from *bufio.Reader) (io.Reader, error) {
	z, err := gzip.NewReader(from)
	if err != nil {
		return nil, err
	}
	z.Multistream(false)
	return members{z, from}, nil
}

func (m members) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		if next, _ := m.from.Peek(2); bytes.Equal(next, []byte{0x1f, 0x8b}) {
			err = m.Reset(m.from)
			m.Multistream(false)
		}
	}
	return n, err
}

// meter counts bytes, and holds an unpacked stream to the limits.
type meter struct {
	ctx    context.Context
	from   io.Reader
	packed *meter // nil if this is the file itself
	bytes  int64
}

func (m *meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.from.Read(p)
	m.bytes += int64(n)
	if m.packed != nil {
		if limit := Check(m.bytes, m.packed.bytes); limit != nil {
			return 0, limit
		}
	}
	return n, err
}

// Check refuses content that is past the limits, given the size that it was packed into.
func Check(unpacked, packed int64) error {
	switch {
	case unpacked > Largest:
		return fault.New("unpacks to more than %d GiB, which is past whet's limit", Largest>>30).Try("unpack it yourself, and give whet the files that matter")
	case unpacked > trusted && unpacked/mostExpansion > packed:
		return fault.New("is too large when unpacked: more than %d times its own size, which is past whet's limit", mostExpansion).Try("unpack it yourself, if you trust it")
	}
	return nil
}

// The errors that every reader of a file can meet.
var (
	ErrEmpty = fault.New("is empty").Try("a CPU profile is written when profiling stops: call pprof.StopCPUProfile before the program exits " +
		"(os.Exit and log.Fatal skip deferred calls); or else check that the download worked")
	ErrCutShort = fault.New("is cut short").Try("the program was probably killed while it wrote the file, or a copy or download ended early; get it again")
)

// Explain words an error from reading a stream.
func Explain(err error) error {
	if _, ours := errors.AsType[*fault.Error](err); ours || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.New("cannot be read: %v", path.Err).Try("check its name and its permissions")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return ErrCutShort
	}
	return Damaged(err.Error())
}

// Damaged is the error for content that breaks its format.
func Damaged(how string) error {
	return fault.New("is damaged: %s", how).Try("get it again, and copy it as binary: a terminal, `docker exec -t` or `kubectl exec -t` changes bytes")
}
