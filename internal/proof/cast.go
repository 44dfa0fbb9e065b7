package proof

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/harm"
	"whet.example/whet/internal/toolchain/source"
)

// cast is the functions that the scripts about one function call: itself, then those that make
// its values, look at them, or share variables with it.
type cast struct {
	*stage
	key    string
	err    error // why it cannot be compared
	roles  []*role
	inputs *inputTypes
	// dynamic are the methods of the interfaces that the function returns, as a middleware does.
	dynamic []*types.Selection
	number  int // of its scope on the stage
}

// role is a function that both versions have, with one signature.
type role struct {
	key       string
	funcs     [2]*source.Func
	expr      string     // in the driver
	name      string     // in a test
	signature types.Type // with the receiver
	makes     string     // the struct, if it is a constructor
}

func (r *role) method() bool { return r.funcs[oldSide].Decl.Recv != nil }

// Bounds on a cast. More would leave too few calls to each.
const mostMakers, mostMethods, mostSharing, mostRoles = 3, 20, 6, 40

// declaration finds a function's source in one version. obj may be of the other, or from export data.
func (d *delta) declaration(side int, obj *types.Func) *source.Func {
	pkg := d.load(side, obj.Pkg().Path())
	if pkg == nil {
		return nil
	}
	found := pkg.Types.Scope().Lookup(obj.Name())
	if recv := obj.Signature().Recv(); recv != nil {
		named := namedOf(recv.Type())
		if named == nil || pkg.Types.Scope().Lookup(named.Obj().Name()) == nil {
			return nil
		}
		found, _, _ = types.LookupFieldOrMethod(pkg.Types.Scope().Lookup(named.Obj().Name()).Type(), true, pkg.Types, obj.Name())
	}
	return pkg.Func(found)
}

// load returns a package outside the standard library, or nil.
func (d *delta) load(side int, path string) *source.Package {
	meta := d.programs[side].Graph.Package(path)
	if meta == nil || meta.Standard {
		return nil
	}
	pkg, _ := d.programs[side].Check(meta) // one that cannot be read has nothing to call
	return pkg
}

func (s *stage) role(obj *types.Func) (*role, error) {
	r := &role{key: keyOf(obj), funcs: [2]*source.Func{s.declaration(oldSide, obj), s.declaration(newSide, obj)}}
	if r.funcs[oldSide] == nil || r.funcs[newSide] == nil {
		return nil, errors.New("it is new")
	}
	before, now := objectOf(r.funcs[oldSide]), objectOf(r.funcs[newSide])
	if signatureText(before.Signature()) != signatureText(now.Signature()) {
		return nil, errors.New("its signature changed")
	}
	var err error
	if r.expr, r.signature, err = s.callable(r.funcs[oldSide]); err != nil {
		return nil, err
	}
	if !s.fits(r.signature) {
		return nil, errors.New("a type in its signature changed")
	}
	foreign := before.Pkg() != s.pkg.Types
	if foreign && (!before.Exported() || !s.nameable(r.signature)) {
		return nil, errors.New("it is private to another package")
	}
	switch r.name = r.expr; {
	case r.method():
		r.name = r.expr[strings.LastIndex(r.expr, ").")+len(")."):] // with any type arguments
		if _, pointer := now.Signature().Recv().Type().(*types.Pointer); pointer && !strings.HasPrefix(r.expr, "(*") {
			r.expr = "(*" + r.expr[1:]
		}
	case foreign:
		r.expr = s.qualify(before.Pkg()) + "." + r.expr
		r.name = s.forTest(r.expr)
	}
	if results := before.Signature().Results(); results.Len() > 0 {
		if made := namedOf(results.At(0).Type()); made != nil && hasPrivateFields(made) && !takes(before.Signature(), keyOf(made.Obj())) {
			r.makes = keyOf(made.Obj())
		}
	}
	return r, nil
}

func isStruct(t types.Type) bool {
	_, ok := t.Underlying().(*types.Struct)
	return ok
}

func hasPrivateFields(t types.Type) bool {
	fields, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool { return !f.Exported() })
}

func takes(s *types.Signature, key string) bool {
	return slices.ContainsFunc(append(slices.Collect(s.Params().Variables()), s.Recv()), func(v *types.Var) bool {
		return v != nil && namedOf(v.Type()) != nil && keyOf(namedOf(v.Type()).Obj()) == key
	})
}

func (s *stage) cast(key string) *cast {
	c := &cast{stage: s, key: key}
	own, err := s.role(s.decls[newSide][key].obj.(*types.Func))
	if err != nil {
		c.err = err
		return c
	}
	if err := c.admit(own); err != nil {
		c.err = fmt.Errorf("it is not called on made-up inputs, because %w", err)
		return c
	}
	c.addDynamic(own)
	c.addMethods(own)
	c.addSharing()
	known := map[string]bool{}
	for i := 0; i < len(c.roles); i++ {
		c.eachValue(c.roles[i].signature, func(named *types.Named) {
			if key := keyOf(named.Obj()); !known[key] && hasPrivateFields(named) {
				known[key] = true
				c.addMakers(named)
			}
		})
	}
	return c
}

// admit adds roles, unless the cast could then do harm.
func (c *cast) admit(more ...*role) (err error) {
	roles := slices.Concat(c.roles, more)
	// The package's own types make the best values for its interfaces, if they are harmless.
	for _, withOwn := range []bool{true, false} {
		if c.inputs != nil && c.inputs.withOwn != withOwn {
			continue
		}
		inputs := &inputTypes{driver: c.driver, withOwn: withOwn, seen: map[string]bool{}, packages: map[string]bool{}}
		var funcs [2][]*source.Func
		for _, r := range roles {
			inputs.visit(r.signature)
			funcs[oldSide], funcs[newSide] = append(funcs[oldSide], r.funcs[oldSide]), append(funcs[newSide], r.funcs[newSide])
		}
		var methods []string
		for _, method := range c.dynamic {
			inputs.visit(method.Type())
			methods = append(methods, method.Obj().Name())
		}
		if err = harm.CheckTogether(funcs[oldSide], inputs.built, methods); err == nil {
			err = harm.CheckTogether(funcs[newSide], c.inNewVersion(inputs.built), methods)
		}
		if err == nil {
			c.roles, c.inputs = roles, inputs
			return nil
		}
	}
	return err
}

// inNewVersion adds the new versions of types, which may have more methods.
func (c *cast) inNewVersion(built []types.Type) []types.Type {
	all := slices.Clone(built)
	for _, t := range built {
		if now := c.decls[newSide][keyOf(t.(*types.Named).Obj())]; now != nil {
			all = append(all, now.obj.Type())
		}
	}
	return all
}

// invite admits up to most of the functions, and returns how many are now in the cast.
func (c *cast) invite(funcs []*types.Func, most int) (in int) {
	for _, obj := range funcs {
		if slices.ContainsFunc(c.roles, func(r *role) bool { return r.key == keyOf(obj) }) {
			in++
		} else if in < most && len(c.roles) < mostRoles {
			if r, err := c.role(obj); err == nil && c.admit(r) == nil {
				in++
			}
		}
	}
	return in
}

// eachValue visits the types outside the standard library of which a caller makes or sees values.
func (c *cast) eachValue(t types.Type, visit func(*types.Named)) {
	seen := map[types.Type]bool{}
	var enter func(*types.Named) bool
	enter = func(named *types.Named) bool {
		if named.Obj().Pkg() == nil || c.load(oldSide, named.Obj().Pkg().Path()) == nil {
			return false
		}
		visit(named)
		fields, ok := named.Underlying().(*types.Struct)
		if !ok {
			return true
		}
		for f := range fields.Fields() {
			if f.Exported() || (f.Pkg() == c.pkg.Types && named.NumMethods() == 0) {
				eachNamed(f.Type(), seen, enter)
			}
		}
		return false
	}
	eachNamed(t, seen, enter)
}

// addMethods brings in the methods of what a function takes and returns, which show its effects.
func (c *cast) addMethods(own *role) {
	var methods []*types.Func
	c.eachValue(own.signature, func(named *types.Named) {
		all := slices.Collect(named.Origin().Methods())
		if c.public(c.key) || slices.ContainsFunc(all, (*types.Func).Exported) {
			all = slices.DeleteFunc(all, func(m *types.Func) bool { return !c.public(keyOf(m)) })
		}
		if isDirect(own, named) {
			methods = append(methods, all...)
		}
	})
	// Those that touch the same fields come first.
	fields := map[string]bool{}
	for side := range c.decls {
		for _, key := range c.beneath(side, c.key) {
			for used := range c.decls[side][key].uses {
				fields[used] = strings.Contains(used, ".#")
			}
		}
	}
	apart := func(m *types.Func) int {
		if d := c.decls[newSide][keyOf(m)]; d != nil && usesAny(d, fields) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(methods, func(a, b *types.Func) int { return apart(a) - apart(b) })
	c.invite(methods, mostMethods)
}

func (c *cast) addDynamic(own *role) {
	for v := range objectOf(own.funcs[oldSide]).Signature().Results().Variables() {
		named, ok := types.Unalias(v.Type()).(*types.Named)
		if !ok || !types.IsInterface(named) || named.Obj().Pkg() == nil || named.TypeArgs().Len() > 0 || !c.nameable(named) {
			continue
		}
		for method := range types.NewMethodSet(named).Methods() {
			if !method.Obj().Exported() || len(c.dynamic) == mostMethods {
				continue
			}
			if c.dynamic = append(c.dynamic, method); !c.fits(method.Type()) || c.admit() != nil {
				c.dynamic = c.dynamic[:len(c.dynamic)-1]
			}
		}
	}
}

// isDirect reports whether a script would hold a value of a type in a variable of its own.
func isDirect(r *role, named *types.Named) bool {
	s, key := objectOf(r.funcs[oldSide]).Signature(), keyOf(named.Obj())
	return takes(s, key) || takes(types.NewSignatureType(nil, nil, nil, s.Results(), nil, false), key)
}

// variables lists those of the stage's package that the function leads to, in either version.
func (c *cast) variables() []string {
	keys := map[string]bool{}
	for side, decls := range c.decls {
		for _, key := range c.beneath(side, c.key) {
			if obj := decls[key].obj; isVar(obj) && obj.Pkg().Path() == c.pkg.Path() {
				keys[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// addSharing brings in the functions that lead to the same package variables, if those ever change.
func (c *cast) addSharing() {
	state := slices.DeleteFunc(c.variables(), func(key string) bool { return !c.mutable(key) })
	var funcs []*types.Func
	for _, key := range slices.Sorted(maps.Keys(c.decls[newSide])) {
		d := c.decls[newSide][key]
		if len(state) == 0 || d.fn == nil || d.obj.Pkg().Path() != c.pkg.Path() {
			continue
		}
		if slices.ContainsFunc(c.beneath(newSide, key), func(key string) bool { return slices.Contains(state, key) }) && c.public(key) {
			funcs = append(funcs, d.obj.(*types.Func))
		}
	}
	c.invite(funcs, mostSharing)
}

func (d *delta) mutable(key string) bool {
	for _, decls := range d.decls {
		if v := decls[key]; v != nil && strings.Contains(v.obj.Type().String(), "sync") {
			return true
		}
		for name, fn := range decls {
			if fn.writes[key] && !isInit(name) {
				return true
			}
		}
	}
	return false
}

// addMakers brings in a struct's constructors, since made-up private fields could break its invariants.
func (c *cast) addMakers(named *types.Named) {
	key := keyOf(named.Obj())
	scope := c.load(oldSide, named.Obj().Pkg().Path()).Types.Scope()
	var public, private, methods, veiled []*types.Func
	for _, name := range scope.Names() {
		var funcs []*types.Func
		if fn, ok := scope.Lookup(name).(*types.Func); ok {
			funcs = append(funcs, fn)
		} else if owner, ok := scope.Lookup(name).Type().(*types.Named); ok && owner.Obj().Name() == name {
			funcs = slices.Collect(owner.Methods())
		}
		for _, fn := range funcs {
			s := fn.Signature()
			if s.Results().Len() == 0 || takes(s, key) {
				continue
			}
			switch made := namedOf(s.Results().At(0).Type()); {
			case made == nil:
			case keyOf(made.Obj()) != key:
				iface, ok := made.Underlying().(*types.Interface)
				if d := c.decls[oldSide][keyOf(fn)]; ok && d != nil && d.uses[key] && s.Recv() == nil && types.Implements(types.NewPointer(named), iface) {
					veiled = append(veiled, fn)
				}
			case s.Recv() != nil && fn.Exported():
				methods = append(methods, fn)
			case s.Recv() == nil && fn.Exported():
				public = append(public, fn)
			case s.Recv() == nil:
				private = append(private, fn)
			}
		}
	}
	if c.invite(public, mostMakers) == 0 && !c.unveil(veiled, named) && c.invite(private, mostMakers) == 0 {
		c.invite(methods, mostMakers)
	}
}

// unveil brings in a constructor that returns the struct in an interface.
func (c *cast) unveil(funcs []*types.Func, named *types.Named) bool {
	for _, fn := range funcs {
		r, err := c.role(fn)
		if err != nil || !c.nameable(named) || !c.nameable(fn.Type()) || fn.Signature().TypeParams().Len() > 0 {
			continue
		}
		params, args := c.parameters(fn.Signature())
		r.expr = fmt.Sprintf("func(%s) *%s { held%s := %s(%s); made, _ := held.(*%[2]s); return made }", strings.Join(params, ", "), c.typeString(named),
			strings.Repeat(", _", fn.Signature().Results().Len()-1), r.expr, passed(fn.Signature(), args))
		if r.name, r.makes = c.forTest(r.expr), keyOf(named.Obj()); c.admit(r) == nil {
			return true
		}
	}
	return false
}

func passed(s *types.Signature, args []string) string {
	if s.Variadic() {
		return strings.Join(args, ", ") + "..."
	}
	return strings.Join(args, ", ")
}
