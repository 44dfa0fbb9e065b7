package rawfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"whet.example/whet/internal/base/redact"
)

// Since Go 1.22, a trace is a series of generations, each made of batches. Events refer to strings by
// id, and a generation has its own table of them. The program's own strings are told from the runtime's
// and from function names by the events that refer to them, so a generation is read whole before it is written.

const (
	headerLength = 16
	largestBatch = 64 << 10
	// longestString is where the runtime cuts a string. Go's reader refuses a longer one.
	longestString = 1024

	eventBatch        = 1
	stacksBatch       = 2
	stringsBatch      = 4
	stringEntry       = 5
	samplesBatch      = 6
	frequencyBatch    = 8
	taskBegin         = 40
	regionBegin       = 42
	regionEnd         = 43
	userLog           = 44
	experimentalBatch = 49
	syncBatch         = 50
	endOfGeneration   = 52 // since Go 1.26
)

// arguments counts the numbers of each type of event, its time included.
var arguments = [256]int{
	9: 3, 3, 1, 4, 3, 4, 2, 3, 1, 1, 3, 3, 4, 3, 1, 1, 4, 3, 1, 2, 3, 2, 2, 2, 3, 2, 2, 1, 2, 2, 2,
	taskBegin: 5, 3, 4, 4, 5, 3, 3, 4, 5,
	128: 4, 4, 2, 3, 3, 2, 3, 3, 2,
}

type batch struct {
	kind       byte
	generation uint64
	header     []byte // up to its length
	data       []byte
}

// roles says what the events of a generation use its strings for.
type roles struct {
	categories map[uint64]uint64 // of each log message, and 0 for the name of a task, a region or a category
	// unknown is set if some events are missing or cannot be read. Then any string may be the program's.
	unknown bool
}

func (r *roles) name(id uint64) {
	if _, known := r.categories[id]; !known {
		r.categories[id] = 0
	}
}

func (r *roles) mask(id uint64, table map[uint64][]byte) string {
	text := string(table[id])
	category, isProgram := r.categories[id]
	if !isProgram && !r.unknown {
		return text[:min(len(text), longestString)] // a real path can be longer than the one that it replaced
	}
	masked := redact.Field(string(table[category]), text)
	if len(text) == longestString && masked != redact.Mask {
		// The runtime may have cut a secret in two, and half of one is not recognised.
		masked = masked[:strings.LastIndexAny(masked, " \t\n")+1] + "..."
	}
	return masked[:min(len(masked), longestString)]
}

func copyTrace(to io.Writer, from *bufio.Reader, realPaths func(string) string) error {
	header := make([]byte, headerLength)
	n, _ := io.ReadFull(from, header) // what is cut short here has nothing to mask
	var version int
	_, _ = fmt.Sscanf(string(header), "go 1.%d", &version)
	out := bufio.NewWriterSize(to, largestBatch)
	_, _ = out.Write(header[:n]) // Flush reports any error
	if version < 22 {
		return errors.Join(copyOldTrace(out, from), out.Flush())
	}
	var generation []batch
	for {
		b, err := readBatch(from)
		switch {
		case err != nil:
			// Before Go 1.26, nothing marks the end of the last generation.
			writeGeneration(out, generation, version < 26 && errors.Is(err, io.EOF), realPaths)
			// What cannot be read cannot be masked. Zeros keep its length, by which readers say how much is lost.
			_, _ = out.Write(b.header)
			_, _ = blank{out}.Write(b.data)
			_, err = io.Copy(blank{out}, from)
			return errors.Join(err, out.Flush())
		case b.kind == endOfGeneration:
			writeGeneration(out, generation, true, realPaths)
			generation = nil
			if _, err := out.Write(b.header); err != nil {
				return err
			}
		case len(generation) > 0 && b.generation != generation[0].generation:
			writeGeneration(out, generation, true, realPaths)
			generation = []batch{b}
		default:
			generation = append(generation, b)
		}
	}
}

// blank writes a zero for each byte.
type blank struct{ to io.Writer }

func (b blank) Write(p []byte) (int, error) { return b.to.Write(make([]byte, len(p))) }

var errDamaged = errors.New("the trace is damaged")

// readBatch returns io.EOF only between two batches. After any other error, the batch holds what was read.
func readBatch(from *bufio.Reader) (b batch, err error) {
	const longestHeader = 2 + 4*binary.MaxVarintLen64
	head, _ := from.Peek(longestHeader)
	if len(head) == 0 {
		return b, io.EOF
	}
	b.kind = head[0]
	c := cursor{data: head, at: 1}
	var length uint64
	lengthAt := c.at
	if b.kind == experimentalBatch {
		c.take(1)
	}
	if b.kind == eventBatch || b.kind == experimentalBatch {
		b.generation, _, _ = c.number(), c.number(), c.number()
		lengthAt = c.at
		length = c.number()
	} else if b.kind != endOfGeneration {
		return b, errDamaged
	}
	whole := append([]byte(nil), head[:c.at]...)
	_, _ = from.Discard(c.at) // it is in the buffer
	if c.bad || length > largestBatch {
		return batch{header: whole}, errDamaged
	}
	b.header, b.data = whole[:lengthAt], make([]byte, length)
	if n, err := io.ReadFull(from, b.data); err != nil {
		return batch{header: whole, data: b.data[:n]}, errDamaged
	}
	return b, nil
}

func (b batch) holds(content byte) bool {
	return b.kind == eventBatch && len(b.data) > 0 && b.data[0] == content
}

func (b batch) write(out *bufio.Writer, data []byte) {
	_, _ = out.Write(binary.AppendUvarint(append(out.AvailableBuffer(), b.header...), uint64(len(data)))) // Flush reports any error
	_, _ = out.Write(data)
}

func writeGeneration(out *bufio.Writer, batches []batch, ended bool, realPaths func(string) string) {
	r := roles{categories: map[uint64]uint64{}}
	table := map[uint64][]byte{}
	hasStacks := false
	for _, b := range batches {
		switch {
		case b.kind != eventBatch, b.holds(samplesBatch), b.holds(frequencyBatch), b.holds(syncBatch):
		case b.holds(stacksBatch):
			hasStacks = true
		case b.holds(stringsBatch):
			eachString(b.data, func(id uint64, text []byte) { table[id] = []byte(realPaths(string(text))) })
		default:
			r.note(b.data)
		}
	}
	r.unknown = r.unknown || !ended || !hasStacks
	for _, b := range batches {
		if !b.holds(stringsBatch) {
			b.write(out, b.data)
			continue
		}
		data := []byte{stringsBatch}
		whole := eachString(b.data, func(id uint64, _ []byte) {
			// A mask can be longer than its secret, so a full batch may become two.
			if len(data) > largestBatch-longestString-3*binary.MaxVarintLen64 {
				b.write(out, data)
				data = data[:1]
			}
			data = appendSized(binary.AppendUvarint(append(data, stringEntry), id), r.mask(id, table))
		})
		if !whole {
			data = append(data, 0) // so that readers still see the damage
		}
		b.write(out, data)
	}
}

// eachString reports whether all of a batch of strings could be read.
func eachString(data []byte, each func(id uint64, text []byte)) bool {
	for c := (cursor{data: data, at: 1}); c.more(); {
		entry, id, text := c.number(), c.number(), c.sized()
		if c.bad || entry != stringEntry {
			return false
		}
		each(id, text)
	}
	return true
}

// note reads a batch of one thread's events.
func (r *roles) note(events []byte) {
	for c := (cursor{data: events}); c.more(); {
		kind := c.take(1)[0]
		var args [5]uint64
		for i := range arguments[kind] {
			args[i] = c.number()
		}
		switch {
		case c.bad || arguments[kind] == 0:
			r.unknown = true
			return
		case kind == taskBegin:
			r.name(args[3])
		case kind == regionBegin, kind == regionEnd:
			r.name(args[2])
		case kind == userLog:
			r.name(args[2])
			r.categories[args[3]] = args[2]
		}
	}
}
