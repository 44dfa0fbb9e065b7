// Package prof reads and writes pprof files, in protobuf and in Go's text forms.
//
// The decoder is our own because pprof's makes an object of every sample and location, which is
// most of the time that a view takes. A property test holds it to pprof's.
package prof

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
)

// Read parses the protobuf profile at path.
func Read(path string) (*stack.Set, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	set, err := Parse(data)
	return set, fault.About(path, err)
}

// Parse parses a protobuf profile, compressed or not.
func Parse(data []byte) (*stack.Set, error) {
	stream, err := unpack.New(context.Background(), bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return Decode(stream.Reader, int64(len(data)))
}

// Join merges profiles of one kind into a pprof file, leaving out any that cannot be read.
// It returns nil if none can.
func Join(paths []string) ([]byte, error) {
	var joined *stack.Builder
	for _, path := range paths {
		set, err := Read(path)
		switch {
		case err != nil:
			continue
		case joined == nil:
			joined = stack.NewBuilder(set.Header)
		case set.Kind != joined.Set().Kind:
			return nil, errors.New("the pieces of a profile are of different kinds")
		default:
			joined.Cover(set.Header)
		}
		joined.Merge(set, 1)
	}
	if joined == nil {
		return nil, nil
	}
	return Bytes(joined.Set()), nil
}

// The kinds that are not among those that whet captures.
const (
	// Contention is a mutex or a block profile with no sample to tell which.
	Contention = "contention"
	Other      = "other"
)

func kindOf(s *stack.Set) string {
	switch {
	case s.Column("cpu") >= 0, s.Column("samples") >= 0 && s.PeriodType.Name == "cpu":
		return stack.CPU
	case s.Column("inuse_space", "inuse_objects") >= 0 && !strings.HasPrefix(s.Default, "alloc_"):
		return stack.Heap
	case s.Column("alloc_space", "alloc_objects") >= 0:
		return stack.Alloc
	case s.Column("goroutine", "goroutines") >= 0:
		return stack.Goroutine
	case s.Column("goroutineleak") >= 0:
		return stack.Leaked
	case s.Column("threadcreate") >= 0:
		return stack.Threads
	case s.Column("delay", "contentions") >= 0:
		return contentionKind(s)
	}
	return Other
}

// contentionKind tells apart two profiles that have the same types: a mutex profile's stacks end
// where a lock is released, and a block profile's where a goroutine waits.
func contentionKind(s *stack.Set) string {
	votes := 0
	for i := range s.Len() {
		if locations := s.Stack(i); len(locations) > 0 && len(s.Locations[locations[0]].Lines) > 0 {
			leaf := s.Frame(s.Locations[locations[0]].Lines[0]).Function
			if name := strings.ToLower(leaf[strings.LastIndexByte(leaf, '.')+1:]); strings.Contains(name, "unlock") || strings.Contains(name, "lostcontended") {
				votes++
			} else {
				votes--
			}
		}
	}
	switch {
	case s.Len() == 0:
		return Contention
	case votes > 0:
		return stack.Mutex
	}
	return stack.Block
}
