package proc

import (
	"bytes"
	"strings"
	"sync"
)

const (
	keptBytes = 32 << 10 // of the beginning, and again of the end
	maxLine   = 64 << 10 // a longer line is delivered in pieces
)

// output merges a child's streams line by line, and keeps a bounded part of them.
type output struct {
	mu         sync.Mutex
	line       func(string)
	head, tail []byte
	cut        bool
}

func (o *output) add(line []byte) {
	if len(o.head) < keptBytes {
		o.head = append(append(o.head, line...), '\n')
	} else {
		o.tail = append(append(o.tail, line...), '\n')
		if len(o.tail) > 2*keptBytes {
			o.tail = append(o.tail[:0], o.tail[wordStart(o.tail, len(o.tail)-keptBytes):]...)
			o.cut = true
		}
	}
	o.line(strings.TrimSuffix(string(line), "\r"))
}

// wordStart moves a cut back to the start of its word, if that is near. Output is masked after it
// is cut, and half of a secret would not be recognised.
func wordStart(text []byte, cut int) int {
	const longestWord = 4 << 10
	from := max(0, cut-longestWord)
	if i := bytes.LastIndexAny(text[from:cut], " \t\n"); i >= 0 {
		return from + i + 1
	}
	return cut
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cut {
		return string(o.head) + "[...]\n" + string(o.tail)
	}
	return string(o.head) + string(o.tail)
}

func (o *output) stream() *stream { return &stream{out: o} }

// stream is one pipe of a child. It holds back a line until it is whole.
type stream struct {
	out     *output
	partial []byte
}

func (s *stream) Write(p []byte) (int, error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	for rest := p; len(rest) > 0; {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		s.partial, rest = append(s.partial, line...), after
		if whole {
			s.out.add(s.partial)
			s.partial = s.partial[:0]
		} else if len(s.partial) > maxLine {
			end := wordStart(s.partial, len(s.partial))
			s.out.add(s.partial[:end])
			s.partial = append(s.partial[:0], s.partial[end:]...)
		}
	}
	return len(p), nil
}

func (s *stream) flush() {
	if len(s.partial) > 0 {
		_, _ = s.Write([]byte("\n"))
	}
}
