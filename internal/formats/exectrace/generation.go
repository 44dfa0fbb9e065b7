package exectrace

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
)

// A trace is a series of generations, of about a second each. A generation is batches: of one thread's
// events, or of the strings and stacks that they refer to. Those come last, so a part of one is of no use.

// The types of batch, and of what is in those that are not a thread's.
const (
	eventBatch        = 1
	stacksBatch       = 2
	stackEntry        = 3
	stringsBatch      = 4
	stringEntry       = 5
	samplesBatch      = 6
	sampleEntry       = 7
	frequency         = 8
	experimentalBatch = 49
	syncBatch         = 50
	clockSnapshot     = 51
	endOfGeneration   = 52 // since Go 1.26
)

const (
	headerLength      = 16
	largestBatch      = 64 << 10
	largestGeneration = 2 << 30
	mostThreads       = 100000
)

type batch struct {
	generation, thread, ticks uint64
	data                      []byte
	size                      int64 // in the file
}

type sample struct{ ticks, thread, p, g, stack uint64 }

type generation struct {
	number   uint64
	threads  map[uint64][]batch
	order    []uint64 // of threads
	strings  map[uint64]string
	encoded  map[uint64][]byte // stacks
	stacks   []*Stack          // by id, as they come to be used
	samples  []sample
	perTick  float64 // nanoseconds
	earliest uint64  // ticks
	size     int64
}

// numbers reads varints.
type numbers struct {
	data []byte
	at   int
	bad  bool
}

func (n *numbers) more() bool { return n.at < len(n.data) && !n.bad }

func (n *numbers) next() (value uint64) {
	for shift, at := uint(0), n.at; at < len(n.data) && shift < 64; shift, at = shift+7, at+1 {
		c := n.data[at]
		value |= uint64(c&0x7f) << shift
		if c < 0x80 {
			n.at = at + 1
			return value
		}
	}
	n.bad = true
	return 0
}

var errFormat = unpack.Damaged("its bytes do not follow the format of a trace")

// reader reads generations.
type reader struct {
	from    *unpack.Stream
	version int
	read    int64
	ahead   *batch // the first of the next generation: before Go 1.26, only that shows where one ends
	err     error  // that came with it
}

func (r *reader) ReadByte() (byte, error) {
	c, err := r.from.ReadByte()
	if err == nil {
		r.read++
	}
	return c, err
}

// batch returns one with no generation for the mark that ends one. After an error, the generation is set if it was read.
func (r *reader) batch() (b batch, err error) {
	start := r.read
	kind, err := r.ReadByte()
	switch {
	case err != nil, kind == endOfGeneration && r.version >= 26:
		return batch{size: 1}, err
	case kind == experimentalBatch:
		_, err = r.ReadByte()
	case kind != eventBatch:
		return b, errFormat
	}
	var length uint64
	for _, field := range []*uint64{&b.generation, &b.thread, &b.ticks, &length} {
		if err == nil {
			*field, err = binary.ReadUvarint(r)
		}
	}
	if err == nil && (length > largestBatch || b.generation == 0) {
		return batch{}, errFormat
	}
	if err == nil {
		b.data = make([]byte, length)
		var n int
		n, err = io.ReadFull(r.from, b.data)
		r.read += int64(n)
	}
	b.size = r.read - start
	if kind == experimentalBatch {
		b.data = nil
	}
	if errors.Is(err, io.EOF) {
		err = errCut
	}
	return b, err
}

// generation returns nil at the end of the trace.
func (r *reader) generation() (*generation, error) {
	g := &generation{threads: map[uint64][]batch{}, strings: map[uint64]string{}, encoded: map[uint64][]byte{}}
	for {
		var b batch
		var err error
		if r.ahead != nil {
			b, err, r.ahead = *r.ahead, r.err, nil
		} else {
			b, err = r.batch()
		}
		switch ended := errors.Is(err, io.EOF); {
		case ended && g.number == 0:
			return nil, nil
		case ended && r.version >= 26:
			return nil, errCut
		case ended:
			return g, g.whole(errCut)
		case g.number != 0 && b.generation == g.number+1 && r.version < 26:
			r.ahead, r.err = &b, err
			return g, g.whole(errFormat)
		case err != nil:
			return nil, err
		case b.generation == 0 && g.number != 0:
			g.size += b.size
			return g, g.whole(errFormat)
		case b.generation == 0 || b.generation != cmp.Or(g.number, b.generation):
			return nil, errFormat
		}
		if g.number == 0 || b.ticks < g.earliest {
			g.earliest = b.ticks
		}
		g.number, g.size = b.generation, g.size+b.size
		if g.size > largestGeneration || len(g.order) > mostThreads {
			return nil, fault.New("has over 2 GiB or 100,000 threads in one second, which is past whet's limit").Try("trace the program under less load")
		}
		if !g.add(b) {
			return nil, errFormat
		}
	}
}

// whole returns an error if a generation lacks what comes at its end.
func (g *generation) whole(otherwise error) error {
	if g.perTick <= 0 || len(g.strings) == 0 {
		return otherwise
	}
	g.stacks = make([]*Stack, len(g.encoded)+1)
	slices.SortFunc(g.samples, func(a, b sample) int { return cmp.Compare(a.ticks, b.ticks) })
	return nil
}

// add reports whether the batch is valid.
func (g *generation) add(b batch) bool {
	if len(b.data) == 0 {
		return true
	}
	n := &numbers{data: b.data, at: 1}
	switch b.data[0] {
	case stringsBatch:
		for n.more() {
			entry, id, length := n.next(), n.next(), n.next()
			n.bad = n.bad || entry != stringEntry || length > uint64(len(n.data)-n.at)
			if !n.bad {
				g.strings[id], n.at = string(n.data[n.at:n.at+int(length)]), n.at+int(length)
			}
		}
	case stacksBatch:
		for n.more() {
			entry, id, frames := n.next(), n.next(), n.next()
			start := n.at
			n.bad = n.bad || entry != stackEntry || frames > stack.Deepest
			for i := uint64(0); i < 4*frames && !n.bad; i++ {
				n.next()
			}
			g.encoded[id] = n.data[start:n.at]
		}
	case samplesBatch:
		for n.more() {
			n.bad = n.next() != sampleEntry
			g.samples = append(g.samples, sample{n.next(), n.next(), n.next(), n.next(), n.next()})
		}
	case frequency, syncBatch:
		if b.data[0] == frequency {
			n.at = 0
		}
		for n.more() {
			if entry := n.next(); entry == frequency {
				g.perTick = 1 / (float64(max(n.next(), 1)) / 1e9)
			} else if n.bad = entry != clockSnapshot; !n.bad {
				_, _, _, _ = n.next(), n.next(), n.next(), n.next()
			}
		}
	default:
		if g.threads[b.thread] == nil {
			g.order = append(g.order, b.thread)
		}
		g.threads[b.thread] = append(g.threads[b.thread], b)
	}
	return !n.bad
}

func (g *generation) nanoseconds(ticks uint64) int64 {
	return int64(min(float64(ticks)*g.perTick, 1<<61))
}

// stack returns nil for an empty stack, or an id that the generation lacks.
func (g *generation) stack(id uint64, all stacks) *Stack {
	dense := id < uint64(len(g.stacks))
	if dense && (id == 0 || g.stacks[id] != nil) {
		return g.stacks[id]
	}
	var key []byte
	for n := (numbers{data: g.encoded[id]}); n.more(); _, _, _ = n.next(), n.next(), n.next() {
		key = binary.AppendUvarint(key, n.next())
	}
	if isEmpty(key) {
		return nil
	}
	s := all.intern(key, func(s *Stack) {
		for n := (numbers{data: g.encoded[id]}); n.more(); {
			s.PCs = append(s.PCs, n.next())
			s.Frames = append(s.Frames, stack.Frame{Function: g.strings[n.next()], File: g.strings[n.next()], Line: int(n.next())})
		}
	})
	if dense {
		g.stacks[id] = s
	}
	return s
}
