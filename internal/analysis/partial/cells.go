package partial

import (
	"go/types"
	"slices"
)

// This file makes, reads and writes the memory of a path.

func (p *path) newCell(contents value) *cell {
	c := new(cell)
	p.heap[c] = contents
	return c
}

func (e *evaluator) makeSlice(t types.Type, length sum) value {
	if isTextSlice(t) && length.equals(sum{}) {
		return text{copied: true, buffer: e.newBuffer()}
	}
	return &unknown{own: true, notNil: true, length: &length}
}

func (e *evaluator) load(p *path, address value) value {
	switch address := address.(type) {
	case pointer:
		contents := address.cell.table
		if contents == nil {
			contents = p.heap[address.cell]
		}
		for _, step := range address.steps {
			contents = partOf(contents, step)
		}
		return contents
	case textElement:
		return address.value
	case *unknown:
		if isSet, tested := p.set[address]; !address.notNil && !isSet {
			if tested || address.code.text == "" || !address.outer {
				panic(obstacle("may panic on a nil pointer"))
			}
			if !slices.Contains(e.needed, address.code.text) {
				e.needed = append(e.needed, address.code.text)
			}
		}
		return address.part(pointee)
	}
	panic(mayPanic)
}

// textElement is the address of an element of a slice of bytes or runes.
type textElement struct{ value value }

func (e *evaluator) store(p *path, address, v value) {
	switch address := address.(type) {
	case pointer:
		if address.cell.table == nil {
			p.heap[address.cell] = withPart(p.heap[address.cell], address.steps, v)
			return
		}
	case textElement:
		// A text never changes, so only the value that is there can be stored.
		differs := e.combine(p, address.value, v, func(x, y int64) value { return truth(x != y) })
		if known, ok := e.pin(p, differs).(sum); ok && known.constant == 0 {
			return
		}
		panic(obstacle("changes the text"))
	case *unknown:
		if address.own {
			return
		}
	}
	panic(changesState)
}

func withPart(whole value, steps []int, part value) value {
	if len(steps) == 0 {
		return part
	}
	parts, ok := whole.(aggregate)
	if !ok {
		return &unknown{}
	}
	parts = slices.Clone(parts)
	parts[steps[0]] = withPart(parts[steps[0]], steps[1:], part)
	return parts
}
