package prof

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"

	"whet.example/whet/internal/formats/stack"
)

// Bytes returns a set as a gzipped pprof file.
func Bytes(s *stack.Set) []byte {
	var b bytes.Buffer
	_ = Write(&b, s) // a buffer cannot fail
	return b.Bytes()
}

// Write writes a set as a gzipped pprof file. Samples whose values are all 0 are left out.
func Write(to io.Writer, s *stack.Set) error {
	z, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // the level is valid
	e := &encoder{out: bufio.NewWriterSize(z, 64<<10), index: map[string]uint64{"": 0}, texts: []string{""}}
	for _, t := range s.Types {
		e.valueType(fieldType, t)
	}
	e.samples(s)
	var m, part message
	for i, mapping := range s.Mappings {
		m = m[:0].number(1, uint64(i+1)).number(2, mapping.Start).number(3, mapping.Limit).number(4, mapping.Offset).
			number(5, e.text(mapping.File)).number(6, e.text(mapping.BuildID))
		if mapping.Symbolized {
			m = m.number(7, 1)
		}
		e.put(fieldMapping, m)
	}
	for i, l := range s.Locations {
		m = m[:0].number(1, uint64(i+1)).number(2, uint64(l.Mapping+1)).number(3, l.Address)
		for _, line := range l.Lines {
			part = part[:0].number(1, uint64(line.Function+1)).number(2, uint64(line.Number))
			m = m.bytes(4, part)
		}
		e.put(fieldLocation, m)
	}
	for i, f := range s.Functions {
		name := e.text(f.Name)
		m = m[:0].number(1, uint64(i+1)).number(2, name).number(3, name).number(4, e.text(f.File)).number(5, uint64(f.Start))
		e.put(fieldFunction, m)
	}
	e.valueType(fieldPeriodType, s.PeriodType)
	m = m[:0].number(fieldTime, uint64(s.Time)).number(fieldDuration, uint64(s.Duration)).number(fieldPeriod, uint64(s.Period)).number(fieldDefault, e.text(s.Default))
	for _, comment := range s.Comments {
		m = m.number(fieldComment, e.text(comment))
	}
	_, _ = e.out.Write(m) // Flush reports any error
	for _, text := range e.texts {
		e.put(fieldString, []byte(text))
	}
	return errors.Join(e.out.Flush(), z.Close())
}

// ForPGO returns a set with no labels and no comments. A default.pgo is committed and published, labels
// can hold users' data, and the compiler reads neither. Samples that differed only by label become one.
func ForPGO(s *stack.Set) *stack.Set {
	bare := *s
	bare.Comments, bare.LabelSets, bare.Labeled = nil, nil, slices.Repeat([]int32{-1}, s.Len())
	b := stack.NewBuilder(bare.Header)
	b.Merge(&bare, 1)
	return b.Set()
}

type encoder struct {
	out   *bufio.Writer
	index map[string]uint64
	texts []string
}

func (e *encoder) text(s string) uint64 {
	i, ok := e.index[s]
	if !ok {
		i = uint64(len(e.texts))
		e.index[s], e.texts = i, append(e.texts, s)
	}
	return i
}

func (e *encoder) put(field int, data []byte) {
	_, _ = e.out.Write(message(e.out.AvailableBuffer()).bytes(field, data)) // Flush reports any error
}

func (e *encoder) valueType(field int, t stack.Type) {
	e.put(field, message{}.number(1, e.text(t.Name)).number(2, e.text(t.Unit)))
}

func (e *encoder) samples(s *stack.Set) {
	labelSets := make([]message, len(s.LabelSets))
	var m, locations, values message
	for i := range s.Len() {
		locations, values = locations[:0], values[:0]
		var nonzero int64
		for _, value := range s.Row(i) {
			values, nonzero = binary.AppendUvarint(values, uint64(value)), nonzero|value
		}
		if nonzero == 0 {
			continue
		}
		for _, l := range s.Stack(i) {
			locations = binary.AppendUvarint(locations, uint64(l+1))
		}
		m = m[:0].bytes(1, locations).bytes(2, values)
		if at := s.Labeled[i]; at >= 0 {
			if labelSets[at] == nil {
				labelSets[at] = e.labels(s.LabelSets[at])
			}
			m = append(m, labelSets[at]...)
		}
		e.put(fieldSample, m)
	}
}

func (e *encoder) labels(labels []stack.Label) (m message) {
	for _, l := range labels {
		m = m.bytes(3, message{}.number(1, e.text(l.Key)).number(2, e.text(l.Text)).number(3, uint64(l.Number)).number(4, e.text(l.Unit)))
	}
	return m
}
