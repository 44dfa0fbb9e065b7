package instrument

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/source"
)

// commonPackages are those that a precondition may use even if the function's file does not import them.
var commonPackages = []string{
	"bytes", "cmp", "encoding/json", "errors", "fmt", "maps", "math", "math/bits", "path", "path/filepath", "reflect",
	"regexp", "slices", "sort", "strconv", "strings", "time", "unicode", "unicode/utf8",
}

// addAssumptions gives ops the preconditions that the user has stated.
func (p *planner) addAssumptions() error {
	named := map[*op]string{}
	for _, name := range slices.Sorted(maps.Keys(p.options.Assume)) {
		o, err := p.assumedOp(name)
		if err != nil {
			return err
		}
		if other, ok := named[o]; ok {
			return fault.New("%s and %s are one function, with two preconditions", other, name).Try("join them into one with &&")
		}
		named[o] = name
		if o.assume, err = precondition(o, name, p.options.Assume[name]); err != nil {
			return err
		}
		p.add(o)
	}
	return nil
}

// assumedOp finds the one function that the user means. A precondition on any other would hide its differences.
func (p *planner) assumedOp(name string) (*op, error) {
	var keys, changed []string
	for _, key := range p.keys {
		d := p.Decls[change.New][key]
		if d.Func == nil || !Matches(name, d.Object.Pkg().Path(), source.DeclName(d.Func.Decl)) {
			continue
		}
		keys = append(keys, key)
		if p.Func(key) != nil {
			changed = append(changed, key)
		}
	}
	if len(changed) > 0 {
		keys = changed
	}
	switch {
	case len(keys) == 0:
		return nil, fault.New("there is a precondition for %s, but no package that the change affects has such a function", name).
			Try("name a function as Search, a method as Index.Find, and put the package first if need be, as in index.Search")
	case len(keys) > 1:
		return nil, fault.New("the precondition for %s could be meant for any of %s", name, strings.Join(keys, ", ")).
			Try("give the function's whole name, as in %s", keys[0])
	}
	o := p.opFor(keys[0])
	if !o.callable() {
		return nil, fault.New("there is a precondition for %s, which whet does not call, because %s", name, o.whyNot+o.Uncallable).
			Try("state the precondition for a function that calls it, or leave it out")
	}
	return o, nil
}

// precondition writes a condition as a function with the op's parameters.
func precondition(o *op, name, condition string) (string, error) {
	fset := token.NewFileSet()
	expr, err := parser.ParseExprFrom(fset, "", condition, parser.SkipObjectResolution)
	if err != nil {
		return "", fault.New("the precondition for %s is not a Go expression: %s", name, condition).Quote(err.Error()).
			Try("write a condition on its parameters, such as len(list) > 0 && slices.IsSorted(list)")
	}
	var firstError error
	var firstNames []string
	// The versions may give the parameters other names, and the user may have either in mind.
	for _, fn := range slices.Backward(o.funcs[:]) {
		if fn == nil {
			continue
		}
		names := parameterNames(fn.Decl)
		s := speller{home: o.home}
		head := s.signature(types.NewSignatureType(nil, nil, nil, o.signature.Params(), nil, o.signature.Variadic()), names)
		literal := "func" + head + " " + s.predeclared("bool") + " { return " + markImports(o.home, fn, fset, expr, condition) + " }"
		if s.failed {
			break
		}
		err := o.home.checkBoth([]string{"var _ = " + literal})[0]
		if err == nil {
			return literal, nil
		}
		if firstError == nil {
			firstError, firstNames = err, slices.DeleteFunc(names, func(name string) bool { return name == "_" })
		}
	}
	if firstError == nil {
		return "", fault.New("whet cannot add a precondition to %s, since it cannot name the types of its parameters", name).
			Try("state the precondition for a function that calls it, or leave it out")
	}
	return "", fault.New("the precondition for %s does not compile: %s", name, condition).
		Quote(importAlias.ReplaceAllString(firstError.Error(), "")).
		Try("write a condition of type bool on its parameters (%s), with names that both versions have", strings.Join(firstNames, ", "))
}

var importAlias = regexp.MustCompile(`whetImport\d+\.`)

// parameterNames includes the receiver, and has a blank for each that has no name.
func parameterNames(decl *ast.FuncDecl) []string {
	fields := decl.Type.Params.List
	if decl.Recv != nil {
		fields = slices.Concat(decl.Recv.List, fields)
	}
	var names []string
	for _, field := range fields {
		if len(field.Names) == 0 {
			names = append(names, "_")
		}
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

// markImports returns an expression's source with the packages that it uses marked.
func markImports(h *home, fn *source.Func, fset *token.FileSet, expr ast.Expr, text string) string {
	paths := map[string]string{}
	for _, common := range commonPackages {
		if fn.Package.Types.Scope().Lookup(path.Base(common)) == nil {
			paths[path.Base(common)] = common
		}
	}
	for _, spec := range fn.File.Syntax.Imports {
		name := fn.Package.Info.PkgNameOf(spec)
		if name != nil && h.canImport(name.Imported().Path()) {
			paths[name.Name()] = name.Imported().Path()
		}
	}
	for _, name := range parameterNames(fn.Decl) {
		delete(paths, name)
	}

	file := fset.File(expr.Pos())
	start := file.Offset(expr.Pos())
	var edits []edit.Edit
	for n := range ast.Preorder(expr) {
		selector, ok := n.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		if id, ok := selector.X.(*ast.Ident); ok && paths[id.Name] != "" {
			marked := qualified(paths[id.Name], id.Name, selector.Sel.Name)
			edits = append(edits, edit.Edit{Start: file.Offset(id.Pos()) - start, End: file.Offset(selector.End()) - start, New: marked})
		}
	}
	marked, _ := edit.Apply([]byte(text[start:file.Offset(expr.End())]), edits) // such selectors cannot overlap
	return string(marked)
}
