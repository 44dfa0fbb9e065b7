package change

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"
)

// This file finds the places at which unchanged code depends on something that has changed.

// dependence is how an expression depends on the change.
type dependence int

const (
	// indirect: it shows an altered type to code that inspects it, or copies or compares all of it.
	// Or it names a variable that holds a changed function literal.
	indirect dependence = iota + 1
	// onValue: it names a value that differs, so it is as good as edited.
	onValue
)

// dependences returns the expressions of a declaration that depend on the change. It may be called
// once the types and values have been compared.
func (c *Change) dependences(d *Decl) map[ast.Node]dependence {
	if found, ok := c.depends[d]; ok {
		return found
	}
	found := map[ast.Node]dependence{}
	c.depends[d] = found
	for _, e := range c.uses(d) {
		if c.canTell(e) {
			found[e.expr] = indirect
		}
	}
	for n := range ast.Preorder(d.Node) {
		for _, e := range assertedBy(d.Info, n) {
			if named := NamedOf(typeOf(d.Info, e)); named != nil && c.replaced[Key(named.Obj())] {
				found[e] = onValue // an interface with other methods matches other values
			}
		}
		e, ok := n.(ast.Expr)
		if !ok {
			continue
		}
		if id, ok := e.(*ast.Ident); ok && c.differsInValue(d.Info.Uses[id]) {
			found[e] = onValue
		} else if ok && len(c.holders) > 0 && c.holders[Key(d.Info.Uses[id])] {
			found[e] = max(found[e], indirect)
		}
		if named := NamedOf(typeOf(d.Info, e)); len(c.replaced) > 0 && named != nil && c.changedKind(Key(named.Obj())) {
			found[e] = onValue
		}
	}
	return found
}

// changedKind reports whether both versions have a type, with different underlying types.
func (c *Change) changedKind(key string) bool { return c.replaced[key] && c.moved[key] }

func (c *Change) showsAlteredType(d *Decl) bool {
	return slices.ContainsFunc(c.uses(d), c.canTell)
}

// canTell reports whether a use can turn out differently because a type was altered.
func (c *Change) canTell(u use) bool {
	for _, alterations := range c.alteredIn(u) {
		for _, a := range alterations {
			if u.to == nil && !a.isMethod() {
				return true
			}
			if u.to != nil && c.notices(u, a) {
				return true
			}
		}
	}
	return false
}

// alteredIn returns the alterations of the types that a use reaches.
func (c *Change) alteredIn(u use) map[string][]alteration {
	found := map[string][]alteration{}
	add := func(named *types.Named) bool {
		if key := Key(named.Obj()); c.altered[key] != nil {
			found[key] = c.altered[key]
		}
		return true
	}
	switch {
	case u.to == nil:
		eachPart(u.from, add)
	case u.to.Underlying().(*types.Interface).NumMethods() > 0:
		// The receiver of such an interface calls its methods, and may look for others.
		if named := NamedOf(u.from); named != nil {
			add(named)
		}
		for key, alterations := range found {
			found[key] = slices.DeleteFunc(slices.Clone(alterations), func(a alteration) bool { return !a.isMethod() })
		}
	default:
		text := u.from.String()
		if c.held[text] == nil {
			EachNamed(u.from, map[types.Type]bool{}, add)
			c.held[text] = found
		}
		return c.held[text]
	}
	return found
}

// eachPart visits the named types that lie in a value's own memory.
func eachPart(t types.Type, visit func(*types.Named) bool) {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		visit(named)
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		for field := range t.Fields() {
			eachPart(field.Type(), visit)
		}
	case *types.Array:
		eachPart(t.Elem(), visit)
	}
}

// inspectors says what some packages of the standard library look for in a value that they are handed.
var inspectors = map[string][]string{
	"fmt": {exportedFields, privateFields, "String", "GoString", "Format", "Error", "Scan", "WriteString", "Write"},
	"log": {exportedFields, privateFields, "String", "GoString", "Format", "Error"},
	"encoding/json": {
		exportedFields, fieldTags, "MarshalJSON", "UnmarshalJSON", "MarshalText", "UnmarshalText", "AppendText", "IsZero",
	},
	"encoding/xml": {exportedFields, fieldTags, "MarshalXML", "UnmarshalXML", "MarshalText", "UnmarshalText"},
}

// notices reports whether the code that receives an interface may notice an alteration of a type in it.
func (c *Change) notices(u use, a alteration) bool {
	key, path := Key(u.callee), ""
	if key != "" {
		path = u.callee.Pkg().Path()
	}
	if sought, known := inspectors[path]; known && u.to.Underlying().(*types.Interface).Empty() {
		decodes := strings.HasPrefix(u.callee.Name(), "Unmarshal") || strings.HasPrefix(u.callee.Name(), "Decode")
		if a.isMethod() && strings.HasPrefix(path, "encoding/") && decodes != strings.HasPrefix(a.what, "Unmarshal") {
			return false
		}
		return slices.ContainsFunc(sought, func(what string) bool { return strings.HasPrefix(a.what, what) })
	}
	switch {
	case a.what == privateFields:
		return key == "reflect.DeepEqual" || path == "encoding/binary" || path == "log/slog" || c.formats(key)
	case a.added && slices.Contains([]string{"sync", "sync/atomic", "container/list", "context", "slices", "maps"}, path):
		// These only keep the value. Wherever it goes from there, the new method's own sites are needed.
		return false
	case a.added && key != "":
		return !slices.ContainsFunc(a.requires, func(required string) bool { return !c.mayUse(u.callee, required) })
	}
	return true
}

// mayUse reports whether a function, or what it leads to, may use a package.
func (c *Change) mayUse(fn types.Object, path string) bool {
	graph := c.Programs[New].Graph
	imports := func(importer string) bool {
		p := graph.Package(importer)
		if p == nil || c.loaded[New][importer] != nil {
			return importer == path
		}
		// Imports does not look into the standard library, where fmt and the encoders are widely used.
		return graph.Imports([]string{importer}, path) || (p.Standard && importer == fn.Pkg().Path() && importer != "reflect")
	}
	if c.Decls[New][Key(fn)] == nil {
		return c.loaded[New][fn.Pkg().Path()] != nil || imports(fn.Pkg().Path())
	}
	return slices.ContainsFunc(c.Beneath(New, Key(fn)), func(key string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(c.Decls[New][key].Uses)), imports)
	})
}

// formats reports whether a function of the compared packages is like Printf.
func (c *Change) formats(key string) bool {
	d := c.Decls[New][key]
	if d == nil || d.Func == nil || !d.Object.(*types.Func).Signature().Variadic() {
		return false
	}
	return d.Uses["fmt"] || d.Uses["log"] || d.Uses["log/slog"]
}

// findersOf lists the declarations that hand a method's receiver to code which may look for the
// method, as json.Marshal does.
func (c *Change) findersOf(method *Decl) []string {
	if keys, ok := c.finders[method.Key]; ok {
		return keys
	}
	receiver := NamedOf(method.Object.(*types.Func).Signature().Recv().Type())
	var keys []string
	if receiver != nil && c.isSought(method.Object.Name()) && c.Func(method.Key) != nil {
		// The search for altered types serves, with this method as the only alteration.
		search := *c
		search.altered = map[string][]alteration{Key(receiver.Obj()): {addedMethod(method.Object)}}
		search.held = map[string]map[string][]alteration{}
		for _, key := range slices.Sorted(maps.Keys(c.Decls[New])) {
			if search.showsAlteredType(c.Decls[New][key]) {
				keys = append(keys, key)
			}
		}
	}
	c.finders[method.Key] = keys
	return keys
}
