package prof

import "encoding/binary"

// The protobuf wire types.
const (
	wireVarint = 0
	wire64     = 1
	wireBytes  = 2
	wire32     = 5
)

// fields steps through one protobuf message. It moves offsets and not slices, because storing a
// pointer costs a write barrier while the collector runs.
type fields struct {
	message []byte
	at      int
	bad     bool

	number uint64
	wire   uint64
	value  uint64 // unless it is wireBytes
	start  int    // of its data, if it is
}

func (f *fields) data() []byte { return f.message[f.start:f.at] }

func (f *fields) varint() (value uint64) {
	for shift, at := uint(0), f.at; at < len(f.message) && shift < 64; shift, at = shift+7, at+1 {
		c := f.message[at]
		value |= uint64(c&0x7f) << shift
		if c < 0x80 {
			f.at = at + 1
			return value
		}
	}
	f.bad = true
	return 0
}

func (f *fields) next() bool {
	if f.at == len(f.message) || f.bad {
		return false
	}
	tag, length := f.varint(), uint64(0)
	f.number, f.wire, f.value = tag>>3, tag&7, 0
	switch f.wire {
	case wireVarint:
		f.value = f.varint()
	case wireBytes:
		length = f.varint()
	case wire64:
		length = 8
	case wire32:
		length = 4
	default:
		f.bad = true
	}
	f.bad = f.bad || f.number == 0 || length > uint64(len(f.message)-f.at)
	if !f.bad {
		f.start, f.at = f.at, f.at+int(length)
	}
	return !f.bad
}

// appendRepeated appends a field that is one number, or several packed together.
func (f *fields) appendRepeated(to []int64) []int64 {
	if f.wire != wireBytes {
		return append(to, int64(f.value))
	}
	packed := fields{message: f.data()}
	for packed.at < len(packed.message) && !packed.bad {
		to = append(to, int64(packed.varint()))
	}
	f.bad = f.bad || packed.bad
	return to
}

// message is a protobuf message that is being written.
type message []byte

func (m message) number(field int, value uint64) message {
	if value == 0 {
		return m
	}
	return binary.AppendUvarint(append(m, byte(field<<3|wireVarint)), value)
}

func (m message) bytes(field int, data []byte) message {
	return append(binary.AppendUvarint(append(m, byte(field<<3|wireBytes)), uint64(len(data))), data...)
}

// The fields of a profile, as pprof's profile.proto numbers them.
const (
	fieldType = iota + 1
	fieldSample
	fieldMapping
	fieldLocation
	fieldFunction
	fieldString
	fieldDropFrames
	fieldKeepFrames
	fieldTime
	fieldDuration
	fieldPeriodType
	fieldPeriod
	fieldComment
	fieldDefault
)
