package change

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// implicit matches the methods that change a type's ways without being named by a caller.
var implicit = regexp.MustCompile(`^(String|Error|Format|Unwrap|Is|As|WriteTo|ReadFrom|IsZero|AppendText|AppendBinary|(Marshal|Unmarshal)\w+)$`)

// outline is what of a type shows without its private fields.
func outline(obj types.Object) string {
	var text strings.Builder
	if fields, ok := obj.Type().Underlying().(*types.Struct); ok {
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				fmt.Fprintln(&text, f.Name(), f.Type(), fields.Tag(i))
			}
		}
	} else {
		fmt.Fprintln(&text, obj.Type().Underlying())
	}
	for _, t := range []types.Type{obj.Type(), types.NewPointer(obj.Type())} {
		for method := range types.NewMethodSet(t).Methods() {
			if implicit.MatchString(method.Obj().Name()) {
				fmt.Fprintln(&text, t, method.Obj().Name())
			}
		}
	}
	return text.String()
}

func (c *Change) compareTypes() {
	structs := map[string][2]*types.Struct{}
	for side, decls := range c.Decls {
		for key, one := range decls {
			if _, ok := one.Object.(*types.TypeName); !ok {
				continue
			}
			other := c.Decls[1-side][key]
			if other == nil {
				c.replaced[key] = true
				continue
			}
			c.moved[key] = c.moved[key] || outline(one.Object) != outline(other.Object)
			a, isStruct := one.Object.Type().Underlying().(*types.Struct)
			b, bothStructs := other.Object.Type().Underlying().(*types.Struct)
			if !isStruct || !bothStructs {
				c.replaced[key] = one.Object.Type().Underlying().String() != other.Object.Type().Underlying().String()
			} else if side == Old {
				structs[key] = [2]*types.Struct{a, b}
			}
		}
	}
	c.moveHolders()
	maps.DeleteFunc(c.replaced, func(_ string, is bool) bool { return !is })
	c.Replaced = slices.Sorted(maps.Keys(c.replaced))
	for _, key := range slices.Sorted(maps.Keys(structs)) {
		c.compareFields(key, structs[key])
	}
}

// moveHolders marks the types that hold one whose outline changed. Printing or encoding them shows it.
func (c *Change) moveHolders() {
	for more := true; more; {
		more = false
		for key, holder := range c.Decls[New] {
			if !isType(holder.Object) || c.moved[key] {
				continue
			}
			for used := range holder.Uses {
				if held := c.Decls[New][used]; held != nil && isType(held.Object) && c.moved[used] {
					c.moved[key], more = true, true
				}
			}
		}
	}
}

func isType(obj types.Object) bool {
	_, ok := obj.(*types.TypeName)
	return ok
}

func (c *Change) compareFields(key string, versions [2]*types.Struct) {
	for side, fields := range versions {
		others := slices.Collect(versions[1-side].Fields())
		for f := range fields.Fields() {
			i := slices.IndexFunc(others, func(other *types.Var) bool { return other.Name() == f.Name() })
			if i >= 0 && others[i].Type().String() == f.Type().String() && c.Fits(f.Type()) {
				continue
			}
			c.reshaped[key], c.Unshared = true, append(c.Unshared, key+"."+f.Name())
			if i >= 0 {
				c.moved[Key(f)] = true
			} else if side == New {
				c.addedFields[Key(f)] = true
			}
		}
	}
}

// Fits reports whether a type means the same in both versions, apart from the fields of structs.
func (c *Change) Fits(t types.Type) bool {
	fits := true
	EachNamed(t, map[types.Type]bool{}, func(named *types.Named) bool {
		fits = fits && !c.replaced[Key(named.Obj())]
		_, isStruct := named.Underlying().(*types.Struct)
		return !isStruct
	})
	return fits
}

// EachNamed visits the named types in t, and goes into those for which visit says so.
func EachNamed(t types.Type, seen map[types.Type]bool, visit func(*types.Named) bool) {
	if t = types.Unalias(t); seen[t] {
		return
	}
	seen[t] = true
	var inner []types.Type
	switch t := t.(type) {
	case *types.Named:
		if inner = slices.Collect(t.TypeArgs().Types()); visit(t) {
			inner = append(inner, t.Underlying())
		}
	case *types.Struct:
		for f := range t.Fields() {
			inner = append(inner, f.Type())
		}
	case *types.Tuple:
		for v := range t.Variables() {
			inner = append(inner, v.Type())
		}
	case *types.Signature:
		inner = []types.Type{t.Params(), t.Results()}
	case *types.Map:
		inner = []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		inner = []types.Type{t.Elem()}
	}
	for _, t := range inner {
		EachNamed(t, seen, visit)
	}
}

// Reshaped reports whether a struct type has other fields in the two versions.
func (c *Change) Reshaped(key string) bool { return c.reshaped[key] }

// AddedField reports whether only the new version of a struct has the field with this key.
func (c *Change) AddedField(key string) bool { return c.addedFields[key] }

// NamedOf returns the named type that t is or points to, or nil.
func NamedOf(t types.Type) *types.Named {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}
