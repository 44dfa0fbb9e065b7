package proof

import (
	"context"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/proof/harness"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// stage writes and builds the test file through which scripts call one package.
type stage struct {
	*driver
	*delta
	casts    []*cast
	standIns map[string]string  // the source of each made-up type, by its name
	named    map[string]string  // that name, by interface
	binaries map[bool][2]string // by whether they look for races
	web      bool               // a function takes an http.ResponseWriter
}

// build returns both versions' binaries. Probes would order the goroutines, so a build for races has none.
func (t *trial) build(ctx context.Context, s *stage, race bool) (binaries [2]string, err error) {
	harnessPath, harnessFiles := t.harnessFor(s.pkg.Package)
	statements := 0
	for _, f := range t.funcs {
		statements += len(f.lines) + len(f.removed)
	}
	var group errgroup.Group
	for side, files := range []gotool.Files{t.patch.probed.old, t.patch.probed.new} {
		if race {
			files = s.programs[side].Files
		}
		files = files.With(harnessFiles).With(s.asOnlyTests(map[string]string{"whetproof": s.source(side, harnessPath, statements)}))
		if s.web {
			_, web := t.Suite.Graph.Virtual(s.pkg.Package, harnessDir, webSource, "harness")
			files = files.With(web)
		}
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			binaries[side], err = t.tool.BuildTest(ctx, s.pkg.Package, gotool.Variant{Files: files, Race: race})
			return err
		})
	}
	return binaries, group.Wait()
}

// asOnlyTests puts test files in place of the package's own, whose TestMain could do anything.
func (s *stage) asOnlyTests(sources map[string]string) gotool.Files {
	files := s.pkg.WithoutTests().With(s.programs[newSide].Graph.Package(s.pkg.ImportPath).WithoutTests())
	for name, code := range sources {
		files[s.pkg.Files([]string{name + "_test.go"})[0]] = []byte(code)
	}
	return files
}

func (s *stage) source(side int, harnessPath string, statements int) string {
	var scopes strings.Builder
	for _, c := range s.casts {
		scopes.WriteString(c.scope(side, statements))
	}
	body := fmt.Sprintf("type whetHere struct{}\n\n%s\nfunc %s(whetT *whetTesting.T) {\nif whetErr := %s.Play(\n%s); whetErr != nil {\nwhetT.Fatal(whetErr)\n}\n}\n",
		strings.Join(slices.Sorted(maps.Values(s.standIns)), "\n"), driverTest, harnessAlias, &scopes)
	head := fmt.Sprintf("package %s\n\nimport whetTesting \"testing\"\nimport %s %q\n", s.pkg.Name, harnessAlias, harnessPath)
	for _, path := range slices.Sorted(maps.Keys(s.imports)) {
		if strings.Contains(body, s.imports[path]+".") {
			head += fmt.Sprintf("import %s %q\n", s.imports[path], path)
		}
	}
	return head + "\n" + body
}

var importAlias = regexp.MustCompile(`whetImport\d+`)

// forTest turns the driver's source into the marked source of which tests are made.
func (s *stage) forTest(code string) string {
	return importAlias.ReplaceAllStringFunc(code, func(alias string) string {
		for path, known := range s.imports {
			if p := s.programs[oldSide].Graph.Package(path); known == alias && p != nil {
				return harness.PathMark + path + harness.PathMark + p.Name
			}
		}
		return alias
	})
}

// standIn declares a type with a function field for each method of an interface, and returns its name.
func (s *stage) standIn(iface *types.Interface) string {
	if name, ok := s.named[iface.String()]; ok || !s.canImplement(iface) {
		return name
	}
	name := fmt.Sprint("whetStandIn", len(s.standIns))
	var fields, methods string
	for method := range iface.Methods() {
		signature := method.Signature()
		if !s.fits(signature) {
			return ""
		}
		params, args := s.parameters(signature)
		var results []string
		for v := range signature.Results().Variables() {
			results = append(results, s.typeString(v.Type()))
		}
		head := fmt.Sprintf("(%s) (%s)", strings.Join(params, ", "), strings.Join(results, ", "))
		fields += fmt.Sprintf("On%s func%s\n", method.Name(), head)
		methods += fmt.Sprintf("\nfunc (s %s) %s%s { %s s.On%[2]s(%[5]s) }\n", name, method.Name(), head, strings.Repeat("return", min(1, len(results))), passed(signature, args))
	}
	s.standIns[name], s.named[iface.String()] = fmt.Sprintf("type %s struct {\n%s}\n%s", name, fields, methods), name
	return name
}

// scope writes a cast as a harness.Scope. Only its locks depend on the side.
func (c *cast) scope(side, statements int) string {
	var ops, held []string
	for _, r := range c.roles {
		ops = append(ops, fmt.Sprintf("{Name: %q, Func: %s, Method: %t, Maker: %t}", r.name, r.expr, r.method(), r.makes != ""))
	}
	for _, method := range c.dynamic {
		ops = append(ops, fmt.Sprintf("{Name: %q, Func: %s.%[1]s, Method: true}", method.Obj().Name(), c.typeString(method.Recv())))
	}
	globals, setters := c.globals()
	for _, setter := range setters {
		ops = append(ops, fmt.Sprintf("{Name: %q, Func: %s}", c.forTest(setter), setter))
	}
	for _, t := range c.inputs.built {
		if c.nameable(t) && c.fits(t) {
			held = append(held, "(*"+c.typeString(t)+")(nil)")
		}
	}
	for _, iface := range c.inputs.interfaces {
		c.web = c.web || strings.Contains(iface.String(), "Header() net/http.Header")
		if name := c.standIn(iface); name != "" {
			held = append(held, "(*"+name+")(nil)")
		}
	}
	var undotted []string
	for _, p := range c.programs[oldSide].Graph.Packages {
		if first, _, _ := strings.Cut(p.ImportPath, "/"); !p.Standard && p.ForTest == "" && !strings.Contains(first, ".") {
			undotted = append(undotted, p.ImportPath)
		}
	}
	sealed, hidden := c.privacy()
	inTables := c.tableLiterals()
	entries, _ := splitLiterals(inTables)
	texts, numbers := splitLiterals(append(literalsOf(c.leadsTo(oldSide, newSide)...), inTables...))
	locks := c.packageVars(side, func(key string, v types.Object) bool {
		return holdsLock(v.Type()) && slices.Contains(c.variables(), key)
	})
	sentinels := c.packageVars(oldSide, func(key string, v types.Object) bool { return v.Type().String() == "error" && c.inBoth(key) })
	return fmt.Sprintf("%s.Scope{\nOps: []%[1]s.Op{%s},\nPath: %q, Here: whetHere{}, Types: []interface{}{%s}, Undotted: %#v,\nSealed: %#v, Hidden: %#v, Replaced: %#v,\n"+
		"Globals: %s, Locks: %s, Errors: %s,\nStrings: %#v, Entries: %#v, Ints: %#v, Nils: %t, Statements: %d,\n},\n",
		harnessAlias, strings.Join(ops, ",\n"), c.pkg.Path(), strings.Join(held, ", "), undotted, sealed, hidden, slices.Sorted(maps.Keys(c.replaced)),
		varList(globals), varList(locks), varList(sentinels), texts, entries, numbers, c.expectsNil(), statements)
}

func varList(names []string) string {
	list := "[]" + harnessAlias + ".Var{"
	for _, name := range names {
		list += fmt.Sprintf("{Name: %q, Pointer: &%[1]s}, ", name)
	}
	return list + "}"
}

func (c *cast) packageVars(side int, wanted func(key string, v types.Object) bool) (names []string) {
	for key, d := range c.decls[side] {
		if isVar(d.obj) && d.obj.Pkg().Path() == c.pkg.Path() && wanted(key, d.obj) {
			names = append(names, d.obj.Name())
		}
	}
	slices.Sort(names)
	return names
}

func (d *delta) inBoth(key string) bool {
	before, now := d.decls[oldSide][key], d.decls[newSide][key]
	return before != nil && now != nil && isVar(before.obj) && isVar(now.obj) && before.obj.Type().String() == now.obj.Type().String() && d.fits(now.obj.Type())
}

// globals returns the package variables that someone outside the scripts can see, and functions
// that set the plain ones that anyone can set. The rest are the code's own business, as a cache is.
func (c *cast) globals() (names, setters []string) {
	for _, key := range c.variables() {
		if !c.inBoth(key) {
			continue
		}
		v := c.decls[oldSide][key].obj
		_, plain := v.Type().Underlying().(*types.Basic)
		readElsewhere := plain && slices.ContainsFunc(c.callers(key), func(key string) bool { return !c.edited(key) })
		if exported(v) || (c.mutable(key) && (readElsewhere || c.testsName(v))) {
			names = append(names, v.Name())
		}
		if plain && exported(v) && c.nameable(v.Type()) {
			setters = append(setters, fmt.Sprintf("func(value %s) { %s = value }", c.typeString(v.Type()), v.Name()))
		}
	}
	return names, setters
}

// privacy says whose private fields scripts leave to the code, and whose they see only through methods.
func (c *cast) privacy() (sealed, hidden []string) {
	hidden = slices.Clone(c.unshared)
	for _, key := range slices.Sorted(maps.Keys(c.decls[oldSide])) {
		named, ok := c.decls[oldSide][key].obj.Type().(*types.Named)
		if !ok || keyOf(named.Obj()) != key || !isStruct(named) {
			continue
		}
		var made, asked, filled bool
		for _, r := range c.roles {
			if made = made || r.makes == key; r.method() && strings.HasPrefix(r.key, key+".") {
				asked = asked || (r.funcs[oldSide].Decl.Name.IsExported() && r.funcs[oldSide].Decl.Type.Results != nil)
				filled = filled || c.fills(r, named)
			}
		}
		hasAPI := slices.ContainsFunc(slices.Collect(named.Methods()), (*types.Func).Exported)
		if made || (hasAPI && filled) || (c.reshaped[key] && named.NumMethods() > 0) {
			sealed = append(sealed, key)
		}
		if asked || (c.reshaped[key] && named.NumMethods() > 0) {
			hidden = append(hidden, key)
		}
	}
	return sealed, hidden
}

// fills reports whether a method stores what it is given in a private field, so that calls can build up a value from zero.
func (c *cast) fills(r *role, named *types.Named) bool {
	return objectOf(r.funcs[oldSide]).Signature().Params().Len() > 0 && slices.ContainsFunc(c.beneath(oldSide, r.key), func(key string) bool {
		d := c.decls[oldSide][key]
		return d != nil && slices.ContainsFunc(slices.Collect(named.Underlying().(*types.Struct).Fields()), func(f *types.Var) bool {
			return !f.Exported() && d.writes[keyOf(f)]
		})
	})
}

// leadsTo lists the function, the changed ones beneath it, and the nearest others.
func (c *cast) leadsTo(sides ...int) (funcs []*source.Func) {
	const nearest = 12
	for _, side := range sides {
		for i, key := range c.beneath(side, c.key) {
			if fn := c.decls[side][key].fn; fn != nil && (i < nearest || c.byKey[key] != nil) {
				funcs = append(funcs, fn)
			}
		}
	}
	return funcs
}

// oldCodeHas reports whether the old function, or one near beneath it, has such a node.
func (c *cast) oldCodeHas(wanted func(*types.Info, ast.Node) bool) bool {
	for _, fn := range c.leadsTo(oldSide) {
		for n := range ast.Preorder(fn.Decl.Body) {
			if wanted(fn.Package.Info, n) {
				return true
			}
		}
	}
	return false
}

// expectsNil reports whether the old code tests a pointer for nil, or leaves one to fmt, which does.
func (c *cast) expectsNil() bool {
	return c.oldCodeHas(func(info *types.Info, n ast.Node) bool {
		nilable := func(e ast.Expr) bool {
			if t := info.TypeOf(e); t != nil && t.String() != "error" {
				switch t.Underlying().(type) {
				case *types.Pointer, *types.Signature, *types.Interface:
					return true
				}
			}
			return false
		}
		switch n := n.(type) {
		case *ast.BinaryExpr:
			return (n.Op == token.EQL || n.Op == token.NEQ) && info.Types[n.Y].IsNil() && nilable(n.X)
		case *ast.CallExpr:
			name := types.ExprString(n.Fun)
			return strings.HasPrefix(name, "fmt.") && slices.ContainsFunc(n.Args[min(len(n.Args), strings.Count(name, ".F")):], nilable)
		}
		return false
	})
}

// clips reports whether the old code takes care to leave a slice no spare capacity.
func (c *cast) clips() bool {
	return c.oldCodeHas(func(_ *types.Info, n ast.Node) bool {
		slice, isSlice := n.(*ast.SliceExpr)
		call, isCall := n.(*ast.CallExpr)
		return (isSlice && slice.Slice3) || (isCall && types.ExprString(call.Fun) == "slices.Clip")
	})
}
