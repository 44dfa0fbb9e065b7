package engine

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"whet.example/whet/internal/rules/query"
)

// This file chooses the names in new code, and checks that they mean what they should.

// Pkg returns the qualifier by which new code at pos can name a standard package, as in "strings.".
func (r *Rewriter) Pkg(importPath string, pos token.Pos) string {
	name := importName(importPath)
	for _, spec := range r.File.Syntax.Imports {
		if imported := r.Info.PkgNameOf(spec); imported != nil && imported.Imported().Path() == importPath &&
			r.Lookup(imported.Name(), pos) == imported {
			return imported.Name() + "."
		}
	}
	if r.Lookup(name, pos) != nil || r.declaredInPackage(name) {
		r.Fail("the rewrite needs package %s, and that name means something else here", importPath)
	}
	r.imports = append(r.imports, importPath)
	return name + "."
}

// Builtin returns a predeclared name, and fails the rewrite if it is shadowed at pos.
func (r *Rewriter) Builtin(name string, pos token.Pos) string {
	if r.Lookup(name, pos) != types.Universe.Lookup(name) {
		r.Fail("the rewrite needs the predeclared %s, and that name means something else here", name)
	}
	return name
}

// Local returns an unused name for a new local variable: the first of the choices that is free.
func (r *Rewriter) Local(choices ...string) string {
	name := FirstFree(choices, func(name string) bool {
		return query.Mentions(r.Decl, name) || slices.Contains(r.Locals, name) || r.Lookup(name, r.Decl.Body.Pos()) != nil
	})
	r.Locals = append(r.Locals, name)
	return name
}

// Declare adds a package-level variable, named by the first of the choices that is free. The
// name of freed, a local that it replaces, counts as free.
func (r *Rewriter) Declare(g Global, freed types.Object, choices ...string) string {
	g.name = FirstFree(choices, func(name string) bool {
		if r.isTaken(name) {
			return true
		}
		for c := range r.Cursor.Preorder((*ast.Ident)(nil)) {
			if id := c.Node().(*ast.Ident); id.Name == name && (freed == nil || r.Info.ObjectOf(id) != freed) {
				return true
			}
		}
		return false
	})
	r.globals = append(r.globals, g)
	return g.name
}

// FreeName returns a name for a new package-level declaration, such as a function in a new file: the
// first of the choices that nothing in the package, in this function or in another plan has.
func (r *Rewriter) FreeName(choices ...string) string {
	name := FirstFree(choices, func(name string) bool { return r.isTaken(name) || r.Decl != nil && query.Mentions(r.Decl, name) })
	r.declares = append(r.declares, r.Package.Dir+"/"+name)
	return name
}

// isTaken reports whether a new package-level declaration cannot have a name.
func (r *Rewriter) isTaken(name string) bool {
	for _, other := range r.rewriters {
		if other.Package.Dir == r.Package.Dir && slices.ContainsFunc(other.globals, func(g Global) bool { return g.name == name }) {
			return true
		}
	}
	return r.isPlanned(r.Package.Dir+"/"+name) || r.declaredInPackage(name) || r.importedInPackage(name)
}

// isPlanned reports whether this plan or an earlier one has a key of Names.
func (w *work) isPlanned(key string) bool { return w.names[key] || slices.Contains(w.declares, key) }

func FirstFree(choices []string, taken func(string) bool) string {
	free := func(name string) bool {
		return token.IsIdentifier(name) && types.Universe.Lookup(name) == nil && !taken(name)
	}
	if i := slices.IndexFunc(choices, free); i >= 0 {
		return choices[i]
	}
	for n := 2; ; n++ {
		if name := choices[len(choices)-1] + strconv.Itoa(n); free(name) {
			return name
		}
	}
}

// declaredInPackage looks in tests, and in files for other systems, too.
func (r *Rewriter) declaredInPackage(name string) bool {
	for _, f := range r.Package.Program.Siblings(r.Package.Dir) {
		for _, decl := range f.Syntax.Decls {
			if f.Syntax.Name.Name == r.Package.Name && slices.Contains(declaredNames(decl), name) {
				return true
			}
		}
	}
	return false
}

func (r *Rewriter) importedInPackage(name string) bool {
	for _, f := range r.Package.Program.Siblings(r.Package.Dir) {
		for _, spec := range f.Syntax.Imports {
			if (spec.Name != nil && spec.Name.Name == name) || importName(strings.Trim(spec.Path.Value, "\"`")) == name {
				return true
			}
		}
	}
	return false
}

func declaredNames(decl ast.Decl) []string {
	var names []string
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			names = append(names, decl.Name.Name)
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				names = append(names, spec.Name.Name)
			case *ast.ValueSpec:
				for _, id := range spec.Names {
					names = append(names, id.Name)
				}
			}
		}
	}
	return names
}

var vagueNames = []string{
	"re", "reg", "regex", "regexp", "rgx", "rex", "exp", "expr", "pat", "pattern", "compiled", "matcher", "rep", "repl", "replacer",
	"match", "matches", "matched", "submatch", "submatches", "groups", "found", "parts", "result", "results", "res", "out", "err", "loc", "str", "ret",
}

// NameChoices proposes names for a hoisted value: after the variable that held it, after what
// it finds, or after its function.
func (r *Rewriter) NameChoices(kind HoistKind, holder *query.Variable, uses []query.Cursor) []string {
	telling := func(name string) bool { return len(name) > 2 && !slices.Contains(vagueNames, strings.ToLower(name)) }
	var names []string
	if holder != nil && telling(holder.Name()) {
		name := query.LowerFirst(holder.Name())
		if !slices.ContainsFunc([]string{"Re", "RE", "Rx", "Regex", "RegEx", "Regexp", "Pattern", "Replacer"}, func(s string) bool { return strings.HasSuffix(name, s) }) &&
			(!strings.HasPrefix(name, "re") || !unicode.IsUpper(rune(name[2]))) {
			name += kind.Suffix
		}
		names = append(names, name)
	}
	// A variable that the statement only updates says nothing about what is found.
	if len(uses) == 1 && query.Is[*ast.SelectorExpr](uses[0].Parent().Node()) {
		if found := r.Holder(uses[0].Parent().Parent()); found != nil && telling(found.Name()) &&
			query.DeclaredIn(found, query.WholeExpr(uses[0])) {
			names = append(names, query.LowerFirst(found.Name())+kind.Suffix)
		}
	}
	if kind.Subject != "" {
		names = append(names, query.LowerFirst(kind.Subject)+kind.Suffix)
	}
	function := query.LowerFirst(r.Decl.Name.Name)
	if r.Decl.Recv != nil {
		receiver := strings.TrimLeft(types.ExprString(r.Decl.Recv.List[0].Type), "*(")
		receiver, _, _ = strings.Cut(receiver, "[")
		qualified := query.LowerFirst(strings.TrimRight(receiver, ")")) + query.UpperFirst(function) + kind.Suffix
		if slices.Contains([]string{"string", "error", "serveHTTP", "write", "read", "run"}, function) {
			return append(names, qualified)
		}
		return append(names, function+kind.Suffix, qualified)
	}
	return append(names, cmp.Or(strings.TrimSuffix(function, kind.Suffix), function)+kind.Suffix)
}

// DeclareHelper has the package declare a type or a function that many rewrites can share, unless it does already.
func (r *Rewriter) DeclareHelper(name, code string, pos token.Pos) string {
	declared := r.canUse(code)
	if !declared && r.isUsedForOther(name) {
		r.Fail("the rewrite needs the name %s, and the package uses it already", name)
	}
	if obj := r.Lookup(name, pos); obj != nil && obj.Parent() != r.Package.Types.Scope() {
		r.Fail("the rewrite needs the name %s, and that means something else here", name)
	}
	if !declared {
		forAny, forThese := r.helperKeys(name)
		r.helpers, r.declares = append(r.helpers, Helper{name, code}), append(r.declares, forAny, forThese)
	}
	return name
}
