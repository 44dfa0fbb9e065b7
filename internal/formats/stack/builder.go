package stack

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// Builder makes a set in which samples with equal stacks and labels are one.
type Builder struct {
	set       *Set
	mappings  map[Mapping]int32
	functions map[Function]int32
	locations map[locationKey]int32
	labelSets map[string]int32
	samples   map[uint64]int32 // by hash; on a collision, by the next free one

	stack []int32
	lines []Line
	key   []byte
}

type locationKey struct {
	address uint64
	mapping int32
	first   Line
	rest    string
}

// NewBuilder starts an empty set.
func NewBuilder(h Header) *Builder {
	return &Builder{
		set: &Set{Header: h}, mappings: map[Mapping]int32{}, functions: map[Function]int32{},
		locations: map[locationKey]int32{}, labelSets: map[string]int32{}, samples: map[uint64]int32{},
	}
}

// Set returns what has been built so far.
func (b *Builder) Set() *Set { return b.set }

// Add adds a stack, innermost frame first.
func (b *Builder) Add(frames []Frame, labels []Label, values ...int64) {
	b.stack = b.stack[:0]
	for _, f := range frames {
		b.stack = append(b.stack, b.Locate(0, f))
	}
	b.AddAt(b.stack, labels, values...)
}

// Locate returns the location of an instruction that has these frames, innermost first.
func (b *Builder) Locate(address uint64, frames ...Frame) int32 {
	b.lines = b.lines[:0]
	for _, f := range frames {
		b.lines = append(b.lines, Line{b.function(Function{Name: f.Function, File: f.File}), f.Line})
	}
	return b.location(Location{Address: address, Mapping: -1, Lines: b.lines})
}

// AddAt adds a stack of locations from Locate.
func (b *Builder) AddAt(locations []int32, labels []Label, values ...int64) {
	row := b.row(locations, b.labelSet(labels))
	for i, value := range values {
		row[i] += value
	}
}

// Merge adds another set, with its values multiplied by sign. A type that it lacks counts as 0.
func (b *Builder) Merge(from *Set, sign int64) {
	columns := make([]int, len(b.set.Types))
	for i, t := range b.set.Types {
		columns[i] = slices.Index(from.Types, t)
	}
	// Each holds the new index plus one, once it is known. What no sample uses is not copied.
	functions, locations, labelSets := make([]int32, len(from.Functions)), make([]int32, len(from.Locations)), make([]int32, len(from.LabelSets))
	mappings := make([]int32, len(from.Mappings))
	for i, m := range from.Mappings {
		mappings[i] = intern(b.mappings, &b.set.Mappings, m, func() (Mapping, Mapping) {
			m.File, m.BuildID = strings.Clone(m.File), strings.Clone(m.BuildID)
			return m, m
		})
	}
	locate := func(l Location) int32 {
		b.lines = b.lines[:0]
		for _, line := range l.Lines {
			if functions[line.Function] == 0 {
				functions[line.Function] = b.function(from.Functions[line.Function]) + 1
			}
			b.lines = append(b.lines, Line{functions[line.Function] - 1, line.Number})
		}
		l.Lines = b.lines
		if l.Mapping >= 0 {
			l.Mapping = mappings[l.Mapping]
		}
		return b.location(l)
	}
	for i := range from.Len() {
		b.stack = b.stack[:0]
		for _, l := range from.Stack(i) {
			if locations[l] == 0 {
				locations[l] = locate(from.Locations[l]) + 1
			}
			b.stack = append(b.stack, locations[l]-1)
		}
		labelSet := from.Labeled[i]
		if labelSet >= 0 {
			if labelSets[labelSet] == 0 {
				labelSets[labelSet] = b.labelSet(from.LabelSets[labelSet]) + 1
			}
			labelSet = labelSets[labelSet] - 1
		}
		row, values := b.row(b.stack, labelSet), from.Row(i)
		for to, column := range columns {
			if column >= 0 {
				row[to] += sign * values[column]
			}
		}
	}
}

// Cover widens the header to take in another set's.
func (b *Builder) Cover(h Header) {
	own := &b.set.Header
	own.Duration, own.Period, own.Default = own.Duration+h.Duration, max(own.Period, h.Period), cmp.Or(own.Default, h.Default)
	if own.Time == 0 || (h.Time != 0 && h.Time < own.Time) {
		own.Time = h.Time
	}
}

// intern returns a value's place in a table. keep makes the copy that is stored: a name is often
// part of a much larger string, which it must not keep alive.
func intern[K comparable, V any](index map[K]int32, table *[]V, key K, keep func() (K, V)) int32 {
	id, ok := index[key]
	if !ok {
		kept, value := keep()
		id = int32(len(*table))
		index[kept], *table = id, append(*table, value)
	}
	return id
}

func (b *Builder) function(f Function) int32 {
	return intern(b.functions, &b.set.Functions, f, func() (Function, Function) {
		kept := Function{strings.Clone(f.Name), strings.Clone(f.File), f.Start}
		return kept, kept
	})
}

func (b *Builder) location(l Location) int32 {
	key := locationKey{address: l.Address, mapping: l.Mapping, first: Line{Function: -1}}
	if len(l.Lines) > 0 {
		b.key = b.key[:0]
		for _, line := range l.Lines[1:] {
			b.key = binary.AppendVarint(binary.AppendVarint(b.key, int64(line.Function)), int64(line.Number))
		}
		key.first, key.rest = l.Lines[0], string(b.key)
	}
	return intern(b.locations, &b.set.Locations, key, func() (locationKey, Location) {
		return key, Location{l.Address, l.Mapping, slices.Clone(l.Lines)}
	})
}

func (b *Builder) labelSet(labels []Label) int32 {
	if len(labels) == 0 {
		return -1
	}
	labels = slices.Clone(labels)
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	b.key = b.key[:0]
	for _, l := range labels {
		for _, text := range []string{l.Key, l.Text, l.Unit} {
			b.key = append(binary.AppendUvarint(b.key, uint64(len(text))), text...)
		}
		b.key = binary.AppendVarint(b.key, l.Number)
	}
	key := string(b.key)
	return intern(b.labelSets, &b.set.LabelSets, key, func() (string, []Label) {
		for i, l := range labels {
			labels[i] = Label{strings.Clone(l.Key), strings.Clone(l.Text), l.Number, strings.Clone(l.Unit)}
		}
		return key, labels
	})
}

// row returns the values of the sample with this stack and these labels, which it adds if need be.
func (b *Builder) row(locations []int32, labelSet int32) []int64 {
	s := b.set
	hash := uint64(labelSet)
	for _, l := range locations {
		hash = (hash ^ uint64(l+1)) * 0x9e3779b97f4a7c15
		hash ^= hash >> 29
	}
	for ; ; hash++ {
		i, ok := b.samples[hash]
		if !ok {
			b.samples[hash] = int32(s.Len())
			s.Append(locations, nil, labelSet)
			s.Values = append(s.Values, make([]int64, len(s.Types))...)
			return s.Row(s.Len() - 1)
		}
		if s.Labeled[i] == labelSet && slices.Equal(s.Stack(int(i)), locations) {
			return s.Row(int(i))
		}
	}
}
