package effects

import (
	"go/types"
	"slices"
)

// cell is the kind of place that a read or a write touches. Two accesses to one object conflict only
// if their cells overlap. It is made of names, so that it means the same in every package.
type cell struct {
	// kind is the shape of the value that is stored there. If it is empty, the cell overlaps every other.
	kind string
	// label is the field's name, or elementLabel, or anyLabel.
	label string
}

var anyCell = cell{}

func (c cell) overlaps(d cell) bool {
	if c.kind == "" || d.kind == "" {
		return true
	}
	return c.kind == d.kind && (c.label == d.label || c.label == anyLabel || d.label == anyLabel)
}

// mostCells is how many cells of one value are told apart.
const mostCells = 24

// leaves yields the parts of a value that are neither structs nor arrays, each with its label.
func leaves(t types.Type, label string, yield func(types.Type, string)) {
	if isTypeParam(t) {
		yield(t, anyLabel) // it may be a struct, whose fields have their own names
		return
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for field := range u.Fields() {
			leaves(field.Type(), field.Name(), yield)
		}
	case *types.Array:
		leaves(u.Elem(), elementLabel, yield)
	default:
		yield(t, label)
	}
}

// comparesByAddress reports whether == on values of a type may compare addresses.
func comparesByAddress(t types.Type) (yes bool) {
	leaves(t, anyLabel, func(leaf types.Type, _ string) {
		yes = yes || types.IsInterface(leaf) || is[*types.Pointer](leaf.Underlying()) || is[*types.Chan](leaf.Underlying())
	})
	return yes
}

// listsAddresses reports whether t is a slice or a map in which a search may compare addresses.
func listsAddresses(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Slice:
		return comparesByAddress(u.Elem())
	case *types.Map:
		return comparesByAddress(u.Key()) || comparesByAddress(u.Elem())
	}
	return false
}

// cellsOf returns the cells that an access to a whole value touches.
func cellsOf(t types.Type, label string) (cells []cell) {
	leaves(t, label, func(leaf types.Type, label string) {
		if c := (cell{kindOf(leaf), label}); !slices.Contains(cells, c) {
			cells = append(cells, c)
		}
	})
	if len(cells) > mostCells {
		return []cell{anyCell}
	}
	return cells
}

// kindOf names the types between which a pointer can be converted. It goes no deeper than it can be sure of.
func kindOf(t types.Type) string {
	if isTypeParam(t) {
		return ""
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return types.Typ[u.Kind()].Name() // byte and uint8 are one kind
	case *types.Slice:
		return "slice"
	case *types.Map:
		return "map"
	case *types.Pointer:
		return "pointer"
	}
	return "other"
}

// mapCell is the cell for the entries of any map. A map's entries have no address, so nothing else overlaps them.
var mapCell = cell{"entries", elementLabel}

// channelCell is the cell for what a channel holds, and whether it is closed.
var channelCell = cell{"channel", elementLabel}

// patternCell is the cell for a Regexp, which only Longest and UnmarshalText change.
var patternCell = cell{"pattern", anyLabel}

// elementCells returns the cells of what a slice, a map or a pointer to an array refers to.
func elementCells(t types.Type) []cell {
	switch u := t.Underlying().(type) {
	case *types.Slice:
		return cellsOf(u.Elem(), elementLabel)
	case *types.Map:
		return []cell{mapCell}
	case *types.Pointer:
		return cellsOf(u.Elem(), anyLabel)
	case *types.Basic:
		return nil // the bytes of a string do not change
	}
	return []cell{anyCell}
}

// constantTypes are library types whose values do not change once they are in use.
var constantTypes = []string{"*time.Location", "*net/url.Userinfo", "*strings.Replacer", "net/netip.Addr", "*encoding/base64.Encoding", "reflect.Type"}

// Immutable reports whether nothing that such a value refers to can change.
func Immutable(t types.Type) bool { return len(reachableCells(t, 0)) == 0 }

// Interchangeable reports whether a copy of such a value is as good as a new one. It is Immutable, and == cannot
// tell the two apart, as it does two times whose zones are equal and not the same.
func Interchangeable(t types.Type) bool { return Immutable(t) && !holdsConstantPointer(t) }

// holdsConstantPointer reports whether a value is or contains a pointer among constantTypes.
func holdsConstantPointer(t types.Type) (found bool) {
	leaves(t, anyLabel, func(leaf types.Type, _ string) {
		found = found || (is[*types.Pointer](leaf.Underlying()) && slices.Contains(constantTypes, types.Unalias(leaf).String()))
	})
	return found
}

// SeemsImmutable is Immutable, except that it takes no one to change a Regexp. It is only for wording a finding.
func SeemsImmutable(t types.Type) bool {
	return !slices.ContainsFunc(reachableCells(t, 0), func(c cell) bool { return c != patternCell })
}

// holdsOnlyImmutable reports whether all that a slice, a map or a pointer refers to can be copied out of it, and share nothing.
func holdsOnlyImmutable(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Map:
		return Interchangeable(u.Key()) && Interchangeable(u.Elem())
	case *types.Slice:
		return Interchangeable(u.Elem())
	case *types.Pointer:
		return Interchangeable(u.Elem())
	}
	return false
}

// reachableCells returns the cells of all the memory that a value leads to.
func reachableCells(t types.Type, depth int) (cells []cell) {
	if slices.Contains(constantTypes, types.Unalias(t).String()) {
		return nil
	}
	if types.Unalias(t).String() == "*regexp.Regexp" {
		return []cell{patternCell}
	}
	if depth > longestPath || isTypeParam(t) {
		return []cell{anyCell}
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for field := range u.Fields() {
			cells = append(cells, reachableCells(field.Type(), depth+1)...)
		}
		return cells
	case *types.Array:
		return reachableCells(u.Elem(), depth)
	case *types.Map:
		return slices.Concat(elementCells(t), reachableCells(u.Key(), depth+1), reachableCells(u.Elem(), depth+1))
	case *types.Slice:
		return append(elementCells(t), reachableCells(u.Elem(), depth+1)...)
	case *types.Pointer:
		return append(elementCells(t), reachableCells(u.Elem(), depth+1)...)
	case *types.Basic:
		if u.Kind() != types.UnsafePointer && u.Kind() != types.Invalid {
			return nil
		}
	}
	return []cell{anyCell}
}

// labelsOf returns the labels of the parts of a value that can refer to memory.
func labelsOf(t types.Type, label string) (labels []string) {
	leaves(t, label, func(leaf types.Type, label string) {
		if refers(leaf) && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	})
	return labels
}

// refers reports whether a value that is neither a struct nor an array can refer to memory.
// A string does: it can keep a larger text alive, and unsafe can lay one over a buffer.
func refers(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return !ok || basic.Info()&types.IsString != 0 || basic.Kind() == types.UnsafePointer
}

func isTypeParam(t types.Type) bool { return is[*types.TypeParam](types.Unalias(t)) }

// mayBe reports whether a type is of the kind T, or is a type parameter, which may stand for one.
func mayBe[T types.Type](t types.Type) bool { return is[T](t.Underlying()) || isTypeParam(t) }

// isAggregate reports whether a value is a struct or an array.
func isAggregate(t types.Type) bool {
	return is[*types.Struct](t.Underlying()) || is[*types.Array](t.Underlying())
}

// holdsInterface reports whether comparing or hashing such a value can panic.
func holdsInterface(t types.Type) (found bool) {
	leaves(t, anyLabel, func(leaf types.Type, _ string) { found = found || types.IsInterface(leaf) })
	return found
}

func hasInfo(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func is[T any](x any) bool {
	_, ok := x.(T)
	return ok
}
