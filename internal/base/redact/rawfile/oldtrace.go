package rawfile

import (
	"bufio"
	"encoding/binary"
	"io"

	"whet.example/whet/internal/base/redact"
)

// The types of event that hold or name a program's strings in a trace of Go 1.11 to 1.21.
const (
	oldString = 37
	oldTask   = 45
	oldRegion = 47
	oldLog    = 48
)

// oldEvent is one event of that format.
type oldEvent struct {
	kind byte
	args [4]uint64 // the first few
	head []byte    // all of it but its text
	text []byte    // of a string or a log
}

// copyOldTrace copies what follows the header. Such a trace is read whole, as it is for its analysis.
// It ends at the first event that cannot be read.
func copyOldTrace(out *bufio.Writer, from io.Reader) error {
	data, err := io.ReadAll(from)
	r := roles{categories: map[uint64]uint64{}}
	table := map[uint64][]byte{}
	eachOldEvent(data, func(e oldEvent) {
		switch e.kind {
		case oldString:
			table[e.args[0]] = e.text
		case oldTask, oldRegion:
			r.name(e.args[3])
		case oldLog:
			r.name(e.args[2])
		}
	})
	eachOldEvent(data, func(e oldEvent) {
		_, _ = out.Write(e.head) // Flush reports any error
		switch e.kind {
		case oldString:
			_, _ = out.Write(appendSized(nil, r.mask(e.args[0], table)))
		case oldLog:
			_, _ = out.Write(appendSized(nil, redact.Field(string(table[e.args[2]]), string(e.text))))
		}
	})
	return err
}

func eachOldEvent(data []byte, each func(oldEvent)) {
	for c := (cursor{data: data}); c.more(); {
		start := c.at
		first := c.take(1)[0]
		// The top two bits count the numbers, less one. Four or more come after their length in bytes.
		e, count := oldEvent{kind: first & 0x3f}, int(first>>6)+1
		switch {
		case e.kind == oldString:
			e.args[0] = c.number()
		case count < len(e.args):
			for i := range count {
				e.args[i] = c.number()
			}
		default:
			for i, args := 0, c.sized(); i < len(e.args); i++ {
				value, size := binary.Uvarint(args)
				e.args[i], args = value, args[max(size, 0):]
			}
		}
		e.head = data[start:c.at]
		if e.kind == oldString || e.kind == oldLog {
			e.text = c.sized()
		}
		if !c.bad {
			each(e)
		}
	}
}
