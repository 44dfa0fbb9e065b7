package unpack

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"

	"whet.example/whet/internal/base/fault"
)

// Format is the sort of content.
type Format int

// The formats.
const (
	Other Format = iota
	Text
	Protobuf
	Trace
	Zip
	Tar
	Executable
)

const headSize = 4096

var traceHeader = regexp.MustCompile(`^go 1\.\d+ trace\x00`)

func startsWith(head []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) })
}

func sniff(head []byte) (Format, error) {
	switch {
	case traceHeader.Match(head):
		return Trace, nil
	case len(head) < 16 && startsWith(head, "go 1."):
		return Other, ErrCutShort
	case startsWith(head, "PK\x03\x04", "PK\x05\x06"):
		return Zip, nil
	case len(head) > 262 && string(head[257:262]) == "ustar":
		return Tar, nil
	case startsWith(head, "\x7fELF", "\xcf\xfa\xed\xfe", "MZ\x90\x00"):
		return Executable, nil
	case startsWith(head, "\xff\xfe\x1f\x00", "\x1f\xef\xbf\xbd", "\x1f\xc2\x8b", "\x1f?\x08", "\xef\xbb\xbf\x1f", "\xff\xfeg\x00o\x00 \x001\x00.\x00"):
		return Other, fault.New("is damaged: it is a binary file that was saved as text, which cannot be undone").
			Try("get it again with `curl -o FILE URL`; in PowerShell, > changes the bytes")
	case startsWith(head, "\xfd7zXZ\x00", "7z\xbc\xaf\x27\x1c", "Rar!\x1a", "\x04\x22\x4d\x18"):
		return Other, fault.New("is packed in a format that whet does not read").Try("unpack it first; whet reads gzip, zstd, bzip2, zip and tar")
	case legacyLanguage(head) != "":
		return Other, fault.New("is a profile in pprof's old %s format, which whet does not read", legacyLanguage(head)).
			Try("`go tool pprof -proto BINARY FILE > new.pb.gz` converts it")
	case isText(head):
		return Text, nil
	case isProtobuf(head):
		return Protobuf, nil
	}
	return Other, nil
}

var (
	legacyText = regexp.MustCompile(`^\s*(--- (heapz|contentionz|threadz) \d+ ---|heap profile:[^@\n]*@ (heapz?_v2|heapprofile|growth|fragmentation))`)
	legacyJava = regexp.MustCompile(`(?m)^\s*format\s*=\s*java`)
)

// legacyLanguage returns "C++" or "Java" for a profile from before pprof used protobuf, and else "".
func legacyLanguage(head []byte) string {
	if legacyText.Match(head) && legacyJava.Match(head) {
		return "Java"
	} else if legacyText.Match(head) {
		return "C++"
	}
	// A CPU profile starts with the words 0, 3 and its language, in the size and byte order of its machine.
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		for number, language := range []string{"C++", "Java"} {
			var narrow, wide []byte
			for _, word := range []uint32{0, 3, uint32(number)} {
				narrow, wide = order.AppendUint32(narrow, word), order.AppendUint64(wide, uint64(word))
			}
			if bytes.HasPrefix(head, narrow) || bytes.HasPrefix(head, wide) {
				return language
			}
		}
	}
	return ""
}

// isText allows any encoding, and the odd stray byte. The start of a profile is a third control codes.
func isText(head []byte) bool {
	if startsWith(head, "\xff\xfe", "\xfe\xff") || WideOrder(head) != nil {
		return true
	}
	controls := 0
	for _, c := range head {
		if c < ' ' && (c < '\t' || c > '\r') && c != 0x1b {
			controls++
		}
	}
	return controls == 0 || (controls*50 < len(head) && !isProtobuf(head))
}

// WideOrder returns the byte order of UTF-16 text that has no byte order mark, or nil.
func WideOrder(head []byte) binary.ByteOrder {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		ascii := 0
		for i := 0; i+1 < len(head); i += 2 {
			if c := order.Uint16(head[i:]); c >= '\t' && c < 0x7f {
				ascii++
			}
		}
		if len(head) >= 8 && ascii*20 > len(head)*9 {
			return order
		}
	}
	return nil
}

// isProtobuf reports whether the first fields are those of a pprof profile.
func isProtobuf(head []byte) bool {
	for fields := 0; len(head) > 0 && fields < 8; fields++ {
		number, sized := head[0]>>3, head[0]&7 == 2
		isSized := number <= 6 || number == 11
		if number < 1 || number > 15 || (!sized && head[0]&7 != 0) || (sized != isSized && number != 13) {
			return false
		}
		value, n := binary.Uvarint(head[1:])
		if n <= 0 {
			return n == 0
		}
		head = head[1+n:]
		if sized {
			head = head[min(value, uint64(len(head))):]
		}
	}
	return true
}
