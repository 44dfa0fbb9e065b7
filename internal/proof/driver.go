package proof

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"regexp"
	"slices"

	"strings"

	"whet.example/whet/internal/proof/harm"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// driver writes the test file through which the harness calls one package's changed functions.
// It lives in that package, so it reaches unexported functions and types. Both builds get the
// same file, and so the same inputs.
type driver struct {
	pkg     *source.Package // the old version
	imports map[string]string
	stubs   []string
	targets []string
}

const driverTest = "TestWhetProof"

// parameterTypes gives names, since two versions of a package share no types.
func parameterTypes(fn *source.Func) (names []string) {
	for _, field := range fn.Decl.Type.Params.List {
		names = append(names, slices.Repeat([]string{types.TypeString(fn.Package.Info.TypeOf(field.Type), nil)}, max(1, len(field.Names)))...)
	}
	return names
}

// add makes a function callable and returns its number, or says why it cannot be called.
func (d *driver) add(f *changedFunc) (int, error) {
	if !slices.Equal(parameterTypes(f.old), parameterTypes(f.new)) {
		return 0, errors.New("not called on made-up inputs, because old and new take different types")
	}
	expr, signature, err := d.callable(f.old)
	if err != nil {
		return 0, err
	}
	// The package's own types make the best values for its interfaces, if they are harmless.
	var inputs *inputTypes
	for _, withOwn := range []bool{true, false} {
		inputs = &inputTypes{driver: d, withOwn: withOwn, seen: map[string]bool{}, packages: map[string]bool{d.pkg.Path(): true}}
		inputs.visit(signature)
		if err = harm.Check(f.old, inputs.built); err == nil {
			err = harm.Check(f.new, inputs.built)
		}
		if err == nil {
			break
		}
	}
	if err != nil {
		return 0, fmt.Errorf("not called on made-up inputs, because %w", err)
	}
	var held []string
	for _, t := range inputs.built {
		if named := t.(*types.Named); d.nameable(named) {
			held = append(held, "(*"+d.typeString(named)+")(nil)")
		}
	}
	for _, iface := range inputs.interfaces {
		if name := d.stub(iface); name != "" {
			held = append(held, "(*"+name+")(nil)")
		}
	}
	texts, numbers := splitLiterals(literalsOf(f.old, f.new))
	d.targets = append(d.targets, fmt.Sprintf(
		"%s.Target{\nFunc: %s,\nGlobals: []interface{}{%s},\nTypes: []interface{}{%s},\nPackages: %#v,\nStrings: %#v,\nInts: %#v,\n}",
		harnessAlias, expr, strings.Join(globals(f), ", "), strings.Join(held, ", "), slices.Sorted(maps.Keys(inputs.packages)), texts, numbers))
	return len(d.targets) - 1, nil
}

// callable returns an expression for the function, with its receiver as the first parameter.
func (d *driver) callable(fn *source.Func) (string, types.Type, error) {
	obj := fn.Package.Info.Defs[fn.Decl.Name].(*types.Func)
	recv := obj.Signature().Recv()
	if recv == nil {
		if name := obj.Name(); name == "init" || name == "main" || name == "_" {
			return "", nil, fmt.Errorf("%s cannot be called on its own", name)
		}
		signature, args, err := d.instantiate(obj.Type(), obj.Signature().TypeParams())
		return obj.Name() + args, signature, err
	}
	base := types.Unalias(recv.Type())
	if pointer, ok := base.(*types.Pointer); ok {
		base = types.Unalias(pointer.Elem())
	}
	origin := base.(*types.Named).Origin()
	receiver, _, err := d.instantiate(origin, origin.TypeParams())
	if err != nil {
		return "", nil, err
	}
	if base != types.Unalias(recv.Type()) {
		receiver = types.NewPointer(receiver)
	}
	method, _, _ := types.LookupFieldOrMethod(receiver, false, obj.Pkg(), obj.Name())
	// Since Go 1.27 a method can have type parameters of its own.
	signature, args, err := d.instantiate(method.Type(), method.(*types.Func).Signature().TypeParams())
	if err != nil {
		return "", nil, err
	}
	both := types.NewTuple(types.NewParam(0, nil, "", receiver), types.NewParam(0, nil, "", signature))
	return "(" + d.typeString(receiver) + ")." + obj.Name() + args, both, nil
}

// instantiate tries everyday types for the type parameters, until their constraints hold.
func (d *driver) instantiate(generic types.Type, params *types.TypeParamList) (types.Type, string, error) {
	if params.Len() == 0 {
		return generic, "", nil
	}
	text, number := types.Typ[types.String], types.Typ[types.Int]
	choices := []types.Type{text, number, types.Typ[types.Float64], types.NewSlice(text), types.NewSlice(number), types.NewMap(text, text), types.NewMap(text, number)}
	args := make([]types.Type, params.Len())
	for n := range 2500 {
		names := make([]string, len(args))
		for i := range args {
			args[i], n = choices[n%len(choices)], n/len(choices)
			names[i] = args[i].String()
		}
		if instance, err := types.Instantiate(nil, generic, slices.Clone(args), true); err == nil {
			return instance, "[" + strings.Join(names, ", ") + "]", nil
		}
	}
	return nil, "", errors.New("whet found no types that meet the function's constraints")
}

// inputTypes collects the types that the generator will build for one function.
type inputTypes struct {
	*driver
	withOwn    bool
	seen       map[string]bool
	built      []types.Type // named, and not standard
	interfaces []*types.Interface
	packages   map[string]bool
}

func (in *inputTypes) visit(t types.Type) {
	const most = 400
	t = types.Unalias(t)
	if in.seen[t.String()] || len(in.seen) > most {
		return
	}
	in.seen[t.String()] = true
	standard := false
	if named, ok := t.(*types.Named); ok && named.Obj().Pkg() != nil {
		p := in.pkg.Program.Graph.Package(named.Obj().Pkg().Path())
		if standard = p == nil || p.Standard; !standard && !types.IsInterface(t) {
			in.built, in.packages[p.Path()] = append(in.built, t), true
		}
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for f := range u.Fields() {
			if f.Exported() || !standard {
				in.visit(f.Type())
			}
		}
	case *types.Tuple:
		for v := range u.Variables() {
			in.visit(v.Type())
		}
	case *types.Signature:
		in.visit(u.Params())
		in.visit(u.Results())
	case *types.Map:
		in.visit(u.Key())
		in.visit(u.Elem())
	case *types.Interface:
		in.visitInterface(t, u)
	case interface{ Elem() types.Type }:
		in.visit(u.Elem())
	}
}

func (in *inputTypes) visitInterface(t types.Type, iface *types.Interface) {
	if iface.NumMethods() == 0 || t == types.Universe.Lookup("error").Type() {
		return // the harness has values for these
	}
	in.interfaces = append(in.interfaces, iface)
	for method := range iface.Methods() {
		in.visit(method.Type())
	}
	scope := in.pkg.Types.Scope()
	for _, name := range scope.Names() {
		own, ok := scope.Lookup(name).Type().(*types.Named)
		if in.withOwn && ok && own.Obj().Name() == name && own.TypeParams().Len() == 0 && types.Implements(types.NewPointer(own), iface) {
			in.visit(own)
		}
	}
}

// stub declares a type that implements an interface by asking the harness. It returns the
// type's name, or "" if this package cannot implement the interface.
func (d *driver) stub(iface *types.Interface) string {
	if !d.canImplement(iface) {
		return ""
	}
	name := fmt.Sprintf("whetStub%d", len(d.stubs))
	code := fmt.Sprintf("type %s struct{ whetStub %s.Stub }\n", name, harnessAlias)
	for method := range iface.Methods() {
		signature := method.Signature()
		params, args := d.parameters(signature)
		var results, pointers []string
		for i := range signature.Results().Len() {
			results = append(results, fmt.Sprintf("r%d %s", i, d.typeString(signature.Results().At(i).Type())))
			pointers = append(pointers, fmt.Sprintf(", &r%d", i))
		}
		code += fmt.Sprintf("func (s *%[1]s) %[2]s(%[3]s) (%[4]s) { s.whetStub.Call(%[2]q, s.%[2]s, []interface{}{%[5]s}%[6]s); return }\n",
			name, method.Name(), strings.Join(params, ", "), strings.Join(results, ", "), strings.Join(args, ", "), strings.Join(pointers, ""))
	}
	d.stubs = append(d.stubs, code)
	return name
}

func (d *driver) canImplement(iface *types.Interface) bool {
	for method := range iface.Methods() {
		if (!method.Exported() && method.Pkg() != d.pkg.Types) || !d.nameable(method.Type()) {
			return false
		}
	}
	return true
}

// parameters declares a signature's parameters, and names them.
func (d *driver) parameters(signature *types.Signature) (params, names []string) {
	for i := range signature.Params().Len() {
		kind := d.typeString(signature.Params().At(i).Type())
		if signature.Variadic() && i == signature.Params().Len()-1 {
			kind = "..." + strings.TrimPrefix(kind, "[]")
		}
		params, names = append(params, fmt.Sprintf("a%d %s", i, kind)), append(names, fmt.Sprintf("a%d", i))
	}
	return params, names
}

// nameable reports whether the driver's file can spell a type.
func (d *driver) nameable(t types.Type) bool {
	all := func(ts ...types.Type) bool {
		return !slices.ContainsFunc(ts, func(t types.Type) bool { return !d.nameable(t) })
	}
	switch t := t.(type) {
	case *types.Basic:
		return t.Kind() != types.UnsafePointer
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		obj := t.Obj()
		if obj.Pkg() == nil {
			return true
		}
		parent, _, internal := strings.Cut("/"+obj.Pkg().Path()+"/", "/internal/")
		visible := obj.Exported() && obj.Pkg().Name() != "main" && !strings.HasPrefix(obj.Pkg().Path(), "vendor/") &&
			(!internal || (parent != "" && strings.HasPrefix("/"+d.pkg.Path()+"/", parent+"/")))
		return obj.Parent() == obj.Pkg().Scope() && (visible || obj.Pkg() == d.pkg.Types) && all(slices.Collect(t.TypeArgs().Types())...)
	case *types.Signature:
		return all(t.Params(), t.Results())
	case *types.Tuple:
		return !slices.ContainsFunc(slices.Collect(t.Variables()), func(v *types.Var) bool { return !d.nameable(v.Type()) })
	case *types.Map:
		return all(t.Key(), t.Elem())
	case *types.Interface:
		return t.Empty()
	case *types.Struct:
		return t.NumFields() == 0
	case interface{ Elem() types.Type }:
		return all(t.Elem())
	}
	return false
}

var anyWord = regexp.MustCompile(`(^|[^.\w])any\b`)

func (d *driver) typeString(t types.Type) string {
	return anyWord.ReplaceAllString(types.TypeString(t, d.qualify), "${1}interface{}") // the module may be older than any
}

func (d *driver) qualify(p *types.Package) string {
	if p == d.pkg.Types {
		return ""
	}
	if d.imports[p.Path()] == "" {
		d.imports[p.Path()] = fmt.Sprintf("whetImport%d", len(d.imports))
	}
	return d.imports[p.Path()]
}

// file returns the driver, in place of the package's own tests: their TestMain could do anything.
func (d *driver) file(harnessPath string) gotool.Files {
	var code strings.Builder
	fmt.Fprintf(&code, "package %s\n\nimport whetTesting \"testing\"\nimport %s %q\n", d.pkg.Name, harnessAlias, harnessPath)
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		fmt.Fprintf(&code, "import %s %q\n", d.imports[path], path)
	}
	fmt.Fprintf(&code, "\n%s\nfunc %s(whetT *whetTesting.T) {\nif whetErr := %s.Main(\n%s,\n); whetErr != nil {\nwhetT.Fatal(whetErr)\n}\n}\n",
		strings.Join(d.stubs, "\n"), driverTest, harnessAlias, strings.Join(d.targets, ",\n"))
	return d.pkg.WithoutTests().With(gotool.Files{d.pkg.Files([]string{"whetproof_test.go"})[0]: []byte(code.String())})
}

// globals returns pointers to the variables of its own package that the old function names,
// and that the new version still has.
func globals(f *changedFunc) []string {
	var pointers []string
	for n := range ast.Preorder(f.old.Decl) {
		id, ok := n.(*ast.Ident)
		if !ok {
			continue
		}
		v, ok := f.old.Package.Info.Uses[id].(*types.Var)
		if ok && v.Parent() == f.old.Package.Types.Scope() && f.new.Package.Types.Scope().Lookup(v.Name()) != nil && !slices.Contains(pointers, "&"+v.Name()) {
			pointers = append(pointers, "&"+v.Name())
		}
	}
	return pointers
}
