package change

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// This file finds the places at which unchanged code depends on something that has changed.

// dependence is how an expression depends on the change.
type dependence int

const (
	// onType: it shows an altered type to code that inspects it, or copies or compares all of it.
	onType dependence = iota + 1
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
			found[e.expr] = onType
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
		if id, ok := e.(*ast.Ident); ok && Key(d.Info.Uses[id]) != "" {
			if used := d.Info.Uses[id]; c.isMovedValue(Key(used)) || c.moved[used.Pkg().Path()] {
				found[e] = onValue
			}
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

// use is a place at which a value is handled as a whole, without its fields and methods being named.
type use struct {
	expr ast.Expr
	from types.Type
	// to is the interface that the value is converted to. It is nil if the value is copied or compared.
	to types.Type
	// callee is the function that receives the interface, or nil.
	callee types.Object
}

// uses lists those of a declaration, if any type has been altered.
func (c *Change) uses(d *Decl) []use {
	if len(c.altered) == 0 {
		return nil
	}
	f := useFinder{info: d.Info}
	ast.PreorderStack(d.Node, nil, func(n ast.Node, stack []ast.Node) bool {
		f.visit(n, stack)
		return true
	})
	return f.found
}

type useFinder struct {
	info  *types.Info
	found []use
}

func (f *useFinder) visit(n ast.Node, stack []ast.Node) {
	switch n := n.(type) {
	case *ast.CallExpr:
		f.call(n)
	case *ast.AssignStmt:
		f.assign(n.Rhs, nil, func(i int) types.Type { return typeOf(f.info, n.Lhs[i]) })
		for _, target := range n.Lhs {
			f.copies(target)
		}
	case *ast.ValueSpec:
		f.assign(n.Values, nil, func(i int) types.Type { return typeOf(f.info, n.Names[i]) })
	case *ast.ReturnStmt:
		if results := resultsAround(f.info, stack); results != nil {
			f.assign(n.Results, nil, func(i int) types.Type { return results.At(i).Type() })
		}
	case *ast.SendStmt:
		if channel, ok := typeOf(f.info, n.Chan).Underlying().(*types.Chan); ok {
			f.assign([]ast.Expr{n.Value}, nil, func(int) types.Type { return channel.Elem() })
		}
	case *ast.CompositeLit:
		f.elements(n)
	case *ast.BinaryExpr:
		if n.Op == token.EQL || n.Op == token.NEQ {
			f.found = append(f.found, use{expr: n, from: typeOf(f.info, n.X)})
		}
	case *ast.IndexExpr:
		if m, ok := typeOf(f.info, n.X).Underlying().(*types.Map); ok {
			f.found = append(f.found, use{expr: n, from: m.Key()})
		}
	case *ast.Ident:
		// Generic code can convert its type arguments to interfaces.
		for t := range f.info.Instances[n].TypeArgs.Types() {
			f.found = append(f.found, use{n, t, types.NewInterfaceType(nil, nil), f.info.Uses[n]})
		}
	}
}

// assign adds the uses among values that are assigned to variables of some types.
func (f *useFinder) assign(sources []ast.Expr, callee types.Object, wanted func(int) types.Type) {
	for i, e := range sources {
		f.copies(e)
		from := []types.Type{typeOf(f.info, e)}
		if tuple, ok := from[0].(*types.Tuple); ok {
			from = nil
			for v := range tuple.Variables() {
				from = append(from, v.Type())
			}
		}
		for j, t := range from {
			if to := wanted(i + j); types.IsInterface(to) && !types.IsInterface(t) {
				f.found = append(f.found, use{e, t, to, callee})
			}
		}
	}
}

// copies adds a use if a whole struct is read or written through a pointer, as a Clone or a Reset does.
func (f *useFinder) copies(e ast.Expr) {
	if isNode[*ast.StarExpr](ast.Unparen(e)) && f.info.Types[e].IsValue() {
		f.found = append(f.found, use{expr: e, from: typeOf(f.info, e)})
	}
}

func (f *useFinder) call(call *ast.CallExpr) {
	if tv := f.info.Types[call.Fun]; tv.IsType() {
		f.assign(call.Args, nil, func(int) types.Type { return tv.Type })
		return
	}
	signature, ok := typeOf(f.info, call.Fun).Underlying().(*types.Signature)
	if !ok || signature.Params().Len() == 0 {
		return
	}
	last := signature.Params().Len() - 1
	f.assign(call.Args, typeutil.Callee(f.info, call), func(i int) types.Type {
		t := signature.Params().At(min(i, last)).Type()
		if slice, ok := t.(*types.Slice); ok && i >= last && signature.Variadic() && !call.Ellipsis.IsValid() {
			return slice.Elem()
		}
		return t
	})
}

func (f *useFinder) elements(literal *ast.CompositeLit) {
	t := typeOf(f.info, literal)
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	for i, e := range literal.Elts {
		var to types.Type = types.Typ[types.Invalid]
		pair, keyed := e.(*ast.KeyValueExpr)
		if keyed {
			e = pair.Value
		}
		switch t := t.Underlying().(type) {
		case *types.Struct:
			if keyed {
				to = typeOf(f.info, pair.Key)
			} else if i < t.NumFields() {
				to = t.Field(i).Type()
			}
		case interface{ Elem() types.Type }:
			to = t.Elem()
		}
		f.assign([]ast.Expr{e}, nil, func(int) types.Type { return to })
	}
}

// resultsAround returns the results of the innermost function on a stack of nodes, or nil.
func resultsAround(info *types.Info, stack []ast.Node) *types.Tuple {
	for _, n := range slices.Backward(stack) {
		var name ast.Expr
		switch n := n.(type) {
		case *ast.FuncLit:
			name = n
		case *ast.FuncDecl:
			name = n.Name
		default:
			continue
		}
		if signature, ok := typeOf(info, name).(*types.Signature); ok {
			return signature.Results()
		}
		break
	}
	return nil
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
	"fmt":           {exportedFields, privateFields, "String", "GoString", "Format", "Error", "Scan", "WriteString", "Write"},
	"log":           {exportedFields, privateFields, "String", "GoString", "Format", "Error"},
	"encoding/json": {exportedFields, fieldTags, "MarshalJSON", "UnmarshalJSON", "MarshalText", "UnmarshalText", "AppendText", "IsZero"},
	"encoding/xml":  {exportedFields, fieldTags, "MarshalXML", "UnmarshalXML", "MarshalText", "UnmarshalText"},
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
	}
	return true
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
		search.altered = map[string][]alteration{Key(receiver.Obj()): {{what: method.Object.Name(), added: true}}}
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
