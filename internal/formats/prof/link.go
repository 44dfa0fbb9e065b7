package prof

import (
	"bufio"
	"bytes"
	"math"
	"slices"

	"github.com/google/pprof/profile"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
)

// ids turns a file's ids, which may be any 64-bit numbers, into places in a table.
type ids struct {
	large  map[uint64]int32
	dense  []int32 // the place plus one, by id
	sparse map[int32]int32
}

// short fits an id into 32 bits. Those too large for that are numbered from -1 down.
func (x *ids) short(id uint64) int32 {
	if id <= math.MaxInt32 {
		return int32(id)
	}
	if x.large == nil {
		x.large = map[uint64]int32{}
	}
	if x.large[id] == 0 {
		x.large[id] = -1 - int32(len(x.large))
	}
	return x.large[id]
}

// index notes the id of each row. It reports whether they are all different, and none is 0.
func (x *ids) index(rows table, width int) bool {
	x.dense, x.sparse = make([]int32, len(rows)/width+1), map[int32]int32{}
	for i := range int32(len(rows) / width) {
		switch id := x.short(rows[int(i)*width+1]); {
		case id == 0 || x.place(id) >= 0:
			return false
		case id > 0 && int(id) < len(x.dense):
			x.dense[id] = i + 1
		default:
			x.sparse[id] = i + 1
		}
	}
	return true
}

// place returns -1 for an id that no row has.
func (x *ids) place(id int32) int32 {
	if uint(id) < uint(len(x.dense)) {
		return x.dense[id] - 1
	}
	return x.sparse[id] - 1
}

// finish resolves ids and strings. Go writes the strings last, so one that is missing means a cut.
func (d *decoder) finish() (*stack.Set, error) {
	s, all := &d.set, string(d.text)
	text := func(i uint64) string {
		if i >= uint64(len(d.textEnds)) {
			d.fail(unpack.ErrCutShort)
		}
		if i == 0 || d.err != nil {
			return ""
		}
		return all[d.textEnds[i-1]:d.textEnds[i]]
	}
	typeOf := func(row table) stack.Type { return stack.Type{Name: text(row[1]), Unit: text(row[2])} }
	for row := range slices.Chunk(d.types, typeWidth) {
		s.Types = append(s.Types, typeOf(row))
	}
	if d.period != nil {
		s.PeriodType = typeOf(d.period)
	}
	s.Time, s.Duration, s.Period, s.Default = int64(d.scalars[fieldTime]), int64(d.scalars[fieldDuration]), int64(d.scalars[fieldPeriod]), text(d.scalars[fieldDefault])
	for _, comment := range d.comments {
		s.Comments = append(s.Comments, text(uint64(comment)))
	}
	for row := range slices.Chunk(d.mappings, mappingWidth) {
		s.Mappings = append(s.Mappings, stack.Mapping{Start: row[2], Limit: row[3], Offset: row[4], File: text(row[5]), BuildID: text(row[6]), Symbolized: row[7] != 0})
	}
	s.Functions = make([]stack.Function, 0, len(d.functions)/functionWidth)
	for row := range slices.Chunk(d.functions, functionWidth) {
		f := stack.Function{Name: text(row[2]), File: text(row[4]), Start: int(row[5])}
		if system := text(row[3]); f.Name == "" {
			f.Name = system
		}
		s.Functions = append(s.Functions, f)
	}
	s.LabelSets = make([][]stack.Label, len(d.labelSets))
	for encoded, i := range d.labelSets {
		for f := (fields{message: []byte(encoded)}); f.next(); {
			// pprof drops a label that has no text, no number and no unit.
			if row := d.row(nil, labelWidth, f.data()); row[2] != 0 {
				s.LabelSets[i] = append(s.LabelSets[i], stack.Label{Key: text(row[1]), Text: text(row[2])})
			} else if row[3]|row[4] != 0 {
				s.LabelSets[i] = append(s.LabelSets[i], stack.Label{Key: text(row[1]), Number: int64(row[3]), Unit: text(row[4])})
			}
		}
	}
	drop, keep := text(d.scalars[fieldDropFrames]), text(d.scalars[fieldKeepFrames])
	switch {
	case d.err != nil:
	case len(s.Types) == 0 || d.textEnds[0] != 0:
		d.fail(fault.New("is not a profile: it names no type of sample").Try("check that it is the right file"))
	case d.width >= 0 && d.width != len(s.Types):
		d.fail(unpack.Damaged("its samples do not have one value for each type"))
	case !d.link():
		d.fail(unpack.Damaged("it refers to locations or functions that it does not hold"))
	}
	if d.err != nil {
		return nil, d.err
	}
	s.Kind = kindOf(s)
	if drop != "" {
		return pruned(s, drop, keep)
	}
	set := *s // the decoder's buffers can go
	return &set, nil
}

// link replaces ids with places, and reports whether each has one.
func (d *decoder) link() bool {
	s := &d.set
	var mappingIDs ids
	if !mappingIDs.index(d.mappings, mappingWidth) || !d.functionIDs.index(d.functions, functionWidth) || !d.locationIDs.index(d.locations, locationWidth) {
		return false
	}
	var missing int32 // negative if any place is
	for i := range d.lines {
		d.lines[i].Function = d.functionIDs.place(d.lines[i].Function)
		missing |= d.lines[i].Function
	}
	s.Locations = make([]stack.Location, 0, len(d.locations)/locationWidth)
	from, longest := uint64(0), 0
	for row := range slices.Chunk(d.locations, locationWidth) {
		s.Locations = append(s.Locations, stack.Location{Address: row[3], Mapping: mappingIDs.place(mappingIDs.short(row[2])), Lines: d.lines[from:row[0]:row[0]]})
		from, longest = row[0], max(longest, int(row[0]-from))
	}
	for i, id := range s.Stacks {
		s.Stacks[i] = d.locationIDs.place(id)
		missing |= s.Stacks[i]
	}
	// Inlined calls are frames too.
	for i := 0; missing >= 0 && longest > 1 && i < s.Len(); i++ {
		if locations, depth := s.Stack(i), 0; len(locations)*longest > stack.Deepest {
			for _, l := range locations {
				depth += len(s.Locations[l].Lines)
			}
			if depth > stack.Deepest {
				d.fail(ErrTooDeep)
			}
		}
	}
	return missing >= 0
}

// pruned drops the frames that a profile asks to have dropped. Go's never do, so this is left to pprof's library.
func pruned(s *stack.Set, drop, keep string) (*stack.Set, error) {
	p, err := profile.ParseData(Bytes(s))
	var b bytes.Buffer
	if err == nil {
		p.DropFrames, p.KeepFrames = drop, keep
		_ = p.RemoveUninteresting() // pprof too goes on if they do not compile
		p.DropFrames, p.KeepFrames = "", ""
		err = p.WriteUncompressed(&b)
	}
	if err != nil {
		return nil, unpack.Explain(err)
	}
	return Decode(bufio.NewReader(&b), 0)
}
