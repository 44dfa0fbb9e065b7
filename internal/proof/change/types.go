package change

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"

	"whet.example/whet/internal/toolchain/source"
)

// alteration is a change to a type that code can notice without naming what changed.
type alteration struct {
	what  string // the name of a method, or one of the constants below
	added bool   // a method that only the new version has
	// requires has the other packages that an added method's parameters name. Only code that
	// uses those can call it, as with MarshalXML and encoding/xml.
	requires []string
}

func addedMethod(method types.Object) alteration {
	a := alteration{what: method.Name(), added: true}
	for v := range method.(*types.Func).Signature().Params().Variables() {
		if named := NamedOf(v.Type()); named != nil && named.Obj().Pkg() != nil && named.Obj().Pkg() != method.Pkg() {
			a.requires = append(a.requires, named.Obj().Pkg().Path())
		}
	}
	return a
}

const (
	exportedFields = "#exported" // also any change to a type that is no struct
	privateFields  = "#private"
	fieldTags      = "#tags"
)

func (a alteration) isMethod() bool { return a.what[0] != '#' }

// conventional matches the methods that the standard library looks for in any value.
var conventional = regexp.MustCompile(`^(String|GoString|Error|Format|Unwrap|Is|As|IsZero|LogValue|Value|Scan|` +
	`WriteTo|ReadFrom|AppendText|AppendBinary|Gob(En|De)code|(Marshal|Unmarshal)\w+)$`)

// compareTypes finds the types that are replaced, reshaped or altered.
func (c *Change) compareTypes() {
	var kept []string
	for side, decls := range c.Decls {
		for key, d := range decls {
			other := c.Decls[1-side][key]
			switch {
			case !is[*types.TypeName](d):
			case !is[*types.TypeName](other):
				c.replaced[key] = true
			case side == Old:
				kept = append(kept, key)
			}
		}
	}
	slices.Sort(kept)
	for _, key := range kept {
		before, now := c.Decls[Old][key].Object.Type(), c.Decls[New][key].Object.Type()
		if hasKind[*types.Struct](before) && hasKind[*types.Struct](now) {
			c.compareLayouts(key, structOf(before), structOf(now))
		} else if typeText(before.Underlying()) != typeText(now.Underlying()) {
			c.replaced[key] = true
			// The values of an interface are what they were, whatever methods it lists.
			if !types.IsInterface(before) || !types.IsInterface(now) {
				c.alter(key, alteration{what: exportedFields})
			}
		}
		c.compareMethods(key, before, now)
	}
	c.Replaced = slices.Sorted(maps.Keys(c.replaced))
	for _, key := range kept {
		before, now := c.Decls[Old][key].Object.Type(), c.Decls[New][key].Object.Type()
		if hasKind[*types.Struct](before) && hasKind[*types.Struct](now) {
			c.compareFields(key, [2]*types.Struct{structOf(before), structOf(now)})
		}
	}
}

func (c *Change) alter(key string, a alteration) {
	c.altered[key] = append(c.altered[key], a)
	if a.what != privateFields {
		c.moved[key] = true
	}
}

func (c *Change) compareLayouts(key string, before, now *types.Struct) {
	spell := func(fields *types.Struct) map[string]string {
		texts := map[string]string{}
		for i := range fields.NumFields() {
			field := fields.Field(i)
			text := fmt.Sprintln(field.Name(), field.Type(), field.Embedded())
			texts[privateFields] += text
			// The exported fields of an embedded struct show even if its own name is private.
			if field.Exported() || field.Embedded() {
				texts[exportedFields] += text
			}
			if fields.Tag(i) != "" {
				texts[fieldTags] += fmt.Sprintln(field.Name(), fields.Tag(i))
			}
		}
		return texts
	}
	old, changed := spell(before), spell(now)
	for _, what := range []string{exportedFields, privateFields, fieldTags} {
		if old[what] != changed[what] {
			c.alter(key, alteration{what: what})
		}
	}
}

// compareMethods finds the methods that a type or its pointer has gained or lost, or now has from
// an embedded field or no longer.
func (c *Change) compareMethods(key string, before, now types.Type) {
	if types.IsInterface(before) && types.IsInterface(now) {
		return
	}
	var origins [2]map[string]string
	for side, t := range []types.Type{before, now} {
		origins[side] = map[string]string{}
		for _, receiver := range []types.Type{t, types.NewPointer(t)} {
			for method := range types.NewMethodSet(receiver).Methods() {
				origins[side][method.Obj().Name()] += Key(method.Obj()) + typeText(method.Type())
			}
		}
	}
	for name, origin := range origins[Old] {
		// Reflection, as in a template, can have called any exported method.
		removed := origins[New][name] == "" && token.IsExported(name)
		if origins[New][name] != origin && (removed || c.isSought(name)) {
			c.alter(key, alteration{what: name})
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(now)).Methods() {
		if name := method.Obj().Name(); origins[Old][name] == "" && c.isSought(name) {
			c.alter(key, addedMethod(method.Obj()))
		}
	}
}

// isSought reports whether code may look for a method of this name in a value: it is conventional,
// a compared package asserts an interface with it, or a package that they import declares one.
func (c *Change) isSought(name string) bool {
	if c.sought == nil {
		c.sought = map[string]bool{}
		for side := range c.loaded {
			for _, pkg := range c.loaded[side] {
				c.addSought(side, pkg)
			}
		}
	}
	return c.sought[name] || conventional.MatchString(name)
}

func (c *Change) addSought(side int, pkg *source.Package) {
	add := func(t types.Type) {
		if methods, ok := t.Underlying().(*types.Interface); ok {
			for method := range methods.Methods() {
				c.sought[method.Name()] = true
			}
		}
	}
	for cursor := range pkg.Root.Preorder((*ast.TypeAssertExpr)(nil), (*ast.CaseClause)(nil), (*ast.InterfaceType)(nil)) {
		asserted := assertedBy(pkg.Info, cursor.Node())
		if declared, ok := cursor.Node().(*ast.InterfaceType); ok && slices.Contains(pkg.Imports, "reflect") {
			asserted = append(asserted, declared) // for Type.Implements
		}
		for _, e := range asserted {
			add(typeOf(pkg.Info, e))
		}
	}
	for _, imported := range pkg.Types.Imports() {
		if c.loaded[side][imported.Path()] != nil {
			continue
		}
		for _, name := range imported.Scope().Names() {
			if obj, ok := imported.Scope().Lookup(name).(*types.TypeName); ok {
				add(obj.Type())
			}
		}
	}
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
