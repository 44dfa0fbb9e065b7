package rawfile

import (
	"bytes"
	"compress/gzip"
	"io"
	"iter"
	"slices"

	"whet.example/whet/internal/base/redact"
)

// The fields of pprof's profile.proto that matter here.
const (
	fieldType       = 1
	fieldSample     = 2
	fieldFunction   = 5
	fieldString     = 6
	fieldPeriodType = 11
	fieldComment    = 13

	sampleLabel = 3
	labelKey    = 1
	labelText   = 2
)

// largestProfile is the most that whet reads of a profile, unpacked.
const largestProfile = 1 << 30

// field is one field of a protobuf message.
type field struct {
	id, number uint64
	data       []byte // if it has a length
	encoded    []byte
}

func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for c := (cursor{data: message}); c.more(); {
			start := c.at
			tag := c.number()
			f := field{id: tag >> 3}
			switch tag & 7 {
			case 0:
				f.number = c.number()
			case 1:
				c.take(8)
			case 2:
				f.data = c.sized()
			case 5:
				c.take(4)
			default:
				c.bad = true
			}
			f.encoded = message[start:c.at]
			if c.bad || !yield(f) {
				return
			}
		}
	}
}

// maskProfile rewrites the table of strings. A profile with no secret is returned as it came.
// One that cannot be unpacked cannot be masked either, so only its first bytes are kept.
func maskProfile(packed []byte, realPaths func(string) string) []byte {
	const magic = 2
	z, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return packed[:magic]
	}
	message, err := io.ReadAll(io.LimitReader(z, largestProfile))
	if err != nil && len(message) == 0 {
		return packed[:magic]
	}
	masked := maskedStrings(message, realPaths)
	if len(masked) == 0 {
		return packed
	}
	out, index := make([]byte, 0, len(message)), uint64(0)
	for f := range fields(message) {
		if text, ok := masked[index]; ok && f.id == fieldString {
			out = appendSized(append(out, fieldString<<3|2), text)
		} else {
			out = append(out, f.encoded...)
		}
		if f.id == fieldString {
			index++
		}
	}
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed) // the level is valid, and a buffer cannot fail
	_, _ = w.Write(out)
	_ = w.Close()
	return b.Bytes()
}

// maskedStrings returns the strings that must change, by their place in the table.
func maskedStrings(message []byte, realPaths func(string) string) map[uint64]string {
	var table [][]byte
	var comments []uint64
	labels := map[[2]uint64]bool{}
	inCode := map[uint64]bool{} // a label can have the same text as a function, a file or a unit
	for f := range fields(message) {
		switch f.id {
		case fieldString:
			table = append(table, f.data)
		case fieldSample:
			noteLabels(labels, f.data)
		case fieldFunction:
			noteNumbers(inCode, f.data, 2, 3, 4)
		case fieldType, fieldPeriodType:
			noteNumbers(inCode, f.data, 1, 2)
		case fieldComment:
			comments = append(comments, f.number)
			for packed := (cursor{data: f.data}); packed.more(); {
				comments = append(comments, packed.number())
			}
		}
	}
	text := func(index uint64) string {
		if index < uint64(len(table)) {
			return string(table[index])
		}
		return ""
	}
	masked := map[uint64]string{}
	for index := range inCode {
		if path := realPaths(text(index)); path != text(index) {
			masked[index] = path
		}
	}
	set := func(index uint64, to string) {
		if to != text(index) && !inCode[index] && masked[index] != redact.Mask {
			masked[index] = to
		}
	}
	for pair := range labels {
		set(pair[0], redact.Text(text(pair[0])))
		set(pair[1], redact.Field(text(pair[0]), text(pair[1])))
	}
	for _, index := range comments {
		set(index, redact.Output(text(index)))
	}
	return masked
}

func noteLabels(labels map[[2]uint64]bool, sample []byte) {
	for f := range fields(sample) {
		if f.id != sampleLabel {
			continue
		}
		var pair [2]uint64
		for part := range fields(f.data) {
			if part.id == labelKey || part.id == labelText {
				pair[part.id-labelKey] = part.number
			}
		}
		labels[pair] = true
	}
}

func noteNumbers(seen map[uint64]bool, message []byte, ids ...uint64) {
	for f := range fields(message) {
		if slices.Contains(ids, f.id) {
			seen[f.number] = true
		}
	}
}
