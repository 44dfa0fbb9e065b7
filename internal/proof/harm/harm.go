// Package harm decides whether a function may be called on made-up inputs: only if it cannot
// reach files, processes, the network or cgo.
//
// It follows every function that the code names, called or not. A call through an interface may
// run that method of any type that the code mentions or that the generator builds. A package
// variable that can hold code brings in all the initialization that could have set it.
package harm

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// mostFunctions bounds the search. Code that reaches more is not vouched for.
const mostFunctions = 5000

// Check returns why fn must not be called on generated inputs, or nil if it may be. built lists
// the types that the generator makes, beyond those that fn's signature names.
func Check(fn *source.Func, built []types.Type) error {
	return newSearch(fn).run([]*source.Func{fn}, built)
}

// CheckTogether is Check for functions that are given each other's results, and whose errors
// are asked for their text. So may the named methods be called. All calls come from the first one's package.
func CheckTogether(funcs []*source.Func, built []types.Type, methods []string) error {
	s := newSearch(funcs[0])
	s.dispatch(slices.Concat(describing, methods)...)
	return s.run(funcs, built)
}

func newSearch(fn *source.Func) *search {
	return &search{program: fn.Package.Program, root: fn.Package.Package, seen: map[string]bool{}, methods: map[method]bool{}, backgrounds: map[string]*background{}}
}

func (s *search) run(funcs []*source.Func, built []types.Type) error {
	for _, fn := range funcs {
		s.queue = append(s.queue, body{fn.Package, fn.Decl, source.DeclName(fn.Decl)})
		s.mention(fn.Package.Info.Defs[fn.Decl.Name].Type())
	}
	for _, t := range built {
		s.mention(t)
	}
	for walked := 0; s.err == nil && len(s.queue) > 0; walked++ {
		if walked == mostFunctions {
			return fmt.Errorf("it reaches more than %d functions, too many to vouch for", mostFunctions)
		}
		s.current, s.queue = s.queue[0], s.queue[1:]
		s.walk()
		if len(s.queue) == 0 {
			s.resolve()
		}
	}
	return s.err
}

// body is code that may run.
type body struct {
	pkg  *source.Package
	node ast.Node
	name string
}

type search struct {
	program     *source.Program
	root        *gotool.Package
	queue       []body
	current     body
	seen        map[string]bool // functions, variables, types and packages, by name
	types       []*types.Named
	methods     map[method]bool        // called through an interface
	backgrounds map[string]*background // by package
	err         error
}

func (s *search) first(kind, name string) bool {
	key := kind + " " + name
	if s.seen[key] {
		return false
	}
	s.seen[key] = true
	return true
}

func (s *search) fail(what string) {
	if s.err == nil {
		s.err = fmt.Errorf("it can reach %s, in %s", what, s.current.name)
	}
}

// method tells methods apart by what must be equal for one to stand in for another. Types are
// left out: one type can be loaded twice here, and would not then be identical.
type method struct {
	name            string
	params, results int // -1 for any
}

func methodOf(fn *types.Func) method {
	return method{fn.Name(), fn.Signature().Params().Len(), fn.Signature().Results().Len()}
}

// dispatch notes that any method with one of these names may be called.
func (s *search) dispatch(names ...string) {
	for _, name := range names {
		s.methods[method{name, -1, -1}] = true
	}
}

func (s *search) walk() {
	info := s.current.pkg.Info
	for n := range ast.Preorder(s.current.node) {
		if e, ok := n.(ast.Expr); ok {
			s.mention(info.TypeOf(e))
		}
		if id, ok := n.(*ast.Ident); ok {
			switch obj := info.Uses[id].(type) {
			case *types.Func:
				s.function(obj)
			case *types.Var:
				s.variable(obj)
			}
		}
	}
}

// resolve follows the interface calls seen so far into the types seen so far.
func (s *search) resolve() {
	s.current.name = "a call through an interface"
	for progress := true; progress; {
		before := len(s.seen) + len(s.methods)
		for _, t := range s.types {
			for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
				if fn := selection.Obj().(*types.Func); s.methods[methodOf(fn)] || s.methods[method{fn.Name(), -1, -1}] {
					s.function(fn)
				}
			}
		}
		progress = len(s.seen)+len(s.methods) > before
	}
}

func receiverOf(obj types.Object) *types.Named {
	fn, ok := obj.(*types.Func)
	if !ok || fn.Signature().Recv() == nil {
		return nil
	}
	t := types.Unalias(fn.Signature().Recv().Type())
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	named, _ := t.(*types.Named)
	return named
}

// isStandard treats a package that the build does not list as standard, and so as harmful.
func (s *search) isStandard(pkg *types.Package) bool {
	p := s.program.Graph.Package(pkg.Path())
	return p == nil || p.Standard
}

func (s *search) function(fn *types.Func) {
	fn = fn.Origin()
	if recv := fn.Signature().Recv(); fn.Pkg() == nil || (recv != nil && types.IsInterface(recv.Type())) {
		s.methods[methodOf(fn)] = true
		return
	}
	if !s.first("func", fn.FullName()) {
		return
	}
	if s.isStandard(fn.Pkg()) {
		s.standard(fn)
		return
	}
	pkg, decl := s.declaration(fn)
	if decl == nil {
		s.fail(fn.FullName() + ", which has no Go source")
		return
	}
	s.queue = append(s.queue, body{pkg, decl.Decl, pkg.Name + "." + source.DeclName(decl.Decl)})
}

// declaration finds the source of a function outside the standard library, or nil.
func (s *search) declaration(fn *types.Func) (*source.Package, *source.Func) {
	pkg := s.load(fn.Pkg().Path())
	if pkg == nil {
		return nil, nil
	}
	// fn may come from export data, so its declaration is looked up by name.
	obj := pkg.Types.Scope().Lookup(fn.Name())
	if receiver := receiverOf(fn); receiver != nil {
		if owner := pkg.Types.Scope().Lookup(receiver.Obj().Name()); owner != nil {
			obj, _, _ = types.LookupFieldOrMethod(owner.Type(), true, pkg.Types, fn.Name())
		}
	}
	return pkg, pkg.Func(obj)
}

// standard judges a standard function, and notes the methods that it may call on its arguments.
func (s *search) standard(fn *types.Func) {
	if !harmless(fn) {
		s.fail(standardName(fn))
	}
	if strings.HasPrefix(fn.Pkg().Path(), "encoding") {
		s.dispatch(encoding...)
	}
	if strings.Contains(fn.Name(), "can") && fn.Pkg().Path() == "fmt" {
		s.dispatch("Scan")
	}
	for param := range fn.Signature().Params().Variables() {
		s.handOver(param.Type())
	}
}

// handOver notes the methods of an interface value that the standard library is given.
func (s *search) handOver(t types.Type) {
	if slice, ok := t.(*types.Slice); ok {
		t = slice.Elem()
	}
	if iface, ok := t.Underlying().(*types.Interface); ok {
		s.dispatch(describing...)
		for fn := range iface.Methods() {
			if s.methods[methodOf(fn)] = true; fn.Name() == "Read" || fn.Name() == "Write" {
				s.dispatch(streaming...)
			}
		}
	}
}

func (s *search) load(path string) *source.Package {
	meta := s.program.Graph.Package(path)
	if len(meta.CgoFiles) > 0 {
		s.fail("package " + path + ", which uses cgo")
		return nil
	}
	pkg, err := s.program.Check(meta)
	if err != nil || pkg.Err != nil {
		s.fail("package " + path + ", which whet cannot analyse")
		return nil
	}
	return pkg
}

func (s *search) variable(v *types.Var) {
	if v.Pkg() == nil || v.Parent() != v.Pkg().Scope() || !s.first("var", v.Pkg().Path()+"."+v.Name()) {
		return
	}
	if s.isStandard(v.Pkg()) {
		if !harmless(v) {
			s.fail(standardName(v))
		}
		return
	}
	if !s.holdsCode(v.Type(), map[types.Type]bool{}) {
		for _, path := range s.sharedWithBackground(v) {
			if s.first("init", path) {
				s.initialization(path, v)
			}
		}
		return
	}
	// Any package that sees the variable's own may have set it, or registered something with it.
	for _, p := range s.program.Graph.Packages {
		linked := p.ForTest == "" && !p.Standard && s.program.Graph.Imports([]string{s.root.ImportPath}, p.ImportPath)
		if linked && s.program.Graph.Imports([]string{p.ImportPath}, v.Pkg().Path()) && s.first("init", p.ImportPath) {
			s.initialization(p.ImportPath, v)
		}
	}
}

func (s *search) initialization(path string, cause *types.Var) {
	pkg := s.load(path)
	if pkg == nil {
		return
	}
	name := "the initialization of package " + pkg.Name + ", which could set " + cause.Name()
	s.queue = append(s.queue, initializers(pkg, name)...)
}

// plainData lists standard types that hold no code of anyone else's.
var plainData = []string{
	"error", "bytes.Buffer", "regexp.Regexp", "strings.Builder", "strings.Replacer", "sync.Mutex", "sync.Once", "sync.RWMutex", "time.Time", "time.Location",
	"reflect.Type", "encoding/base64.Encoding",
}

// holdsCode reports whether a value of type t can lead to a function, a goroutine or an open file.
func (s *search) holdsCode(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] || slices.Contains(plainData, types.TypeString(types.Unalias(t), nil)) {
		return false
	}
	seen[t] = true
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Kind() == types.UnsafePointer
	case *types.Struct:
		for f := range u.Fields() {
			if s.holdsCode(f.Type(), seen) {
				return true
			}
		}
		return false
	case *types.Map:
		return s.holdsCode(u.Key(), seen) || s.holdsCode(u.Elem(), seen)
	case *types.Chan:
		return true
	case interface{ Elem() types.Type }:
		return s.holdsCode(u.Elem(), seen)
	}
	return true
}

// mention notes that values of type t, and of the types inside it, may exist.
func (s *search) mention(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if t.Obj().Pkg() == nil || !s.first("type", fmt.Sprint(t, t.Obj().Pos())) {
			return
		}
		if !types.IsInterface(t) {
			s.types = append(s.types, t)
		} else if t.String() == "net/http.ResponseWriter" { // a made-up handler writes to it
			s.methods[method{"Write", 1, 2}] = true
		}
		fields, isStruct := t.Underlying().(*types.Struct)
		if !isStruct || !s.isStandard(t.Obj().Pkg()) {
			s.mention(t.Underlying())
			return
		}
		for f := range fields.Fields() {
			if f.Exported() {
				s.mention(f.Type())
				s.handOver(f.Type())
			}
		}
	case *types.Struct:
		for f := range t.Fields() {
			s.mention(f.Type())
		}
	case *types.Tuple:
		for v := range t.Variables() {
			s.mention(v.Type())
		}
	case *types.Signature:
		s.mention(t.Params())
		s.mention(t.Results())
	case *types.Map:
		s.mention(t.Key())
		s.mention(t.Elem())
	case interface{ Elem() types.Type }:
		s.mention(t.Elem())
	}
}
