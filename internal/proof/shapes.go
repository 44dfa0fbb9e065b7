package proof

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// shapes is how the types of two versions differ.
type shapes struct {
	// replaced types are in one version only, or are of another kind, so no value fits both.
	replaced map[string]bool
	// reshaped structs have other fields. unshared names those as path.Type.field.
	reshaped    map[string]bool
	unshared    []string
	addedFields map[string]bool
}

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

func (d *delta) compareTypes() {
	d.shapes = shapes{replaced: map[string]bool{}, reshaped: map[string]bool{}, addedFields: map[string]bool{}}
	structs := map[string][2]*types.Struct{}
	for side, decls := range d.decls {
		for key, one := range decls {
			if _, ok := one.obj.(*types.TypeName); !ok {
				continue
			}
			other := d.decls[1-side][key]
			if other == nil {
				d.replaced[key] = true
				continue
			}
			d.moved[key] = d.moved[key] || outline(one.obj) != outline(other.obj)
			a, isStruct := one.obj.Type().Underlying().(*types.Struct)
			b, bothStructs := other.obj.Type().Underlying().(*types.Struct)
			if !isStruct || !bothStructs {
				d.replaced[key] = one.obj.Type().Underlying().String() != other.obj.Type().Underlying().String()
			} else if side == oldSide {
				structs[key] = [2]*types.Struct{a, b}
			}
		}
	}
	d.moveHolders()
	maps.DeleteFunc(d.replaced, func(_ string, is bool) bool { return !is })
	for _, key := range slices.Sorted(maps.Keys(structs)) {
		d.compareFields(key, structs[key])
	}
}

// moveHolders marks the types that hold one whose outline changed. Printing or encoding them shows it.
func (d *delta) moveHolders() {
	for more := true; more; {
		more = false
		for key, holder := range d.decls[newSide] {
			if !isType(holder.obj) || d.moved[key] {
				continue
			}
			for used := range holder.uses {
				if held := d.decls[newSide][used]; held != nil && isType(held.obj) && d.moved[used] {
					d.moved[key], more = true, true
				}
			}
		}
	}
}

func isType(obj types.Object) bool {
	_, ok := obj.(*types.TypeName)
	return ok
}

func (d *delta) compareFields(key string, versions [2]*types.Struct) {
	for side, fields := range versions {
		others := slices.Collect(versions[1-side].Fields())
		for f := range fields.Fields() {
			i := slices.IndexFunc(others, func(other *types.Var) bool { return other.Name() == f.Name() })
			if i >= 0 && others[i].Type().String() == f.Type().String() && d.fits(f.Type()) {
				continue
			}
			d.reshaped[key], d.unshared = true, append(d.unshared, key+"."+f.Name())
			if i >= 0 {
				d.moved[keyOf(f)] = true
			} else if side == newSide {
				d.addedFields[keyOf(f)] = true
			}
		}
	}
}

// fits reports whether a type means the same in both versions, apart from the fields of structs.
func (d *delta) fits(t types.Type) bool {
	fits := true
	eachNamed(t, map[types.Type]bool{}, func(named *types.Named) bool {
		fits = fits && !d.replaced[keyOf(named.Obj())]
		_, isStruct := named.Underlying().(*types.Struct)
		return !isStruct
	})
	return fits
}

// eachNamed visits the named types in t, and goes into those for which visit says so.
func eachNamed(t types.Type, seen map[types.Type]bool, visit func(*types.Named) bool) {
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
		eachNamed(t, seen, visit)
	}
}

// holdsLock reports whether a mutex lies in a value, or behind its pointers.
func holdsLock(t types.Type) (holds bool) {
	eachNamed(t, map[types.Type]bool{}, func(named *types.Named) bool {
		key := keyOf(named.Obj())
		holds = holds || key == "sync.Mutex" || key == "sync.RWMutex"
		return !strings.HasPrefix(key, "sync.")
	})
	return holds
}

// signatureText leaves out the names of parameters, and the receiver.
func signatureText(s *types.Signature) string {
	text := fmt.Sprint(s.Variadic())
	for param := range s.TypeParams().TypeParams() {
		text += " " + param.Constraint().String()
	}
	for _, tuple := range []*types.Tuple{s.Params(), s.Results()} {
		for v := range tuple.Variables() {
			text += " " + anyWord.ReplaceAllString(v.Type().String(), "${1}interface{}")
		}
		text += ";"
	}
	return text
}
