package fleet

import (
	"encoding/binary"
	"errors"
)

// This is as much protobuf as Pyroscope's two messages need. A library would add megabytes to the binary.

const wireVarint, wireFixed64, wireBytes, wireFixed32 = 0, 1, 2, 5

func appendNumber(message []byte, number uint64, value int64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(message, number<<3|wireVarint), uint64(value))
}

func appendText(message []byte, number uint64, text string) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(message, number<<3|wireBytes), uint64(len(text))), text...)
}

var errWire = errors.New("it is not a whole protobuf message")

// field returns the first field with a number, of those that hold bytes.
func field(message []byte, number uint64) (content []byte, found bool, err error) {
	for len(message) > 0 {
		tag, n := binary.Uvarint(message)
		if n <= 0 {
			return nil, false, errWire
		}
		message = message[n:]
		var size uint64
		switch tag & 7 {
		case wireVarint:
			_, n = binary.Uvarint(message)
		case wireBytes:
			size, n = binary.Uvarint(message)
		case wireFixed64:
			n = 8
		case wireFixed32:
			n = 4
		default:
			return nil, false, errWire
		}
		if n <= 0 || n > len(message) || size > uint64(len(message)-n) {
			return nil, false, errWire
		}
		content, message = message[n:][:size], message[n:][size:]
		if tag == number<<3|wireBytes {
			return content, true, nil
		}
	}
	return nil, false, nil
}
