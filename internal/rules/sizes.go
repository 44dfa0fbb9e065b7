package rules

import (
	"go/types"
	"slices"

	"whet.example/whet/internal/diagnose/evidence"
)

// bytesOf returns the size of a type, or 0 if that depends on a type parameter.
func (f *function) bytesOf(t types.Type) int64 {
	if embedsType(t, func(t types.Type) bool {
		return is[*types.TypeParam](types.Unalias(t)) || is[*types.Tuple](t) || isKind(t, types.Invalid) || hasInfo(t, types.IsUntyped)
	}) {
		return 0
	}
	return max(0, f.Package.Sizes.Sizeof(t))
}

// embedsType reports whether t, or a field or element that lies within its own memory, satisfies match.
func embedsType(t types.Type, match func(types.Type) bool) bool {
	if match(t) {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return embedsType(t.Elem(), match)
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(v *types.Var) bool { return embedsType(v.Type(), match) })
	}
	return false
}

func (f *function) typeLabel(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == f.Package.Types {
			return ""
		}
		return p.Name()
	})
}

// meanAllocation returns the bytes of an average allocation among the costs, or 0 if there is none.
func meanAllocation(costs []evidence.Cost) float64 {
	var bytes, count float64
	for _, c := range costs {
		if c.Kind == evidence.Alloc {
			bytes, count = bytes+c.Bytes, count+c.Allocs
		}
	}
	if count == 0 {
		return 0
	}
	return bytes / count
}

// allocatesAbout reports whether the costs have allocations of the size class that an object of this size gets.
func allocatesAbout(costs []evidence.Cost, size int64) bool {
	return slices.ContainsFunc(costs, func(c evidence.Cost) bool {
		return c.Kind == evidence.Alloc && (c.Size == 0 || (c.Size >= size && c.Size <= size+size/4+16))
	})
}

// worthCompiling reports whether costs are large enough to ask the compiler about, which takes seconds.
func worthCompiling(costs []evidence.Cost) bool {
	share := 0.0
	for _, c := range costs {
		share += c.Share
	}
	return share >= 0.005
}
