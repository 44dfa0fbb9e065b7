package instrument

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/source"
)

// op is a function that could become an Op. Its source has imports marked as in wire.Line.
type op struct {
	Op
	// whyNot says why the versions do not have it with one signature. It is then never chosen.
	whyNot string
	chosen bool
	id     int

	home      *home
	expr      string           // the function's value
	spelling  string           // as in harness.Op.Name
	signature *types.Signature // instantiated, with any receiver as the first parameter
	assume    string           // the precondition as a function literal, or ""

	// funcs are the declarations that get a probe, if it has any in a home.
	funcs [2]*source.Func
	// byPointer is set if it takes its receiver by pointer, as one version may not.
	byPointer bool
	// runs has the keys of the declarations that a call of it may run first.
	runs []string
	// promoted is set if either version has it from an embedded field. Its Key is then no declaration's.
	promoted bool
	// returnedBy has, for a method of an interface, the keys of the functions that return one.
	returnedBy []string
	sets       string // the key of a setter's variable
}

func (o *op) callable() bool { return o.whyNot == "" && o.Uncallable == "" }

// member names a function of a package, or a method in the method set of one of its types.
type member struct{ path, typeName, name string }

func (m member) key() string {
	if m.typeName == "" {
		return m.path + "." + m.name
	}
	return m.path + "." + m.typeName + "." + m.name
}

func memberOf(d *change.Decl) member {
	m := member{path: d.Object.Pkg().Path(), name: d.Object.Name()}
	if receiver := receiverOf(d); receiver != nil {
		m.typeName = receiver.Obj().Name()
	}
	if d.IsInit() {
		m.name = strings.TrimPrefix(d.Key, m.path+".") // a package can have several
	}
	return m
}

// opFor describes a declaration as an op.
func (p *planner) opFor(key string) *op {
	if p.byKey[key] == nil {
		p.byKey[key] = p.describeDecl(key)
	}
	return p.byKey[key]
}

func (p *planner) describeDecl(key string) *op {
	for _, decls := range p.Decls {
		if decls[key] == nil {
			return &op{whyNot: "it is new"}
		}
		if decls[key].Func == nil {
			return &op{whyNot: "it is not a function"}
		}
	}
	return p.describe(memberOf(p.Decls[change.New][key]))
}

// describe works out, once, how a generated file can name a function.
func (p *planner) describe(m member) *op {
	if o := p.described[m]; o != nil {
		return o
	}
	o := &op{Op: Op{Package: m.path, Name: m.name, Method: m.typeName != ""}, home: p.homeFor(m.path)}
	p.described[m] = o
	if o.home == nil {
		o.whyNot = "its package is new, or cannot be built with whet's additions"
		return o
	}
	var versions [2]*types.Func
	var receiver *types.Named
	for side := range versions {
		var byPointer bool
		if versions[side], receiver, byPointer = p.lookUp(side, o.home, m); versions[side] == nil {
			o.whyNot = "it is new"
			return o
		}
		o.byPointer = o.byPointer || byPointer
	}
	now := versions[change.New]
	if o.whyNot = p.compareSignatures(versions); o.whyNot != "" {
		return o
	}

	switch {
	case o.byPointer:
		o.Name = "(*" + m.typeName + ")." + m.name
	case o.Method:
		o.Name = m.typeName + "." + m.name
	}
	o.Hidden = o.Method && now.Exported() && !token.IsExported(m.typeName)
	o.runs = []string{change.Key(versions[change.Old]), change.Key(now)}
	if now.Name() == "init" && !o.Method {
		o.Name, o.runs = "init", []string{m.key(), m.key()}
	}
	o.Key = m.key()
	o.promoted = o.runs[change.Old] != o.Key || o.runs[change.New] != o.Key
	if !o.promoted && o.home.path == m.path {
		for side, decls := range p.Decls {
			if d := decls[o.Key]; d != nil {
				o.funcs[side] = d.Func
			}
		}
	}
	o.Uncallable = p.setExpression(o, now, receiver)
	return o
}

// homeFor returns the package's own home, or else the first from which its exports can be named, or nil.
func (p *planner) homeFor(path string) *home {
	if h := p.byPath[path]; h != nil {
		return h
	}
	for _, h := range p.homes {
		if h.canImport(path) {
			return h
		}
	}
	return nil
}

// lookUp finds one version of a function, or returns nil. For a method it also returns the type
// that was asked, and whether only a pointer to that has the method.
func (p *planner) lookUp(side int, h *home, m member) (fn *types.Func, receiver *types.Named, byPointer bool) {
	if d := p.Decls[side][m.key()]; d != nil && d.IsInit() {
		return d.Object.(*types.Func), nil, false
	}
	pkg := h.view(side, m.path)
	if pkg == nil {
		return nil, nil, false
	}
	if m.typeName == "" {
		fn, _ = pkg.Scope().Lookup(m.name).(*types.Func)
		return fn, nil, false
	}
	if receiver = namedType(pkg.Scope().Lookup(m.typeName)); receiver == nil {
		return nil, nil, false
	}
	onPointer, _, _ := types.LookupFieldOrMethod(receiver, true, pkg, m.name)
	onValue, _, _ := types.LookupFieldOrMethod(receiver, false, pkg, m.name)
	fn, _ = onPointer.(*types.Func)
	return fn, receiver, onValue == nil
}

// namedType returns the type that an object defines, or nil if it is an alias or no type.
func namedType(obj types.Object) *types.Named {
	name, ok := obj.(*types.TypeName)
	if !ok || name.IsAlias() {
		return nil
	}
	named, _ := name.Type().(*types.Named)
	return named
}

// compareSignatures says why no call suits both versions, or returns "".
func (p *planner) compareSignatures(versions [2]*types.Func) string {
	before, now := versions[change.Old], versions[change.New]
	sameTypeParams := before.Signature().TypeParams().Len() == now.Signature().TypeParams().Len() &&
		before.Signature().RecvTypeParams().Len() == now.Signature().RecvTypeParams().Len()
	if !sameTypeParams || canonical(before.Type()) != canonical(now.Type()) {
		return "its signature changed"
	}
	if !p.Fits(withReceiver(now.Signature(), receiverType(now))) {
		return "a type in its signature changed"
	}
	return ""
}

// setExpression writes a function as a value, or says why scripts cannot call it.
func (p *planner) setExpression(o *op, fn *types.Func, named *types.Named) string {
	const noTypes = "whet found no types that meet its constraints"
	if !o.Method && (fn.Name() == "init" || (fn.Name() == "main" && fn.Pkg().Name() == "main")) {
		return fn.Name() + " cannot be called on its own"
	}
	if strings.Contains(canonical(fn.Type()), types.Typ[types.Invalid].Name()) {
		return "its signature has a type that whet cannot read, such as one of cgo"
	}
	s := speller{home: o.home}
	var receiver types.Type
	if o.Method {
		if receiver, _ = p.instantiate(o.home, named.Obj()); receiver == nil {
			return noTypes
		}
		if o.byPointer {
			receiver = types.NewPointer(receiver)
		}
		method, _, _ := types.LookupFieldOrMethod(receiver, false, fn.Pkg(), fn.Name())
		fn = method.(*types.Func)
	}
	// Since Go 1.27 a method can have type parameters of its own.
	instantiated, typeArgs := p.instantiate(o.home, fn)
	if instantiated == nil {
		return noTypes
	}
	o.signature = withReceiver(instantiated.(*types.Signature), receiver)
	if o.Method {
		o.spelling = s.member(fn) + s.brackets(typeArgs)
		o.expr = "(" + s.typeText(receiver) + ")." + o.spelling
	} else {
		o.spelling = s.object(fn) + s.brackets(typeArgs)
		o.expr = o.spelling
	}
	if s.failed {
		return "it is private to another package"
	}
	return ""
}

// receiverType returns nil for a function that is not a method.
func receiverType(fn *types.Func) types.Type {
	if receiver := fn.Signature().Recv(); receiver != nil {
		return receiver.Type()
	}
	return nil
}

// withReceiver returns the type of a method expression. The receiver may be nil.
func withReceiver(s *types.Signature, receiver types.Type) *types.Signature {
	params := slices.Collect(s.Params().Variables())
	if receiver != nil {
		params = slices.Insert(params, 0, types.NewParam(token.NoPos, nil, "", receiver))
	}
	return types.NewSignatureType(nil, nil, nil, types.NewTuple(params...), s.Results(), s.Variadic())
}
