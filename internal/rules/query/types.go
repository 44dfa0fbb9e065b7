package query

import (
	"go/token"
	"go/types"
	"slices"
)

// BytesOf returns the size of a type, or 0 if that depends on a type parameter.
func (f *Function) BytesOf(t types.Type) int64 {
	if EmbedsType(t, func(t types.Type) bool {
		return Is[*types.TypeParam](types.Unalias(t)) || Is[*types.Tuple](t) || IsKind(t, types.Invalid) || HasInfo(t, types.IsUntyped)
	}) {
		return 0
	}
	return max(0, f.Package.Sizes.Sizeof(t))
}

// EmbedsType reports whether t, or a field or element that lies within its own memory, satisfies match.
func EmbedsType(t types.Type, match func(types.Type) bool) bool {
	if match(t) {
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return EmbedsType(t.Elem(), match)
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(v *types.Var) bool { return EmbedsType(v.Type(), match) })
	}
	return false
}

// TextForm is one of the three forms of text.
type TextForm int

const (
	NotText TextForm = iota
	AsString
	AsBytes
	AsRunes
)

func (t TextForm) String() string { return [...]string{"", "string", "[]byte", "[]rune"}[t] }

func TextFormOf(t types.Type) TextForm {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		for _, form := range []types.Type{types.Typ[types.String], types.NewSlice(types.Typ[types.Byte])} {
			only := types.NewInterfaceType(nil, []types.Type{types.NewUnion([]*types.Term{types.NewTerm(true, form)})}).Complete()
			if types.Satisfies(param, only) {
				return TextFormOf(form)
			}
		}
	}
	slice, _ := t.Underlying().(*types.Slice)
	switch {
	case HasInfo(t, types.IsString):
		return AsString
	case IsBytes(t):
		return AsBytes
	case slice != nil && IsPlain(slice.Elem(), types.Rune):
		return AsRunes
	}
	return NotText
}

// NeedsBox reports whether a value of this type is allocated when it is put in an interface.
func NeedsBox(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return t.Info()&(types.IsNumeric|types.IsString) != 0
	case *types.Struct:
		return t.NumFields() > 1 || (t.NumFields() == 1 && NeedsBox(t.Field(0).Type()))
	case *types.Slice, *types.Array:
		return true
	}
	return false
}

// NamesTypeAt reports whether typeLabel's text means t at pos.
func (f *Function) NamesTypeAt(t types.Type, pos token.Pos) bool {
	switch t := t.(type) {
	case *types.Pointer:
		return f.NamesTypeAt(t.Elem(), pos)
	case *types.Basic:
		return f.Lookup(t.Name(), pos) == types.Universe.Lookup(t.Name())
	case *types.Named:
		return t.TypeArgs().Len() == 0 && t.Obj().Pkg() == f.Package.Types && f.Lookup(t.Obj().Name(), pos) == t.Obj()
	}
	return false
}

func HasInfo(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func IsKind(t types.Type, kinds ...types.BasicKind) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && slices.Contains(kinds, basic.Kind())
}

// IsPlain reports whether t is the predeclared type of that kind, and not one defined from it.
func IsPlain(t types.Type, kind types.BasicKind) bool {
	return types.Identical(types.Default(t), types.Typ[kind])
}

func IsBytes(t types.Type) bool {
	slice, ok := t.Underlying().(*types.Slice)
	return ok && IsPlain(slice.Elem(), types.Byte)
}

// ArrayOf returns the array that t is or points to, or nil.
func ArrayOf(t types.Type) *types.Array {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	array, _ := t.Underlying().(*types.Array)
	return array
}

// ZeroOf spells the zero value of a type, given how the type is spelled. It returns "" for a type parameter.
func ZeroOf(t types.Type, spelled string) string {
	switch {
	case Is[*types.TypeParam](types.Unalias(t)):
		return ""
	case HasInfo(t, types.IsString):
		return `""`
	case HasInfo(t, types.IsNumeric):
		return "0"
	case HasInfo(t, types.IsBoolean):
		return "false"
	case Is[*types.Struct](t.Underlying()), Is[*types.Array](t.Underlying()):
		return spelled + "{}"
	}
	return "nil"
}
