// Package stack is the one shape of all evidence that has a call stack.
package stack

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Deepest bounds the frames of one stack. Go records at most 1,024.
const Deepest = 10000

// Frame is one call in a stack. An inlined call is a frame like any other.
type Frame struct {
	Function string
	File     string
	Line     int
}

// Type is one of the values that each sample has, such as cpu in nanoseconds.
type Type struct{ Name, Unit string }

// Function is a function, and the line on which it starts, or 0.
type Function struct {
	Name, File string
	Start      int
}

// Line is a line in one of a set's functions.
type Line struct {
	Function int32
	Number   int
}

// Location is one instruction. It has several lines, innermost first, if calls were inlined
// there, and none if its symbols are not known.
type Location struct {
	Address uint64
	Mapping int32 // -1 if it has none
	Lines   []Line
}

// Mapping is a file of code, and where it was in memory.
type Mapping struct {
	Start, Limit, Offset uint64
	File, BuildID        string
	Symbolized           bool
}

// Label is a text or a number that a sample carries.
type Label struct {
	Key, Text string
	Number    int64
	Unit      string
}

// Value is the label's text, or else its number.
func (l Label) Value() string {
	if l.Text != "" {
		return l.Text
	}
	return strconv.FormatInt(l.Number, 10)
}

// Header is what a set says of itself.
type Header struct {
	Kind       string // such as "cpu" or "mutex"
	Types      []Type
	Default    string // the name of the type to show, if not the last
	PeriodType Type
	Period     int64
	Time       int64 // Unix nanoseconds, or 0
	Duration   int64
	Comments   []string
}

// Set is a collection of weighted stacks, such as one profile. Samples are in columns and refer to
// everything by index, so that millions of frames take four bytes each and hold no pointers.
type Set struct {
	Header
	Mappings  []Mapping
	Functions []Function
	Locations []Location
	LabelSets [][]Label

	Stacks  []int32 // the locations of every sample in turn, each innermost first
	Ends    []int32 // where each sample ends in Stacks
	Values  []int64 // one for each type, for every sample in turn
	Labeled []int32 // each sample's place in LabelSets, or -1
}

// Len is the number of samples.
func (s *Set) Len() int { return len(s.Ends) }

// Stack returns a sample's locations, innermost first.
func (s *Set) Stack(i int) []int32 {
	if i == 0 {
		return s.Stacks[:s.Ends[0]]
	}
	return s.Stacks[s.Ends[i-1]:s.Ends[i]]
}

// Row returns a sample's values.
func (s *Set) Row(i int) []int64 { return s.Values[i*len(s.Types) : (i+1)*len(s.Types)] }

// Labels returns a sample's labels.
func (s *Set) Labels(i int) []Label {
	if s.Labeled[i] < 0 {
		return nil
	}
	return s.LabelSets[s.Labeled[i]]
}

// Frame spells out a line.
func (s *Set) Frame(l Line) Frame {
	f := &s.Functions[l.Function]
	return Frame{f.Name, f.File, l.Number}
}

// AppendFrames appends the frames of some locations.
func (s *Set) AppendFrames(frames []Frame, locations []int32) []Frame {
	for _, location := range locations {
		for _, l := range s.Locations[location].Lines {
			frames = append(frames, s.Frame(l))
		}
	}
	return frames
}

// Append adds a sample.
func (s *Set) Append(locations []int32, values []int64, labelSet int32) {
	s.Stacks, s.Values = append(s.Stacks, locations...), append(s.Values, values...)
	s.Ends, s.Labeled = append(s.Ends, int32(len(s.Stacks))), append(s.Labeled, labelSet)
}

// Sample is a stack, innermost frame first, with one value for each of its set's types.
type Sample struct {
	Frames []Frame
	Values []int64
	Labels []Label
}

// Label returns the label with this key, or the zero label.
func (s Sample) Label(key string) Label {
	if i := slices.IndexFunc(s.Labels, func(l Label) bool { return l.Key == key }); i >= 0 {
		return s.Labels[i]
	}
	return Label{}
}

// All yields the samples. Their Frames share one buffer.
func (s *Set) All() iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		var frames []Frame
		for i := range s.Len() {
			frames = s.AppendFrames(frames[:0], s.Stack(i))
			if !yield(Sample{frames, s.Row(i), s.Labels(i)}) {
				return
			}
		}
	}
}

// Column returns the place of the first of these types that the set has, or -1.
func (h *Header) Column(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(h.Types, func(t Type) bool { return t.Name == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// DefaultColumn is the type that pprof shows unless it is told otherwise.
func (h *Header) DefaultColumn() int {
	if i := h.Column(h.Default); i >= 0 && h.Default != "" {
		return i
	}
	return len(h.Types) - 1
}

// IsEmpty reports whether every sample has zero in a column.
func (s *Set) IsEmpty(column int) bool {
	for i := column; i < len(s.Values); i += len(s.Types) {
		if s.Values[i] != 0 {
			return false
		}
	}
	return true
}

// Sum adds up one type of value.
func (s *Set) Sum(valueType string) (sum int64) {
	for i := s.Column(valueType); i >= 0 && i < len(s.Values); i += len(s.Types) {
		sum += s.Values[i]
	}
	return sum
}

// Extent is a function and the last of its lines that a set has. It tells whether some source is the function's.
type Extent struct {
	Function
	Last int
}

// Extents returns that of each function.
func (s *Set) Extents() []Extent {
	extents := make([]Extent, len(s.Functions))
	for i, f := range s.Functions {
		extents[i].Function = f
	}
	for _, l := range s.Locations {
		for _, line := range l.Lines {
			extents[line.Function].Last = max(extents[line.Function].Last, line.Number)
		}
	}
	return extents
}

// Extents gathers those of many sets.
type Extents map[Function]int

// Add takes in some more.
func (all Extents) Add(extents []Extent) {
	for _, e := range extents {
		if last, ok := all[e.Function]; !ok || e.Last > last {
			all[Function{strings.Clone(e.Name), strings.Clone(e.File), e.Start}] = e.Last
		}
	}
}

// Since returns what a cumulative set has gained over an earlier one of the same types.
func (s *Set) Since(base *Set) *Set {
	b := NewBuilder(s.Header)
	for sample := range s.All() {
		b.Add(sample.Frames, sample.Labels, sample.Values...)
	}
	if slices.Equal(base.Types, s.Types) {
		lost := make([]int64, len(s.Types))
		for sample := range base.All() {
			for i, value := range sample.Values {
				lost[i] = -value
			}
			b.Add(sample.Frames, sample.Labels, lost...)
		}
	}
	gained := b.Set()
	for i, value := range gained.Values {
		gained.Values[i] = max(0, value)
	}
	return gained
}
