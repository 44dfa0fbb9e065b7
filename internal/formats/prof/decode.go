package prof

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
)

// Largest bounds a profile's unpacked size, far above any real one.
const Largest = 1 << 30

// largestField bounds one sample, location or name.
const largestField = 16 << 20

// ErrTooDeep refuses a stack.
var ErrTooDeep = fault.New("has a stack deeper than 10,000 frames, which is past whet's limit").Try("Go writes no such stack; check where the file came from")

// decoder keeps what it reads as the file has it, with ids and places in the table of strings,
// because each part can come before those that it refers to.
type decoder struct {
	set stack.Set
	err error

	text     []byte // all strings
	textEnds []int

	types, mappings, functions, locations table
	lines                                 []stack.Line // of every location in turn; Function is from functionIDs
	functionIDs, locationIDs              ids
	labelSets                             map[string]int32 // by their encoding
	labelKey                              []byte
	width                                 int // values in each sample

	scalars  [fieldDefault + 1]uint64
	period   table
	comments []int64
}

// table holds messages of plain numbers, as rows indexed by field.
type table []uint64

// The widths of the tables' rows. Column 0 is free, since no field has that number.
const (
	typeWidth     = 3
	mappingWidth  = 8
	functionWidth = 6
	locationWidth = 4
	labelWidth    = 5
)

// grow makes room by doubling. append's smaller steps would copy a large column five times over.
func grow[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}

func (d *decoder) row(to table, width int, data []byte) table {
	to = grow(to, width)[:len(to)+width]
	row := to[len(to)-width:]
	clear(row)
	f := fields{message: data}
	for f.next() {
		if f.number < uint64(width) {
			row[f.number] = f.value
		}
	}
	d.check(&f)
	return to
}

func (d *decoder) check(f *fields) {
	if f.bad {
		d.fail(unpack.Damaged("it is not valid protobuf"))
	}
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// Decode reads an uncompressed protobuf profile as it streams in. fileSize is a hint, and may be 0.
func Decode(r *bufio.Reader, fileSize int64) (*stack.Set, error) {
	d := &decoder{labelSets: map[string]int32{}, width: -1}
	// A file has about one byte for each frame. Room that is never touched takes no memory, where growing would copy it all.
	frames := int(min(fileSize, 64<<20))
	d.set.Stacks, d.set.Values = make([]int32, 0, frames), make([]int64, 0, frames/16)
	d.set.Ends, d.set.Labeled = make([]int32, 0, frames/32), make([]int32, 0, frames/32)
	var long []byte
	for size := 0; d.err == nil; {
		window, err := r.Peek(r.Size())
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, unpack.Explain(err)
		}
		if len(window) == 0 {
			return d.finish()
		}
		used := d.fields(window)
		if used == 0 && d.err == nil { // a field that is longer than the window, or than the rest of the file
			used = d.lengthOf(window)
			if d.err == nil {
				long = grow(long[:0], used)[:used]
				_, err = io.ReadFull(r, long)
				d.fail(unpack.Explain(err))
				if d.err == nil {
					d.fields(long)
				}
			}
		} else {
			_, _ = r.Discard(used) // it is in the buffer
		}
		size += used
		if size > Largest {
			d.fail(fault.New("is a profile of more than 1 GiB unpacked, which is past whet's limit").Try("take it over a shorter time"))
		}
	}
	return nil, d.err
}

// lengthOf returns the whole length of the field that starts a window, and that does not fit in it.
func (d *decoder) lengthOf(window []byte) int {
	tag, n := binary.Uvarint(window)
	length, m := binary.Uvarint(window[max(n, 0):])
	switch wire := tag & 7; {
	case n == 0, n > 0 && tag >= 8 && (m == 0 || wire == wire64 || wire == wire32):
		d.fail(unpack.ErrCutShort)
	case n < 0 || m < 0 || tag < 8 || wire != wireBytes:
		d.check(&fields{bad: true})
	case length > largestField && tag>>3 == fieldSample:
		d.fail(ErrTooDeep)
	case length > largestField:
		d.fail(unpack.Damaged("one part of it claims to be over 16 MiB long"))
	}
	return n + m + int(min(length, largestField))
}

// fields reads the whole fields at the start of a window, and returns their length.
func (d *decoder) fields(window []byte) (used int) {
	for f := (fields{message: window}); d.err == nil && f.next(); used = f.at {
		switch f.number {
		case fieldType:
			d.types = d.row(d.types, typeWidth, f.data())
		case fieldSample:
			d.sample(f.data())
		case fieldMapping:
			d.mappings = d.row(d.mappings, mappingWidth, f.data())
		case fieldLocation:
			d.location(f.data())
		case fieldFunction:
			d.functions = d.row(d.functions, functionWidth, f.data())
		case fieldString:
			d.text = append(grow(d.text, len(f.data())), f.data()...)
			d.textEnds = append(grow(d.textEnds, 1), len(d.text))
		case fieldPeriodType:
			d.period = d.row(nil, typeWidth, f.data())
		case fieldComment:
			d.comments = f.appendRepeated(d.comments)
			d.check(&f)
		case fieldTime:
			if d.scalars[fieldTime] != 0 {
				d.fail(fault.New("is several profiles run together in one file").Try("save each in a file of its own, and name them all"))
			}
			fallthrough
		case fieldDropFrames, fieldKeepFrames, fieldDuration, fieldPeriod, fieldDefault:
			d.scalars[f.number] = f.value
		}
	}
	return used
}

func (d *decoder) sample(data []byte) {
	s := &d.set
	frames, values := len(s.Stacks), len(s.Values)
	d.labelKey = d.labelKey[:0]
	f := fields{message: data}
	for f.next() {
		switch {
		case f.number == 1 && f.wire == wireBytes && len(f.data()) > stack.Deepest*binary.MaxVarintLen64:
			d.fail(ErrTooDeep)
		case f.number == 1 && f.wire == wireBytes:
			f.bad = !d.appendLocations(f.data())
		case f.number == 1:
			s.Stacks = append(grow(s.Stacks, 1), d.locationIDs.short(f.value))
		case f.number == 2:
			s.Values = f.appendRepeated(grow(s.Values, 4))
		case f.number == 3:
			d.labelKey = message(d.labelKey).bytes(3, f.data())
		}
	}
	d.check(&f)
	if len(s.Stacks)-frames > stack.Deepest {
		d.fail(ErrTooDeep)
	}
	if d.width >= 0 && d.width != len(s.Values)-values {
		d.fail(unpack.Damaged("its samples have different numbers of values"))
	}
	d.width = len(s.Values) - values
	labelSet, known := int32(-1), true
	if len(d.labelKey) > 0 {
		labelSet, known = d.labelSets[string(d.labelKey)]
	}
	if !known {
		labelSet = int32(len(d.labelSets))
		d.labelSets[string(d.labelKey)] = labelSet
	}
	s.Ends, s.Labeled = append(grow(s.Ends, 1), int32(len(s.Stacks))), append(grow(s.Labeled, 1), labelSet)
}

// appendLocations is the inner loop of decoding, so it spells out the ids of up to three bytes.
func (d *decoder) appendLocations(data []byte) bool {
	stacks := grow(d.set.Stacks, len(data))
	out, n := stacks[len(stacks):cap(stacks)], 0
	for ; len(data) > 0; n++ {
		switch {
		case data[0] < 0x80:
			out[n], data = int32(data[0]), data[1:]
		case len(data) > 1 && data[1] < 0x80:
			out[n], data = int32(data[0]&0x7f)|int32(data[1])<<7, data[2:]
		case len(data) > 2 && data[2] < 0x80:
			out[n], data = int32(data[0]&0x7f)|int32(data[1]&0x7f)<<7|int32(data[2])<<14, data[3:]
		default:
			id, size := binary.Uvarint(data)
			if size <= 0 {
				return false
			}
			out[n], data = d.locationIDs.short(id), data[size:]
		}
	}
	d.set.Stacks = stacks[:len(stacks)+n]
	return true
}

func (d *decoder) location(data []byte) {
	var row [locationWidth]uint64
	f := fields{message: data}
	for f.next() {
		if f.number < locationWidth {
			row[f.number] = f.value
		} else if f.number == 4 {
			var space [3]uint64
			line := d.row(space[:0], len(space), f.data())
			d.lines = append(grow(d.lines, 1), stack.Line{Function: d.functionIDs.short(line[1]), Number: int(line[2])})
		}
	}
	d.check(&f)
	row[0] = uint64(len(d.lines))
	d.locations = append(grow(d.locations, locationWidth), row[:]...)
}
